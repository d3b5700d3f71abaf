/*
 * Decodes a file's samples on a thread of its own, ahead of the loader. These always hold:
 *
 * - The thread has the loader's decoder until it meets anything out of the ordinary: damage, a
 *   hole in the numbers, or the end. It then ends, and leaves the decoder as that frame needs it.
 * - So the loader takes the same samples from the same frames, with or without it.
 * - It is ahead by a few frames at most.
 */
#pragma once

#include "protocol/decoder.h"

struct gv_ahead_start {
    int fd;            /* of a regular file; borrowed */
    uint64_t position; /* of a frame in it */
    uint64_t offset;   /* of that frame in its stream */
    uint64_t sequence; /* of the frame before */
};

/* NULL if there can be no thread, which costs only time. Free it before the decoder. */
struct gv_ahead *gv_ahead_new(struct gv_ahead_start start, struct gv_decoder *decoder);
void gv_ahead_free(struct gv_ahead *ahead);

/*
 * For the samples or the epoch frame at `offset`; an epoch has no `batch`. Returns 1 if the decoder
 * has done with it what it should, -1 if it failed to, and 0 if that is left to the caller, as it
 * is when `ahead` is NULL.
 */
int gv_ahead_take(struct gv_ahead *ahead, uint64_t offset, struct gv_batch *batch,
                  struct gv_error *error);
