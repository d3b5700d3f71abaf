/* Reads the tracepoints that tell why threads sleep and wake, into the history. */
#include <linux/futex.h>
#include <xxhash.h>

#include "common/clock.h"
#include "common/memory.h"
#include "tools/model/signals.h"
#include "tools/why/history.h"

#define MOST_TIMERS 65536
/* A softirq that a device's interrupt raised begins within this time of it. */
#define SOFTIRQ_FOLLOWS GV_MILLISECOND

enum {
    TIMER_IS_RELATIVE = 1,
    LOCK_PI2 = 13, /* newer than some headers */
    NET_RX = 3,
};

struct heard {
    struct gv_history *history;
    const struct gv_event *event;
    struct gv_cpu_history *cpu;
};

static uint64_t number(const struct heard *heard, enum gv_field field)
{
    return gv_event_number(heard->event, field);
}

struct timer {
    uint64_t started;
    uint64_t soft;
    uint64_t hard;
    uint64_t function;
    bool absolute;
};

static const char *intern(struct gv_history *history, struct gv_bytes text)
{
    size_t length = text.data ? strnlen((const char *)text.data, text.size) : 0;
    uint64_t key = XXH64(text.data, length, 0);
    char *name = gv_map_get(&history->names, key);
    if (!name) {
        name = gv_arena_copy(&history->arena, text.data, length);
        gv_map_put(&history->names, key, name);
    }
    return name;
}

static void change(struct gv_history *history, struct gv_changes *changes, uint64_t time,
                   int64_t value)
{
    if (!changes->list.count || GV_LAST(&changes->list).value != value)
        GV_REMEMBER(history, &changes->list, (struct gv_change){time, value});
}

static void note_priority(const struct heard *heard, struct gv_thread_history *thread,
                          enum gv_field field)
{
    if (thread && heard->event->type->fields[field])
        change(heard->history, &thread->priorities, heard->event->time,
               (int32_t)number(heard, field));
}

/* Interrupts nest, and the list has whichever was innermost. */
static void tell_innermost(const struct heard *heard)
{
    struct gv_cpu_history *cpu = heard->cpu;
    if (!cpu->depth)
        return;
    struct gv_turn *turn = &cpu->nested[cpu->depth - 1];
    turn->to = heard->event->time;
    if (turn->to > turn->from)
        GV_REMEMBER(heard->history, &cpu->interrupts.list, *turn);
}

static void enter_interrupt(const struct heard *heard, const char *name, bool soft)
{
    struct gv_cpu_history *cpu = heard->cpu;
    /* Only a hard one interrupts, and only a soft one; so an exit was missed otherwise. */
    if (cpu->depth && (soft || !cpu->nested[cpu->depth - 1].number))
        cpu->depth = 0;
    tell_innermost(heard);
    cpu->nested[cpu->depth++] = (struct gv_turn){heard->event->time, .name = name, .number = soft};
}

static void leave_interrupt(const struct heard *heard, bool soft)
{
    struct gv_cpu_history *cpu = heard->cpu;
    if (!cpu->depth || cpu->nested[cpu->depth - 1].number != soft) {
        cpu->depth = 0;
        return;
    }
    tell_innermost(heard);
    if (--cpu->depth)
        cpu->nested[cpu->depth - 1].from = heard->event->time;
}

static void on_irq_entry(const struct heard *heard)
{
    enter_interrupt(heard, intern(heard->history, gv_event_bytes(heard->event, GV_FIELD_NAME)),
                    false);
}

static void on_irq_exit(const struct heard *heard)
{
    struct gv_cpu_history *cpu = heard->cpu;
    const char *name = cpu->depth ? cpu->nested[cpu->depth - 1].name : NULL;
    if (name && !strstr(name, "timer") && strcmp(name, "IPI") != 0)
        cpu->device_interrupt = heard->event->time;
    leave_interrupt(heard, false);
}

/* Loopback and veth deliver a packet at once, in a softirq that runs in the sender's place. */
static bool is_sending(const struct heard *heard)
{
    const struct gv_task *task = heard->event->task;
    uint64_t device = heard->cpu->device_interrupt;
    heard->cpu->device_interrupt = 0;
    return task && !gv_task_is_idle(task) && !task->kernel &&
           (!device || heard->event->time > device + SOFTIRQ_FOLLOWS);
}

