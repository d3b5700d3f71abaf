/* Keeps samples whose bytes would not last. */
#pragma once

#include <string.h>

#include "protocol/decoder.h"

static inline const void *gv_batch_copy(struct gv_batch *batch, const void *data, size_t size,
                                        bool *failed)
{
    void *copy = size ? gv_arena_alloc(&batch->arena, size) : NULL;
    *failed |= size && !copy;
    return copy ? memcpy(copy, data, size) : NULL;
}

/* Adds a copy of the sample and of all that it points to. False when out of memory. */
static inline bool gv_batch_keep(struct gv_batch *batch, const struct gv_sample *sample)
{
    bool failed = false;
    struct gv_sample kept = *sample;
    kept.raw.data = gv_batch_copy(batch, kept.raw.data, kept.raw.size, &failed);
    if (sample->extra) {
        struct gv_sample_extra extra = *sample->extra;
        struct gv_words *parts[] = {&extra.stack, &extra.values, &extra.registers};
        for (size_t i = 0; i < GV_LENGTH(parts); i++)
            parts[i]->data = gv_batch_copy(batch, parts[i]->data, parts[i]->count * 8, &failed);
        extra.user_stack.data =
            gv_batch_copy(batch, extra.user_stack.data, extra.user_stack.size, &failed);
        kept.extra = gv_batch_copy(batch, &extra, sizeof(extra), &failed);
    }
    return !failed && GV_PUSH(&batch->samples, kept);
}
