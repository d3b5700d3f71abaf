#include "tools/formats/info_json.h"

#include "tools/analysis/ledger.h"
#include "tools/formats/signals_format.h"
#include "tools/model/dates.h"

#define U64 gv_json_u64
#define TEXT gv_json_text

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

json_t *gv_json_info(const struct gv_model *model)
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
    info = gv_json_set(info, "switches_by",
                       json_string(model->attrs->switches_by_bpf ? "bpf" : "perf"));
    return gv_json_set(info, "resolution_ns", U64(GV_MAX(model->attrs->resolution, 1)));
}
