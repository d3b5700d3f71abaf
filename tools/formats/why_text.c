#include "tools/formats/why_text.h"

#include <inttypes.h>

#include "common/units.h"
#include "tools/analysis/ledger.h"

#define TIME(ns) gv_format_time(ns).text

struct phrase {
    char text[96];
};

static struct phrase who(const struct gv_task *task, uint64_t time)
{
    struct phrase phrase;
    const char *comm = gv_task_comm(task, time);
    snprintf(phrase.text, sizeof(phrase.text), "%s (%d)", *comm ? comm : "a thread", task->tid);
    return phrase;
}

static struct phrase rank(const char *before, int priority)
{
    struct phrase phrase = {""};
    if (priority < 0)
        snprintf(phrase.text, sizeof(phrase.text), "%sdeadline priority", before);
    else if (priority < GV_FIRST_NORMAL_PRIORITY)
        snprintf(phrase.text, sizeof(phrase.text), "%sreal-time priority %d", before,
                 99 - priority);
    else if (priority != GV_NO_PRIORITY)
        snprintf(phrase.text, sizeof(phrase.text), "%snice %d", before, priority - 120);
    return phrase;
}

void gv_delay_describe(const struct gv_delay *delay, struct gv_buffer *out)
{
    uint64_t length = gv_delay_length(delay);
    struct phrase thread = who(delay->task, delay->to);
    if (delay->timed)
        gv_buffer_printf(out, "%s waited %s to run after its timer was due", thread.text,
                         TIME(length));
    else if (delay->kind == GV_DELAY_WAIT)
        gv_buffer_printf(out, "%s waited %s for a CPU after %s", thread.text, TIME(length),
                         delay->preempted ? "it was preempted" : "a wakeup");
    else if (delay->kind == GV_DELAY_SPAN)
        gv_buffer_printf(out, "%s took %s for the span \"%s\"", thread.text, TIME(length),
                         delay->name);
    else
        gv_buffer_printf(out, "%s took %s for a cycle", thread.text, TIME(length));
    if (delay->usual_ns)
        gv_buffer_printf(out, " that usually takes %s", gv_format_rough_time(delay->usual_ns).text);
    if (gv_delay_missed(delay))
        gv_buffer_printf(out, ", and missed its deadline by %s", TIME(length - delay->deadline));
    gv_buffer_printf(out, ".%s%s",
                     delay->died           ? " It was unfinished when the thread died."
                     : delay->ongoing      ? " It was still unfinished by then."
                     : delay->began_before ? " It began before the capture, so it took longer."
                                           : "",
                     delay->triggered ? " This fired the trigger." : "");
}

bool gv_frame_is_scheduler(const struct gv_stack_frame *frame)
{
    const char *name = frame->location->function->name;
    return frame->location->module->kind == GV_MODULE_KERNEL &&
           (strstr(name, "schedule") || strstr(name, "sched_switch"));
}

static bool is_system_library(const struct gv_module *module)
{
    static const char *const starts[] = {"libc.", "libc-", "libpthread", "ld-", "[vdso]"};
    for (size_t i = 0; i < GV_LENGTH(starts); i++)
        if (!strncmp(module->name, starts[i], strlen(starts[i])))
            return true;
    return module->kind == GV_MODULE_KERNEL;
}

/* The innermost function that says something, and the program's own that led there. */
static void add_place(const struct gv_stack *stack, bool asleep, struct gv_buffer *out)
{
    size_t first = 0;
    while (stack && asleep && first < stack->depth && gv_frame_is_scheduler(&stack->frames[first]))
        first++;
    if (!stack || first == stack->depth)
        return;
    size_t own = first;
    while (own < stack->depth && is_system_library(stack->frames[own].location->module))
        own++;
    gv_buffer_printf(out, " in %s", stack->frames[first].location->function->name);
    if (own != first && own < stack->depth && stack->frames[own].location->function->known)
        gv_buffer_printf(out, " (from %s)", stack->frames[own].location->function->name);
}

static void add_function(const struct gv_cause *cause, struct gv_buffer *out)
{
    if (!cause->stack)
        return;
    gv_buffer_printf(out, ",");
    add_place(cause->stack, false, out);
    gv_buffer_printf(out, " for %u of %u sample%s", cause->samples_there, cause->samples,
                     cause->samples == 1 ? "" : "s");
}

