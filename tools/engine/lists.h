/* Vectors in an entry of the cache: a 64-bit count, and then the items as they are in memory. */
#pragma once

#include "common/buffer.h"
#include "common/cursor.h"
#include "common/vector.h"

#define GV_PUT_LIST(out, vector)                                                       \
    do {                                                                               \
        gv_buffer_append(out, &(uint64_t){(vector)->count}, sizeof(uint64_t));         \
        gv_buffer_append(out, (vector)->items, (vector)->count *GV_ITEM_SIZE(vector)); \
    } while (0)

/* Fills an empty vector. The caller checks the items. */
#define GV_TAKE_LIST(cursor, vector)                                                       \
    do {                                                                                   \
        uint64_t count_ = gv_cursor_u64(cursor);                                           \
        if (count_ > gv_cursor_left(cursor) / GV_ITEM_SIZE(vector)) {                      \
            gv_cursor_reject(cursor);                                                      \
        } else if (count_) {                                                               \
            GV_RESERVE(vector, (size_t)count_);                                            \
            (vector)->count = (size_t)count_;                                              \
            gv_cursor_copy(cursor, (vector)->items, (size_t)count_ *GV_ITEM_SIZE(vector)); \
        }                                                                                  \
    } while (0)

/* The inverse of gv_cursor_string. */
static inline void gv_put_string(struct gv_buffer *out, const char *text)
{
    gv_buffer_append(out, text, strlen(text) + 1);
}
