#include "tools/why/explain.h"

#include "common/clock.h"
#include "common/median.h"
#include "tools/why/causes.h"

/* An idle CPU starts a thread within this time, unless something keeps it from doing so. */
#define PROMPT (200 * GV_MICROSECOND)
/* A migration this soon after a wakeup is that wakeup's choice of a CPU. */
#define PLACEMENT (50 * GV_MICROSECOND)
#define LEAST_THROTTLING GV_MILLISECOND

enum {
    MOST_HOPS = 8,
    MOST_LEGS = 2000,
    MOST_STEPS = 1000000, /* past these, chains are no longer followed */
    LEAST_DEEP_IDLE_US = 10,
};

struct inquiry {
    struct gv_history *history;
    struct gv_causes causes;
    uint16_t question;
    size_t steps;
};

/* One thread of the chain, and the time that is asked of it. */
struct visit {
    const struct gv_task *task;
    struct gv_thread_history *thread;
    const struct gv_hop *chain;
    const struct gv_hop *lock; /* the last of the chain that waits for a mutex, or NULL */
    uint32_t depth;
    uint64_t from;
    uint64_t to;
};

static void follow(struct inquiry *inquiry, struct visit visit);

static struct gv_cause piece_of(struct inquiry *inquiry, const struct visit *visit,
                                enum gv_cause_kind kind, enum gv_cause_detail detail, uint32_t cpu)
{
    return (struct gv_cause){
        .kind = kind,
        .detail = detail,
        .priority = GV_NO_PRIORITY,
        .chain = visit->chain,
        .thread = visit->task,
        .thread_priority = gv_history_priority(inquiry->history, visit->task, visit->from),
        .cpu = cpu,
    };
}

/* What a holder does with a lock is the lock's time. */
static void charge_lock(struct gv_cause *piece, const struct gv_hop *lock)
{
    if (!lock)
        return;
    piece->kind = GV_CAUSE_LOCK;
    piece->lock = lock;
    piece->task = lock->waker_task;
}

static uint64_t add(struct inquiry *inquiry, struct gv_cause piece, uint64_t ns)
{
    piece.ns = ns;
    gv_causes_add(&inquiry->causes, piece);
    return ns;
}

static void add_leg(struct inquiry *inquiry, const struct visit *visit, struct gv_leg leg)
{
    struct gv_delay *delay = inquiry->causes.delay;
    leg.task = visit->task;
    leg.from = visit->from;
    leg.to = visit->to;
    leg.depth = visit->depth;
    if (delay->legs.count < MOST_LEGS && leg.from < leg.to)
        GV_PUSH(&delay->legs, leg);
}

/* Each of these two returns how much of the visit's time it has charged, at most `left`. */

static uint64_t charge_interrupts(struct inquiry *inquiry, const struct visit *visit,
                                  uint32_t number, uint64_t left)
{
    const struct gv_cpu_history *cpu = gv_history_cpu(inquiry->history, number);
    struct gv_cause piece = piece_of(inquiry, visit, GV_CAUSE_IRQ, GV_DETAIL_INTERRUPTED, number);
    uint64_t charged = 0;
    if (!cpu)
        return 0;
    GV_EACH_WITHIN (turn, &cpu->interrupts.list, visit->from, visit->to) {
        piece.name = turn->name;
        piece.soft = turn->number;
        charged +=
            add(inquiry, piece, GV_MIN(GV_OVERLAP(turn, visit->from, visit->to), left - charged));
    }
    return charged;
}

static uint64_t charge_idle_exit(struct inquiry *inquiry, const struct visit *visit,
                                 uint32_t number, uint64_t left)
{
    const struct gv_cpu_history *cpu = gv_history_cpu(inquiry->history, number);
    const Gv__Cpu *description = gv_model_cpu_at(inquiry->history->model, number, visit->from);
    if (!cpu || !description)
        return 0;
    GV_EACH_WITHIN (turn, &cpu->idle.list, visit->from, visit->to) {
        const Gv__IdleState *state = turn->number < description->n_idle_states
                                         ? description->idle_states[turn->number]
                                         : NULL;
        if (!state || state->exit_latency_us < LEAST_DEEP_IDLE_US || turn->from > visit->from)
            continue;
        struct gv_cause piece =
            piece_of(inquiry, visit, GV_CAUSE_POWER, GV_DETAIL_DEEP_IDLE, number);
        uint64_t asleep = GV_MIN(GV_OVERLAP(turn, visit->from, visit->to), left);
        piece.name = state->name;
        piece.amount = state->exit_latency_us * GV_MICROSECOND;
        return add(inquiry, piece, GV_MIN(asleep, piece.amount));
    }
    return 0;
}

