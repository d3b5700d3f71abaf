#include "tools/why/explain.h"

#include <xxhash.h>

#include "common/clock.h"
#include "common/median.h"
#include "common/memory.h"
#include "tools/why/inquiry.h"

enum {
    MOST_HOPS = 24,
    MOST_STEPS = 1000000, /* past these, chains are no longer followed */
    /* Between two tries of one wait, a thread runs for less than this part of the timeout. */
    RETRY_PART = 8,
};

static void follow(struct gv_inquiry *inquiry, struct gv_visit visit);

/* Completes a hop from the visit's thread, and returns its one copy. */
__attribute__((returns_nonnull)) static const struct gv_hop *
keep_hop(struct gv_inquiry *inquiry, const struct gv_visit *visit, struct gv_hop hop)
{
    struct gv_history *history = inquiry->history;
    struct gv_delay *delay = inquiry->causes.delay;
    hop.before = visit->chain;
    hop.task = visit->task;
    hop.priority = gv_history_priority(history, visit->task, visit->from);
    uint64_t shared[] = {hop.before ? hop.before->likeness : 0, hop.blocker, hop.waker,
                         (uintptr_t)hop.interrupt,
                         gv_blocker_is_lock(hop.blocker) ? gv_futex_object(hop.futex) : 0};
    hop.likeness =
        gv_hash_name(hop.waker_task, delay->to,
                     gv_hash_name(hop.task, delay->to, XXH3_64bits(shared, sizeof(shared))));
    uint64_t own[] = {hop.likeness,         (uintptr_t)hop.before,
                      (uintptr_t)hop.task,  (uintptr_t)hop.waker_task,
                      (uintptr_t)hop.stack, (uint64_t)hop.priority,
                      hop.retried};
    uint64_t key = XXH3_64bits(own, sizeof(own));
    struct gv_hop *kept = gv_map_get(&inquiry->hops, key);
    if (kept)
        return kept;
    if (hop.futex && history->naming)
        hop.futex_name = gv_naming_variable(history->naming, visit->task, visit->from, hop.futex);
    kept = gv_must_exist(gv_arena_copy(&delay->arena, &hop, sizeof(hop)));
    gv_map_put(&inquiry->hops, key, kept);
    return kept;
}

/* Goes on with the thread that ended a hop. Returns false if the chain is too long for that. */
/* NOLINTNEXTLINE(misc-no-recursion): to a depth of MOST_HOPS */
static bool follow_hop(struct gv_inquiry *inquiry, struct gv_visit visit, const struct gv_hop *hop)
{
    if (!hop->waker_task || visit.depth == MOST_HOPS || inquiry->trail->steps >= MOST_STEPS)
        return false;
    visit.task = hop->waker_task;
    visit.chain = hop;
    visit.depth++;
    follow(inquiry, visit);
    return true;
}

/*
 * A hard interrupt may only wake a thread that does its work, as on PREEMPT_RT. Explains the part
 * of a sleep after that by what the thread did, and returns where that part begins.
 */
/* NOLINTNEXTLINE(misc-no-recursion) */
static uint64_t explain_relay(struct gv_inquiry *inquiry, struct gv_visit visit,
                              const struct gv_wakeup *wakeup, struct gv_hop hop)
{
    visit.from = GV_MAX(visit.from, gv_wakeup_interrupt(inquiry->history, wakeup));
    hop.waker_task = wakeup->relay;
    return visit.from < visit.to && follow_hop(inquiry, visit, keep_hop(inquiry, &visit, hop))
               ? visit.from
               : visit.to;
}

