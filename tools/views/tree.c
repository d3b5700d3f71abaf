/* gavial tree. docs/tree.md lists the keys. */
#include "tools/views/tree_text.h"

#define U64 gv_json_u64

enum {
    ROWS_ON_TERMINAL = 30,
};

struct tree_view {
    struct gv_run run;
    size_t limit;
    bool all;
    struct gv_process_tree tree;
    struct gv_critical_path path;
    struct gv_process_groups groups;
};

static const struct gv_option options[] = {
    {"limit", 'n', "N", "rows of processes (30 on a terminal; 0 for all)", gv_set_limit,
     offsetof(struct tree_view, limit)},
    {"all", 0, NULL, "every process, and not only those of the recorded command", gv_set_flag,
     offsetof(struct tree_view, all)},
    {0},
};

static int prepare(void *state, struct gv_error *error)
{
    struct tree_view *view = state;
    return view->run.starts_capture ? gv_options_default(view->run.capture, "wakeups", NULL, error)
                                    : 0;
}

static int begin(void *state, struct gv_error *error)
{
    struct tree_view *view = state;
    const struct gv_source *source = view->run.reading.source;
    if (!gv_model_has_switches(&source->model))
        gv_warn(&view->run.warnings, source->importer->how_to_record_switches,
                "the capture holds no switches, so CPU times and the critical path are unknown");
    else if (!gv_model_has_wakeups(&source->model))
        gv_warn(&view->run.warnings, "record with --wakeups",
                "the capture holds no wakeups, so the critical path is inferred from exits alone");
    gv_process_tree_init(&view->tree, &view->run.reading.query, view->all);
    return 0;
}

static int finish(void *state, struct gv_error *error)
{
    struct tree_view *view = state;
    gv_process_tree_finish(&view->tree);
    if (gv_critical_path_find(&view->path, &view->tree, error) < 0)
        return -1;
    gv_process_groups_make(&view->groups, &view->tree);
    return 0;
}

static json_t *arguments_of(struct gv_bytes rest)
{
    json_t *list = rest.size ? json_array() : json_null();
    for (size_t at = 0, length; at < rest.size; at += length + 1) {
        length = strnlen((const char *)rest.data + at, rest.size - at);
        list = gv_json_append(list, gv_json_bytes(rest.data + at, length));
    }
    return list;
}

static json_t *process_row(const struct gv_process_node *node)
{
    json_t *parent = node->parent ? json_integer(node->parent->process->pid) : json_null();
    return json_pack(
        "{s:i,s:o,s:o,s:o,s:o,s:b,s:o,s:o,s:o,s:o,s:o,s:o}", "pid", node->process->pid, "parent",
        parent, "comm", gv_json_nonempty(gv_process_node_comm(node)), "from", U64(node->from), "to",
        U64(node->to), "exited", node->exit && node->exit <= node->to, "run_ns", U64(node->run_ns),
        "unknown_ns", U64(node->unknown_ns), "critical_ns",
        U64(gv_sum_of_states(node->critical_ns)), "cgroup", gv_json_nonempty(node->cgroup), "unit",
        gv_json_nonempty(node->unit), "arguments", arguments_of(node->arguments));
}

static json_t *step_row(const struct gv_path_step *step)
{
    static const char *const states[GV_THREAD_STATES] = {
        [GV_THREAD_UNKNOWN] = "unknown",
        [GV_THREAD_RUNNING] = "running",
        [GV_THREAD_RUNNABLE] = "runnable",
        [GV_THREAD_SLEEPING] = "sleeping",
        [GV_THREAD_UNINTERRUPTIBLE] = "uninterruptible",
    };
    return gv_json_merge(gv_json_task(step->task, gv_task_comm(step->task, UINT64_MAX)),
                         json_pack("{s:o,s:o,s:s}", "from", U64(step->from), "to", U64(step->to),
                                   "state", states[step->state]));
}

static void write_json(void *state, struct gv_json_writer *out)
{
    const struct tree_view *view = state;
    gv_json_put(out, "from", U64(view->tree.from));
    gv_json_put(out, "to", U64(view->tree.to));
    gv_json_put(out, "has_wakeups", json_boolean(gv_model_has_wakeups(view->tree.query->model)));
    GV_JSON_LIST (out, "processes")
        GV_EACH (node, &view->tree.order)
            if ((*node)->listed)
                gv_json_put(out, NULL, process_row(*node));
    gv_json_put(out, "critical_ns", U64(view->path.to - view->path.from));
    GV_JSON_LIST (out, "critical_path")
        GV_EACH (step, &view->path.steps)
            gv_json_put(out, NULL, step_row(step));
    gv_json_put(out, "omitted_steps", U64(view->path.omitted));
    GV_JSON_LIST (out, "units")
        GV_EACH (unit, &view->groups.units)
            gv_json_put(out, NULL,
                        json_pack("{s:o,s:o}", "unit", gv_json_text((*unit)->first->unit),
                                  "critical_ns", U64(gv_sum_of_states((*unit)->critical_ns))));
}

static void print(void *state)
{
    const struct tree_view *view = state;
    gv_print_tree(&view->tree, &view->path, &view->groups,
                  gv_run_limit(&view->run, view->limit, ROWS_ON_TERMINAL));
}

static void clear(void *state)
{
    struct tree_view *view = state;
    gv_process_groups_clear(&view->groups);
    gv_critical_path_clear(&view->path);
    gv_process_tree_clear(&view->tree);
}

const struct gv_view gv_tree_view = {
    .name = "tree",
    .summary = "Show processes by parent, and what made a boot, build or script slow",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial tree boot.gav\n"
                "  gavial tree local -- make -j4\n"
                "  gavial tree run.gav --pid 1234\n",
    .size = sizeof(struct tree_view),
    .options = options,
    .prepare = prepare,
    .begin = begin,
    .finish = finish,
    .write_json = write_json,
    .print = print,
    .clear = clear,
};
