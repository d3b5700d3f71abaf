#include "tools/formats/results_json.h"

#include "tools/formats/signals_format.h"
#include "tools/model/dates.h"

#define U64 gv_json_u64
#define TEXT gv_json_text

json_t *gv_json_gap(const struct gv_gap *gap)
{
    return json_pack("{s:o,s:o,s:o,s:s,s:o}", "cpu", gv_json_cpu((uint32_t)gap->cpu), "from",
                     U64(gap->from), "to", U64(gap->to), "reason", gv_gap_reason(gap).text,
                     "detail", TEXT(gap->detail));
}

static json_t *account(const struct gv_ledger_row *row)
{
    return json_pack("{s:o,s:o,s:o,s:o}", "counted",
                     row->has_count ? U64(row->account.counted) : json_null(), "delivered",
                     U64(row->account.delivered), "lost", U64(row->account.lost), "dropped",
                     U64(row->account.dropped));
}

json_t *gv_json_ledger(const struct gv_model *model, const struct gv_ledger_view *ledger)
{
    json_t *events = json_array(), *gaps = json_array();
    size_t next = 0;
    GV_EACH (total, &ledger->totals) {
        json_t *cpus = json_array();
        for (; next < ledger->rows.count && ledger->rows.items[next].type == total->type; next++) {
            const struct gv_ledger_row *row = &ledger->rows.items[next];
            cpus = gv_json_append(
                cpus, gv_json_merge(json_pack("{s:o}", "cpu", U64(row->cpu)), account(row)));
        }
        json_t *event =
            gv_json_merge(json_pack("{s:o}", "name", TEXT(total->type->name)), account(total));
        events = gv_json_append(events, gv_json_set(event, "cpus", cpus));
    }
    GV_EACH (gap, &ledger->gaps)
        gaps = gv_json_append(gaps, gv_json_gap(gap));
    return json_pack("{s:b,s:b,s:b,s:b,s:o,s:o,s:o}", "complete", model->end != NULL, "cut_short",
                     gv_cut_short(model) != NULL, "balanced", ledger->balanced, "lost_derived",
                     model->lost_derived, "ring_lost", U64(ledger->ring_lost), "events", events,
                     "gaps", gaps);
}

static json_t *problem(const Gv__Problem *message)
{
    return message ? gv_json_problem(message->cause, message->cure) : json_null();
}

static json_t *known_id(int32_t id)
{
    return id < 0 ? json_null() : json_integer(id);
}

static json_t *cpu_description(const Gv__Cpu *cpu)
{
    json_t *caches = json_array();
    for (size_t i = 0; i < cpu->n_caches; i++) {
        const Gv__Cache *cache = cpu->caches[i];
        caches = gv_json_append(caches, json_pack("{s:o,s:o,s:o,s:o}", "level", U64(cache->level),
                                                  "type", TEXT(cache->type), "size",
                                                  U64(cache->size), "cpus", TEXT(cache->cpus)));
    }
    return json_pack("{s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "model", TEXT(cpu->model), "package",
                     known_id(cpu->package), "cluster", known_id(cpu->cluster), "core",
                     known_id(cpu->core), "cluster_cpus", TEXT(cpu->cluster_cpus), "capacity",
                     U64(cpu->capacity), "max_khz", U64(cpu->max_khz), "caches", caches);
}

static json_t *board(const struct gv_model *model)
{
    const Gv__Summary *summary = model->summary;
    json_t *cpus = json_array(), *pmus = json_array();
    for (uint32_t number = 0; number < model->cpus.count; number++) {
        const Gv__Cpu *cpu = gv_model_cpu_at(model, number, UINT64_MAX);
        if (!cpu)
            continue;
        bool online = GV_LAST(&model->cpus.items[number].descriptions).cpu->online;
        cpus = gv_json_append(
            cpus, gv_json_merge(json_pack("{s:o,s:b}", "cpu", U64(number), "online", online),
                                cpu_description(cpu)));
    }
    for (size_t i = 0; i < summary->n_pmus; i++)
        pmus = gv_json_append(pmus, json_pack("{s:o,s:o,s:o}", "name", TEXT(summary->pmus[i]->name),
                                              "type", U64(summary->pmus[i]->type), "cpus",
                                              TEXT(summary->pmus[i]->cpus)));
    return json_pack("{s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "hostname",
                     TEXT(summary->hostname), "model", TEXT(summary->board), "kernel",
                     TEXT(summary->kernel), "machine", TEXT(summary->machine), "word_size",
                     U64(model->attrs->kernel_word_size), "page_size", U64(summary->page_size),
                     "memory", U64(summary->memory), "boot_id", TEXT(summary->boot_id), "cpus",
                     cpus, "pmus", pmus);
}

