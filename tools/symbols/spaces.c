/*
 * A region is cut into blocks whose size is a power of two and whose start is a multiple of their
 * size. An address lies in one block of each size, and every region that is listed in such a block
 * covers the address. So a search looks into one block of each size, and bisects it by time: its
 * cost does not follow the number of mappings that a process has made.
 */
#include "tools/symbols/spaces.h"

#include <string.h>

#include "common/memory.h"
#include "common/search.h"

enum {
    /* Forks without an exec between them. It also ends the loops that a damaged file can make. */
    MOST_ANCESTORS = 64,
};

struct life {
    uint64_t time;
    const struct process *parent; /* NULL after an exec */
};

struct change {
    uint64_t time;
};

struct cover {
    uint64_t time;
    size_t region; /* its place among the process's regions */
};

struct block {
    GV_VECTOR(struct cover) covers; /* by time, and then by arrival */
};

/* The blocks of one size. */
struct level {
    unsigned shift;       /* the logarithm of that size */
    struct gv_map blocks; /* by address >> shift */
};

struct process {
    GV_VECTOR(struct gv_region) regions; /* by arrival */
    GV_VECTOR(struct level) levels;      /* only those that have a block */
    GV_VECTOR(struct life) lives;        /* by time */
    GV_VECTOR(struct change) changes;    /* the times of regions and of lives */
};

/* Inserts after the items of the same time. Facts come nearly in order, so few items move. */
#define INSERT_BY_TIME(vector, item)                               \
    do {                                                           \
        GV_RESERVE(vector, (vector)->count + 1);                   \
        size_t at_ = GV_COUNT_UP_TO(vector, time, (item).time);    \
        memmove((vector)->items + at_ + 1, (vector)->items + at_,  \
                ((vector)->count++ - at_) * GV_ITEM_SIZE(vector)); \
        (vector)->items[at_] = (item);                             \
    } while (0)

static void clear_level(struct level *level)
{
    size_t position = 0;
    for (struct block *block; (block = gv_map_next(&level->blocks, &position));) {
        GV_RELEASE(&block->covers);
        free(block);
    }
    gv_map_clear(&level->blocks);
}

void gv_spaces_clear(struct gv_spaces *spaces)
{
    size_t position = 0;
    for (struct process *process; (process = gv_map_next(&spaces->processes, &position));) {
        GV_EACH (level, &process->levels)
            clear_level(level);
        GV_RELEASE(&process->levels);
        GV_RELEASE(&process->regions);
        GV_RELEASE(&process->lives);
        GV_RELEASE(&process->changes);
        free(process);
    }
    gv_map_clear(&spaces->processes);
    spaces->size = 0;
}

/* Returns the key's value, which is `size` zeroes if it is new. */
static void *get_or_add(struct gv_spaces *spaces, struct gv_map *map, uint64_t key, size_t size)
{
    void *value = gv_map_get(map, key);
    if (value)
        return value;
    value = gv_zalloc(1, size);
    gv_map_put(map, key, value);
    spaces->size += size + 4 * sizeof(struct gv_map_slot);
    return value;
}

static struct process *process_of(struct gv_spaces *spaces, uint32_t pid)
{
    return get_or_add(spaces, &spaces->processes, pid, sizeof(struct process));
}

static struct process *change_process(struct gv_spaces *spaces, uint32_t pid, uint64_t time)
{
    struct process *process = process_of(spaces, pid);
    struct change change = {time};
    INSERT_BY_TIME(&process->changes, change);
    spaces->size += sizeof(change) + sizeof(struct gv_region);
    return process;
}

static struct level *level_of(struct process *process, unsigned shift)
{
    GV_EACH (level, &process->levels)
        if (level->shift == shift)
            return level;
    GV_PUSH(&process->levels, (struct level){.shift = shift});
    return &GV_LAST(&process->levels);
}

