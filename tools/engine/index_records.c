#include "tools/engine/index_records.h"

/* A record's first number is a state or a kind, with these above it. */
enum {
    KIND_MASK = 7,
    HAS_GAP = 1 << 3,
    PREEMPTED = 1 << 3,
    DEAD = 1 << 4,
    WOKEN = 1 << 5,
};

static uint32_t take_cpu(struct gv_cursor *cursor, size_t cpus)
{
    return gv_cursor_bounded(cursor, cpus) - 1;
}

void gv_put_thread(struct gv_buffer *out, uint64_t base, size_t skipped,
                   const struct gv_thread_states *thread)
{
    gv_buffer_varint(out, thread->state | (thread->preempted ? PREEMPTED : 0) |
                              (thread->dead ? DEAD : 0) | (thread->woken ? WOKEN : 0));
    gv_buffer_varint(out, skipped);
    gv_buffer_delta(out, thread->since - base);
    gv_buffer_varint(out, thread->cpu + 1);
    /* Nothing reads the waker of a thread that is not woken. */
    if (!thread->woken)
        return;
    gv_buffer_delta(out, thread->woken - thread->since);
    gv_buffer_varint(out, thread->waker);
    gv_buffer_varint(out, thread->waker_cpu + 1);
    gv_buffer_varint(out, thread->context);
}

size_t gv_take_thread(struct gv_cursor *cursor, uint64_t base, const struct gv_model *model,
                      struct gv_thread_states *thread)
{
    uint64_t flags = gv_cursor_varint(cursor);
    size_t skipped = gv_cursor_bounded(cursor, model->tasks.all.count);
    *thread = (struct gv_thread_states){.since = base + gv_cursor_delta(cursor),
                                        .state = flags & KIND_MASK,
                                        .preempted = !!(flags & PREEMPTED),
                                        .dead = !!(flags & DEAD)};
    thread->cpu = take_cpu(cursor, model->cpus.count);
    if (thread->state >= GV_THREAD_STATES)
        gv_cursor_reject(cursor);
    if (!(flags & WOKEN))
        return skipped;
    thread->woken = thread->since + gv_cursor_delta(cursor);
    thread->waker = gv_cursor_bounded(cursor, model->tasks.all.count);
    thread->waker_cpu = take_cpu(cursor, model->cpus.count);
    thread->context = (uint8_t)gv_cursor_bounded(cursor, GV_CONTEXT_IRQ);
    return skipped;
}

void gv_put_crossing(struct gv_buffer *out, uint64_t base, const struct gv_crossing *crossing)
{
    gv_buffer_varint(out, crossing->kind | (crossing->gap ? HAS_GAP : 0));
    gv_buffer_varint(out, base - crossing->from);
    gv_buffer_delta(out, crossing->to - base);
    gv_buffer_varint(out, crossing->task);
    gv_buffer_varint(out, crossing->cpu + 1);
    if (crossing->gap)
        gv_buffer_varint(out, crossing->gap);
}

struct gv_crossing gv_take_crossing(struct gv_cursor *cursor, uint64_t base)
{
    uint64_t flags = gv_cursor_varint(cursor);
    struct gv_crossing crossing = {.from = base - gv_cursor_varint(cursor),
                                   .kind = flags & KIND_MASK};
    crossing.to = base + gv_cursor_delta(cursor);
    crossing.task = gv_cursor_bounded(cursor, UINT32_MAX);
    crossing.cpu = take_cpu(cursor, UINT32_MAX);
    crossing.gap = flags & HAS_GAP ? gv_cursor_bounded(cursor, UINT32_MAX) : 0;
    return crossing;
}

bool gv_crossing_fits(const struct gv_crossing *crossing, const struct gv_model *model)
{
    bool has_cpu = crossing->cpu < model->cpus.count;
    return crossing->task <= model->tasks.all.count && crossing->gap <= model->gaps.count &&
           crossing->kind <= GV_CROSSING_BROKEN_SLICE && crossing->from < crossing->to &&
           (crossing->kind >= GV_CROSSING_SLICE
                ? has_cpu
                : crossing->task && (has_cpu || crossing->cpu == GV_NO_CPU));
}