static json_t *command(const struct gv_model *model)
{
    const Gv__Summary *summary = model->summary;
    const Gv__CommandResult *result = model->end ? model->end->command : NULL;
    if (!summary->n_command)
        return json_null();
    json_t *argv = json_array();
    for (size_t i = 0; i < summary->n_command; i++)
        argv =
            gv_json_append(argv, gv_json_bytes(summary->command[i].data, summary->command[i].len));
    return json_pack("{s:o,s:i,s:o,s:o}", "argv", argv, "pid", summary->command_pid, "exit_status",
                     result && !result->signal ? U64(result->exit_status) : json_null(), "signal",
                     result && result->signal ? U64(result->signal) : json_null());
}

static json_t *daemon_cost(const struct gv_model *model)
{
    const Gv__Summary *summary = model->summary;
    const Gv__Cost *cost = &model->cost;
    return json_pack("{s:o,s:i,s:o,s:b,s:o,s:o,s:o,s:o,s:o}", "version",
                     TEXT(summary->daemon_version), "pid", summary->daemon_pid, "word_size",
                     U64(summary->daemon_word_size), "pid_namespace", summary->pid_namespace,
                     "cpu_ns", U64(cost->user_ns + cost->system_ns), "user_ns", U64(cost->user_ns),
                     "system_ns", U64(cost->system_ns), "peak_memory", U64(cost->peak_memory),
                     "rounds", U64(cost->rounds));
}

static const char *scope(const struct gv_model *model)
{
    const Gv__Attrs *attrs = model->attrs;
    if (*attrs->cgroup)
        return "cgroup";
    if (attrs->n_pids && attrs->pids[0] != model->summary->command_pid)
        return "process";
    return attrs->n_pids || attrs->command_only ? "command" : "board";
}

json_t *gv_json_info(const struct gv_model *model, const struct gv_ledger_view *ledger)
{
    const Gv__Summary *summary = model->summary;
    json_t *options = json_array(), *notes = json_array(), *clocks = json_array();
    for (size_t i = 0; i < summary->n_options; i++)
        options =
            gv_json_append(options, json_pack("{s:o,s:o}", "name", TEXT(summary->options[i]->name),
                                              "value", TEXT(summary->options[i]->value)));
    for (size_t i = 0; i < model->attrs->n_notes; i++)
        notes = gv_json_append(notes, problem(model->attrs->notes[i]));
    GV_EACH (moment, &model->clocks)
        clocks = gv_json_append(
            clocks, json_pack("{s:o,s:o,s:o}", "monotonic", U64(moment->monotonic), "boottime",
                              U64(moment->boottime), "realtime", U64(moment->realtime)));
    json_t *info = json_pack(
        "{s:s,s:o,s:o,s:o,s:o,s:o,s:s,s:s,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "stop_reason",
        gv_stop_reason(model).text, "error", problem(model->end ? model->end->problem : NULL),
        "from", U64(model->start_time), "to", U64(model->end_time), "duration_ns",
        U64(model->end_time - model->start_time), "capture_id", U64(summary->capture_id), "mode",
        gv_enum_name(&gv__mode__descriptor, (int)summary->mode).text, "scope", scope(model), "size",
        U64(model->size), "epochs", U64(model->epochs.count), "options", options, "command",
        command(model), "notes", notes, "board", board(model), "daemon", daemon_cost(model),
        "clocks", clocks);
    uint64_t realtime = gv_model_realtime(model, model->start_time);
    info = gv_json_set(info, "realtime", realtime ? U64(realtime) : json_null());
    info = gv_json_set(info, "sensors", gv_json_sensors(model));
    info = gv_json_set(info, "resolution_ns", U64(GV_MAX(model->attrs->resolution, 1)));
    return gv_json_merge(info, gv_json_ledger(model, ledger));
}