static void on_softirq_entry(const struct heard *heard)
{
    heard->cpu->sending = number(heard, GV_FIELD_VECTOR) == NET_RX && is_sending(heard);
    enter_interrupt(heard, gv_softirq_name(number(heard, GV_FIELD_VECTOR)), true);
}

static void on_softirq_exit(const struct heard *heard)
{
    heard->cpu->sending = false;
    leave_interrupt(heard, true);
}

static void forget_timers(struct gv_history *history)
{
    size_t position = 0;
    for (struct timer *timer; (timer = gv_map_next(&history->timers, &position));)
        free(timer);
    gv_map_clear(&history->timers);
}

/* Says when a timer was due, by the capture's clock. */
static void set_due(struct gv_wakeup *wakeup, const struct timer *timer, uint64_t shift)
{
    wakeup->due = timer->soft + shift;
    wakeup->latest =
        GV_MAX(wakeup->due + GV_MIN(timer->hard - timer->soft, GV_SECOND), timer->started);
    wakeup->absolute = timer->absolute;
    wakeup->overdue = wakeup->due < timer->started;
}

static void on_timer_start(const struct heard *heard)
{
    struct gv_history *history = heard->history;
    struct timer *timer = gv_map_get(&history->timers, number(heard, GV_FIELD_ADDRESS));
    if (!timer && history->timers.count == MOST_TIMERS)
        forget_timers(history);
    if (!timer) {
        timer = GV_NEW(struct timer);
        gv_map_put(&history->timers, number(heard, GV_FIELD_ADDRESS), timer);
    }
    *timer = (struct timer){.started = heard->event->time,
                            .soft = number(heard, GV_FIELD_SOFT_EXPIRY),
                            .hard = number(heard, GV_FIELD_EXPIRY),
                            .function = number(heard, GV_FIELD_FUNCTION),
                            .absolute = !(number(heard, GV_FIELD_MODE) & TIMER_IS_RELATIVE)};
    struct gv_thread_history *thread = gv_history_thread(history, heard->event->task);
    if (thread)
        thread->last_expiry = timer->soft;
    if (thread && timer->function && timer->function == thread->timer_kind.function)
        set_due(&thread->armed, timer, thread->timer_kind.shift);
}

/* The thread to which a hard interrupt left its work, if the event is of such work; or NULL. */
static const struct gv_task *relay_of(const struct gv_event *event)
{
    static const char *const names[] = {"irq/", "ksoftirqd/", "ktimers/"};
    if (!event->task || !event->task->kernel || gv_event_context(event) == GV_CONTEXT_IRQ)
        return NULL;
    for (size_t i = 0; i < GV_LENGTH(names); i++)
        if (!strncmp(gv_task_comm(event->task, event->time), names[i], strlen(names[i])))
            return event->task;
    return NULL;
}

/* x86 has no tracepoint among ours for the interrupt that runs timers. */
static const char timer_interrupt[] = "timer";

static void on_timer_expiry(const struct heard *heard)
{
    const struct gv_event *event = heard->event;
    struct gv_wakeup *expiring = &heard->cpu->expiring;
    GV_AUTO(free)
    struct timer *timer = gv_map_remove(&heard->history->timers, number(heard, GV_FIELD_ADDRESS));
    uint64_t now = number(heard, GV_FIELD_NOW);
    *expiring = (struct gv_wakeup){event->time, GV_WAKER_TIMER, .task = event->task};
    expiring->relay = relay_of(event);
    if (gv_event_context(event) == GV_CONTEXT_IRQ &&
        (!heard->cpu->depth || heard->cpu->nested[heard->cpu->depth - 1].number))
        enter_interrupt(heard, timer_interrupt, false);
    if (!timer || timer->soft > now || timer->hard < timer->soft)
        return;
    /* `now` is by the timer's own clock, which is the capture's unless it is far from that. */
    bool same_clock = heard->history->model->summary->daemon_pid && event->time - now < GV_SECOND;
    uint64_t shift = same_clock ? 0 : event->time - now;
    if (timer->soft + shift > event->time)
        return;
    set_due(expiring, timer, shift);
    heard->cpu->expiring_kind = (struct gv_timer_kind){.function = timer->function, .shift = shift};
}

