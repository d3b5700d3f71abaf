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

/* Samples of one type and CPU with a time and a raw record each, which lie at even distances. */
struct gv_streak {
    uint32_t cpu;
    uint16_t event;
    const uint8_t *time; /* the first's, in 64 bits */
    struct gv_bytes raw; /* likewise */
    size_t stride;
    size_t count;
};

/*
 * Does for the first few of them what gv_encoder_add would, with less work, and returns how many.
 * If that is none, the first is for gv_encoder_add, which also tells when the frame is full.
 */
size_t gv_encoder_add_streak(struct gv_encoder *encoder, const struct gv_streak *streak);

bool gv_encoder_nearly_full(const struct gv_encoder *encoder);

/* Appends a frame of the samples added. `round_time` is 0 if more of the round follows. */
int gv_encoder_write(struct gv_encoder *encoder, uint64_t round_time, uint64_t sequence,
                     struct gv_buffer *out, struct gv_error *error);

/* Starts an epoch. No sample may be waiting to be written. */
void gv_encoder_reset(struct gv_encoder *encoder);
