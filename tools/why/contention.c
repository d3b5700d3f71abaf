/* Explains a thread's time on a CPU, its waits for one, and a CPU's lateness with a timer. */
#include <string.h>

#include "common/clock.h"
#include "tools/why/inquiry.h"

/* A CPU takes an interrupt or starts a thread within this time, unless something keeps it from it.
 */
#define PROMPT (200 * GV_MICROSECOND)
/* A migration this soon after a wakeup is that wakeup's choice of a CPU. */
#define PLACEMENT (50 * GV_MICROSECOND)
#define LEAST_THROTTLING GV_MILLISECOND
/* The fair scheduler gives no thread a longer turn than this while its equal waits. */
#define LONGEST_TURN (25 * GV_MILLISECOND)
/* An overdue profiling timer takes its sample within this time of interrupts coming on. */
#define SAMPLE_FOLLOWS (5 * GV_MILLISECOND)

enum {
    LEAST_DEEP_IDLE_US = 10,
    NICE_0 = 120,
};

/* Each of these two returns how much of the visit's time it has charged, at most `left`. */

static uint64_t charge_interrupts(struct gv_inquiry *inquiry, const struct gv_visit *visit,
                                  uint32_t number, uint64_t left)
{
    const struct gv_cpu_history *cpu = gv_history_cpu(inquiry->history, number);
    struct gv_cause piece =
        gv_piece_of(inquiry, visit, GV_CAUSE_IRQ, GV_DETAIL_INTERRUPTED, number);
    uint64_t charged = 0;
    if (!cpu)
        return 0;
    GV_EACH_WITHIN (turn, &cpu->interrupts.list, visit->from, visit->to) {
        piece.name = turn->name;
        piece.soft = turn->number;
        charged += gv_add_piece(inquiry, piece,
                                GV_MIN(GV_OVERLAP(turn, visit->from, visit->to), left - charged));
    }
    return charged;
}

static uint64_t charge_idle_exit(struct gv_inquiry *inquiry, const struct gv_visit *visit,
                                 uint32_t number, uint64_t left)
{
    const struct gv_cpu_history *cpu = gv_history_cpu(inquiry->history, number);
    const Gv__Cpu *description = gv_model_cpu_at(inquiry->history->model, number, visit->from);
    if (!cpu || !description)
        return 0;
    GV_EACH_WITHIN (turn, &cpu->idle.list, visit->from, visit->to) {
        const Gv__IdleState *state = turn->number < description->n_idle_states
                                         ? description->idle_states[turn->number]
                                         : NULL;
        if (!state || state->exit_latency_us < LEAST_DEEP_IDLE_US || turn->from > visit->from)
            continue;
        struct gv_cause piece =
            gv_piece_of(inquiry, visit, GV_CAUSE_POWER, GV_DETAIL_DEEP_IDLE, number);
        uint64_t asleep = GV_MIN(GV_OVERLAP(turn, visit->from, visit->to), left);
        piece.name = state->name;
        piece.amount = state->exit_latency_us * GV_MICROSECOND;
        return gv_add_piece(inquiry, piece, GV_MIN(asleep, piece.amount));
    }
    return 0;
}

/* The time that it would have saved at full speed, if its work is bound by the clock. */
static uint64_t charge_frequency(struct gv_inquiry *inquiry, const struct gv_visit *visit,
                                 uint32_t number, uint64_t ran)
{
    const struct gv_cpu_history *cpu = gv_history_cpu(inquiry->history, number);
    const Gv__Cpu *description = gv_model_cpu_at(inquiry->history->model, number, visit->from);
    if (!cpu || !description)
        return 0;
    const struct gv_change *first = gv_change_at(&cpu->khz, visit->from);
    int64_t khz = 0, most = description->max_khz;
    for (const struct gv_change *change = first;
         change && change <= &GV_LAST(&cpu->khz.list) && change->from < visit->to; change++)
        khz = GV_MAX(khz, change->value);
    if (!khz || 3 * khz > 2 * most)
        return 0;
    struct gv_cause piece =
        gv_piece_of(inquiry, visit, GV_CAUSE_POWER, GV_DETAIL_RAN_SLOWLY, number);
    piece.inferred = true;
    piece.amount = (uint64_t)khz;
    piece.out_of = (uint64_t)most;
    return gv_add_piece(inquiry, piece,
                        (uint64_t)((double)ran * (double)(most - khz) / (double)most));
}

