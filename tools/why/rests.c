#include "tools/why/rests.h"

#include <linux/futex.h>

#include "common/period.h"
#include "tools/why/sleep_groups.h"

enum {
    FEW_SLEEPS = 8,
    PROBES = 7,
    MOST_RELAYS = 4,
};

/* A sleep this short is not worth several probes. */
#define BRIEF (2 * GV_MILLISECOND)

struct marking {
    struct gv_history *history;
    struct gv_thread_history *thread;
    struct gv_expectation expected;
    uint64_t now;
    struct gv_sleep_groups habits; /* by place and futex alone */
    struct gv_pacing pacing;
};

uint64_t gv_wakeup_interrupt(struct gv_history *history, const struct gv_wakeup *wakeup)
{
    const struct gv_thread_history *relay = gv_history_thread(history, wakeup->relay);
    const struct gv_sleep *sleep = relay ? gv_sleep_at(relay, wakeup->time) : NULL;
    while (sleep && sleep > relay->sleeps.items && sleep->uninterruptible)
        sleep--;
    return sleep && sleep->wakeup.time ? GV_MIN(sleep->wakeup.time, wakeup->time) : wakeup->time;
}

uint64_t gv_sleep_due(struct gv_history *history, const struct gv_sleep *sleep)
{
    uint64_t interrupt = sleep->wakeup.due ?: gv_wakeup_interrupt(history, &sleep->wakeup);
    return sleep->wakeup.due || interrupt > sleep->from ? interrupt : sleep->wakeup.time;
}

bool gv_sleep_ended_in_death(const struct gv_thread_history *thread, const struct gv_task *task,
                             const struct gv_sleep *sleep)
{
    if (!task->exit || !sleep->wakeup.task || thread->signalled < sleep->wakeup.time ||
        gv_sleep_is_stop(sleep))
        return false;
    /* An exit can wait for the kernel's own locks. */
    const struct gv_sleep *last = &GV_LAST(&thread->sleeps);
    while (last > sleep && last->from > thread->signalled && last->uninterruptible)
        last--;
    const struct gv_stretch *run = gv_stretch_at(thread, thread->signalled);
    return last == sleep && run && thread->signalled - run->from < BRIEF;
}

/* The values with which libraries wait for a contended lock. Other futexes can have them too. */
static bool has_lock_value(const struct gv_sleep *sleep, enum gv_library library)
{
    if (sleep->word == 2)
        return library != GV_LIBRARY_MUSL && library != GV_LIBRARY_GLIB;
    if (sleep->word == 3)
        return sleep->operation == FUTEX_WAIT_BITSET;
    return sleep->word > FUTEX_WAITERS && sleep->word != UINT32_MAX;
}

/* Leaves GV_BLOCKER_FUTEX only where the futex may be a lock. */
static enum gv_blocker judge_futex(const struct gv_sleep *sleep, struct gv_site site)
{
    bool glibc_mutex =
        site.library == GV_LIBRARY_GLIBC && sleep->operation == FUTEX_WAIT && sleep->word == 2;
    if (sleep->inherits || site.blocker == GV_BLOCKER_USER_LOCK)
        return GV_BLOCKER_USER_LOCK;
    if (site.blocker == GV_BLOCKER_CONDITION)
        return GV_BLOCKER_CONDITION;
    if (glibc_mutex || (sleep->released && sleep->word == 2))
        return GV_BLOCKER_USER_LOCK;
    return has_lock_value(sleep, site.library) ? GV_BLOCKER_FUTEX : GV_BLOCKER_CONDITION;
}

static void label(struct gv_history *history, struct gv_sleep *sleep)
{
    struct gv_site site = gv_history_site(history, sleep->stack);
    bool in_futex = site.blocker == GV_BLOCKER_FUTEX || site.blocker == GV_BLOCKER_CONDITION ||
                    site.blocker == GV_BLOCKER_USER_LOCK;
    history->missed_futex_calls |= in_futex && !sleep->futex && sleep->from != sleep->wakeup.time &&
                                   sleep->from > history->model->start_time + GV_SECOND / 10;
    sleep->place = site.place ?: sleep->futex ? 1U + sleep->operation : 0;
    sleep->paces = false;
    if (sleep->stopped)
        sleep->blocker = GV_BLOCKER_STOP;
    else if (in_futex || (sleep->futex && !site.blocker && !sleep->uninterruptible))
        sleep->blocker = judge_futex(sleep, site);
    else if (!site.blocker && sleep->uninterruptible && sleep->wakeup.interrupt &&
             !strcmp(sleep->wakeup.interrupt, "BLOCK"))
        sleep->blocker = GV_BLOCKER_DISK;
    else
        sleep->blocker = site.blocker;
}

