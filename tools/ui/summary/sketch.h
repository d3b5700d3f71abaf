/* A lane for each CPU and each thread, within a budget of memory. */
#pragma once

#include "common/map.h"
#include "tools/ui/summary/lane.h"
#include "tools/ui/summary/tracer.h"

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
