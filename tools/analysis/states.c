#include "tools/analysis/states.h"

#include "common/clock.h"
#include "common/search.h"

/*
 * A wakeup can find its thread still on its way off the CPU. It then counts for the sleep that
 * follows within this time, unless another wakeup ends that sleep.
 */
#define EARLY_WAKEUP (200 * GV_MICROSECOND)

struct gv_waker_type {
    int offset;
    bool second; /* sched_wakeup, in a capture where sched_waking has already told of it */
};

struct gv_blind_time {
    uint64_t from;
    uint64_t to;
    const struct gv_gap *gap;
};

int gv_woken_offset(const struct gv_event_type *type)
{
    bool wakes = !strcmp(type->name, "sched:sched_waking") ||
                 !strcmp(type->name, "sched:sched_wakeup") ||
                 !strcmp(type->name, "sched:sched_wakeup_new");
    const struct tep_format_field *field =
        wakes && type->format ? tep_find_field(type->format, "pid") : NULL;
    return field && field->size == sizeof(int32_t) ? field->offset : -1;
}

struct gv_task *gv_event_woken(struct gv_model *model, const struct gv_event *event, int offset)
{
    struct gv_bytes raw = event->sample->raw;
    if (offset < 0 || raw.size < (size_t)offset + sizeof(int32_t))
        return NULL;
    return gv_model_raw_task(model, (int32_t)gv_load_u32(raw.data + offset), event->time);
}

bool gv_states_blinded_by(const struct gv_states *states, const struct gv_gap *gap)
{
    const struct gv_model *model = states->slicer.model;
    if (gap->reason == GV__GAP__REASON__OFFLINE)
        return false;
    for (size_t i = 0; i < states->types.count; i++)
        if (states->types.items[i].offset >= 0 && gv_gap_hides(gap, &model->types.items[i]))
            return true;
    return gv_gap_hides_switches(gap, model);
}

static bool add_blind_time(struct gv_states *states, struct gv_blind_time time)
{
    if (time.to <= time.from)
        return true;
    if (!GV_RESERVE(&states->blind, states->blind.count + 1))
        return false;
    struct gv_blind_time *all = states->blind.items;
    size_t end = GV_COUNT_UP_TO(&states->blind, from, time.to), first = end;
    for (; first && all[first - 1].to >= time.from; first--) {
        time.to = GV_MAX(time.to, all[first - 1].to);
        if (all[first - 1].from <= time.from)
            time = (struct gv_blind_time){all[first - 1].from, time.to, all[first - 1].gap};
    }
    memmove(all + first + 1, all + end, (states->blind.count - end) * sizeof(*all));
    all[first] = time;
    states->blind.count = states->blind.count + first + 1 - end;
    return true;
}

/* Takes in the gaps that the model has gained or closed. */
static void catch_up(struct gv_states *states)
{
    const struct gv_model *model = states->slicer.model;
    for (; states->gaps_seen < model->gaps.count; states->gaps_seen++) {
        const struct gv_gap *gap = model->gaps.items[states->gaps_seen];
        if (gap->reason == GV__GAP__REASON__EXCLUDED && gv_states_blinded_by(states, gap))
            states->excluded = gap;
        else if (gv_states_blinded_by(states, gap))
            states->failed |= !GV_PUSH(&states->open_gaps, gap);
    }
    size_t kept = 0;
    GV_EACH (gap, &states->open_gaps) {
        if ((*gap)->to == GV_STILL_OPEN)
            states->open_gaps.items[kept++] = *gap;
        else
            states->failed |=
                !add_blind_time(states, (struct gv_blind_time){(*gap)->from, (*gap)->to, *gap});
    }
    states->open_gaps.count = kept;
    states->clear_from = kept || states->excluded ? UINT64_MAX
                         : states->blind.count    ? GV_LAST(&states->blind).to
                                                  : 0;
}

/* The first blind time that ends after `time`. */
static struct gv_blind_time next_blind_time(const struct gv_states *states, uint64_t time)
{
    size_t at = GV_COUNT_UP_TO(&states->blind, to, time);
    struct gv_blind_time next = {UINT64_MAX, UINT64_MAX};
    if (at < states->blind.count)
        next = states->blind.items[at];
    GV_EACH (gap, &states->open_gaps)
        if ((*gap)->from < next.from)
            next = (struct gv_blind_time){(*gap)->from, UINT64_MAX, *gap};
    return next;
}

