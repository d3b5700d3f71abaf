/*
 * What one CPU or one thread did, at two resolutions. These always hold:
 *
 * - Stretches come in order and never overlap. They are packed as varints, in blocks.
 * - A block is itself a stretch, the sum of its own. Painting unpacks only the blocks that are
 * wider than a pixel.
 * - Neighbours that fit within `grain` are merged into one stretch, which keeps their totals. With
 * a grain of 0 the lane is exact. Coarsening raises the grain, and so gives memory back.
 */
#pragma once

#include "tools/ui/summary/raster.h"

/* A stretch in the making. */
struct gv_lane_sum {
    struct gv_stretch stretch;
    uint64_t votes;
};

struct gv_lane_block {
    struct gv_lane_sum sum;
    size_t offset; /* of its stretches, in the bytes */
};

/* All zeroes is an empty lane. */
struct gv_lane {
    GV_VECTOR(uint8_t) bytes;
    GV_VECTOR(struct gv_lane_block) blocks;
    struct gv_lane_sum open; /* the last stretch, which may yet grow; empty if it ends at 0 */
    uint64_t grain;
    size_t packed; /* stretches */
};

void gv_lane_clear(struct gv_lane *lane);

static inline size_t gv_lane_size(const struct gv_lane *lane)
{
    return lane->bytes.capacity + lane->blocks.capacity * sizeof(struct gv_lane_block);
}

/* These are false when out of memory. What would overlap the lane's end is cut off. */
bool gv_lane_add(struct gv_lane *lane, uint64_t from, uint64_t to, enum gv_doing doing,
                 uint32_t who);
/* Merges the stretches into half as many, or fewer. */
bool gv_lane_coarsen(struct gv_lane *lane);

/* Paints what lies between two times, which lie within the raster's window. */
void gv_lane_paint(const struct gv_lane *lane, struct gv_raster *raster, uint64_t from,
                   uint64_t to);
