#include "common/file.h"
#include "common/log.h"
#include "common/outfile.h"
#include "tools/cli/migrate_text.h"
#include "tools/cli/profiling.h"
#include "tools/cli/stack_text.h"
#include "tools/cli/table.h"
#include "tools/flame/page.h"
#include "tools/formats/migrate_json.h"
#include "tools/formats/named_event.h"
#include "tools/formats/results_json.h"
#include "tools/model/filter.h"

/* How long after tasks first move to a CPU its topology may come. */
#define TOPOLOGY_DELAY (2 * GV_SECOND)

enum {
    ROWS_ON_TERMINAL = 15,
    STACKS_SHOWN = 5,
};

struct run {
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
    json_t *details;
};

static void clear(struct run *run)
{
    json_decref(run->details);
    gv_filter_clear(&run->filter);
    gv_migrate_clear(&run->migrate);
    gv_profiling_clear(&run->profiling);
}

static int set_interval(void *field, const char *value, struct gv_error *error)
{
    if (gv_parse_time(value, field, error) < 0)
        return -1;
    return *(uint64_t *)field >= GV_MILLISECOND
               ? 0
               : gv_fail_usage(error, "'%s' is shorter than 1ms", value);
}

static bool wants_stacks(const struct run *run)
{
    return run->stacks || run->flame_path;
}

/* Nothing but migrations, so that the capture itself moves as little as it can. */
static int ask_board(struct run *run, struct gv_error *error)
{
    struct gv_options *options = &run->profiling.reading.aim.options;
    bool dwarf = options->events.call_graph == GV_CALL_GRAPH_DWARF;
    run->stacks |= dwarf || options->events.call_graph == GV_CALL_GRAPH_FP;
    const char *event = !wants_stacks(run) ? GV_MIGRATE_EVENT
                        : dwarf            ? GV_MIGRATE_EVENT "/call-graph=dwarf/"
                                           : GV_MIGRATE_EVENT "/call-graph=fp/";
    const char *const asks[][2] = {
        {"frequency", "0"}, {"no-sched", NULL}, {"poll-rate", "0"}, {"no-markers", NULL}};
    for (size_t i = 0; i < GV_LENGTH(asks); i++)
        if (gv_options_default(options, asks[i][0], asks[i][1], error) < 0)
            return -1;
    if (gv_options_set(options, "event", event, error) < 0)
        return -1;
    return run->filter_text ? gv_options_set(options, "filter", GV_TAKE(run->filter_text), error)
                            : 0;
}

/* Prints the intervals that end by `time`; with UINT64_MAX, all that there are. */
static void print_intervals(struct run *run, uint64_t time)
{
    struct gv_migrate *migrate = &run->migrate;
    uint64_t from = GV_MAX(run->printed_to, migrate->from);
    if (run->profiling.reading.json || time < from + migrate->interval)
        return;
    size_t count =
        time == UINT64_MAX ? migrate->intervals.count : gv_migrate_advance(migrate, time);
    for (uint64_t i = (from - migrate->from + migrate->interval - 1) / migrate->interval; i < count;
         i++) {
        gv_print_migration_interval(migrate, &migrate->intervals.items[i]);
        run->printed_to = migrate->intervals.items[i].to;
    }
}

static bool has_stack(const struct gv_event *event)
{
    const struct gv_sample_extra *extra = event->sample->extra;
    return extra && (extra->stack.count || extra->user_stack.size);
}

static int show_detail(struct run *run, const struct gv_event *event,
                       const struct gv_migration *migration, struct gv_error *error)
{
    struct gv_naming *naming = &run->profiling.reading.naming;
    if (run->profiling.reading.json) {
        json_t *detail =
            gv_json_set(gv_json_migration(migration), "event", gv_json_named_event(naming, event));
        run->details = gv_json_append(run->details, detail);
        return run->details ? 0 : gv_fail_memory(error);
    }
    gv_print_migration(migration, event->task);
    if (!run->stacks || !has_stack(event))
        return 0;
    const struct gv_stack *stack = gv_naming_stack(naming, event);
    return stack && gv_print_stack(naming, stack) ? 0 : gv_fail_memory(error);
}

