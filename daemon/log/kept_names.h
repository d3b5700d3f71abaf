/*
 * The frames of names that have left the log, which a late reader is sent. A JIT's map can grow
 * for ever, so JIT lines are kept by process, and the process that has the most gives some up.
 */
#pragma once

#include "common/map.h"
#include "protocol/frame.h"

/* All zeroes is an empty one. */
struct gv_kept_names {
    struct gv_buffer frames; /* all but those of JIT lines */
    struct gv_map jits;      /* by pid */
    size_t jit_size;
};

void gv_kept_names_clear(struct gv_kept_names *kept);

/* Copies what a frame of names holds. */
int gv_kept_names_add(struct gv_kept_names *kept, const struct gv_frame *frame,
                      struct gv_error *error);
/* Brings the JIT lines within their limit. The keys of `living` are the pids of the processes that
 * the log may still mention; the lines of others go first. */
void gv_kept_names_trim(struct gv_kept_names *kept, const struct gv_map *living);

/* Appends them as frames with sequence number 0. */
void gv_kept_names_write(const struct gv_kept_names *kept, struct gv_buffer *out);
