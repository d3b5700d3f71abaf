#include <ctype.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "common/log.h"
#include "tools/cli/reading.h"
#include "tools/cli/stat_keys.h"
#include "tools/cli/stat_text.h"
#include "tools/cli/table.h"
#include "tools/client/requests.h"
#include "tools/formats/results_json.h"
#include "tools/formats/stat_json.h"

#define NINE_COUNTERS                                                                \
    "cpu-clock,task-clock,page-faults,context-switches,cpu-migrations,minor-faults," \
    "major-faults,alignment-faults,emulation-faults"
#define REDRAW_TIME (250 * GV_MILLISECOND)

enum {
    THREADS_ON_TERMINAL = 15,
    KEY_WAIT_MS = 30,
};

struct session {
    struct gv_stat_options options;
    struct gv_stat_layout layout;
    bool whole_board;
    struct gv_event_options wanted; /* of a capture that is made already */

    struct gv_reading reading;
    struct gv_stat stat;
    json_t *intervals;
    struct gv_keys keys;
    bool paused;
    uint64_t round_time;    /* the newest, on the board's clock */
    uint64_t round_came_at; /* on ours */
    bool draws;             /* the totals are shown as they grow */
    size_t drawn;           /* lines that the next drawing replaces */
    uint64_t drawn_at;
    int result; /* of printing the intervals */
    struct gv_error *error;
};

static void clear_session(struct session *session)
{
    gv_keys_clear(&session->keys);
    gv_event_options_clear(&session->wanted);
    json_decref(session->intervals);
    gv_stat_clear(&session->stat);
    gv_reading_clear(&session->reading);
}

static int set_interval(void *field, const char *value, struct gv_error *error)
{
    if (gv_parse_time(value, field, error) < 0)
        return -1;
    return *(uint64_t *)field >= 10 * GV_MILLISECOND
               ? 0
               : gv_fail_usage(error, "'%s' is less than 10ms", value);
}

/* A capture that is made already takes no options, so there -e chooses among its counters. */
static void take_event_options(struct session *session)
{
    struct gv_options *options = &session->reading.aim.options;
    for (size_t i = 0; i < options->given.n_options; i++)
        if (strcmp(options->given.options[i]->name, "event") != 0)
            return;
    session->wanted = options->events;
    options->events = (struct gv_event_options){0};
    options->given.n_options = 0;
}

static int ask_for_counters(struct session *session, struct gv_error *error)
{
    struct gv_reading *reading = &session->reading;
    struct gv_options *options = &reading->aim.options;
    if (!gv_reading_starts_capture(reading)) {
        take_event_options(session);
        return 0;
    }
    bool has_scope = session->whole_board || reading->selection.pids.count ||
                     reading->selection.comms.count || options->events.cgroup;
    if (gv_options_default(options, "event", NINE_COUNTERS, error) < 0 ||
        gv_options_default(options, "count-only", NULL, error) < 0 ||
        gv_options_default(options, "no-markers", NULL, error) < 0 ||
        gv_options_default(options, "poll-rate", "0", error) < 0 ||
        (reading->args.command && !has_scope &&
         gv_options_default(options, "command-only", NULL, error) < 0))
        return -1;

    /* Switches and a slow timer tell who is running when an interval ends. */
    bool charges = session->options.per_thread || reading->selection.comms.count ||
                   options->events.read_at_switch;
    if (gv_options_default(options, charges ? "read-at-switch" : "no-sched", NULL, error) < 0 ||
        gv_options_default(options, "frequency", charges ? "97" : "0", error) < 0)
        return -1;

    /* A whole number of readings to an interval. */
    uint64_t interval = session->options.interval;
    if (!interval)
        return 0;
    char text[32];
    snprintf(text, sizeof(text), "%" PRIu64 "ns",
             interval / ((interval - 1) / GV_DEFAULT_READ_EVERY + 1));
    return gv_options_default(options, "read-every", text, error);
}

static void take_interval(void *context, struct gv_stat *stat)
{
    struct session *session = context;
    if (session->reading.json)
        session->intervals = gv_json_append(
            session->intervals, gv_json_stat(stat, GV_STAT_INTERVAL, session->layout.per_cpu));
    else if (session->result == 0)
        session->result = gv_stat_print_interval(stat, &session->layout, session->error);
}

static void erase(struct session *session)
{
    if (session->drawn)
        printf("\033[%zuA\r\033[J", session->drawn);
    session->drawn = 0;
}

static int draw(struct session *session, struct gv_error *error)
{
    const struct gv_stat *stat = &session->stat;
    if (!session->draws || gv_now() - session->drawn_at < REDRAW_TIME)
        return 0;
    erase(session);
    printf("%s, %s\n", gv_format_time(stat->to - stat->from[GV_STAT_TOTAL]).text,
           session->paused ? "paused" : "counting");
    session->drawn = stat->count + 2;
    session->drawn_at = gv_now();
    int result = gv_stat_print_counters(stat, error);
    fflush(stdout);
    return result;
}