void gv_explain_running(struct gv_inquiry *inquiry, const struct gv_visit *visit, uint32_t cpu)
{
    struct gv_cause piece = gv_piece_of(inquiry, visit, GV_CAUSE_RUNNING, GV_DETAIL_RAN, cpu);
    piece.ns = visit->to - visit->from;
    piece.ns -= charge_interrupts(inquiry, visit, cpu, piece.ns);
    piece.ns -= charge_frequency(inquiry, visit, cpu, piece.ns);
    piece.task = visit->task;
    piece.priority = piece.thread_priority;
    gv_charge_blocker(&piece, visit);
    size_t place = gv_causes_add(&inquiry->causes, piece);
    if (piece.detail == GV_DETAIL_RAN)
        gv_causes_sample(&inquiry->causes, place, visit->task, visit->from, visit->to);
    gv_add_leg(inquiry, visit, (struct gv_leg){.state = GV_THREAD_RUNNING, piece.kind, cpu});
}

static bool is_member(const struct gv_throttling *throttling, const struct gv_task *task)
{
    for (size_t i = 0; i < throttling->tid_count; i++)
        if (throttling->tids[i] == task->tid)
            return true;
    return false;
}

/* Why a thread may have been kept from a CPU that it would otherwise have had. */
struct restraint {
    const struct gv_throttling *cgroup;
    uint64_t cgroup_left;
    bool real_time;
    bool runtime; /* of a SCHED_DEADLINE thread */
    uint64_t wait_from;
};

/* The kernel counts a throttling as it ends, which is when the thread gets to run again. */
static const struct gv_throttling *find_throttling(const struct gv_history *history,
                                                   const struct gv_task *task,
                                                   const struct gv_stretch *wait)
{
    for (size_t i = GV_COUNT_UP_TO(&history->throttlings, to, wait->from);
         i < history->throttlings.count; i++) {
        const struct gv_throttling *throttling = &history->throttlings.items[i];
        if (throttling->from > wait->to + GV_SECOND)
            break;
        if (throttling->from <= wait->to && is_member(throttling, task))
            return throttling;
    }
    return NULL;
}

/* A thread that raises its own priority shows that only as it leaves the CPU. */
static int priority_in(struct gv_history *history, const struct gv_turn *slice)
{
    int first = gv_history_priority(history, slice->task, slice->from);
    int last = gv_history_priority(history, slice->task, slice->to);
    return GV_MIN(first, last);
}

static bool was_full_of_real_time(struct gv_history *history, const struct gv_cpu_history *cpu,
                                  uint64_t time)
{
    uint64_t from = GV_MAX(history->since, time - GV_MIN(time, GV_SECOND)), taken = 0;
    GV_EACH_WITHIN (slice, &cpu->slices.list, from, time)
        if (priority_in(history, slice) < GV_FIRST_NORMAL_PRIORITY)
            taken += GV_OVERLAP(slice, from, time);
    return time > from && taken >= GV_SECOND / 20 && taken >= (time - from) / 2;
}

/* Whether the scheduler ran during a wait, and chose no SCHED_DEADLINE thread. */
static bool passed_over(struct gv_history *history, const struct gv_cpu_history *cpu,
                        const struct gv_stretch *wait)
{
    GV_EACH_WITHIN (slice, &cpu->slices.list, wait->from, wait->to)
        if ((slice->from >= wait->from || gv_task_is_idle(slice->task)) &&
            GV_OVERLAP(slice, wait->from, wait->to) > PROMPT && priority_in(history, slice) >= 0)
            return true;
    return false;
}