static void on_timer_done(const struct heard *heard)
{
    struct gv_cpu_history *cpu = heard->cpu;
    cpu->expiring.time = 0;
    if (cpu->depth && cpu->nested[cpu->depth - 1].name == timer_interrupt)
        leave_interrupt(heard, false);
}

static void take_futex_call(const struct heard *heard, uint64_t address, uint64_t operation,
                            uint64_t word)
{
    struct gv_thread_history *thread = gv_history_thread(heard->history, heard->event->task);
    uint8_t command = (uint8_t)(operation & FUTEX_CMD_MASK);
    bool inherits = command == FUTEX_LOCK_PI || command == LOCK_PI2;
    if (!thread)
        return;
    if (inherits || command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
        command == FUTEX_WAIT_REQUEUE_PI)
        thread->next = (struct gv_sleep){
            .futex = address, .operation = command, .word = (uint32_t)word, .inherits = inherits};
    else if (thread->sleeps.count && GV_LAST(&thread->sleeps).futex == address)
        GV_LAST(&thread->sleeps).released = true;
}

static void on_futex(const struct heard *heard)
{
    take_futex_call(heard, number(heard, GV_FIELD_ADDRESS), number(heard, GV_FIELD_OPERATION),
                    number(heard, GV_FIELD_VALUE));
}

/* For a 64-bit program these numbers are those of calls that do not sleep. */
static void on_syscall(const struct heard *heard)
{
    uint64_t call = number(heard, GV_FIELD_OPERATION);
    struct gv_bytes words = gv_event_bytes(heard->event, GV_FIELD_ARGUMENTS);
    if ((call == GV_FUTEX_32 || call == GV_FUTEX_32_TIME64) && words.size >= 6 * sizeof(uint64_t))
        take_futex_call(heard, gv_load_u32(words.data), gv_load_u32(words.data + sizeof(uint64_t)),
                        gv_load_u32(words.data + 2 * sizeof(uint64_t)));
}

static void on_futex_done(const struct heard *heard)
{
    struct gv_thread_history *thread = gv_history_thread(heard->history, heard->event->task);
    if (thread)
        thread->next = (struct gv_sleep){0};
}

static void on_signal(const struct heard *heard)
{
    struct gv_thread_history *thread = gv_history_thread(heard->history, heard->event->task);
    if (thread)
        thread->signalled = heard->event->time;
}

static void end_idling(const struct heard *heard)
{
    struct gv_turn *idling = &heard->cpu->idling;
    idling->to = heard->event->time;
    if (idling->from && idling->to > idling->from)
        GV_REMEMBER(heard->history, &heard->cpu->idle.list, *idling);
    idling->from = 0;
}

static void on_idle(const struct heard *heard)
{
    end_idling(heard);
    if ((uint32_t)number(heard, GV_FIELD_VALUE) != UINT32_MAX)
        heard->cpu->idling =
            (struct gv_turn){heard->event->time, .number = (uint32_t)number(heard, GV_FIELD_VALUE)};
}

static void on_frequency(const struct heard *heard)
{
    struct gv_cpu_history *cpu =
        gv_history_cpu(heard->history, (uint32_t)number(heard, GV_FIELD_CPU));
    if (cpu)
        change(heard->history, &cpu->khz, heard->event->time,
               (uint32_t)number(heard, GV_FIELD_VALUE));
}

static void on_migration(const struct heard *heard)
{
    struct gv_thread_history *thread = gv_history_thread(heard->history, heard->event->target);
    if (thread)
        GV_REMEMBER(heard->history, &thread->migrations.list,
                    (struct gv_change){heard->event->time, (int32_t)number(heard, GV_FIELD_CPU)});
}

