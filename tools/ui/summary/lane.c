#include "tools/ui/summary/lane.h"

#include "common/memory.h"
#include "tools/engine/lists.h"

enum {
    STRETCHES_IN_BLOCK = 48,
    MERGED = GV_DOINGS, /* in place of a doing */
    KIND_BITS = 2,
    LONGEST_PACKING = (4 + GV_DOINGS) * GV_VARINT_MAX,
    FIRST_CAPACITY = 256,
    /* A merged stretch keeps its ends and its amounts to this many bits of its length. */
    END_BITS = 10,
    AMOUNT_BITS = 14,
};

void gv_lane_clear(struct gv_lane *lane)
{
    GV_EACH (block, &lane->full)
        GV_RELEASE(&block->bytes);
    GV_RELEASE(&lane->full);
    GV_RELEASE(&lane->filling.bytes);
}

/* Each in turn by its number, and then NULL. */
static inline const struct gv_lane_block *block_at(const struct gv_lane *lane, size_t number)
{
    return number < lane->full.count    ? &lane->full.items[number]
           : number == lane->full.count ? &lane->filling
                                        : NULL;
}

static inline uint8_t *put(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* As gv_cursor_varint, but that most of these numbers have several bytes, and any value will do. */
static inline uint64_t take(struct gv_cursor *bytes)
{
    uint64_t value = 0;
    for (unsigned shift = 0; bytes->at < bytes->end; shift += 7) {
        uint8_t byte = *bytes->at++;
        value |= (uint64_t)(byte & 0x7f) << (shift & 63);
        if (byte < 0x80)
            break;
    }
    return value;
}

static inline void absorb(struct gv_lane_sum *sum, const struct gv_stretch *stretch)
{
    sum->stretch.from = GV_MIN(sum->stretch.from, stretch->from);
    sum->stretch.to = GV_MAX(sum->stretch.to, stretch->to);
    sum->stretch.merged = true;
    for (int doing = 0; doing < GV_DOINGS; doing++)
        sum->stretch.amounts[doing] += stretch->amounts[doing];
    gv_lane_vote(sum, stretch->who, stretch->amounts[GV_DOING_RUNNING]);
}

static inline uint64_t blur_of(const struct gv_stretch *stretch)
{
    return stretch->merged ? stretch->to - stretch->from : 0;
}

/* `value` in units of 2 to the power of `shift`, to the nearest. */
static inline uint64_t in_units(uint64_t value, unsigned shift)
{
    return (value + ((uint64_t)1 << shift >> 1)) >> shift;
}

static inline unsigned amount_shift(unsigned end_shift)
{
    return end_shift - GV_MIN(end_shift, AMOUNT_BITS - END_BITS);
}

static GV_APART void grow_filling(struct gv_lane *lane)
{
    size_t before = lane->filling.bytes.capacity;
    GV_RESERVE(&lane->filling.bytes, GV_MAX(before + 1, (size_t)FIRST_CAPACITY));
    lane->size += lane->filling.bytes.capacity - before;
}

static GV_APART void close_block(struct gv_lane *lane)
{
    struct gv_lane_block *filling = &lane->filling;
    size_t size = filling->bytes.count, before = lane->full.capacity;
    GV_PUSH(&lane->full, *filling);
    struct gv_lane_block *block = &GV_LAST(&lane->full);
    block->bytes.items = memcpy(gv_resize(NULL, size, 1), filling->bytes.items, size);
    block->bytes.capacity = size;
    lane->size += size + (lane->full.capacity - before) * sizeof(*block);
    filling->sum = (struct gv_lane_sum){0};
    filling->blur = lane->filled_to = 0;
    filling->bytes.count = lane->filled = 0;
}

static inline void pack(struct gv_lane *lane, const struct gv_stretch *stretch)
{
    struct gv_lane_block *block = &lane->filling;
    if (block->bytes.count + LONGEST_PACKING > block->bytes.capacity)
        grow_filling(lane);
    if (!lane->filled)
        block->sum.stretch.from = stretch->from;
    uint8_t *at = block->bytes.items + block->bytes.count;
    at = put(at, (uint64_t)stretch->who << KIND_BITS |
                     (stretch->merged ? MERGED : gv_stretch_doing(stretch)));
    unsigned shift = 0;
    if (stretch->merged) {
        shift = 63 - (unsigned)__builtin_clzll((stretch->to - stretch->from) >> (END_BITS - 1) | 1);
        *at++ = (uint8_t)shift;
        /* However little an amount is, it must not vanish. */
        for (const uint64_t *ns = stretch->amounts; ns < stretch->amounts + GV_DOINGS; ns++)
            at = put(at, GV_MAX(in_units(*ns, amount_shift(shift)), (uint64_t)(*ns > 0)));
    }
    uint64_t from = in_units(stretch->from, shift), to = in_units(stretch->to, shift);
    uint64_t pause = from - (lane->filled_to >> shift);
    at = put(at, pause << 1 ^ -(pause >> 63));
    at = put(at, to - from);
    block->bytes.count = (size_t)(at - block->bytes.items);
    lane->filled_to = to << shift;
    lane->packed_run_ns += stretch->amounts[GV_DOING_RUNNING];
    block->blur = GV_MAX(block->blur, blur_of(stretch));
    absorb(&block->sum, stretch);
    if (++lane->filled == STRETCHES_IN_BLOCK)
        close_block(lane);
}

/* `stretch` holds the one before it in the block, or zeroes. */
static inline void unpack(struct gv_cursor *bytes, struct gv_stretch *stretch)
{
    uint64_t head = take(bytes), kind = head & ((1 << KIND_BITS) - 1);
    stretch->who = (uint32_t)(head >> KIND_BITS);
    stretch->merged = kind == MERGED;
    unsigned shift = stretch->merged ? take(bytes) & 63 : 0;
    for (int doing = 0; doing < GV_DOINGS; doing++)
        stretch->amounts[doing] = stretch->merged ? take(bytes) << amount_shift(shift) : 0;
    uint64_t pause = take(bytes);
    stretch->from = ((stretch->to >> shift) + (pause >> 1 ^ -(pause & 1))) << shift;
    stretch->to = stretch->from + (take(bytes) << shift);
    if (!stretch->merged)
        stretch->amounts[kind] = stretch->to - stretch->from;
}

static inline void begin_stretch(struct gv_lane *lane, const struct gv_stretch *stretch)
{
    if (lane->open.stretch.to)
        pack(lane, &lane->open.stretch);
    lane->open = (struct gv_lane_sum){*stretch, stretch->amounts[GV_DOING_RUNNING]};
}

void gv_lane_append(struct gv_lane *lane, uint64_t from, uint64_t to, enum gv_doing doing,
                    uint32_t who)
{
    struct gv_stretch stretch = {.from = from, .to = to, .who = who};
    for (enum gv_doing each = 0; each < GV_DOINGS; each++)
        stretch.amounts[each] = each == doing ? to - from : 0;
    begin_stretch(lane, &stretch);
}

static void add_stretch(struct gv_lane *lane, const struct gv_stretch *stretch)
{
    const struct gv_stretch *open = &lane->open.stretch;
    if (open->to &&
        GV_MAX(open->to, stretch->to) - GV_MIN(open->from, stretch->from) <= lane->grain)
        absorb(&lane->open, stretch);
    else
        begin_stretch(lane, stretch);
}

void gv_lane_coarsen(struct gv_lane *lane)
{
    /* Pauses between blocks are left out, or a burst in a quiet hour would be merged to nothing. */
    uint64_t extent = 0, stretches = lane->full.count * STRETCHES_IN_BLOCK + lane->filled;
    const struct gv_lane_block *block;
    for (size_t i = 0; (block = block_at(lane, i)); i++)
        extent += block->sum.stretch.to - block->sum.stretch.from;
    struct gv_lane coarse = {.grain = GV_MAX(2 * lane->grain, extent / (stretches + 1) * 6) + 1};
    for (size_t i = 0; (block = block_at(lane, i)); i++) {
        struct gv_stretch stretch = {0};
        for (struct gv_cursor bytes = gv_cursor_over(block->bytes.items, block->bytes.count);
             gv_cursor_left(&bytes);) {
            unpack(&bytes, &stretch);
            add_stretch(&coarse, &stretch);
        }
    }
    add_stretch(&coarse, &lane->open.stretch);
    /* The amounts that were unpacked had been rounded. */
    coarse.packed_run_ns += gv_lane_run_ns(lane) - gv_lane_run_ns(&coarse);
    gv_lane_clear(lane);
    *lane = coarse;
}

static inline bool touches(const struct gv_stretch *stretch, uint64_t from, uint64_t to)
{
    return stretch->from < to && stretch->to > from;
}

uint64_t gv_lane_blur(const struct gv_lane *lane, struct gv_window window)
{
    const struct gv_stretch *open = &lane->open.stretch;
    uint64_t blur = touches(open, window.from, window.to) ? blur_of(open) : 0;
    const struct gv_lane_block *block;
    for (size_t i = 0; (block = block_at(lane, i)); i++)
        if (touches(&block->sum.stretch, window.from, window.to))
            blur = GV_MAX(blur, block->blur);
    return blur;
}

void gv_lane_paint(const struct gv_lane *lane, struct gv_raster *raster, uint64_t from, uint64_t to)
{
    uint64_t pixel = (raster->window.to - raster->window.from) / raster->window.width;
    const struct gv_lane_block *block;
    for (size_t i = 0; (block = block_at(lane, i)); i++) {
        if (!touches(&block->sum.stretch, from, to))
            continue;
        if (block->sum.stretch.to - block->sum.stretch.from <= pixel) {
            gv_raster_add(raster, &block->sum.stretch, from, to);
            continue;
        }
        struct gv_stretch stretch = {0};
        for (struct gv_cursor bytes = gv_cursor_over(block->bytes.items, block->bytes.count);
             gv_cursor_left(&bytes);) {
            unpack(&bytes, &stretch);
            gv_raster_add(raster, &stretch, from, to);
        }
    }
    gv_raster_add(raster, &lane->open.stretch, from, to);
}

void gv_lane_write(const struct gv_lane *lane, struct gv_buffer *out)
{
    gv_buffer_append(out, &lane->open, sizeof(lane->open));
    gv_buffer_varint(out, lane->packed_run_ns);
    gv_buffer_varint(out, lane->full.count);
    const struct gv_lane_block *block;
    for (size_t i = 0; (block = block_at(lane, i)); i++) {
        gv_buffer_append(out, &block->sum, sizeof(block->sum));
        gv_buffer_varint(out, block->blur);
        GV_PUT_LIST(out, &block->bytes);
    }
}

static void read_block(struct gv_lane_block *block, struct gv_cursor *cursor)
{
    gv_cursor_copy(cursor, &block->sum, sizeof(block->sum));
    block->blur = gv_cursor_varint(cursor);
    GV_TAKE_LIST(cursor, &block->bytes);
}

void gv_lane_read(struct gv_lane *lane, struct gv_cursor *cursor)
{
    gv_cursor_copy(cursor, &lane->open, sizeof(lane->open));
    lane->packed_run_ns = gv_cursor_varint(cursor);
    size_t count = gv_cursor_bounded(cursor, gv_cursor_left(cursor) / sizeof(lane->open));
    GV_EXTEND(&lane->full, count);
    GV_EACH (block, &lane->full)
        read_block(block, cursor);
    read_block(&lane->filling, cursor);
}
