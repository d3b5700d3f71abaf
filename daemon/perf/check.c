#include "daemon/perf/check.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/resource.h>

#include "common/file.h"
#include "common/units.h"
#include "daemon/perf/planner.h"
#include "daemon/system/board.h"
#include "daemon/system/hotplug.h"
#include "daemon/system/procfs.h"
#include "protocol/message.h"

/* Each check leaves its detail in `finding->cause`, whether it passes (0) or not (-1). */
#define pass(finding, ...) (gv_error_set(finding, false, 0, __VA_ARGS__), 0)

static int check_scope(const struct gv_plan *plan, struct gv_error *finding)
{
    if (plan->abilities.whole_board)
        return pass(finding, "every CPU and process can be watched");
    *finding = plan->abilities.limit;
    return gv_context(finding, "only a command of your own can be captured");
}

static int check_kernel_samples(const struct gv_plan *plan, struct gv_error *finding)
{
    if (plan->abilities.kernel)
        return pass(finding, "the timer samples the kernel too");
    gv_fail(finding, "the timer samples user code only");
    return gv_cure(finding,
                   "run gaviald as root or with CAP_PERFMON, or set kernel.perf_event_paranoid=1");
}

static int check_tracepoints(const struct gv_plan *plan, struct gv_error *finding)
{
    if (plan->switch_type != GV_NO_TYPE)
        return pass(finding, "sched:sched_switch can be recorded");
    if (plan->abilities.whole_board)
        return gv_fail_problem(finding, plan->switch_note);
    gv_fail(finding, "switches are recorded without their states and priorities");
    return gv_cure(finding, "tracepoints need the whole board, above");
}

static int check_bpf(const struct gv_plan *plan, struct gv_error *finding)
{
    if (plan->switch_rings)
        return pass(finding, "switches are recorded by a BPF program on the %s tracepoint",
                    plan->switch_rings->link >= 0 ? "raw" : "classic");
    *finding = plan->why_not_bpf;
    return *finding->cause ? gv_context(finding, "switches are perf samples, which cost more")
                           : gv_fail(finding, "it needs tracepoints, above");
}

static int check_lost_counts(const struct gv_plan *plan, struct gv_error *finding)
{
    if (plan->abilities.lost_counts)
        return pass(finding, "the kernel counts the loss of each event");
    gv_fail(finding, "loss is derived from the kernel's counts");
    return gv_cure(finding, "Linux 6.0 counts it directly");
}

static int check_frequency(const struct gv_plan *plan, struct gv_error *finding)
{
    uint32_t most = gv_max_timer_frequency();
    gv_fail(finding, "up to %u Hz", most);
    return most >= GV_DEFAULT_FREQUENCY
               ? 0
               : gv_cure(finding, "raise kernel.perf_event_max_sample_rate");
}

static int check_rings(const struct gv_plan *plan, struct gv_error *finding)
{
    gv_fail(finding, "%s for each CPU", gv_format_size(plan->ring_size).text);
    if (plan->ring_size >= 512 * GV_KIB)
        return 0;
    return gv_cure(finding, "free some memory, raise ulimit -l, or give gaviald CAP_IPC_LOCK");
}

static int check_tasks(const struct gv_plan *plan, struct gv_error *finding)
{
    if (gv_scan_check(finding) < 0)
        return -1;
    if (gv_board_has_capability(CAP_SYS_PTRACE))
        return pass(finding, "/proc shows every task and its mappings");
    gv_fail(finding, "the mappings of other users' processes cannot be read");
    return gv_cure(finding, "run gaviald as root, or with CAP_SYS_PTRACE");
}

static int check_kernel_symbols(const struct gv_plan *plan, struct gv_error *finding)
{
    GV_AUTO(fclose) FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols) {
        gv_fail_errno(finding, errno, "cannot read /proc/kallsyms");
        return gv_cure(finding, "build the kernel with CONFIG_KALLSYMS");
    }
    /* Per-CPU symbols may come first, and those are offsets from 0. */
    char line[1024];
    for (int i = 0; i < 1000 && fgets(line, sizeof(line), symbols); i++)
        if (strtoull(line, NULL, 16))
            return pass(finding, "/proc/kallsyms shows addresses");
    gv_fail(finding, "/proc/kallsyms hides its addresses");
    return gv_cure(finding, "give gaviald CAP_SYSLOG, and set kernel.kptr_restrict to 1 or 0");
}

