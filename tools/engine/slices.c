#include "tools/engine/slices.h"

/* A busy CPU is sure to be sampled within this many periods of the timer. */
#define SILENT_PERIODS 4

void gv_slicer_clear(struct gv_slicer *slicer)
{
    GV_EACH (cpu, &slicer->cpus)
        GV_RELEASE(&cpu->gaps);
    GV_RELEASE(&slicer->cpus);
    GV_RELEASE(&slicer->board_gaps);
}

static void queue_gap(struct gv_slicer_cpu *cpu, const struct gv_gap *gap)
{
    if (gap->to <= cpu->since)
        return;
    GV_PUSH(&cpu->gaps, gap);
    size_t at = cpu->gaps.count - 1;
    for (; at && cpu->gaps.items[at - 1]->from > gap->from; at--)
        cpu->gaps.items[at] = cpu->gaps.items[at - 1];
    cpu->gaps.items[at] = gap;
}

static void add_new_cpus(struct gv_slicer *slicer)
{
    while (slicer->cpus.count < slicer->model->cpus.count) {
        GV_PUSH(&slicer->cpus, (struct gv_slicer_cpu){.since = slicer->from});
        GV_EACH (gap, &slicer->board_gaps)
            queue_gap(&GV_LAST(&slicer->cpus), *gap);
    }
}

void gv_slicer_add_gap(struct gv_slicer *slicer, const struct gv_gap *gap)
{
    if (!gv_gap_hides_switches(gap, slicer->model))
        return;
    add_new_cpus(slicer);
    if (gap->cpu >= 0) {
        queue_gap(&slicer->cpus.items[gap->cpu], gap);
        return;
    }
    GV_PUSH(&slicer->board_gaps, gap);
    GV_EACH (cpu, &slicer->cpus)
        queue_gap(cpu, gap);
}

/* `slice` says whose the time up to `to` was. */
static inline void tell(struct gv_slicer *slicer, uint32_t number, uint64_t to,
                        struct gv_slice slice)
{
    struct gv_slicer_cpu *cpu = &slicer->cpus.items[number];
    if (to <= cpu->since)
        return;
    slice.cpu = number;
    slice.from = cpu->since;
    slice.to = to;
    slicer->take(slicer->context, &slice);
    cpu->since = to;
}

static struct gv_task *seen_by_epoch(const struct gv_slicer *slicer, uint32_t number, uint64_t from,
                                     uint64_t to)
{
    const struct gv_epoch *epochs = slicer->model->epochs.items;
    size_t low = 0, count = slicer->model->epochs.count;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (epochs[middle].time < from)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && epochs[low].time < to; low++)
        for (size_t i = 0; i < epochs[low].running_count; i++)
            if (epochs[low].running[i].cpu == number)
                return gv_model_raw_task(slicer->model, epochs[low].running[i].tid,
                                         epochs[low].time);
    return NULL;
}

/* Tells a stretch that no switch of its own task ends. */
static void tell_unended(struct gv_slicer *slicer, uint32_t number, uint64_t to)
{
    struct gv_slicer_cpu *cpu = &slicer->cpus.items[number];
    struct gv_model *model = slicer->model;
    if (to <= cpu->since)
        return;
    struct gv_task *task = gv_model_has_switches(model) ? gv_task_real(cpu->task, to) : NULL;
    if (!task && !cpu->switched_in && gv_model_has_switches(model)) {
        task = seen_by_epoch(slicer, number, cpu->since, to);
        if (!task && model->timer_period &&
            (to - cpu->since) / SILENT_PERIODS >= model->timer_period)
            task = gv_model_raw_task(model, 0, to);
    }
    /* Events that follow a command are gone before its last switch. */
    if (task && task->exit && task->exit < to && model->attrs->command_only) {
        tell(slicer, number, task->exit, (struct gv_slice){.task = task});
        task = NULL;
    }
    tell(slicer, number, to, (struct gv_slice){.task = task});
    cpu->task = task;
}

/* Tells the gaps that begin before `time`, and what lies before each. */
static void pass_gaps(struct gv_slicer *slicer, uint32_t number, uint64_t time)
{
    struct gv_slicer_cpu *cpu = &slicer->cpus.items[number];
    size_t passed = 0;
    for (; passed < cpu->gaps.count && cpu->gaps.items[passed]->from < time; passed++) {
        const struct gv_gap *gap = cpu->gaps.items[passed];
        if (gap->to <= cpu->since)
            continue;
        tell_unended(slicer, number, gap->from);
        tell(slicer, number, GV_MIN(gap->to, time), (struct gv_slice){.gap = gap});
        cpu->task = NULL;
        cpu->switched_in = false;
        if (gap->to > time)
            break;
    }
    cpu->gaps.count -= passed;
    if (passed)
        memmove(cpu->gaps.items, cpu->gaps.items + passed,
                cpu->gaps.count * GV_ITEM_SIZE(&cpu->gaps));
}

/*
 * A tick in someone else shows a missed switch early, and ends the time that is in doubt. A PMU's
 * sample does not, since it can interrupt the switch itself.
 */
static void take_sighting(struct gv_slicer *slicer, const struct gv_event *event, uint64_t time)
{
    struct gv_slicer_cpu *cpu = &slicer->cpus.items[event->cpu];
    if (!cpu->task && !cpu->switched_in) {
        cpu->task = event->task;
    } else if (event->type->role == GV_ROLE_TIMER && cpu->task && cpu->switched_in &&
               gv_task_real(cpu->task, event->time) != event->task) {
        tell(slicer, event->cpu, time, (struct gv_slice){.broken = true});
        cpu->task = event->task;
    }
}

void gv_slicer_add(struct gv_slicer *slicer, const struct gv_event *event)
{
    if (event->cpu == GV_NO_CPU)
        return;
    if (GV_UNLIKELY(event->cpu >= slicer->cpus.count))
        add_new_cpus(slicer);
    struct gv_slicer_cpu *cpu = &slicer->cpus.items[event->cpu];
    /* Groups are disabled one by one, so a few events come after the end. */
    uint64_t time = GV_MIN(event->time, slicer->model->end_time);
    if (GV_UNLIKELY(cpu->gaps.count))
        pass_gaps(slicer, event->cpu, time);
    if (!event->is_switch) {
        if (event->type->drives_sampling && event->task)
            take_sighting(slicer, event, time);
        return;
    }
    if (GV_LIKELY(event->task &&
                  (!cpu->switched_in || gv_task_real(cpu->task, event->time) == event->task)))
        tell(slicer, event->cpu, time, (struct gv_slice){.task = event->task});
    else if (!event->task && cpu->task)
        tell_unended(slicer, event->cpu, time);
    else
        tell(slicer, event->cpu, time, (struct gv_slice){.broken = event->task && cpu->task});
    cpu->task = event->next;
    cpu->switched_in = true;
}

void gv_slicer_flush(struct gv_slicer *slicer, uint64_t time)
{
    add_new_cpus(slicer);
    for (uint32_t number = 0; number < slicer->cpus.count; number++) {
        if (!slicer->model->cpus.items[number].exists)
            continue;
        pass_gaps(slicer, number, time);
        tell_unended(slicer, number, time);
    }
}
