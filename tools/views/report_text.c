#include "tools/views/report_text.h"

#include "tools/views/histogram_text.h"
#include "tools/views/ledger_output.h"

enum {
    GAPS_SHOWN = 10,
};

static void add_id(struct gv_table *table, const struct gv_task *task, bool process)
{
    if (process && !task->process)
        gv_table_cell(table, "-");
    else
        gv_table_cell(table, "%s%d", task->outside ? "^" : "",
                      process ? task->process->pid : task->tid);
}

static void add_name(struct gv_table *table, const struct gv_task *task)
{
    const char *comm = gv_task_comm(task, UINT64_MAX);
    gv_table_cell(table, "%s", *comm ? comm : "?");
}

static void print_cpus(const struct gv_report *report)
{
    static const struct gv_table_column columns[] = {
        {"CPU"}, {"Busy"}, {"Share"}, {"Idle"}, {"Unknown"}, {"Switches"}, {"Samples"}, {0}};
    gv_print_heading("CPUs");
    GV_TABLE (table, columns)
        GV_EACH (cpu, &report->cpus) {
            gv_table_cell(&table, "%u", cpu->cpu);
            gv_table_time(&table, cpu->busy.run_ns);
            gv_table_share(&table, cpu->busy.run_ns, report->to - report->from);
            gv_table_time(&table, cpu->idle_ns);
            gv_table_time(&table, cpu->unknown_ns);
            gv_table_count(&table, gv_usage_switches(&cpu->busy));
            gv_table_count(&table, cpu->busy.samples);
        }
    if (report->broken_chains)
        printf("The kernel's chain of switches broke %s times; the time around each is unknown.\n",
               gv_format_count(report->broken_chains).text);
}

static void print_processes(const struct gv_report *report, const struct gv_process *command,
                            size_t limit)
{
    static const struct gv_table_column columns[] = {{"PID"},       {"Name", true}, {"Threads"},
                                                     {"Run"},       {"Share"},      {"Waits"},
                                                     {"Preempted"}, {"Samples"},    {0}};
    gv_print_heading("Processes");
    GV_TABLE (table, columns)
        for (size_t i = 0; i < GV_MIN(report->processes.count, limit); i++) {
            const struct gv_process_row *row = &report->processes.items[i];
            add_id(&table, row->task, true);
            if (command && row->task->process == command)
                gv_table_cell(&table, "%s (command)", gv_task_comm(row->task, UINT64_MAX));
            else
                add_name(&table, row->task);
            gv_table_count(&table, row->threads);
            gv_table_time(&table, row->usage.run_ns);
            gv_table_share(&table, row->usage.run_ns, report->to - report->from);
            gv_table_count(&table, row->usage.voluntary);
            gv_table_count(&table, row->usage.involuntary);
            gv_table_count(&table, row->usage.samples);
        }
    gv_print_rest(report->processes.count, limit);
}

static void add_cpus(struct gv_table *table, const struct gv_thread_row *row)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset cpus = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer list = {0};
    GV_EACH (cpu, &row->cpus)
        gv_cpuset_add(&cpus, cpu->cpu);
    gv_cpuset_format(&cpus, &list);
    gv_table_cell(table, "%s", list.size ? (const char *)list.data : "-");
}

static void print_threads(const struct gv_report *report, size_t limit)
{
    static const struct gv_table_column columns[] = {{"PID"},     {"TID"},        {"Name", true},
                                                     {"Run"},     {"Waits"},      {"Preempted"},
                                                     {"Samples"}, {"CPUs", true}, {0}};
    bool any_outside = false;
    gv_print_heading("Threads");
    GV_TABLE (table, columns)
        for (size_t i = 0; i < GV_MIN(report->threads.count, limit); i++) {
            const struct gv_thread_row *row = &report->threads.items[i];
            any_outside |= row->task->outside;
            add_id(&table, row->task, true);
            add_id(&table, row->task, false);
            add_name(&table, row->task);
            gv_table_time(&table, row->usage.run_ns);
            gv_table_count(&table, row->usage.voluntary);
            gv_table_count(&table, row->usage.involuntary);
            gv_table_count(&table, row->usage.samples);
            add_cpus(&table, row);
        }
    gv_print_rest(report->threads.count, limit);
    if (any_outside)
        puts("^ marks the outermost id of a thread outside gaviald's PID namespace.");
}

