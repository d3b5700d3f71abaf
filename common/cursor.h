/*
 * All foreign bytes are read through this cursor. A read past the end gives zeroes, sets `failed`
 * and keeps the offset of the first such read, so a series of reads needs one check at its end.
 * Numbers are little-endian and need no alignment.
 */
#pragma once

#include <string.h>

#include "common/error.h"

struct gv_cursor {
    const uint8_t *start;
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline struct gv_cursor gv_cursor_over(const void *data, size_t size)
{
    const uint8_t *start = data ? data : (const uint8_t *)"";
    return (struct gv_cursor){.start = start, .at = start, .end = start + size};
}

static inline size_t gv_cursor_left(const struct gv_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline size_t gv_cursor_offset(const struct gv_cursor *cursor)
{
    return (size_t)(cursor->at - cursor->start);
}

/* Also for a value that was read whole but makes no sense. Every later read fails too. */
static inline void gv_cursor_reject(struct gv_cursor *cursor)
{
    cursor->failed = true;
    cursor->end = cursor->at;
}

/* Returns the next `size` bytes, or NULL. */
static inline const uint8_t *gv_cursor_take(struct gv_cursor *cursor, uint64_t size)
{
    if (GV_UNLIKELY(size > gv_cursor_left(cursor))) {
        gv_cursor_reject(cursor);
        return NULL;
    }
    const uint8_t *taken = cursor->at;
    cursor->at += size;
    return taken;
}

/* Returns the next `size` bytes, or none. */
static inline struct gv_bytes gv_cursor_bytes(struct gv_cursor *cursor, uint64_t size)
{
    const uint8_t *data = gv_cursor_take(cursor, size);
    return (struct gv_bytes){data, data ? (size_t)size : 0};
}

static inline void gv_cursor_copy(struct gv_cursor *cursor, void *out, size_t size)
{
    const uint8_t *data = gv_cursor_take(cursor, size);
    if (data)
        memcpy(out, data, size);
    else
        memset(out, 0, size);
}

#define GV_DEFINE_NUMBER(bits)                                                      \
    static inline uint##bits##_t gv_cursor_u##bits(struct gv_cursor *cursor)        \
    {                                                                               \
        uint##bits##_t value;                                                       \
        gv_cursor_copy(cursor, &value, sizeof(value));                              \
        return value;                                                               \
    }                                                                               \
    /* For hot loops, at an offset that was checked against the size beforehand. */ \
    static inline uint##bits##_t gv_load_u##bits(const void *at)                    \
    {                                                                               \
        uint##bits##_t value;                                                       \
        memcpy(&value, at, sizeof(value));                                          \
        return value;                                                               \
    }
GV_DEFINE_NUMBER(8)
GV_DEFINE_NUMBER(16)
GV_DEFINE_NUMBER(32)
GV_DEFINE_NUMBER(64)
#undef GV_DEFINE_NUMBER

uint64_t gv_cursor_long_varint(struct gv_cursor *cursor);

static inline uint64_t gv_cursor_varint(struct gv_cursor *cursor)
{
    if (GV_LIKELY(cursor->at < cursor->end && *cursor->at < 0x80))
        return *cursor->at++;
    return gv_cursor_long_varint(cursor);
}

/* A varint that may be no more than `most`. */
static inline uint32_t gv_cursor_bounded(struct gv_cursor *cursor, size_t most)
{
    uint64_t value = gv_cursor_varint(cursor);
    if (GV_LIKELY(value <= most))
        return (uint32_t)value;
    gv_cursor_reject(cursor);
    return 0;
}

/* The inverse of gv_buffer_delta. */
static inline uint64_t gv_cursor_delta(struct gv_cursor *cursor)
{
    uint64_t value = gv_cursor_varint(cursor);
    return value >> 1 ^ -(value & 1);
}

/* Returns a NUL-terminated string and steps over it, or "". */
const char *gv_cursor_string(struct gv_cursor *cursor);

/* Fails, naming `what` and the offset, if any read did. */
int gv_cursor_check(const struct gv_cursor *cursor, const char *what, struct gv_error *error);
