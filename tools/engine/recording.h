/* Takes a running capture from its link, frame by frame, for `gavial record` and for the GUI. */
#pragma once

#include "tools/engine/binaries.h"

struct gv_recording {
    struct gv_link *link;         /* after gv_link_begin */
    struct gv_binaries *binaries; /* is shown each frame that was saved */
    int idle_ms;                  /* how long no frame may come before `on_idle`; -1 for ever */

    int (*save)(void *context, const struct gv_frame *frame, struct gv_error *error);
    void (*on_idle)(void *context);
    void (*before_warning)(void *context); /* or NULL */
    void *context;
};

enum gv_recording_result {
    GV_RECORDING_ENDED, /* the end frame is saved */
    GV_RECORDING_LINK_FAILED,
    GV_RECORDING_SAVE_FAILED,
};

/* Fills `error` unless the capture has ended. */
enum gv_recording_result gv_recording_run(const struct gv_recording *recording,
                                          struct gv_error *error);
