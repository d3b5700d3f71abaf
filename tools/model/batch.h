/* Keeps samples whose bytes would not last. */
#pragma once

#include <string.h>

#include "protocol/decoder.h"

static inline const void *gv_batch_copy(struct gv_batch *batch, const void *data, size_t size)
{
    return size ? memcpy(gv_arena_alloc(&batch->arena, size), data, size) : NULL;
}

/* Adds a copy of the sample and of all that it points to. */
static inline void gv_batch_keep(struct gv_batch *batch, const struct gv_sample *sample)
{
    struct gv_sample kept = *sample;
    kept.raw.data = gv_batch_copy(batch, kept.raw.data, kept.raw.size);
    if (sample->extra) {
        struct gv_sample_extra extra = *sample->extra;
        struct gv_words *parts[] = {&extra.stack, &extra.values, &extra.registers};
        for (size_t i = 0; i < GV_LENGTH(parts); i++)
            parts[i]->data = gv_batch_copy(batch, parts[i]->data, parts[i]->count * 8);
        extra.user_stack.data = gv_batch_copy(batch, extra.user_stack.data, extra.user_stack.size);
        kept.extra = gv_batch_copy(batch, &extra, sizeof(extra));
    }
    GV_PUSH(&batch->samples, kept);
}