static bool wants(void *context, const struct gv_event *event)
{
    struct run *run = context;
    print_intervals(run, GV_MIN(event->time, run->migrate.model->end_time - 1));
    return gv_filter_passes(&run->filter, event);
}

static void take(void *context, const struct gv_event *event, const struct gv_migration *migration)
{
    struct run *run = context;
    struct gv_query *query = &run->profiling.reading.query;
    if (wants_stacks(run) && has_stack(event))
        gv_profile_add(&run->profiling.profile, event);
    else if (wants_stacks(run))
        run->without_stack++;
    /* Where it is not known whether one crossed, it may have. */
    if (run->detail && migration->sharing.llc != GV_YES)
        query->failed |= show_detail(run, event, migration, &query->error) < 0;
}

static int open_source(struct run *run, struct gv_error *error)
{
    struct gv_reading *reading = &run->profiling.reading;
    bool starts = gv_reading_starts_capture(reading);
    if (run->flame_path && gv_file_is_stdout(run->flame_path))
        return gv_fail_usage(error, "--flame-graph needs a file, since the result is printed");
    const struct gv_outfile page = {.path = run->flame_path};
    if ((run->flame_path &&
         (gv_outfile_check_source(&page, reading->args.operands.items[0], error) < 0 ||
          gv_outfile_check(&page, error) < 0)) ||
        (starts && ask_board(run, error) < 0) || gv_reading_open(reading, error) < 0 ||
        gv_migrate_init(
            &run->migrate, &reading->query,
            (struct gv_migrate_options){
                .interval = run->interval, .wants = wants, .take = take, .context = run},
            error) < 0)
        return -1;
    const struct gv_event_type *type = run->migrate.type;
    if (!starts && *type->message->filter)
        gv_log(GV_LOG_WARNING, "only migrations with %s were recorded", type->message->filter);
    if (type->message->period > 1)
        gv_log(GV_LOG_WARNING, "only one migration in %s was recorded",
               gv_format_count(type->message->period).text);
    if (run->filter_text && gv_filter_parse(&run->filter, type, run->filter_text, error) < 0)
        return -1;
    if (!wants_stacks(run))
        return 0;
    if (!gv_event_type_has_stacks(type)) {
        gv_fail(error, "the capture's migrations have no stacks");
        return gv_cure(error, "record with -e " GV_MIGRATE_EVENT "/call-graph=fp/");
    }
    run->span = (struct gv_selection){.from = reading->selection.from, .to = reading->selection.to};
    return gv_profile_init(&run->profiling.profile, &reading->naming, &run->span,
                           (struct gv_profile_options){GV_MIGRATE_EVENT}, error);
}

/* Whether events had better wait, for the topology of a CPU that may just have come. */
static bool may_gain_cpu(const struct gv_model *model)
{
    GV_EACH (cpu, &model->cpus)
        if (!cpu->descriptions.count || !GV_LAST(&cpu->descriptions).cpu->online)
            return true;
    return false;
}

static int read_all(struct run *run, struct gv_error *error)
{
    struct gv_query *query = &run->profiling.reading.query;
    for (;;) {
        query->delay = may_gain_cpu(query->model) ? TOPOLOGY_DELAY : 0;
        int result = gv_query_step(query, -1, error);
        if (result <= 0)
            return result;
        print_intervals(run, GV_MIN(query->horizon, query->model->end_time - 1));
        fflush(stdout);
    }
}

static int by_samples(const void *left, const void *right)
{
    const struct gv_profile_entry *a = left, *b = right;
    return GV_COMPARE(b->amount.samples, a->amount.samples);
}

