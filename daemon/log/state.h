/*
 * What a reader must be told before the oldest epoch of a log: the CPUs, tasks and mappings as
 * they were when it began. Each epoch is folded in as it is evicted, so whatever the log still
 * mentions is either here or in the log itself, and never in both.
 */
#pragma once

#include "protocol/frame.h"

struct gv_state;

struct gv_state *gv_state_new(void);
void gv_state_free(struct gv_state *state);

/* Takes in the frames of one epoch. */
int gv_state_fold(struct gv_state *state, struct gv_bytes frames, struct gv_error *error);

/* Takes in one of the frames that gv_state_write made of another. */
int gv_state_restore(struct gv_state *state, const struct gv_frame *frame, struct gv_error *error);

/* Appends it as frames with sequence number 0. */
int gv_state_write(const struct gv_state *state, struct gv_buffer *out, struct gv_error *error);
