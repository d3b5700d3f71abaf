/* Turns the sums of stat.c into results. */
#include "tools/analysis/stat.h"

static uint64_t scale(uint64_t count, uint64_t whole, uint64_t part)
{
    if (part >= whole || !part)
        return count;
    double scaled = (double)count * (double)whole / (double)part + 0.5;
    return scaled < (double)INT64_MAX ? (uint64_t)scaled : INT64_MAX;
}

/* Each part is scaled by its own times. Those that never ran are guessed from the rest. */
struct summing {
    struct gv_stat_value value;
    uint64_t represented; /* the time enabled of the parts that ran */
};

static void sum_in(struct summing *sum, const struct gv_counter_total *part)
{
    sum->value.value += scale(part->value, part->enabled, part->running);
    sum->value.count += part->value;
    sum->value.time_enabled += part->enabled;
    sum->value.time_running += part->running;
    sum->represented += part->running ? part->enabled : 0;
}

static struct gv_stat_value sum_up(const struct gv_stat *stat, size_t counter, struct summing sum)
{
    struct gv_stat_value value = sum.value;
    const Gv__Problem *problem = gv_stat_counter(stat, counter)->problem;
    value.value = scale(value.value, value.time_enabled, sum.represented);
    if (problem)
        value.error = problem->cause;
    else if (!value.error && value.time_enabled && !value.time_running)
        value.error = "it never had a turn on its PMU";
    return value;
}

struct gv_stat_value gv_stat_of_cpu(const struct gv_stat *stat, enum gv_stat_span span,
                                    uint32_t cpu, size_t counter)
{
    struct summing sum = {0};
    bool anywhere = false;
    size_t end = cpu == GV_NO_CPU ? stat->cpus.count : GV_MIN(stat->cpus.count, (size_t)cpu + 1);
    for (size_t number = cpu == GV_NO_CPU ? 0 : cpu; number < end; number++) {
        const struct gv_stat_cell *cells = stat->cpus.items[number].cells;
        if (!cells || cells[counter].state == GV_COUNTER_ABSENT)
            continue;
        anywhere = true;
        sum_in(&sum, &cells[counter].sums[span]);
        if (cells[counter].state == GV_COUNTER_UNREAD)
            sum.value.error = "it could not be read";
    }
    if (!anywhere)
        sum.value.error = "it was not counted there";
    else if (stat->to == stat->from[span] && span == GV_STAT_TOTAL && !sum.value.time_enabled)
        sum.value.error = "there is no reading in that time";
    return sum_up(stat, counter, sum);
}

struct gv_stat_value gv_stat_of_thread(const struct gv_stat *stat, enum gv_stat_span span,
                                       const struct gv_stat_thread *thread, size_t counter)
{
    struct summing sum = {.value.error = gv_stat_of_cpu(stat, span, GV_NO_CPU, counter).error};
    sum_in(&sum, &thread->cells[counter].sums[span]);
    return sum_up(stat, counter, sum);
}

bool gv_stat_has_thread(const struct gv_stat *stat, enum gv_stat_span span,
                        const struct gv_stat_thread *thread)
{
    for (size_t i = 0; i < stat->count; i++)
        if (thread->cells[i].sums[span].enabled)
            return true;
    return false;
}

struct order {
    size_t counter;
    enum gv_stat_span span;
};

static int by_count(const void *left, const void *right, void *context)
{
    const struct gv_stat_thread *a = *(void *const *)left, *b = *(void *const *)right;
    const struct order *order = context;
    return GV_COMPARE(b->cells[order->counter].sums[order->span].value,
                      a->cells[order->counter].sums[order->span].value)
               ?: GV_COMPARE(a->task ? a->task->index : UINT32_MAX,
                             b->task ? b->task->index : UINT32_MAX);
}

void gv_stat_sort(struct gv_stat *stat, enum gv_stat_span span)
{
    struct order order = {0, span};
    while (order.counter + 1 < stat->count && gv_stat_counter(stat, order.counter)->problem)
        order.counter++;
    if (stat->threads.count)
        qsort_r(stat->threads.items, stat->threads.count, GV_ITEM_SIZE(&stat->threads), by_count,
                &order);
}
