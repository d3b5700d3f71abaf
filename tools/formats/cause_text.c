#include <inttypes.h>

#include "common/units.h"
#include "tools/analysis/ledger.h"
#include "tools/formats/why_text.h"
#include "tools/symbols/blocking.h"

#define TIME(ns) gv_format_time(ns).text

struct writing {
    const struct gv_cause *cause;
    uint64_t time; /* at which threads are named */
    struct gv_buffer *out;
    bool brief;
    const struct gv_task *named; /* already, and so called "it"; or NULL */
};

#define SAY(writing, ...) gv_buffer_printf((writing)->out, __VA_ARGS__)
#define WHO(writing, task)                          \
    ((writing)->named && (task) == (writing)->named \
         ? "it"                                     \
         : gv_thread_phrase(task, (writing)->time).text)

struct gv_phrase gv_thread_phrase(const struct gv_task *task, uint64_t time)
{
    struct gv_phrase phrase;
    const char *comm = gv_task_comm(task, time);
    snprintf(phrase.text, sizeof(phrase.text), "%s (%d)", *comm ? comm : "a thread",
             task ? task->tid : 0);
    return phrase;
}

static struct gv_phrase rank(const char *before, int priority)
{
    struct gv_phrase phrase = {""};
    if (priority < 0)
        snprintf(phrase.text, sizeof(phrase.text), "%sdeadline priority", before);
    else if (priority < GV_FIRST_NORMAL_PRIORITY)
        snprintf(phrase.text, sizeof(phrase.text), "%sreal-time priority %d", before,
                 99 - priority);
    else if (priority != GV_NO_PRIORITY)
        snprintf(phrase.text, sizeof(phrase.text), "%snice %d", before, priority - 120);
    return phrase;
}

static bool is_system_library(const struct gv_module *module)
{
    static const char *const starts[] = {"libc.", "libc-", "libpthread", "ld-", "[vdso]"};
    for (size_t i = 0; i < GV_LENGTH(starts); i++)
        if (!strncmp(module->name, starts[i], strlen(starts[i])))
            return true;
    return module->kind == GV_MODULE_KERNEL;
}

/* The function at `first`, and the program's own that led there. */
static void add_place(const struct writing *writing, const struct gv_stack *stack, size_t first)
{
    size_t own = first;
    while (own < stack->depth && is_system_library(stack->frames[own].location->module))
        own++;
    SAY(writing, " in %s", stack->frames[first].location->function->name);
    if (own != first && own < stack->depth && stack->frames[own].location->function->known)
        SAY(writing, " (from %s)", stack->frames[own].location->function->name);
}

static void add_function(const struct writing *writing)
{
    const struct gv_cause *cause = writing->cause;
    if (!cause->stack || (writing->brief && (!cause->stack->frames[0].location->function->known ||
                                             2 * cause->samples_there < cause->samples)))
        return;
    SAY(writing, writing->brief ? "" : ",");
    add_place(writing, cause->stack, 0);
    if (!writing->brief)
        SAY(writing, " for %u of %u samples", cause->samples_there, cause->samples);
}

/* The thread that a cause is charged to, with the others of its name. */
static void add_threads(const struct writing *writing, const struct gv_task *task)
{
    const struct gv_cause *cause = writing->cause;
    SAY(writing, "%s", WHO(writing, task));
    if (cause->others && task == (cause->task ?: cause->thread))
        SAY(writing, " and %u more of that name", cause->others);
}

static void add_interrupt(const struct writing *writing, const char *name, bool soft)
{
    if (name)
        SAY(writing, "the %s %s", name, soft ? "softirq" : "interrupt");
    else
        SAY(writing, soft ? "a softirq" : "an interrupt");
}

/* What a hop waited for, or NULL if that is only a place. */
static const char *object_of(const struct gv_hop *hop)
{
    static const char *const objects[GV_BLOCKER_YIELD + 1] = {
        [GV_BLOCKER_USER_LOCK] = "a lock",
        [GV_BLOCKER_FILE_LOCK] = "a file lock",
        [GV_BLOCKER_MMAP_LOCK] = "its process's mmap_lock",
        [GV_BLOCKER_KERNEL_LOCK] = "a lock of the kernel",
        [GV_BLOCKER_DISK] = "the disk",
        [GV_BLOCKER_WRITEBACK] = "writeback to the disk",
        [GV_BLOCKER_MAJOR_FAULT] = "the disk, in a major page fault",
        [GV_BLOCKER_RECLAIM] = "memory to be reclaimed",
        [GV_BLOCKER_FULL] = "room to write",
        [GV_BLOCKER_YIELD] = "its next period",
    };
    return objects[hop->blocker];
}