static int print_stacks(struct run *run, struct gv_error *error)
{
    const struct gv_profile *profile = &run->profiling.profile;
    size_t count = 0;
    GV_EACH (entry, &profile->entries)
        count = GV_MAX(count, (size_t)entry->stack->id + 1);
    GV_AUTO(free) struct gv_profile_entry *sums = calloc(count + 1, sizeof(*sums));
    if (!sums)
        return gv_fail_memory(error);
    GV_EACH (entry, &profile->entries) {
        sums[entry->stack->id].stack = entry->stack;
        gv_amount_add(&sums[entry->stack->id].amount, entry->amount);
    }
    qsort(sums, count, sizeof(*sums), by_samples);
    for (size_t i = 0; i < GV_MIN(count, STACKS_SHOWN) && sums[i].stack; i++) {
        gv_print_heading(i ? "The next" : "The most common stack");
        printf("%s migration%s\n", gv_format_count(sums[i].amount.samples).text,
               sums[i].amount.samples == 1 ? "" : "s");
        if (!gv_print_stack(&run->profiling.reading.naming, sums[i].stack))
            return gv_fail_memory(error);
    }
    return 0;
}

static int write_flame_graph(struct run *run, struct gv_error *error)
{
    struct gv_profiling *profiling = &run->profiling;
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
    return gv_outfile_save(&(struct gv_outfile){.path = run->flame_path}, gv_buffer_bytes(&page),
                           error);
}

static int finish(struct run *run, struct gv_error *error)
{
    struct gv_reading *reading = &run->profiling.reading;
    gv_migrate_finish(&run->migrate);
    if (wants_stacks(run))
        gv_profile_finish(&run->profiling.profile);
    print_intervals(run, UINT64_MAX);
    if (!reading->json && (gv_print_migration_totals(&run->migrate, run->limit, error) < 0 ||
                           (run->stacks && print_stacks(run, error) < 0)))
        return -1;
    fflush(stdout);
    if (run->without_stack)
        gv_log(
            GV_LOG_WARNING,
            "the stacks leave out %s of %s migrations, which threads outside the capture's scope "
            "made",
            gv_format_count(run->without_stack).text,
            gv_format_count(run->migrate.counts.total).text);
    if (gv_reading_finish(reading, error) < 0 ||
        (run->flame_path && write_flame_graph(run, error) < 0))
        return -1;
    if (!reading->json)
        return 0;
    json_t *result = gv_json_merge(gv_json_migrate(&run->migrate),
                                   gv_json_ledger(run->migrate.model, &reading->ledger));
    if (run->detail)
        result = gv_json_set(result, "details", GV_TAKE(run->details));
    return gv_json_write(stdout, result, JSON_INDENT(2), error);
}

#define FIELD(name) offsetof(struct run, name)

static int run_command(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"interval", 'I', "TIME", "count in intervals of TIME (1s)", set_interval, FIELD(interval)},
        {"detail", 0, NULL, "print each migration that left the last-level cache", gv_set_flag,
         FIELD(detail)},
        {"filter", 0, "TEST", "only those that pass this kernel filter, as in 'prio < 100'",
         gv_set_string, FIELD(filter_text)},
        {"stacks", 'g', NULL, "show the stacks that moved them", gv_set_flag, FIELD(stacks)},
        {"flame-graph", 0, "FILE", "draw those stacks in an HTML file", gv_set_string,
         FIELD(flame_path)},
        {"limit", 'n', "N", "rows in each table (15 on a terminal; 0 for all)", gv_set_limit,
         FIELD(limit)},
        {0},
    };
    GV_SCOPED(clear)
    struct run run = {.interval = GV_SECOND,
                      .limit = isatty(STDOUT_FILENO) ? ROWS_ON_TERMINAL : SIZE_MAX,
                      .details = json_array()};
    int result = gv_reading_parse(&run.profiling.reading, command, argv,
                                  (struct gv_option_group){options, &run}, error);
    if (result <= 0)
        return result;
    if (open_source(&run, error) < 0)
        return -1;
    if (!run.profiling.reading.json)
        gv_print_migration_heading(&run.migrate);
    return read_all(&run, error) < 0 ? -1 : finish(&run, error);
}

const struct gv_command gv_migrate_command = {
    .name = "migrate",
    .summary = "Count the migrations between CPUs, and how many kept their caches",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial migrate my-board -d 10s\n"
                "  gavial migrate my-board --detail -g --filter 'prio < 100'\n"
                "  gavial migrate my-board -d 10s --flame-graph moves.html\n"
                "  gavial migrate run.gav --comm 'audio*' --interval 100ms\n",
    .names = true,
    .run = run_command,
};
