/* Reads the tracepoints that tell why threads sleep and wake, into the history. */
#include <linux/futex.h>
#include <xxhash.h>

#include "common/clock.h"
#include "tools/model/signals.h"
#include "tools/why/history.h"

/* As in tools/analysis/states.c: a wakeup that overtakes its thread's switch does so by less. */
#define EARLY_WAKEUP (200 * GV_MICROSECOND)
#define MOST_TIMERS 65536

enum {
    IN_HARD_INTERRUPT = 0x08 | 0x40, /* of common_flags */
    IN_SOFT_INTERRUPT = 0x10,
    TIMER_IS_RELATIVE = 1,
    LOCK_PI2 = 13, /* newer than some headers */
    MOST_FIELDS = 5,
};

struct heard {
    struct gv_history *history;
    const struct gv_event *event;
    struct gv_cpu_history *cpu;
    const struct gv_heard_type *type;
    uint64_t values[MOST_FIELDS]; /* 0 for a field that it lacks */
};

struct gv_heard_type {
    void (*take)(const struct heard *heard);
    const struct tep_format_field *fields[MOST_FIELDS];
};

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
        history->failed |= !name || !gv_map_put(&history->names, key, name);
    }
    return name;
}

static void change(struct gv_history *history, struct gv_changes *changes, uint64_t time,
                   int64_t value)
{
    if (!changes->list.count || GV_LAST(&changes->list).value != value)
        GV_REMEMBER(history, &changes->list, (struct gv_change){time, value});
}

static void note_priority(const struct heard *heard, struct gv_thread_history *thread, size_t field)
{
    if (thread && heard->type->fields[field])
        change(heard->history, &thread->priorities, heard->event->time,
               (int32_t)heard->values[field]);
}

static struct gv_thread_history *thread_in(const struct heard *heard, size_t field)
{
    struct gv_model *model = heard->history->model;
    return gv_history_thread(heard->history, gv_model_raw_task(model, (int32_t)heard->values[field],
                                                               heard->event->time));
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
    const struct tep_format_field *name = heard->type->fields[0];
    if (name)
        enter_interrupt(
            heard, intern(heard->history, gv_field_bytes(name, heard->event->sample->raw)), false);
}

static void on_irq_exit(const struct heard *heard)
{
    leave_interrupt(heard, false);
}

