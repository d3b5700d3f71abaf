#include "daemon/perf/abilities.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <time.h>

#include "common/file.h"
#include "daemon/system/board.h"
#include "daemon/system/topology.h"

#define SYSCTL "/proc/sys/kernel/perf_event_"

struct perf_event_attr gv_abilities_attr(const struct gv_abilities *abilities, uint32_t type,
                                         uint64_t config)
{
    return (struct perf_event_attr){
        .type = type,
        .size = sizeof(struct perf_event_attr),
        .config = config,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
                       (abilities->lost_counts ? GV_PERF_FORMAT_LOST : 0),
        .disabled = 1,
        .exclude_kernel = !abilities->kernel,
        .exclude_hv = !abilities->kernel,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

static bool is_refusal(int code)
{
    return code == EACCES || code == EPERM;
}

int gv_fail_perf_open(struct gv_error *error, int code, const char *what)
{
    gv_fail_errno(error, code, "cannot open %s", what);
    if (code == ENOSYS)
        return gv_cure(error, "build the kernel with CONFIG_PERF_EVENTS");
    if (code == ENOENT || code == EINVAL || code == EOPNOTSUPP)
        return gv_cure(error, "this kernel lacks it; gaviald --check lists what it has");
    if (!is_refusal(code))
        return -1;
    int64_t paranoid = gv_file_number(2, SYSCTL "paranoid");
    if (gv_board_has_capability(CAP_SYS_ADMIN) || paranoid < 0)
        return gv_cure(error, "allow perf_event_open in the container, seccomp filter or security "
                              "module that gaviald runs under");
    return gv_cure(
        error,
        "run gaviald as root or with %s, or lower kernel.perf_event_paranoid from %" PRId64
        " (2 allows your own command, 0 the whole board, -1 tracepoints too)",
        paranoid > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON", paranoid);
}

/* Gives up the count of lost records if the kernel does not know it. Returns an errno. */
static int try_open(struct gv_abilities *abilities, pid_t pid)
{
    for (abilities->lost_counts = true;; abilities->lost_counts = false) {
        struct perf_event_attr attr =
            gv_abilities_attr(abilities, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
        GV_SCOPED(gv_close) int fd = gv_perf_open(&attr, pid, abilities->cpu, -1);
        if (fd != -EINVAL || !abilities->lost_counts)
            return fd < 0 ? -fd : 0;
    }
}

int gv_abilities_find(struct gv_abilities *abilities, struct gv_error *error)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset online = {0};
    if (gv_topology_cpus("online", &online, error) < 0)
        return -1;
    *abilities = (struct gv_abilities){.whole_board = true, .kernel = true};
    int code = ENODEV;
    GV_EACH_CPU (cpu, &online) {
        abilities->cpu = cpu;
        code = try_open(abilities, -1);
        if (!code || is_refusal(code))
            break;
    }
    if (is_refusal(code)) {
        gv_fail_perf_open(&abilities->limit, code, "events for the whole board");
        abilities->whole_board = false;
        code = try_open(abilities, 0);
    }
    if (is_refusal(code)) {
        abilities->kernel = false;
        code = try_open(abilities, 0);
    }
    return code ? gv_fail_perf_open(error, code, "any perf event") : 0;
}

/* The 64-bit kernel's first, whatever we are. It has those of a 32-bit program among them. */
static const struct register_set {
    uint64_t mask;
    uint32_t stack_pointer; /* counted from 1, since the ABI comes first in a sample */
} register_sets[] = {
#if defined(__x86_64__) || defined(__i386__)
    {0xff03ff, 8}, /* ax to flags, and r8 to r15 */
    {0x3ff, 8},
#elif defined(__aarch64__) || defined(__arm__)
    {0x1ffffffff, 32}, /* x0 to x30, sp and pc */
    {0xffff, 14},
#elif defined(__riscv)
    {0xffffffff, 3},
#endif
    {0},
};

uint64_t gv_unwinding_registers(const struct gv_abilities *abilities)
{
    const struct register_set *set = register_sets;
    for (; set->mask; set++) {
        struct perf_event_attr attr =
            gv_abilities_attr(abilities, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
        attr.sample_type |= PERF_SAMPLE_REGS_USER;
        attr.sample_regs_user = set->mask;
        GV_SCOPED(gv_close) int fd = gv_perf_open(&attr, 0, abilities->cpu, -1);
        if (fd >= 0)
            break;
    }
    return set->mask;
}

uint64_t gv_stack_pointer_register(const struct gv_abilities *abilities)
{
    /* No register below it is left out of a set. */
    uint32_t place = gv_stack_pointer_among(gv_unwinding_registers(abilities));
    return place ? (uint64_t)1 << (place - 1) : 0;
}

uint32_t gv_stack_pointer_among(uint64_t registers)
{
    for (size_t i = 0; i < GV_LENGTH(register_sets); i++)
        if (register_sets[i].mask == registers)
            return register_sets[i].stack_pointer;
    return 0;
}

uint32_t gv_max_timer_frequency(void)
{
    int64_t limit = gv_file_number(100000, SYSCTL "max_sample_rate");
    return (uint32_t)GV_MAX(limit / 2, 1);
}

uint64_t gv_lockable_ring_size(size_t cpu_count)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (gv_board_has_capability(CAP_IPC_LOCK) || gv_file_number(2, SYSCTL "paranoid") < 0 ||
        limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    return (uint64_t)gv_file_number(516, SYSCTL "mlock_kb") * GV_KIB + limit.rlim_cur / cpu_count;
}
