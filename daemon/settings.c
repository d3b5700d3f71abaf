#include "daemon/settings.h"

#include <limits.h>

#include "common/units.h"
#include "daemon/config.h"
#include "daemon/server/listener.h"
#include "protocol/capture_file.h"

static int set_listen(void *field, const char *value, struct gv_error *error)
{
    struct gv_settings *settings = field;
    if (gv_listeners_parse(&(struct gv_address){0}, value, error) < 0)
        return -1;
    return GV_PUSH(&settings->listen, value) ? 0 : gv_fail_memory(error);
}

static int set_int(void *field, const char *value, uint64_t least, uint64_t most,
                   struct gv_error *error)
{
    uint64_t number;
    if (gv_parse_number(value, least, most, &number, error) < 0)
        return -1;
    *(int *)field = (int)number;
    return 0;
}

static int set_link_fd(void *field, const char *value, struct gv_error *error)
{
    return set_int(field, value, 3, INT_MAX, error);
}

static int set_max_captures(void *field, const char *value, struct gv_error *error)
{
    return set_int(field, value, 1, 64, error);
}

static int set_priority(void *field, const char *value, struct gv_error *error)
{
    return set_int(field, value, 0, 99, error);
}

#define FIELD(name) offsetof(struct gv_settings, name)

static const struct gv_option table[] = {
    {"listen", 0, "ADDR", "serve [HOST]:PORT or unix:PATH; may repeat (:9797)", set_listen, 0},
    {"key-file", 0, "FILE", "the key that TCP needs (" GV_DEFAULT_KEY ")", gv_set_string,
     FIELD(access.key_file)},
    {"no-auth", 0, NULL, "serve TCP to anyone who can reach it", gv_set_flag,
     FIELD(access.no_auth)},
    {"make-key", 0, "FILE", "write a new key to FILE, unless it has one", gv_set_string,
     FIELD(make_key)},
    {"max-captures", 0, "N", "captures at once (4)", set_max_captures, FIELD(max_captures)},
    {"stdio", 0, NULL, "serve one client on standard input and output", gv_set_flag, FIELD(stdio)},
    {"link-fd", 0, "FD", "serve one client on a socket that is open as FD", set_link_fd,
     FIELD(link_fd)},
    {"output", 'o', "FILE", "capture to FILE, with no client", gv_set_string, FIELD(output)},
    {"sync", 0, "TIME", "force the output to its disk this often, for a power cut", gv_set_sync,
     FIELD(sync)},
    {"check", 0, NULL, "list what this kernel and these privileges allow", gv_set_flag,
     FIELD(check)},
    {"config", 0, "FILE", "read options from FILE, as NAME = VALUE", gv_set_string, FIELD(config)},
    {"priority", 0, "N", "run as SCHED_FIFO 1 to 99, or 0 as started (nice -20)", set_priority,
     FIELD(tuning.priority)},
    {"affinity", 0, "CPUS", "run on these CPUs only, such as 0-1", gv_set_cpus,
     FIELD(tuning.affinity)},
    {"mlock", 0, NULL, "lock the daemon's memory", gv_set_flag, FIELD(tuning.mlock)},
    {"poll-file", 0, "FILE", "also poll the number in [NAME=]PATH[,UNIT]; may repeat",
     gv_set_polled_file, FIELD(polled_files)},
    {"quiet", 'q', NULL, "print only warnings and errors", gv_set_flag, FIELD(quiet)},
    {"version", 0, NULL, "print the version", gv_set_flag, FIELD(version)},
    {0},
};

#define COMMON "listen key-file no-auth output check config"
#define GROUPS(settings)                                                        \
    ((struct gv_option_group[]){{table, settings, "Options", .common = COMMON}, \
                                gv_limits_group(&(settings)->limits),           \
                                gv_flight_settings_group(&(settings)->flight),  \
                                gv_options_group(&(settings)->options),         \
                                {0}})

static int count_modes(const struct gv_settings *settings)
{
    return (settings->listen.count || settings->output) + settings->stdio +
           (settings->link_fd >= 0) + settings->check + !!settings->make_key;
}

bool gv_settings_stands_by(const struct gv_settings *settings)
{
    return settings->options.flight && !settings->output && !settings->stdio &&
           settings->link_fd < 0;
}

