/* Packs samples into columns, and the columns into samples frames. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "protocol/capture.pb-c.h"
#include "protocol/sample.h"

struct gv_encoder;

struct gv_encoder *gv_encoder_new(const Gv__Attrs *attrs, struct gv_error *error);
void gv_encoder_free(struct gv_encoder *encoder);
GV_DEFINE_AUTO(struct gv_encoder, gv_encoder_free)

/*
 * Adds a sample of a type in the attrs. Samples of one CPU are cheapest side by side. Returns
 * whether the frame is full, and must be written before another is added.
 */
bool gv_encoder_add(struct gv_encoder *encoder, const struct gv_sample *sample);

/* Appends a frame of the samples added. `round_time` is 0 if more of the round follows. */
int gv_encoder_write(struct gv_encoder *encoder, uint64_t round_time, uint64_t sequence,
                     struct gv_buffer *out, struct gv_error *error);

/* Starts an epoch. No sample may be waiting to be written. */
void gv_encoder_reset(struct gv_encoder *encoder);
