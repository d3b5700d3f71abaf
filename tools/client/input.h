/* Frames from a descriptor: a file, a pipe or a link. */
#pragma once

#include "protocol/reader.h"
#include "tools/client/transport.h"

struct gv_input {
    int fd;      /* not owned */
    int wake_fd; /* an eventfd whose writing cuts a wait short, or -1 */
    struct gv_reader reader;
    struct gv_transport *transport; /* what `fd` is read through, or NULL */
};

enum gv_input_result {
    GV_INPUT_ERROR = -1,
    GV_INPUT_END,
    GV_INPUT_FRAME, /* valid until the next call */
    GV_INPUT_DAMAGE,
    GV_INPUT_TIMEOUT,
    GV_INPUT_WOKEN, /* `wake_fd` was written, and has been read */
};

void gv_input_clear(struct gv_input *input);

/* Waits for at most `timeout_ms` at a time, or for ever if that is negative. */
enum gv_input_result gv_input_next(struct gv_input *input, struct gv_frame *frame, int timeout_ms,
                                   struct gv_error *error);
