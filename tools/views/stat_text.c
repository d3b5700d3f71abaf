#include "tools/views/stat_text.h"

#include "common/clock.h"
#include "common/text.h"
#include "common/units.h"
#include "tools/formats/table.h"

enum {
    /* Intervals are printed as they come, so their columns cannot fit their values. */
    INTERVAL_COLUMN = 11,
    NAME_COLUMN = 24,
    COUNTERS_IN_BAND = 5,
};

static bool is_time(const Gv__Counter *counter)
{
    return !strcmp(counter->unit, "ns") && !counter->scale;
}

static struct gv_label format_value(const Gv__Counter *counter, const struct gv_stat_value *value)
{
    struct gv_label label = {"-"};
    const char *mark = gv_stat_is_scaled(value) ? "~" : "";
    if (value->error)
        return label;
    if (is_time(counter))
        snprintf(label.text, sizeof(label.text), "%s%s", mark, gv_format_time(value->value).text);
    else if (counter->scale || *counter->unit)
        snprintf(label.text, sizeof(label.text), "%s%.2f %s", mark,
                 (double)value->value * (counter->scale ?: 1), counter->unit);
    else
        snprintf(label.text, sizeof(label.text), "%s%s", mark, gv_format_count(value->value).text);
    return label;
}

static void add_rate(struct gv_table *table, const Gv__Counter *counter, uint64_t value,
                     uint64_t duration)
{
    double rate = duration ? (double)value * (counter->scale ?: 1) / (double)duration : 0;
    if (is_time(counter))
        gv_table_cell(table, "%.3f CPUs", rate);
    else if ((rate *= (double)GV_SECOND) < 1000 || rate > (double)INT64_MAX)
        gv_table_cell(table, "%.1f/s", rate);
    else
        gv_table_cell(table, "%s/s", gv_format_count((uint64_t)rate).text);
}

uint64_t gv_stat_counted_time(const struct gv_stat *stat)
{
    uint64_t from = stat->from[GV_STAT_TOTAL], time = stat->to - from;
    GV_EACH (gap, &stat->model->gaps) {
        uint64_t start = GV_MAX((*gap)->from, from), end = GV_MIN((*gap)->to, stat->to);
        if ((*gap)->reason == GV__GAP__REASON__PAUSED && start < end)
            time -= GV_MIN(end - start, time);
    }
    return time;
}

void gv_stat_print_counters(const struct gv_stat *stat)
{
    static const struct gv_table_column columns[] = {{"Counter", true}, {"Value"},   {"Rate"},
                                                     {"Enabled"},       {"Running"}, {0}};
    uint64_t duration = gv_stat_counted_time(stat);
    GV_TABLE (table, columns)
        for (size_t i = 0; i < stat->count; i++) {
            const Gv__Counter *counter = gv_stat_counter(stat, i);
            struct gv_stat_value value = gv_stat_of_cpu(stat, GV_STAT_TOTAL, GV_NO_CPU, i);
            gv_table_cell(&table, "%s%s%s", counter->name, *counter->filter ? " if " : "",
                          counter->filter);
            gv_table_cell(&table, "%s", format_value(counter, &value).text);
            if (value.error) {
                for (size_t column = 2; columns[column].title; column++)
                    gv_table_cell(&table, "-");
                continue;
            }
            add_rate(&table, counter, value.value, duration);
            gv_table_time(&table, value.time_enabled);
            gv_table_time(&table, value.time_running);
        }
}

/* A row of the tables that have a column for each counter. */
struct row {
    char name[96];
    uint32_t cpu;
    const struct gv_stat_thread *thread; /* or NULL */
};

static struct gv_label row_value(const struct gv_stat *stat, enum gv_stat_span span,
                                 const struct row *row, size_t counter)
{
    struct gv_stat_value value = row->thread ? gv_stat_of_thread(stat, span, row->thread, counter)
                                             : gv_stat_of_cpu(stat, span, row->cpu, counter);
    return format_value(gv_stat_counter(stat, counter), &value);
}

/* These give the next row; `*position` starts at 0. */
static bool next_cpu(const struct gv_stat *stat, size_t *position, struct row *row)
{
    while (*position < stat->cpus.count && !stat->cpus.items[*position].cells)
        ++*position;
    *row = (struct row){.cpu = (uint32_t)(*position)++};
    snprintf(row->name, sizeof(row->name), "CPU %u", row->cpu);
    return row->cpu < stat->cpus.count;
}

static bool next_thread(const struct gv_stat *stat, enum gv_stat_span span, size_t *position,
                        struct row *row)
{
    while (*position < stat->threads.count) {
        *row = (struct row){"(unknown)", .thread = stat->threads.items[(*position)++]};
        const struct gv_task *task = row->thread->task;
        if (task)
            snprintf(row->name, sizeof(row->name), "%s %s%d", gv_task_comm(task, UINT64_MAX),
                     task->outside ? "^" : "", task->tid);
        if (gv_stat_has_thread(stat, span, row->thread))
            return true;
    }
    return false;
}

