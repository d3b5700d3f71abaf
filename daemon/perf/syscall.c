#include "daemon/perf/syscall.h"

#include <errno.h>
#include <sys/syscall.h>

int gv_perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group)
{
    /* The kernel writes to the attr when it objects to its size. */
    struct perf_event_attr copy = *attr;
    long fd =
        syscall(SYS_perf_event_open, &copy, pid, cpu, group, (unsigned long)PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}
