#include "daemon/system/tuning.h"

#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* By system call, since musl's wrappers refuse. Each acts on the calling thread. */
static int set_scheduler(int policy, const struct sched_param *parameters)
{
    return (int)syscall(SYS_sched_setscheduler, 0, policy, parameters);
}

static int set_priority(int priority, struct gv_error *error)
{
    if (priority == GV_PRIORITY_DEFAULT)
        setpriority(PRIO_PROCESS, 0, -20);
    if (priority <= 0 ||
        set_scheduler(SCHED_FIFO, &(struct sched_param){.sched_priority = priority}) == 0)
        return 0;
    gv_fail_errno(error, errno, "cannot run at real-time priority %d", priority);
    return gv_cure(error, "run gaviald as root, with CAP_SYS_NICE or with a higher ulimit -r, in a "
                          "cgroup that has real-time budget");
}

static int set_affinity(const struct gv_cpuset *cpus, struct gv_error *error)
{
    size_t size = cpus->words.count * sizeof(uint64_t);
    if (!size || sched_setaffinity(0, size, (const cpu_set_t *)cpus->words.items) == 0)
        return 0;
    gv_fail_errno(error, errno, "cannot move to the CPUs of --affinity");
    return gv_cure(error, "name at least one CPU that is online, and in gaviald's cpuset");
}

static int lock_memory(struct gv_error *error)
{
    /* Pages are locked as they are touched, or each thread's whole stack would be resident. */
    enum {
        ON_FAULT = 4
    };
    if (syscall(SYS_mlockall, MCL_CURRENT) == 0 &&
        syscall(SYS_mlockall, MCL_FUTURE | MCL_CURRENT | ON_FAULT) == 0)
        return 0;
    gv_fail_errno(error, errno, "cannot lock the daemon's memory");
    return gv_cure(error, "run gaviald as root, with CAP_IPC_LOCK or with a higher ulimit -l");
}

int gv_tuning_apply(const struct gv_tuning *tuning, struct gv_untuned *before,
                    struct gv_error *error)
{
    before->policy = (int)syscall(SYS_sched_getscheduler, 0);
    syscall(SYS_sched_getparam, 0, &before->parameters);
    before->nice = getpriority(PRIO_PROCESS, 0);
    before->has_affinity =
        tuning->affinity.words.count &&
        sched_getaffinity(0, sizeof(before->affinity), (cpu_set_t *)before->affinity) == 0;
    /* Each CPU takes several descriptors. */
    getrlimit(RLIMIT_NOFILE, &before->files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){before->files.rlim_max, before->files.rlim_max});
#ifdef M_ARENA_MAX
    mallopt(M_ARENA_MAX, 1);
#endif
    if (set_priority(tuning->priority, error) < 0 || set_affinity(&tuning->affinity, error) < 0)
        return -1;
    return tuning->mlock ? lock_memory(error) : 0;
}

void gv_tuning_undo(const struct gv_untuned *before)
{
    set_scheduler(before->policy, &before->parameters);
    setpriority(PRIO_PROCESS, 0, before->nice);
    setrlimit(RLIMIT_NOFILE, &before->files);
    if (before->has_affinity)
        sched_setaffinity(0, sizeof(before->affinity), (const cpu_set_t *)before->affinity);
}