static void print_states(const struct gv_report *report, size_t limit)
{
    static const struct gv_table_column columns[] = {
        {"TID"},      {"Name", true}, {"Running"}, {"Runnable"},
        {"Sleeping"}, {"Uninterr."},  {"Unknown"}, {0}};
    gv_print_heading("States");
    GV_TABLE (table, columns)
        for (size_t i = 0; i < GV_MIN(report->threads.count, limit); i++) {
            const struct gv_thread_row *row = &report->threads.items[i];
            add_id(&table, row->task, false);
            add_name(&table, row->task);
            for (int state = GV_THREAD_RUNNING; state < GV_THREAD_STATES; state++)
                gv_table_time(&table, row->state_ns[state]);
            gv_table_time(&table, row->state_ns[GV_THREAD_UNKNOWN]);
        }
    gv_print_rest(report->threads.count, limit);
    if (!report->has_wakeups)
        puts("Sleeping includes the wait for a CPU after it; record with --wakeups for latency.");
}

static int compare_latency(const void *left, const void *right)
{
    const struct gv_thread_row *const *a = left, *const *b = right;
    return GV_COMPARE((*b)->latency->max, (*a)->latency->max) ?: GV_COMPARE(*a, *b);
}

static void print_latency(const struct gv_report *report, size_t limit)
{
    static const struct gv_table_column columns[] = {{"TID"}, {"Name", true}, {"Wakeups"}, {"p50"},
                                                     {"p99"}, {"p99.9"},      {"Max"},     {0}};
    if (!report->latency.count)
        return;
    GV_VECTOR(const struct gv_thread_row *) rows = {0};
    GV_EACH (row, &report->threads)
        if (row->latency->count)
            GV_PUSH(&rows, row);
    GV_SORT(&rows, compare_latency);
    size_t count = rows.count;
    gv_print_heading("Wakeup latency");
    GV_TABLE (table, columns)
        for (size_t i = 0; i < GV_MIN(count, limit); i++) {
            const struct gv_histogram *latency = rows.items[i]->latency;
            add_id(&table, rows.items[i]->task, false);
            add_name(&table, rows.items[i]->task);
            gv_table_count(&table, latency->count);
            gv_table_time(&table, gv_histogram_percentile(latency, 500));
            gv_table_time(&table, gv_histogram_percentile(latency, 990));
            gv_table_time(&table, gv_histogram_percentile(latency, 999));
            gv_table_longest(&table, latency);
        }
    GV_RELEASE(&rows);
    gv_print_rest(count, limit);
    gv_print_unfinished(report->latency.unfinished);
    gv_print_heading("Wakeup latency of all these threads");
    gv_print_octaves(&report->latency, "Wakeups");
}

void gv_print_report(const struct gv_reading *reading, const struct gv_report *report, size_t limit)
{
    const char *board = reading->source->model.summary->hostname;
    gv_print_line("%s%s%s, from %s", gv_format_time(report->to - report->from).text,
                  *board ? " on " : "", board, gv_format_timestamp(report->from).text);
    print_cpus(report);
    if (report->threads.count) {
        print_processes(report, gv_model_command(&reading->source->model), limit);
        print_threads(report, limit);
    } else {
        puts(reading->ledger.gaps.count ? "\nNo thread was seen in what was selected."
                                        : "\nNo thread ran in what was selected.");
    }
    if (report->threads.count && gv_model_has_switches(&reading->source->model)) {
        print_states(report, limit);
        print_latency(report, limit);
    }
    gv_print_ledger(reading, false, GAPS_SHOWN);
}
