#include "tools/analysis/slices.h"

/* A busy CPU is sure to be sampled within this many periods of the timer. */
#define SILENT_PERIODS 4

void gv_slicer_clear(struct gv_slicer *slicer)
{
    GV_EACH (cpu, &slicer->cpus)
        GV_RELEASE(&cpu->gaps);
    GV_RELEASE(&slicer->cpus);
}

static bool queue_gap(struct gv_slicer_cpu *cpu, const struct gv_gap *gap)
{
    if (gap->to <= cpu->since)
        return true;
    if (!GV_PUSH(&cpu->gaps, gap))
        return false;
    size_t at = cpu->gaps.count - 1;
    for (; at && cpu->gaps.items[at - 1]->from > gap->from; at--)
        cpu->gaps.items[at] = cpu->gaps.items[at - 1];
    cpu->gaps.items[at] = gap;
    return true;
}

/* Takes in the CPUs and gaps that the model has gained. */
static bool catch_up(struct gv_slicer *slicer)
{
    const struct gv_model *model = slicer->model;
    while (slicer->cpus.count < model->cpus.count) {
        if (!GV_PUSH(&slicer->cpus, (struct gv_slicer_cpu){.since = slicer->from}))
            return false;
        for (size_t i = 0; i < slicer->gaps_seen; i++)
            if (model->gaps.items[i]->cpu < 0 &&
                !queue_gap(&GV_LAST(&slicer->cpus), model->gaps.items[i]))
                return false;
    }
    for (; slicer->gaps_seen < model->gaps.count; slicer->gaps_seen++) {
        const struct gv_gap *gap = model->gaps.items[slicer->gaps_seen];
        if (!gv_gap_hides_switches(gap, model))
            continue;
        size_t end = gap->cpu < 0 ? slicer->cpus.count : (size_t)gap->cpu + 1;
        for (size_t number = (size_t)GV_MAX(gap->cpu, 0); number < end; number++)
            if (!queue_gap(&slicer->cpus.items[number], gap))
                return false;
    }
    return true;
}

static inline void tell(struct gv_slicer *slicer, uint32_t number, uint64_t to,
                        struct gv_task *task, const struct gv_gap *gap)
{
    struct gv_slicer_cpu *cpu = &slicer->cpus.items[number];
    if (to <= cpu->since)
        return;
    slicer->take(slicer->context, &(struct gv_slice){number, cpu->since, to, task, gap});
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
    struct gv_task *task = gv_model_has_switches(model) ? gv_task_real(cpu->task) : NULL;
    if (!task && !cpu->switched_in && gv_model_has_switches(model)) {
        task = seen_by_epoch(slicer, number, cpu->since, to);
        if (!task && model->timer_period &&
            (to - cpu->since) / SILENT_PERIODS >= model->timer_period)
            task = gv_model_raw_task(model, 0, to);
    }
    /* Events that follow a command are gone before its last switch. */
    if (task && task->exit && task->exit < to && model->attrs->command_only) {
        tell(slicer, number, task->exit, task, NULL);
        task = NULL;
    }
    tell(slicer, number, to, task, NULL);
    cpu->task = task;
}

/* Tells the gaps that begin before `time`, and what lies before each. */
static void pass_gaps(struct gv_slicer *slicer, uint32_t number, uint64_t time)
{
    struct gv_slicer_cpu *cpu = &slicer->cpus.items[number];
    size_t passed = 0;
    for (; passed < cpu->gaps.count && cpu->gaps.items[passed]->from < time; passed++) {
        const struct gv_gap *gap = cpu->gaps.items[passed];
        tell_unended(slicer, number, gap->from);
        tell(slicer, number, GV_MIN(gap->to, time), NULL, gap);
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
               gv_task_real(cpu->task) != event->task) {
        slicer->broken_chains++;
        tell(slicer, event->cpu, time, NULL, NULL);
        cpu->task = event->task;
    }
}

bool gv_slicer_add(struct gv_slicer *slicer, const struct gv_event *event)
{
    const struct gv_model *model = slicer->model;
    if (event->cpu == GV_NO_CPU)
        return true;
    if (GV_UNLIKELY(event->cpu >= slicer->cpus.count || slicer->gaps_seen < model->gaps.count) &&
        !catch_up(slicer))
        return false;
    struct gv_slicer_cpu *cpu = &slicer->cpus.items[event->cpu];
    /* Groups are disabled one by one, so a few events come after the end. */
    uint64_t time = GV_MIN(event->time, model->end_time);
    if (GV_UNLIKELY(cpu->gaps.count))
        pass_gaps(slicer, event->cpu, time);
    if (!event->is_switch) {
        if (event->type->drives_sampling && event->task)
            take_sighting(slicer, event, time);
        return true;
    }

    if (GV_LIKELY(event->task && (!cpu->switched_in || gv_task_real(cpu->task) == event->task))) {
        tell(slicer, event->cpu, time, event->task, NULL);
    } else if (!event->task && cpu->task) {
        tell_unended(slicer, event->cpu, time);
    } else {
        slicer->broken_chains += event->task && cpu->task;
        tell(slicer, event->cpu, time, NULL, NULL);
    }
    cpu->task = event->next;
    cpu->switched_in = true;
    return true;
}

bool gv_slicer_flush(struct gv_slicer *slicer, uint64_t time)
{
    if (!catch_up(slicer))
        return false;
    for (uint32_t number = 0; number < slicer->cpus.count; number++) {
        if (!slicer->model->cpus.items[number].exists)
            continue;
        pass_gaps(slicer, number, time);
        tell_unended(slicer, number, time);
    }
    return !slicer->model->tasks.failed;
}
