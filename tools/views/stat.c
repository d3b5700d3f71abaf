/* gavial stat. docs/events.md lists the keys. */
#include <ctype.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "common/log.h"
#include "protocol/outcome.h"
#include "tools/client/requests.h"
#include "tools/formats/stat_json.h"
#include "tools/formats/table.h"
#include "tools/views/stat_keys.h"
#include "tools/views/stat_text.h"
#include "tools/views/view.h"

#define NINE_COUNTERS                                                                \
    "cpu-clock,task-clock,page-faults,context-switches,cpu-migrations,minor-faults," \
    "major-faults,alignment-faults,emulation-faults"
#define REDRAW_TIME (250 * GV_MILLISECOND)

enum {
    THREADS_ON_TERMINAL = 15,
    KEY_WAIT_MS = 30,
};

struct stat_view {
    struct gv_run run;
    struct gv_stat_options options;
    struct gv_stat_layout layout;
    bool whole_board;
    struct gv_event_options wanted; /* of a capture that is made already */

    struct gv_stat stat;
    struct gv_keys keys;
    bool paused;
    uint64_t round_time;    /* the newest, on the board's clock */
    uint64_t round_came_at; /* on ours */
    bool draws;             /* the totals are shown as they grow */
    size_t drawn;           /* lines that the next drawing replaces */
    uint64_t drawn_at;
};

static int set_interval(void *field, const char *value, struct gv_error *error)
{
    if (gv_parse_time(value, field, error) < 0)
        return -1;
    return *(uint64_t *)field >= 10 * GV_MILLISECOND
               ? 0
               : gv_fail_usage(error, "'%s' is less than 10ms", value);
}

#define FIELD(name) offsetof(struct stat_view, name)

static const struct gv_option options[] = {
    {"interval", 'I', "TIME", "also print the counts of each such time", set_interval,
     FIELD(options.interval)},
    {"per-cpu", 'A', NULL, "also for each CPU", gv_set_flag, FIELD(layout.per_cpu)},
    {"per-thread", 0, NULL, "also for each thread", gv_set_flag, FIELD(options.per_thread)},
    {"limit", 'n', "N", "threads to show (15 on a terminal; 0 for all)", gv_set_limit,
     FIELD(layout.limit)},
    {0},
};

static const struct gv_option command_options[] = {
    {"all-cpus", 'a', NULL, "count the whole board while the command runs", gv_set_flag,
     FIELD(whole_board)},
    {0},
};

/* A capture that is made already takes no options, so there -e chooses among its counters. */
static void take_event_options(struct stat_view *view)
{
    struct gv_options *capture = view->run.capture;
    for (size_t i = 0; i < capture->given.n_options; i++)
        if (strcmp(capture->given.options[i]->name, "event") != 0)
            return;
    view->wanted = capture->events;
    capture->events = (struct gv_event_options){0};
    capture->given.n_options = 0;
}

static int prepare(void *state, struct gv_error *error)
{
    struct stat_view *view = state;
    struct gv_reading *reading = &view->run.reading;
    struct gv_options *capture = view->run.capture;
    view->layout.limit = gv_run_limit(&view->run, view->layout.limit, THREADS_ON_TERMINAL);
    if (!view->run.starts_capture) {
        if (capture)
            take_event_options(view);
        return 0;
    }
    bool has_scope = view->whole_board || reading->selection.pids.count ||
                     reading->selection.comms.count || capture->events.cgroup;
    if (gv_options_default(capture, "event", NINE_COUNTERS, error) < 0 ||
        gv_options_default(capture, "count-only", NULL, error) < 0 ||
        gv_options_default(capture, "no-markers", NULL, error) < 0 ||
        gv_options_default(capture, "poll-rate", "0", error) < 0 ||
        (view->run.runs_command && !has_scope &&
         gv_options_default(capture, "command-only", NULL, error) < 0))
        return -1;

    /* Switches and a slow timer tell who is running when an interval ends. */
    bool charges = view->options.per_thread || reading->selection.comms.count ||
                   capture->events.read_at_switch;
    if (gv_options_default(capture, charges ? "read-at-switch" : "no-sched", NULL, error) < 0 ||
        gv_options_default(capture, "frequency", charges ? "97" : "0", error) < 0)
        return -1;

    /* A whole number of readings to an interval. */
    uint64_t interval = view->options.interval;
    if (!interval)
        return 0;
    char text[32];
    snprintf(text, sizeof(text), "%" PRIu64 "ns",
             interval / ((interval - 1) / GV_DEFAULT_READ_EVERY + 1));
    return gv_options_default(capture, "read-every", text, error);
}