static void add_futex(const struct gv_hop *hop, struct gv_buffer *out)
{
    gv_buffer_printf(out, "the %s ", hop->mutex ? "lock" : "futex");
    if (hop->futex_name)
        gv_buffer_printf(out, "%s", hop->futex_name);
    else
        gv_buffer_printf(out, "at 0x%" PRIx64, hop->futex);
}

static void add_interrupt(const char *name, bool soft, struct gv_buffer *out)
{
    if (name)
        gv_buffer_printf(out, "the %s %s", name, soft ? "softirq" : "interrupt");
    else
        gv_buffer_printf(out, soft ? "a softirq" : "an interrupt");
}

/* Each hop leaves the next thread as the subject. */
static void add_hop(const struct gv_hop *hop, uint64_t time, struct gv_buffer *out)
{
    if (hop->futex) {
        gv_buffer_printf(out, "waited for ");
        add_futex(hop, out);
    } else {
        gv_buffer_printf(out, hop->uninterruptible           ? "waited uninterruptibly"
                              : hop->waker == GV_WAKER_TIMER ? "slept"
                                                             : "waited");
        add_place(hop->stack, true, out);
    }
    switch (hop->waker) {
    case GV_WAKER_THREAD:
        gv_buffer_printf(out,
                         hop->mutex ? " until it was released by %s" : " until it was woken by %s",
                         who(hop->waker_task, time).text);
        break;
    case GV_WAKER_TIMER:
        gv_buffer_printf(out, " until a timer was due");
        break;
    case GV_WAKER_IRQ:
    case GV_WAKER_SOFTIRQ:
        gv_buffer_printf(out, " until it was woken by ");
        add_interrupt(hop->interrupt, hop->waker == GV_WAKER_SOFTIRQ, out);
        break;
    case GV_WAKER_NONE_YET:
        gv_buffer_printf(out, ", and nobody had woken it by the end");
        break;
    case GV_WAKER_UNSEEN:
        gv_buffer_printf(out, " until a wakeup that was not seen");
        break;
    }
}

static void add_chain(const struct gv_cause *cause, uint64_t time, struct gv_buffer *out)
{
    for (const struct gv_hop *told = NULL; told != cause->chain;) {
        const struct gv_hop *hop = cause->chain;
        while (hop->before != told)
            hop = hop->before;
        add_hop(told = hop, time, out);
        if (hop != cause->chain || cause->detail != GV_DETAIL_SLEPT)
            gv_buffer_printf(out, ", which ");
    }
}

static void add_holder(const struct gv_cause *cause, uint64_t time, struct gv_buffer *out)
{
    gv_buffer_printf(out, "waited for CPU %u%s, while %s held that CPU%s", cause->cpu,
                     rank(" at ", cause->thread_priority).text, who(cause->task, time).text,
                     rank(" at ", cause->priority).text);
    add_function(cause, out);
    if (cause->kind == GV_CAUSE_INVERSION)
        return;
    if (2 * cause->idle_ns <= cause->ns) {
        gv_buffer_printf(out, cause->idle_ns ? "" : ". No other CPU was idle");
        return;
    }
    gv_buffer_printf(out, ". CPU %u was idle for %s of that", cause->idle_cpu,
                     TIME(cause->idle_ns));
    if (cause->one_cpu)
        gv_buffer_printf(out, ", but %s only ever ran on CPU %u", who(cause->thread, time).text,
                         cause->cpu);
}

static void add_run(const struct gv_cause *cause, struct gv_buffer *out)
{
    gv_buffer_printf(out, "ran");
    if (cause->has_usual && cause->kind != GV_CAUSE_LOCK) {
        bool longer = cause->ns > cause->usual_ns + cause->usual_ns / 2;
        gv_buffer_printf(out, longer ? " for longer than its usual %s" : " for about its usual %s",
                         gv_format_rough_time(cause->usual_ns).text);
    }
    add_function(cause, out);
}

