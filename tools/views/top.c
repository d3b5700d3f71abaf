/* gavial top. docs/profiles.md lists the keys. */
#include <strings.h>
#include <sys/ioctl.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"
#include "common/units.h"
#include "tools/formats/profile_json.h"
#include "tools/formats/table.h"
#include "tools/views/hits.h"
#include "tools/views/profiling.h"

enum {
    ROWS_ON_TERMINAL = 25,
    LINES_AROUND_TABLE = 7,
    POLL_MS = 100,
};

#define REFRESH_TIME GV_SECOND

struct top {
    struct gv_profiling profiling;
    struct gv_hotspot_options view;
    size_t limit;
    const char *by; /* as it was given, or NULL */
    bool by_field;
    struct gv_hotspots hotspots;
    struct gv_hits hits; /* in place of the profile, if it has a type */
};

static int read_grouping(struct top *top, struct gv_error *error)
{
    for (enum gv_grouping by = 0; gv_grouping_name(by); by++) {
        if (strcasecmp(top->by, gv_grouping_name(by)) == 0) {
            top->view.by = by;
            return 0;
        }
    }
    top->by_field = true;
    if (top->profiling.options.event && !top->view.function)
        return 0;
    gv_fail_usage(error, "--by: '%s' is not function, line, library, thread or process", top->by);
    return gv_cure(error, "to count by a field, give its tracepoint with -e, and no --function");
}

static const struct gv_option options[] = {
    {"by", 0, "WHAT", "function, line, library, thread, process, or a field of -e", gv_set_string,
     offsetof(struct top, by)},
    {"function", 0, "NAME", "show its callers and callees", gv_set_string,
     offsetof(struct top, view.function)},
    {"inline", 0, NULL, "count inlined functions apart from their callers", gv_set_flag,
     offsetof(struct top, view.inlined)},
    GV_PROFILING_OPTIONS,
    {"limit", 'n', "N", "rows in each table (25 on a terminal; 0 for all)", gv_set_limit,
     offsetof(struct top, limit)},
    {0},
};

static const struct gv_option command_options[] = {GV_PROFILING_COMMAND_OPTIONS, {0}};

static int prepare(void *state, struct gv_error *error)
{
    struct top *top = state;
    if (top->by && read_grouping(top, error) < 0)
        return -1;
    top->profiling.without_stacks = top->by_field;
    if (top->view.function && top->view.by > GV_BY_LIBRARY)
        return gv_fail_usage(error, "--function does not go with --by %s",
                             gv_grouping_name(top->view.by));
    top->limit = gv_run_limit(&top->profiling.run, top->limit, ROWS_ON_TERMINAL);
    return gv_profiling_prepare(&top->profiling, top->view.function, error);
}

