#include "tools/ui/summary/sketch.h"

#include "tools/engine/lists.h"

/* Coarsening a lane smaller than this would gain less than finding it costs. */
#define SMALLEST_TO_COARSEN (4 * GV_KIB)

void gv_sketch_clear(struct gv_sketch *sketch)
{
    for (struct gv_lanes *lanes = sketch->kinds; lanes < sketch->kinds + GV_LANE_KINDS; lanes++) {
        GV_EACH (item, &lanes->list)
            gv_lane_clear(&item->lane);
        GV_RELEASE(&lanes->list);
        GV_RELEASE(&lanes->places);
    }
    *sketch = (struct gv_sketch){0};
}

size_t gv_sketch_size(const struct gv_sketch *sketch)
{
    size_t size = 0;
    for (int kind = 0; kind < GV_LANE_KINDS; kind++) {
        const struct gv_lanes *lanes = &sketch->kinds[kind];
        size += lanes->size + lanes->places.capacity * GV_ITEM_SIZE(&lanes->places) +
                lanes->list.capacity * GV_ITEM_SIZE(&lanes->list);
    }
    return size;
}

static void shrink(struct gv_lanes *lanes)
{
    struct gv_lane *largest = &lanes->list.items->lane;
    GV_EACH (item, &lanes->list)
        largest = item->lane.size > largest->size ? &item->lane : largest;
    size_t size = largest->size;
    /* There are very many threads, and like the model's table of tasks, this must follow them. */
    if (size < SMALLEST_TO_COARSEN) {
        lanes->budget += lanes->budget / 4 + SMALLEST_TO_COARSEN;
        return;
    }
    gv_lane_coarsen(largest);
    lanes->size += largest->size - size;
}

static GV_APART void append(struct gv_lanes *lanes, struct gv_lane *lane, uint64_t from,
                            uint64_t to, enum gv_doing doing, uint32_t who)
{
    size_t before = lane->size;
    gv_lane_append(lane, from, to, doing, who);
    lanes->size += lane->size - before;
    if (lanes->budget && lanes->size > lanes->budget)
        shrink(lanes);
}

static GV_APART struct gv_sketch_lane *add_lane(struct gv_lanes *lanes, uint32_t id)
{
    GV_EXTEND(&lanes->places, (size_t)id + 1);
    GV_EXTEND(&lanes->list, lanes->list.count + 1);
    lanes->places.items[id] = (uint32_t)lanes->list.count;
    return &GV_LAST(&lanes->list);
}

static GV_ALWAYS_INLINE struct gv_sketch_lane *lane_of(struct gv_sketch *sketch,
                                                       enum gv_lane_kind kind, uint32_t id)
{
    return gv_sketch_find(sketch, kind, id) ?: add_lane(&sketch->kinds[kind], id);
}

/* Returns whether it was merged into the lane's last stretch. */
static GV_ALWAYS_INLINE bool add(struct gv_lanes *lanes, struct gv_sketch_lane *item,
                                 const struct gv_piece *piece, enum gv_doing doing, uint32_t who)
{
    if (gv_lane_merge(&item->lane, lanes->grain, piece->from, piece->to, doing))
        return true;
    append(lanes, &item->lane, piece->from, piece->to, doing, who);
    return false;
}

static GV_APART void join_process(struct gv_sketch *sketch, struct gv_sketch_lane *thread,
                                  uint32_t process)
{
    thread->has_run = true;
    if (process == GV_PIECE_NOBODY)
        return;
    lane_of(sketch, GV_LANE_PROCESS, process);
    thread->process_place = sketch->kinds[GV_LANE_PROCESS].places.items[process];
}

static GV_ALWAYS_INLINE void add_piece(struct gv_sketch *sketch, const struct gv_piece *piece)
{
    struct gv_lanes *cpus = &sketch->kinds[GV_LANE_CPU];
    struct gv_lanes *processes = &sketch->kinds[GV_LANE_PROCESS];
    if (GV_UNLIKELY(piece->task == GV_PIECE_NOBODY)) {
        add(cpus, lane_of(sketch, GV_LANE_CPU, piece->cpu), piece, GV_DOING_UNKNOWN, 0);
        return;
    }
    struct gv_sketch_lane *thread = lane_of(sketch, GV_LANE_THREAD, piece->task);
    add(&sketch->kinds[GV_LANE_THREAD], thread, piece, piece->doing, piece->cpu);
    if (piece->doing != GV_DOING_RUNNING)
        return;
    struct gv_sketch_lane *cpu = lane_of(sketch, GV_LANE_CPU, piece->cpu);
    if (add(cpus, cpu, piece, GV_DOING_RUNNING, piece->task))
        gv_lane_vote(&cpu->lane.open, piece->task, piece->to - piece->from);
    if (GV_UNLIKELY(!thread->has_run))
        join_process(sketch, thread, piece->process);
    if (GV_LIKELY(thread->process_place))
        add(processes, &processes->list.items[thread->process_place - 1], piece, GV_DOING_RUNNING,
            0);
}

void gv_sketch_add(void *context, const struct gv_piece *pieces, size_t count)
{
    enum {
        AHEAD = 8 /* thousands of lanes do not fit the processor's nearest cache */
    };
    for (size_t i = 0; i < count; i++) {
        const struct gv_sketch_lane *later =
            gv_sketch_find(context, GV_LANE_THREAD, pieces[GV_MIN(i + AHEAD, count - 1)].task);
        if (later) {
            __builtin_prefetch(later, 1);
            __builtin_prefetch(&later->lane.grain, 1);
        }
        add_piece(context, &pieces[i]);
    }
}

void gv_sketch_write(const struct gv_sketch *sketch, struct gv_buffer *out)
{
    gv_buffer_reserve(out, gv_sketch_size(sketch));
    for (int kind = 0; kind < GV_LANE_KINDS; kind++) {
        const struct gv_lanes *lanes = &sketch->kinds[kind];
        gv_buffer_varint(out, lanes->list.count);
        GV_EACH (item, &lanes->list) {
            gv_buffer_varint(out, item->process_place);
            gv_lane_write(&item->lane, out);
        }
        GV_PUT_LIST(out, &lanes->places);
    }
}

void gv_sketch_read(struct gv_sketch *sketch, struct gv_cursor *cursor)
{
    for (struct gv_lanes *lanes = sketch->kinds; lanes < sketch->kinds + GV_LANE_KINDS; lanes++) {
        for (uint64_t left = gv_cursor_varint(cursor); left && !cursor->failed; left--) {
            GV_PUSH(&lanes->list, (struct gv_sketch_lane){
                                      .process_place = gv_cursor_bounded(cursor, UINT32_MAX)});
            gv_lane_read(&GV_LAST(&lanes->list).lane, cursor);
        }
        GV_TAKE_LIST(cursor, &lanes->places);
        GV_EACH (place, &lanes->places)
            if (*place > lanes->list.count)
                gv_cursor_reject(cursor);
    }
}
