/* A hash table from numbers to pointers, which it does not own. All zeroes is an empty one. */
#pragma once

#include "common/macros.h"

struct gv_map_slot {
    uint64_t key;
    void *value; /* NULL in a free slot */
};

struct gv_map {
    struct gv_map_slot *slots;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

void gv_map_clear(struct gv_map *map);
/* `value` is not NULL. Returns false when out of memory. */
bool gv_map_put(struct gv_map *map, uint64_t key, void *value);
/* Returns the value that the key had, or NULL. */
void *gv_map_remove(struct gv_map *map, uint64_t key);
/* Returns each value in turn, then NULL; `*position` starts at 0. The map must not change. */
void *gv_map_next(const struct gv_map *map, size_t *position);

static inline size_t gv_map_home(const struct gv_map *map, uint64_t key)
{
    return (size_t)((key ^ key >> 32) * 0x9e3779b97f4a7c15ULL >> 32) & (map->capacity - 1);
}

static inline struct gv_map_slot *gv_map_probe(const struct gv_map *map, uint64_t key)
{
    size_t at = gv_map_home(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static inline void *gv_map_get(const struct gv_map *map, uint64_t key)
{
    return map->capacity ? gv_map_probe(map, key)->value : NULL;
}