static void add_detail(const struct gv_cause *cause, uint64_t time, struct gv_buffer *out)
{
    switch (cause->detail) {
    case GV_DETAIL_RAN:
        add_run(cause, out);
        break;
    case GV_DETAIL_RAN_SLOWLY:
        gv_buffer_printf(out, "ran on CPU %u at %" PRIu64 " MHz, of a possible %" PRIu64,
                         cause->cpu, cause->amount / 1000, cause->out_of / 1000);
        break;
    case GV_DETAIL_INTERRUPTED:
        gv_buffer_printf(out, "was held up on CPU %u by ", cause->cpu);
        add_interrupt(cause->name, cause->soft, out);
        break;
    case GV_DETAIL_NOT_BORN:
        gv_buffer_printf(out, "had not been started yet");
        break;
    case GV_DETAIL_CPU_HELD:
        add_holder(cause, time, out);
        break;
    case GV_DETAIL_CPU_WAKING:
        gv_buffer_printf(out, "waited for CPU %u, which was idle, to switch to it", cause->cpu);
        break;
    case GV_DETAIL_CPU_STAYED_IDLE:
        gv_buffer_printf(out, "waited for CPU %u, which stayed idle for no reason that was seen",
                         cause->cpu);
        break;
    case GV_DETAIL_DEEP_IDLE:
        gv_buffer_printf(out, "waited for CPU %u to wake from %s, which takes up to %s", cause->cpu,
                         cause->name, TIME(cause->amount));
        break;
    case GV_DETAIL_TIMER_SLACK:
        gv_buffer_printf(out, "slept on, since the kernel may fire its timer late by its slack");
        break;
    case GV_DETAIL_TIMER_LATE:
        gv_buffer_printf(out, "slept on, since its timer fired late on CPU %u", cause->cpu);
        break;
    case GV_DETAIL_REAL_TIME_LIMIT:
        gv_buffer_printf(out,
                         "was kept off CPU %u, where real-time threads had used up their share",
                         cause->cpu);
        break;
    case GV_DETAIL_CGROUP_LIMIT:
        gv_buffer_printf(out, "was kept off CPU %u, since its cgroup %s had used up its %s in %s",
                         cause->cpu, cause->name, TIME(cause->amount), TIME(cause->out_of));
        break;
    case GV_DETAIL_GAP:
        gv_buffer_printf(out, "could not be seen, in a gap (%s)", gv_gap_reason(cause->gap).text);
        break;
    case GV_DETAIL_UNSEEN:
        gv_buffer_printf(out, "did something that the capture does not show");
        break;
    case GV_DETAIL_OTHERS:
        gv_buffer_printf(out, "had many more causes of this kind");
        break;
    case GV_DETAIL_SLEPT:
        break;
    }
}

void gv_cause_describe(const struct gv_delay *delay, const struct gv_cause *cause,
                       struct gv_buffer *out)
{
    if (cause->kind == GV_CAUSE_INVERSION && cause->detail != GV_DETAIL_OTHERS)
        gv_buffer_printf(out, "Priority inversion: %s%s ", who(delay->task, delay->to).text,
                         delay->priority == GV_NO_PRIORITY ? ""
                                                           : rank(" at ", delay->priority).text);
    else
        gv_buffer_printf(out, cause->inferred ? "Inferred: it " : "It ");
    add_chain(cause, delay->to, out);
    add_detail(cause, delay->to, out);
    gv_buffer_printf(out, ".");
}

const char *gv_cause_cure(const struct gv_cause *cause)
{
    if (cause->kind == GV_CAUSE_INVERSION && cause->lock)
        return cause->lock->inherits
                   ? "give every lock of the chain priority inheritance"
                   : "give the lock priority inheritance (PTHREAD_PRIO_INHERIT), or share no lock "
                     "with a thread of lower priority";
    switch (cause->detail) {
    case GV_DETAIL_CPU_HELD:
        if (cause->one_cpu && 2 * cause->idle_ns > cause->ns)
            return "if it is pinned, let it use the idle CPU, or pin the two threads apart";
        return cause->priority <= cause->thread_priority && cause->priority != GV_NO_PRIORITY
                   ? "give it a higher priority than that thread, or a CPU of its own"
                   : NULL;
    case GV_DETAIL_TIMER_SLACK:
        return "give it a real-time priority, or lower its slack with PR_SET_TIMERSLACK";
    case GV_DETAIL_DEEP_IDLE:
        return "hold /dev/cpu_dma_latency open with the latency that it can bear";
    case GV_DETAIL_RAN_SLOWLY:
        return "use the performance governor, or raise its utilization clamp";
    case GV_DETAIL_REAL_TIME_LIMIT:
        return "let real-time threads sleep more, or raise kernel.sched_rt_runtime_us";
    case GV_DETAIL_CGROUP_LIMIT:
        return "raise the cgroup's cpu.max, or move the thread out of it";
    default:
        return NULL;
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
