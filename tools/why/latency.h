/*
 * Each thread's wakeup latency as a budget judges it. It runs until the thread has a CPU, from the
 * wakeup or, if a timer woke the thread, from when that was due after its slack. Beside the
 * latencies that were seen, it keeps the worst that missing events could hide.
 */
#pragma once

#include "tools/analysis/histogram.h"
#include "tools/model/selection.h"

struct gv_history;

struct gv_thread_latency {
    struct gv_histogram seen;
    /* For each stretch in which events of the thread are missing: the longest latency it could
     * hold. */
    struct gv_histogram hidden;
    uint64_t unseen_run_ns; /* how long it could have run in those stretches */

    /* Of its sleeps that a timer ended or may have, each with the wait that followed. */
    uint64_t timed_sleeps;
    uint64_t timed_ns;
    uint64_t longest_undated; /* of those whose timer's due time was not seen */
};

/* Set `selection`, whose time and CPUs count, and leave the rest zeroes. */
struct gv_latency_table {
    const struct gv_selection *selection;
    GV_VECTOR(struct gv_thread_latency) threads; /* by a task's index, as far as there are any */
};

void gv_latency_table_clear(struct gv_latency_table *table);

/* Takes in what ended in the history after `after` and by `until`. */
void gv_latency_table_update(struct gv_latency_table *table, struct gv_history *history,
                             uint64_t after, uint64_t until);

/* When the latency that a wait ends began, or 0 if no wakeup or timer began one. */
uint64_t gv_latency_start(struct gv_history *history, const struct gv_wait *wait);

/* How late a timer whose due time was not seen could have been, going by the thread's other sleeps.
 */
uint64_t gv_latency_of_undated_timer(const struct gv_thread_latency *thread);