static void add_object(const struct writing *writing, const struct gv_hop *hop)
{
    const char *noun = gv_blocker_is_lock(hop->blocker) ? "lock" : "futex";
    if (!hop->futex)
        SAY(writing, "%s", object_of(hop));
    else if (hop->futex_name)
        SAY(writing, "the %s %s", noun, hop->futex_name);
    else
        SAY(writing, "the %s at 0x%" PRIx64, noun, hop->futex);
}

/* The function that took a lock or began a sync says more than the one that waited. */
static size_t telling_frame(const struct gv_hop *hop)
{
    static const char *const calls[] = {"sys_fsync", "sys_fdatasync", "sys_sync", "sys_msync"};
    size_t call = gv_blocking_call(hop->stack);
    for (size_t i = call; hop->blocker == GV_BLOCKER_WRITEBACK && i < hop->stack->depth; i++)
        for (size_t known = 0; known < GV_LENGTH(calls); known++)
            if (strstr(hop->stack->frames[i].location->function->name, calls[known]))
                return i;
    return call;
}

static void add_ending(const struct writing *writing, const struct gv_hop *hop)
{
    bool stop = gv_blocker_is_stop(hop->blocker);
    if (hop->retried)
        SAY(writing, ", and tried again after each timeout,");
    switch (hop->waker) {
    case GV_WAKER_THREAD:
        SAY(writing, " until it was %s by %s",
            gv_blocker_is_lock(hop->blocker) ? "released"
            : stop                           ? "resumed"
                                             : "woken",
            WHO(writing, hop->waker_task));
        break;
    case GV_WAKER_TIMER:
        SAY(writing, " until a timer was due");
        break;
    case GV_WAKER_IRQ:
    case GV_WAKER_SOFTIRQ:
        SAY(writing, " until it was woken by ");
        add_interrupt(writing, hop->interrupt, hop->waker == GV_WAKER_SOFTIRQ);
        break;
    case GV_WAKER_NONE_YET:
        SAY(writing, ", and nobody %s it",
            gv_blocker_is_lock(hop->blocker) ? "released"
            : stop                           ? "resumed"
                                             : "woke");
        break;
    default:
        SAY(writing, " until a wakeup that was not seen");
    }
}

static void add_hop(const struct writing *writing, const struct gv_hop *hop)
{
    if (!writing->brief && writing->cause->chain && hop == writing->cause->chain)
        add_threads(writing, hop->task);
    else
        SAY(writing, "%s", WHO(writing, hop->task));
    if (hop->waker == GV_WAKER_CREATOR) {
        SAY(writing, " was yet to be started by %s", WHO(writing, hop->waker_task));
        return;
    }
    if (hop->waker == GV_WAKER_TIMER && hop->waker_task) {
        SAY(writing, " waited for %s to run its timer", WHO(writing, hop->waker_task));
        return;
    }
    if (gv_blocker_is_stop(hop->blocker)) {
        SAY(writing, hop->blocker == GV_BLOCKER_STOP ? " was stopped" : " was frozen");
    } else if (hop->futex || object_of(hop)) {
        SAY(writing, " waited for ");
        add_object(writing, hop);
    } else {
        SAY(writing, hop->uninterruptible           ? " waited uninterruptibly"
                     : hop->waker == GV_WAKER_TIMER ? " slept"
                                                    : " waited");
    }
    if (!hop->futex && !gv_blocker_is_stop(hop->blocker) && hop->stack &&
        hop->stack->frames[0].location->module->kind == GV_MODULE_KERNEL) {
        SAY(writing, object_of(hop) ? "," : "");
        add_place(writing, hop->stack, telling_frame(hop));
        SAY(writing,
            object_of(hop) && !writing->brief && hop->waker != GV_WAKER_NONE_YET ? "," : "");
    }
    if (!writing->brief || !gv_blocker_is_resource(hop->blocker))
        add_ending(writing, hop);
}

