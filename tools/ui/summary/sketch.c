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

static GV_ALWAYS_INLINE void add(struct gv_lanes *lanes, struct gv_sketch_lane *item, uint64_t from,
                                 uint64_t to, enum gv_doing doing, uint32_t who)
{
    if (!gv_lane_merge(&item->lane, lanes->grain, from, to, doing))
        append(lanes, &item->lane, from, to, doing, who);
}

/* Makes the lane if there is none. */
static GV_APART uint32_t place_of(struct gv_lanes *lanes, uint32_t id)
{
    GV_EXTEND(&lanes->places, (size_t)id + 1);
    if (!lanes->places.items[id]) {
        GV_EXTEND(&lanes->list, lanes->list.count + 1);
        lanes->places.items[id] = (uint32_t)lanes->list.count;
    }
    return lanes->places.items[id];
}

static inline struct gv_sketch_lane *lane_of_cpu(struct gv_sketch *sketch, uint32_t cpu)
{
    struct gv_lanes *cpus = &sketch->kinds[GV_LANE_CPU];
    uint32_t place =
        (GV_LIKELY(cpu < cpus->places.count) ? cpus->places.items[cpu] : 0) ?: place_of(cpus, cpu);
    return &cpus->list.items[place - 1];
}

static GV_APART struct gv_sketch_lane *add_thread(struct gv_sketch *sketch,
                                                  const struct gv_task *task)
{
    place_of(&sketch->kinds[GV_LANE_THREAD], task->index);
    struct gv_sketch_lane *thread = &GV_LAST(&sketch->kinds[GV_LANE_THREAD].list);
    if (task->process)
        thread->process_place = place_of(&sketch->kinds[GV_LANE_PROCESS], task->process->index);
    return thread;
}

static inline struct gv_sketch_lane *lane_of_thread(struct gv_sketch *sketch,
                                                    const struct gv_task *task)
{
    return gv_sketch_find(sketch, GV_LANE_THREAD, task->index) ?: add_thread(sketch, task);
}

static inline void add_slice(struct gv_sketch *sketch, const struct gv_slice *slice)
{
    struct gv_lanes *cpus = &sketch->kinds[GV_LANE_CPU];
    struct gv_lanes *processes = &sketch->kinds[GV_LANE_PROCESS];
    uint64_t from = slice->from, to = slice->to;
    const struct gv_task *task = slice->task;
    if (GV_UNLIKELY(!task)) {
        add(cpus, lane_of_cpu(sketch, slice->cpu), from, to, GV_DOING_UNKNOWN, 0);
        return;
    }
    struct gv_lane *cpu = &lane_of_cpu(sketch, slice->cpu)->lane;
    if (gv_lane_merge(cpu, cpus->grain, from, to, GV_DOING_RUNNING))
        gv_lane_vote(&cpu->open, task->index, to - from);
    else
        append(cpus, cpu, from, to, GV_DOING_RUNNING, task->index);
    struct gv_sketch_lane *thread = lane_of_thread(sketch, task);
    add(&sketch->kinds[GV_LANE_THREAD], thread, from, to, GV_DOING_RUNNING, slice->cpu);
    if (GV_LIKELY(thread->process_place))
        add(processes, &processes->list.items[thread->process_place - 1], from, to,
            GV_DOING_RUNNING, 0);
}

/* Thousands of lanes do not fit the processor's nearest cache. */
static GV_ALWAYS_INLINE void prefetch_thread(const struct gv_sketch *sketch,
                                             const struct gv_task *task)
{
    const struct gv_lanes *threads = &sketch->kinds[GV_LANE_THREAD];
    if (!task || task->index >= threads->places.count)
        return;
    uint32_t place = threads->places.items[task->index];
    const struct gv_sketch_lane *thread = &threads->list.items[place - (place > 0)];
    __builtin_prefetch(thread, 1);
    __builtin_prefetch(&thread->lane.grain, 1);
}

/* Which items are drawn cannot be predicted, so those of each part are picked with no branch. */
enum {
    PART = 64,
};

void gv_sketch_add_slices(void *context, const struct gv_slice *slices, size_t count)
{
    for (const struct gv_slice *end = slices + count; slices < end;) {
        const struct gv_slice *picked[PART];
        size_t drawn = 0;
        for (size_t i = 0; i < PART && slices < end; i++, slices++) {
            picked[drawn] = slices;
            drawn += !gv_task_is_idle(slices->task);
            prefetch_thread(context, slices->task);
        }
        for (size_t i = 0; i < drawn; i++)
            add_slice(context, picked[i]);
    }
}

void gv_sketch_add_intervals(void *context, const struct gv_interval *intervals, size_t count)
{
    const unsigned waits = 1U << GV_THREAD_RUNNABLE | 1U << GV_THREAD_UNINTERRUPTIBLE;
    struct gv_sketch *sketch = context;
    for (const struct gv_interval *end = intervals + count; intervals < end;) {
        const struct gv_interval *picked[PART];
        size_t drawn = 0;
        for (size_t i = 0; i < PART && intervals < end; i++, intervals++) {
            picked[drawn] = intervals;
            drawn += waits >> intervals->state & 1;
        }
        for (size_t i = 0; i < drawn; i++) {
            const struct gv_interval *wait = picked[i];
            add(&sketch->kinds[GV_LANE_THREAD], lane_of_thread(sketch, wait->task), wait->from,
                wait->to, GV_DOING_RUNNABLE + (wait->state == GV_THREAD_UNINTERRUPTIBLE), 0);
        }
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
