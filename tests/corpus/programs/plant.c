/* Plants a fault from outside its victim, and tells when.
 *
 *   plant now                          prints CLOCK_MONOTONIC
 *   plant hog NAME PRIORITY MS [N]     N processes compute for MS
 *   plant timers N MS                  N timers expire at once, MS from now
 */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/corpus/programs/stage.h"

static void hog(const char *name, int priority, int64_t length, long processes)
{
    become(name, priority);
    int64_t from = now();
    for (long i = 1; i < processes; i++) {
        pid_t child = fork();
        require(child >= 0, "fork");
        if (child == 0) {
            compute_until(CLOCK_MONOTONIC, from + length);
            _exit(0);
        }
    }
    compute_until(CLOCK_MONOTONIC, from + length);
    while (wait(NULL) > 0)
        continue;
    tell_fault(from, now());
}

static void timers(long count, int64_t due)
{
    rlim_t files = (rlim_t)count + 16;
    require(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){files, files}), "setrlimit");
    struct itimerspec expiry = {.it_value = as_timespec(due)};
    for (long i = 0; i < count; i++)
        require(
            !timerfd_settime(timerfd_create(CLOCK_MONOTONIC, 0), TFD_TIMER_ABSTIME, &expiry, NULL),
            "timerfd");
    sleep_until(due + MS);
    tell_fault(due, now());
    pause(); /* closing them all would be a second fault */
}

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "now"))
        printf("%lld\n", (long long)now());
    else if (argc >= 5 && !strcmp(argv[1], "hog"))
        hog(argv[2], (int)number(argv[3]), number(argv[4]) * MS, argc > 5 ? number(argv[5]) : 1);
    else if (argc == 4 && !strcmp(argv[1], "timers"))
        timers(number(argv[2]), now() + number(argv[3]) * MS);
    else
        errx(2, "usage: plant now | hog NAME PRIORITY MS [N] | timers N MS");
    return 0;
}
