#include "tools/analysis/stat.h"

#include <fnmatch.h>

#include "common/clock.h"
#include "protocol/generic_events.h"

/* The board's timer may fire this much early. */
#define EARLINESS (10 * GV_MILLISECOND)

static bool is_at_switch(const struct gv_event_type *type)
{
    return type->role == GV_ROLE_COUNTERS && type->message->parts & GV_PART_IDS;
}

static bool is_root(const Gv__Attrs *attrs, int32_t pid)
{
    for (size_t i = 0; i < attrs->n_pids; i++)
        if (attrs->pids[i] == pid)
            return true;
    return false;
}

/* Whether --pid says no more than the board was told. */
static bool selects_the_scope(const struct gv_selection *selection, const Gv__Attrs *attrs)
{
    GV_EACH (pid, &selection->pids)
        if (!is_root(attrs, *pid))
            return false;
    return !selection->pids.count || selection->pids.count >= attrs->n_pids;
}

static void on_gap(void *context, const struct gv_gap *gap);
static void on_event(void *context, const struct gv_event *event);

static bool charges(const struct gv_stat *stat)
{
    return stat->options.per_thread || stat->by_scope || stat->by_selection;
}

int gv_stat_init(struct gv_stat *stat, struct gv_query *query, struct gv_stat_options options,
                 struct gv_error *error)
{
    struct gv_model *model = query->model;
    const struct gv_selection *selection = query->selection;
    uint64_t from = GV_MAX(selection->from, model->start_time);
    *stat = (struct gv_stat){model,
                             selection,
                             options,
                             model->attrs->n_counters,
                             {from, from},
                             from,
                             .due = from + options.interval};
    GV_EACH (type, &model->types) {
        stat->at_switch |= is_at_switch(type);
        stat->has_timer |= type->role == GV_ROLE_TIMER;
    }
    stat->by_selection = selection->comms.count || !selects_the_scope(selection, model->attrs);
    stat->by_scope = stat->at_switch && model->attrs->n_pids;
    if (!stat->count) {
        gv_fail(error, "the capture has no counters");
        return gv_cure(error,
                       "record them, as with -e task-clock,page-faults; or give stat a TARGET");
    }
    if (stat->at_switch || (!options.per_thread && !stat->by_selection)) {
        /* A count is the difference to the reading before. Whose it is can depend on any earlier
         * event. */
        gv_query_subscribe(query,
                           &(struct gv_handlers){.event = on_event,
                                                 .gap = on_gap,
                                                 .look_back = 1U << GV_ROLE_COUNTERS,
                                                 .from_start = charges(stat)},
                           stat);
        return 0;
    }
    gv_fail(error, "the capture's counters were not charged to threads, which %s needs",
            options.per_thread       ? "--per-thread"
            : selection->comms.count ? "--comm"
                                     : "--pid");
    return gv_cure(error, "record with --read-at-switch");
}

/* Chooses the counters of that name, or of its alias. Returns whether there are any. */
static bool choose_matches(struct gv_stat *stat, const char *name, bool by_alias)
{
    const Gv__Attrs *attrs = stat->model->attrs;
    bool found = false;
    for (size_t i = 0; i < attrs->n_counters; i++) {
        const char *counter = attrs->counters[i]->name;
        bool matches =
            by_alias ? gv_are_aliases(name, counter) : fnmatch(name, counter, FNM_CASEFOLD) == 0;
        found |= matches;
        for (size_t earlier = 0; matches && earlier < stat->count; earlier++)
            matches = stat->chosen[earlier] != i;
        if (matches)
            stat->chosen[stat->count++] = i;
    }
    return found;
}

int gv_stat_choose(struct gv_stat *stat, const struct gv_event_options *events,
                   struct gv_error *error)
{
    const Gv__Attrs *attrs = stat->model->attrs;
    if (!events->specs.count)
        return 0;
    stat->chosen = gv_arena_alloc(&stat->arena, attrs->n_counters * sizeof(*stat->chosen));
    stat->count = 0;
    GV_EACH (spec, &events->specs) {
        if (choose_matches(stat, spec->name, false) || choose_matches(stat, spec->name, true))
            continue;
        gv_fail(error, "the capture has no counter %s", spec->name);
        bool traced = gv_event_spec_is_tracepoint(spec);
        return gv_cure(error, "record it with -e %s%s; without -e, stat shows those that it has",
                       traced ? spec->head : spec->name, traced ? "/count/" : "");
    }
    return 0;
}

