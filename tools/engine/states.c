#include "tools/engine/states.h"

#include "common/memory.h"
#include "common/search.h"

struct gv_blind_time {
    uint64_t from;
    uint64_t to;
    const struct gv_gap *gap;
};

bool gv_model_has_wakeups(const struct gv_model *model)
{
    GV_EACH (type, &model->types)
        if (type->role == GV_ROLE_WAKEUP && type->stage != GV_WAKEUP_NEW)
            return gv_model_has_switches(model);
    return false;
}

bool gv_gap_hides_states(const struct gv_gap *gap, const struct gv_model *model)
{
    if (gap->reason == GV__GAP__REASON__OFFLINE)
        return false;
    GV_EACH (type, &model->types)
        if (type->role == GV_ROLE_WAKEUP && gv_gap_hides(gap, type) && gv_model_has_switches(model))
            return true;
    return gv_gap_hides_switches(gap, model);
}

static void add_blind_time(struct gv_states *states, struct gv_blind_time time)
{
    if (time.to <= time.from)
        return;
    GV_RESERVE(&states->blind, states->blind.count + 1);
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
}

/* Takes in the gaps that have closed. */
static void catch_up(struct gv_states *states)
{
    size_t kept = 0;
    GV_EACH (gap, &states->open_gaps) {
        if ((*gap)->to == GV_STILL_OPEN)
            states->open_gaps.items[kept++] = *gap;
        else
            add_blind_time(states, (struct gv_blind_time){(*gap)->from, (*gap)->to, *gap});
    }
    states->open_gaps.count = kept;
    states->clear_from = kept || states->excluded ? UINT64_MAX
                         : states->blind.count    ? GV_LAST(&states->blind).to
                                                  : 0;
}

void gv_states_add_gap(struct gv_states *states, const struct gv_gap *gap)
{
    gv_slicer_add_gap(&states->slicer, gap);
    if (!gv_gap_hides_states(gap, states->slicer.model))
        return;
    if (gap->reason == GV__GAP__REASON__EXCLUDED)
        states->excluded = gap;
    else
        GV_PUSH(&states->open_gaps, gap);
    catch_up(states);
}

