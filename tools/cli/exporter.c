#include "tools/exporter/exporter.h"

#include "common/log.h"
#include "common/text.h"
#include "tools/cli/command.h"

#define DEFAULT_PORT "9798"

struct settings {
    const char *path;
    struct gv_address listen;
    bool check;
};

static int set_listen(void *field, const char *value, struct gv_error *error)
{
    struct gv_address *address = field;
    const char *colon = strrchr(value, ':');
    bool has_port = colon && !strchr(colon, ']') && (*value == '[' || colon == strchr(value, ':'));
    if (gv_address_parse(address, value, error) == 0 && address->kind == GV_ADDRESS_TCP && has_port)
        return 0;
    gv_fail_usage(error, "cannot listen on '%s'", value);
    return gv_cure(error, "write HOST:PORT, [::1]:PORT, or :PORT for every address");
}

static int serve(const struct settings *settings, const struct gv_boards *boards,
                 struct gv_error *error)
{
    int quit_fd = gv_catch_interrupts(error);
    if (quit_fd < 0)
        return -1;
    GV_SCOPED(gv_exporter_clear) struct gv_exporter exporter;
    if (gv_exporter_init(&exporter, boards, &settings->listen, error) < 0)
        return -1;
    gv_log(GV_LOG_INFO, "serving %zu %s at http://%s/", boards->all.count,
           boards->all.count == 1 ? "board" : "boards", exporter.address);
    if (!exporter.on_loopback)
        gv_log_problem(GV_LOG_WARNING, "whoever reaches that port can profile these boards",
                       "keep it behind a firewall, or a proxy that authenticates");
    return gv_exporter_run(&exporter, quit_fd, error);
}

static void print_boards(const struct gv_boards *boards)
{
    GV_EACH (item, &boards->all) {
        const struct gv_board *board = *item;
        char safe[1024];
        printf("%s %s", board->name,
               gv_text_escape(safe, sizeof(safe), board->target, SIZE_MAX, GV_TEXT_TERMINAL));
        GV_EACH (glob, &board->threads)
            printf("%s%s", glob == board->threads.items ? " threads=" : ",",
                   gv_text_escape(safe, sizeof(safe), *glob, SIZE_MAX, GV_TEXT_TERMINAL));
        GV_EACH (label, &board->labels)
            printf(" %s=%s", label->name,
                   gv_text_escape(safe, sizeof(safe), label->value, SIZE_MAX, GV_TEXT_TERMINAL));
        putchar('\n');
    }
}

#define FIELD(name) offsetof(struct settings, name)

static int run(const struct gv_command *command, char **argv, struct gv_error *error)
{
    static const struct gv_option options[] = {
        {"boards", 0, "FILE", "the boards to follow", gv_set_string, FIELD(path)},
        {"listen", 0, "ADDR", "serve HTTP at [HOST]:PORT (127.0.0.1:" DEFAULT_PORT ")", set_listen,
         FIELD(listen)},
        {"check", 0, NULL, "only read the file, and list its boards", gv_set_flag, FIELD(check)},
        {0},
    };
    struct settings settings = {.listen = {GV_ADDRESS_TCP, "127.0.0.1", DEFAULT_PORT}};
    const struct gv_option_group groups[] = {{options, &settings, "Options"}, {0}};
    GV_SCOPED(gv_args_clear) struct gv_args args = {0};
    int result = gv_command_parse(command, argv, groups, &args, 0, 0, "", error);
    if (result <= 0)
        return result;
    if (!settings.path || args.command) {
        gv_fail_usage(error, args.command ? "the exporter runs no command" : "--boards is missing");
        return gv_cure(error, "usage: gavial %s %s", command->name, command->usage);
    }
    GV_SCOPED(gv_boards_clear) struct gv_boards boards = {0};
    if (gv_boards_read(&boards, settings.path, error) < 0)
        return -1;
    if (!settings.check)
        return serve(&settings, &boards, error);
    print_boards(&boards);
    return GV_EXIT_DONE;
}

const struct gv_command gv_exporter_command = {
    .name = "exporter",
    .summary = "Serve many boards' metrics and profiles, as Prometheus scrapes them",
    .usage = "--boards FILE [OPTIONS]",
    .examples = "  printf '[my-board]\\nthreads = audio*\\n' > boards.conf\n"
                "  gavial exporter --boards boards.conf\n"
                "  curl 'localhost:" DEFAULT_PORT "/metrics?board=my-board'\n",
    .run = run,
};