void gv_stat_clear(struct gv_stat *stat)
{
    GV_RELEASE(&stat->cpus);
    GV_RELEASE(&stat->threads);
    gv_map_clear(&stat->by_task);
    gv_arena_clear(&stat->arena);
}

static bool in_scope(const struct gv_stat *stat, const struct gv_task *task)
{
    const Gv__Attrs *attrs = stat->model->attrs;
    for (const struct gv_process *process = task->process; process; process = process->parent) {
        for (size_t i = 0; i < attrs->n_pids; i++) {
            /* The id of any thread names its process. */
            const struct gv_task *root =
                gv_tasks_latest(&stat->model->tasks, attrs->pids[i], false);
            if (process->pid == attrs->pids[i] || (root && root->process == process))
                return true;
        }
    }
    return false;
}

static bool is_wanted(const struct gv_stat *stat, const struct gv_task *task)
{
    return (!stat->by_scope || (task && in_scope(stat, task))) &&
           (!stat->by_selection || (task && gv_selection_has_task(stat->selection, task)));
}

static struct gv_stat_thread *find_thread(struct gv_stat *stat, const struct gv_task *task)
{
    uint64_t key = task ? task->index : UINT64_MAX;
    struct gv_stat_thread *thread = gv_map_get(&stat->by_task, key);
    if (thread)
        return thread;
    thread = gv_arena_zeroed(&stat->arena, sizeof(*thread) + stat->count * sizeof(*thread->cells));
    gv_map_put(&stat->by_task, key, thread);
    GV_PUSH(&stat->threads, thread);
    thread->task = task;
    return thread;
}

static void add_total(struct gv_counter_total *sum, struct gv_counter_total more)
{
    sum->value += more.value;
    sum->enabled += more.enabled;
    sum->running += more.running;
}

/* Adds a reading's news to the CPU, if `counts`, and to `thread`. Returns the time they cover. */
static uint64_t take_totals(struct gv_stat *stat, struct gv_stat_cpu *cpu,
                            const struct gv_sample *sample, bool counts,
                            struct gv_stat_thread *thread)
{
    uint64_t covered = 0;
    size_t first_span = cpu->last_time < stat->reset_time ? GV_STAT_INTERVAL : GV_STAT_TOTAL;
    for (size_t i = 0; i < stat->count; i++) {
        struct gv_stat_cell *cell = &cpu->cells[i];
        struct gv_counter_total now, last = cell->last;
        cell->state = gv_counter_total(sample, stat->chosen ? stat->chosen[i] : i, &now);
        /* So that a result does not depend on any reading before the last that precedes its time.
         */
        cell->has_last &= cell->state == GV_COUNTER_GOOD || sample->time > stat->selection->from;
        if (cell->state != GV_COUNTER_GOOD)
            continue;
        bool follows = cell->has_last && now.value >= last.value && now.enabled >= last.enabled &&
                       now.running >= last.running;
        cell->last = now;
        cell->has_last = true;
        if (!follows)
            continue;
        struct gv_counter_total news = {now.value - last.value, now.enabled - last.enabled,
                                        now.running - last.running};
        covered = GV_MAX(covered, news.enabled);
        for (size_t span = first_span; counts && span < GV_STAT_SPANS; span++) {
            add_total(&cell->sums[span], news);
            if (thread)
                add_total(&thread->cells[i].sums[span], news);
        }
    }
    return covered;
}

static void restart(struct gv_stat *stat, enum gv_stat_span span)
{
    for (size_t i = 0; i < stat->count; i++) {
        GV_EACH (cpu, &stat->cpus)
            if (cpu->cells)
                cpu->cells[i].sums[span] = (struct gv_counter_total){0};
        GV_EACH (thread, &stat->threads)
            (*thread)->cells[i].sums[span] = (struct gv_counter_total){0};
    }
    stat->from[span] = stat->to;
}

void gv_stat_reset(struct gv_stat *stat, uint64_t time)
{
    stat->reset_time = time;
    restart(stat, GV_STAT_TOTAL);
    stat->uncharged_ns = 0;
}

static uint64_t earliest_end(const struct gv_stat *stat)
{
    return stat->due - GV_MIN(stat->options.interval / 4, EARLINESS);
}

static void end_interval(struct gv_stat *stat)
{
    uint64_t length = stat->options.interval;
    stat->options.take_interval(stat->options.context, stat);
    restart(stat, GV_STAT_INTERVAL);
    if (stat->to >= earliest_end(stat))
        stat->due += ((stat->to - earliest_end(stat)) / length + 1) * length;
    stat->pending = false;
    GV_EACH (cpu, &stat->cpus) {
        cpu->expected = cpu->done;
        cpu->done = false;
    }
}