void gv_spaces_map(struct gv_spaces *spaces, uint32_t pid, struct gv_region region)
{
    struct process *process = change_process(spaces, pid, region.time);
    GV_PUSH(&process->regions, region);
    struct cover cover = {.time = region.time, .region = process->regions.count - 1};
    for (uint64_t start = region.start; start < region.end;) {
        uint64_t fits = (uint64_t)1 << (63 - __builtin_clzll(region.end - start));
        unsigned shift = (unsigned)__builtin_ctzll(start | fits);
        struct level *level = level_of(process, shift);
        struct block *block = get_or_add(spaces, &level->blocks, start >> shift, sizeof(*block));
        INSERT_BY_TIME(&block->covers, cover);
        spaces->size += sizeof(cover);
        start += (uint64_t)1 << shift;
    }
}

static void begin_life(struct gv_spaces *spaces, uint32_t pid, struct life life)
{
    struct process *process = change_process(spaces, pid, life.time);
    INSERT_BY_TIME(&process->lives, life);
}

void gv_spaces_fork(struct gv_spaces *spaces, uint64_t time, uint32_t pid, uint32_t parent)
{
    if (pid == parent) /* a new thread */
        return;
    begin_life(spaces, pid, (struct life){time, process_of(spaces, parent)});
}

void gv_spaces_exec(struct gv_spaces *spaces, uint64_t time, uint32_t pid)
{
    begin_life(spaces, pid, (struct life){time});
}

/* Of two regions of one process and one time, the one that arrived later is the newer. */
static bool is_newer(const struct gv_region *region, const struct gv_region *other)
{
    return region->time != other->time ? region->time > other->time : region > other;
}

/* The regions that cover an address and are nearest to a time, on either side. Each may be NULL. */
struct neighbours {
    const struct gv_region *before; /* or at that time */
    const struct gv_region *after;
};

static struct neighbours find_neighbours(const struct process *process, uint64_t time,
                                         uint64_t address)
{
    struct neighbours found = {0};
    GV_EACH (level, &process->levels) {
        const struct block *block = gv_map_get(&level->blocks, address >> level->shift);
        if (!block)
            continue;
        size_t past = GV_COUNT_UP_TO(&block->covers, time, time);
        const struct gv_region *regions = process->regions.items;
        const struct cover *covers = block->covers.items;
        const struct gv_region *before = past ? &regions[covers[past - 1].region] : NULL;
        const struct gv_region *after =
            past < block->covers.count ? &regions[covers[past].region] : NULL;
        if (before && (!found.before || is_newer(before, found.before)))
            found.before = before;
        if (after && (!found.after || is_newer(found.after, after)))
            found.after = after;
    }
    return found;
}

const struct gv_region *gv_spaces_find(const struct gv_spaces *spaces, uint32_t pid, uint64_t time,
                                       uint64_t address)
{
    /* /proc is read after sampling starts, and after a loss: a later word beats none at all. */
    const struct gv_region *later = NULL;
    const struct process *process = gv_map_get(&spaces->processes, pid);
    for (int i = 0; process && i < MOST_ANCESTORS; i++) {
        size_t lives = GV_COUNT_UP_TO(&process->lives, time, time);
        struct life life = lives ? process->lives.items[lives - 1] : (struct life){0};
        uint64_t death =
            lives < process->lives.count ? process->lives.items[lives].time : UINT64_MAX;
        struct neighbours found = find_neighbours(process, time, address);
        if (found.before && found.before->time >= life.time)
            return found.before;
        if (found.after && found.after->time < death && (!later || found.after->time < later->time))
            later = found.after;
        process = life.parent;
        time = life.time;
    }
    return later;
}

uint64_t gv_spaces_version(const struct gv_spaces *spaces, uint32_t pid, uint64_t time)
{
    const struct process *process = gv_map_get(&spaces->processes, pid);
    uint64_t past = process ? GV_COUNT_UP_TO(&process->changes, time, time) : 0, known = 0;
    for (int i = 0; process && i < MOST_ANCESTORS; i++) {
        known += process->changes.count;
        size_t lives = GV_COUNT_UP_TO(&process->lives, time, time);
        if (!lives)
            break;
        time = process->lives.items[lives - 1].time;
        process = process->lives.items[lives - 1].parent;
    }
    return known << 32 | past;
}