static void take_interval(void *context, struct gv_stat *stat)
{
    struct stat_view *view = context;
    struct gv_query *query = &view->run.reading.query;
    if (view->run.json) {
        struct gv_json_writer *out = gv_run_items(&view->run, "intervals");
        GV_JSON_OBJECT (out, NULL)
            gv_write_stat(out, stat, GV_STAT_INTERVAL, view->layout.per_cpu);
    } else {
        gv_stat_print_interval(stat, &view->layout);
    }
    if (fflush(view->run.json ? view->run.out.file : stdout) != 0)
        query->failed = gv_fail_errno(&query->error, errno, "cannot write the result") < 0;
}

static int begin(void *state, struct gv_error *error)
{
    struct stat_view *view = state;
    view->options.take_interval = take_interval;
    view->options.context = view;
    if (gv_stat_init(&view->stat, &view->run.reading.query, view->options, error) < 0)
        return -1;
    return gv_stat_choose(&view->stat, &view->wanted, error);
}

static void erase(struct stat_view *view)
{
    if (view->drawn)
        printf("\033[%zuA\r\033[J", view->drawn);
    view->drawn = 0;
}

static void draw(struct stat_view *view)
{
    const struct gv_stat *stat = &view->stat;
    if (!view->draws || gv_now() - view->drawn_at < REDRAW_TIME)
        return;
    erase(view);
    printf("%s, %s\n", gv_format_time(stat->to - stat->from[GV_STAT_TOTAL]).text,
           view->paused ? "paused" : "counting");
    view->drawn = stat->count + 2;
    view->drawn_at = gv_now();
    gv_stat_print_counters(stat);
    fflush(stdout);
}

static int obey(struct stat_view *view, char key, struct gv_error *error)
{
    struct gv_link *link = view->run.reading.source->link;
    const char *news = "reset";
    if (key == 'q')
        return eventfd_write(link->input.wake_fd, 1) < 0
                   ? gv_fail_errno(error, errno, "cannot stop")
                   : 0;
    if (key == 'r') {
        /* The events in hand are older than the key, by a round or two. */
        gv_stat_reset(&view->stat, view->round_time + (gv_now() - view->round_came_at));
    } else if ((key == 'p' || key == ' ') && !view->run.joins) {
        view->paused = !view->paused;
        news = view->paused ? "paused" : "resumed";
        if (gv_link_pause(link, view->paused, error) < 0)
            return -1;
    } else {
        return 0;
    }
    view->drawn_at = 0;
    if (!view->draws)
        gv_log(GV_LOG_INFO, "%s", news);
    return 0;
}

/* A command has the terminal to itself. */
static void take_terminal(struct stat_view *view)
{
    if (view->run.reading.source->link && !view->run.runs_command)
        gv_keys_take(&view->keys);
    if (!view->keys.taken)
        return;
    gv_log(GV_LOG_INFO, "%sr resets, q stops", view->run.joins ? "" : "p pauses and resumes, ");
    struct winsize size;
    view->draws = !view->run.json && !view->options.interval &&
                  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 &&
                  size.ws_row > view->stat.count + 2;
}

static int follow(void *state, struct gv_error *error)
{
    struct stat_view *view = state;
    const struct gv_model *model = &view->run.reading.source->model;
    take_terminal(view);
    if (!view->keys.taken)
        return gv_run_read(&view->run, error);
    int result;
    while ((result = gv_run_step(&view->run, KEY_WAIT_MS, error)) > 0) {
        if (view->round_time != model->end_time) {
            view->round_time = model->end_time;
            view->round_came_at = gv_now();
        }
        if (obey(view, (char)tolower((unsigned char)gv_keys_next(&view->keys)), error) < 0)
            return -1;
        draw(view);
    }
    erase(view);
    fflush(stdout);
    return result;
}

