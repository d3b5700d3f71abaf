/* Turns samples frames back into samples. Give it every one of an epoch, in order. */
#pragma once

#include "common/arena.h"
#include "common/vector.h"
#include "protocol/capture.pb-c.h"
#include "protocol/entries.h"
#include "protocol/frame.h"

/* The samples of one frame, each CPU's in the order of its ring. All zeroes is an empty batch. */
struct gv_batch {
    GV_VECTOR(struct gv_sample) samples;
    uint64_t round_time;   /* 0 if more of the round follows */
    struct gv_arena arena; /* what the samples point to */
};

void gv_batch_clear(struct gv_batch *batch);
/* Empties it, and keeps its memory. */
void gv_batch_reset(struct gv_batch *batch);

struct gv_decoder;

struct gv_decoder *gv_decoder_new(const Gv__Attrs *attrs, struct gv_error *error);
void gv_decoder_free(struct gv_decoder *decoder);
GV_DEFINE_AUTO(struct gv_decoder, gv_decoder_free)

/* Starts an epoch. */
void gv_decoder_reset(struct gv_decoder *decoder);

/* Replaces what `batch` held. After a failure it is empty, and so is the rest of the epoch. */
int gv_decoder_read(struct gv_decoder *decoder, const struct gv_frame *frame,
                    struct gv_batch *batch, struct gv_error *error);

/* From now on a frame is malformed if it has samples of a higher CPU. */
void gv_decoder_limit_cpus(struct gv_decoder *decoder, uint32_t highest);
/* From now on gv_decoder_add leaves the samples of this type interned, where it can. */
void gv_decoder_keep_interned(struct gv_decoder *decoder, uint32_t type);
/*
 * Adds an entry for each sample, and to `batch` the samples that are not interned. Both are empty,
 * or as the last call of this epoch left them. A failure adds no entry, and ends the epoch.
 */
int gv_decoder_add(struct gv_decoder *decoder, const struct gv_frame *frame, struct gv_batch *batch,
                   struct gv_entries *entries, struct gv_error *error);
