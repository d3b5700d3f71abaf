/* Writes a capture to a file, with no client. A worker does the writing. */
#pragma once

#include "daemon/capture/capture.h"
#include "protocol/outcome.h"

struct gv_output {
    const char *path;
    struct gv_workers *workers;  /* set it before attaching */
    struct gv_consumer consumer; /* attach it as the capture's owner */

    int fd;
    bool begun;
    struct gv_job job;
    struct gv_buffer out; /* the worker's, while `writing` */
    bool writing;
    int write_result;
    struct gv_outcome outcome;

    bool failed;
    struct gv_error error;
};

/* It waits for a FIFO's reader, so call it before there is a loop to hold up. */
int gv_output_init(struct gv_output *output, const char *path, struct gv_error *error);
/* Once its consumer is detached: closes the file, and tells of any failure. */
int gv_output_finish(struct gv_output *output, struct gv_error *error);
