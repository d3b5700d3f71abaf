/* A lane for each CPU, thread and process, within a budget of memory. */
#pragma once

#include "tools/ui/summary/lane.h"
#include "tools/ui/summary/pieces.h"

enum gv_lane_kind {
    GV_LANE_CPU,     /* by number */
    GV_LANE_THREAD,  /* by a task's index */
    GV_LANE_PROCESS, /* by index; only the time that its threads ran */
    GV_LANE_KINDS,
};

struct gv_sketch_lane {
    /* Of a thread: the place of its process's lane; or 0 if its process was not yet known at its
     * first slice, and then that lane does not have this thread's time. */
    uint32_t process_place;
    bool has_run;
    struct gv_lane lane;
};

/* The lanes of one kind. */
struct gv_lanes {
    GV_VECTOR(uint32_t) places; /* by id: the position in `list` plus one, or 0 */
    GV_VECTOR(struct gv_sketch_lane) list;
    size_t size; /* of what the lanes hold */

    /* The owner may set these at any time. */
    uint64_t grain; /* of all lanes, for what is added from now on */
    size_t budget;  /* past it the largest lane is coarsened; or 0 */
};

/* All zeroes is empty, and stays exact however large it grows. */
struct gv_sketch {
    struct gv_lanes kinds[GV_LANE_KINDS];
};

/* Leaves all zeroes. */
void gv_sketch_clear(struct gv_sketch *sketch);
size_t gv_sketch_size(const struct gv_sketch *sketch);

/* `context` is a sketch, so that a gv_pieces can call it. */
void gv_sketch_add(void *context, const struct gv_piece *pieces, size_t count);

/* NULL if nothing happened there. It lasts until the sketch is added to. */
static inline struct gv_sketch_lane *gv_sketch_find(const struct gv_sketch *sketch,
                                                    enum gv_lane_kind kind, uint32_t id)
{
    const struct gv_lanes *lanes = &sketch->kinds[kind];
    uint32_t place = id < lanes->places.count ? lanes->places.items[id] : 0;
    return place ? &lanes->list.items[place - 1] : NULL;
}

void gv_sketch_write(const struct gv_sketch *sketch, struct gv_buffer *out);
/* Fills an empty sketch, which can then be painted but not added to. The cursor fails on nonsense.
 */
void gv_sketch_read(struct gv_sketch *sketch, struct gv_cursor *cursor);