/* A table of the counters from `first` on, as many as fit. */
static void print_band(const struct gv_stat *stat, bool threads, size_t first, size_t limit)
{
    struct gv_table_column columns[COUNTERS_IN_BAND + 2] = {{threads ? "Thread" : "CPU", true}};
    size_t end = GV_MIN(first + COUNTERS_IN_BAND, stat->count), rows = 0;
    char titles[COUNTERS_IN_BAND][64];
    for (size_t i = first; i < end; i++)
        columns[i - first + 1].title =
            gv_text_escape(titles[i - first], sizeof(*titles), gv_stat_counter(stat, i)->name,
                           SIZE_MAX, GV_TEXT_TERMINAL);
    putchar('\n');
    GV_TABLE (table, columns) {
        size_t position = 0;
        rows = 0;
        for (struct row row; threads ? next_thread(stat, GV_STAT_TOTAL, &position, &row)
                                     : next_cpu(stat, &position, &row);) {
            if (rows++ >= limit)
                continue;
            gv_table_cell(&table, "%s", row.name);
            for (size_t i = first; i < end; i++)
                gv_table_cell(&table, "%s", row_value(stat, GV_STAT_TOTAL, &row, i).text);
        }
    }
    if (end == stat->count)
        gv_print_rest(rows, limit);
}

static void print_rows(struct gv_stat *stat, bool threads, size_t limit)
{
    gv_stat_sort(stat, GV_STAT_TOTAL);
    for (size_t first = 0; first < stat->count; first += COUNTERS_IN_BAND)
        print_band(stat, threads, first, limit);
}

static void print_remarks(const struct gv_stat *stat)
{
    bool scaled = false;
    for (size_t i = 0; i < stat->count; i++) {
        struct gv_stat_value value = gv_stat_of_cpu(stat, GV_STAT_TOTAL, GV_NO_CPU, i);
        scaled |= gv_stat_is_scaled(&value);
        if (value.error)
            gv_print_line("- %s: %s", gv_stat_counter(stat, i)->name, value.error);
    }
    if (scaled)
        puts("~ marks an estimate: the counter took turns on its PMU, and is scaled to its time "
             "enabled.");
    if (stat->uncharged_ns)
        printf("The counts of %s of CPU time could not be charged to a thread.\n",
               gv_format_time(stat->uncharged_ns).text);
    uint64_t paused = stat->to - stat->from[GV_STAT_TOTAL] - gv_stat_counted_time(stat);
    if (paused)
        printf("The counters were paused for %s.\n", gv_format_time(paused).text);
}

void gv_stat_print_totals(struct gv_stat *stat, const struct gv_stat_layout *layout)
{
    gv_stat_print_counters(stat);
    if (layout->per_cpu)
        print_rows(stat, false, SIZE_MAX);
    if (stat->options.per_thread)
        print_rows(stat, true, layout->limit);
    print_remarks(stat);
}

/* Without a `row`, it prints the titles. */
static void print_line(const struct gv_stat *stat, const struct gv_stat_layout *layout,
                       const struct row *row)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer line = {0};
    if (row)
        gv_buffer_printf(&line, "%9.3f", (double)(stat->to - stat->model->start_time) / 1e9);
    else
        gv_buffer_printf(&line, "%9s", "Time");
    if (layout->per_cpu || stat->options.per_thread)
        gv_buffer_printf(&line, "  %-*s", stat->options.per_thread ? NAME_COLUMN : INTERVAL_COLUMN,
                         row ? row->name : "Of");
    for (size_t i = 0; i < stat->count; i++) {
        const char *name = gv_stat_counter(stat, i)->name;
        gv_buffer_printf(&line, "  %*s", GV_MAX((int)strlen(name), INTERVAL_COLUMN),
                         row ? row_value(stat, GV_STAT_INTERVAL, row, i).text : name);
    }
    gv_print_line("%s", (const char *)line.data);
}

void gv_stat_print_interval(struct gv_stat *stat, struct gv_stat_layout *layout)
{
    struct row row = {"all", GV_NO_CPU};
    if (!layout->continued)
        print_line(stat, layout, NULL);
    layout->continued = true;
    print_line(stat, layout, &row);
    for (size_t position = 0; layout->per_cpu && next_cpu(stat, &position, &row);)
        print_line(stat, layout, &row);
    gv_stat_sort(stat, GV_STAT_INTERVAL);
    for (size_t position = 0, rows = 0;
         rows++ < layout->limit && next_thread(stat, GV_STAT_INTERVAL, &position, &row);)
        print_line(stat, layout, &row);
}