static struct restraint find_restraint(struct gv_inquiry *inquiry, const struct gv_visit *visit,
                                       const struct gv_stretch *wait,
                                       const struct gv_cpu_history *cpu)
{
    struct gv_history *history = inquiry->history;
    struct restraint restraint = {.wait_from = wait->from};
    int priority = gv_history_priority(history, visit->task, wait->from);
    if (priority < 0) {
        restraint.runtime = passed_over(history, cpu, wait);
    } else if (wait->to - wait->from < LEAST_THROTTLING) {
        return restraint;
    } else if (priority < GV_FIRST_NORMAL_PRIORITY) {
        restraint.real_time = was_full_of_real_time(history, cpu, wait->from);
    } else {
        restraint.cgroup = find_throttling(history, visit->task, wait);
        restraint.cgroup_left = restraint.cgroup ? restraint.cgroup->ns : 0;
    }
    return restraint;
}

/* From Linux 6.12, normal threads get their share from a deadline server. */
static bool has_fair_server(const struct gv_model *model)
{
    return strverscmp(model->summary->kernel, "6.12") >= 0;
}

static uint64_t charge_restraint(struct gv_inquiry *inquiry, const struct gv_visit *visit,
                                 uint32_t cpu, const struct gv_turn *slice,
                                 struct restraint *restraint, uint64_t left)
{
    const struct gv_task *holder = slice->task;
    struct gv_cause piece =
        gv_piece_of(inquiry, visit, GV_CAUSE_THROTTLED, GV_DETAIL_REAL_TIME_LIMIT, cpu);
    piece.inferred = true;
    int priority = priority_in(inquiry->history, slice);
    if (restraint->runtime && priority >= 0) {
        piece.detail = GV_DETAIL_RUNTIME_USED;
        return gv_add_piece(inquiry, piece, left);
    }
    if (priority < GV_FIRST_NORMAL_PRIORITY)
        return 0;
    if (has_fair_server(inquiry->history->model) && !gv_task_is_idle(holder))
        piece.detail = GV_DETAIL_FAIR_SERVER;
    if (restraint->real_time)
        return gv_add_piece(inquiry, piece, left);
    if (!restraint->cgroup || is_member(restraint->cgroup, holder))
        return 0;
    piece.detail = GV_DETAIL_CGROUP_LIMIT;
    piece.name = restraint->cgroup->cgroup;
    piece.amount = restraint->cgroup->quota_us * GV_MICROSECOND;
    piece.out_of = restraint->cgroup->period_us * GV_MICROSECOND;
    left = GV_MIN(left, restraint->cgroup_left);
    restraint->cgroup_left -= left;
    return gv_add_piece(inquiry, piece, left);
}

/* Some waiter of the chain outranks the thread that keeps a lock's holder from running. */
static bool is_inversion(const struct gv_visit *visit, const struct gv_cause *piece)
{
    /* A real-time holder is not kept waiting by priority, if its own is the higher. */
    if (piece->thread_priority < GV_MIN(piece->priority, GV_FIRST_NORMAL_PRIORITY))
        return false;
    for (const struct gv_hop *hop = visit->unasked; hop; hop = hop->before)
        if (hop->priority < piece->priority && hop->priority < piece->thread_priority &&
            piece->priority != GV_NO_PRIORITY)
            return true;
    return false;
}

/* A real-time thread takes the CPU from a lower one at once, unless that has preemption off. */
static bool holds_off_preemption(const struct gv_cause *piece, const struct gv_turn *slice,
                                 const struct restraint *restraint)
{
    return piece->thread_priority < GV_FIRST_NORMAL_PRIORITY &&
           piece->thread_priority < piece->priority && piece->priority != GV_NO_PRIORITY &&
           slice->from < restraint->wait_from && piece->ns >= LEAST_THROTTLING;
}

static bool left_kernel(struct gv_history *history, const struct gv_task *task,
                        const struct gv_visit *visit)
{
    const struct gv_thread_history *thread = gv_history_thread(history, task);
    for (size_t i = GV_COUNT_UP_TO(&thread->ticks, from, visit->from);
         i < thread->ticks.count && thread->ticks.items[i].from < visit->to; i++)
        if (thread->ticks.items[i].stack->frames[0].location->module->kind != GV_MODULE_KERNEL)
            return true;
    return false;
}

