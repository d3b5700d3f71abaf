/* gavial info. */
#include <time.h>

#include "common/clock.h"
#include "protocol/outcome.h"
#include "tools/formats/firing_format.h"
#include "tools/formats/info_json.h"
#include "tools/formats/table.h"
#include "tools/model/dates.h"
#include "tools/views/ledger_output.h"

enum {
    GAPS_SHOWN = 20,
    FIRINGS_SHOWN = 10,
};

struct info_view {
    struct gv_run run;
    uint64_t selected; /* events */
};

static bool selects_all(const struct gv_selection *selection)
{
    return !selection->from && selection->to == UINT64_MAX && !selection->cpus.words.count &&
           !selection->pids.count && !selection->comms.count;
}

static void count_event(void *context, const struct gv_event *event)
{
    struct info_view *view = context;
    view->selected += gv_selection_has_event(&view->run.reading.selection, event);
}

static int begin(void *state, struct gv_error *error)
{
    struct gv_reading *reading = &((struct info_view *)state)->run.reading;
    /* An index knows how many events there are in all, so that none need be read. */
    if (!selects_all(&reading->selection))
        gv_query_subscribe(&reading->query, &(struct gv_handlers){.event = count_event}, state);
    return 0;
}

static int finish(void *state, struct gv_error *error)
{
    struct info_view *view = state;
    if (selects_all(&view->run.reading.selection))
        view->selected = gv_model_event_count(&view->run.reading.source->model);
    return 0;
}

static void write_json(void *state, struct gv_json_writer *out)
{
    const struct info_view *view = state;
    const struct gv_model *model = &view->run.reading.source->model;
    gv_json_put_members(out, gv_json_info(model));
    gv_json_put(out, "cause", gv_json_firing(gv_model_cause(model)));
    GV_JSON_LIST (out, "firings")
        GV_EACH (firing, &model->firings)
            gv_json_put(out, NULL, gv_json_firing(*firing));
    gv_json_put(out, "selected", gv_json_u64(view->selected));
}

static void print_cpus(const struct gv_model *model)
{
    /* One line for each run of CPUs of one model. */
    const char *label = "CPUs";
    for (uint32_t first = 0, last; first < model->cpus.count; first = last + 1) {
        const Gv__Cpu *cpu = gv_model_cpu_at(model, first, UINT64_MAX);
        for (last = first; cpu; last++) {
            const Gv__Cpu *next = gv_model_cpu_at(model, last + 1, UINT64_MAX);
            if (!next || next->online != cpu->online || strcmp(next->model, cpu->model) != 0)
                break;
        }
        if (!cpu)
            continue;
        char range[32];
        snprintf(range, sizeof(range), first == last ? "%u" : "%u-%u", first, last);
        gv_print_line("%-9s %s: %s", label, range,
                      !cpu->online  ? "offline"
                      : *cpu->model ? cpu->model
                                    : "online");
        label = "";
    }
}

static void print_start(const struct gv_model *model)
{
    char date[64] = "";
    struct tm parts;
    uint64_t realtime = gv_model_realtime(model, model->start_time);
    if (realtime && gmtime_r(&(time_t){(time_t)(realtime / GV_SECOND)}, &parts))
        strftime(date, sizeof(date), " (%F %T UTC by the board's clock)", &parts);
    gv_print_line("%-9s %s%s", "Start", gv_format_timestamp(model->start_time).text, date);
    gv_print_line("%-9s %s, %s (%s)", "Duration",
                  gv_format_time(model->end_time - model->start_time).text,
                  !model->end           ? "incomplete"
                  : gv_cut_short(model) ? "cut short"
                                        : "complete",
                  gv_stop_reason(model).text);
}

