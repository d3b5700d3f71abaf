#include "tools/analysis/digest.h"

#include <math.h>
#include <xxhash.h>

#include "common/memory.h"
#include "tools/analysis/span_table.h"

#define MOST_SPAN_NAMES 1024

struct gv_digest_task {
    const char *comm;
    struct gv_digest_thread *thread; /* of that name */
};

uint64_t gv_name_key(const char *name)
{
    return XXH3_64bits(name, strlen(name));
}

static struct gv_digest_thread *find_named(struct gv_digest *digest, struct gv_map *map,
                                           const char *name)
{
    struct gv_digest_thread *thread = gv_map_get(map, gv_name_key(name));
    if (thread)
        return thread;
    thread = gv_arena_zeroed(&digest->arena, sizeof(*thread));
    thread->name = gv_arena_string(&digest->arena, name);
    gv_map_put(map, gv_name_key(name), thread);
    return thread;
}

/* NULL for a task that is not compared. */
static struct gv_digest_thread *thread_of(struct gv_digest *digest, const struct gv_task *task,
                                          uint64_t time)
{
    if (!task || gv_task_is_idle(task) || !gv_selection_has_task(digest->selection, task))
        return NULL;
    GV_EXTEND(&digest->tasks, (size_t)task->index + 1);
    struct gv_digest_task *known = &digest->tasks.items[task->index];
    const char *comm = gv_task_comm(task, time);
    if (known->comm != comm)
        *known =
            (struct gv_digest_task){comm, find_named(digest, &digest->threads, *comm ? comm : "?")};
    return known->thread;
}

static void count_on(struct gv_digest_tally *tally, uint32_t cpu, uint64_t amount)
{
    GV_EXTEND(&tally->by_cpu, (size_t)cpu + 1);
    tally->by_cpu.items[cpu] += amount;
}

static void take_slice(void *context, const struct gv_slice *slice)
{
    struct gv_digest *digest = context;
    uint64_t from = GV_MAX(slice->from, digest->from);
    uint64_t to = GV_MIN(slice->to, digest->selection->to);
    /* Nothing happens on an offline CPU, so nothing is missed there. */
    if (from >= to || !gv_selection_has_cpu(digest->selection, slice->cpu) ||
        (slice->gap && slice->gap->reason != GV__GAP__REASON__OFFLINE))
        return;
    GV_EXTEND(&digest->seen, (size_t)slice->cpu + 1);
    gv_series_spread(&digest->seen.items[slice->cpu], from - digest->from, to - digest->from);
    struct gv_digest_thread *thread = thread_of(digest, slice->task, slice->to);
    if (!thread)
        return;
    gv_series_spread(&thread->run_ns.series, from - digest->from, to - digest->from);
    count_on(&thread->run_ns, slice->cpu, to - from);
}

static void fit_latencies(struct gv_digest_thread *thread, uint64_t length)
{
    struct gv_histogram *blocks = thread->latencies;
    for (; gv_block_at(length - 1, thread->mergers) >= GV_COARSE_BLOCKS; thread->mergers++) {
        for (size_t i = 1; i < GV_COARSE_BLOCKS; i++) {
            gv_histogram_merge(&blocks[i / 2], &blocks[i]);
            gv_histogram_clear(&blocks[i]);
            blocks[i] = (struct gv_histogram){0};
        }
    }
}

static void take_wait(void *context, const struct gv_wait *wait)
{
    struct gv_digest *digest = context;
    if (wait->preempted || wait->to <= digest->from ||
        !gv_selection_has_cpu(digest->selection, wait->cpu))
        return;
    struct gv_digest_thread *thread = thread_of(digest, wait->task, wait->to);
    if (!thread)
        return;
    uint64_t offset = wait->to - 1 - digest->from;
    fit_latencies(thread, offset + 1);
    gv_histogram_add_wait(&thread->latencies[gv_block_at(offset, thread->mergers)], wait);
}

static void take_span(void *context, const struct gv_span *span)
{
    struct gv_digest *digest = context;
    bool unfinished = gv_span_is_unfinished(span);
    if (!span->has_begin || (span->end != GV_SPAN_ENDED && !unfinished) ||
        !gv_selection_has_span(digest->selection, span))
        return;
    bool fits = digest->spans.count < MOST_SPAN_NAMES ||
                gv_map_get(&digest->spans, gv_name_key(span->name));
    struct gv_digest_thread *named =
        find_named(digest, &digest->spans, fits ? span->name : "(other spans)");
    uint64_t offset = GV_MAX(span->from, digest->from) - digest->from;
    fit_latencies(named, offset + 1);
    (unfinished ? gv_histogram_add_unfinished : gv_histogram_add)(
        &named->latencies[gv_block_at(offset, named->mergers)], span->to - span->from);
}