/* A thread that was made nice has asked to wait. */
static bool is_fair_turn(const struct gv_cause *piece)
{
    return piece->priority >= GV_FIRST_NORMAL_PRIORITY &&
           piece->thread_priority >= GV_FIRST_NORMAL_PRIORITY &&
           ((piece->thread_priority > NICE_0 && !piece->chain) ||
            (piece->priority >= piece->thread_priority && piece->ns < LONGEST_TURN));
}

static void explain_slice(struct gv_inquiry *inquiry, const struct gv_visit *visit, uint32_t cpu,
                          const struct gv_turn *slice, struct restraint *restraint)
{
    const struct gv_task *holder = slice->task;
    inquiry->trail->steps++;
    struct gv_cause piece = gv_piece_of(inquiry, visit, GV_CAUSE_CPU, GV_DETAIL_CPU_HELD, cpu);
    uint64_t whole = visit->to - visit->from;
    uint64_t throttled = charge_restraint(inquiry, visit, cpu, slice, restraint, whole);
    piece.ns = whole - throttled;
    piece.ns -= charge_interrupts(inquiry, visit, cpu, piece.ns);
    if (gv_task_is_idle(holder)) {
        piece.ns -= charge_idle_exit(inquiry, visit, cpu, piece.ns);
        piece.kind = piece.ns <= PROMPT ? GV_CAUSE_CPU : GV_CAUSE_UNKNOWN;
        piece.detail = piece.ns <= PROMPT ? GV_DETAIL_CPU_WAKING : GV_DETAIL_CPU_STAYED_IDLE;
        gv_causes_add(&inquiry->causes, piece);
    } else {
        piece.task = holder;
        piece.priority = priority_in(inquiry->history, slice);
        piece.one_cpu = visit->thread->only_cpu == cpu + 1;
        if (is_inversion(visit, &piece)) {
            piece.kind = GV_CAUSE_INVERSION;
            piece.lock = visit->unasked;
        } else if (holds_off_preemption(&piece, slice, restraint)) {
            /* Code outside the kernel cannot do that, so its priority changed unseen. */
            if (left_kernel(inquiry->history, holder, visit))
                piece.priority = GV_NO_PRIORITY;
            else
                piece.detail = GV_DETAIL_PREEMPTION_OFF;
        } else if (is_fair_turn(&piece)) {
            inquiry->trail->shared_ns += piece.ns;
            if (holder->process == visit->task->process ||
                !strcmp(gv_task_comm(holder, UINT64_MAX), gv_task_comm(visit->task, UINT64_MAX)))
                inquiry->trail->shared_with_kin_ns += piece.ns;
        }
        size_t place = gv_causes_add(&inquiry->causes, piece);
        gv_causes_sample(&inquiry->causes, place, holder, visit->from, visit->to);
        gv_causes_look_around(&inquiry->causes, place, visit->from, visit->to);
    }
    gv_add_leg(inquiry, visit,
               (struct gv_leg){.state = GV_THREAD_RUNNABLE,
                               .kind = 2 * throttled > whole ? GV_CAUSE_THROTTLED : piece.kind,
                               .cpu = cpu,
                               .holder = piece.task});
}

static void explain_queue(struct gv_inquiry *inquiry, struct gv_visit visit,
                          const struct gv_stretch *wait, uint32_t number)
{
    const struct gv_cpu_history *cpu = gv_history_cpu(inquiry->history, number);
    uint64_t to = visit.to;
    if (cpu) {
        struct restraint restraint = find_restraint(inquiry, &visit, wait, cpu);
        uint64_t from = visit.from;
        GV_EACH_WITHIN (slice, &cpu->slices.list, from, to) {
            gv_explain_unknown(inquiry, visit, slice->from, NULL);
            visit.from = GV_MAX(visit.from, slice->from);
            visit.to = GV_MIN(to, slice->to);
            explain_slice(inquiry, &visit, number, slice, &restraint);
            visit.from = visit.to;
        }
    }
    gv_explain_unknown(inquiry, visit, to, NULL);
}

/* It waits on the CPU where it last ran until it is moved. With no move seen, it waited where it
 * was preempted, or else where it next ran. */
