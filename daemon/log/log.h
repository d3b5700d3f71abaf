/*
 * The frame log: a capture's finished frames, by epoch. These always hold:
 *
 * - Frames are numbered from 1, without holes, and each epoch begins with its epoch frame.
 * - Epochs leave whole, oldest first, and go into the state. The newest never leaves, so the
 *   end frame is always there to be read.
 * - After gv_log_trim the log is within its limit, or holds one epoch only.
 * - A reader is a cursor, and the log knows nothing of it: no reader can hold it back.
 * - A cursor always rests between frames. One read takes the rest of one epoch, so a reader's own
 *   queue is bounded, and even the slowest gets whole epochs.
 * - A cursor whose epoch has left gets a gap, the state and the oldest epoch, in one read.
 */
#pragma once

#include "common/vector.h"
#include "daemon/log/state.h"

struct gv_log_epoch {
    struct gv_buffer frames;
    uint64_t time;     /* that of its epoch frame */
    uint64_t complete; /* whoever has read its frames has every event up to this time */
    uint64_t after;    /* the number of the frame before its first */
};

struct gv_log {
    struct gv_buffer opening; /* the summary and the attrs */
    uint64_t start_time;
    struct gv_state *state;
    GV_VECTOR(struct gv_log_epoch) epochs;
    uint64_t first_epoch; /* the number of epochs that have left */
    size_t closed_size;   /* of all epochs but the newest */
    uint64_t sequence;    /* of the newest frame */
};

/* All zeroes is a cursor before the opening. */
struct gv_log_cursor {
    bool opened;
    bool joined; /* it began to read after the capture did */
    uint64_t epoch;
    size_t offset;
    uint64_t complete;
    uint64_t sequence; /* of the last frame that it has read */
};

int gv_log_init(struct gv_log *log, struct gv_error *error);
void gv_log_clear(struct gv_log *log);

int gv_log_begin_epoch(struct gv_log *log, uint64_t time, struct gv_error *error);
/* Append frames to its `frames`, each numbered `++log->sequence`. */
struct gv_log_epoch *gv_log_newest(struct gv_log *log);
size_t gv_log_size(const struct gv_log *log);

/* Evicts epochs numbered below `unwanted`, and then as many as `limit` demands. */
int gv_log_trim(struct gv_log *log, uint64_t unwanted, size_t limit, struct gv_error *error);

/* Moves a cursor on to just after a frame that was once read from this log, and may have left. */
void gv_log_seek(const struct gv_log *log, struct gv_log_cursor *cursor, uint64_t sequence);

bool gv_log_has_more(const struct gv_log *log, const struct gv_log_cursor *cursor);
/* Appends the next frames for a cursor that has more. */
int gv_log_read(const struct gv_log *log, struct gv_log_cursor *cursor, struct gv_buffer *out,
                struct gv_error *error);