static int check_uprobes(const struct gv_plan *plan, struct gv_error *finding)
{
    return gv_probe_pmu(false, finding) < 0 ? -1
                                            : pass(finding, "functions of programs can be probed");
}

static int check_kprobes(const struct gv_plan *plan, struct gv_error *finding)
{
    return gv_probe_pmu(true, finding) < 0 ? -1
                                           : pass(finding, "functions of the kernel can be probed");
}

static int check_hotplug(const struct gv_plan *plan, struct gv_error *finding)
{
    if (gv_hotplug_check(finding) < 0)
        return gv_context(finding, "a returning CPU is noticed within a second");
    return pass(finding, "uevents are heard");
}

static int check_priority(const struct gv_plan *plan, struct gv_error *finding)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_RTPRIO, &limit);
    if (gv_board_has_capability(CAP_SYS_NICE) || limit.rlim_cur > 0)
        return pass(finding, "--priority is allowed");
    gv_fail(finding, "busy threads can delay the drain");
    return gv_cure(finding, "run gaviald as root, or with CAP_SYS_NICE");
}

static bool add(Gv__Status *status, const char *name, Gv__Check__Verdict verdict,
                const struct gv_error *finding, struct gv_arena *arena)
{
    Gv__Check *check = GV_MESSAGE_ADD(status, checks, &gv__check__descriptor, arena);
    if (!check)
        return false;
    check->name = (char *)name;
    check->verdict = verdict;
    return gv_message_set_text(&check->detail, finding->cause, arena) &&
           gv_message_set_text(&check->cure, finding->cure, arena);
}

int gv_check_run(Gv__Status *status, struct gv_arena *arena, struct gv_error *error)
{
    static const struct {
        const char *name;
        int (*run)(const struct gv_plan *plan, struct gv_error *finding);
        Gv__Check__Verdict otherwise;
    } checks[] = {
        {"whole board", check_scope, GV__CHECK__VERDICT__MISSING},
        {"tracepoints", check_tracepoints, GV__CHECK__VERDICT__LIMITED},
        {"BPF", check_bpf, GV__CHECK__VERDICT__LIMITED},
        {"kernel samples", check_kernel_samples, GV__CHECK__VERDICT__LIMITED},
        {"timer rate", check_frequency, GV__CHECK__VERDICT__LIMITED},
        {"rings", check_rings, GV__CHECK__VERDICT__LIMITED},
        {"loss counts", check_lost_counts, GV__CHECK__VERDICT__LIMITED},
        {"tasks", check_tasks, GV__CHECK__VERDICT__LIMITED},
        {"kernel symbols", check_kernel_symbols, GV__CHECK__VERDICT__LIMITED},
        {"uprobes", check_uprobes, GV__CHECK__VERDICT__LIMITED},
        {"kprobes", check_kprobes, GV__CHECK__VERDICT__LIMITED},
        {"hotplug", check_hotplug, GV__CHECK__VERDICT__LIMITED},
        {"priority", check_priority, GV__CHECK__VERDICT__LIMITED},
    };
    /* The findings are those of the plan for a default capture, with ourselves as its command. */
    GV_SCOPED(gv_options_clear) struct gv_options options;
    gv_options_init(&options);
    struct gv_error finding;
    GV_AUTO(gv_plan_free) struct gv_plan *plan = gv_plan_new(&options, getpid(), &finding);
    if (plan)
        gv_fail(&finding, "perf_event_open works");
    bool added = add(status, "perf events",
                     plan ? GV__CHECK__VERDICT__OK : GV__CHECK__VERDICT__MISSING, &finding, arena);
    for (size_t i = 0; plan && added && i < GV_LENGTH(checks); i++) {
        bool good = checks[i].run(plan, &finding) == 0;
        added = add(status, checks[i].name, good ? GV__CHECK__VERDICT__OK : checks[i].otherwise,
                    &finding, arena);
    }
    return added ? 0 : gv_fail_memory(error);
}