static struct gv_wakeup describe_wakeup(const struct heard *heard)
{
    const struct gv_event *event = heard->event;
    const struct gv_cpu_history *cpu = heard->cpu;
    const struct gv_turn *innermost = cpu->depth ? &cpu->nested[cpu->depth - 1] : NULL;
    enum gv_context context = gv_event_context(event);
    bool hard = context == GV_CONTEXT_IRQ;
    struct gv_wakeup wakeup = {0};
    if (cpu->expiring.time && cpu->expiring.task == event->task &&
        (!innermost || innermost->from <= cpu->expiring.time)) {
        wakeup = cpu->expiring;
        wakeup.task = NULL;
    } else if (context != GV_CONTEXT_THREAD && (hard || !cpu->sending)) {
        wakeup.waker = hard ? GV_WAKER_IRQ : GV_WAKER_SOFTIRQ;
        wakeup.interrupt = innermost && innermost->number != hard ? innermost->name : NULL;
        wakeup.relay = relay_of(event);
    } else if (event->task && !gv_task_is_idle(event->task)) {
        wakeup.waker = GV_WAKER_THREAD;
        wakeup.relay = relay_of(event);
        wakeup.task = event->task;
    }
    wakeup.time = event->time;
    wakeup.cpu = event->cpu;
    return wakeup;
}

static struct gv_sleep *open_sleep(const struct gv_thread_history *thread)
{
    struct gv_sleep *last = thread->sleeps.count ? &GV_LAST(&thread->sleeps) : NULL;
    return last && !last->wakeup.time ? last : NULL;
}

/* A timer that fires before its thread has got to sleep still begins a cycle. */
static void settle_early(struct gv_history *history, struct gv_thread_history *thread)
{
    struct gv_wakeup early = thread->early;
    thread->early.time = 0;
    if (!early.time || !early.due || early.overdue)
        return;
    bool asleep = open_sleep(thread);
    GV_REMEMBER(history, &thread->sleeps,
                (struct gv_sleep){early.time, early, .stack = thread->timer_stack});
    if (asleep) {
        struct gv_sleep *last = &GV_LAST(&thread->sleeps), empty = *last;
        last[0] = last[-1];
        last[-1] = empty;
    }
}

static bool is_due(const struct gv_wakeup *timer, uint64_t time)
{
    return timer->due && timer->due <= time;
}

/* `sleep` is the one that it ends, or NULL. */
static void note_output(const struct heard *heard, const struct gv_wakeup *wakeup,
                        const struct gv_sleep *sleep)
{
    struct gv_thread_history *waker = gv_history_thread(heard->history, wakeup->task);
    if (!waker || heard->event->target->kernel)
        return;
    GV_REMEMBER(heard->history, &waker->outputs, (struct gv_output){wakeup->time});
    waker->woke = heard->event->target;
    waker->woke_futex = sleep ? sleep->futex : 0;
}

static void on_wakeup(const struct heard *heard)
{
    struct gv_thread_history *thread = gv_history_thread(heard->history, heard->event->target);
    if (!thread || heard->event->type->repeats)
        return;
    if (heard->event->type->stage == GV_WAKEUP_NEW) {
        thread->creator = heard->event->task;
        return;
    }
    note_priority(heard, thread, GV_FIELD_PRIORITY);
    settle_early(heard->history, thread);
    struct gv_wakeup wakeup = describe_wakeup(heard);
    wakeup.maybe_timer = wakeup.waker == GV_WAKER_IRQ &&
                         (!heard->history->has_timers || is_due(&thread->armed, wakeup.time));
    thread->armed.due = 0;
    if (wakeup.due)
        thread->timer_kind = heard->cpu->expiring_kind;
    /* It has been asleep since before the capture. */
    if (!thread->sleeps.count && !thread->only_cpu && thread->stretches.count)
        GV_REMEMBER(
            heard->history, &thread->sleeps,
            (struct gv_sleep){.from = thread->stretches.items[0].from, .before_capture = true});
    struct gv_sleep *sleep = open_sleep(thread);
    *(sleep ? &sleep->wakeup : &thread->early) = wakeup;
    if (sleep && wakeup.waker == GV_WAKER_TIMER)
        thread->timer_stack = sleep->stack;
    note_output(heard, &wakeup, sleep);
}

static const struct gv_stack *stack_of(struct gv_history *history, const struct gv_event *event)
{
    if (!history->naming || !gv_event_type_has_addresses(event->type))
        return NULL;
    return gv_naming_stack(history->naming, event);
}

