/* Cuts a window that stands alone out of a capture's frames. Nothing here does I/O. */
#pragma once

#include "daemon/log/state.h"
#include "protocol/message.h"

/* An end frame takes less than this. */
#define GV_END_ROOM 64

/* What a window's summary says of it. A mirror's file has all zeroes. */
struct gv_window_label {
    const Gv__Firing *cause;
    const Gv__Clocks *cause_clocks; /* or NULL */
    uint64_t number;                /* on the shelf, or 0 */
};

/*
 * Appends what must come before the epoch frame `first`, if a capture is to begin there: a summary
 * for that moment, the attrs, and `state`. `opening` has the summary and the attrs as they were.
 */
int gv_window_write_opening(struct gv_bytes opening, const struct gv_state *state,
                            const struct gv_frame *first, struct gv_window_label label,
                            struct gv_buffer *out, struct gv_error *error);

/* Follows frames, so that a window can begin at any epoch. All zeroes is before the summary. */
struct gv_past {
    struct gv_buffer opening;
    struct gv_state *state;
    struct gv_buffer unfolded; /* of the epoch under way */
};

void gv_past_clear(struct gv_past *past);
/* After an epoch frame, `opening` and `state` are what a window needs to begin at it. */
int gv_past_take(struct gv_past *past, const struct gv_frame *frame, struct gv_error *error);

/* Set the fields above `past`, and leave the rest zeroes. */
struct gv_window {
    uint64_t first; /* it begins at the first epoch whose frame has at least this number */
    uint64_t last;
    uint64_t cause_first; /* the number of the epoch frame that its cause follows */
    struct gv_window_label label;
    uint64_t size;  /* of the frames from `first` to `last`, less those that are behind it */
    uint64_t space; /* it begins at a later epoch, if the snapshot would be larger than this */

    struct gv_past past;
    bool too_large; /* it failed, since not even the part from its cause on fits `space` */
    bool begun;
    bool ended; /* by the capture's own end frame */
};

void gv_window_clear(struct gv_window *window);
/* Takes the next whole frames, and appends what they add to the snapshot. */
int gv_window_take(struct gv_window *window, struct gv_bytes frames, struct gv_buffer *out,
                   struct gv_error *error);
/* Appends its end. */
int gv_window_finish(struct gv_window *window, uint64_t time, Gv__End__Reason reason,
                     struct gv_buffer *out, struct gv_error *error);
