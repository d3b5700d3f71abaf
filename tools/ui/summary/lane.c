#include "tools/ui/summary/lane.h"

#include "common/buffer.h"
#include "common/search.h"

enum {
    STRETCHES_IN_BLOCK = 48,
    MERGED = GV_DOINGS, /* in place of a doing */
    KIND_BITS = 2,
    LONGEST_PACKING = (3 + GV_DOINGS) * GV_VARINT_MAX,
};

void gv_lane_clear(struct gv_lane *lane)
{
    GV_RELEASE(&lane->bytes);
    GV_RELEASE(&lane->blocks);
}

static inline uint8_t *put(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* The bytes are our own, so they need no checked cursor. */
static inline uint64_t take(const uint8_t **at)
{
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
}

static inline void absorb(struct gv_lane_sum *tally, const struct gv_stretch *stretch)
{
    tally->stretch.to = stretch->to;
    tally->stretch.merged = true;
    for (int doing = 0; doing < GV_DOINGS; doing++)
        tally->stretch.amounts[doing] += stretch->amounts[doing];
    uint64_t votes = stretch->amounts[GV_DOING_RUNNING];
    if (tally->stretch.who == stretch->who) {
        tally->votes += votes;
    } else if (tally->votes >= votes) {
        tally->votes -= votes;
    } else {
        tally->votes = votes - tally->votes;
        tally->stretch.who = stretch->who;
    }
}

static inline bool pack(struct gv_lane *lane, const struct gv_stretch *stretch)
{
    if (!GV_RESERVE(&lane->bytes, lane->bytes.count + LONGEST_PACKING))
        return false;
    if (lane->packed % STRETCHES_IN_BLOCK == 0 &&
        !GV_PUSH(&lane->blocks,
                 (struct gv_lane_block){{{stretch->from, stretch->from}}, lane->bytes.count}))
        return false;
    struct gv_lane_sum *sum = &GV_LAST(&lane->blocks).sum;
    uint8_t *at = lane->bytes.items + lane->bytes.count;
    at = put(at, (uint64_t)stretch->who << KIND_BITS |
                     (stretch->merged ? MERGED : gv_stretch_doing(stretch)));
    at = put(at, stretch->from - sum->stretch.to);
    at = put(at, stretch->to - stretch->from);
    for (int doing = 0; stretch->merged && doing < GV_DOINGS; doing++)
        at = put(at, stretch->amounts[doing]);
    lane->bytes.count = (size_t)(at - lane->bytes.items);
    lane->packed++;
    absorb(sum, stretch);
    return true;
}

/* `stretch` holds the one before. */
static inline void unpack(const uint8_t **at, struct gv_stretch *stretch)
{
    uint64_t head = take(at), kind = head & ((1 << KIND_BITS) - 1);
    stretch->who = (uint32_t)(head >> KIND_BITS);
    stretch->merged = kind == MERGED;
    stretch->from = stretch->to + take(at);
    stretch->to = stretch->from + take(at);
    for (uint64_t doing = 0; doing < GV_DOINGS; doing++)
        stretch->amounts[doing] = stretch->merged ? take(at)
                                  : doing == kind ? stretch->to - stretch->from
                                                  : 0;
}

static inline bool append(struct gv_lane *lane, const struct gv_stretch *stretch)
{
    struct gv_lane_sum *open = &lane->open;
    if (open->stretch.to && stretch->to - open->stretch.from <= lane->grain) {
        absorb(open, stretch);
        return true;
    }
    if (open->stretch.to && !pack(lane, &open->stretch))
        return false;
    *open = (struct gv_lane_sum){*stretch, stretch->amounts[GV_DOING_RUNNING]};
    return true;
}

bool gv_lane_add(struct gv_lane *lane, uint64_t from, uint64_t to, enum gv_doing doing,
                 uint32_t who)
{
    struct gv_stretch stretch = {GV_MAX(from, lane->open.stretch.to), to, .who = who};
    stretch.amounts[doing] = to - stretch.from;
    return stretch.from >= to || append(lane, &stretch);
}

static const uint8_t *block_end(const struct gv_lane *lane, const struct gv_lane_block *block)
{
    return lane->bytes.items +
           (block == &GV_LAST(&lane->blocks) ? lane->bytes.count : block[1].offset);
}

bool gv_lane_coarsen(struct gv_lane *lane)
{
    /* Pauses between blocks are left out, or a burst in a quiet hour would be merged to nothing. */
    uint64_t extent = 0;
    GV_EACH (block, &lane->blocks)
        extent += block->sum.stretch.to - block->sum.stretch.from;
    struct gv_lane coarse = {.grain = GV_MAX(2 * lane->grain, extent / (lane->packed + 1) * 6) + 1};
    bool fine = true;
    GV_EACH (block, &lane->blocks) {
        struct gv_stretch stretch = {.to = block->sum.stretch.from};
        for (const uint8_t *at = lane->bytes.items + block->offset, *end = block_end(lane, block);
             fine && at < end;) {
            unpack(&at, &stretch);
            fine = append(&coarse, &stretch);
        }
    }
    fine = fine && append(&coarse, &lane->open.stretch);
    gv_lane_clear(fine ? lane : &coarse);
    if (fine)
        *lane = coarse;
    return fine;
}

void gv_lane_paint(const struct gv_lane *lane, struct gv_raster *raster, uint64_t from, uint64_t to)
{
    size_t first = GV_COUNT_UP_TO(&lane->blocks, sum.stretch.to, from);
    uint64_t pixel = (raster->window.to - raster->window.from) / raster->window.width;
    for (size_t i = first; i < lane->blocks.count && lane->blocks.items[i].sum.stretch.from < to;
         i++) {
        const struct gv_lane_block *block = &lane->blocks.items[i];
        if (block->sum.stretch.to - block->sum.stretch.from <= pixel) {
            gv_raster_add(raster, &block->sum.stretch, from, to);
            continue;
        }
        struct gv_stretch stretch = {.to = block->sum.stretch.from};
        for (const uint8_t *at = lane->bytes.items + block->offset, *end = block_end(lane, block);
             at < end && stretch.to < to;) {
            unpack(&at, &stretch);
            if (stretch.to > from)
                gv_raster_add(raster, &stretch, from, to);
        }
    }
    gv_raster_add(raster, &lane->open.stretch, from, to);
}