static bool all_done(const struct gv_stat *stat)
{
    GV_EACH (cpu, &stat->cpus)
        if (cpu->expected && !cpu->done)
            return false;
    return true;
}

/* Switches may have gone unseen in a gap, so the readings around one are nobody's. */
static void on_gap(void *context, const struct gv_gap *gap)
{
    struct gv_stat *stat = context;
    if (gap->reason != GV__GAP__REASON__LOST && gap->reason != GV__GAP__REASON__DROPPED &&
        gap->reason != GV__GAP__REASON__DAMAGED)
        return;
    GV_EXTEND(&stat->cpus, stat->model->cpus.count);
    for (size_t number = 0; number < stat->cpus.count; number++) {
        struct gv_stat_cpu *cpu = &stat->cpus.items[number];
        if (gap->cpu >= 0 && (size_t)gap->cpu != number)
            continue;
        cpu->blind_from = cpu->blind_from ?: gap->from;
        cpu->blind_to = GV_MAX(cpu->blind_to, gap->to == GV_STILL_OPEN ? gap->from : gap->to);
    }
}

static struct gv_task *who_ran(struct gv_stat *stat, struct gv_stat_cpu *cpu,
                               const struct gv_event *event)
{
    if (cpu->blind_from && event->time > cpu->blind_from) {
        if (event->time >= cpu->blind_to)
            cpu->blind_from = 0;
        return cpu->running = NULL;
    }
    if (is_at_switch(event->type)) {
        if (cpu->running == event->task)
            cpu->running = NULL;
        return event->sample->tid >= 0 ? event->task : NULL;
    }
    /* No switch and no tick of the timer has told of anyone. */
    if (!cpu->running && stat->has_timer)
        return gv_model_raw_task(stat->model, 0, event->time);
    return gv_task_real(cpu->running, event->time);
}

static void take_reading(struct gv_stat *stat, struct gv_stat_cpu *cpu,
                         const struct gv_event *event)
{
    bool periodic = !is_at_switch(event->type);
    bool within = cpu->last_time && event->time > stat->selection->from;
    if (periodic && cpu->done)
        end_interval(stat); /* a CPU has gone, and will give no reading */
    const struct gv_task *task = charges(stat) ? who_ran(stat, cpu, event) : NULL;
    bool counts = within && is_wanted(stat, task);
    uint64_t covered =
        take_totals(stat, cpu, event->sample, counts,
                    counts && stat->options.per_thread ? find_thread(stat, task) : NULL);
    if (within && charges(stat) && !task)
        stat->uncharged_ns += covered;
    if (periodic && !covered)
        cpu->running = NULL; /* in a pause */
    bool is_baseline = cpu->last_time < stat->reset_time;
    cpu->last_time = GV_MAX(event->time, 1);
    cpu->expected = true;
    if (!within) {
        if (event->time <= stat->selection->from && event->time > stat->model->start_time)
            stat->reading_before = GV_MAX(stat->reading_before, event->time);
        return;
    }
    /* The first counts began at the reading before the selected time, and so does their rate. */
    if (stat->reading_before && stat->to == stat->from[GV_STAT_TOTAL] && !stat->reset_time)
        stat->from[GV_STAT_TOTAL] = stat->from[GV_STAT_INTERVAL] = stat->reading_before;
    stat->to = GV_MAX(stat->to, event->time);
    if (is_baseline)
        stat->from[GV_STAT_TOTAL] = stat->to;
    stat->pending = true;
    cpu->done |= periodic && stat->options.interval && event->time >= earliest_end(stat);
    if (cpu->done && all_done(stat))
        end_interval(stat);
}

static void on_event(void *context, const struct gv_event *event)
{
    struct gv_stat *stat = context;
    if (event->cpu == GV_NO_CPU || event->time >= stat->selection->to ||
        !gv_selection_has_cpu(stat->selection, event->cpu))
        return;
    GV_EXTEND(&stat->cpus, stat->model->cpus.count);
    struct gv_stat_cpu *cpu = &stat->cpus.items[event->cpu];
    if (event->is_switch)
        cpu->running = event->next;
    else if (event->type->role == GV_ROLE_TIMER)
        cpu->running = event->task;
    if (event->role != GV_ROLE_COUNTERS)
        return;
    if (!cpu->cells)
        cpu->cells = gv_arena_zeroed(&stat->arena, stat->count * sizeof(*cpu->cells));
    take_reading(stat, cpu, event);
}

void gv_stat_finish(struct gv_stat *stat)
{
    if (stat->options.interval && stat->pending)
        end_interval(stat);
}