static void clear_named(struct gv_map *map)
{
    size_t position = 0;
    for (struct gv_digest_thread *thread; (thread = gv_map_next(map, &position));) {
        GV_RELEASE(&thread->run_ns.by_cpu);
        GV_RELEASE(&thread->switches.by_cpu);
        gv_histogram_clear(&thread->latency);
        for (size_t i = 0; i < GV_COARSE_BLOCKS; i++)
            gv_histogram_clear(&thread->latencies[i]);
    }
    gv_map_clear(map);
}

void gv_digest_clear(struct gv_digest *digest)
{
    clear_named(&digest->threads);
    clear_named(&digest->spans);
    GV_RELEASE(&digest->tasks);
    GV_RELEASE(&digest->seen);
    GV_RELEASE(&digest->stacks);
    free(digest->counters);
    gv_stat_clear(&digest->stat);
    gv_profile_clear(&digest->profile);
    gv_arena_clear(&digest->arena);
}

/* Puts what the counters have gained into the block of their last reading. */
static void take_counts(struct gv_digest *digest)
{
    const struct gv_stat *stat = &digest->stat;
    for (size_t i = 0; i < stat->count && stat->to > digest->counted_to; i++) {
        struct gv_digest_counter *counter = &digest->counters[i];
        uint64_t value = gv_stat_of_cpu(stat, GV_STAT_TOTAL, GV_NO_CPU, i).value;
        /* A value that is scaled for multiplexing can shrink. */
        value = GV_MAX(value, counter->value);
        uint64_t offset = stat->to - 1 - digest->from;
        gv_series_add(&counter->counts, offset, value - counter->value);
        gv_series_add(&counter->times, offset, stat->to - digest->counted_to);
        counter->value = value;
    }
    digest->counted_to = stat->to;
}

static void before_event(void *context, const struct gv_event *event)
{
    struct gv_digest *digest = context;
    if (!digest->has_counters || event->role != GV_ROLE_COUNTERS || event->time <= digest->stat.to)
        return;
    unsigned mergers = digest->counters->counts.mergers;
    if (gv_block_at(event->time - digest->from, mergers) !=
        gv_block_at(digest->stat.to - digest->from, mergers))
        take_counts(digest);
}

static void add_to_profile(struct gv_digest *digest, const struct gv_event *event)
{
    struct gv_profile *profile = &digest->profile;
    uint64_t before = profile->total.samples;
    gv_profile_add(profile, event);
    if (profile->total.samples == before)
        return;
    uint64_t offset = GV_MAX(event->time, digest->from) - digest->from;
    if (profile->latest == digest->stacks.count) {
        GV_PUSH(&digest->stacks, (struct gv_digest_stack){offset});
        return;
    }
    struct gv_digest_stack *stack = &digest->stacks.items[profile->latest];
    if (!stack->others)
        stack->others = gv_arena_zeroed(&digest->arena, sizeof(*stack->others));
    gv_series_add(stack->others, offset, 1);
}

static void on_event(void *context, const struct gv_event *event)
{
    struct gv_digest *digest = context;
    /* Groups are disabled one by one, so a few events come after the end. */
    if (digest->model->end && event->time >= digest->model->end_time)
        return;
    if (digest->has_profile)
        add_to_profile(digest, event);
    if (!event->is_switch || event->cpu == GV_NO_CPU || event->time < digest->from ||
        !gv_selection_covers(digest->selection, event))
        return;
    struct gv_digest_thread *thread = thread_of(digest, event->task, event->time);
    if (thread) {
        gv_series_add(&thread->switches.series, event->time - digest->from, 1);
        count_on(&thread->switches, event->cpu, 1);
    }
}