static void miss_wakeup(const struct heard *heard, struct gv_thread_history *thread,
                        struct gv_sleep *sleep)
{
    const struct gv_event *event = heard->event;
    if (is_due(&thread->armed, event->time)) {
        sleep->wakeup = thread->armed;
        sleep->wakeup.waker = GV_WAKER_TIMER;
        sleep->wakeup.cpu = event->cpu;
        thread->armed.due = 0;
    }
    sleep->wakeup.time = event->time;
    sleep->wakeup.unseen = true;
}

static void fall_asleep(const struct heard *heard, struct gv_thread_history *thread, bool yielded)
{
    const struct gv_event *event = heard->event;
    struct gv_sleep sleep = thread->next, *unended = open_sleep(thread);
    if (unended)
        miss_wakeup(heard, thread, unended);
    sleep.from = event->time;
    sleep.stack = stack_of(heard->history, event);
    sleep.uninterruptible = event->state == GV_STATE_UNINTERRUPTIBLE;
    sleep.stopped = number(heard, GV_FIELD_VALUE) & heard->history->stop_bits;
    sleep.yielded = yielded;
    thread->has_yielded |= yielded;
    /* To hand a lock to a thread is not to ask it for anything. */
    if (!sleep.futex || gv_futex_object(sleep.futex) != gv_futex_object(thread->woke_futex))
        sleep.asked = thread->woke;
    thread->woke = NULL;
    GV_REMEMBER(heard->history, &thread->sleeps, sleep);
}

/* A SCHED_DEADLINE thread waits for its next period by sched_yield, and stays runnable meanwhile.
 */
static bool yields_period(const struct heard *heard, const struct gv_thread_history *thread)
{
    const struct gv_changes *priorities = &thread->priorities;
    if (heard->event->state != GV_STATE_RUNNABLE || !priorities->list.count ||
        GV_LAST(&priorities->list).value >= 0)
        return false;
    const struct gv_stack *stack = stack_of(heard->history, heard->event);
    return stack && gv_site_of(stack).blocker == GV_BLOCKER_YIELD;
}

/* The timer that gives it its next period wakes nobody, and was started as it yielded. */
static void end_yield(const struct heard *heard, const struct gv_thread_history *thread,
                      struct gv_sleep *sleep)
{
    uint64_t now = heard->event->time, expiry = thread->last_expiry;
    uint64_t due = expiry > sleep->from && expiry <= now ? expiry : now;
    sleep->wakeup = (struct gv_wakeup){.time = due,
                                       .waker = GV_WAKER_TIMER,
                                       .cpu = heard->event->cpu,
                                       .due = due,
                                       .latest = due,
                                       .absolute = true};
}

static void resume(const struct heard *heard, struct gv_thread_history *thread)
{
    struct gv_sleep *sleep = open_sleep(thread);
    if (!sleep)
        return;
    if (sleep->yielded) {
        end_yield(heard, thread, sleep);
        return;
    }
    if (!thread->early.time || sleep->from - thread->early.time >= GV_EARLY_WAKEUP) {
        miss_wakeup(heard, thread, sleep);
        return;
    }
    sleep->wakeup = thread->early;
    sleep->wakeup.time = sleep->from;
    thread->early.time = 0;
}

static void on_switch(const struct heard *heard)
{
    const struct gv_event *event = heard->event;
    struct gv_cpu_history *cpu = heard->cpu;
    /* Under PREEMPT_RT a soft interrupt can be switched out. */
    if (cpu->depth && cpu->nested[cpu->depth - 1].number)
        tell_innermost(heard);
    cpu->depth = 0;
    cpu->device_interrupt = 0;
    cpu->sending = false;
    end_idling(heard);
    struct gv_thread_history *thread = gv_history_thread(heard->history, event->task);
    note_priority(heard, thread, GV_FIELD_PRIORITY);
    if (thread && (event->state == GV_STATE_SLEEPING || event->state == GV_STATE_UNINTERRUPTIBLE))
        fall_asleep(heard, thread, false);
    else if (thread && yields_period(heard, thread))
        fall_asleep(heard, thread, true);
    thread = gv_history_thread(heard->history, event->next);
    note_priority(heard, thread, GV_FIELD_NEXT_PRIORITY);
    if (thread)
        resume(heard, thread);
}