static json_t *usage(const struct gv_usage *used)
{
    return json_pack("{s:o,s:o,s:o,s:o,s:o}", "run_ns", U64(used->run_ns), "switches",
                     U64(gv_usage_switches(used)), "voluntary", U64(used->voluntary), "involuntary",
                     U64(used->involuntary), "samples", U64(used->samples));
}

static json_t *thread_row(const struct gv_thread_row *thread)
{
    json_t *cpus = json_array();
    GV_EACH (cpu, &thread->cpus)
        cpus = gv_json_append(
            cpus, json_pack("{s:o,s:o}", "cpu", U64(cpu->cpu), "run_ns", U64(cpu->run_ns)));
    json_t *row = gv_json_task(thread->task, gv_task_comm(thread->task, UINT64_MAX));
    return gv_json_set(gv_json_merge(row, usage(&thread->usage)), "cpus", cpus);
}

static json_t *process_row(const struct gv_process_row *process)
{
    json_t *row = gv_json_task(process->task, gv_task_comm(process->task, UINT64_MAX));
    json_object_del(row, "tid");
    return gv_json_merge(gv_json_set(row, "threads", U64(process->threads)),
                         usage(&process->usage));
}

json_t *gv_json_report(const struct gv_report *report)
{
    json_t *threads = json_array(), *processes = json_array(), *cpus = json_array();
    GV_EACH (thread, &report->threads)
        threads = gv_json_append(threads, thread_row(thread));
    GV_EACH (process, &report->processes)
        processes = gv_json_append(processes, process_row(process));
    GV_EACH (cpu, &report->cpus)
        cpus = gv_json_append(cpus, json_pack("{s:o,s:o,s:o,s:o,s:o,s:o}", "cpu", U64(cpu->cpu),
                                              "busy_ns", U64(cpu->busy.run_ns), "idle_ns",
                                              U64(cpu->idle_ns), "unknown_ns", U64(cpu->unknown_ns),
                                              "switches", U64(gv_usage_switches(&cpu->busy)),
                                              "samples", U64(cpu->busy.samples)));
    return json_pack("{s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "from", U64(report->from), "to",
                     U64(report->to), "duration_ns", U64(report->to - report->from), "cpus", cpus,
                     "processes", processes, "threads", threads, "broken_chains",
                     U64(report->broken_chains));
}

json_t *gv_json_histogram(const struct gv_histogram *histogram)
{
    if (!histogram->count)
        return json_null();
    json_t *octaves = json_array();
    for (struct gv_octave octave = {0}; gv_histogram_next_octave(histogram, &octave);)
        octaves =
            gv_json_append(octaves, json_pack("{s:o,s:o,s:o}", "from_ns", U64(octave.from), "to_ns",
                                              U64(octave.to), "count", U64(octave.count)));
    return json_pack("{s:o,s:o,s:b,s:o,s:o,s:o,s:o,s:o,s:o}", "count", U64(histogram->count),
                     "unfinished", U64(histogram->unfinished), "max_unfinished",
                     gv_histogram_max_is_unfinished(histogram), "total_ns", U64(histogram->sum),
                     "p50_ns", U64(gv_histogram_percentile(histogram, 500)), "p99_ns",
                     U64(gv_histogram_percentile(histogram, 990)), "p999_ns",
                     U64(gv_histogram_percentile(histogram, 999)), "max_ns", U64(histogram->max),
                     "histogram", octaves);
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
                     U64(times[GV_THREAD_UNKNOWN]), "latency", gv_json_histogram(thread->latency));
}

json_t *gv_json_report_with_states(const struct gv_report *report)
{
    GV_AUTO(json_decref) json_t *result = gv_json_report(report);
    const json_t *threads = json_object_get(result, "threads");
    size_t at = 0;
    GV_EACH (thread, &report->threads)
        if (json_object_update_new(json_array_get(threads, at++), states(thread)))
            return NULL;
    return gv_json_merge(GV_TAKE(result),
                         json_pack("{s:b,s:o}", "has_wakeups", report->has_wakeups, "latency",
                                   gv_json_histogram(&report->latency)));
}
