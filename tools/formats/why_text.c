#include "tools/formats/why_text.h"

#include "common/clock.h"
#include "common/units.h"

#define TIME(ns) gv_format_time(ns).text
/* The parts of a shorter latency are not worth a sentence. */
#define LEAST_TIMER_LATENCY (100 * GV_MICROSECOND)

static const char *stall_verb(const struct gv_delay *delay)
{
    const struct gv_hop *hop = delay->causes.items->chain;
    while (hop && hop->before)
        hop = hop->before;
    return !hop                                ? "was blocked"
           : hop->blocker == GV_BLOCKER_STOP   ? "was stopped"
           : hop->blocker == GV_BLOCKER_FREEZE ? "was frozen"
           : gv_blocker_is_lock(hop->blocker)  ? "waited for a lock"
           : hop->uninterruptible              ? "was blocked uninterruptibly"
                                               : "was blocked";
}

static void add_what_happened(const struct gv_delay *delay, struct gv_buffer *out)
{
    static const char *const states[GV_THREAD_STATES] = {
        "could not be seen", "ran", "waited for a CPU", "slept", "was blocked uninterruptibly"};
    struct gv_label length = gv_format_time(gv_delay_length(delay));
    gv_buffer_printf(out, "%s ", gv_thread_phrase(delay->task, delay->to).text);
    if (delay->timed)
        gv_buffer_printf(out, "waited %s to run after its timer was due", length.text);
    else if (delay->kind == GV_DELAY_WAIT)
        gv_buffer_printf(out, "waited %s for a CPU after %s", length.text,
                         delay->preempted ? "it was preempted" : "a wakeup");
    else if (delay->kind == GV_DELAY_SPAN)
        gv_buffer_printf(out, "took %s for the span \"%s\"", length.text, delay->name);
    else if (delay->kind & (GV_DELAY_CYCLE | GV_DELAY_REQUEST))
        gv_buffer_printf(out, "took %s for a %s", length.text, gv_delay_kind_name(delay->kind));
    else
        gv_buffer_printf(out, "%s for %s",
                         delay->kind == GV_DELAY_STALL ? stall_verb(delay) : states[delay->state],
                         length.text);
}

void gv_delay_describe(const struct gv_delay *delay, struct gv_buffer *out)
{
    add_what_happened(delay, out);
    if (delay->usual_ns)
        gv_buffer_printf(out, " that usually takes %s", gv_format_rough_time(delay->usual_ns).text);
    if (gv_delay_missed(delay))
        gv_buffer_printf(out, ", and missed its deadline by %s",
                         TIME(gv_delay_length(delay) - delay->deadline));
    gv_buffer_printf(out, ".%s%s",
                     delay->died           ? " It was unfinished when the thread died."
                     : delay->ongoing      ? " It was still unfinished by then."
                     : delay->began_before ? " It began before the capture, so it took longer."
                                           : "",
                     delay->triggered ? " This fired the trigger." : "");
    if (delay->has_timer_latency && delay->latency >= LEAST_TIMER_LATENCY &&
        10 * delay->latency >= gv_delay_length(delay))
        gv_buffer_printf(out, " The timer's interrupt came after %s, and the thread ran %s later.",
                         TIME(delay->irq_latency), TIME(delay->thread_latency));
    if (delay->other_threads)
        gv_buffer_printf(out, " More threads of its process were delayed in the same way.");
    if (delay->count > 1)
        gv_buffer_printf(out, " This is the worst of %s times, which took %s in all.",
                         gv_format_count(delay->count).text, TIME(delay->total_ns));
}

void gv_question_summarise(const struct gv_question *question, struct gv_buffer *out)
{
    const struct gv_delay *delay = question->delays.count ? question->delays.items : NULL;
    if (!delay) {
        gv_buffer_printf(out,
                         "No delay was found. A thread that is only sleeping is not counted as "
                         "delayed; --period names a thread's cycle.");
        return;
    }
    if (!delay->notable) {
        gv_buffer_printf(out, "Nothing stands out as a fault.");
        return;
    }
    const struct gv_cause *cause = delay->causes.items;
    /* All that a lock's holder or the disk's threads did is one reason here. */
    uint64_t ns = 0;
    GV_EACH (other, &delay->causes)
        ns += other == cause || (cause->blocker && other->blocker == cause->blocker &&
                                 (!cause->lock || other->task == cause->task))
                  ? other->ns
                  : 0;
    if (gv_delay_missed(delay) && !delay->ongoing)
        gv_buffer_printf(out, "%s missed its deadline by %s",
                         gv_thread_phrase(delay->task, delay->to).text,
                         TIME(gv_delay_length(delay) - delay->deadline));
    else
        add_what_happened(delay, out);
    if (delay->ongoing)
        gv_buffer_printf(out, " and did not finish");
    if (delay->count > 1)
        gv_buffer_printf(out, " (the worst of %s times)", gv_format_count(delay->count).text);
    gv_buffer_printf(out, ", %s because ", 2 * ns > gv_delay_length(delay) ? "mostly" : "partly");
    gv_cause_summarise(delay, cause, out);
    gv_buffer_printf(out, ".");
}

