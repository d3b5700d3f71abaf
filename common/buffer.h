/*
 * A growable run of bytes. All zeroes is an empty buffer. Running out of memory sets `failed`
 * and drops the write, so a series of writes needs one check at its end.
 */
#pragma once

#include <string.h>

#include "common/macros.h"

enum {
    GV_VARINT_MAX = 10,
};

struct gv_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

void gv_buffer_clear(struct gv_buffer *buffer);
bool gv_buffer_grow(struct gv_buffer *buffer, size_t more);
/* Keeps a NUL after the text, which `size` does not count. */
void gv_buffer_printf(struct gv_buffer *buffer, const char *format, ...) GV_PRINTF(2, 3);
/* Gives back the room after `size`. */
void gv_buffer_shrink(struct gv_buffer *buffer);
/* Removes the first `count` bytes. */
void gv_buffer_consume(struct gv_buffer *buffer, size_t count);

/* Makes room for `more` bytes after `size`. */
static inline bool gv_buffer_reserve(struct gv_buffer *buffer, size_t more)
{
    return GV_LIKELY(buffer->capacity - buffer->size > more) || gv_buffer_grow(buffer, more);
}

static inline void gv_buffer_append(struct gv_buffer *buffer, const void *data, size_t size)
{
    if (size && gv_buffer_reserve(buffer, size)) {
        memcpy(buffer->data + buffer->size, data, size);
        buffer->size += size;
    }
}

static inline void gv_buffer_byte(struct gv_buffer *buffer, uint8_t byte)
{
    if (GV_LIKELY(buffer->size < buffer->capacity) || gv_buffer_grow(buffer, 1))
        buffer->data[buffer->size++] = byte;
}

/* Seven bits a byte, lowest first; the top bit says that more follow. */
static inline void gv_buffer_varint(struct gv_buffer *buffer, uint64_t value)
{
    if (!gv_buffer_reserve(buffer, GV_VARINT_MAX))
        return;
    uint8_t *at = buffer->data + buffer->size;
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    buffer->size = (size_t)(at - buffer->data);
}

/* A wrapping difference, zigzagged so that small negative ones are short too. */
static inline void gv_buffer_delta(struct gv_buffer *buffer, uint64_t difference)
{
    gv_buffer_varint(buffer, difference << 1 ^ -(difference >> 63));
}

static inline struct gv_bytes gv_buffer_bytes(const struct gv_buffer *buffer)
{
    return (struct gv_bytes){buffer->data, buffer->size};
}