/* The time that it would have saved at full speed, if its work is bound by the clock. */
static uint64_t charge_frequency(struct inquiry *inquiry, const struct visit *visit,
                                 uint32_t number, uint64_t ran)
{
    const struct gv_cpu_history *cpu = gv_history_cpu(inquiry->history, number);
    const Gv__Cpu *description = gv_model_cpu_at(inquiry->history->model, number, visit->from);
    if (!cpu || !description)
        return 0;
    const struct gv_change *first = gv_change_at(&cpu->khz, visit->from);
    int64_t khz = 0, most = description->max_khz;
    for (const struct gv_change *change = first;
         change && change <= &GV_LAST(&cpu->khz.list) && change->from < visit->to; change++)
        khz = GV_MAX(khz, change->value);
    if (!khz || 3 * khz > 2 * most)
        return 0;
    struct gv_cause piece = piece_of(inquiry, visit, GV_CAUSE_POWER, GV_DETAIL_RAN_SLOWLY, number);
    piece.inferred = true;
    piece.amount = (uint64_t)khz;
    piece.out_of = (uint64_t)most;
    return add(inquiry, piece, (uint64_t)((double)ran * (double)(most - khz) / (double)most));
}

static void explain_running(struct inquiry *inquiry, const struct visit *visit, uint32_t cpu)
{
    struct gv_cause piece = piece_of(inquiry, visit, GV_CAUSE_RUNNING, GV_DETAIL_RAN, cpu);
    piece.ns = visit->to - visit->from;
    piece.ns -= charge_interrupts(inquiry, visit, cpu, piece.ns);
    piece.ns -= charge_frequency(inquiry, visit, cpu, piece.ns);
    piece.task = visit->task;
    piece.priority = piece.thread_priority;
    charge_lock(&piece, visit->lock);
    gv_causes_sample(&inquiry->causes, gv_causes_add(&inquiry->causes, piece), visit->task,
                     visit->from, visit->to);
    add_leg(inquiry, visit, (struct gv_leg){.state = GV_THREAD_RUNNING, piece.kind, cpu});
}

static bool is_member(const struct gv_throttling *throttling, const struct gv_task *task)
{
    for (size_t i = 0; i < throttling->tid_count; i++)
        if (throttling->tids[i] == task->tid)
            return true;
    return false;
}

/* Why a thread may have been kept from a CPU that it would otherwise have had. */
struct restraint {
    const struct gv_throttling *cgroup;
    uint64_t cgroup_left;
    bool real_time;
};

/* The kernel counts a throttling as it ends, which is when the thread gets to run again. */
static const struct gv_throttling *find_throttling(const struct gv_history *history,
                                                   const struct gv_task *task,
                                                   const struct gv_stretch *wait)
{
    for (size_t i = GV_COUNT_UP_TO(&history->throttlings, to, wait->from);
         i < history->throttlings.count; i++) {
        const struct gv_throttling *throttling = &history->throttlings.items[i];
        if (throttling->from > wait->to + GV_SECOND)
            break;
        if (throttling->from <= wait->to && is_member(throttling, task))
            return throttling;
    }
    return NULL;
}

static bool was_full_of_real_time(struct gv_history *history, const struct gv_cpu_history *cpu,
                                  uint64_t time)
{
    uint64_t from = GV_MAX(history->since, time - GV_MIN(time, GV_SECOND)), taken = 0;
    GV_EACH_WITHIN (slice, &cpu->slices.list, from, time)
        if (gv_history_priority(history, slice->task, slice->from) < GV_FIRST_NORMAL_PRIORITY)
            taken += GV_OVERLAP(slice, from, time);
    return time > from && taken >= GV_SECOND / 20 && taken >= (time - from) / 2;
}

static struct restraint find_restraint(struct inquiry *inquiry, const struct visit *visit,
                                       const struct gv_stretch *wait,
                                       const struct gv_cpu_history *cpu)
{
    struct gv_history *history = inquiry->history;
    if (wait->to - wait->from < LEAST_THROTTLING)
        return (struct restraint){0};
    if (gv_history_priority(history, visit->task, wait->from) < GV_FIRST_NORMAL_PRIORITY)
        return (struct restraint){.real_time = was_full_of_real_time(history, cpu, wait->from)};
    const struct gv_throttling *throttling = find_throttling(history, visit->task, wait);
    return (struct restraint){throttling, throttling ? throttling->ns : 0};
}