/* From when the timer was due until it fired. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void explain_timer(struct gv_inquiry *inquiry, struct gv_visit visit,
                          const struct gv_sleep *sleep)
{
    const struct gv_wakeup *timer = &sleep->wakeup;
    gv_add_leg(inquiry, &visit,
               (struct gv_leg){.state = GV_THREAD_SLEEPING, GV_CAUSE_TIMER, timer->cpu});
    uint64_t to = visit.to, latest = GV_MAX(visit.from, GV_MIN(timer->latest, to));
    visit.from += gv_add_piece(
        inquiry, gv_piece_of(inquiry, &visit, GV_CAUSE_TIMER, GV_DETAIL_TIMER_SLACK, timer->cpu),
        latest - visit.from);
    visit.to = explain_relay(inquiry, visit, timer,
                             (struct gv_hop){.stack = sleep->stack, .waker = GV_WAKER_TIMER});
    gv_explain_late_timer(inquiry, &visit, timer->cpu);
}

static uint64_t run_time(const struct gv_thread_history *thread, uint64_t from, uint64_t to)
{
    uint64_t ran = 0;
    GV_EACH_WITHIN (stretch, &thread->stretches, from, to)
        ran += stretch->state == GV_THREAD_RUNNING ? GV_OVERLAP(stretch, from, to) : 0;
    return ran;
}

/* The sleep that takes up a wait again after its timeout, or NULL. */
static const struct gv_sleep *next_try(const struct gv_thread_history *thread,
                                       const struct gv_sleep *sleep)
{
    if (sleep->wakeup.waker != GV_WAKER_TIMER || !sleep->place || sleep->paces)
        return NULL;
    /* A condition variable's mutex is taken in between. */
    const struct gv_sleep *next = sleep + 1, *end = thread->sleeps.items + thread->sleeps.count;
    if (next < end && next->place != sleep->place && gv_sleep_is_for_lock(next))
        next++;
    if (next >= end || next->place != sleep->place ||
        gv_futex_object(next->futex) != gv_futex_object(sleep->futex))
        return NULL;
    uint64_t timeout = sleep->wakeup.time - GV_MIN(sleep->from, sleep->wakeup.time);
    return RETRY_PART * run_time(thread, sleep->wakeup.time, next->from) < timeout ? next : NULL;
}

/* The last try of a wait that is tried again and again. Each is looked at once in a visit. */
struct tries {
    const struct gv_sleep *last;
    bool succeeded; /* something else than its timer ended it, within the delay */
};

static const struct gv_sleep *ending_try(struct gv_inquiry *inquiry, const struct gv_visit *visit,
                                         const struct gv_sleep *sleep, struct tries *tries)
{
    uint64_t end = inquiry->causes.delay->to;
    if (!tries->last || sleep > tries->last) {
        tries->last = sleep;
        for (const struct gv_sleep *next;
             tries->last->from < end && (next = next_try(visit->thread, tries->last));
             inquiry->trail->steps++)
            tries->last = next;
        const struct gv_wakeup *wakeup = &tries->last->wakeup;
        tries->succeeded = wakeup->time && wakeup->time <= end && wakeup->waker != GV_WAKER_TIMER &&
                           wakeup->waker != GV_WAKER_UNSEEN;
    }
    return tries->succeeded && sleep->place == tries->last->place ? tries->last : sleep;
}

static bool waits_for_ever(const struct gv_thread_history *thread, const struct gv_task *task,
                           const struct gv_sleep *sleep)
{
    return !sleep->wakeup.time || gv_sleep_ended_in_death(thread, task, sleep);
}

/* Marks the thread's sleeps, if that has not been done in this search. */
static struct gv_thread_history *marked_thread(struct gv_inquiry *inquiry,
                                               const struct gv_task *task)
{
    struct gv_thread_history *thread = gv_history_thread(inquiry->history, task);
    if (thread && thread->marked != inquiry->history->search)
        gv_rests_mark(inquiry->history, task, (struct gv_expectation){0}, inquiry->now);
    return thread;
}