/* A tracepoint without stacks has no functions, so its hits are counted by thread. */
static int begin(void *state, struct gv_error *error)
{
    struct top *top = state;
    struct gv_run *run = &top->profiling.run;
    const char *event = top->profiling.options.event;
    const struct gv_event_type *type =
        event ? gv_find_tracepoint(&run->reading.source->model, event) : NULL;
    if (top->by_field && !type) {
        gv_fail_usage(error, "--by %s needs a tracepoint, and the capture has none called %s",
                      top->by, event);
        return gv_cure(error, "gavial info lists its events");
    }
    bool needs_addresses = top->view.function || (top->by && top->view.by <= GV_BY_LIBRARY);
    if (top->by_field || (type && !gv_event_type_has_addresses(type) && !needs_addresses))
        return gv_hits_begin(&top->hits, run, type, top->by ?: "thread", error);
    return gv_profiling_begin(state, error);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void add_id(struct gv_table *table, int32_t id)
{
    if (id < 0)
        gv_table_cell(table, "-");
    else
        gv_table_cell(table, "%d", id);
}

static void add_identity(struct gv_table *table, const struct gv_hotspot *row, enum gv_grouping by)
{
    if (row->thread)
        add_id(table, row->thread->pid);
    if (row->thread && by == GV_BY_THREAD)
        add_id(table, row->thread->tid);
    if (by == GV_BY_LINE && row->file)
        gv_table_cell(table, "%s:%u", base_name(row->file), row->line);
    else if (by == GV_BY_LINE)
        gv_table_cell(table, "-");
    if (by == GV_BY_FUNCTION || by == GV_BY_LINE)
        gv_table_cell(table, "%s", row->module->name);
    gv_table_cell(table, "%s", by == GV_BY_LIBRARY ? row->module->file.path : row->name);
}

/* Ends a list of columns with those that add_identity fills. */
static void end_columns(struct gv_table_column *at, enum gv_grouping by)
{
    static const struct gv_table_column columns[][4] = {
        [GV_BY_FUNCTION] = {{"Library", true}, {"Function", true}},
        [GV_BY_LINE] = {{"Line", true}, {"Library", true}, {"Function", true}},
        [GV_BY_LIBRARY] = {{"Library", true}},
        [GV_BY_THREAD] = {{"PID"}, {"TID"}, {"Thread", true}},
        [GV_BY_PROCESS] = {{"PID"}, {"Process", true}},
    };
    memcpy(at, columns[by], sizeof(columns[by]));
}

static void add_amount(struct gv_table *table, const struct gv_profile *profile,
                       struct gv_amount amount)
{
    if (profile->off_cpu)
        gv_table_time(table, amount.weight);
    else
        gv_table_count(table, amount.samples);
    gv_table_share(table, amount.weight, profile->total.weight);
}

static void print_rows(const struct top *top, const struct gv_hotspots *hotspots, size_t limit)
{
    const struct gv_profile *profile = &top->profiling.profile;
    bool deep = profile->has_stacks && top->view.by <= GV_BY_LIBRARY;
    struct gv_table_column columns[9] = {{"Self"}, {"%"}, {"Total"}, {"%"}, {"Occurrences"}};
    end_columns(columns + (deep ? 5 : 2), top->view.by);
    size_t rows = 0;
    putchar('\n');
    GV_TABLE (table, columns) {
        rows = 0;
        GV_EACH (row, &hotspots->rows) {
            if ((top->view.function && !row->chosen) || rows++ >= limit)
                continue;
            add_amount(&table, profile, row->self);
            if (deep) {
                add_amount(&table, profile, row->total);
                gv_table_count(&table, row->occurrences);
            }
            add_identity(&table, row, top->view.by);
        }
    }
    gv_print_rest(rows, limit);
}

static void print_relatives(const struct top *top, const struct gv_relatives *relatives,
                            const char *heading, size_t limit)
{
    const struct gv_profile *profile = &top->profiling.profile;
    struct gv_table_column columns[6] = {{profile->off_cpu ? "Time" : "Samples"}, {"%"}};
    end_columns(columns + 2, top->view.by);
    gv_print_heading(heading);
    if (!relatives->list.count) {
        puts(profile->has_stacks ? "None." : "Unknown: record with -g.");
        return;
    }
    GV_TABLE (table, columns)
        for (size_t i = 0; i < GV_MIN(relatives->list.count, limit); i++) {
            add_amount(&table, profile, relatives->list.items[i].amount);
            add_identity(&table, relatives->list.items[i].hotspot, top->view.by);
        }
    gv_print_rest(relatives->list.count, limit);
}

static void print_text(const struct top *top, const struct gv_hotspots *hotspots, size_t limit)
{
    const struct gv_profile *profile = &top->profiling.profile;
    uint64_t cut = profile->total.samples - profile->cut[GV_CUT_NONE];
    GV_SCOPED(gv_buffer_clear) struct gv_buffer title = {0};
    gv_describe_profile(profile, &title);
    gv_buffer_printf(&title, "; %s frames", gv_format_count(hotspots->total_frames).text);
    if (cut)
        gv_buffer_printf(&title, "; %s cut short", gv_format_count(cut).text);
    gv_print_line("%s", (const char *)title.data);
    if (!profile->total.samples) {
        puts("\nNothing was sampled in what was selected.");
        return;
    }
    print_rows(top, hotspots, limit);
    if (!top->view.function)
        return;
    print_relatives(top, &hotspots->callers, "Callers", limit);
    print_relatives(top, &hotspots->callees, "Callees", limit);
}

static void redraw(struct top *top)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    size_t room = GV_MAX(size.ws_row ?: 24, 2 * LINES_AROUND_TABLE) - LINES_AROUND_TABLE;
    GV_SCOPED(gv_hotspots_clear) struct gv_hotspots hotspots = {0};
    gv_profile_finish(&top->profiling.profile);
    gv_hotspots_make(&hotspots, &top->profiling.profile, &top->view);
    fputs("\033[H\033[J", stdout);
    print_text(top, &hotspots, top->view.function ? room / 3 : room);
    puts("\nCtrl-C stops.");
    fflush(stdout);
}