static uint64_t charge_restraint(struct inquiry *inquiry, const struct visit *visit, uint32_t cpu,
                                 const struct gv_task *holder, struct restraint *restraint,
                                 uint64_t left)
{
    struct gv_cause piece =
        piece_of(inquiry, visit, GV_CAUSE_THROTTLED, GV_DETAIL_REAL_TIME_LIMIT, cpu);
    piece.inferred = true;
    if (gv_history_priority(inquiry->history, holder, visit->from) < GV_FIRST_NORMAL_PRIORITY)
        return 0;
    if (restraint->real_time)
        return add(inquiry, piece, left);
    if (!restraint->cgroup || is_member(restraint->cgroup, holder))
        return 0;
    piece.detail = GV_DETAIL_CGROUP_LIMIT;
    piece.name = restraint->cgroup->cgroup;
    piece.amount = restraint->cgroup->quota_us * GV_MICROSECOND;
    piece.out_of = restraint->cgroup->period_us * GV_MICROSECOND;
    left = GV_MIN(left, restraint->cgroup_left);
    restraint->cgroup_left -= left;
    return add(inquiry, piece, left);
}

/* Some waiter of the chain outranks the thread that keeps a lock's holder from running. */
static bool is_inversion(const struct visit *visit, const struct gv_cause *piece)
{
    /* A real-time holder is not kept waiting by priority, if its own is the higher. */
    if (piece->thread_priority < GV_MIN(piece->priority, GV_FIRST_NORMAL_PRIORITY))
        return false;
    for (const struct gv_hop *hop = visit->lock; hop; hop = hop->before)
        if (hop->priority < piece->priority && hop->priority < piece->thread_priority &&
            piece->priority != GV_NO_PRIORITY)
            return true;
    return false;
}

static void explain_slice(struct inquiry *inquiry, const struct visit *visit, uint32_t cpu,
                          const struct gv_task *holder, struct restraint *restraint)
{
    struct gv_cause piece = piece_of(inquiry, visit, GV_CAUSE_CPU, GV_DETAIL_CPU_HELD, cpu);
    uint64_t whole = visit->to - visit->from;
    uint64_t throttled = charge_restraint(inquiry, visit, cpu, holder, restraint, whole);
    piece.ns = whole - throttled;
    piece.ns -= charge_interrupts(inquiry, visit, cpu, piece.ns);
    if (gv_task_is_idle(holder)) {
        piece.ns -= charge_idle_exit(inquiry, visit, cpu, piece.ns);
        piece.kind = piece.ns <= PROMPT ? GV_CAUSE_CPU : GV_CAUSE_UNKNOWN;
        piece.detail = piece.ns <= PROMPT ? GV_DETAIL_CPU_WAKING : GV_DETAIL_CPU_STAYED_IDLE;
        gv_causes_add(&inquiry->causes, piece);
    } else {
        piece.task = holder;
        piece.priority = gv_history_priority(inquiry->history, holder, visit->from);
        piece.one_cpu = visit->thread->only_cpu == cpu + 1;
        if (is_inversion(visit, &piece)) {
            piece.kind = GV_CAUSE_INVERSION;
            piece.lock = visit->lock;
        }
        size_t place = gv_causes_add(&inquiry->causes, piece);
        gv_causes_sample(&inquiry->causes, place, holder, visit->from, visit->to);
        gv_causes_look_around(&inquiry->causes, place, visit->from, visit->to);
    }
    add_leg(inquiry, visit,
            (struct gv_leg){.state = GV_THREAD_RUNNABLE,
                            .kind = 2 * throttled > whole ? GV_CAUSE_THROTTLED : piece.kind,
                            .cpu = cpu,
                            .holder = piece.task});
}

static void explain_unknown(struct inquiry *inquiry, struct visit visit, uint64_t to,
                            const struct gv_gap *gap)
{
    struct gv_cause piece = piece_of(inquiry, &visit, GV_CAUSE_UNKNOWN,
                                     gap ? GV_DETAIL_GAP : GV_DETAIL_UNSEEN, GV_NO_CPU);
    if (to <= visit.from)
        return;
    visit.to = to;
    piece.gap = gap;
    if (!gap && visit.chain && to <= visit.task->birth) {
        piece.kind = GV_CAUSE_BLOCKED;
        piece.detail = GV_DETAIL_NOT_BORN;
    }
    add(inquiry, piece, to - visit.from);
    add_leg(inquiry, &visit, (struct gv_leg){.kind = piece.kind, .cpu = GV_NO_CPU});
}