/* Another thread of its process that waits for ever for another lock, or NULL. */
static const struct gv_task *find_deadlock(struct gv_inquiry *inquiry, const struct gv_hop *hop,
                                           uint64_t time)
{
    inquiry->trail->steps += inquiry->history->model->tasks.all.count;
    GV_EACH (task, &inquiry->history->model->tasks.all) {
        if (!hop->task->process || (*task)->process != hop->task->process)
            continue;
        const struct gv_thread_history *thread = marked_thread(inquiry, *task);
        const struct gv_sleep *sleep = thread ? gv_sleep_at(thread, time) : NULL;
        if (sleep && sleep->blocker == GV_BLOCKER_USER_LOCK &&
            waits_for_ever(thread, *task, sleep) &&
            gv_futex_object(sleep->futex) != gv_futex_object(hop->futex))
            return *task;
    }
    return NULL;
}

/* The chain ends with this sleep. */
static void charge_sleep(struct gv_inquiry *inquiry, const struct gv_visit *visit,
                         const struct gv_hop *hop)
{
    struct gv_cause piece =
        gv_piece_of(inquiry, visit, GV_CAUSE_BLOCKED, GV_DETAIL_SLEPT, GV_NO_CPU);
    piece.chain = hop;
    /* A kernel's thread that sleeps has no work, so the time is that of whatever waited for it. */
    if (visit->chain && visit->task->kernel && !hop->uninterruptible && !hop->waker_task)
        piece.chain = visit->chain;
    gv_charge_sleep(&piece, piece.chain);
    piece.task = hop->waker_task ?: piece.task;
    gv_charge_blocker(&piece, visit);
    if (gv_blocker_is_stop(hop->blocker) && !visit->lock)
        piece.blocker = hop->blocker;
    const struct gv_task *stuck =
        hop->blocker == GV_BLOCKER_USER_LOCK && hop->waker == GV_WAKER_NONE_YET
            ? find_deadlock(inquiry, hop, visit->to - 1)
            : NULL;
    if (stuck) {
        piece.detail = GV_DETAIL_DEADLOCKED;
        piece.inferred = true;
        piece.task = stuck;
    }
    piece.priority = gv_history_priority(inquiry->history, piece.task, visit->from);
    gv_add_piece(inquiry, piece, visit->to - visit->from);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void explain_sleep(struct gv_inquiry *inquiry, struct gv_visit visit,
                          const struct gv_sleep *own, struct tries *tries)
{
    const struct gv_sleep *sleep = own->from ? ending_try(inquiry, &visit, own, tries) : own;
    const struct gv_wakeup *wakeup = &sleep->wakeup;
    struct gv_visit late = visit;
    if (wakeup->due && wakeup->due < visit.to) {
        late.from = visit.to = GV_MAX(wakeup->due, visit.from);
        explain_timer(inquiry, late, sleep);
    }
    if (visit.from == visit.to)
        return;
    bool ended = !own->from || !waits_for_ever(visit.thread, visit.task, sleep);
    const struct gv_hop *hop = keep_hop(inquiry, &visit,
                                        (struct gv_hop){
                                            .uninterruptible = sleep->uninterruptible,
                                            .stack = sleep->stack,
                                            .futex = sleep->futex,
                                            .blocker = sleep->blocker,
                                            .retried = sleep != own,
                                            .inherits = sleep->inherits,
                                            .waker = ended ? wakeup->waker : GV_WAKER_NONE_YET,
                                            .waker_task = ended ? wakeup->task : NULL,
                                            .interrupt = wakeup->interrupt,
                                        });
    /* A file system's own threads take its locks for the disk's sake. */
    bool is_lock =
        gv_sleep_is_for_lock(sleep) && !(visit.resource && wakeup->task && wakeup->task->kernel);
    if (is_lock)
        visit.lock = hop;
    if (is_lock || (sleep->futex && !sleep->rest && sleep->asked != wakeup->task))
        visit.unasked = hop;
    if (gv_blocker_is_resource(sleep->blocker) && !visit.resource)
        visit.resource = hop;
    gv_add_leg(inquiry, &visit,
               (struct gv_leg){.state = sleep->uninterruptible ? GV_THREAD_UNINTERRUPTIBLE
                                                               : GV_THREAD_SLEEPING,
                               .kind = visit.lock ? GV_CAUSE_LOCK : GV_CAUSE_BLOCKED,
                               .cpu = GV_NO_CPU,
                               .waker = own->wakeup.time == visit.to ? hop->waker_task : NULL});
    if (hop->waker == GV_WAKER_SOFTIRQ)
        visit.to = explain_relay(inquiry, visit, wakeup, *hop);
    /* What the thread that ends a stop did meanwhile is no cause of it. */
    if (gv_sleep_is_stop(sleep) || !follow_hop(inquiry, visit, hop))
        charge_sleep(inquiry, &visit, hop);
}

/* The sleep that covers the time from `from` to `to`, or NULL. */
static const struct gv_sleep *sleep_over(const struct gv_thread_history *thread, uint64_t from,
                                         uint64_t to)
{
    const struct gv_sleep *sleep = gv_sleep_at(thread, from);
    return sleep && (!sleep->wakeup.time || sleep->wakeup.time >= to) ? sleep : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void explain_stretch(struct gv_inquiry *inquiry, struct gv_visit visit,
                            const struct gv_stretch *stretch, struct tries *tries)
{
    const struct gv_sleep *sleep = gv_sleep_at(visit.thread, stretch->from);
    if (stretch->state == GV_THREAD_RUNNING) {
        gv_explain_running(inquiry, &visit, stretch->cpu);
    } else if (stretch->state == GV_THREAD_UNKNOWN) {
        gv_explain_unknown(inquiry, visit, visit.to, stretch->gap);
    } else if (stretch->state == GV_THREAD_RUNNABLE) {
        struct gv_visit yielding = visit;
        if (sleep && sleep->yielded && (sleep->wakeup.time ?: UINT64_MAX) > visit.from) {
            visit.from = yielding.to = GV_MIN(sleep->wakeup.time ?: visit.to, visit.to);
            explain_sleep(inquiry, yielding, sleep, tries);
        }
        if (visit.from < visit.to)
            gv_explain_waiting(inquiry, visit, stretch);
    } else {
        struct gv_sleep unseen = {.wakeup.time = 1,
                                  .uninterruptible = stretch->state == GV_THREAD_UNINTERRUPTIBLE};
        explain_sleep(inquiry, visit,
                      sleep_over(visit.thread, stretch->from, stretch->to) ?: &unseen, tries);
    }
}

/* Up to `to` the thread has no stretch. It was not yet born, or the history has forgotten. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void explain_absence(struct gv_inquiry *inquiry, struct gv_visit visit, uint64_t to,
                            struct tries *tries)
{
    if (to <= visit.from)
        return;
    visit.to = to;
    const struct gv_thread_history *thread = visit.thread;
    const struct gv_sleep *sleep = thread ? sleep_over(thread, visit.from, to) : NULL;
    struct gv_visit unborn = visit;
    unborn.to = GV_MIN(to, visit.task->birth);
    if (thread && thread->creator && unborn.from < unborn.to &&
        follow_hop(
            inquiry, unborn,
            keep_hop(inquiry, &unborn,
                     (struct gv_hop){.waker = GV_WAKER_CREATOR, .waker_task = thread->creator})))
        visit.from = unborn.to;
    if (sleep && to <= inquiry->history->since) {
        visit.depth = MOST_HOPS;
        explain_sleep(inquiry, visit, sleep, tries);
    } else {
        gv_explain_unknown(inquiry, visit, to, NULL);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void follow(struct gv_inquiry *inquiry, struct gv_visit visit)
{
    uint64_t from = visit.from, to = visit.to;
    struct tries tries = {0};
    visit.thread = marked_thread(inquiry, visit.task);
    if (visit.thread) {
        GV_EACH_WITHIN (stretch, &visit.thread->stretches, from, to) {
            explain_absence(inquiry, visit, stretch->from, &tries);
            visit.from = GV_MAX(visit.from, stretch->from);
            visit.to = GV_MIN(to, stretch->to);
            inquiry->trail->steps++;
            /* A wait that is tried again visits one stretch of its waker piece by piece. */
            const struct gv_delay *delay = inquiry->causes.delay;
            if (2 * (visit.to - visit.from) > stretch->to - stretch->from ||
                (visit.chain && visit.chain->retried && stretch->from >= delay->from))
                GV_PUSH(&inquiry->trail->passed, (struct gv_passed){stretch, visit.depth > 0});
            explain_stretch(inquiry, visit, stretch, &tries);
            visit.from = visit.to;
        }
    }
    explain_absence(inquiry, visit, to, &tries);
}

