#include "tools/why/pace.h"

#include "common/clock.h"
#include "common/period.h"

/* A thread wakes whoever joins it within this time of its exit's record. */
#define EXIT_TIME (5 * GV_MILLISECOND)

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
    bool joined =
        waker->exit && waker->exit < last->wakeup.time + EXIT_TIME && !gv_sleep_is_for_lock(last);
    return joined ? 0 : last->wakeup.time;
}

/*
 * A thread that was stuck when it was killed leaves its cycle unfinished. Any other's last cycle is
 * its first run, unless that is long: it may be tidying up.
 */
static void add_last_cycle(struct gv_jobs *jobs, const struct gv_thread_history *thread,
                           uint64_t period, uint64_t from, uint64_t now)
{
    uint64_t killed = time_of_kill(thread, from);
    if (is_stuck(thread, from, period, killed, true)) {
        GV_PUSH(&jobs->list,
                (struct gv_job){.from = from, .to = killed, .ongoing = true, .died = true});
        return;
    }
    GV_EACH_WITHIN (stretch, &thread->stretches, from, now) {
        if (stretch->state != GV_THREAD_RUNNING)
            continue;
        if (stretch->to - stretch->from <= period)
            GV_PUSH(&jobs->list, (struct gv_job){from, stretch->to});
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

/* A thread that does this has lowered its rate. */
static bool outlasts_period(const struct gv_sleep *rest, uint64_t period)
{
    return rest->paces &&
           (rest->wakeup.due ?: rest->wakeup.time) > rest->from + period + period / 4;
}

/* A stop wakes a thread from its rest, and the cycle that falls due meanwhile is late. */
static uint64_t due_during_stop(const struct gv_sleep *sleep, uint64_t next_due, uint64_t period,
                                uint64_t now)
{
    uint64_t due = GV_MAX(next_due, sleep->from);
    return gv_sleep_is_stop(sleep) && next_due && sleep->from < next_due + period &&
                   due < (sleep->wakeup.time ?: now)
               ? due
               : 0;
}

void gv_find_cycles(struct gv_jobs *jobs, struct gv_history *history, const struct gv_task *task,
                    uint64_t period, uint64_t now)
{
    const struct gv_thread_history *thread = gv_history_thread(history, task);
    struct gv_job cycle = {0};
    uint64_t next_due = 0;
    jobs->list.count = 0;
    GV_EACH (sleep, &thread->sleeps) {
        if (!sleep->rest) {
            cycle.from = cycle.from ?: due_during_stop(sleep, next_due, period, now);
            continue;
        }
        cycle.to = sleep->from;
        cycle.relaxed |= outlasts_period(sleep, period);
        if (cycle.from && cycle.to > cycle.from)
            GV_PUSH(&jobs->list, cycle);
        next_due = cycle.from ? GV_MAX(cycle.from + period, sleep->from) : next_due;
        uint64_t expected = cycle.from ? next_due : 0;
        cycle = (struct gv_job){.unsure = !sleep->paces && lacks_event(sleep),
                                .relaxed = outlasts_period(sleep, period)};
        if (sleep->wakeup.time)
            cycle.from = cycle.unsure   ? GV_MIN(expected, sleep->wakeup.time)
                         : sleep->paces ? gv_sleep_due(history, sleep)
                                        : 0;
    }
    if (!cycle.from)
        return;
    bool asleep = !GV_LAST(&thread->sleeps).wakeup.time;
    if (task->exit && task->exit <= now)
        add_last_cycle(jobs, thread, period, cycle.from, now);
    else if (is_stuck(thread, cycle.from, period, now, asleep))
        GV_PUSH(&jobs->list, (struct gv_job){.from = cycle.from, .to = now, .ongoing = true});
}

static void end_request(struct gv_jobs *jobs, uint64_t from, uint64_t to)
{
    if (from && to > from)
        GV_PUSH(&jobs->list, (struct gv_job){.from = from, .to = to});
}

void gv_find_requests(struct gv_jobs *jobs, struct gv_history *history, const struct gv_task *task)
{
    const struct gv_thread_history *thread = gv_history_thread(history, task);
    uint64_t from = 0;
    size_t output = 0;
    jobs->list.count = 0;
    for (size_t i = 0; i <= thread->sleeps.count; i++) {
        const struct gv_sleep *rest = i < thread->sleeps.count ? &thread->sleeps.items[i] : NULL;
        if (rest && !rest->rest)
            continue;
        for (; output < thread->outputs.count; output++) {
            uint64_t time = thread->outputs.items[output].from;
            if (rest && time > rest->from)
                break;
            end_request(jobs, from, time);
            from = time;
        }
        if (!rest)
            break;
        const struct gv_wakeup *wakeup = &rest->wakeup;
        end_request(jobs, from, rest->from);
        from = wakeup->due ? GV_MIN(wakeup->latest, wakeup->time) : gv_sleep_due(history, rest);
        from = wakeup->unseen || from < history->since ? 0 : from;
    }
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
        if (gv_sleep_is_for_lock(sleep)) {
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
