/*
 * Linked into gaviald-faulty, around gv_perf_open. The environment says how it misbehaves:
 *
 *   FAULT_SLOW_MS   opening a CPU's ring takes this long, and prints when it began and ended
 *   FAULT_CPUS      events do not open on these CPUs
 *   FAULT_OLD       the attributes of Linux 5.12 and later are refused
 *   FAULT_NO_TRACE  tracepoints are refused
 */
#include <inttypes.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/cpuset.h"
#include "daemon/perf/syscall.h"

int real_open(const struct perf_event_attr *attr, pid_t pid, int cpu,
              int group) __asm__("__real_gv_perf_open");
int faulty_open(const struct perf_event_attr *attr, pid_t pid, int cpu,
                int group) __asm__("__wrap_gv_perf_open");

static bool is_broken(int cpu)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset broken = {0};
    gv_cpuset_parse(&broken, getenv("FAULT_CPUS") ?: "", &(struct gv_error){0});
    return gv_cpuset_has(&broken, (uint32_t)cpu);
}

int faulty_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group)
{
    const char *slow = getenv("FAULT_SLOW_MS");
    if (slow && attr->watermark) {
        uint64_t start = gv_now();
        usleep((useconds_t)strtoul(slow, NULL, 10) * 1000);
        fprintf(stderr, "slow open %d %" PRIu64 " %" PRIu64 "\n", cpu, start, gv_now());
    }
    if (is_broken(cpu))
        return -EBUSY;
    if (getenv("FAULT_OLD") && (attr->read_format & GV_PERF_FORMAT_LOST || attr->build_id))
        return -EINVAL;
    if (getenv("FAULT_NO_TRACE") && attr->type == PERF_TYPE_TRACEPOINT)
        return -ENOENT;
    return real_open(attr, pid, cpu, group);
}
