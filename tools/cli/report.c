#include "common/log.h"
#include "tools/cli/histogram_text.h"
#include "tools/cli/reading.h"
#include "tools/cli/table.h"
#include "tools/formats/results_json.h"

enum {
    ROWS_ON_TERMINAL = 15,
    GAPS_SHOWN = 10,
    BAR_WIDTH = 40,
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

static int print_rows(const struct gv_table *table, const char *heading, size_t count, size_t limit,
                      struct gv_error *error)
{
    gv_print_heading(heading);
    if (gv_table_print(table, error) < 0)
        return -1;
    if (count > limit)
        printf("and %s more; --limit 0 shows all\n", gv_format_count(count - limit).text);
    return 0;
}

static int print_cpus(const struct gv_report *report, struct gv_error *error)
{
    static const struct gv_table_column columns[] = {
        {"CPU"}, {"Busy"}, {"Share"}, {"Idle"}, {"Unknown"}, {"Switches"}, {"Samples"}, {0}};
    GV_SCOPED(gv_table_clear) struct gv_table table = {columns};
    GV_EACH (cpu, &report->cpus) {
        gv_table_cell(&table, "%u", cpu->cpu);
        gv_table_time(&table, cpu->busy.run_ns);
        gv_table_share(&table, cpu->busy.run_ns, report->to - report->from);
        gv_table_time(&table, cpu->idle_ns);
        gv_table_time(&table, cpu->unknown_ns);
        gv_table_count(&table, gv_usage_switches(&cpu->busy));
        gv_table_count(&table, cpu->busy.samples);
    }
    if (print_rows(&table, "CPUs", 0, 0, error) < 0)
        return -1;
    if (report->broken_chains)
        printf("The kernel's chain of switches broke %s times; the time around each is unknown.\n",
               gv_format_count(report->broken_chains).text);
    return 0;
}

static int print_processes(const struct gv_report *report, size_t limit, struct gv_error *error)
{
    static const struct gv_table_column columns[] = {{"PID"},       {"Name", true}, {"Threads"},
                                                     {"Run"},       {"Share"},      {"Waits"},
                                                     {"Preempted"}, {"Samples"},    {0}};
    GV_SCOPED(gv_table_clear) struct gv_table table = {columns};
    for (size_t i = 0; i < GV_MIN(report->processes.count, limit); i++) {
        const struct gv_process_row *row = &report->processes.items[i];
        add_id(&table, row->task, true);
        add_name(&table, row->task);
        gv_table_count(&table, row->threads);
        gv_table_time(&table, row->usage.run_ns);
        gv_table_share(&table, row->usage.run_ns, report->to - report->from);
        gv_table_count(&table, row->usage.voluntary);
        gv_table_count(&table, row->usage.involuntary);
        gv_table_count(&table, row->usage.samples);
    }
    return print_rows(&table, "Processes", report->processes.count, limit, error);
}

static void add_cpus(struct gv_table *table, const struct gv_thread_row *row)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset cpus = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer list = {0};
    GV_EACH (cpu, &row->cpus)
        table->failed |= !gv_cpuset_add(&cpus, cpu->cpu);
    gv_cpuset_format(&cpus, &list);
    gv_table_cell(table, "%s", list.size ? (const char *)list.data : "-");
}

static int print_threads(const struct gv_report *report, size_t limit, struct gv_error *error)
{
    static const struct gv_table_column columns[] = {{"PID"},     {"TID"},        {"Name", true},
                                                     {"Run"},     {"Waits"},      {"Preempted"},
                                                     {"Samples"}, {"CPUs", true}, {0}};
    GV_SCOPED(gv_table_clear) struct gv_table table = {columns};
    bool any_outside = false;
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
    if (print_rows(&table, "Threads", report->threads.count, limit, error) < 0)
        return -1;
    if (any_outside)
        puts("^ marks the outermost id of a thread outside gaviald's PID namespace.");
    return 0;
}

static int print_states(const struct gv_report *report, size_t limit, struct gv_error *error)
{
    static const struct gv_table_column columns[] = {
        {"TID"},      {"Name", true}, {"Running"}, {"Runnable"},
        {"Sleeping"}, {"Uninterr."},  {"Unknown"}, {0}};
    GV_SCOPED(gv_table_clear) struct gv_table table = {columns};
    for (size_t i = 0; i < GV_MIN(report->threads.count, limit); i++) {
        const struct gv_thread_row *row = &report->threads.items[i];
        add_id(&table, row->task, false);
        add_name(&table, row->task);
        for (int state = GV_THREAD_RUNNING; state < GV_THREAD_STATES; state++)
            gv_table_time(&table, row->state_ns[state]);
        gv_table_time(&table, row->state_ns[GV_THREAD_UNKNOWN]);
    }
    if (print_rows(&table, "States", report->threads.count, limit, error) < 0)
        return -1;
    if (!report->has_wakeups)
        puts("Sleeping includes the wait for a CPU after it; record with --wakeups for latency.");
    return 0;
}

