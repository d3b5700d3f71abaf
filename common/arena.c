#include "common/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"

struct gv_arena_chunk {
    struct gv_arena_chunk *older;
    size_t size;
    _Alignas(8) uint8_t data[];
};

static void free_chunks(struct gv_arena_chunk *chunk)
{
    while (chunk) {
        struct gv_arena_chunk *older = chunk->older;
        free(chunk);
        chunk = older;
    }
}

void gv_arena_clear(struct gv_arena *arena)
{
    free_chunks(arena->chunks);
    *arena = (struct gv_arena){0};
}

void gv_arena_reset(struct gv_arena *arena)
{
    struct gv_arena_chunk *kept = arena->chunks;
    if (!kept)
        return;
    free_chunks(GV_TAKE(kept->older));
    *arena = (struct gv_arena){kept, kept->data, kept->size, kept->size};
}

bool gv_arena_grow(struct gv_arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return gv_memory_checked(NULL);
    size_t usual = GV_MIN(arena->size + 4 * GV_KIB, GV_MIB);
    size = GV_MAX((size + 8) & ~(size_t)7, usual);
    struct gv_arena_chunk *chunk = gv_memory_checked(malloc(sizeof(*chunk) + size));
    if (!chunk)
        return false;
    chunk->older = arena->chunks;
    chunk->size = size;
    *arena = (struct gv_arena){chunk, chunk->data, size, arena->size + size};
    return true;
}

void *gv_arena_zeroed(struct gv_arena *arena, size_t size)
{
    void *piece = gv_arena_alloc(arena, size);
    return piece ? memset(piece, 0, size) : NULL;
}

void *gv_arena_copy(struct gv_arena *arena, const void *data, size_t size)
{
    uint8_t *copy = gv_arena_alloc(arena, size + 1);
    if (!copy)
        return NULL;
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *gv_arena_string(struct gv_arena *arena, const char *text)
{
    return gv_arena_copy(arena, text, strlen(text));
}

char *gv_arena_printf(struct gv_arena *arena, const char *format, ...)
{
    GV_AUTO(free) char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    return text ? gv_arena_string(arena, text) : gv_memory_checked(NULL);
}
