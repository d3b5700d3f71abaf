#include "tools/cli/view_command.h"

#include <signal.h>
#include <sys/stat.h>

#include "common/log.h"
#include "common/memory.h"
#include "common/outfile.h"
#include "tools/cli/aim.h"
#include "tools/client/fetch.h"

struct invocation {
    struct gv_args args;
    struct gv_aim aim;
    struct gv_run *run;
    struct gv_source *sources[GV_MOST_READINGS];
    struct gv_naming namings[GV_MOST_READINGS]; /* the options go into the first */
    struct gv_fetcher fetcher;
    size_t logged; /* of the run's warnings */
};

static void clear(struct invocation *invocation)
{
    gv_run_free(invocation->run);
    for (size_t i = 0; i < GV_MOST_READINGS; i++) {
        gv_naming_clear(&invocation->namings[i]);
        gv_source_free(invocation->sources[i]);
    }
    gv_aim_clear(&invocation->aim);
    gv_args_clear(&invocation->args);
}

static int check_files(const struct gv_view *view, const struct gv_args *args,
                       struct gv_error *error)
{
    const char *const *names = args->operands.items;
    const char *board = gv_source_is_target(names[0]) ? names[0] : names[1];
    if (!strcmp(names[0], "-") && !strcmp(names[1], "-"))
        return gv_fail_usage(error, "only one of the two can be standard input");
    if (args->command)
        gv_fail_usage(error, "%s runs no command", view->name);
    else if (gv_source_is_target(board))
        gv_fail_usage(error, "there is no file %s", board);
    else
        return 0;
    return gv_cure(error, "%s compares saved captures; make each with gavial record", view->name);
}

