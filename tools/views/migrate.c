/* gavial migrate. docs/migrate.md lists the keys. */
#include "common/file.h"
#include "common/memory.h"
#include "common/outfile.h"
#include "tools/flame/page.h"
#include "tools/formats/migrate_json.h"
#include "tools/formats/named_event.h"
#include "tools/formats/table.h"
#include "tools/model/filter.h"
#include "tools/views/migrate_text.h"
#include "tools/views/profiling.h"
#include "tools/views/stack_text.h"

/* How long after tasks first move to a CPU its topology may come. */
#define TOPOLOGY_DELAY (2 * GV_SECOND)

enum {
    ROWS_ON_TERMINAL = 15,
    STACKS_SHOWN = 5,
};

struct migrate_view {
    struct gv_profiling profiling;
    uint64_t interval;
    size_t limit;
    bool detail;
    bool stacks;
    const char *filter_text;
    const char *flame_path;

    struct gv_migrate migrate;
    struct gv_filter filter;
    struct gv_selection span; /* for the stacks, which are the movers' and not the moved tasks' */
    uint64_t without_stack;   /* the migrations whose mover was outside the scope */
    uint64_t printed_to;
};

static int set_interval(void *field, const char *value, struct gv_error *error)
{
    if (gv_parse_time(value, field, error) < 0)
        return -1;
    return *(uint64_t *)field >= GV_MILLISECOND
               ? 0
               : gv_fail_usage(error, "'%s' is shorter than 1ms", value);
}

#define FIELD(name) offsetof(struct migrate_view, name)

static const struct gv_option options[] = {
    {"interval", 'I', "TIME", "count in intervals of TIME (1s)", set_interval, FIELD(interval)},
    {"detail", 0, NULL, "print each migration that left the last-level cache", gv_set_flag,
     FIELD(detail)},
    {"filter", 0, "TEST", "only those that pass this kernel filter, as in 'prio < 100'",
     gv_set_string, FIELD(filter_text)},
    {"stacks", 'g', NULL, "show the stacks that moved them", gv_set_flag, FIELD(stacks)},
    {"limit", 'n', "N", "rows in each table (15 on a terminal; 0 for all)", gv_set_limit,
     FIELD(limit)},
    {0},
};

static const struct gv_option command_options[] = {
    {"flame-graph", 0, "FILE", "draw those stacks in an HTML file", gv_set_string,
     FIELD(flame_path)},
    {0},
};

static bool wants_stacks(const struct migrate_view *view)
{
    return view->stacks || view->flame_path;
}

/* Nothing but migrations, so that the capture itself moves as little as it can. */
static int ask_board(struct migrate_view *view, struct gv_error *error)
{
    struct gv_options *capture = view->profiling.run.capture;
    bool dwarf = capture->events.call_graph == GV_CALL_GRAPH_DWARF;
    view->stacks |= dwarf || capture->events.call_graph == GV_CALL_GRAPH_FP;
    const char *event = !wants_stacks(view) ? GV_MIGRATE_EVENT
                        : dwarf             ? GV_MIGRATE_EVENT "/call-graph=dwarf/"
                                            : GV_MIGRATE_EVENT "/call-graph=fp/";
    const char *const asks[][2] = {
        {"frequency", "0"}, {"no-sched", NULL}, {"poll-rate", "0"}, {"no-markers", NULL}};
    for (size_t i = 0; i < GV_LENGTH(asks); i++)
        if (gv_options_default(capture, asks[i][0], asks[i][1], error) < 0)
            return -1;
    if (gv_options_set(capture, "event", event, error) < 0)
        return -1;
    return view->filter_text ? gv_options_set(capture, "filter", GV_TAKE(view->filter_text), error)
                             : 0;
}

/* Prints the intervals that end by `time`; with UINT64_MAX, all that there are. */
static void print_intervals(struct migrate_view *view, uint64_t time)
{
    struct gv_migrate *migrate = &view->migrate;
    uint64_t from = GV_MAX(view->printed_to, migrate->from);
    if (view->profiling.run.json || time < from + migrate->interval)
        return;
    size_t count =
        time == UINT64_MAX ? migrate->intervals.count : gv_migrate_advance(migrate, time);
    for (uint64_t i = (from - migrate->from + migrate->interval - 1) / migrate->interval; i < count;
         i++) {
        gv_print_migration_interval(migrate, &migrate->intervals.items[i]);
        view->printed_to = migrate->intervals.items[i].to;
    }
}

