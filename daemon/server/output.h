/* Writes a capture to a file, with no client. A worker does all that touches the file. */
#pragma once

#include "daemon/capture/capture.h"
#include "protocol/capture_file.h"

struct gv_output {
    struct gv_workers *workers;  /* set it before attaching */
    struct gv_consumer consumer; /* attach it as the capture's owner */

    struct gv_job job;
    bool writing;
    bool begun;
    bool capture_failed; /* the fault was not the file's */
    /* These are the worker's, while `writing`. */
    struct gv_capture_file file;
    struct gv_buffer out;
    bool failed;
    struct gv_error error;
};

/* It waits for a FIFO's reader, so call it before there is a loop to hold up. */
int gv_output_init(struct gv_output *output, const char *path, uint64_t sync,
                   struct gv_error *error);
/* Once its consumer is detached: closes the file, and tells of any failure. */
int gv_output_finish(struct gv_output *output, struct gv_error *error);
