#include "tools/ui/summary/sketch.h"

/* Coarsening a lane smaller than this would gain less than finding it costs. */
#define SMALLEST_TO_COARSEN (4 * GV_KIB)

#define MOST_PENDING ((size_t)1 << 15)

struct gv_sketch_entry {
    uint64_t from;
    uint64_t to;
    uint32_t lane;
    uint32_t who;
    enum gv_doing doing;
};

void gv_sketch_clear(struct gv_sketch *sketch)
{
    GV_RELEASE(&sketch->pending);
    for (int kind = 0; kind < GV_LANE_KINDS; kind++) {
        struct gv_map *lanes = &sketch->kinds[kind].lanes;
        size_t position = 0;
        for (struct gv_lane *lane; (lane = gv_map_next(lanes, &position));) {
            gv_lane_clear(lane);
            free(lane);
        }
        gv_map_clear(lanes);
        sketch->kinds[kind].size = 0;
    }
}

size_t gv_sketch_size(const struct gv_sketch *sketch)
{
    size_t size = 0;
    for (const struct gv_lanes *set = sketch->kinds; set < sketch->kinds + GV_LANE_KINDS; set++)
        size += set->size + set->lanes.capacity * sizeof(struct gv_map_slot) +
                set->lanes.count * sizeof(struct gv_lane);
    return size;
}

static bool shrink(struct gv_lanes *set)
{
    struct gv_lane *largest = NULL;
    size_t position = 0, size = 0;
    for (struct gv_lane *lane; (lane = gv_map_next(&set->lanes, &position));) {
        if (gv_lane_size(lane) > size) {
            largest = lane;
            size = gv_lane_size(lane);
        }
    }
    /* There are very many threads, and like the model's table of tasks, this must follow them. */
    if (size < SMALLEST_TO_COARSEN) {
        set->budget += set->budget / 4 + SMALLEST_TO_COARSEN;
        return true;
    }
    if (!gv_lane_coarsen(largest))
        return false;
    set->size += gv_lane_size(largest) - size;
    return true;
}

static inline bool add(struct gv_lanes *set, const struct gv_sketch_entry *entry)
{
    struct gv_lane *lane = gv_map_get(&set->lanes, entry->lane);
    if (GV_UNLIKELY(!lane)) {
        lane = calloc(1, sizeof(*lane));
        if (!lane || !gv_map_put(&set->lanes, entry->lane, lane)) {
            free(lane);
            return false;
        }
    }
    size_t before = gv_lane_size(lane);
    bool added = gv_lane_add(lane, entry->from, entry->to, entry->doing, entry->who);
    set->size += gv_lane_size(lane) - before;
    return added && (GV_LIKELY(set->size <= set->budget || !set->budget) || shrink(set));
}

/* Thousands of lanes do not fit the processor's caches, so each is given its entries together. */
static bool add_pending(struct gv_sketch *sketch)
{
    size_t count = sketch->pending.count, lanes = 0;
    GV_EACH (entry, &sketch->pending)
        lanes = GV_MAX(lanes, (size_t)entry->lane + 1);
    GV_AUTO(free) uint32_t *starts = calloc(lanes + 1, sizeof(*starts));
    GV_AUTO(free) uint32_t *order = calloc(count + 1, sizeof(*order));
    const struct gv_sketch_entry *entries = sketch->pending.items;
    sketch->pending.count = 0;
    if (!starts || !order)
        return false;
    for (size_t i = 0; i < count; i++)
        starts[entries[i].lane + 1]++;
    for (size_t lane = 0; lane < lanes; lane++)
        starts[lane + 1] += starts[lane];
    for (uint32_t i = 0; i < count; i++)
        order[starts[entries[i].lane]++] = i;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&entries[order[GV_MIN(i + 8, count)]]);
        if (!add(&sketch->kinds[GV_LANE_THREAD], &entries[order[i]]))
            return false;
    }
    return true;
}

bool gv_sketch_settle(struct gv_sketch *sketch)
{
    sketch->failed |= !add_pending(sketch);
    GV_RELEASE(&sketch->pending);
    return !sketch->failed;
}

void gv_sketch_add(struct gv_sketch *sketch, const struct gv_piece *piece)
{
    const struct gv_task *task = piece->task;
    if (gv_task_is_idle(task))
        return;
    if (piece->doing == GV_DOING_RUNNING)
        sketch->failed |= !add(
            &sketch->kinds[GV_LANE_CPU],
            &(struct gv_sketch_entry){piece->from, piece->to, piece->cpu, task ? task->index : 0,
                                      task ? GV_DOING_RUNNING : GV_DOING_UNKNOWN});
    if (task)
        sketch->failed |=
            !GV_PUSH(&sketch->pending, (struct gv_sketch_entry){piece->from, piece->to, task->index,
                                                                piece->cpu, piece->doing});
    if (GV_UNLIKELY(sketch->pending.count == MOST_PENDING))
        sketch->failed |= !add_pending(sketch);
}
