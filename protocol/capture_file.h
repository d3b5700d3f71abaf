/*
 * A capture on its way into a file. These always hold:
 *
 * - Frames go straight to the kernel, so that killing the process loses none that was written.
 * - The file gets its name once it has the opening frames, so whatever has that name can be read.
 *   An earlier file becomes FILE.old only then.
 * - However it ends, a capture that others removed or replaced is saved again; see outfile.h.
 * - A file of a tmpfs takes at most half of the free memory. Past that, writing fails.
 * - With `sync`, the opening is on the disk before the name, and the rest follows at that interval.
 *
 * Every call can block.
 */
#pragma once

#include "common/outfile.h"
#include "common/syncer.h"
#include "protocol/options.h"
#include "protocol/outcome.h"

/* Set `out.path` and `sync`; the rest starts as zeroes. */
struct gv_capture_file {
    struct gv_outfile out;
    uint64_t sync; /* or 0, which leaves it to the kernel */

    struct gv_outcome outcome;
    bool readable;         /* it has the opening frames */
    uint64_t allowed_size; /* up to which the memory is known to have room for it */
    struct gv_syncer *syncer;
};

void gv_capture_file_clear(struct gv_capture_file *file);

int gv_capture_file_open(struct gv_capture_file *file, struct gv_error *error);
/* `frames` are whole, and known to be good. */
int gv_capture_file_write(struct gv_capture_file *file, struct gv_bytes frames,
                          struct gv_error *error);
/* Closes the file, and logs what it holds. gv_outfile_check_name tells whether it has its name. */
int gv_capture_file_finish(struct gv_capture_file *file, struct gv_error *error);
/* Adds to the cure of an error how much was saved before it, and where. Returns -1. */
int gv_capture_file_tell(struct gv_capture_file *file, struct gv_error *error);

/* The setter of --sync, whose field is a uint64_t. */
int gv_set_sync(void *field, const char *value, struct gv_error *error);
/* Refuses --sync for a pipe, and warns of options that hold events back for longer. */
int gv_sync_check(const char *path, uint64_t sync, const struct gv_options *options,
                  struct gv_error *error);
