/*
 * A copy of a thread's stack, coded as the words that changed since its last. Its history is a ring
 * that is indexed by address, so the callers' frames line up however deep the thread is.
 */
#pragma once

#include "protocol/codec.h"

/* `columns` are all of a frame's. */
void gv_user_stack_put(struct gv_codec *codec, const struct gv_sample *sample,
                       struct gv_buffer *columns);
/* Fills the `size` bytes of `stack`, for a sample whose ids and registers are decoded. */
void gv_user_stack_take(struct gv_codec *codec, const struct gv_sample *sample,
                        struct gv_cursor *columns, uint8_t *stack, size_t size);