static int check_together(const struct gv_settings *settings, struct gv_error *error)
{
    bool one_client = settings->stdio || settings->link_fd >= 0;
    if (settings->args.operands.count) {
        gv_fail_usage(error, "unexpected argument '%s'", settings->args.operands.items[0]);
        return gv_cure(error, "a command goes after --, as in gaviald --output FILE -- COMMAND");
    }
    if (count_modes(settings) > 1)
        return gv_fail_usage(error, "give only one of --stdio, --link-fd, --check, --make-key, and "
                                    "--listen or --output");
    if (settings->access.key_file && settings->access.no_auth)
        return gv_fail_usage(error, "give only one of --key-file and --no-auth");
    if (settings->flight.log && !settings->check && !gv_settings_stands_by(settings)) {
        gv_fail_usage(error, "--flight-log keeps the history of a flight recorder");
        return gv_cure(error, "add --flight, and leave out --output");
    }
    if (settings->options.given.n_options && !settings->output && !settings->check &&
        !gv_settings_stands_by(settings)) {
        gv_fail_usage(error, "--%s is a capture option, and needs --output or --flight",
                      settings->options.given.options[0]->name);
        return gv_cure(error, "a client gives its own: gavial record TARGET --%s ...",
                       settings->options.given.options[0]->name);
    }
    if (settings->args.command && !settings->output && !one_client) {
        gv_fail_usage(error, "a command is never run for the clients of a listening socket");
        return gv_cure(error, "use gaviald --output FILE -- COMMAND, or a local or ssh:// target");
    }
    if (settings->sync && !settings->output) {
        gv_fail_usage(error, "--sync is for the file of --output");
        return gv_cure(error, "a client syncs its own: gavial record TARGET --sync TIME");
    }
    return gv_sync_check(settings->output, settings->sync, &settings->options, error);
}

static void init(struct gv_settings *settings)
{
    *settings = (struct gv_settings){
        .link_fd = -1, .max_captures = 4, .tuning.priority = GV_PRIORITY_DEFAULT};
    gv_options_init(&settings->options);
    gv_limits_init(&settings->limits);
    gv_flight_settings_init(&settings->flight);
}

/* Starts again from the file, so that the command line has the last word. */
static int parse_with_config(struct gv_settings *settings, const char *path, char **argv,
                             struct gv_error *error)
{
    bool mode_given = count_modes(settings) > 0;
    gv_settings_clear(settings);
    init(settings);
    if (gv_config_read(path, GROUPS(settings), &settings->arena, error) < 0)
        return -1;
    if (mode_given) {
        settings->listen.count = 0;
        settings->stdio = settings->check = false;
        settings->link_fd = -1;
        settings->output = settings->make_key = NULL;
    }
    return gv_args_parse(&settings->args, argv, GROUPS(settings), error);
}

int gv_settings_parse(struct gv_settings *settings, char **argv, struct gv_error *error)
{
    init(settings);
    if (gv_args_parse(&settings->args, argv, GROUPS(settings), error) < 0)
        return -1;
    if (settings->args.help || settings->version)
        return 0;
    const char *config = settings->config;
    if (!config && !count_modes(settings) && !settings->options.flight &&
        access(GV_DEFAULT_CONFIG, F_OK) == 0)
        config = GV_DEFAULT_CONFIG;
    if (config && parse_with_config(settings, config, argv, error) < 0)
        return -1;
    settings->flight.is_that_daemon = gv_settings_stands_by(settings);
    return check_together(settings, error);
}

void gv_settings_clear(struct gv_settings *settings)
{
    GV_RELEASE(&settings->listen);
    GV_RELEASE(&settings->polled_files.list);
    gv_limits_clear(&settings->limits);
    gv_cpuset_clear(&settings->tuning.affinity);
    gv_options_clear(&settings->options);
    gv_args_clear(&settings->args);
    gv_arena_clear(&settings->arena);
}

void gv_settings_print_help(struct gv_settings *settings)
{
    fputs("Usage: gaviald [--listen ADDR]... [--key-file FILE | --no-auth] [OPTIONS]\n"
          "       gaviald --flight [CAPTURE OPTIONS]\n"
          "       gaviald --output FILE [CAPTURE OPTIONS] [-- COMMAND...]\n"
          "       gaviald --stdio | --check | --make-key FILE\n"
          "\n"
          "Captures what every CPU of this board does, for gavial to read.\n"
          "Unless told otherwise, it follows " GV_DEFAULT_CONFIG ".\n",
          stdout);
    gv_args_print_help(stdout, GROUPS(settings), settings->args.help_all);
    fputs("\nExamples:\n"
          "  gaviald --make-key " GV_DEFAULT_KEY " && gaviald --listen :9797\n"
          "  gaviald --flight --trigger wait:audio:2ms\n"
          "  gaviald --output run.gav -- ./my-program\n",
          stdout);
}
