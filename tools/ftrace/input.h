/* A trace is read more than once, so a pipe or a gzipped file is first copied to a temporary file.
 */
#pragma once

#include "tools/client/input.h"

struct gv_ftrace_input {
    int fd;        /* owned */
    uint64_t base; /* the position of the trace's first byte */
    uint64_t size;
    bool cut; /* its gzip stream ends early, or is damaged */
};

/* Puts the first bytes of the trace into `plain`, given those of a file that may be gzipped. */
void gv_ftrace_input_start(struct gv_bytes start, struct gv_buffer *plain);

/* `input->fd` must be closed even if this fails. */
int gv_ftrace_input_open(struct gv_ftrace_input *input, struct gv_input *file,
                         struct gv_error *error);
/* Appends `size` bytes, or as many as the trace has. The caller limits `size`. */
int gv_ftrace_input_read(const struct gv_ftrace_input *input, uint64_t offset, size_t size,
                         struct gv_buffer *out, struct gv_error *error);
/* Fails if `packed` bytes have become so many that they cannot be a trace. */
int gv_ftrace_check_unpacked(uint64_t packed, uint64_t unpacked, struct gv_error *error);