static inline void tell(struct gv_states *states, struct gv_task *task,
                        struct gv_thread_states *thread, uint64_t to, enum gv_thread_state state,
                        const struct gv_gap *gap)
{
    uint64_t from = thread->since;
    if (to <= from)
        return;
    thread->since = to;
    uint64_t first = GV_MAX(from, states->window_from), last = GV_MIN(to, states->window_to);
    if (GV_LIKELY(first < last))
        thread->totals[state] += last - first;
    if (states->take_interval)
        states->take_interval(states->context,
                              &(struct gv_interval){task, from, to, state, thread->cpu, gap});
}

/*
 * Tells time off the CPU, in `state` but for gaps. A CPU outside the scope hides nothing from a
 * thread that is seen to be woken, or to go on, where it last ran. Returns whether all was seen.
 */
static bool tell_around_gaps(struct gv_states *states, struct gv_task *task, uint64_t to,
                             enum gv_thread_state state, uint32_t cpu)
{
    struct gv_thread_states *thread = &states->threads.items[task->index];
    catch_up(states);
    bool whole = true;
    while (thread->since < to) {
        struct gv_blind_time blind = next_blind_time(states, thread->since);
        if (states->excluded && (cpu != thread->cpu || cpu == GV_NO_CPU))
            blind = (struct gv_blind_time){0, UINT64_MAX, states->excluded};
        tell(states, task, thread, GV_MIN(blind.from, to), state, NULL);
        if (blind.from >= to)
            break;
        whole = false;
        tell(states, task, thread, state == GV_THREAD_SLEEPING ? GV_MIN(blind.to, to) : to,
             GV_THREAD_UNKNOWN, blind.gap);
    }
    return whole;
}

static inline bool tell_off_cpu(struct gv_states *states, struct gv_task *task,
                                struct gv_thread_states *thread, uint64_t to,
                                enum gv_thread_state state, uint32_t cpu)
{
    if (GV_UNLIKELY(thread->since < states->clear_from))
        return tell_around_gaps(states, task, to, state, cpu);
    tell(states, task, thread, to, state, NULL);
    return true;
}

static GV_APART struct gv_thread_states *add_thread(struct gv_states *states,
                                                    const struct gv_task *task)
{
    if (!GV_EXTEND(&states->threads, (size_t)task->index + 1)) {
        states->failed = true;
        return NULL;
    }
    struct gv_thread_states *thread = &states->threads.items[task->index];
    thread->since = GV_MAX(GV_MAX(states->slicer.from, task->birth), 1);
    thread->cpu = GV_NO_CPU;
    return thread;
}

static inline struct gv_thread_states *find(struct gv_states *states, const struct gv_task *task)
{
    if (!task || !task->tid)
        return NULL;
    bool known = task->index < states->threads.count && states->threads.items[task->index].since;
    return GV_LIKELY(known) ? &states->threads.items[task->index] : add_thread(states, task);
}

static GV_ALWAYS_INLINE void run(struct gv_states *states, struct gv_thread_states *thread,
                                 const struct gv_slice *slice)
{
    if (thread && GV_LIKELY(thread->since < slice->to)) {
        if (GV_UNLIKELY(thread->since < slice->from))
            tell_off_cpu(states, slice->task, thread, slice->from, GV_THREAD_UNKNOWN, slice->cpu);
        thread->cpu = slice->cpu;
        thread->state = GV_THREAD_RUNNING;
        tell(states, slice->task, thread, slice->to, GV_THREAD_RUNNING, NULL);
    }
    if (states->take_slice)
        states->take_slice(states->context, slice);
}

static void take_slice(void *context, const struct gv_slice *slice)
{
    run(context, find(context, slice->task), slice);
}

static GV_ALWAYS_INLINE void leave(struct gv_states *states, struct gv_thread_states *thread,
                                   const struct gv_event *event, uint64_t time)
{
    static const uint8_t after[] = {
        [GV_STATE_RUNNABLE] = GV_THREAD_RUNNABLE,
        [GV_STATE_SLEEPING] = GV_THREAD_SLEEPING,
        [GV_STATE_UNINTERRUPTIBLE] = GV_THREAD_UNINTERRUPTIBLE,
        [GV_STATE_DEAD] = GV_THREAD_UNKNOWN,
    };
    if (!thread)
        return;
    if (GV_UNLIKELY(thread->since < time))
        tell_off_cpu(states, event->task, thread, time, GV_THREAD_UNKNOWN, event->cpu);
    bool early = thread->woken && time - thread->woken < EARLY_WAKEUP;
    thread->state = after[event->state];
    thread->preempted = event->state == GV_STATE_RUNNABLE;
    thread->dead = event->state == GV_STATE_DEAD;
    thread->woken = thread->preempted || early ? time : 0;
    thread->cpu = event->cpu;
}

