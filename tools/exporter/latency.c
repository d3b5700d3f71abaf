#include "tools/exporter/latency.h"

#include "common/clock.h"
#include "protocol/name_match.h"

void gv_latencies_clear(struct gv_latencies *latencies)
{
    GV_RELEASE(&latencies->histograms);
    GV_RELEASE(&latencies->matches);
}

struct gv_latency_histogram gv_latency_histogram_find(struct gv_series_table *table,
                                                      const struct gv_board *board,
                                                      enum gv_metric metric,
                                                      enum gv_metric unfinished, const char *label,
                                                      const char *value)
{
    struct gv_latency_histogram histogram;
    for (size_t i = 0; i <= board->buckets.count; i++) {
        char bound[32] = "+Inf";
        if (i < board->buckets.count)
            snprintf(bound, sizeof(bound), "%.15g", (double)board->buckets.items[i] / GV_SECOND);
        histogram.buckets[i] = gv_series_find(table, metric, "_bucket",
                                              (const char *[]){label, value, "le", bound, NULL});
    }
    const char *const labels[] = {label, value, NULL};
    histogram.sum = gv_series_find(table, metric, "_sum", labels);
    histogram.count = gv_series_find(table, metric, "_count", labels);
    histogram.unfinished = gv_series_find(table, unfinished, "", labels);
    return histogram;
}

void gv_latency_histogram_add(const struct gv_latency_histogram *histogram,
                              const struct gv_board *board, uint64_t ns)
{
    *histogram->sum += (double)ns;
    *histogram->count += 1;
    *histogram->buckets[board->buckets.count] += 1;
    for (size_t i = board->buckets.count; i-- && ns <= board->buckets.items[i];)
        *histogram->buckets[i] += 1;
}

void gv_latencies_init(struct gv_latencies *latencies, const struct gv_board *board,
                       const struct gv_model *model, struct gv_series_table *table)
{
    *latencies = (struct gv_latencies){.board = board, .model = model};
    GV_EACH (glob, &board->threads)
        GV_PUSH(&latencies->histograms,
                gv_latency_histogram_find(table, board, GV_METRIC_LATENCY,
                                          GV_METRIC_UNFINISHED_WAIT, "thread", *glob));
}

static void observe(const struct gv_latencies *latencies,
                    const struct gv_latency_histogram *histogram, const struct gv_wait *wait)
{
    const struct gv_board *board = latencies->board;
    uint64_t latency = wait->to - wait->from, last_bound = GV_LAST(&board->buckets);
    if (wait->unfinished)
        *histogram->unfinished = GV_MAX(*histogram->unfinished, (double)latency);
    if (latencies->counted_to > wait->from + last_bound) {
        *histogram->sum += (double)(wait->to - GV_MIN(latencies->counted_to, wait->to));
        return;
    }
    /* Its bucket is not known yet. */
    if (wait->unfinished && latency <= last_bound && !latencies->model->finished)
        return;
    gv_latency_histogram_add(histogram, board, latency);
}

void gv_latencies_add(struct gv_latencies *latencies, const struct gv_wait *wait)
{
    if (wait->preempted || !latencies->histograms.count)
        return;
    GV_EXTEND(&latencies->matches, (size_t)wait->task->index + 1);
    const struct gv_board *board = latencies->board;
    struct gv_latency_match *match = &latencies->matches.items[wait->task->index];
    const char *comm = gv_task_comm(wait->task, wait->to);
    if (match->comm != comm) {
        *match = (struct gv_latency_match){comm};
        for (size_t i = 0; i < board->threads.count; i++)
            match->globs |= (uint32_t)gv_thread_name_matches(board->threads.items[i], comm) << i;
    }
    for (uint32_t left = match->globs; left; left &= left - 1)
        observe(latencies, &latencies->histograms.items[__builtin_ctz(left)], wait);
}

void gv_latencies_update(struct gv_latencies *latencies, struct gv_query *query)
{
    if (!latencies->histograms.count || query->horizon <= latencies->counted_to)
        return;
    GV_EACH (histogram, &latencies->histograms)
        *histogram->unfinished = 0;
    gv_states_tell_unfinished(&query->states, query->horizon, &query->to);
    latencies->counted_to = query->horizon;
}
