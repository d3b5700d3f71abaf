#include "daemon/perf/syscall.h"

#include <errno.h>
#include <sys/syscall.h>

static int open_with(const struct perf_event_attr *attr, int who, int cpu, int group,
                     unsigned long flags)
{
    /* The kernel writes to the attr when it objects to its size. */
    struct perf_event_attr copy = *attr;
    long fd = syscall(SYS_perf_event_open, &copy, who, cpu, group, flags | PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

int gv_perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group)
{
    return open_with(attr, pid, cpu, group, 0);
}

int gv_perf_open_cgroup(const struct perf_event_attr *attr, int cgroup, int cpu, int group)
{
    return open_with(attr, cgroup, cpu, group, PERF_FLAG_PID_CGROUP);
}
