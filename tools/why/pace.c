#include "tools/why/pace.h"

#include "common/clock.h"
#include "common/period.h"

/* A thread wakes whoever joins it within this time of its exit's record. */
#define EXIT_TIME (5 * GV_MILLISECOND)

enum {
    MOST_GROUPS = 32,
};

struct group {
    const struct gv_sleep *like;
    size_t count;
    uint64_t slept;
    struct gv_period period;
};

struct groups {
    struct group all[MOST_GROUPS];
    size_t count;
};

void gv_pace_clear(struct gv_pace *pace)
{
    GV_RELEASE(&pace->cycles);
}

static uint64_t due_of(const struct gv_sleep *sleep)
{
    return sleep->wakeup.due ?: sleep->wakeup.time;
}

static bool is_alike(const struct gv_sleep *a, const struct gv_sleep *b)
{
    const struct gv_wakeup *x = &a->wakeup, *y = &b->wakeup;
    return a->place == b->place && a->uninterruptible == b->uninterruptible &&
           x->waker == y->waker && x->task == y->task && x->interrupt == y->interrupt &&
           x->absolute == y->absolute;
}

static bool may_pace(const struct gv_sleep *sleep)
{
    return sleep->wakeup.time && !sleep->wakeup.overdue && !sleep->mutex;
}

static struct group *group_of(struct groups *groups, const struct gv_sleep *sleep)
{
    for (size_t i = 0; i < groups->count; i++)
        if (is_alike(groups->all[i].like, sleep))
            return &groups->all[i];
    return NULL;
}

/* Of a large group, it takes intervals that are spread over the whole. */
static void measure(struct group *group, const struct gv_thread_history *thread)
{
    uint64_t intervals[GV_PERIOD_MOST_INTERVALS], last = 0;
    size_t kept = 0, seen = 0, step = group->count / GV_PERIOD_MOST_INTERVALS + 1;
    GV_EACH (sleep, &thread->sleeps) {
        if (!may_pace(sleep) || !is_alike(sleep, group->like))
            continue;
        if (last && due_of(sleep) > last && seen++ % step == 0 && kept < GV_PERIOD_MOST_INTERVALS)
            intervals[kept++] = due_of(sleep) - last;
        last = due_of(sleep);
    }
    group->period = gv_period_find(intervals, kept, group->like->wakeup.due);
}

static const struct group *choose(struct groups *groups, const struct gv_thread_history *thread,
                                  uint64_t period, bool insist)
{
    GV_EACH (sleep, &thread->sleeps) {
        if (!may_pace(sleep))
            continue;
        struct group *group = group_of(groups, sleep);
        if (!group && groups->count == MOST_GROUPS)
            continue;
        if (!group)
            *(group = &groups->all[groups->count++]) = (struct group){sleep};
        group->count++;
        group->slept += sleep->wakeup.time - GV_MIN(sleep->from, sleep->wakeup.time);
    }
    const struct group *best = NULL;
    int best_rank = 0;
    for (struct group *group = groups->all; group < groups->all + groups->count; group++) {
        measure(group, thread);
        bool fits = period ? gv_period_is_near(group->period.median, period) : group->period.steady;
        /* Where nothing tells who woke it, a thread that works for a disk can look periodic. */
        int rank = fits && (period || !group->like->uninterruptible || group->like->wakeup.due)
                       ? 2
                       : insist;
        if (rank > best_rank || (best && rank == best_rank && group->slept > best->slept)) {
            best = group;
            best_rank = rank;
        }
    }
    return best;
}

/* Whether a sleep is the thread's rest, though something else than usual may have ended it. */
static bool is_rest(struct groups *groups, const struct group *pacing, const struct gv_sleep *sleep)
{
    const struct gv_sleep *like = pacing->like;
    if (sleep->wakeup.overdue || sleep->mutex || sleep->uninterruptible != like->uninterruptible)
        return false;
    if (is_alike(sleep, like))
        return true;
    /* A timer whose start was not seen, and a wakeup that was not. */
    if (sleep->place == like->place && sleep->wakeup.time &&
        (sleep->wakeup.waker == GV_WAKER_UNSEEN ||
         (sleep->wakeup.waker == GV_WAKER_TIMER && !sleep->wakeup.due)))
        return true;
    if (!sleep->place || sleep->place != like->place)
        return false;
    const struct group *own = sleep->wakeup.time ? group_of(groups, sleep) : NULL;
    return !(sleep->wakeup.due && like->wakeup.due) && (!own || 2 * own->count < pacing->count);
}

/* A thread whose sleep is young may be resting. */
static bool is_stuck(const struct gv_thread_history *thread, uint64_t from, uint64_t period,
                     uint64_t now, bool asleep)
{
    const struct gv_sleep *last = gv_sleep_at(thread, now);
    bool young = asleep && last && last->from > from && !last->place &&
                 !gv_period_is_slept_through(now - GV_MIN(now, last->from), period);
    return now > from + period && !young;
}