static bool has_stack(const struct gv_event *event)
{
    const struct gv_sample_extra *extra = event->sample->extra;
    return extra && (extra->stack.count || extra->user_stack.size);
}

static void show_detail(struct migrate_view *view, const struct gv_event *event,
                        const struct gv_migration *migration)
{
    struct gv_naming *naming = view->profiling.run.reading.naming;
    if (view->profiling.run.json) {
        gv_json_put(
            gv_run_items(&view->profiling.run, "details"), NULL,
            gv_json_set(gv_json_migration(migration), "event", gv_json_named_event(naming, event)));
        return;
    }
    gv_print_migration(migration, event->task);
    if (view->stacks && has_stack(event))
        gv_print_stack(naming, gv_naming_stack(naming, event));
}

static bool wants(void *context, const struct gv_event *event)
{
    struct migrate_view *view = context;
    print_intervals(view, GV_MIN(event->time, view->migrate.model->end_time - 1));
    return gv_filter_passes(&view->filter, event);
}

static void take(void *context, const struct gv_event *event, const struct gv_migration *migration)
{
    struct migrate_view *view = context;
    if (wants_stacks(view) && has_stack(event))
        gv_profile_add(&view->profiling.profile, event);
    else if (wants_stacks(view))
        view->without_stack++;
    /* Where it is not known whether one crossed, it may have. */
    if (view->detail && migration->sharing.llc != GV_YES)
        show_detail(view, event, migration);
}

static int prepare(void *state, struct gv_error *error)
{
    struct migrate_view *view = state;
    view->profiling.run.shows_tasks_early = view->detail;
    if (view->flame_path && gv_file_is_stdout(view->flame_path))
        return gv_fail_usage(error, "--flame-graph needs a file, since the result is printed");
    if (view->flame_path && gv_run_check_output(&view->profiling.run, view->flame_path, error) < 0)
        return -1;
    return view->profiling.run.starts_capture ? ask_board(view, error) : 0;
}

static int begin_stacks(struct migrate_view *view, struct gv_error *error)
{
    const struct gv_reading *reading = &view->profiling.run.reading;
    if (!gv_event_type_has_stacks(view->migrate.type)) {
        gv_fail(error, "the capture's migrations have no stacks");
        return gv_cure(error, "record with -e " GV_MIGRATE_EVENT "/call-graph=fp/");
    }
    view->span =
        (struct gv_selection){.from = reading->selection.from, .to = reading->selection.to};
    return gv_profile_init(&view->profiling.profile, reading->naming, &view->span,
                           (struct gv_profile_options){GV_MIGRATE_EVENT}, error);
}

static int begin(void *state, struct gv_error *error)
{
    struct migrate_view *view = state;
    struct gv_warnings *warnings = &view->profiling.run.warnings;
    struct gv_migrate_options how = {
        .interval = view->interval, .wants = wants, .take = take, .context = view};
    if (gv_migrate_init(&view->migrate, &view->profiling.run.reading.query, how, error) < 0)
        return -1;
    const struct gv_event_type *type = view->migrate.type;
    if (!view->profiling.run.starts_capture && *type->message->filter)
        gv_warn(warnings, "", "only migrations with %s were recorded", type->message->filter);
    if (type->message->period > 1)
        gv_warn(warnings, "", "only one migration in %s was recorded",
                gv_format_count(type->message->period).text);
    if (view->filter_text && gv_filter_parse(&view->filter, type, view->filter_text, error) < 0)
        return -1;
    return wants_stacks(view) ? begin_stacks(view, error) : 0;
}

/* Whether events had better wait, for the topology of a CPU that may just have come. */
static bool may_gain_cpu(const struct gv_model *model)
{
    GV_EACH (cpu, &model->cpus)
        if (!cpu->descriptions.count || !GV_LAST(&cpu->descriptions).cpu->online)
            return true;
    return false;
}

static int follow(void *state, struct gv_error *error)
{
    struct migrate_view *view = state;
    struct gv_query *query = &view->profiling.run.reading.query;
    if (!view->profiling.run.json)
        gv_print_migration_heading(&view->migrate);
    for (;;) {
        query->delay = may_gain_cpu(query->model) ? TOPOLOGY_DELAY : 0;
        int result = gv_run_step(&view->profiling.run, -1, error);
        if (result <= 0)
            return result;
        print_intervals(view, GV_MIN(query->horizon, query->model->end_time - 1));
        fflush(stdout);
    }
}

