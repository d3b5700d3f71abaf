#include "tools/why/latency.h"

#include "tools/why/history.h"

void gv_latency_table_clear(struct gv_latency_table *table)
{
    GV_EACH (thread, &table->threads) {
        gv_histogram_clear(&thread->seen);
        gv_histogram_clear(&thread->hidden);
    }
    GV_RELEASE(&table->threads);
}

static bool came_during(const struct gv_wakeup *wakeup, const struct gv_wait *wait)
{
    return wakeup->time >= wait->from && wakeup->time <= wait->to;
}

/* The sleep whose wakeup came as a wait began, or during it; or NULL. */
static const struct gv_sleep *sleep_before(const struct gv_thread_history *thread,
                                           const struct gv_wait *wait)
{
    const struct gv_sleep *sleep = gv_sleep_at(thread, wait->to - 1);
    return sleep && came_during(&sleep->wakeup, wait) ? sleep : NULL;
}

uint64_t gv_latency_start(struct gv_history *history, const struct gv_wait *wait)
{
    const struct gv_thread_history *thread = gv_history_thread(history, wait->task);
    const struct gv_sleep *sleep = thread ? sleep_before(thread, wait) : NULL;
    /* A thread can be preempted after it has set its timer, and before it has gone to sleep. */
    const struct gv_wakeup *wakeup = sleep                                         ? &sleep->wakeup
                                     : thread && came_during(&thread->early, wait) ? &thread->early
                                                                                   : NULL;
    if (!wakeup || !wakeup->due)
        return wait->preempted ? 0 : wait->from;
    uint64_t left_cpu = sleep && !wait->preempted ? sleep->from : wait->from;
    return GV_MAX(GV_MIN(wakeup->latest, wakeup->time), left_cpu);
}

uint64_t gv_latency_of_undated_timer(const struct gv_thread_latency *thread)
{
    uint64_t usual = thread->timed_ns / GV_MAX(thread->timed_sleeps, 1);
    return thread->longest_undated - GV_MIN(usual, thread->longest_undated);
}

static bool is_selected(const struct gv_latency_table *table, uint64_t from, uint64_t to)
{
    return from < table->selection->to && to >= table->selection->from;
}

static void add_timed_sleep(struct gv_thread_latency *latency, const struct gv_sleep *sleep,
                            const struct gv_wait *wait)
{
    const struct gv_wakeup *wakeup = &sleep->wakeup;
    if (sleep->before_capture || (wakeup->waker != GV_WAKER_TIMER && !wakeup->maybe_timer))
        return;
    latency->timed_sleeps++;
    latency->timed_ns += wait->to - sleep->from;
    if (!wakeup->due)
        latency->longest_undated = GV_MAX(latency->longest_undated, wait->to - sleep->from);
}

static void add_wait(struct gv_latency_table *table, struct gv_history *history,
                     const struct gv_wait *wait)
{
    struct gv_wait latency = *wait;
    latency.from = gv_latency_start(history, wait);
    const struct gv_thread_history *thread = gv_history_thread(history, wait->task);
    if (!thread || !latency.from || !is_selected(table, latency.from, wait->to) ||
        !gv_selection_has_cpu(table->selection, wait->cpu))
        return;
    struct gv_thread_latency *row = &table->threads.items[wait->task->index];
    const struct gv_sleep *sleep = sleep_before(thread, wait);
    if (sleep)
        add_timed_sleep(row, sleep, wait);
    gv_histogram_add_wait(&row->seen, &latency);
}

/* The earliest that a latency which goes on into an unknown stretch could have begun. */
static uint64_t earliest_start(const struct gv_thread_history *thread,
                               const struct gv_stretch *stretch)
{
    const struct gv_stretch *first = stretch;
    while (first > thread->stretches.items &&
           (first[-1].state == GV_THREAD_RUNNABLE || first[-1].state == GV_THREAD_UNKNOWN))
        first--;
    const struct gv_sleep *sleep = gv_sleep_at(thread, first->from);
    if (!sleep || sleep->wakeup.time < first->from)
        return first->from;
    if (sleep->wakeup.due)
        return GV_MAX(GV_MIN(sleep->wakeup.latest, sleep->wakeup.time), sleep->from);
    return sleep->wakeup.unseen ? sleep->from : first->from;
}

/* A thread that was switched in with no wakeup had not run, though it may have waited. */
static bool lacks_only_wakeup(const struct gv_thread_history *thread,
                              const struct gv_stretch *stretch)
{
    const struct gv_sleep *sleep = gv_sleep_at(thread, stretch->from);
    return sleep && sleep->wakeup.time == stretch->to && sleep->wakeup.unseen &&
           gv_sleep_at(thread, stretch->to) == sleep;
}

static void add_unknown(struct gv_thread_latency *row, const struct gv_thread_history *thread,
                        const struct gv_stretch *stretch)
{
    if (!lacks_only_wakeup(thread, stretch))
        row->unseen_run_ns += stretch->to - stretch->from;
    gv_histogram_add(&row->hidden, stretch->to - earliest_start(thread, stretch));
}

void gv_latency_table_update(struct gv_latency_table *table, struct gv_history *history,
                             uint64_t after, uint64_t until)
{
    GV_EXTEND(&table->threads, history->model->tasks.all.count);
    GV_EACH (wait, &history->waits)
        if (wait->to <= until)
            add_wait(table, history, wait);
    for (size_t i = 0; i < history->threads.count; i++) {
        const struct gv_thread_history *thread = &history->threads.items[i];
        GV_EACH_WITHIN (stretch, &thread->stretches, after, until)
            if (stretch->state == GV_THREAD_UNKNOWN && !stretch->gap && stretch->to <= until &&
                is_selected(table, stretch->from, stretch->to))
                add_unknown(&table->threads.items[i], thread, stretch);
    }
}