static void add_holder(const struct writing *writing)
{
    const struct gv_cause *cause = writing->cause;
    bool brief = writing->brief, off = cause->detail == GV_DETAIL_PREEMPTION_OFF;
    SAY(writing, "%s waited for CPU %u%s, while ", WHO(writing, cause->thread), cause->cpu,
        brief ? "" : rank(" at ", cause->thread_priority).text);
    add_threads(writing, cause->task);
    SAY(writing, " held that CPU%s%s", brief ? "" : rank(" at ", cause->priority).text,
        off ? " with preemption off" : "");
    add_function(writing);
    if (brief || off || cause->kind == GV_CAUSE_INVERSION)
        return;
    if (2 * cause->idle_ns <= cause->ns) {
        SAY(writing, cause->idle_ns ? "" : ". No other CPU was idle");
        return;
    }
    SAY(writing, ". CPU %u was idle for %s of that", cause->idle_cpu, TIME(cause->idle_ns));
    if (cause->one_cpu)
        SAY(writing, ", but %s only ever ran on CPU %u", WHO(writing, cause->thread), cause->cpu);
}

static void add_run(const struct writing *writing)
{
    const struct gv_cause *cause = writing->cause;
    add_threads(writing, cause->thread);
    SAY(writing, cause->blocker == GV_BLOCKER_RECLAIM ? " reclaimed memory" : " ran");
    if (writing->brief) {
        SAY(writing, " for %s", TIME(cause->ns));
    } else if (cause->has_usual && cause->usual_ns && !cause->blocker) {
        bool longer = cause->ns > cause->usual_ns + cause->usual_ns / 2;
        SAY(writing, longer ? " for longer than its usual %s" : " for about its usual %s",
            gv_format_rough_time(cause->usual_ns).text);
    }
    add_function(writing);
}

/* The caller of the function that turned interrupts on is what had them off. */
static void add_irqs_off(const struct writing *writing)
{
    const struct gv_cause *cause = writing->cause;
    if (!writing->brief)
        SAY(writing, "The timer of %s fired %s late, since ", WHO(writing, cause->thread),
            TIME(cause->ns));
    SAY(writing, "%s had interrupts off on CPU %u", WHO(writing, cause->task), cause->cpu);
    if (!cause->stack || writing->brief)
        return;
    size_t first = 0;
    while (first + 1 < cause->stack->depth &&
           (strstr(cause->stack->frames[first].location->function->name, "unlock_irq") ||
            strstr(cause->stack->frames[first].location->function->name, "local_irq")))
        first++;
    SAY(writing, ". They came on again");
    add_place(writing, cause->stack, first);
}

/* The rest of a sentence whose subject is the chain's last thread. */
static void add_predicate(const struct writing *writing)
{
    const struct gv_cause *cause = writing->cause;
    switch (cause->detail) {
    case GV_DETAIL_RAN_SLOWLY:
        SAY(writing, "ran on CPU %u at %" PRIu64 " MHz, of a possible %" PRIu64, cause->cpu,
            cause->amount / 1000, cause->out_of / 1000);
        break;
    case GV_DETAIL_INTERRUPTED:
        SAY(writing, "was held up on CPU %u by ", cause->cpu);
        add_interrupt(writing, cause->name, cause->soft);
        break;
    case GV_DETAIL_NOT_BORN:
        SAY(writing, "had not been started yet");
        break;
    case GV_DETAIL_NEVER_RAN:
        SAY(writing, "did not run at all in the capture");
        break;
    case GV_DETAIL_CPU_WAKING:
        SAY(writing, "waited for CPU %u, which was idle, to switch to it", cause->cpu);
        break;
    case GV_DETAIL_CPU_STAYED_IDLE:
        SAY(writing, "waited for CPU %u, which stayed idle for no reason that was seen",
            cause->cpu);
        break;
    case GV_DETAIL_DEEP_IDLE:
        SAY(writing, "waited for CPU %u to wake from %s, which takes up to %s", cause->cpu,
            cause->name, TIME(cause->amount));
        break;
    case GV_DETAIL_TIMER_SLACK:
        SAY(writing, "slept %s longer, as its timer's slack allows", TIME(cause->ns));
        break;
    case GV_DETAIL_TIMER_LATE:
        SAY(writing, "waited for its timer, which fired %s late on CPU %u", TIME(cause->ns),
            cause->cpu);
        break;
    case GV_DETAIL_REAL_TIME_LIMIT:
        SAY(writing, "was kept off CPU %u, where real-time threads had used up their share",
            cause->cpu);
        break;
    case GV_DETAIL_FAIR_SERVER:
        SAY(writing, "was kept off CPU %u, while the fair server ran threads that had been starved",
            cause->cpu);
        break;
    case GV_DETAIL_RUNTIME_USED:
        SAY(writing, "was throttled, since it had used up its SCHED_DEADLINE runtime");
        break;
    case GV_DETAIL_CGROUP_LIMIT:
        SAY(writing, "was kept off CPU %u, since its cgroup %s had used up its %s in %s",
            cause->cpu, cause->name, TIME(cause->amount), TIME(cause->out_of));
        break;
    case GV_DETAIL_GAP:
        SAY(writing, "could not be seen, in a gap (%s)", gv_gap_reason(cause->gap).text);
        break;
    default:
        SAY(writing, "did something that the capture does not show");
    }
}

