#include "tools/why/sleep_groups.h"

#include <xxhash.h>

#include "common/clock.h"
#include "common/median.h"
#include "common/period.h"

enum {
    LEAST_FIRM_CYCLES = 10,
    /* Of a thread's sleeps, the group that paces it has at least one in this many. */
    RAREST = 64,
};

static uint64_t key_of(const struct gv_sleep *sleep, unsigned grouping)
{
    const struct gv_wakeup *wakeup = &sleep->wakeup;
    uint64_t parts[6] = {sleep->place, sleep->uninterruptible};
    if (grouping & GV_BY_FUTEX)
        parts[2] = gv_futex_object(sleep->futex);
    if (grouping & GV_BY_TIMER)
        parts[3] = !gv_sleep_may_pace(sleep)
                       ? 1
                       : 2U + (wakeup->waker == GV_WAKER_TIMER) + 2U * wakeup->absolute;
    if (grouping & GV_BY_WAKER) {
        parts[4] = wakeup->waker;
        parts[5] = (uintptr_t)wakeup->task ?: (uintptr_t)wakeup->interrupt;
    }
    return XXH3_64bits(parts, sizeof(parts));
}

void gv_sleep_groups_make(struct gv_sleep_groups *groups, const struct gv_thread_history *thread,
                          unsigned grouping)
{
    GV_SCOPED(gv_map_clear) struct gv_map firsts = {0};
    *groups = (struct gv_sleep_groups){.thread = thread};
    GV_RESERVE(&groups->members, thread->sleeps.count);
    GV_EACH (sleep, &thread->sleeps) {
        uint64_t key = key_of(sleep, grouping);
        const struct gv_sleep *first = gv_map_get(&firsts, key);
        uint32_t index = first ? groups->members.items[first - thread->sleeps.items]
                               : (uint32_t)groups->all.count;
        if (!first) {
            gv_map_put(&firsts, key, sleep);
            GV_PUSH(&groups->all, (struct gv_sleep_group){.like = sleep});
        }
        GV_PUSH(&groups->members, index);
        struct gv_sleep_group *group = &groups->all.items[index];
        group->count++;
        group->asked += sleep->asked && sleep->asked == sleep->wakeup.task;
        group->conditions += sleep->blocker == GV_BLOCKER_CONDITION;
    }
}

void gv_sleep_groups_clear(struct gv_sleep_groups *groups)
{
    GV_RELEASE(&groups->all);
    GV_RELEASE(&groups->members);
}

struct measure {
    struct gv_period intervals;
    uint64_t usual_sleep;
    bool tight; /* four in five intervals are near their median */
};

static bool is_timed(const struct gv_sleep *sleep)
{
    const struct gv_wakeup *wakeup = &sleep->wakeup;
    return wakeup->waker == GV_WAKER_TIMER || wakeup->waker == GV_WAKER_IRQ ||
           (wakeup->task && !strncmp(gv_task_comm(wakeup->task, UINT64_MAX), "irq/", 4));
}

static struct measure measure(struct gv_history *history, const struct gv_sleep_groups *groups,
                              const struct gv_sleep_group *group)
{
    /* Spread over the whole group. */
    uint64_t intervals[GV_PERIOD_MOST_INTERVALS] = {0}, lengths[GV_PERIOD_MOST_INTERVALS];
    size_t kept = 0, seen = 0, near = 0, step = group->count / GV_LENGTH(intervals) + 1;
    const struct gv_sleep *last = NULL;
    GV_EACH (sleep, &groups->thread->sleeps) {
        if (gv_sleep_group_of(groups, sleep) != group)
            continue;
        if (last && seen++ % step == 0 && kept < GV_LENGTH(intervals)) {
            uint64_t due = gv_sleep_due(history, sleep), before = gv_sleep_due(history, last);
            lengths[kept] = sleep->wakeup.time - GV_MIN(sleep->from, sleep->wakeup.time);
            intervals[kept] = due - before;
            kept += due > before;
        }
        last = sleep;
    }
    struct measure found = {.intervals = gv_period_find(intervals, kept, group->like->wakeup.due)};
    for (size_t i = 0; i < kept; i++)
        near += gv_period_is_near(intervals[i], found.intervals.median);
    found.usual_sleep = kept ? gv_median(lengths, kept) : 0;
    found.tight = 5 * near >= 4 * kept;
    return found;
}

/* A thread that another feeds has a deadline only if it is fed regularly, and has time to spare. */
static bool is_firm(const struct gv_sleep_group *group, struct measure found)
{
    uint64_t period = found.intervals.median;
    return group->count >= LEAST_FIRM_CYCLES &&
           (is_timed(group->like) ||
            (found.tight && period >= GV_MILLISECOND && 4 * found.usual_sleep >= period));
}

struct choice {
    int rank;
    double rested;
};

/* Returns whether one of `groups` is better than `best`, and then describes it in `pacing`. */
static bool choose(struct gv_pacing *pacing, struct choice *best, struct gv_history *history,
                   const struct gv_sleep_groups *groups, struct gv_expectation expected)
{
    bool chosen = false;
    GV_EACH (group, &groups->all) {
        size_t least = expected.period ? 1 : GV_PERIOD_LEAST_INTERVALS + 1;
        if (!gv_sleep_may_pace(group->like) || group->count < least ||
            group->count * RAREST < groups->members.count)
            continue;
        struct measure found = measure(history, groups, group);
        uint64_t period = expected.period ?: found.intervals.median;
        /* Where nothing tells who woke it, a thread that works for a disk can look periodic. */
        bool fits = expected.period ? gv_period_is_near(found.intervals.median, period)
                                    : found.intervals.steady && (!group->like->uninterruptible ||
                                                                 group->like->wakeup.due);
        struct choice choice = {fits ? 2 : expected.insist && expected.period,
                                (double)group->count * (double)(found.usual_sleep + 1)};
        /* A finer grouping came first, and keeps a rare wait for a lock apart. */
        double margin = chosen ? 1 : 1.25;
        if (!choice.rank || choice.rank < best->rank ||
            (choice.rank == best->rank && choice.rested <= margin * best->rested))
            continue;
        *best = choice;
        chosen = true;
        pacing->like = group->like;
        pacing->count = group->count;
        pacing->period = period;
        pacing->timed = is_timed(group->like);
        pacing->firm = is_firm(group, found);
    }
    return chosen;
}

void gv_pacing_find(struct gv_pacing *pacing, struct gv_history *history,
                    const struct gv_thread_history *thread, struct gv_expectation expected)
{
    /* Some libraries wait on a new futex each time, and some threads are fed by many. */
    static const unsigned groupings[] = {GV_BY_TIMER | GV_BY_WAKER | GV_BY_FUTEX,
                                         GV_BY_TIMER | GV_BY_WAKER, GV_BY_TIMER};
    struct choice best = {0};
    size_t finer = 0;
    *pacing = (struct gv_pacing){0};
    if (thread->sleeps.count < (expected.period ? 2 : GV_PERIOD_LEAST_INTERVALS))
        return;
    for (size_t i = 0; i < GV_LENGTH(groupings); i++) {
        GV_SCOPED(gv_sleep_groups_clear) struct gv_sleep_groups groups;
        gv_sleep_groups_make(&groups, thread, groupings[i]);
        bool differs = groups.all.count != finer;
        finer = groups.all.count;
        if (!differs || !choose(pacing, &best, history, &groups, expected))
            continue;
        struct gv_sleep_groups worse = pacing->groups;
        pacing->groups = groups;
        pacing->one_futex = groupings[i] & GV_BY_FUTEX;
        groups = worse;
    }
}
