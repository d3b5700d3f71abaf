#include "tools/ui/summary/sketch.h"

/* Coarsening a lane smaller than this would gain less than finding it costs. */
#define SMALLEST_TO_COARSEN (4 * GV_KIB)

void gv_sketch_clear(struct gv_sketch *sketch)
{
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

static inline bool add(struct gv_lanes *set, uint32_t id, const struct gv_piece *piece,
                       enum gv_doing doing, uint32_t who)
{
    struct gv_lane *lane = gv_map_get(&set->lanes, id);
    if (GV_UNLIKELY(!lane)) {
        lane = calloc(1, sizeof(*lane));
        if (!lane || !gv_map_put(&set->lanes, id, lane)) {
            free(lane);
            return false;
        }
    }
    size_t before = gv_lane_size(lane);
    bool added = gv_lane_add(lane, piece->from, piece->to, doing, who);
    set->size += gv_lane_size(lane) - before;
    return added && (GV_LIKELY(set->size <= set->budget || !set->budget) || shrink(set));
}

void gv_sketch_add(struct gv_sketch *sketch, const struct gv_piece *piece)
{
    struct gv_lanes *cpus = &sketch->kinds[GV_LANE_CPU], *threads = &sketch->kinds[GV_LANE_THREAD];
    const struct gv_task *task = piece->task;
    if (gv_task_is_idle(task))
        return;
    if (piece->doing == GV_DOING_RUNNING)
        sketch->failed |= !add(cpus, piece->cpu, piece, task ? GV_DOING_RUNNING : GV_DOING_UNKNOWN,
                               task ? task->index : 0);
    if (task)
        sketch->failed |= !add(threads, task->index, piece, piece->doing, piece->cpu);
}