/* Returns 1 to go on, 0 if it printed the help, or -1. */
static int parse(struct invocation *invocation, const struct gv_command *command, char **argv,
                 struct gv_error *error)
{
    static const struct gv_option shared[] = {
        {"json", 0, NULL, "print JSON", gv_set_flag, offsetof(struct gv_run, json)},
        {0},
    };
    struct gv_run *run = invocation->run;
    struct gv_aim *aim = &invocation->aim;
    struct gv_args *args = &invocation->args;
    const struct gv_view *view = run->view;
    struct gv_option_group capture = gv_options_group(&aim->options);
    capture.title = "For a TARGET";
    capture.common = view->capture_options ?: "duration";
    const struct gv_option_group groups[] = {
        {shared, run, "Options"},
        gv_run_group(run, view->options),
        gv_run_group(run, view->command_options),
        gv_selection_group(&run->reading.selection),
        view->names ? gv_naming_group(invocation->namings) : gv_run_group(run, NULL),
        view->compares ? (struct gv_option_group){0} : capture,
        gv_aim_group(aim),
        gv_aim_snapshot_group(aim),
        {0},
    };
    size_t count = gv_run_readings(run);
    run->capture = &aim->options;
    int result = gv_command_parse(command, argv, groups, args, count, count + !!view->operand,
                                  view->compares ? "OLD or NEW (a capture's file, or -)"
                                                 : "the SOURCE (a capture's file, - or a TARGET)",
                                  error);
    if (result <= 0)
        return result;
    if (args->operands.count > count &&
        gv_args_set(groups, view->operand, args->operands.items[count], error) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        run->readings[i].name = args->operands.items[i];
    run->on_terminal = isatty(STDOUT_FILENO);
    run->joins = aim->join;
    run->runs_command = args->command;
    run->starts_capture = gv_source_is_target(run->reading.name) && !aim->join && !aim->snapshot;
    if (run->json)
        gv_run_set_json(run, stdout);
    return (view->compares ? check_files(view, args, error) : gv_aim_check(aim, args, error)) < 0
               ? -1
               : 1;
}

static bool input_is_pipe(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
}

/* In `gavial record -o - | gavial report -`, Ctrl-C reaches both, and the end is still to come. */
static void ignore_once(int number)
{
}

static int open_source(struct invocation *invocation, size_t index, struct gv_error *error)
{
    struct gv_reading *reading = &invocation->run->readings[index];
    struct gv_aim *aim = &invocation->aim;
    struct gv_source_setup setup = {
        .name = reading->name,
        .options = &aim->options,
        .places = &invocation->namings->places,
        .join = aim->join,
        .launch = {invocation->args.command, .keep_off_output = true},
        .wake_fd = -1,
        .snapshot = aim->snapshot,
    };
    bool live = gv_source_is_target(setup.name);
    if (live && !invocation->run->whole_board && gv_aim_narrow(aim, &reading->selection, error) < 0)
        return -1;
    if (live)
        setup.wake_fd = gv_catch_interrupts(error);
    if (live && setup.wake_fd < 0)
        return -1;
    if (!strcmp(setup.name, "-") && input_is_pipe())
        sigaction(
            SIGINT,
            &(struct sigaction){.sa_handler = ignore_once, .sa_flags = SA_RESETHAND | SA_RESTART},
            NULL);
    struct gv_source *source = invocation->sources[index] = gv_source_new(&setup, error);
    if (!source)
        return -1;
    if (source->link && !setup.options->duration && !setup.launch.command && isatty(STDERR_FILENO))
        gv_log(GV_LOG_INFO, "reading capture %u on %s; Ctrl-C stops", source->link->capture_id,
               setup.name);
    source->model.tasks.skips_mappings = !invocation->run->view->names;
    reading->source = source;
    reading->naming = &invocation->namings[index];
    if (index)
        gv_naming_borrow(reading->naming, &invocation->namings->places);
    invocation->fetcher.link = source->link ?: source->origin;
    if (invocation->fetcher.link)
        gv_fetcher_attach(&invocation->fetcher, &reading->naming->places);
    return invocation->run->view->names ? gv_naming_bind(reading->naming, &source->model, error)
                                        : 0;
}

/* Logs those that are new. Returns `result`, since they may explain a failure too. */
static int log_warnings(struct invocation *invocation, int result)
{
    const struct gv_warnings *warnings = &invocation->run->warnings;
    for (; invocation->logged < warnings->list.count; invocation->logged++)
        gv_log_problem(GV_LOG_WARNING, warnings->list.items[invocation->logged].cause,
                       warnings->list.items[invocation->logged].cure);
    return result;
}

static int save_json(struct gv_run *run, struct gv_error *error)
{
    GV_AUTO(free) char *text = NULL;
    size_t size = 0;
    run->out.file = gv_must_exist(open_memstream(&text, &size));
    gv_run_write_json(run);
    gv_must_exist(fclose(run->out.file) == 0 ? text : NULL);
    if (gv_outfile_save(&(struct gv_outfile){.path = run->json_path, .text = true},
                        (struct gv_bytes){(const uint8_t *)text, size}, error) < 0)
        return -1;
    gv_log(GV_LOG_INFO, "wrote %s", run->json_path);
    return 0;
}

int gv_command_run_view(const struct gv_command *command, const struct gv_view *view, char **argv,
                        struct gv_error *error)
{
    GV_SCOPED(clear) struct invocation invocation = {.run = gv_run_new(view)};
    struct gv_run *run = invocation.run;
    gv_aim_init(&invocation.aim);
    int result = parse(&invocation, command, argv, error);
    if (result <= 0)
        return result;
    if (gv_run_prepare(run, error) < 0 || gv_places_check(&invocation.namings->places, error) < 0)
        return -1;
    for (size_t i = 0; i < gv_run_readings(run); i++)
        if (open_source(&invocation, i, error) < 0)
            return -1;
    if (log_warnings(&invocation, gv_run_begin(run, error)) < 0 ||
        (view->follow ? view->follow(run, error) : gv_run_read(run, error)) < 0 ||
        log_warnings(&invocation, gv_run_finish(run, error)) < 0)
        return -1;
    if (run->json_path)
        return save_json(run, error);
    if (run->json)
        gv_run_write_json(run);
    else if (view->print)
        view->print(run);
    return run->exit_status;
}

static int run_registered(const struct gv_command *command, char **argv, struct gv_error *error)
{
    return gv_command_run_view(command, gv_view_find(command->name), argv, error);
}

struct gv_command gv_command_of_view(const struct gv_view *view)
{
    return (struct gv_command){.name = view->name,
                               .summary = view->summary,
                               .usage = view->usage,
                               .examples = view->examples,
                               .run = run_registered};
}