static void explain_queue(struct inquiry *inquiry, struct visit visit,
                          const struct gv_stretch *wait, uint32_t number)
{
    const struct gv_cpu_history *cpu = gv_history_cpu(inquiry->history, number);
    uint64_t to = visit.to;
    if (cpu) {
        struct restraint restraint = find_restraint(inquiry, &visit, wait, cpu);
        uint64_t from = visit.from;
        GV_EACH_WITHIN (slice, &cpu->slices.list, from, to) {
            explain_unknown(inquiry, visit, slice->from, NULL);
            visit.from = GV_MAX(visit.from, slice->from);
            visit.to = GV_MIN(to, slice->to);
            explain_slice(inquiry, &visit, number, slice->task, &restraint);
            visit.from = visit.to;
        }
    }
    explain_unknown(inquiry, visit, to, NULL);
}

/* It waits on the CPU where it last ran until it is moved. With no move seen, it waited where it
 * was preempted, or else where it next ran. */
static void explain_waiting(struct inquiry *inquiry, struct visit visit,
                            const struct gv_stretch *wait)
{
    const struct gv_thread_history *thread = visit.thread;
    const struct gv_changes *moves = &thread->migrations;
    size_t next = GV_COUNT_UP_TO(&moves->list, from, wait->from - 1);
    bool moved = next < moves->list.count && moves->list.items[next].from <= wait->to;
    bool preempted = wait > thread->stretches.items && wait[-1].state == GV_THREAD_RUNNING;
    bool ran = wait < &GV_LAST(&thread->stretches) && wait[1].state == GV_THREAD_RUNNING;
    uint32_t cpu = ran && !moved && !preempted ? wait[1].cpu : wait->cpu;
    uint64_t to = visit.to;
    for (; next < moves->list.count && moves->list.items[next].from < to; next++) {
        const struct gv_change *move = &moves->list.items[next];
        if (move->from > visit.from && (preempted || move->from > wait->from + PLACEMENT)) {
            visit.to = move->from;
            explain_queue(inquiry, visit, wait, cpu);
            visit.from = move->from;
        }
        cpu = (uint32_t)move->value;
    }
    visit.to = to;
    explain_queue(inquiry, visit, wait, cpu);
}

static const struct gv_hop *make_hop(struct inquiry *inquiry, const struct visit *visit,
                                     const struct gv_stretch *stretch, const struct gv_sleep *sleep)
{
    struct gv_history *history = inquiry->history;
    struct gv_hop hop = {
        .before = visit->chain,
        .task = visit->task,
        .priority = gv_history_priority(history, visit->task, visit->from),
        .uninterruptible = stretch->state == GV_THREAD_UNINTERRUPTIBLE,
        .stack = sleep->stack,
        .futex = sleep->futex,
        .mutex = sleep->mutex,
        .inherits = sleep->inherits,
        .waker = sleep->wakeup.time ? sleep->wakeup.waker : GV_WAKER_NONE_YET,
        .waker_task = sleep->wakeup.task,
        .interrupt = sleep->wakeup.interrupt,
    };
    if (hop.futex && history->naming)
        hop.futex_name = gv_naming_variable(history->naming, visit->task, sleep->from, hop.futex);
    return gv_arena_copy(&inquiry->causes.delay->arena, &hop, sizeof(hop));
}

/* From when the timer was due until it fired. */
static void explain_timer(struct inquiry *inquiry, struct visit visit,
                          const struct gv_wakeup *timer)
{
    struct gv_cause piece =
        piece_of(inquiry, &visit, GV_CAUSE_TIMER, GV_DETAIL_TIMER_SLACK, timer->cpu);
    add_leg(inquiry, &visit,
            (struct gv_leg){.state = GV_THREAD_SLEEPING, GV_CAUSE_TIMER, timer->cpu});
    uint64_t latest = GV_MAX(visit.from, GV_MIN(timer->latest, visit.to));
    visit.from += add(inquiry, piece, latest - visit.from);
    uint64_t late = visit.to - visit.from;
    if (!late)
        return;
    late -= charge_interrupts(inquiry, &visit, timer->cpu, late);
    late -= charge_idle_exit(inquiry, &visit, timer->cpu, late);
    piece.detail = GV_DETAIL_TIMER_LATE;
    add(inquiry, piece, late);
}

