/* Memory that is handed out in pieces and given back all at once. Pieces never move. */
#pragma once

#include "common/macros.h"

/* All zeroes is an empty arena. */
struct gv_arena {
    struct gv_arena_chunk *chunks;
    uint8_t *next;
    size_t left;
    size_t size; /* of all chunks */
};

void gv_arena_clear(struct gv_arena *arena);
/* Forgets every piece, and keeps the newest chunk for what comes next. */
void gv_arena_reset(struct gv_arena *arena);
bool gv_arena_grow(struct gv_arena *arena, size_t size);

/* Returns `size` uninitialised bytes, aligned to 8, or NULL. */
static inline void *gv_arena_alloc(struct gv_arena *arena, size_t size)
{
    if (GV_UNLIKELY(size >= arena->left) && !gv_arena_grow(arena, size))
        return NULL;
    void *piece = arena->next;
    size = (size + 7) & ~(size_t)7;
    arena->next += size;
    arena->left -= size;
    return piece;
}

void *gv_arena_zeroed(struct gv_arena *arena, size_t size);
/* Copies `size` bytes and puts a NUL after them. */
void *gv_arena_copy(struct gv_arena *arena, const void *data, size_t size);
char *gv_arena_string(struct gv_arena *arena, const char *text);
char *gv_arena_printf(struct gv_arena *arena, const char *format, ...) GV_PRINTF(2, 3);