static void on_tick(const struct heard *heard)
{
    struct gv_thread_history *thread = gv_history_thread(heard->history, heard->event->task);
    const struct gv_stack *stack = thread ? stack_of(heard->history, heard->event) : NULL;
    if (stack)
        GV_REMEMBER(heard->history, &thread->ticks, (struct gv_tick){heard->event->time, stack});
}

static void take_polled_frequency(struct gv_history *history, const struct gv_event *event,
                                  const struct gv_value *value)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset cpus = {0};
    if (value->failure || !(value->value > 0 && value->value < 1e12) ||
        gv_cpuset_parse(&cpus, value->sensor->cpus, &(struct gv_error){0}) < 0)
        return;
    GV_EACH_CPU (number, &cpus) {
        struct gv_cpu_history *cpu = gv_history_cpu(history, (uint32_t)number);
        if (cpu)
            change(history, &cpu->khz, event->time, (int64_t)(value->value / 1000));
    }
}

static void take_throttle(struct gv_history *history, const struct gv_event *event,
                          const struct gv_cgroup_throttle *throttle)
{
    const struct gv_throttle_record *record = &throttle->record;
    size_t size = record->thread_count * sizeof(int32_t);
    struct gv_throttling throttling = {
        GV_MIN(record->since, event->time),
        event->time,
        record->throttled_ns,
        record->quota_us,
        record->period_us,
        intern(history, throttle->path),
        gv_zalloc(size, 1),
        record->thread_count,
    };
    memcpy(throttling.tids, throttle->tids, size);
    GV_PUSH(&history->throttlings, throttling);
    history->size += sizeof(throttling) + size;
}

void gv_listener_take(void *history, const struct gv_event *event)
{
    static void (*const handlers[GV_ROLES])(const struct heard *heard) = {
        [GV_ROLE_WAKEUP] = on_wakeup,
        [GV_ROLE_MIGRATION] = on_migration,
        [GV_ROLE_IRQ_ENTRY] = on_irq_entry,
        [GV_ROLE_IRQ_EXIT] = on_irq_exit,
        [GV_ROLE_SOFTIRQ_ENTRY] = on_softirq_entry,
        [GV_ROLE_SOFTIRQ_EXIT] = on_softirq_exit,
        [GV_ROLE_HRTIMER_START] = on_timer_start,
        [GV_ROLE_HRTIMER_ENTRY] = on_timer_expiry,
        [GV_ROLE_HRTIMER_EXIT] = on_timer_done,
        [GV_ROLE_FUTEX_ENTRY] = on_futex,
        [GV_ROLE_FUTEX_EXIT] = on_futex_done,
        [GV_ROLE_SYSCALL_ENTRY] = on_syscall,
        [GV_ROLE_SYSCALL_EXIT] = on_futex_done,
        [GV_ROLE_SIGNAL] = on_signal,
        [GV_ROLE_CPU_IDLE] = on_idle,
        [GV_ROLE_CPU_FREQUENCY] = on_frequency,
    };
    struct gv_value value;
    struct gv_cgroup_throttle throttle;
    if (gv_event_value(event, &value) && value.sensor->kind == GV__SENSOR__KIND__FREQUENCY)
        take_polled_frequency(history, event, &value);
    if (gv_event_throttle(event, &throttle))
        take_throttle(history, event, &throttle);
    struct heard heard = {history, event, gv_history_cpu(history, event->cpu)};
    if (!heard.cpu)
        return;
    if (event->is_switch)
        on_switch(&heard);
    else if (event->type->drives_sampling)
        on_tick(&heard);
    else if (handlers[event->role])
        handlers[event->role](&heard);
}

void gv_listener_init(struct gv_history *history)
{
    const struct gv_event_type *switches = gv_model_role(history->model, GV_ROLE_SWITCH);
    history->stop_bits = switches ? switches->sched.states.stopped : 0;
}

void gv_listener_clear(struct gv_history *history)
{
    forget_timers(history);
    gv_map_clear(&history->names);
    gv_arena_clear(&history->arena);
}