/* NOLINTNEXTLINE(misc-no-recursion): to a depth of MOST_HOPS */
static void explain_sleep(struct inquiry *inquiry, struct visit visit,
                          const struct gv_stretch *stretch)
{
    static const struct gv_sleep unseen = {.wakeup.time = 1};
    const struct gv_sleep *sleep = gv_sleep_at(visit.thread, stretch->from) ?: &unseen;
    if (sleep->wakeup.time && sleep->wakeup.time < stretch->to)
        sleep = &unseen;
    const struct gv_wakeup *wakeup = &sleep->wakeup;
    if (wakeup->due && wakeup->due < visit.to) {
        struct visit late = visit;
        late.from = visit.to = GV_MAX(wakeup->due, visit.from);
        explain_timer(inquiry, late, wakeup);
    }
    if (visit.from >= visit.to)
        return;
    const struct gv_hop *hop = make_hop(inquiry, &visit, stretch, sleep);
    const struct gv_hop *lock = hop->mutex ? hop : visit.lock;
    add_leg(inquiry, &visit,
            (struct gv_leg){.state = stretch->state,
                            .kind = lock ? GV_CAUSE_LOCK : GV_CAUSE_BLOCKED,
                            .cpu = GV_NO_CPU,
                            .waker = wakeup->time == visit.to ? wakeup->task : NULL});
    if (wakeup->task && visit.depth < MOST_HOPS && inquiry->steps < MOST_STEPS) {
        follow(inquiry, (struct visit){wakeup->task, NULL, hop, lock, visit.depth + 1, visit.from,
                                       visit.to});
        return;
    }
    struct gv_cause piece = piece_of(inquiry, &visit, GV_CAUSE_BLOCKED, GV_DETAIL_SLEPT, GV_NO_CPU);
    piece.chain = hop;
    piece.task = wakeup->task ?: visit.depth ? visit.task : NULL;
    piece.priority = gv_history_priority(inquiry->history, piece.task, visit.from);
    charge_lock(&piece, lock);
    add(inquiry, piece, visit.to - visit.from);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void follow(struct inquiry *inquiry, struct visit visit)
{
    uint64_t from = visit.from, to = visit.to;
    visit.thread = gv_history_thread(inquiry->history, visit.task);
    if (visit.thread) {
        GV_EACH_WITHIN (stretch, &visit.thread->stretches, from, to) {
            explain_unknown(inquiry, visit, stretch->from, NULL);
            visit.from = GV_MAX(visit.from, stretch->from);
            visit.to = GV_MIN(to, stretch->to);
            inquiry->steps++;
            if (2 * (visit.to - visit.from) > stretch->to - stretch->from)
                stretch->told[visit.depth > 0] = inquiry->question;
            if (stretch->state == GV_THREAD_RUNNING)
                explain_running(inquiry, &visit, stretch->cpu);
            else if (stretch->state == GV_THREAD_RUNNABLE)
                explain_waiting(inquiry, visit, stretch);
            else if (stretch->state == GV_THREAD_UNKNOWN)
                explain_unknown(inquiry, visit, visit.to, stretch->gap);
            else
                explain_sleep(inquiry, visit, stretch);
            visit.from = visit.to;
        }
    }
    explain_unknown(inquiry, visit, to, NULL);
}

/* A thread of the chain that did no more than its usual work was merely waited for. */
static void compare_with_usual(struct gv_history *history, struct gv_cause *cause,
                               const struct gv_peers *peers)
{
    const struct gv_thread_history *thread = gv_history_thread(history, cause->thread);
    uint64_t ran[GV_MOST_PEERS] = {0};
    if (!thread || !peers->count)
        return;
    for (size_t i = 0; i < peers->count; i++) {
        uint64_t from = peers->all[i].from, to = peers->all[i].to;
        GV_EACH_WITHIN (stretch, &thread->stretches, from, to)
            ran[i] += stretch->state == GV_THREAD_RUNNING ? GV_OVERLAP(stretch, from, to) : 0;
    }
    cause->has_usual = true;
    cause->usual_ns = gv_median(ran, peers->count);
    if (cause->kind == GV_CAUSE_RUNNING && cause->chain &&
        cause->ns <= cause->usual_ns + cause->usual_ns / 2)
        cause->kind = GV_CAUSE_BLOCKED;
}

void gv_explain(struct gv_history *history, struct gv_delay *delay, const struct gv_peers *peers,
                uint16_t question)
{
    struct inquiry inquiry = {history, {history, delay}, question};
    delay->priority = gv_history_priority(history, delay->task, delay->from);
    follow(&inquiry, (struct visit){delay->task, .from = delay->from, .to = delay->to});
    GV_EACH (cause, &delay->causes)
        if (cause->detail == GV_DETAIL_RAN)
            compare_with_usual(history, cause, peers);
    gv_causes_finish(&inquiry.causes);
    gv_causes_clear(&inquiry.causes);
}