static int print_histogram(const struct gv_histogram *histogram, struct gv_error *error)
{
    static const char bar[BAR_WIDTH + 1] = "########################################";
    static const struct gv_table_column columns[] = {
        {"From"}, {"Below"}, {"Wakeups"}, {"", true}, {0}};
    GV_SCOPED(gv_table_clear) struct gv_table table = {columns};
    uint64_t most = 1;
    for (struct gv_octave octave = {0}; gv_histogram_next_octave(histogram, &octave);)
        most = GV_MAX(most, octave.count);
    for (struct gv_octave octave = {0}; gv_histogram_next_octave(histogram, &octave);) {
        gv_table_time(&table, octave.from);
        gv_table_time(&table, octave.to);
        gv_table_count(&table, octave.count);
        gv_table_cell(&table, "%.*s", (int)((octave.count * BAR_WIDTH + most - 1) / most), bar);
    }
    return print_rows(&table, "Wakeup latency of all these threads", 0, 0, error);
}

static int compare_latency(const void *left, const void *right)
{
    const struct gv_thread_row *const *a = left, *const *b = right;
    return GV_COMPARE((*b)->latency->max, (*a)->latency->max) ?: GV_COMPARE(*a, *b);
}

static int print_latency(const struct gv_report *report, size_t limit, struct gv_error *error)
{
    static const struct gv_table_column columns[] = {{"TID"}, {"Name", true}, {"Wakeups"}, {"p50"},
                                                     {"p99"}, {"p99.9"},      {"Max"},     {0}};
    if (!report->latency.count)
        return 0;
    GV_SCOPED(gv_table_clear) struct gv_table table = {columns};
    GV_VECTOR(const struct gv_thread_row *) rows = {0};
    GV_EACH (row, &report->threads)
        table.failed |= row->latency->count && !GV_PUSH(&rows, row);
    GV_SORT(&rows, compare_latency);
    size_t count = rows.count;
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
    if (print_rows(&table, "Wakeup latency", count, limit, error) < 0)
        return -1;
    gv_print_unfinished(report->latency.unfinished);
    return print_histogram(&report->latency, error);
}

static int print_report(const struct gv_reading *reading, const struct gv_report *report,
                        size_t limit, struct gv_error *error)
{
    gv_print_line("%s on %s, from %s", gv_format_time(report->to - report->from).text,
                  reading->source->model.summary->hostname, gv_format_timestamp(report->from).text);
    if (print_cpus(report, error) < 0)
        return -1;
    if (!report->threads.count)
        puts("\nNo thread ran in what was selected.");
    else if (print_processes(report, limit, error) < 0 || print_threads(report, limit, error) < 0)
        return -1;
    if (report->threads.count && gv_model_has_switches(&reading->source->model) &&
        (print_states(report, limit, error) < 0 || print_latency(report, limit, error) < 0))
        return -1;
    return gv_reading_print_ledger(reading, false, GAPS_SHOWN, error);
}

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"limit", 'n', "N", "rows in each table (15 on a terminal; 0 for all)", gv_set_limit, 0},
        {0},
    };
    size_t limit = isatty(STDOUT_FILENO) ? ROWS_ON_TERMINAL : SIZE_MAX;
    GV_SCOPED(gv_reading_clear) struct gv_reading reading;
    int result =
        gv_reading_parse(&reading, command, argv, (struct gv_option_group){options, &limit}, error);
    if (result <= 0)
        return result;
    if (gv_reading_open(&reading, error) < 0)
        return -1;

    struct gv_model *model = &reading.source->model;
    if (!gv_model_has_switches(model))
        gv_log_problem(GV_LOG_WARNING, "the capture holds no switches, so run times are unknown",
                       reading.source->importer->how_to_record_switches);
    GV_SCOPED(gv_report_clear) struct gv_report report;
    gv_report_init(&report, &reading.query);
    if (gv_query_run(&reading.query, error) < 0 || gv_reading_finish(&reading, error) < 0)
        return -1;
    gv_report_finish(&report);
    if (!reading.json)
        return print_report(&reading, &report, limit, error);
    return gv_json_write(
        stdout,
        gv_json_merge(gv_json_report_with_states(&report), gv_json_ledger(model, &reading.ledger)),
        JSON_INDENT(2), error);
}

const struct gv_command gv_report_command = {
    .name = "report",
    .summary = "Show which threads ran where, and how long they ran and waited",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial report run.gav\n"
                "  gavial report run.gav --from +2s --to +3s --comm 'audio*'\n"
                "  gavial report my-board -d 5s\n",
    .run = run,
};