static void add_end(const struct writing *writing)
{
    const struct gv_cause *cause = writing->cause;
    switch (cause->detail) {
    case GV_DETAIL_RAN:
        add_run(writing);
        break;
    case GV_DETAIL_SLEPT:
        if (cause->chain)
            add_hop(writing, cause->chain);
        break;
    case GV_DETAIL_DEADLOCKED:
        SAY(writing, "%s waited for another lock for ever, which suggests a deadlock",
            WHO(writing, cause->task));
        break;
    case GV_DETAIL_CPU_HELD:
    case GV_DETAIL_PREEMPTION_OFF:
        add_holder(writing);
        break;
    case GV_DETAIL_IRQS_OFF:
        add_irqs_off(writing);
        break;
    case GV_DETAIL_OTHERS:
        SAY(writing, "there were too many more causes of this kind to tell apart");
        break;
    default:
        add_threads(writing, cause->thread);
        SAY(writing, " ");
        add_predicate(writing);
    }
}

static void end_line(const struct writing *writing)
{
    gv_buffer_append(writing->out, ".", sizeof("."));
}

void gv_cause_describe(const struct gv_delay *delay, const struct gv_cause *cause,
                       struct gv_buffer *out)
{
    struct writing writing = {.cause = cause, .time = delay->to, .out = out};
    const struct gv_hop *last =
        cause->detail == GV_DETAIL_SLEPT ? cause->chain->before : cause->chain;
    if (cause->kind == GV_CAUSE_INVERSION && cause->detail != GV_DETAIL_OTHERS) {
        SAY(&writing, "This is a priority inversion");
        if (delay->priority != GV_NO_PRIORITY)
            SAY(&writing, ", with %s%s", WHO(&writing, delay->task),
                rank(" at ", delay->priority).text);
        end_line(&writing);
    }
    for (const struct gv_hop *told = NULL; told != last;) {
        const struct gv_hop *hop = last;
        while (hop->before != told)
            hop = hop->before;
        add_hop(&writing, told = hop);
        end_line(&writing);
    }
    SAY(&writing, cause->inferred ? "Inferred: " : "");
    add_end(&writing);
    end_line(&writing);
}

void gv_cause_summarise(const struct gv_delay *delay, const struct gv_cause *cause,
                        struct gv_buffer *out)
{
    struct writing writing = {
        .cause = cause, .time = delay->to, .out = out, .brief = true, .named = delay->task};
    if (cause->kind == GV_CAUSE_INVERSION && cause->detail != GV_DETAIL_OTHERS)
        SAY(&writing, "of a priority inversion: ");
    const struct gv_hop *resource = NULL;
    for (const struct gv_hop *hop = cause->chain; hop; hop = hop->before)
        resource =
            hop->blocker == cause->blocker && gv_blocker_is_resource(hop->blocker) ? hop : resource;
    if (resource) {
        add_hop(&writing, resource);
        return;
    }
    if (cause->kind != GV_CAUSE_LOCK || !cause->task || cause->detail == GV_DETAIL_DEADLOCKED) {
        add_end(&writing);
        return;
    }
    add_threads(&writing, cause->task);
    SAY(&writing, " held ");
    add_object(&writing, cause->lock);
}