/* The kernel pins its own threads and sets their priorities, so the cure lies with the other. */
static const char *cure_for_contention(const struct gv_cause *cause)
{
    if (!strcmp(gv_task_comm(cause->task, UINT64_MAX), "gaviald"))
        return "keep gaviald to another CPU with its --affinity";
    if (cause->thread->kernel)
        return cause->task->kernel || cause->priority >= GV_FIRST_NORMAL_PRIORITY
                   ? NULL
                   : "lower the priority of the thread that held the CPU, or let it sleep more "
                     "often";
    if (cause->one_cpu && 2 * cause->idle_ns > cause->ns)
        return "if it is pinned, let it use the idle CPU";
    if (cause->priority > cause->thread_priority || cause->priority == GV_NO_PRIORITY)
        return NULL;
    return cause->priority > 0 ? "give it a higher priority than that thread, or a CPU of its own"
                               : "give it a CPU of its own";
}

static const char *cure_for_blocker(enum gv_blocker blocker)
{
    switch (blocker) {
    case GV_BLOCKER_MMAP_LOCK:
        return "map and touch its memory at the start, and lock it with mlockall";
    case GV_BLOCKER_DISK:
    case GV_BLOCKER_WRITEBACK:
        return "leave the file to a thread that may wait, and check the disk's load and any io.max";
    case GV_BLOCKER_MAJOR_FAULT:
        return "keep its pages in memory with mlockall";
    case GV_BLOCKER_RECLAIM:
        return "allocate its memory at the start, or raise any memory.high that it is under";
    default:
        return NULL;
    }
}

const char *gv_cause_cure(const struct gv_cause *cause)
{
    if (cause->kind == GV_CAUSE_INVERSION && cause->lock)
        return cause->lock->inherits ? "give every lock of the chain priority inheritance"
               : cause->lock->futex || cause->lock->blocker == GV_BLOCKER_USER_LOCK
                   ? "use a mutex with priority inheritance (PTHREAD_PRIO_INHERIT), or share no "
                     "lock "
                     "with a thread of lower priority"
                   : "raise the priority of the lock's holder, or share no lock with it";
    switch (cause->detail) {
    case GV_DETAIL_CPU_HELD:
        return cure_for_contention(cause);
    case GV_DETAIL_DEADLOCKED:
        return "take the locks in the same order in every thread";
    case GV_DETAIL_TIMER_SLACK:
        return "give it a real-time priority, or lower its slack with PR_SET_TIMERSLACK";
    case GV_DETAIL_IRQS_OFF:
    case GV_DETAIL_PREEMPTION_OFF:
        return "keep that work off this CPU, or shorten that section of the kernel";
    case GV_DETAIL_DEEP_IDLE:
        return "hold /dev/cpu_dma_latency open with the latency that it can bear";
    case GV_DETAIL_RAN_SLOWLY:
        return "use the performance governor, or raise its utilization clamp";
    case GV_DETAIL_REAL_TIME_LIMIT:
        return "let real-time threads sleep more, or raise kernel.sched_rt_runtime_us";
    case GV_DETAIL_FAIR_SERVER:
        return "let real-time threads sleep more, or lower the runtime in "
               "/sys/kernel/debug/sched/fair_server";
    case GV_DETAIL_RUNTIME_USED:
        return "raise its sched_runtime, or give it less to do in a period";
    case GV_DETAIL_CGROUP_LIMIT:
        return "raise the cgroup's cpu.max, or move the thread out of it";
    default:
        return cure_for_blocker(cause->blocker);
    }
}

const struct gv_stack *gv_cause_stack(const struct gv_cause *cause)
{
    return cause->stack ?: cause->chain ? cause->chain->stack : NULL;
}

const char *gv_lack_text(enum gv_lack lack)
{
    switch (lack) {
    case GV_LACKS_SWITCHES:
        return "switches, without which no delay can be found";
    case GV_LACKS_WAKEUPS:
        return "wakeups, which tell a wait for a CPU from a sleep, and who ended a sleep";
    case GV_LACKS_TIMERS:
        return "timers, which tell when a cycle was due";
    case GV_LACKS_INTERRUPTS:
        return "interrupts, whose time is charged to the thread that they landed on";
    case GV_LACKS_FUTEXES:
        return "futex calls, which tell a lock and an inversion from any other wait";
    case GV_LACKS_STACKS:
        return "stacks at switches, which tell where a thread waited";
    case GV_LACKS_SAMPLES:
        return "timer samples, which tell in which function a thread ran";
    case GV_LACKS_POWER:
        return "idle states and frequencies";
    case GV_LACKS_CGROUPS:
        return "the throttling of cgroups";
    }
    return "";
}
