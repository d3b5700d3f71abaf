/* A lane for each CPU and each thread, within a budget of memory. */
#pragma once

#include "common/map.h"
#include "tools/engine/intervals.h"
#include "tools/ui/summary/lane.h"

/* A CPU's slice, or a thread's wait between slices. */
struct gv_piece {
    uint64_t from;
    uint64_t to;
    struct gv_task *task; /* as in a slice */
    uint32_t cpu;
    enum gv_doing doing; /* running for every slice, whoever has it */
};

static inline struct gv_piece gv_piece_of_slice(const struct gv_slice *slice)
{
    return (struct gv_piece){slice->from, slice->to, slice->task, slice->cpu, GV_DOING_RUNNING};
}

/* False for an interval that is not drawn as a wait. */
static inline bool gv_piece_of_interval(struct gv_piece *piece, const struct gv_interval *interval)
{
    bool runnable = interval->state == GV_THREAD_RUNNABLE;
    *piece = (struct gv_piece){interval->from, interval->to, interval->task, 0,
                               runnable ? GV_DOING_RUNNABLE : GV_DOING_BLOCKED};
    return runnable || interval->state == GV_THREAD_UNINTERRUPTIBLE;
}

enum gv_lane_kind {
    GV_LANE_CPU,    /* by number */
    GV_LANE_THREAD, /* by a task's index */
    GV_LANE_KINDS,
};

/* All zeroes is empty, and stays exact however large it grows. */
struct gv_sketch {
    struct gv_lanes {
        struct gv_map lanes;
        size_t size;
        size_t budget; /* past it the largest lane is coarsened; or 0 */
    } kinds[GV_LANE_KINDS];
    GV_VECTOR(struct gv_sketch_entry) pending; /* for the lanes of threads */
    bool failed;                               /* out of memory */
};

void gv_sketch_clear(struct gv_sketch *sketch);
size_t gv_sketch_size(const struct gv_sketch *sketch);

void gv_sketch_add(struct gv_sketch *sketch, const struct gv_piece *piece);
/* Call it after adding pieces, and before looking at lanes. False if memory ran out at any time. */
bool gv_sketch_settle(struct gv_sketch *sketch);

/* NULL if nothing happened there. */
static inline struct gv_lane *gv_sketch_lane(const struct gv_sketch *sketch, enum gv_lane_kind kind,
                                             uint32_t id)
{
    return gv_map_get(&sketch->kinds[kind].lanes, id);
}
