#include "common/map.h"

#include "common/memory.h"

void gv_map_clear(struct gv_map *map)
{
    free(map->slots);
    *map = (struct gv_map){0};
}

static bool grow(struct gv_map *map)
{
    struct gv_map grown = {.capacity = GV_MAX(map->capacity * 2, 16), .count = map->count};
    grown.slots = gv_memory_checked(calloc(grown.capacity, sizeof(*grown.slots)));
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *gv_map_probe(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

bool gv_map_put(struct gv_map *map, uint64_t key, void *value)
{
    if (map->count * 2 >= map->capacity && !grow(map))
        return false;
    struct gv_map_slot *slot = gv_map_probe(map, key);
    map->count += !slot->value;
    *slot = (struct gv_map_slot){key, value};
    return true;
}

void *gv_map_remove(struct gv_map *map, uint64_t key)
{
    void *value = gv_map_get(map, key);
    if (!value)
        return NULL;
    /* Close the hole: move back each later entry whose probe passes through it. */
    size_t mask = map->capacity - 1, hole = (size_t)(gv_map_probe(map, key) - map->slots);
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - gv_map_home(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    return value;
}

void *gv_map_next(const struct gv_map *map, size_t *position)
{
    while (*position < map->capacity) {
        void *value = map->slots[(*position)++].value;
        if (value)
            return value;
    }
    return NULL;
}
