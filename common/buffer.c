#include "common/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/memory.h"

void gv_buffer_clear(struct gv_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct gv_buffer){0};
}

bool gv_buffer_grow(struct gv_buffer *buffer, size_t more)
{
    uint8_t *data = NULL;
    size_t capacity = GV_MAX(buffer->capacity * 2, buffer->size + more + 64);
    if (more < SIZE_MAX / 4 && buffer->capacity < SIZE_MAX / 4)
        data = realloc(buffer->data, capacity);
    data = gv_memory_checked(data);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void gv_buffer_printf(struct gv_buffer *buffer, const char *format, ...)
{
    for (size_t needed = 128; gv_buffer_reserve(buffer, needed);) {
        size_t room = buffer->capacity - buffer->size;
        va_list arguments;
        va_start(arguments, format);
        needed = (size_t)vsnprintf((char *)buffer->data + buffer->size, room, format, arguments);
        va_end(arguments);
        if (needed < room) {
            buffer->size += needed;
            return;
        }
    }
}

void gv_buffer_shrink(struct gv_buffer *buffer)
{
    uint8_t *data = realloc(buffer->data, buffer->size + 1);
    if (data) {
        buffer->data = data;
        buffer->capacity = buffer->size + 1;
    }
}

void gv_buffer_consume(struct gv_buffer *buffer, size_t count)
{
    buffer->size -= count;
    if (count && buffer->size)
        memmove(buffer->data, buffer->data + count, buffer->size);
}