static int by_samples(const void *left, const void *right)
{
    const struct gv_profile_entry *a = left, *b = right;
    return GV_COMPARE(b->amount.samples, a->amount.samples);
}

static void print_stacks(struct migrate_view *view)
{
    const struct gv_profile *profile = &view->profiling.profile;
    size_t count = 0;
    GV_EACH (entry, &profile->entries)
        count = GV_MAX(count, (size_t)entry->stack->id + 1);
    GV_AUTO(free) struct gv_profile_entry *sums = gv_zalloc(count, sizeof(*sums));
    GV_EACH (entry, &profile->entries) {
        sums[entry->stack->id].stack = entry->stack;
        gv_amount_add(&sums[entry->stack->id].amount, entry->amount);
    }
    qsort(sums, count, sizeof(*sums), by_samples);
    for (size_t i = 0; i < GV_MIN(count, STACKS_SHOWN) && sums[i].stack; i++) {
        gv_print_heading(i ? "The next" : "The most common stack");
        printf("%s migration%s\n", gv_format_count(sums[i].amount.samples).text,
               sums[i].amount.samples == 1 ? "" : "s");
        gv_print_stack(view->profiling.run.reading.naming, sums[i].stack);
    }
}

static int write_flame_graph(struct migrate_view *view, struct gv_error *error)
{
    struct gv_profiling *profiling = &view->profiling;
    GV_SCOPED(gv_call_tree_clear) struct gv_call_tree tree = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer subtitle = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer page = {0};
    gv_describe_profile(&profiling->profile, &subtitle);
    gv_buffer_printf(&subtitle, ", under the threads that made them");
    struct gv_flame_graph graph = {&profiling->profile, &tree, &profiling->hints, "Migrations",
                                   (const char *)subtitle.data};
    gv_profile_hints_make(&profiling->hints, &profiling->profile);
    gv_call_tree_make(&tree, &profiling->profile, true);
    if (gv_flame_graph_write(&page, &graph, error) < 0)
        return -1;
    return gv_outfile_save(&(struct gv_outfile){.path = view->flame_path}, gv_buffer_bytes(&page),
                           error);
}

static int finish(void *state, struct gv_error *error)
{
    struct migrate_view *view = state;
    gv_migrate_finish(&view->migrate);
    if (wants_stacks(view))
        gv_profile_finish(&view->profiling.profile);
    if (view->without_stack)
        gv_warn(
            &view->profiling.run.warnings, "",
            "the stacks leave out %s of %s migrations, which threads outside the capture's scope "
            "made",
            gv_format_count(view->without_stack).text,
            gv_format_count(view->migrate.counts.total).text);
    return view->flame_path ? write_flame_graph(view, error) : 0;
}

static void write_json(void *state, struct gv_json_writer *out)
{
    struct migrate_view *view = state;
    if (view->detail)
        gv_run_end_items(&view->profiling.run, "details");
    gv_write_migrate(out, &view->migrate);
}

static void print(void *state)
{
    struct migrate_view *view = state;
    print_intervals(view, UINT64_MAX);
    gv_print_migration_totals(&view->migrate,
                              gv_run_limit(&view->profiling.run, view->limit, ROWS_ON_TERMINAL));
    if (view->stacks)
        print_stacks(view);
}

static void clear(void *state)
{
    struct migrate_view *view = state;
    gv_filter_clear(&view->filter);
    gv_migrate_clear(&view->migrate);
    gv_profiling_clear(&view->profiling);
}

const struct gv_view gv_migrate_view = {
    .name = "migrate",
    .summary = "Count the migrations between CPUs, and how many kept their caches",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial migrate my-board -d 10s\n"
                "  gavial migrate my-board --detail -g --filter 'prio < 100'\n"
                "  gavial migrate my-board -d 10s --flame-graph moves.html\n"
                "  gavial migrate run.gav --comm 'audio*' --interval 100ms\n",
    .names = true,
    .size = sizeof(struct migrate_view),
    .defaults = &(const struct migrate_view){.interval = GV_SECOND},
    .options = options,
    .command_options = command_options,
    .prepare = prepare,
    .begin = begin,
    .follow = follow,
    .finish = finish,
    .write_json = write_json,
    .print = print,
    .clear = clear,
};
