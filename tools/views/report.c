/* gavial report. docs/commands.md lists the keys. */
#include "tools/views/histogram_text.h"
#include "tools/views/report_text.h"

#define U64 gv_json_u64

enum {
    ROWS_ON_TERMINAL = 15,
};

struct report_view {
    struct gv_run run;
    size_t limit;
    struct gv_report report;
};

static const struct gv_option options[] = {
    {"limit", 'n', "N", "rows in each table (15 on a terminal; 0 for all)", gv_set_limit,
     offsetof(struct report_view, limit)},
    {0},
};

static int begin(void *state, struct gv_error *error)
{
    struct report_view *view = state;
    const struct gv_source *source = view->run.reading.source;
    if (!gv_model_has_switches(&source->model))
        gv_warn(&view->run.warnings, source->importer->how_to_record_switches,
                "the capture holds no switches, so run times are unknown");
    gv_report_init(&view->report, &view->run.reading.query);
    return 0;
}

static int finish(void *state, struct gv_error *error)
{
    gv_report_finish(&((struct report_view *)state)->report);
    return 0;
}

static json_t *usage(const struct gv_usage *used)
{
    return json_pack("{s:o,s:o,s:o,s:o,s:o}", "run_ns", U64(used->run_ns), "switches",
                     U64(gv_usage_switches(used)), "voluntary", U64(used->voluntary), "involuntary",
                     U64(used->involuntary), "samples", U64(used->samples));
}

static json_t *latency(const struct gv_histogram *histogram)
{
    if (!histogram->count)
        return json_null();
    return json_pack("{s:o,s:o,s:b,s:o,s:o,s:o,s:o,s:o,s:o}", "count", U64(histogram->count),
                     "unfinished", U64(histogram->unfinished), "max_unfinished",
                     gv_histogram_max_is_unfinished(histogram), "total_ns", U64(histogram->sum),
                     "p50_ns", U64(gv_histogram_percentile(histogram, 500)), "p99_ns",
                     U64(gv_histogram_percentile(histogram, 990)), "p999_ns",
                     U64(gv_histogram_percentile(histogram, 999)), "max_ns", U64(histogram->max),
                     "histogram", gv_json_octaves(histogram));
}

static json_t *states(const struct gv_thread_row *thread)
{
    const uint64_t *times = thread->state_ns;
    uint64_t life = 0;
    for (int state = 0; state < GV_THREAD_STATES; state++)
        life += times[state];
    return json_pack("{s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "life_ns", U64(life), "running_ns",
                     U64(times[GV_THREAD_RUNNING]), "runnable_ns", U64(times[GV_THREAD_RUNNABLE]),
                     "sleeping_ns", U64(times[GV_THREAD_SLEEPING]), "uninterruptible_ns",
                     U64(times[GV_THREAD_UNINTERRUPTIBLE]), "unknown_ns",
                     U64(times[GV_THREAD_UNKNOWN]), "latency", latency(thread->latency));
}

static json_t *thread_row(const struct gv_thread_row *thread)
{
    json_t *cpus = json_array();
    GV_EACH (cpu, &thread->cpus)
        cpus = gv_json_append(
            cpus, json_pack("{s:o,s:o}", "cpu", U64(cpu->cpu), "run_ns", U64(cpu->run_ns)));
    json_t *row = gv_json_born_task(thread->task, gv_task_comm(thread->task, UINT64_MAX));
    row = gv_json_set(gv_json_merge(row, usage(&thread->usage)), "cpus", cpus);
    return gv_json_merge(row, states(thread));
}

static json_t *process_row(const struct gv_process_row *process, const struct gv_process *command)
{
    json_t *row = gv_json_task(process->task, gv_task_comm(process->task, UINT64_MAX));
    json_object_del(row, "tid");
    row = gv_json_set(row, "command", json_boolean(command && process->task->process == command));
    return gv_json_merge(gv_json_set(row, "threads", U64(process->threads)),
                         usage(&process->usage));
}

static json_t *cpu_row(const struct gv_cpu_row *cpu)
{
    return json_pack("{s:o,s:o,s:o,s:o,s:o,s:o}", "cpu", U64(cpu->cpu), "busy_ns",
                     U64(cpu->busy.run_ns), "idle_ns", U64(cpu->idle_ns), "unknown_ns",
                     U64(cpu->unknown_ns), "switches", U64(gv_usage_switches(&cpu->busy)),
                     "samples", U64(cpu->busy.samples));
}

static void write_json(void *state, struct gv_json_writer *out)
{
    const struct gv_report *report = &((struct report_view *)state)->report;
    const struct gv_process *command =
        gv_model_command(&((struct report_view *)state)->run.reading.source->model);
    gv_json_put(out, "from", U64(report->from));
    gv_json_put(out, "to", U64(report->to));
    gv_json_put(out, "duration_ns", U64(report->to - report->from));
    GV_JSON_LIST (out, "cpus")
        GV_EACH (cpu, &report->cpus)
            gv_json_put(out, NULL, cpu_row(cpu));
    GV_JSON_LIST (out, "processes")
        GV_EACH (process, &report->processes)
            gv_json_put(out, NULL, process_row(process, command));
    GV_JSON_LIST (out, "threads")
        GV_EACH (thread, &report->threads)
            gv_json_put(out, NULL, thread_row(thread));
    gv_json_put(out, "broken_chains", U64(report->broken_chains));
    gv_json_put(out, "has_wakeups", json_boolean(report->has_wakeups));
    gv_json_put(out, "latency", latency(&report->latency));
}

static void print(void *state)
{
    const struct report_view *view = state;
    gv_print_report(&view->run.reading, &view->report,
                    gv_run_limit(&view->run, view->limit, ROWS_ON_TERMINAL));
}

static void clear(void *state)
{
    gv_report_clear(&((struct report_view *)state)->report);
}

const struct gv_view gv_report_view = {
    .name = "report",
    .summary = "Show which threads ran where, and how long they ran and waited",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial report run.gav\n"
                "  gavial report run.gav --from +2s --to +3s --comm 'audio*'\n"
                "  gavial report my-board -d 5s\n",
    .selects_tasks_last = true,
    .size = sizeof(struct report_view),
    .options = options,
    .begin = begin,
    .finish = finish,
    .write_json = write_json,
    .print = print,
    .clear = clear,
};