int gv_digest_init(struct gv_digest *digest, struct gv_query *query, struct gv_naming *naming,
                   const char *event, struct gv_error *error)
{
    struct gv_model *model = query->model;
    uint64_t from = GV_MAX(query->selection->from, model->start_time);
    *digest = (struct gv_digest){.model = model,
                                 .selection = query->selection,
                                 .from = from,
                                 .has_wakeups = gv_model_has_wakeups(model),
                                 .counted_to = from};
    gv_query_subscribe(query,
                       &(struct gv_handlers){.before_event = before_event,
                                             .event = on_event,
                                             .slice = take_slice,
                                             .wait = take_wait},
                       digest);
    /* Spans take a read of the whole capture. */
    if (gv_model_may_have_spans(model))
        gv_query_subscribe(query, &(struct gv_handlers){.span = take_span}, digest);
    digest->has_profile = gv_profile_init(&digest->profile, naming, query->selection,
                                          (struct gv_profile_options){event},
                                          event ? error : &(struct gv_error){0}) == 0;
    if (event && !digest->has_profile)
        return -1;
    digest->has_counters =
        model->attrs->n_counters &&
        gv_stat_init(&digest->stat, query, (struct gv_stat_options){0}, &digest->no_counters) == 0;
    if (digest->has_counters)
        digest->counters = gv_zalloc(digest->stat.count, sizeof(*digest->counters));
    return 0;
}

static void finish_named(struct gv_map *map, uint64_t length)
{
    size_t position = 0;
    for (struct gv_digest_thread *thread; (thread = gv_map_next(map, &position));) {
        fit_latencies(thread, length);
        for (size_t i = 0; i < GV_COARSE_BLOCKS; i++)
            gv_histogram_merge(&thread->latency, &thread->latencies[i]);
    }
}

int gv_digest_finish(struct gv_digest *digest, struct gv_error *error)
{
    digest->to = GV_MAX(GV_MIN(digest->selection->to, digest->model->end_time), digest->from);
    if (digest->has_profile)
        gv_profile_finish(&digest->profile);
    if (digest->has_counters)
        take_counts(digest);

    uint64_t length = digest->to - digest->from, cpus = 0;
    GV_EACH (seen, &digest->seen) {
        cpus += gv_series_sum(seen) > 0;
        digest->seen_ns += gv_series_sum(seen);
    }
    digest->seen_ns /= GV_MAX(cpus, 1);
    if (!length || (!cpus && !digest->profile.total.samples)) {
        gv_fail(error, "nothing was seen in what is selected");
        return gv_cure(error, "gavial info shows its times and its gaps; --from +TIME counts from "
                              "the start of each capture");
    }
    /* The samples of a perf.data that follows tasks have no CPU. */
    digest->seen_ns = digest->seen_ns ?: length;
    finish_named(&digest->threads, length);
    finish_named(&digest->spans, length);
    return 0;
}

struct gv_estimate gv_digest_rate(const struct gv_digest *digest,
                                  const struct gv_digest_tally *tally)
{
    struct gv_series parts = tally->series, wholes = {0};
    uint64_t length = digest->to - digest->from, total = gv_series_sum(&parts);
    gv_series_fit(&parts, length, GV_COARSE_BLOCKS);
    /* Each CPU has its own gaps, which matter as far as the thread is at home there. */
    double rate = 0;
    for (size_t cpu = 0; cpu < digest->seen.count; cpu++) {
        struct gv_series seen = digest->seen.items[cpu];
        double here = cpu < tally->by_cpu.count ? (double)tally->by_cpu.items[cpu] : 0;
        double weight = total ? here / (double)total : 1.0 / (double)digest->seen.count;
        gv_series_fit(&seen, length, GV_COARSE_BLOCKS);
        for (size_t i = 0; i < GV_COARSE_BLOCKS; i++)
            wholes.at[i] += (uint64_t)(weight * (double)seen.at[i]);
        rate += gv_series_sum(&seen) ? here / (double)gv_series_sum(&seen) : 0;
    }
    struct gv_estimate estimate = gv_estimate_ratio(&parts, &wholes);
    estimate.value = rate;
    estimate.counting = sqrt((double)total + 1) / (double)digest->seen_ns;
    return estimate;
}

void gv_digest_add_samples(const struct gv_digest *digest, size_t entry, struct gv_series *series)
{
    const struct gv_digest_stack *stack = &digest->stacks.items[entry];
    uint64_t last = digest->to - digest->from - 1;
    gv_series_fit(series, last + 1, GV_FINE_BLOCKS);
    gv_series_add(series, GV_MIN(stack->first, last), 1);
    for (size_t i = 0; stack->others && i < GV_FINE_BLOCKS; i++)
        if (stack->others->at[i])
            gv_series_add(series, GV_MIN(gv_block_start(i, stack->others->mergers), last),
                          stack->others->at[i]);
}