/* Whether a thread was running or held up, or waiting for the reply of one that was. */
static bool was_at_work(struct gv_history *history, const struct gv_task *task, uint64_t time)
{
    for (int relays = 0; task && relays < MOST_RELAYS; relays++) {
        const struct gv_thread_history *thread = gv_history_thread(history, task);
        const struct gv_stretch *stretch = thread ? gv_stretch_at(thread, time) : NULL;
        if (!stretch || stretch->state != GV_THREAD_SLEEPING)
            return stretch && stretch->state != GV_THREAD_UNKNOWN;
        const struct gv_sleep *sleep = gv_sleep_at(thread, time);
        if (!sleep)
            return false;
        struct gv_sleep labelled = *sleep;
        label(history, &labelled);
        if (gv_sleep_is_for_lock(&labelled) || gv_sleep_is_stop(&labelled))
            return true;
        task = sleep->asked == sleep->wakeup.task ? sleep->asked : NULL;
    }
    return false;
}

/* Whether that holds of its waker for most of a sleep. A few moments are tried. */
static bool waker_was_at_work(struct gv_history *history, const struct gv_sleep *sleep)
{
    if (!sleep->wakeup.task || sleep->wakeup.time <= sleep->from)
        return false;
    uint64_t length = sleep->wakeup.time - sleep->from, probes = length < BRIEF ? 1 : PROBES;
    uint64_t at_work = 0;
    for (uint64_t i = 1; i <= probes; i++)
        at_work +=
            was_at_work(history, sleep->wakeup.task, sleep->from + length / (probes + 1) * i);
    return 4 * at_work > 3 * probes;
}

/* A futex with a lock's value is one if the thread seldom waits for it, or if its waker was busy.
 */
static bool is_likely_lock(struct marking *marking, const struct gv_sleep *sleep)
{
    const struct gv_sleep_group *habit = gv_sleep_group_of(&marking->habits, sleep);
    size_t all = marking->thread->sleeps.count;
    if (habit->conditions || (sleep->asked && sleep->asked == sleep->wakeup.task))
        return false;
    return (all >= FEW_SLEEPS && 4 * habit->count <= all) || marking->pacing.like ||
           waker_was_at_work(marking->history, sleep);
}

static bool is_held_up(const struct gv_sleep *sleep)
{
    return sleep->uninterruptible || gv_sleep_is_for_lock(sleep) || gv_sleep_is_stop(sleep);
}

/* A client whose server is busy with another's request wakes nobody, so its habit counts too. */
static bool awaits_reply(struct marking *marking, const struct gv_sleep *sleep)
{
    const struct gv_sleep_group *habit = gv_sleep_group_of(&marking->habits, sleep);
    return sleep->wakeup.task && (sleep->asked == sleep->wakeup.task ||
                                  (habit->count >= FEW_SLEEPS && 2 * habit->asked > habit->count));
}

static bool is_rest_without_period(struct marking *marking, const struct gv_sleep *sleep)
{
    if (is_held_up(sleep))
        return false;
    return !((sleep->blocker == GV_BLOCKER_FULL || awaits_reply(marking, sleep)) &&
             waker_was_at_work(marking->history, sleep));
}

/* Whether it is where the thread waits for its period, though something else may have ended it. */
static bool is_in_pacing_place(struct marking *marking, const struct gv_sleep *sleep)
{
    const struct gv_pacing *pacing = &marking->pacing;
    const struct gv_sleep *like = pacing->like;
    if (sleep->place != like->place || sleep->uninterruptible != like->uninterruptible ||
        (pacing->one_futex && sleep->from != sleep->wakeup.time &&
         gv_futex_object(sleep->futex) != gv_futex_object(like->futex)))
        return false;
    /* Where no stack tells, a sleep that has only just begun is taken for the usual one. */
    if (!sleep->place && !sleep->wakeup.time)
        return !gv_period_is_slept_through(marking->now - GV_MIN(sleep->from, marking->now),
                                           pacing->period);
    /* A timer whose start was not seen, and a wakeup that was not. */
    if (sleep->wakeup.time && (sleep->wakeup.waker == GV_WAKER_UNSEEN ||
                               (sleep->wakeup.waker == GV_WAKER_TIMER && !sleep->wakeup.due)))
        return true;
    if (!sleep->place || (sleep->wakeup.due && like->wakeup.due))
        return false;
    return 2 * gv_sleep_group_of(&pacing->groups, sleep)->count < pacing->count ||
           is_rest_without_period(marking, sleep);
}

