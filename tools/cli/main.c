#include <string.h>

#include "common/file.h"
#include "common/memory.h"
#include "common/text.h"
#include "tools/cli/view_command.h"

/* Gives the commands in the order of --help, with the views in the middle. False past the last. */
static bool get_command(size_t index, struct gv_command *command)
{
    static const struct gv_command *const before[] = {&gv_ui_command, &gv_record_command,
                                                      &gv_snapshot_command, &gv_key_command,
                                                      &gv_list_command};
    static const struct gv_command *const after[] = {&gv_export_command, &gv_mark_command,
                                                     &gv_exporter_command};
    size_t views_end = GV_LENGTH(before);
    while (gv_views[views_end - GV_LENGTH(before)])
        views_end++;
    if (index >= views_end + GV_LENGTH(after))
        return false;
    *command = index < GV_LENGTH(before) ? *before[index]
               : index < views_end       ? gv_command_of_view(gv_views[index - GV_LENGTH(before)])
                                         : *after[index - views_end];
    return true;
}

static void print_help(FILE *out)
{
    fputs("Usage: gavial COMMAND [ARGUMENTS]\n"
          "\n"
          "Records and shows what every CPU of a Linux board does.\n"
          "\n"
          "Commands:\n",
          out);
    struct gv_command command;
    for (size_t i = 0; get_command(i, &command); i++)
        fprintf(out, "  %-9s %s\n", command.name, command.summary);
    fputs("\n"
          "A TARGET is HOST[:PORT], unix:PATH, ssh://[USER@]HOST, serial:DEVICE or local.\n"
          "A SOURCE is a capture's file, - for standard input, or a TARGET.\n"
          "gavial COMMAND --help lists a command's options.\n"
          "\n"
          "Examples:\n"
          "  gavial ui my-board\n"
          "  gavial record my-board -o run.gav -d 10s\n"
          "  gavial report run.gav\n",
          out);
}

static bool is_help(const char *word)
{
    return !strcmp(word, "--help") || !strcmp(word, "--help-all") || !strcmp(word, "-h") ||
           !strcmp(word, "help");
}

/* Returns an exit status, or -1. */
static int run(char **argv, struct gv_error *error)
{
    if (!argv[0] || (is_help(argv[0]) && !argv[1])) {
        print_help(argv[0] ? stdout : stderr);
        return argv[0] ? GV_EXIT_DONE : GV_EXIT_USAGE;
    }
    if (!strcmp(argv[0], "--version")) {
        puts("gavial " GV_VERSION);
        return GV_EXIT_DONE;
    }
    bool help = is_help(argv[0]);
    struct gv_nearest nearest = {.wanted = argv[help]};
    struct gv_command command;
    for (size_t i = 0; get_command(i, &command); i++) {
        if (!strcmp(command.name, nearest.wanted))
            return command.run(&command, help ? (char *[]){"--help", NULL} : argv + 1, error);
        gv_nearest_offer(&nearest, command.name);
    }
    gv_fail_usage(error, "unknown command '%s'", nearest.wanted);
    if (nearest.best)
        return gv_cure(error, "did you mean %s?", nearest.best);
    return gv_cure(error, "gavial --help lists the commands");
}

int main(int argc, char **argv)
{
    gv_file_guard_standard();
    gv_memory_exit_on_failure();
    gv_json_exit_on_failure();
    struct gv_error error;
    int result = run(argv + (argc > 0), &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && result >= 0)
        result = gv_fail_errno(&error, errno, "cannot write the result");
    /* Whoever closed the pipe has what they wanted. */
    if (result < 0 && error.code == EPIPE && ferror(stdout))
        return GV_EXIT_DONE;
    return result < 0 ? gv_error_report(&error) : result;
}