void gv_explain_waiting(struct gv_inquiry *inquiry, struct gv_visit visit,
                        const struct gv_stretch *wait)
{
    const struct gv_thread_history *thread = visit.thread;
    const struct gv_changes *moves = &thread->migrations;
    size_t next = GV_COUNT_UP_TO(&moves->list, from, wait->from - 1);
    bool moved = next < moves->list.count && moves->list.items[next].from <= wait->to;
    bool preempted = wait > thread->stretches.items && wait[-1].state == GV_THREAD_RUNNING;
    bool ran = wait < &GV_LAST(&thread->stretches) && wait[1].state == GV_THREAD_RUNNING;
    uint32_t cpu = ran && !moved && !preempted ? wait[1].cpu : wait->cpu;
    uint64_t to = visit.to;
    for (; next < moves->list.count && moves->list.items[next].from < to; next++) {
        const struct gv_change *move = &moves->list.items[next];
        if (move->from > visit.from && (preempted || move->from > wait->from + PLACEMENT)) {
            visit.to = move->from;
            explain_queue(inquiry, visit, wait, cpu);
            visit.from = move->from;
        }
        cpu = (uint32_t)move->value;
    }
    visit.to = to;
    explain_queue(inquiry, visit, wait, cpu);
}

/* The longest part of the visit in which the CPU took no interrupt. */
static struct gv_turn longest_calm(const struct gv_cpu_history *cpu, const struct gv_visit *visit)
{
    struct gv_turn longest = {0};
    uint64_t from = visit->from;
    GV_EACH_WITHIN (turn, &cpu->interrupts.list, visit->from, visit->to) {
        if (turn->from > from + (longest.to - longest.from))
            longest = (struct gv_turn){.from = from, .to = turn->from};
        from = turn->to;
    }
    return visit->to > from + (longest.to - longest.from)
               ? (struct gv_turn){.from = from, .to = visit->to}
               : longest;
}

/*
 * Whoever ran then had interrupts off. The profiling timer was overdue too, so its next sample is
 * where they came on again. If that is not in the kernel, the whole CPU had stood still.
 */
static uint64_t charge_irqs_off(struct gv_inquiry *inquiry, const struct gv_visit *visit,
                                uint32_t number, uint64_t left)
{
    const struct gv_cpu_history *cpu = gv_history_cpu(inquiry->history, number);
    struct gv_turn calm = cpu ? longest_calm(cpu, visit) : (struct gv_turn){0};
    if (left < PROMPT || 2 * (calm.to - calm.from) < left)
        return 0;
    const struct gv_task *task = NULL;
    GV_EACH_WITHIN (slice, &cpu->slices.list, calm.from, calm.to)
        if (2 * GV_OVERLAP(slice, calm.from, calm.to) > calm.to - calm.from)
            task = slice->task;
    const struct gv_thread_history *thread = gv_history_thread(inquiry->history, task);
    if (!thread)
        return 0;
    size_t next = GV_COUNT_UP_TO(&thread->ticks, from, (calm.from + calm.to) / 2);
    const struct gv_tick *tick = next < thread->ticks.count ? &thread->ticks.items[next] : NULL;
    const struct gv_stack *stack =
        tick && tick->from < calm.to + SAMPLE_FOLLOWS ? tick->stack : NULL;
    if (stack && stack->frames[0].location->module->kind != GV_MODULE_KERNEL)
        return 0;
    struct gv_cause piece = gv_piece_of(inquiry, visit, GV_CAUSE_TIMER, GV_DETAIL_IRQS_OFF, number);
    piece.inferred = true;
    piece.task = task;
    piece.priority = gv_history_priority(inquiry->history, task, calm.from);
    piece.stack = stack;
    return gv_add_piece(inquiry, piece, GV_MIN(left, calm.to - calm.from));
}

void gv_explain_late_timer(struct gv_inquiry *inquiry, const struct gv_visit *visit, uint32_t cpu)
{
    uint64_t late = visit->to - visit->from;
    if (!late)
        return;
    late -= charge_interrupts(inquiry, visit, cpu, late);
    late -= charge_idle_exit(inquiry, visit, cpu, late);
    late -= charge_irqs_off(inquiry, visit, cpu, late);
    gv_add_piece(inquiry, gv_piece_of(inquiry, visit, GV_CAUSE_TIMER, GV_DETAIL_TIMER_LATE, cpu),
                 late);
}