/* A thread of the chain that did no more than its usual work was merely waited for. */
static void compare_with_usual(struct gv_history *history, struct gv_cause *cause,
                               const struct gv_usual *usual)
{
    const struct gv_thread_history *thread = gv_history_thread(history, cause->thread);
    uint64_t ran[GV_MOST_PEERS];
    if (!thread || !usual || !usual->peer_count)
        return;
    for (size_t i = 0; i < usual->peer_count; i++)
        ran[i] = run_time(thread, usual->peers[i].from, usual->peers[i].to);
    cause->has_usual = true;
    cause->usual_ns = gv_median(ran, usual->peer_count);
    if (cause->kind == GV_CAUSE_RUNNING && cause->chain &&
        cause->ns <= cause->usual_ns + cause->usual_ns / 2)
        cause->kind = GV_CAUSE_BLOCKED;
}

static void measure_latency(struct gv_history *history, struct gv_delay *delay)
{
    const struct gv_thread_history *thread = gv_history_thread(history, delay->task);
    if (!thread)
        return;
    uint64_t first_run = delay->to;
    GV_EACH_WITHIN (stretch, &thread->stretches, delay->from, first_run)
        if (stretch->state == GV_THREAD_RUNNING)
            first_run = GV_MAX(stretch->from, delay->from);
    const struct gv_stretch *first = gv_stretch_at(thread, delay->from);
    delay->state = first                                  ? first->state
                   : gv_thread_never_ran(history, thread) ? GV_THREAD_SLEEPING
                                                          : GV_THREAD_UNKNOWN;
    delay->latency = first_run - delay->from;
    const struct gv_sleep *sleep = gv_sleep_at(thread, delay->from);
    const struct gv_wakeup *timer = sleep ? &sleep->wakeup : NULL;
    if (!timer || !timer->due || timer->due > delay->from || timer->time < delay->from ||
        timer->time > first_run)
        return;
    uint64_t interrupt = gv_wakeup_interrupt(history, timer);
    delay->has_timer_latency = true;
    delay->irq_latency = GV_MAX(interrupt, delay->from) - delay->from;
    delay->thread_latency = delay->latency - delay->irq_latency;
}

void gv_explain(struct gv_history *history, struct gv_delay *delay, const struct gv_usual *usual,
                uint64_t now, struct gv_trail *trail)
{
    struct gv_inquiry inquiry = {
        .history = history, .causes = {history, delay}, .trail = trail, .now = now};
    trail->passed.count = trail->steps = trail->shared_ns = trail->shared_with_kin_ns = 0;
    delay->priority = gv_history_priority(history, delay->task, delay->from);
    measure_latency(history, delay);
    follow(&inquiry, (struct gv_visit){.task = delay->ender ?: delay->task,
                                       .from = delay->from,
                                       .to = delay->to});
    GV_EACH (cause, &delay->causes)
        if (cause->detail == GV_DETAIL_RAN)
            compare_with_usual(history, cause, usual);
    gv_causes_finish(&inquiry.causes);
    gv_causes_clear(&inquiry.causes);
    gv_map_clear(&inquiry.hops);
}