static void on_softirq_entry(const struct heard *heard)
{
    static const char *const names[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                        "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};
    enter_interrupt(heard, heard->values[0] < GV_LENGTH(names) ? names[heard->values[0]] : "?",
                    true);
}

static void on_softirq_exit(const struct heard *heard)
{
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
    struct timer *timer = gv_map_get(&history->timers, heard->values[0]);
    if (!timer && history->timers.count == MOST_TIMERS)
        forget_timers(history);
    if (!timer && (!(timer = malloc(sizeof(*timer))) ||
                   !gv_map_put(&history->timers, heard->values[0], timer))) {
        free(timer);
        history->failed = true;
        return;
    }
    *timer = (struct timer){.started = heard->event->time,
                            .soft = heard->values[1],
                            .hard = heard->values[2],
                            .function = heard->values[4],
                            .absolute = !(heard->values[3] & TIMER_IS_RELATIVE)};
    struct gv_thread_history *thread = gv_history_thread(history, heard->event->task);
    if (thread && timer->function && timer->function == thread->timer_kind.function)
        set_due(&thread->armed, timer, thread->timer_kind.shift);
}

/* x86 has no tracepoint among ours for the interrupt that runs timers. */
static const char timer_interrupt[] = "timer";

static void on_timer_expiry(const struct heard *heard)
{
    const struct gv_event *event = heard->event;
    struct gv_wakeup *expiring = &heard->cpu->expiring;
    GV_AUTO(free) struct timer *timer = gv_map_remove(&heard->history->timers, heard->values[0]);
    uint64_t now = heard->values[1];
    *expiring = (struct gv_wakeup){event->time, GV_WAKER_TIMER, .task = event->task};
    if (heard->values[2] & IN_HARD_INTERRUPT &&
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

/* C libraries wait for a mutex with its word at 2, or with the top bit set. */
static void on_futex(const struct heard *heard)
{
    struct gv_thread_history *thread = gv_history_thread(heard->history, heard->event->task);
    uint32_t operation = (uint32_t)heard->values[1] & FUTEX_CMD_MASK;
    uint32_t word = (uint32_t)heard->values[2];
    bool inherits = operation == FUTEX_LOCK_PI || operation == LOCK_PI2;
    bool waits = operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
    if (thread && (inherits || waits || operation == FUTEX_WAIT_REQUEUE_PI))
        thread->next = (struct gv_sleep){
            .futex = heard->values[0],
            .mutex = inherits || (waits && (word == 2 || word & FUTEX_WAITERS)),
            .inherits = inherits,
        };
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
    if ((uint32_t)heard->values[0] != UINT32_MAX)
        heard->cpu->idling =
            (struct gv_turn){heard->event->time, .number = (uint32_t)heard->values[0]};
}

static void on_frequency(const struct heard *heard)
{
    struct gv_cpu_history *cpu = gv_history_cpu(heard->history, (uint32_t)heard->values[1]);
    if (cpu)
        change(heard->history, &cpu->khz, heard->event->time, (uint32_t)heard->values[0]);
}

static void on_migration(const struct heard *heard)
{
    struct gv_thread_history *thread = thread_in(heard, 0);
    if (thread)
        GV_REMEMBER(heard->history, &thread->migrations.list,
                    (struct gv_change){heard->event->time, (int32_t)heard->values[1]});
}

static struct gv_wakeup describe_wakeup(const struct heard *heard, uint64_t flags)
{
    const struct gv_event *event = heard->event;
    const struct gv_cpu_history *cpu = heard->cpu;
    const struct gv_turn *innermost = cpu->depth ? &cpu->nested[cpu->depth - 1] : NULL;
    bool hard = flags & IN_HARD_INTERRUPT;
    struct gv_wakeup wakeup = {0};
    if (cpu->expiring.time && cpu->expiring.task == event->task &&
        (!innermost || innermost->from <= cpu->expiring.time)) {
        wakeup = cpu->expiring;
        wakeup.task = NULL;
    } else if (hard || flags & IN_SOFT_INTERRUPT) {
        wakeup.waker = hard ? GV_WAKER_IRQ : GV_WAKER_SOFTIRQ;
        wakeup.interrupt = innermost && innermost->number != hard ? innermost->name : NULL;
    } else if (event->task && !gv_task_is_idle(event->task)) {
        wakeup.waker = GV_WAKER_THREAD;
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
                (struct gv_sleep){early.time, early, .place = thread->timer_place});
    if (asleep && !history->failed) {
        struct gv_sleep *last = &GV_LAST(&thread->sleeps), empty = *last;
        last[0] = last[-1];
        last[-1] = empty;
    }
}

static bool is_due(const struct gv_wakeup *timer, uint64_t time)
{
    return timer->due && timer->due <= time;
}

static void on_wakeup(const struct heard *heard)
{
    struct gv_thread_history *thread = thread_in(heard, 0);
    if (!thread)
        return;
    note_priority(heard, thread, 1);
    settle_early(heard->history, thread);
    struct gv_wakeup wakeup = describe_wakeup(heard, heard->values[2]);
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
        thread->timer_place = sleep->place;
}

static const struct gv_stack *stack_of(struct gv_history *history, const struct gv_event *event)
{
    if (!history->naming || !gv_event_type_has_addresses(event->type))
        return NULL;
    const struct gv_stack *stack = gv_naming_stack(history->naming, event);
    history->failed |= !stack;
    return stack;
}

/* Only the kernel's part, since a user stack without frame pointers is noise. */
static uint64_t place_of(const struct gv_stack *stack, uint64_t futex)
{
    uint64_t place = futex;
    for (size_t i = 0; stack && i < stack->depth; i++)
        if (stack->frames[i].location->module->kind == GV_MODULE_KERNEL)
            place = XXH64(&stack->frames[i].address, sizeof(uint64_t), place);
    return place;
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

static void fall_asleep(const struct heard *heard, struct gv_thread_history *thread)
{
    const struct gv_event *event = heard->event;
    struct gv_sleep sleep = thread->next, *unended = open_sleep(thread);
    if (unended)
        miss_wakeup(heard, thread, unended);
    sleep.from = event->time;
    sleep.stack = stack_of(heard->history, event);
    sleep.place = place_of(sleep.stack, sleep.futex);
    sleep.uninterruptible = event->state == GV_STATE_UNINTERRUPTIBLE;
    GV_REMEMBER(heard->history, &thread->sleeps, sleep);
}

static void resume(const struct heard *heard, struct gv_thread_history *thread)
{
    struct gv_sleep *sleep = open_sleep(thread);
    if (!sleep)
        return;
    if (!thread->early.time || sleep->from - thread->early.time >= EARLY_WAKEUP) {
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
    end_idling(heard);
    struct gv_thread_history *thread = gv_history_thread(heard->history, event->task);
    note_priority(heard, thread, 0);
    if (thread && (event->state == GV_STATE_SLEEPING || event->state == GV_STATE_UNINTERRUPTIBLE))
        fall_asleep(heard, thread);
    thread = gv_history_thread(heard->history, event->next);
    note_priority(heard, thread, 1);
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
                          const struct gv_throttle *throttle)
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
        malloc(size + 1),
        record->thread_count,
    };
    if (throttling.tids && GV_PUSH(&history->throttlings, throttling)) {
        memcpy(throttling.tids, throttle->tids, size);
        history->size += sizeof(throttling) + size;
    } else {
        free(throttling.tids);
        history->failed = true;
    }
}

void gv_listener_take(struct gv_history *history, const struct gv_event *event)
{
    struct gv_value value;
    struct gv_throttle throttle;
    if (gv_event_value(event, &value) && value.sensor->kind == GV__SENSOR__KIND__FREQUENCY)
        take_polled_frequency(history, event, &value);
    if (gv_event_throttle(event, &throttle))
        take_throttle(history, event, &throttle);
    struct heard heard = {history, event, gv_history_cpu(history, event->cpu),
                          &history->types.items[event->type->index]};
    if (!heard.cpu || !heard.type->take || event->sample->raw.size < event->type->least_size ||
        (heard.type->take == on_switch && !event->is_switch))
        return;
    for (size_t i = 0; i < MOST_FIELDS; i++)
        if (heard.type->fields[i])
            heard.values[i] =
                gv_field_number(gv_field_bytes(heard.type->fields[i], event->sample->raw), false);
    heard.type->take(&heard);
}

static const struct {
    const char *name;
    void (*take)(const struct heard *heard);
    const char *fields[MOST_FIELDS];
} tracepoints[] = {
    {"sched:sched_switch", on_switch, {"prev_prio", "next_prio"}},
    {"sched:sched_waking", on_wakeup, {"pid", "prio", "common_flags"}},
    {"sched:sched_wakeup", on_wakeup, {"pid", "prio", "common_flags"}},
    {"sched:sched_migrate_task", on_migration, {"pid", "dest_cpu"}},
    {"irq:irq_handler_entry", on_irq_entry, {"name"}},
    {"irq:irq_handler_exit", on_irq_exit},
    {"irq:softirq_entry", on_softirq_entry, {"vec"}},
    {"irq:softirq_exit", on_softirq_exit},
    {"timer:hrtimer_start",
     on_timer_start,
     {"hrtimer", "softexpires", "expires", "mode", "function"}},
    {"timer:hrtimer_expire_entry", on_timer_expiry, {"hrtimer", "now", "common_flags"}},
    {"timer:hrtimer_expire_exit", on_timer_done},
    {"syscalls:sys_enter_futex", on_futex, {"uaddr", "op", "val"}},
    {"syscalls:sys_enter_futex_time32", on_futex, {"uaddr", "op", "val"}},
    {"syscalls:sys_exit_futex", on_futex_done},
    {"syscalls:sys_exit_futex_time32", on_futex_done},
    {"signal:signal_deliver", on_signal},
    {"power:cpu_idle", on_idle, {"state"}},
    {"power:cpu_frequency", on_frequency, {"state", "cpu_id"}},
};

/* What begins without ever being seen to end would be taken to go on. */
static bool is_of_use(const struct gv_model *model, const char *name)
{
    static const char *const pairs[][2] = {
        {"irq:irq_handler_entry", "irq:irq_handler_exit"},
        {"irq:softirq_entry", "irq:softirq_exit"},
        {"timer:hrtimer_expire_entry", "timer:hrtimer_expire_exit"},
        {"syscalls:sys_enter_futex", "syscalls:sys_exit_futex"},
        {"syscalls:sys_enter_futex_time32", "syscalls:sys_exit_futex_time32"},
    };
    for (size_t i = 0; i < GV_LENGTH(pairs); i++)
        if (!strcmp(name, pairs[i][0]))
            return gv_model_type(model, pairs[i][1]);
    return strcmp(name, "sched:sched_wakeup") != 0 || !gv_model_type(model, "sched:sched_waking");
}

static struct gv_heard_type describe_type(const struct gv_model *model,
                                          const struct gv_event_type *type)
{
    struct gv_heard_type heard = {type->drives_sampling                 ? on_tick
                                  : type->role == GV_ROLE_SWITCH_RECORD ? on_switch
                                                                        : NULL};
    for (size_t i = 0; type->format && i < GV_LENGTH(tracepoints); i++) {
        if (strcmp(type->name, tracepoints[i].name) != 0 || !is_of_use(model, type->name))
            continue;
        heard.take = tracepoints[i].take;
        for (size_t j = 0; j < MOST_FIELDS && tracepoints[i].fields[j]; j++)
            heard.fields[j] = tep_find_any_field(type->format, tracepoints[i].fields[j]);
    }
    return heard;
}

void gv_listener_init(struct gv_history *history)
{
    GV_EACH (type, &history->model->types)
        history->failed |= !GV_PUSH(&history->types, describe_type(history->model, type));
    bool starts = false, expiries = false;
    GV_EACH (type, &history->types) {
        starts |= type->take == on_timer_start;
        expiries |= type->take == on_timer_expiry;
    }
    history->has_timers = starts && expiries;
}

void gv_listener_clear(struct gv_history *history)
{
    forget_timers(history);
    GV_RELEASE(&history->types);
    gv_map_clear(&history->names);
    gv_arena_clear(&history->arena);
}
