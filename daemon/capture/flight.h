/* What a capture does for snapshots. */
#pragma once

#include "daemon/capture/capture.h"

/* Records a firing that is no trigger's, and fills in `firing`. Only while it runs. */
void gv_capture_fire(struct gv_capture *capture, Gv__Firing__Kind kind, Gv__Firing *firing);

/* Drains and judges now, if the capture runs, without waiting for its next round. */
void gv_capture_catch_up(struct gv_capture *capture);

/* Whether the history still reaches back to `time`. Only once the capture has begun to run. */
bool gv_capture_holds(const struct gv_capture *capture, uint64_t time);
/* The size of the history from the start of the epoch that holds `time`, or of all of it. */
uint64_t gv_capture_size_since(const struct gv_capture *capture, uint64_t time);

/* The part of a log that makes a snapshot. */
struct gv_cut {
    uint64_t first; /* the numbers of its frames */
    uint64_t last;
    uint64_t cause_first; /* the first frame of the epoch that holds the cause */
    uint64_t size;
    uint64_t end_time;
    struct gv_buffer ledger; /* a frame; empty if the capture has ended, and so has its own */
};

/*
 * Drains, and cuts from `before` ahead of the cause until now. The capture runs or has ended.
 * Unless told to insist, it returns false while workers are still reading names for it.
 */
bool gv_capture_cut(struct gv_capture *capture, const Gv__Firing *cause, uint64_t before,
                    bool insist, struct gv_cut *cut);