static int refresh_until_end(struct top *top, struct gv_error *error)
{
    int result;
    for (uint64_t due = gv_now() + REFRESH_TIME / 2;
         (result = gv_run_step(&top->profiling.run, POLL_MS, error)) > 0;) {
        if (gv_now() < due)
            continue;
        redraw(top);
        due = gv_now() + REFRESH_TIME;
    }
    return result;
}

static void leave_other_screen(void)
{
    fputs("\033[?1049l", stdout);
    fflush(stdout);
    gv_memory_undo_on_failure(NULL);
}

/* On the terminal's other screen, so that only the final table stays. */
static int follow(void *state, struct gv_error *error)
{
    struct top *top = state;
    const struct gv_run *run = &top->profiling.run;
    const char *terminal = getenv("TERM");
    if (top->hits.type || !run->reading.source->link || run->json || run->runs_command ||
        !run->on_terminal || !terminal || strcmp(terminal, "dumb") == 0)
        return gv_run_read(&top->profiling.run, error);
    gv_memory_undo_on_failure(leave_other_screen);
    fputs("\033[?1049h", stdout);
    fflush(stdout);
    int result = refresh_until_end(top, error);
    leave_other_screen();
    return result;
}

static int check_function(const struct top *top, const struct gv_hotspots *hotspots,
                          struct gv_error *error)
{
    struct gv_nearest nearest = {top->view.function};
    GV_EACH (row, &hotspots->rows) {
        if (row->chosen)
            return 0;
        gv_nearest_offer(&nearest, row->name);
    }
    gv_fail_usage(error, "no sample has %s in its stack", top->view.function);
    if (nearest.best)
        return gv_cure(error, "did you mean %s?", nearest.best);
    return gv_cure(error, "gavial top lists the names; an inlined function needs --inline");
}

static int finish(void *state, struct gv_error *error)
{
    struct top *top = state;
    struct gv_profiling *profiling = &top->profiling;
    if (top->hits.type)
        return gv_hits_finish(&top->hits, &profiling->run, top->limit, error);
    gv_profiling_finish(profiling);
    gv_hotspots_make(&top->hotspots, &profiling->profile, &top->view);
    if (top->view.by <= GV_BY_LINE)
        gv_warn_of_hints(&profiling->run.warnings, &profiling->profile, &profiling->hints);
    return top->view.function ? check_function(top, &top->hotspots, error) : 0;
}

static void write_json(void *state, struct gv_json_writer *out)
{
    const struct top *top = state;
    if (top->hits.type) {
        gv_hits_write_json(&top->hits, out);
        return;
    }
    gv_json_put_members(out, gv_json_profile(&top->profiling.profile, &top->profiling.hints));
    gv_write_hotspots(out, &top->hotspots, &top->view, top->limit);
}

static void print(void *state)
{
    const struct top *top = state;
    size_t gaps = top->profiling.run.reading.ledger.gaps.count;
    if (top->hits.type)
        gv_hits_print(&top->hits);
    else
        print_text(top, &top->hotspots, top->limit);
    if (gaps)
        printf("\nGaps, whose samples are missing: %s. gavial info lists them.\n",
               gv_format_count(gaps).text);
}

static void clear(void *state)
{
    struct top *top = state;
    gv_hits_clear(&top->hits);
    gv_hotspots_clear(&top->hotspots);
    gv_profiling_clear(&top->profiling);
}

const struct gv_view gv_top_view = {
    .name = "top",
    .summary = "Show the functions in which the time went",
    .usage = "SOURCE [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial top my-board -g\n"
                "  gavial top run.gav --debug-dir build --by line\n"
                "  gavial top run.gav --function decode_frame\n"
                "  gavial top run.gav -e sched_switch --by next_comm\n",
    .names = true,
    .capture_options = "duration stacks",
    .size = sizeof(struct top),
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