static GV_ALWAYS_INLINE void enter(struct gv_states *states, const struct gv_event *event,
                                   uint64_t time)
{
    struct gv_thread_states *thread = find(states, event->next);
    if (!thread)
        return;
    enum gv_thread_state state = thread->state;
    bool asleep = state == GV_THREAD_SLEEPING || state == GV_THREAD_UNINTERRUPTIBLE;
    if (asleep && thread->woken)
        state = GV_THREAD_RUNNABLE;
    else if (state == GV_THREAD_RUNNING || (asleep && states->has_wakeups))
        state = GV_THREAD_UNKNOWN;
    if (thread->cpu == GV_NO_CPU && state == GV_THREAD_RUNNABLE)
        thread->cpu = event->cpu;
    if (tell_off_cpu(states, event->next, thread, time, state, event->cpu) &&
        state == GV_THREAD_RUNNABLE && states->take_wait && thread->woken - 1 < time)
        states->take_wait(states->context, &(struct gv_wait){event->next, thread->woken, time,
                                                             event->cpu, thread->preempted});
    thread->state = GV_THREAD_RUNNING;
    thread->cpu = event->cpu;
    thread->woken = 0;
    thread->dead = false;
}

/* Whether a thread is on a CPU, and no gap or broken chain has hidden its leaving. */
static bool still_runs(const struct gv_states *states, const struct gv_task *task,
                       const struct gv_thread_states *thread, uint64_t time)
{
    if (thread->state != GV_THREAD_RUNNING || thread->cpu >= states->slicer.cpus.count)
        return false;
    const struct gv_slicer_cpu *cpu = &states->slicer.cpus.items[thread->cpu];
    return gv_task_real(cpu->task) == task && !(cpu->gaps.count && cpu->gaps.items[0]->from < time);
}

static void wake(struct gv_states *states, const struct gv_event *event, uint64_t time)
{
    if (event->type->index >= states->types.count)
        return;
    const struct gv_waker_type *waker = &states->types.items[event->type->index];
    struct gv_task *task = gv_event_woken(states->slicer.model, event, waker->offset);
    struct gv_thread_states *thread = find(states, task);
    if (!thread)
        return;
    bool second = waker->second;
    enum gv_thread_state state = thread->state;
    if (still_runs(states, task, thread, time)) {
        thread->woken = second ? 0 : time;
        return;
    }
    /* A thread can be preempted on its way to sleep, and be woken while it waits. */
    if (state == GV_THREAD_RUNNABLE && (second || thread->preempted) &&
        thread->since >= states->clear_from)
        return;
    if (second && thread->woken) {
        thread->state = GV_THREAD_RUNNABLE;
        return;
    }
    if (state == GV_THREAD_RUNNABLE && thread->preempted) {
        if (tell_around_gaps(states, task, time, state, thread->cpu))
            return;
    } else {
        if (state == GV_THREAD_RUNNABLE || state == GV_THREAD_RUNNING)
            state = GV_THREAD_UNKNOWN;
        else if (thread->cpu == GV_NO_CPU)
            state = GV_THREAD_SLEEPING;
        tell_off_cpu(states, task, thread, time, state, event->cpu);
    }
    thread->state = GV_THREAD_RUNNABLE;
    thread->preempted = false;
    thread->woken = time;
}

bool gv_states_init(struct gv_states *states, struct gv_model *model, uint64_t from)
{
    *states = (struct gv_states){{model, from, take_slice, states}, .window_to = UINT64_MAX};
    const struct gv_event_type *waking = gv_model_type(model, "sched:sched_waking");
    GV_EACH (type, &model->types) {
        struct gv_waker_type waker = {gv_model_has_switches(model) ? gv_woken_offset(type) : -1,
                                      waking && !strcmp(type->name, "sched:sched_wakeup")};
        states->has_wakeups |= waker.offset >= 0 && !strstr(type->name, "_new");
        if (!GV_PUSH(&states->types, waker))
            return false;
    }
    return true;
}

void gv_states_clear(struct gv_states *states)
{
    gv_slicer_clear(&states->slicer);
    GV_RELEASE(&states->threads);
    GV_RELEASE(&states->types);
    GV_RELEASE(&states->blind);
    GV_RELEASE(&states->open_gaps);
}

