#include "tools/symbols/spaces.h"

#include <string.h>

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

struct process {
    GV_VECTOR(struct gv_region) regions; /* by start */
    GV_VECTOR(struct life) lives;        /* by time */
    GV_VECTOR(struct change) changes;    /* the times of both */
};

/* Inserts after the items whose field is the same, and gives the index in `at`. */
#define INSERT_SORTED(vector, field, item, at)                    \
    (GV_RESERVE(vector, (vector)->count + 1) &&                   \
     ((at) = GV_COUNT_UP_TO(vector, field, (item).field),         \
      memmove((vector)->items + (at) + 1, (vector)->items + (at), \
              ((vector)->count++ - (at)) * GV_ITEM_SIZE(vector)), \
      (vector)->items[at] = (item), true))

void gv_spaces_clear(struct gv_spaces *spaces)
{
    size_t position = 0;
    for (struct process *process; (process = gv_map_next(&spaces->processes, &position));) {
        GV_RELEASE(&process->regions);
        GV_RELEASE(&process->lives);
        GV_RELEASE(&process->changes);
        free(process);
    }
    gv_map_clear(&spaces->processes);
}

static struct process *process_of(struct gv_spaces *spaces, uint32_t pid)
{
    struct process *process = gv_map_get(&spaces->processes, pid);
    if (process)
        return process;
    process = calloc(1, sizeof(*process));
    if (process && gv_map_put(&spaces->processes, pid, process))
        return process;
    free(process);
    return NULL;
}

static struct process *change_process(struct gv_spaces *spaces, uint32_t pid, uint64_t time)
{
    struct process *process = process_of(spaces, pid);
    struct change change = {time};
    size_t at;
    return process && INSERT_SORTED(&process->changes, time, change, at) ? process : NULL;
}

bool gv_spaces_map(struct gv_spaces *spaces, uint32_t pid, struct gv_region region)
{
    struct process *process = change_process(spaces, pid, region.time);
    size_t at;
    if (!process || !INSERT_SORTED(&process->regions, start, region, at))
        return false;
    struct gv_region *regions = process->regions.items;
    regions[at].reach = at ? GV_MAX(regions[at - 1].reach, region.end) : region.end;
    for (at++; at < process->regions.count && regions[at].reach < region.end; at++)
        regions[at].reach = region.end;
    return true;
}

static bool begin_life(struct gv_spaces *spaces, uint32_t pid, struct life life)
{
    struct process *process = change_process(spaces, pid, life.time);
    size_t at;
    return process && INSERT_SORTED(&process->lives, time, life, at);
}

bool gv_spaces_fork(struct gv_spaces *spaces, uint64_t time, uint32_t pid, uint32_t parent)
{
    if (pid == parent) /* a new thread */
        return true;
    struct life life = {time, process_of(spaces, parent)};
    return life.parent && begin_life(spaces, pid, life);
}

bool gv_spaces_exec(struct gv_spaces *spaces, uint64_t time, uint32_t pid)
{
    return begin_life(spaces, pid, (struct life){time});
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
        const struct gv_region *regions = process->regions.items, *newest = NULL;
        size_t after = GV_COUNT_UP_TO(&process->regions, start, address);
        for (; after > 0 && regions[after - 1].reach > address; after--) {
            const struct gv_region *region = &regions[after - 1];
            if (address >= region->end || region->time < life.time || region->time >= death)
                continue;
            if (region->time <= time && (!newest || region->time > newest->time))
                newest = region;
            else if (region->time > time && (!later || region->time < later->time))
                later = region;
        }
        if (newest)
            return newest;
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
