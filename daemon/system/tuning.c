#include "daemon/system/tuning.h"

#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/file.h"

#define OOM_SCORE_ADJ "/proc/self/oom_score_adj"
#define KILLED_FIRST "1000"

/* By system call, since musl's wrappers refuse. */
static int set_scheduler(pid_t tid, int policy, const struct sched_param *parameters)
{
    return (int)syscall(SYS_sched_setscheduler, tid, policy, parameters);
}

struct gv_priority gv_priority_get(void)
{
    struct gv_priority priority = {.policy = (int)syscall(SYS_sched_getscheduler, 0),
                                   .nice = getpriority(PRIO_PROCESS, 0)};
    syscall(SYS_sched_getparam, 0, &priority.parameters);
    return priority;
}

/* The nice value comes first, since a thread that gives up real time may not run again soon. */
void gv_priority_set(pid_t tid, struct gv_priority priority)
{
    setpriority(PRIO_PROCESS, (id_t)tid, priority.nice);
    set_scheduler(tid, priority.policy, &priority.parameters);
}

struct gv_priority gv_priority_for_bulk(struct gv_priority own)
{
    return (struct gv_priority){.policy = own.policy == SCHED_IDLE ? SCHED_IDLE : SCHED_BATCH,
                                .nice = GV_MAX(own.nice, 0)};
}

/* Any process may raise its own, and lower it again as far as it was. */
static void set_oom_score_adj(const char *value)
{
    GV_SCOPED(gv_close) int fd = open(OOM_SCORE_ADJ, O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        gv_file_write(fd, value, strlen(value));
}

static int set_priority(int priority, struct gv_error *error)
{
    if (priority == GV_PRIORITY_DEFAULT)
        setpriority(PRIO_PROCESS, 0, -20);
    if (priority <= 0 ||
        set_scheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = priority}) == 0)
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
    before->priority = gv_priority_get();
    if (gv_file_text(before->oom_score_adj, sizeof(before->oom_score_adj), OOM_SCORE_ADJ))
        set_oom_score_adj(KILLED_FIRST);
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
    set_oom_score_adj(before->oom_score_adj);
    gv_priority_set(0, before->priority);
    setrlimit(RLIMIT_NOFILE, &before->files);
    if (before->has_affinity)
        sched_setaffinity(0, sizeof(before->affinity), (const cpu_set_t *)before->affinity);
}
