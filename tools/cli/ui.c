#include <signal.h>
#include <sys/wait.h>

#include "common/file.h"
#include "common/log.h"
#include "common/units.h"
#include "tools/cli/aim.h"
#include "tools/ui/app.h"
#include "tools/web/pages.h"

/* An event waits for up to two drains, so the daemon's usual rate would feel slow. */
#define LIVE_RATE "50ms"

struct ui {
    struct gv_args args;
    struct gv_aim aim;
    struct gv_app_settings settings;
    struct gv_naming naming; /* for its places */
    const char *output;
    bool no_browser;
};

static void clear(struct ui *ui)
{
    gv_naming_clear(&ui->naming);
    gv_aim_clear(&ui->aim);
    gv_args_clear(&ui->args);
}

static int set_port(void *field, const char *value, struct gv_error *error)
{
    uint64_t port = 0;
    int result = gv_parse_number(value, 0, UINT16_MAX, &port, error);
    *(uint16_t *)field = (uint16_t)port;
    return result;
}

static int set_size(void *field, const char *value, struct gv_error *error)
{
    if (gv_parse_size(value, field, error) < 0)
        return -1;
    return *(uint64_t *)field >= 64 * GV_KIB ? 0 : gv_fail_usage(error, "'%s' is under 64K", value);
}

/* The browser is left to itself: in a session of its own, and no child of ours. */
static void open_browser(const char *url)
{
    const char *chosen = getenv("BROWSER");
    const char *browser = chosen && *chosen ? chosen : "xdg-open";
    if (browser != chosen && !getenv("DISPLAY") && !getenv("WAYLAND_DISPLAY"))
        return;
    pid_t child = fork();
    if (child == 0 && fork() == 0) {
        int null = open("/dev/null", O_RDWR | O_CLOEXEC);
        for (int fd = 0; fd <= STDERR_FILENO; fd++)
            dup2(null, fd);
        setsid();
        execlp(browser, browser, url, NULL);
    }
    if (child == 0)
        _exit(0);
    if (child > 0)
        waitpid(child, NULL, 0);
}

static int open_source(struct ui *ui, struct gv_app *app, struct gv_error *error)
{
    struct gv_options *options = &ui->aim.options;
    const char *name = ui->args.operands.count ? ui->args.operands.items[0] : NULL;
    bool board = name && gv_source_is_target(name);
    if (!board && (ui->output || ui->aim.snapshot ||
                   (!name && (options->given.n_options || ui->aim.join || ui->args.command)))) {
        gv_fail_usage(error,
                      "--output, --snapshot, capture options and a command are for a TARGET");
        return gv_cure(error, "name the board, as in gavial ui my-board -d 10s");
    }
    if (board && !ui->aim.join && !ui->aim.snapshot && !options->one_shot && !options->flight &&
        gv_options_default(options, "live-rate", LIVE_RATE, error) < 0)
        return -1;
    struct gv_source_setup source = {
        name, options, ui->aim.join, {ui->args.command, true}, -1, .snapshot = ui->aim.snapshot};
    return name ? gv_app_open(app, &source, ui->output, error) : 0;
}

static int serve(struct ui *ui, struct gv_error *error)
{
    int quit_fd = gv_catch_interrupts(error);
    if (quit_fd < 0)
        return -1;
    GV_SCOPED(gv_app_clear) struct gv_app app;
    if (gv_app_init(&app, &ui->settings, error) < 0 || open_source(ui, &app, error) < 0)
        return -1;
    printf("http://127.0.0.1:%u/%s/\n", app.server.port, app.server.token);
    fflush(stdout);
    gv_log(GV_LOG_INFO, "the GUI is at the address above; Ctrl-C ends it");
    char url[96];
    snprintf(url, sizeof(url), "http://127.0.0.1:%u/%s/", app.server.port, app.server.ticket);
    if (!ui->no_browser)
        open_browser(url);
    return gv_app_run(&app, quit_fd, error);
}

#define FIELD(name) offsetof(struct ui, name)

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"port", 0, "PORT", "listen on this port of 127.0.0.1 (any that is free)", set_port,
         FIELD(settings.port)},
        {"no-browser", 0, NULL, "only print the address", gv_set_flag, FIELD(no_browser)},
        {"output", 'o', "FILE", "keep the TARGET's capture here", gv_set_string, FIELD(output)},
        {"max-size", 0, "SIZE", "stop a live capture at this size (2G)", set_size,
         FIELD(settings.max_size)},
        {"memory", 0, "SIZE", "keep this much of the timeline in memory (300M)", set_size,
         FIELD(settings.memory)},
        {0},
    };
    GV_SCOPED(clear)
    struct ui ui = {.settings = {.max_size = 2048 * (uint64_t)GV_MIB, .memory = 300 * GV_MIB}};
    ui.settings.places = &ui.naming.places;
    gv_aim_init(&ui.aim);
    struct gv_option_group capture = gv_options_group(&ui.aim.options);
    capture.title = "For a TARGET";
    const struct gv_option_group groups[] = {
        {options, &ui, "Options"}, gv_naming_group(&ui.naming),    capture,
        gv_aim_group(&ui.aim),     gv_aim_snapshot_group(&ui.aim), {0}};
    int result = gv_command_parse(command, argv, groups, &ui.args, 0, 1, "", error);
    if (result <= 0)
        return result;
    if (gv_aim_check(&ui.aim, &ui.args, error) < 0 || gv_page_check(gv_ui_page, error) < 0 ||
        gv_places_check(&ui.naming.places, error) < 0)
        return -1;
    return serve(&ui, error);
}

const struct gv_command gv_ui_command = {
    .name = "ui",
    .summary = "Watch a board, or look through a capture, in the browser",
    .usage = "[SOURCE] [OPTIONS] [-- COMMAND...]",
    .examples = "  gavial ui\n"
                "  gavial ui my-board\n"
                "  gavial ui run.gav\n",
    .run = run,
};
