/*
 * What one CPU, thread or process did, at two resolutions. These always hold:
 *
 * - Stretches are packed as varints, in blocks, in the order in which they came. That is nearly the
 *   order of time. They may overlap, as the slices of a process do.
 * - A block is itself a stretch, the sum of its own. Painting unpacks only the blocks that are
 *   wider than a pixel.
 * - Neighbours that fit within a grain are merged into one stretch, which keeps their totals. Any
 *   other stretch is exact. Coarsening raises the lane's own grain, and so gives memory back.
 */
#pragma once

#include "common/buffer.h"
#include "common/cursor.h"
#include "tools/ui/summary/raster.h"

/* A stretch in the making. */
struct gv_lane_sum {
    struct gv_stretch stretch;
    uint64_t lead; /* of its `who` over all others */
};

struct gv_lane_block {
    struct gv_lane_sum sum;
    uint64_t blur; /* the length of its longest merged stretch */
    GV_VECTOR(uint8_t) bytes;
};

/* All zeroes is an empty lane. */
struct gv_lane {
    struct gv_lane_sum open; /* the last stretch, which may yet grow; empty if it ends at 0 */
    uint64_t grain;
    /* Its bytes are used again for each block, so that those of all lanes stay close together. */
    struct gv_lane_block filling;
    size_t filled;      /* stretches */
    uint64_t filled_to; /* where the last of them ends */
    uint64_t packed_run_ns;
    GV_VECTOR(struct gv_lane_block) full;
    size_t size; /* of all its allocations */
};

void gv_lane_clear(struct gv_lane *lane);

static inline uint64_t gv_lane_run_ns(const struct gv_lane *lane)
{
    return lane->packed_run_ns + lane->open.stretch.amounts[GV_DOING_RUNNING];
}

/* A weighted majority vote. Who runs next cannot be predicted, so it has no branch. */
static inline void gv_lane_vote(struct gv_lane_sum *sum, uint32_t who, uint64_t run_ns)
{
    uint64_t against = -(uint64_t)(sum->stretch.who != who);
    uint64_t lead = sum->lead + ((run_ns ^ against) - against), lost = -(lead >> 63);
    sum->stretch.who ^= (sum->stretch.who ^ who) & (uint32_t)lost;
    sum->lead = (lead ^ lost) - lost;
}

/* Merges a time of doing one thing into the last stretch, if both fit within `grain` or within the
 * lane's own. Returns whether it did. A caller that shows who ran then votes. */
static GV_ALWAYS_INLINE bool gv_lane_merge(struct gv_lane *lane, uint64_t grain, uint64_t from,
                                           uint64_t to, enum gv_doing doing)
{
    struct gv_stretch *open = &lane->open.stretch;
    uint64_t first = GV_MIN(open->from, from), last = GV_MAX(open->to, to);
    if (GV_UNLIKELY((last - first > grain && last - first > lane->grain) || !open->to))
        return false;
    open->from = first;
    open->to = last;
    open->merged = true;
    open->amounts[doing] += to - from;
    return true;
}

/* Begins a new stretch with what gv_lane_merge did not take. `from` is before `to`. */
void gv_lane_append(struct gv_lane *lane, uint64_t from, uint64_t to, enum gv_doing doing,
                    uint32_t who);
/* Merges the stretches into half as many, or fewer. */
void gv_lane_coarsen(struct gv_lane *lane);

/* The length of the longest merged stretch in or near a window. */
uint64_t gv_lane_blur(const struct gv_lane *lane, struct gv_window window);
/* Paints what lies between two times, which lie within the raster's window. */
void gv_lane_paint(const struct gv_lane *lane, struct gv_raster *raster, uint64_t from,
                   uint64_t to);

void gv_lane_write(const struct gv_lane *lane, struct gv_buffer *out);
/* Fills an empty lane, which can then be painted but not added to. The cursor fails on nonsense. */
void gv_lane_read(struct gv_lane *lane, struct gv_cursor *cursor);
