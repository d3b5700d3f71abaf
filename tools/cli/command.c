#include "tools/cli/command.h"

#include <signal.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "common/give_up.h"
#include "common/units.h"

int gv_command_parse(const struct gv_command *command, char **argv,
                     const struct gv_option_group *groups, struct gv_args *args, size_t least,
                     size_t most, const char *wanted, struct gv_error *error)
{
    if (gv_args_parse(args, argv, groups, error) < 0)
        return -1;
    if (args->help) {
        printf("Usage: gavial %s %s\n\n%s.\n", command->name, command->usage, command->summary);
        gv_args_print_help(stdout, groups, args->help_all);
        if (command->print_more_help)
            command->print_more_help();
        printf("\nExamples:\n%s", command->examples);
        return 0;
    }
    if (args->operands.count < least)
        gv_fail_usage(error, "%s is missing", wanted);
    else if (args->operands.count > most)
        gv_fail_usage(error, "unexpected argument '%s'", args->operands.items[most]);
    else
        return 1;
    return gv_cure(error, "usage: gavial %s %s", command->name, command->usage);
}

enum {
    GIVING_UP_SECONDS = 5,
};

/* A signal handler can reach nothing but a global. */
static volatile sig_atomic_t interrupt_fd = -1;

static void on_interrupt(int number)
{
    /* timeout(1) sends its signal twice, to the command and to its group. */
    static uint64_t last;
    uint64_t now = gv_now(), one = 1;
    if (last && now - last < 300 * GV_MILLISECOND)
        return;
    /* A second one ends us, even if we are stuck in a write. */
    if (last)
        gv_give_up_after(GIVING_UP_SECONDS);
    last = now;
    int saved = errno;
    ssize_t ignored = write(interrupt_fd, &one, sizeof(one));
    (void)ignored;
    errno = saved;
}

static void ignore(int number)
{
}

int gv_catch_interrupts(struct gv_error *error)
{
    if (interrupt_fd < 0)
        interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (interrupt_fd < 0)
        return gv_fail_errno(error, errno, "cannot prepare for Ctrl-C");
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    /* So that a closed pipe lets us say goodbye to the daemon. A command would inherit SIG_IGN. */
    action.sa_handler = ignore;
    sigaction(SIGPIPE, &action, NULL);
    return interrupt_fd;
}

int gv_set_capture_id(void *field, const char *value, struct gv_error *error)
{
    uint64_t id;
    if (gv_parse_number(value, 1, UINT32_MAX, &id, error) < 0)
        return -1;
    *(uint32_t *)field = (uint32_t)id;
    return 0;
}