static GV_APART bool add_any(struct gv_states *states, const struct gv_event *event)
{
    const struct gv_model *model = states->slicer.model;
    if (GV_UNLIKELY(states->gaps_seen < model->gaps.count))
        catch_up(states);
    if (!gv_slicer_add(&states->slicer, event))
        return false;
    uint64_t time = GV_MIN(event->time, model->end_time);
    if (event->is_switch) {
        leave(states, find(states, event->task), event, time);
        enter(states, event, time);
    } else if (states->has_wakeups) {
        wake(states, event, time);
    }
    return !states->failed;
}

static GV_APART void end_waits(struct gv_states *states, uint64_t time)
{
    gv_states_tell_unfinished(states, GV_MIN(time, states->window_to));
    states->take_wait = NULL;
}

bool gv_states_add(struct gv_states *states, const struct gv_event *event)
{
    struct gv_slice slice;
    if (GV_UNLIKELY(event->time >= states->window_to) && states->take_wait)
        end_waits(states, states->slicer.model->end_time);
    if (GV_UNLIKELY(states->gaps_seen < states->slicer.model->gaps.count) ||
        !gv_slicer_add_plain(&states->slicer, event, &slice))
        return add_any(states, event);
    struct gv_thread_states *thread = find(states, event->task);
    run(states, thread, &slice);
    leave(states, thread, event, slice.to);
    enter(states, event, slice.to);
    return !states->failed;
}

bool gv_states_flush(struct gv_states *states, uint64_t time)
{
    catch_up(states);
    if (!gv_slicer_flush(&states->slicer, time))
        return false;
    for (size_t i = 0; i < states->threads.count; i++) {
        struct gv_thread_states *thread = &states->threads.items[i];
        struct gv_task *task = states->slicer.model->tasks.all.items[i];
        if (!thread->since || thread->dead || task->inner)
            continue;
        /* Its last switch may have been lost, and then so was the end of this state. */
        bool gone = task->exit && task->exit < time;
        enum gv_thread_state state =
            gone || thread->state == GV_THREAD_RUNNING ? GV_THREAD_UNKNOWN : thread->state;
        if (!tell_off_cpu(states, task, thread, gone ? task->exit : time, state, GV_NO_CPU) &&
            state != GV_THREAD_SLEEPING) {
            thread->state = GV_THREAD_UNKNOWN;
            thread->woken = 0;
        }
    }
    return !states->failed;
}

/* A thread that a sample or an epoch shows on a CPU is not waiting, though no switch said so. */
static bool is_on_cpu(const struct gv_states *states, const struct gv_task *task)
{
    GV_EACH (cpu, &states->slicer.cpus)
        if (gv_task_real(cpu->task) == task)
            return true;
    return false;
}

void gv_states_tell_unfinished(struct gv_states *states, uint64_t time)
{
    catch_up(states);
    for (size_t i = 0; states->take_wait && !states->excluded && i < states->threads.count; i++) {
        const struct gv_thread_states *thread = &states->threads.items[i];
        struct gv_task *task = states->slicer.model->tasks.all.items[i];
        if (thread->state != GV_THREAD_RUNNABLE || !thread->woken || thread->woken >= time ||
            task->inner || (task->exit && task->exit < time) ||
            next_blind_time(states, thread->woken).from < time || is_on_cpu(states, task))
            continue;
        states->take_wait(states->context, &(struct gv_wait){.task = task,
                                                             .from = thread->woken,
                                                             .to = time,
                                                             .cpu = thread->cpu,
                                                             .preempted = thread->preempted,
                                                             .unfinished = true});
    }
}

bool gv_states_finish(struct gv_states *states, uint64_t time)
{
    if (!gv_states_flush(states, time))
        return false;
    end_waits(states, time);
    return !states->failed;
}

#define COPY(to, from)               \
    (GV_EXTEND(to, (from)->count) && \
     (!(from)->count || memcpy((to)->items, (from)->items, (from)->count * GV_ITEM_SIZE(from))))

bool gv_states_copy(struct gv_states *twin, const struct gv_states *states)
{
    const struct gv_slicer *slicer = &states->slicer;
    *twin = (struct gv_states){
        {slicer->model, slicer->from, take_slice, twin, .gaps_seen = slicer->gaps_seen},
        states->take_slice,
        states->take_interval,
        states->take_wait,
        states->context,
        states->window_from,
        states->window_to,
        states->has_wakeups,
    };
    GV_EACH (cpu, &slicer->cpus)
        if (!GV_PUSH(&twin->slicer.cpus,
                     (struct gv_slicer_cpu){cpu->since, cpu->task, cpu->switched_in}) ||
            !COPY(&GV_LAST(&twin->slicer.cpus).gaps, &cpu->gaps))
            return false;
    return COPY(&twin->threads, &states->threads) && COPY(&twin->types, &states->types);
}