void gv_states_forget_gaps(struct gv_states *states)
{
    GV_EACH (cpu, &states->slicer.cpus)
        cpu->gaps.count = 0;
    states->slicer.board_gaps.count = states->blind.count = states->open_gaps.count = 0;
    states->excluded = NULL;
    states->clear_from = 0;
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

static GV_ALWAYS_INLINE void tell(struct gv_states *states, struct gv_task *task,
                                  struct gv_thread_states *thread, uint64_t to,
                                  enum gv_thread_state state, const struct gv_gap *gap)
{
    uint64_t from = thread->since;
    if (GV_UNLIKELY(to <= from))
        return;
    thread->since = to;
    gv_publish_interval(states->to, (struct gv_interval){task, from, to, state, thread->cpu, gap});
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

static GV_ALWAYS_INLINE bool tell_off_cpu(struct gv_states *states, struct gv_task *task,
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
    GV_EXTEND(&states->threads, (size_t)task->index + 1);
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
    gv_publish_slice(states->to, *slice);
}

static void take_slice(void *context, const struct gv_slice *slice)
{
    run(context, find(context, slice->task), slice);
}

static inline void note_waker(struct gv_thread_states *thread, const struct gv_task *waker,
                              uint32_t cpu, enum gv_context context)
{
    thread->waker = waker ? waker->index + 1 : 0;
    thread->waker_cpu = cpu;
    thread->context = (uint8_t)context;
}

static inline bool takes_waits(const struct gv_subscribers *to)
{
    return to->waits.count | to->range_waits.count;
}

static inline void tell_wait(const struct gv_states *states, const struct gv_subscribers *to,
                             const struct gv_thread_states *thread, struct gv_wait wait)
{
    wait.from = thread->woken;
    wait.preempted = thread->preempted;
    wait.waker = thread->waker ? states->slicer.model->tasks.all.items[thread->waker - 1] : NULL;
    wait.waker_cpu = thread->waker_cpu;
    wait.context = thread->context;
    GV_PUBLISH(&to->waits, &wait);
    GV_PUBLISH(&to->range_waits, &wait);
}

static GV_ALWAYS_INLINE void note_leaving(struct gv_thread_states *thread,
                                          const struct gv_event *event, uint64_t time)
{
    static const uint8_t after[] = {
        [GV_STATE_RUNNABLE] = GV_THREAD_RUNNABLE,
        [GV_STATE_SLEEPING] = GV_THREAD_SLEEPING,
        [GV_STATE_UNINTERRUPTIBLE] = GV_THREAD_UNINTERRUPTIBLE,
        [GV_STATE_DEAD] = GV_THREAD_UNKNOWN,
    };
    enum gv_task_state state = event->state;
    bool early = GV_UNLIKELY(thread->woken) && time - thread->woken < GV_EARLY_WAKEUP;
    thread->cpu = event->cpu;
    thread->state = after[state];
    thread->preempted = state == GV_STATE_RUNNABLE;
    thread->dead = state == GV_STATE_DEAD;
    thread->woken = state == GV_STATE_RUNNABLE || early ? time : 0;
    if (state == GV_STATE_RUNNABLE)
        note_waker(thread, event->next, event->cpu, GV_CONTEXT_THREAD);
}

static inline void leave(struct gv_states *states, struct gv_thread_states *thread,
                         const struct gv_event *event, uint64_t time)
{
    if (!thread)
        return;
    if (GV_UNLIKELY(thread->since < time))
        tell_off_cpu(states, event->task, thread, time, GV_THREAD_UNKNOWN, event->cpu);
    note_leaving(thread, event, time);
}

static inline void note_entering(struct gv_thread_states *thread, uint32_t cpu)
{
    thread->state = GV_THREAD_RUNNING;
    thread->cpu = cpu;
    thread->woken = 0;
    thread->dead = false;
}

static inline enum gv_thread_state state_before_entering(const struct gv_thread_states *thread,
                                                         bool has_wakeups)
{
    /* What the time before was, if not unknown: in a capture without wakeups, for a thread whose
     * wakeup is missing, and for one that was woken. */
    static const uint8_t was[][GV_THREAD_STATES] = {
        {[GV_THREAD_RUNNABLE] = GV_THREAD_RUNNABLE,
         [GV_THREAD_SLEEPING] = GV_THREAD_SLEEPING,
         [GV_THREAD_UNINTERRUPTIBLE] = GV_THREAD_UNINTERRUPTIBLE},
        {[GV_THREAD_RUNNABLE] = GV_THREAD_RUNNABLE},
        {[GV_THREAD_RUNNABLE] = GV_THREAD_RUNNABLE,
         [GV_THREAD_SLEEPING] = GV_THREAD_RUNNABLE,
         [GV_THREAD_UNINTERRUPTIBLE] = GV_THREAD_RUNNABLE},
    };
    return was[thread->woken ? 2 : has_wakeups][thread->state];
}

static GV_ALWAYS_INLINE void enter(struct gv_states *states, const struct gv_event *event,
                                   uint64_t time)
{
    struct gv_thread_states *thread = find(states, event->next);
    if (!thread)
        return;
    enum gv_thread_state state = state_before_entering(thread, states->has_wakeups);
    if (GV_UNLIKELY(thread->cpu == GV_NO_CPU) && state == GV_THREAD_RUNNABLE)
        thread->cpu = event->cpu;
    if (tell_off_cpu(states, event->next, thread, time, state, event->cpu) &&
        takes_waits(states->to) && state == GV_THREAD_RUNNABLE && thread->woken - 1 < time)
        tell_wait(states, states->to, thread,
                  (struct gv_wait){.task = event->next, .to = time, .cpu = event->cpu});
    note_entering(thread, event->cpu);
}

/* Whether a thread is on a CPU, and no gap or broken chain has hidden its leaving. */
static bool still_runs(const struct gv_states *states, const struct gv_task *task,
                       const struct gv_thread_states *thread, uint64_t time)
{
    if (thread->state != GV_THREAD_RUNNING || thread->cpu >= states->slicer.cpus.count)
        return false;
    const struct gv_slicer_cpu *cpu = &states->slicer.cpus.items[thread->cpu];
    return gv_task_real(cpu->task, time) == task &&
           !(cpu->gaps.count && cpu->gaps.items[0]->from < time);
}

static void wake(struct gv_states *states, const struct gv_event *event, uint64_t time)
{
    struct gv_task *task = event->target;
    struct gv_thread_states *thread = find(states, task);
    if (!thread)
        return;
    bool second = event->type->repeats;
    enum gv_thread_state state = thread->state;
    if (still_runs(states, task, thread, time)) {
        thread->woken = second ? 0 : time;
        note_waker(thread, event->task, event->cpu, event->context);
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
    note_waker(thread, event->task, event->cpu, event->context);
}

void gv_states_init(struct gv_states *states, struct gv_model *model, struct gv_subscribers *to)
{
    *states = (struct gv_states){
        .slicer = {.model = model,
                   .from = model->start_time,
                   .take = take_slice,
                   .context = states},
        .to = to,
        .has_wakeups = gv_model_has_wakeups(model),
    };
}

void gv_states_clear(struct gv_states *states)
{
    gv_slicer_clear(&states->slicer);
    GV_RELEASE(&states->threads);
    GV_RELEASE(&states->blind);
    GV_RELEASE(&states->open_gaps);
}

static GV_APART void add_any(struct gv_states *states, const struct gv_event *event)
{
    gv_slicer_add(&states->slicer, event);
    uint64_t time = GV_MIN(event->time, states->slicer.model->end_time);
    if (event->is_switch) {
        leave(states, find(states, event->task), event, time);
        enter(states, event, time);
    } else if (event->role == GV_ROLE_WAKEUP && states->has_wakeups) {
        wake(states, event, time);
    }
}

static GV_APART void add_one(struct gv_states *states, const struct gv_event *event)
{
    struct gv_slicer_cpu *cpu = gv_slicer_plain_cpu(&states->slicer, event);
    if (!cpu) {
        add_any(states, event);
        return;
    }
    struct gv_slice slice = gv_slicer_switch(cpu, event);
    struct gv_thread_states *thread = find(states, slice.task);
    run(states, thread, &slice);
    leave(states, thread, event, slice.to);
    enter(states, event, slice.to);
}

/*
 * Does what add_one would, straight into the runs, for as long as they have room and the switches
 * are of the usual kind: far from any gap, and between threads whose time is told up to their last
 * switch. Returns the first event that is left.
 */
static const struct gv_event *add_usual_switches(struct gv_states *states,
                                                 const struct gv_event *event, size_t count)
{
    struct gv_subscribers *to = states->to;
    struct gv_slicer slicer = states->slicer;
    struct gv_thread_states *threads = states->threads.items;
    struct gv_slice *slice = &to->slice_run.items[to->slice_run.count];
    struct gv_interval *interval = &to->interval_run.items[to->interval_run.count];
    const size_t thread_count = states->threads.count;
    const bool has_wakeups = states->has_wakeups;
    const uint64_t at_once = GV_MAX(to->slices_at_once, to->intervals_at_once);
    const uint64_t earliest = GV_MAX(GV_MAX(at_once, states->clear_from), 1);
    count = GV_MIN(count, GV_RUN_LENGTH - 1 - to->slice_run.count);
    count = GV_MIN(count, (GV_RUN_LENGTH - 1 - to->interval_run.count) / 2);
    for (const struct gv_event *end = event + count; event < end; event++) {
        struct gv_slicer_cpu *cpu = gv_slicer_plain_cpu(&slicer, event);
        struct gv_task *task = event->task, *next = event->next;
        if (!cpu || cpu->since < earliest || !next || next == task)
            break;
        uint64_t from = cpu->since, time = event->time;
        if (task->tid && (task->index >= thread_count || threads[task->index].since != from))
            break;
        if (next->tid &&
            (next->index >= thread_count || threads[next->index].since < earliest ||
             threads[next->index].since >= time || threads[next->index].cpu == GV_NO_CPU))
            break;
        *slice++ = gv_slicer_switch(cpu, event);
        if (task->tid) {
            struct gv_thread_states *leaving = &threads[task->index];
            *interval++ = (struct gv_interval){task, from, time, GV_THREAD_RUNNING, event->cpu};
            leaving->since = time;
            note_leaving(leaving, event, time);
        }
        if (next->tid) {
            struct gv_thread_states *entering = &threads[next->index];
            *interval++ =
                (struct gv_interval){next, entering->since, time,
                                     state_before_entering(entering, has_wakeups), entering->cpu};
            entering->since = time;
            note_entering(entering, event->cpu);
        }
    }
    to->slice_run.count = (size_t)(slice - to->slice_run.items);
    to->interval_run.count = (size_t)(interval - to->interval_run.items);
    return event;
}

void gv_states_add(struct gv_states *states, const struct gv_event *events, size_t count)
{
    const struct gv_subscribers *to = states->to;
    bool only_runs = !takes_waits(to) && !to->slices.count && !to->intervals.count;
    for (const struct gv_event *event = events, *end = events + count; event < end;) {
        if (only_runs && event->is_switch)
            event = add_usual_switches(states, event, (size_t)(end - event));
        if (event < end)
            add_one(states, event++);
    }
}

void gv_states_flush(struct gv_states *states, uint64_t time)
{
    catch_up(states);
    gv_slicer_flush(&states->slicer, time);
    for (size_t i = 0; i < states->threads.count; i++) {
        struct gv_thread_states *thread = &states->threads.items[i];
        struct gv_task *task = states->slicer.model->tasks.all.items[i];
        if (!thread->since || thread->dead || gv_task_real(task, time) != task)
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
}

/* A thread that a sample or an epoch shows on a CPU is not waiting, though no switch said so. */
static bool is_on_cpu(const struct gv_states *states, const struct gv_task *task, uint64_t time)
{
    GV_EACH (cpu, &states->slicer.cpus)
        if (gv_task_real(cpu->task, time) == task)
            return true;
    return false;
}

void gv_states_tell_unfinished(struct gv_states *states, uint64_t time,
                               const struct gv_subscribers *to)
{
    catch_up(states);
    for (size_t i = 0; !states->excluded && i < states->threads.count; i++) {
        const struct gv_thread_states *thread = &states->threads.items[i];
        struct gv_task *task = states->slicer.model->tasks.all.items[i];
        if (thread->state != GV_THREAD_RUNNABLE || !thread->woken || thread->woken >= time ||
            gv_task_real(task, time) != task || (task->exit && task->exit < time) ||
            next_blind_time(states, thread->woken).from < time || is_on_cpu(states, task, time))
            continue;
        tell_wait(
            states, to, thread,
            (struct gv_wait){.task = task, .to = time, .cpu = thread->cpu, .unfinished = true});
    }
}

/* Gives a vector items of its own, in place of those that it shares. */
#define UNSHARE(vector)                                                           \
    do {                                                                          \
        void *own_ = gv_zalloc((vector)->count, GV_ITEM_SIZE(vector));            \
        if ((vector)->count)                                                      \
            memcpy(own_, (vector)->items, (vector)->count *GV_ITEM_SIZE(vector)); \
        (vector)->items = own_;                                                   \
        (vector)->capacity = (vector)->count;                                     \
    } while (0)

void gv_states_peek(const struct gv_states *states, uint64_t time, struct gv_subscribers *to)
{
    GV_SCOPED(gv_states_clear) struct gv_states twin = *states;
    twin.slicer.context = &twin;
    twin.to = to;
    UNSHARE(&twin.slicer.cpus);
    GV_EACH (cpu, &twin.slicer.cpus)
        UNSHARE(&cpu->gaps);
    UNSHARE(&twin.slicer.board_gaps);
    UNSHARE(&twin.threads);
    UNSHARE(&twin.blind);
    UNSHARE(&twin.open_gaps);
    gv_states_flush(&twin, time);
}