static void print_request(const struct gv_model *model)
{
    const Gv__Summary *summary = model->summary;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer line = {0};
    for (size_t i = 0; i < summary->n_options; i++)
        gv_buffer_printf(&line, " --%s=%s", summary->options[i]->name, summary->options[i]->value);
    if (line.size)
        gv_print_line("%-9s%s", "Options", (const char *)line.data);
    line.size = 0;
    for (size_t i = 0; i < summary->n_command; i++)
        gv_buffer_printf(&line, " %.*s", (int)summary->command[i].len,
                         summary->command[i].len ? (const char *)summary->command[i].data : "");
    if (line.size && model->end && model->end->command)
        gv_buffer_printf(&line, " (%s)", gv_describe_result(model->end->command).text);
    if (line.size)
        gv_print_line("%-9s%s", "Command", (const char *)line.data);
}

static void print_firing(const char *label, const Gv__Firing *firing)
{
    gv_print_line("%-9s %s  %s%s%s", label, gv_format_timestamp(firing->time).text, firing->trigger,
                  *firing->trigger ? ": " : "", gv_firing_describe(firing).text);
}

static void print_firings(const struct gv_model *model)
{
    const Gv__Firing *cause = gv_model_cause(model);
    size_t others = 0;
    if (cause)
        print_firing("Cause", cause);
    GV_EACH (item, &model->firings) {
        const Gv__Firing *firing = *item;
        bool is_cause = cause && firing->time == cause->time && firing->index == cause->index &&
                        firing->count == cause->count;
        if (!is_cause && others++ < FIRINGS_SHOWN)
            print_firing(others == 1 ? "Fired" : "", firing);
    }
    if (others > FIRINGS_SHOWN)
        printf("%-9s and %zu more, which --json lists\n", "", others - FIRINGS_SHOWN);
}

static void print_cost(const struct gv_model *model, uint64_t events)
{
    uint64_t used = model->cost.user_ns + model->cost.system_ns,
             duration = model->end_time - model->start_time;
    printf("%-9s %s in %zu epoch%s", "Size", gv_format_size(model->size).text, model->epochs.count,
           model->epochs.count == 1 ? "" : "s");
    if (events)
        printf(", %.2f bytes an event", (double)model->size / (double)events);
    putchar('\n');
    if (*model->summary->daemon_version)
        gv_print_line("%-9s gaviald %s used %s of CPU (%.2f%% of a core) and %s", "Cost",
                      model->summary->daemon_version, gv_format_time(used).text,
                      duration ? 100.0 * (double)used / (double)duration : 0.0,
                      gv_format_size(model->cost.peak_memory).text);
    if (*model->summary->daemon_version && gv_model_has_switches(model))
        gv_print_line("%-9s recorded by %s", "Switches",
                      model->attrs->switches_by_bpf ? "a BPF program" : "perf");
}

static void print(void *state)
{
    const struct info_view *view = state;
    const struct gv_model *model = &view->run.reading.source->model;
    uint64_t events = gv_model_event_count(model), selected = view->selected;
    const Gv__Summary *summary = model->summary;
    /* Another tool's file may tell little of its board. */
    if (summary->memory)
        gv_print_line("%-9s %s%s%s, %s of memory", "Board", summary->hostname,
                      *summary->board ? ", " : "", summary->board,
                      gv_format_size(summary->memory).text);
    else if (*summary->hostname)
        gv_print_line("%-9s %s", "Board", summary->hostname);
    if (*summary->kernel)
        gv_print_line("%-9s Linux %s %s", "Kernel", summary->kernel, summary->machine);
    print_cpus(model);
    print_start(model);
    print_request(model);
    print_firings(model);
    print_cost(model, events);
    if (selected != events)
        printf("%-9s %s of %s events\n", "Selected", gv_format_count(selected).text,
               gv_format_count(events).text);
    gv_print_ledger(&view->run.reading, true, GAPS_SHOWN);
}

const struct gv_view gv_info_view = {
    .name = "info",
    .summary = "Describe a capture: its board, its cost, its ledger and its gaps",
    .usage = "SOURCE [OPTIONS]",
    .examples = "  gavial info run.gav\n"
                "  gavial info run.gav --json\n",
    .size = sizeof(struct info_view),
    .begin = begin,
    .finish = finish,
    .write_json = write_json,
    .print = print,
};