/* The futex or the waker has changed, and the pace has not. */
static bool is_on_the_beat(struct marking *marking, const struct gv_sleep *sleep, uint64_t last_due)
{
    const struct gv_sleep *like = marking->pacing.like;
    uint64_t due = gv_sleep_due(marking->history, sleep);
    return last_due && sleep->place && sleep->place == like->place &&
           sleep->blocker == like->blocker && sleep->wakeup.waker == like->wakeup.waker &&
           sleep->wakeup.absolute == like->wakeup.absolute && due > last_due &&
           gv_period_is_near(due - last_due, marking->pacing.period);
}

/* Whether the thread that sets the pace has slept anew within the last two periods. */
static bool pacer_goes_on(const struct marking *marking, uint64_t time)
{
    const struct gv_pacing *pacing = &marking->pacing;
    const struct gv_thread_history *pacer =
        gv_history_thread(marking->history, pacing->like->wakeup.task);
    const struct gv_sleep *last = pacer && !pacing->timed ? gv_sleep_at(pacer, time) : NULL;
    return last && last->from + 2 * pacing->period > time;
}

/*
 * Whether a periodic thread has run out of work, as a server whose client has left. It then waits
 * somewhere else for longer than its period, and nobody is doing anything for it.
 */
static bool has_left_its_pace(struct marking *marking, const struct gv_sleep *sleep)
{
    const struct gv_pacing *pacing = &marking->pacing;
    uint64_t end = sleep->wakeup.time ?: marking->now;
    if (marking->expected.periodic || is_held_up(sleep) || sleep->blocker == GV_BLOCKER_FULL)
        return false;
    bool in_every_cycle = 4 * gv_sleep_group_of(&marking->habits, sleep)->count >= pacing->count;
    /* It has a second pace, as a language's runtime may. While its work piles up, that is a
     * loop of retries. */
    if (sleep->wakeup.waker == GV_WAKER_TIMER)
        return in_every_cycle && sleep->place && sleep->place != pacing->like->place &&
               !sleep->futex && !pacer_goes_on(marking, sleep->from);
    return end >= sleep->from + pacing->period &&
           !(in_every_cycle && sleep->place && pacing->timed) &&
           !(sleep->asked && sleep->asked == sleep->wakeup.task) &&
           !waker_was_at_work(marking->history, sleep);
}

static void mark(struct marking *marking)
{
    const struct gv_pacing *pacing = &marking->pacing;
    uint64_t last_due = 0;
    GV_EACH (sleep, &marking->thread->sleeps) {
        bool may_pace = pacing->like && gv_sleep_may_pace(sleep);
        sleep->paces =
            may_pace && (gv_sleep_group_of(&pacing->groups, sleep)->like == pacing->like ||
                         is_on_the_beat(marking, sleep, last_due));
        last_due = sleep->paces ? gv_sleep_due(marking->history, sleep) : last_due;
        bool in_place = pacing->like && !sleep->wakeup.overdue && !gv_sleep_is_for_lock(sleep) &&
                        !gv_sleep_is_stop(sleep) &&
                        (sleep->blocker != GV_BLOCKER_FUTEX || pacing->one_futex ||
                         pacing->like->blocker == GV_BLOCKER_FUTEX) &&
                        is_in_pacing_place(marking, sleep);
        if (sleep->blocker == GV_BLOCKER_FUTEX && !sleep->paces && !in_place &&
            is_likely_lock(marking, sleep))
            sleep->blocker = GV_BLOCKER_USER_LOCK;
        sleep->rest = pacing->like ? sleep->paces || in_place || has_left_its_pace(marking, sleep)
                                   : is_rest_without_period(marking, sleep);
    }
}

struct gv_rhythm gv_rests_mark(struct gv_history *history, const struct gv_task *task,
                               struct gv_expectation expected, uint64_t now)
{
    struct marking marking = {history, gv_history_thread(history, task), expected, now};
    if (!marking.thread)
        return (struct gv_rhythm){0};
    marking.thread->marked = history->search;
    GV_EACH (sleep, &marking.thread->sleeps)
        label(history, sleep);
    gv_sleep_groups_make(&marking.habits, marking.thread, GV_BY_FUTEX);
    gv_pacing_find(&marking.pacing, history, marking.thread, expected);
    mark(&marking);
    marking.thread->firm_period = marking.pacing.firm ? marking.pacing.period : 0;
    gv_sleep_groups_clear(&marking.habits);
    gv_sleep_groups_clear(&marking.pacing.groups);
    return (struct gv_rhythm){marking.pacing.period, marking.pacing.firm};
}
