#include "common/give_up.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/error.h"

static void on_alarm(int number)
{
    static const char text[] = ": error: gave up on a stuck write after a second signal, so the "
                               "output is incomplete\n";
    const struct iovec line[] = {
        {.iov_base = program_invocation_short_name,
         .iov_len = strlen(program_invocation_short_name)},
        {.iov_base = (void *)text, .iov_len = sizeof(text) - 1},
    };
    /* Standard error may be the very pipe that is full. */
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0) {
        ssize_t ignored = writev(STDERR_FILENO, line, GV_LENGTH(line));
        (void)ignored;
    }
    _exit(GV_EXIT_ERROR);
}

void gv_give_up_after(unsigned seconds)
{
    struct sigaction before;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, &before);
    if (before.sa_handler != on_alarm)
        alarm(seconds);
}