static int finish(void *state, struct gv_error *error)
{
    gv_stat_finish(&((struct stat_view *)state)->stat);
    return 0;
}

static void write_json(void *state, struct gv_json_writer *out)
{
    struct stat_view *view = state;
    if (view->options.interval)
        gv_run_end_items(&view->run, "intervals");
    gv_write_stat(out, &view->stat, GV_STAT_TOTAL, view->layout.per_cpu);
    gv_json_put(out, "counted_ns", gv_json_u64(gv_stat_counted_time(&view->stat)));
    gv_json_put(out, "uncharged_ns", gv_json_u64(view->stat.uncharged_ns));
}

static void print_title(const struct stat_view *view)
{
    const struct gv_stat *stat = &view->stat;
    const struct gv_model *model = stat->model;
    const Gv__Attrs *attrs = model->attrs;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer scope = {0};
    if (stat->by_selection)
        gv_buffer_printf(&scope, "the selected threads");
    else if (*attrs->cgroup)
        gv_buffer_printf(&scope, "the cgroup %s", attrs->cgroup);
    else if (attrs->n_pids && attrs->pids[0] == model->summary->command_pid)
        gv_buffer_printf(&scope, "the command");
    else if (!attrs->n_pids)
        gv_buffer_printf(&scope, "all tasks");
    else
        for (size_t i = 0; i < attrs->n_pids; i++)
            gv_buffer_printf(&scope, "%s%d", i ? ", " : "process ", attrs->pids[i]);
    if (stat->selection->cpus.words.count) {
        gv_buffer_printf(&scope, ", on CPUs ");
        gv_cpuset_format(&stat->selection->cpus, &scope);
    } else if (*attrs->cpus) {
        gv_buffer_printf(&scope, ", on CPUs %s", attrs->cpus);
    }
    gv_print_line("%s on %s, for %s", gv_format_time(stat->to - stat->from[GV_STAT_TOTAL]).text,
                  model->summary->hostname, scope.size ? (const char *)scope.data : "");
    putchar('\n');
}

/* The counters run on through a full ring or a slow link, but not through these. */
static void print_absences(const struct gv_reading *reading)
{
    GV_EACH (gap, &reading->ledger.gaps)
        if (!gap->event_count &&
            (gap->reason == GV__GAP__REASON__OFFLINE || gap->reason == GV__GAP__REASON__FAILED))
            gv_print_line("CPU %d was not counted for up to %s: %s%s%s", gap->cpu,
                          gv_format_time(gap->to - gap->from).text, gv_gap_reason(gap).text,
                          *gap->detail ? ": " : "", gap->detail);
}

static void print(void *state)
{
    struct stat_view *view = state;
    const struct gv_model *model = view->stat.model;
    if (view->layout.continued)
        putchar('\n');
    print_title(view);
    gv_stat_print_totals(&view->stat, &view->layout);
    print_absences(&view->run.reading);
    const Gv__CommandResult *ending = model->end ? model->end->command : NULL;
    if (ending && (ending->exit_status || ending->signal))
        printf("The command %s.\n", gv_describe_result(ending).text);
}

static void clear(void *state)
{
    struct stat_view *view = state;
    gv_keys_clear(&view->keys);
    gv_event_options_clear(&view->wanted);
    gv_stat_clear(&view->stat);
}

const struct gv_view gv_stat_view = {
    .name = "stat",
    .summary = "Count events for a command, a process, CPUs or the board",
    .usage = "SOURCE [-e EVENTS] [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial stat local -- make\n"
                "  gavial stat my-board -e cycles,instructions --interval 1s --per-cpu\n"
                "  gavial stat my-board -p 812 --per-thread -d 10s\n",
    .capture_options = "duration event cgroup",
    .size = sizeof(struct stat_view),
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