static int obey(struct session *session, char key, struct gv_error *error)
{
    struct gv_link *link = session->reading.source->link;
    const char *news = "reset";
    if (key == 'q')
        return eventfd_write(link->input.wake_fd, 1) < 0
                   ? gv_fail_errno(error, errno, "cannot stop")
                   : 0;
    if (key == 'r') {
        /* The events in hand are older than the key, by a round or two. */
        gv_stat_reset(&session->stat, session->round_time + (gv_now() - session->round_came_at));
    } else if ((key == 'p' || key == ' ') && !session->reading.aim.join) {
        session->paused = !session->paused;
        news = session->paused ? "paused" : "resumed";
        if (gv_link_pause(link, session->paused, error) < 0)
            return -1;
    } else {
        return 0;
    }
    session->drawn_at = 0;
    if (!session->draws)
        gv_log(GV_LOG_INFO, "%s", news);
    return 0;
}

/* A command has the terminal to itself. */
static void take_terminal(struct session *session)
{
    const struct gv_reading *reading = &session->reading;
    if (reading->source->link && !reading->args.command)
        gv_keys_take(&session->keys);
    if (!session->keys.taken)
        return;
    gv_log(GV_LOG_INFO, "%sr resets, q stops", reading->aim.join ? "" : "p pauses and resumes, ");
    struct winsize size;
    session->draws = !reading->json && !session->options.interval &&
                     ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 &&
                     size.ws_row > session->stat.count + 2;
}

static int follow(struct session *session, struct gv_error *error)
{
    struct gv_source *source = session->reading.source;
    for (;;) {
        int result =
            gv_query_step(&session->reading.query, session->keys.taken ? KEY_WAIT_MS : -1, error);
        if (result <= 0 || session->result < 0)
            return session->result ?: result;
        if (session->round_time != source->model.end_time) {
            session->round_time = source->model.end_time;
            session->round_came_at = gv_now();
        }
        char key = gv_keys_next(&session->keys);
        if (obey(session, (char)tolower((unsigned char)key), error) < 0 || draw(session, error) < 0)
            return -1;
    }
}

static void print_title(const struct session *session)
{
    const struct gv_stat *stat = &session->stat;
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

static int print_result(struct session *session, struct gv_error *error)
{
    const struct gv_model *model = session->stat.model;
    if (session->reading.json) {
        json_t *result = gv_json_stat(&session->stat, GV_STAT_TOTAL, session->layout.per_cpu);
        result = gv_json_set(result, "uncharged_ns", gv_json_u64(session->stat.uncharged_ns));
        if (session->options.interval)
            result = gv_json_set(result, "intervals", GV_TAKE(session->intervals));
        return gv_json_write(stdout,
                             gv_json_merge(result, gv_json_ledger(model, &session->reading.ledger)),
                             JSON_INDENT(2), error);
    }
    if (session->layout.continued)
        putchar('\n');
    print_title(session);
    if (gv_stat_print_totals(&session->stat, &session->layout, error) < 0)
        return -1;
    print_absences(&session->reading);
    const Gv__CommandResult *ending = model->end ? model->end->command : NULL;
    if (ending && (ending->exit_status || ending->signal))
        printf("The command %s.\n", gv_describe_result(ending).text);
    return 0;
}

#define FIELD(name) offsetof(struct session, name)

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"interval", 'I', "TIME", "also print the counts of each such time", set_interval,
         FIELD(options.interval)},
        {"per-cpu", 'A', NULL, "also for each CPU", gv_set_flag, FIELD(layout.per_cpu)},
        {"per-thread", 0, NULL, "also for each thread", gv_set_flag, FIELD(options.per_thread)},
        {"all-cpus", 'a', NULL, "count the whole board while the command runs", gv_set_flag,
         FIELD(whole_board)},
        {"limit", 'n', "N", "threads to show (15 on a terminal; 0 for all)", gv_set_limit,
         FIELD(layout.limit)},
        {0},
    };
    GV_SCOPED(clear_session)
    struct session session = {
        .options = {.take_interval = take_interval, .context = &session},
        .layout.limit = isatty(STDOUT_FILENO) ? THREADS_ON_TERMINAL : SIZE_MAX,
        .intervals = json_array(),
        .error = error,
    };
    struct gv_reading *reading = &session.reading;
    int result = gv_reading_parse(reading, command, argv,
                                  (struct gv_option_group){options, &session}, error);
    if (result <= 0)
        return result;
    if (ask_for_counters(&session, error) < 0 || gv_reading_open(reading, error) < 0 ||
        gv_stat_init(&session.stat, &reading->query, session.options, error) < 0 ||
        gv_stat_choose(&session.stat, &session.wanted, error) < 0)
        return -1;
    take_terminal(&session);
    if (follow(&session, error) < 0)
        return -1;
    erase(&session);
    fflush(stdout);
    gv_stat_finish(&session.stat);
    if (session.result < 0 || gv_reading_finish(reading, error) < 0)
        return -1;
    return print_result(&session, error);
}

const struct gv_command gv_stat_command = {
    .name = "stat",
    .summary = "Count events for a command, a process, CPUs or the board",
    .usage = "SOURCE [-e EVENTS] [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial stat local -- make\n"
                "  gavial stat my-board -e cycles,instructions --interval 1s --per-cpu\n"
                "  gavial stat my-board -p 812 --per-thread -d 10s\n",
    .capture_options = "duration event cgroup",
    .run = run,
};