/*
 * When a thread that has exited was told to, or 0 if it left by itself. That is its last signal. In
 * a capture without signals it shows in the last sleep, which another thread cut short. A sleep
 * that ends with the exit of its waker is a join or a wait for a child, unless it was for a lock.
 */
static uint64_t time_of_kill(const struct gv_thread_history *thread, uint64_t from)
{
    if (thread->signalled > from)
        return thread->signalled;
    const struct gv_sleep *last = &GV_LAST(&thread->sleeps);
    while (last > thread->sleeps.items && last->uninterruptible)
        last--;
    const struct gv_task *waker = last->wakeup.task;
    if (last->from < from || !waker)
        return 0;
    bool joined = waker->exit && waker->exit < last->wakeup.time + EXIT_TIME && !last->mutex;
    return joined ? 0 : last->wakeup.time;
}

/*
 * A thread that was stuck when it was killed leaves its cycle unfinished. Any other's last cycle is
 * its first run, unless that is long: it may be tidying up.
 */
static void add_last_cycle(struct gv_pace *pace, const struct gv_thread_history *thread,
                           uint64_t from, uint64_t now)
{
    uint64_t killed = time_of_kill(thread, from);
    if (is_stuck(thread, from, pace->period, killed, true)) {
        GV_PUSH(&pace->cycles,
                (struct gv_cycle){.from = from, .to = killed, .ongoing = true, .died = true});
        return;
    }
    GV_EACH_WITHIN (stretch, &thread->stretches, from, now) {
        if (stretch->state != GV_THREAD_RUNNING)
            continue;
        if (stretch->to - stretch->from <= pace->period)
            GV_PUSH(&pace->cycles, (struct gv_cycle){from, stretch->to});
        return;
    }
}

/* Whether a rest ended as usual, for all that is known, but an event of that is missing. */
static bool lacks_event(const struct gv_sleep *sleep)
{
    const struct gv_wakeup *wakeup = &sleep->wakeup;
    return wakeup->unseen || wakeup->maybe_timer ||
           (wakeup->waker == GV_WAKER_TIMER && !wakeup->due);
}

void gv_pace_find(struct gv_pace *pace, const struct gv_thread_history *thread,
                  const struct gv_task *task, uint64_t period, bool insist, uint64_t now)
{
    struct groups groups = {.count = 0};
    pace->cycles.count = pace->period = 0;
    if (thread->sleeps.count < (period ? 2 : GV_PERIOD_LEAST_INTERVALS))
        return;
    const struct group *pacing = choose(&groups, thread, period, insist && period);
    if (!pacing)
        return;
    pace->period = period ?: pacing->period.median;
    struct gv_cycle cycle = {0};
    GV_EACH (sleep, &thread->sleeps) {
        if (!is_rest(&groups, pacing, sleep))
            continue;
        cycle.to = sleep->from;
        if (cycle.from && cycle.to > cycle.from)
            GV_PUSH(&pace->cycles, cycle);
        uint64_t expected = cycle.from ? GV_MAX(cycle.from + pace->period, sleep->from) : 0;
        cycle.unsure = !is_alike(sleep, pacing->like) && lacks_event(sleep);
        cycle.from = cycle.unsure                    ? GV_MIN(expected, sleep->wakeup.time)
                     : is_alike(sleep, pacing->like) ? due_of(sleep)
                                                     : 0;
        cycle.from = sleep->wakeup.time ? cycle.from : 0;
    }
    if (!cycle.from)
        return;
    bool asleep = !GV_LAST(&thread->sleeps).wakeup.time;
    if (task->exit && task->exit <= now)
        add_last_cycle(pace, thread, cycle.from, now);
    else if (is_stuck(thread, cycle.from, pace->period, now, asleep))
        GV_PUSH(&pace->cycles, (struct gv_cycle){.from = cycle.from, .to = now, .ongoing = true});
}

static void take_longer(struct gv_stall *longest, uint64_t ns, uint64_t locked_ns)
{
    if (ns > longest->ns)
        *longest = (struct gv_stall){.ns = ns, .on_lock = 2 * locked_ns > ns};
}

struct gv_stall gv_longest_stall(const struct gv_thread_history *thread, uint64_t from, uint64_t to)
{
    struct gv_stall longest = {0};
    uint64_t locked_ns = 0;
    GV_EACH (sleep, &thread->sleeps) {
        uint64_t woken = GV_MIN(sleep->wakeup.time ?: to, to);
        if (woken <= from || sleep->from > woken)
            continue;
        if (sleep->mutex) {
            locked_ns += woken - GV_MAX(sleep->from, from);
        } else {
            take_longer(&longest, woken - from, locked_ns);
            from = woken;
            locked_ns = 0;
        }
    }
    take_longer(&longest, to - GV_MIN(from, to), locked_ns);
    return longest;
}
