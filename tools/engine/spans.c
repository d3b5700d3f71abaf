#include "tools/engine/spans.h"

#include "common/clock.h"
#include "common/memory.h"
#include "tools/model/syscall_events.h"

/* Bounds what a program that never ends its spans can cost. */
#define MAX_OPEN 65536
#define LONGEST_RECORD 256
/* A marker that missed its round comes later, so a dead thread's end is awaited this long. */
#define LATE_MARKER GV_SECOND

#define EACH_OPEN(open, spans) GV_EACH_OPEN (struct gv_open_span, open, &(spans)->open)

bool gv_model_may_have_spans(const struct gv_model *model)
{
    const struct gv_event_type *markers = gv_model_type(model, "marker");
    bool has_markers =
        markers && (!model->finished || !model->settled || model->earlier_spans.count ||
                    (markers->index < model->board.accounts.count &&
                     model->board.accounts.items[markers->index].written));
    GV_EACH (type, &model->types)
        has_markers |= gv_type_is_marker(type) && gv_type_has_cpus(type);
    return model->has_probes || has_markers;
}

static void drop(struct gv_spans *spans, struct gv_open_span *open)
{
    gv_pairing_remove(&spans->open, &open->open);
    free(open);
}

void gv_spans_clear(struct gv_spans *spans)
{
    EACH_OPEN(open, spans)
    drop(spans, open);
    gv_pairing_clear(&spans->open);
    GV_RELEASE(&spans->gaps_ahead);
    GV_RELEASE(&spans->gaps_around);
    GV_RELEASE(&spans->totals);
}

static bool died_before(const struct gv_span *span, uint64_t time)
{
    return !span->shared && span->task && span->task->exit && span->task->exit < time;
}

struct gv_span gv_span_so_far(const struct gv_open_span *open, uint64_t time)
{
    struct gv_span span = open->span;
    bool died = died_before(&span, time);
    span.end = died ? GV_SPAN_THREAD_DIED : GV_SPAN_STILL_OPEN;
    span.to = GV_MAX(died ? span.task->exit : time, span.from);
    if (open->open.left) {
        span.end = open->touches_gap ? GV_SPAN_END_LOST : GV_SPAN_LEFT;
        span.to = GV_MAX(open->open.left_at, span.from);
    }
    return span;
}

void gv_spans_add_interval(void *context, const struct gv_interval *interval)
{
    struct gv_spans *spans = context;
    GV_EXTEND(&spans->totals, (size_t)interval->task->index + 1);
    spans->totals.items[interval->task->index].ns[interval->state] += interval->to - interval->from;
}

/* Puts into `state_ns` what the thread's intervals come to, up to the span's begin. */
static void begin_split(const struct gv_spans *spans, struct gv_span *span)
{
    size_t index = span->task->index;
    if (index < spans->totals.count)
        memcpy(span->state_ns, spans->totals.items[index].ns, sizeof(span->state_ns));
    const struct gv_thread_states *thread =
        index < spans->states->threads.count ? &spans->states->threads.items[index] : NULL;
    uint64_t since = GV_MAX(thread ? thread->since : 0, spans->model->start_time);
    if (since < span->from)
        span->state_ns[thread ? thread->state : GV_THREAD_UNKNOWN] += span->from - since;
}

/* The thread runs at both edges, so each other state between them has been told by the end. */
static void end_split(const struct gv_spans *spans, struct gv_span *span)
{
    uint64_t rest = span->to - span->from;
    bool known =
        span->task && !span->shared && gv_model_has_switches(spans->model) &&
        (span->end == GV_SPAN_ENDED ? span->ender == span->task
                                    : span->end != GV_SPAN_END_LOST && span->end != GV_SPAN_LEFT);
    bool any = known && span->task->index < spans->totals.count;
    for (int state = GV_THREAD_STATES; state--;) {
        uint64_t total = any ? spans->totals.items[span->task->index].ns[state] : 0;
        uint64_t gained =
            state == GV_THREAD_RUNNING ? 0 : total - GV_MIN(total, span->state_ns[state]);
        rest -= span->state_ns[state] = GV_MIN(gained, rest);
    }
    span->state_ns[known ? GV_THREAD_RUNNING : GV_THREAD_UNKNOWN] = rest;
}

static void tell(struct gv_spans *spans, struct gv_open_span *open, struct gv_span span)
{
    if (spans->states)
        end_split(spans, &span);
    gv_pairing_remove(&spans->open, &open->open);
    GV_PUBLISH(&spans->to->spans, &span);
    free(open);
}

static void tell_so_far(struct gv_spans *spans, struct gv_open_span *open, uint64_t time)
{
    tell(spans, open, gv_span_so_far(open, time));
}

/* Its end may have been lost at `time`. One that is no marker's can still be matched safely. */
static void cut(struct gv_spans *spans, struct gv_open_span *open, uint64_t time)
{
    open->touches_gap |= !open->open.left;
    gv_pairing_leave(&spans->open, &open->open,
                     died_before(&open->span, time) ? open->span.task->exit : time);
    if (open->span.of_markers)
        tell_so_far(spans, open, time);
}

bool gv_gap_hides_span(const struct gv_gap *gap, const struct gv_model *model,
                       const struct gv_span *span)
{
    if (span->of_markers)
        return gv_gap_hides_markers(gap);
    if (gap->reason == GV__GAP__REASON__TOO_HOT)
        return gv_gap_hides(gap, span->begin.type ?: span->finish.type);
    for (size_t i = 0; i < gap->event_count; i++)
        if (gv_span_rules_use(model->span_rules, gap->events[i]))
            return true;
    return !gap->event_count && gap->reason != GV__GAP__REASON__OFFLINE;
}

void gv_spans_add_gap(struct gv_spans *spans, const struct gv_gap *gap)
{
    if (gv_gap_hides_markers(gap) || spans->model->has_probes)
        GV_PUSH(&spans->gaps_ahead, gap);
}

void gv_spans_pass_gaps(struct gv_spans *spans, uint64_t time)
{
    size_t kept = 0;
    GV_EACH (item, &spans->gaps_ahead) {
        const struct gv_gap *gap = *item;
        if (gap->from >= time) {
            spans->gaps_ahead.items[kept++] = gap;
            continue;
        }
        EACH_OPEN(open, spans)
        if (gv_gap_hides_span(gap, spans->model, &open->span))
            cut(spans, open, gap->from);
        spans->had_gap |= !gap->event_count && gap->reason != GV__GAP__REASON__OFFLINE;
        GV_PUSH(&spans->gaps_around, gap);
    }
    spans->gaps_ahead.count = kept;
    kept = 0;
    GV_EACH (gap, &spans->gaps_around)
        if ((*gap)->to > time)
            spans->gaps_around.items[kept++] = *gap;
    spans->gaps_around.count = kept;
}

/* A loss of nobody in particular has pid 0. */
static void lose_markers(struct gv_spans *spans, int32_t pid, uint64_t time)
{
    EACH_OPEN(open, spans)
    if (gv_type_is_marker(open->span.begin.type) && (!pid || open->pid == pid || open->span.shared))
        cut(spans, open, time);
}

static void sweep(struct gv_spans *spans, uint64_t time)
{
    spans->next_sweep = time + LATE_MARKER;
    gv_spans_pass_gaps(spans, time);
    EACH_OPEN(open, spans)
    if (died_before(&open->span, time - GV_MIN(time, LATE_MARKER)))
        tell_so_far(spans, open, time);
}

/* Copies the span's name and its record. */
static struct gv_open_span *add_open(struct gv_spans *spans, const struct gv_edge *edge,
                                     const struct gv_span *span)
{
    if (spans->open.count == MAX_OPEN)
        tell_so_far(spans, (struct gv_open_span *)gv_pairing_oldest(&spans->open), edge->time);
    size_t size = GV_MIN(span->begin.raw.size, LONGEST_RECORD), name_size = strlen(span->name) + 1;
    struct gv_open_span *open = gv_must_exist(malloc(sizeof(*open) + size + name_size));
    gv_pairing_add(&spans->open, &open->open, edge);
    open->span = *span;
    open->span.begin.raw = (struct gv_bytes){open->copies, size};
    if (size && span->begin.raw.data)
        memcpy(open->copies, span->begin.raw.data, size);
    open->span.name = memcpy(open->copies + size, span->name, name_size);
    open->span.depth = open->open.depth;
    open->span.has_begin = true;
    open->touches_gap = false;
    if (spans->states && span->task)
        begin_split(spans, &open->span);
    return open;
}

void gv_spans_begin(struct gv_spans *spans)
{
    const struct gv_model *model = spans->model;
    const struct gv_event_type *type = gv_model_type(model, "marker");
    if (spans->begun || !model->epochs.count)
        return;
    spans->begun = true;
    for (size_t i = 0; type && i < model->earlier_spans.count; i++) {
        const Gv__OpenSpan *message = model->earlier_spans.items[i].message;
        GV_AUTO(free)
        char *name = gv_strndup(message->name.data, message->name.len);
        struct gv_marker_record record = {.kind = message->identity_case ? GV_MARKER_ID_BEGIN
                                                  : message->shared      ? GV_MARKER_SHARED_BEGIN
                                                                         : GV_MARKER_BEGIN,
                                          .thread = message->thread,
                                          .id = message->id};
        struct gv_edge edge;
        gv_marker_edge(&record, message->pid, message->tid, name, &edge);
        edge.time = GV_MAX(message->time, model->start_time);
        struct gv_open_span *open = add_open(
            spans, &edge,
            &(struct gv_span){.name = name,
                              .task = model->earlier_spans.items[i].task,
                              .from = edge.time,
                              .to = edge.time,
                              .cpu = GV_NO_CPU,
                              .shared = !edge.owner,
                              .of_markers = true,
                              .began_before = message->time <= model->start_time,
                              .begin = {type, {(const uint8_t *)&record, sizeof(record)}}});
        open->pid = message->pid;
        open->thread = message->thread;
    }
}

static void begin(struct gv_spans *spans, const struct gv_edge *edge, const struct gv_span *span)
{
    struct gv_open_span *open = add_open(spans, edge, span);
    struct gv_marker marker;
    open->pid = spans->event->sample->pid;
    open->thread = gv_event_marker(spans->event, &marker) ? marker.thread : 0;
    GV_EACH (gap, &spans->gaps_around)
        if (!span->of_markers && gv_gap_hides_span(*gap, spans->model, span))
            cut(spans, open, edge->time);
}

static void end(struct gv_spans *spans, struct gv_open_span *open, const struct gv_span *ending)
{
    struct gv_span span = open->span;
    if (open->touches_gap) {
        tell_so_far(spans, open, ending->to);
        return;
    }
    span.to = GV_MAX(ending->to, span.from);
    span.ender = ending->task;
    span.finish = ending->finish;
    tell(spans, open, span);
}

static void take_edge(void *context, const struct gv_edge *edge)
{
    struct gv_spans *spans = context;
    const struct gv_event *event = spans->event;
    struct gv_span span = {.name = edge->name,
                           .task = event->task,
                           .from = edge->time,
                           .to = edge->time,
                           .cpu = event->cpu,
                           .shared = !edge->owner,
                           .of_markers = edge->of_marker};
    *(edge->kind == GV_EDGE_BEGIN ? &span.begin : &span.finish) =
        (struct gv_span_record){event->type, event->sample->raw, gv_event_word_size(event)};
    struct gv_pairing_step step = gv_pairing_take(&spans->open, edge);
    struct gv_open_span *ended = (struct gv_open_span *)step.ended;
    /* A thread that was given a dead one's id does not end that one's spans. */
    if (ended && ended->span.task != span.task && died_before(&ended->span, edge->time))
        tell_so_far(spans, GV_TAKE(ended), edge->time);
    struct gv_open_span *stale = (struct gv_open_span *)step.stale;
    if (stale && !died_before(&stale->span, edge->time))
        gv_pairing_leave(&spans->open, &stale->open, stale->span.from);
    if (stale)
        tell_so_far(spans, stale, edge->time);
    if (step.begins) {
        begin(spans, edge, &span);
    } else if (ended) {
        end(spans, ended, &span);
    } else if (edge->kind == GV_EDGE_END) {
        span.end = !span.of_markers && spans->had_gap ? GV_SPAN_END_LOST : GV_SPAN_ENDED;
        GV_PUBLISH(&spans->to->spans, &span);
    }
}

void gv_spans_add(struct gv_spans *spans, const struct gv_event *event)
{
    const struct gv_model *model = spans->model;
    struct gv_marker marker;
    if (spans->open.count && event->time >= spans->next_sweep)
        sweep(spans, event->time);
    /* Events are turned on one by one before the start, and off after the end. */
    if (!gv_span_rules_use(model->span_rules, event->type->index) ||
        (event->cpu != GV_NO_CPU &&
         (event->time < model->start_time || (model->end && event->time > model->end_time))))
        return;
    gv_spans_pass_gaps(spans, event->time);
    if (gv_event_marker(event, &marker) && marker.kind == GV_MARKER_LOST)
        lose_markers(spans, event->sample->pid, marker.time);
    spans->event = event;
    gv_span_rules_apply(model->span_rules, event->sample, take_edge, spans);
}

/* From the newest on, so that each comes before the one around it. */
void gv_spans_flush(struct gv_spans *spans, uint64_t time)
{
    gv_spans_pass_gaps(spans, time);
    while (spans->open.count)
        tell_so_far(spans, (struct gv_open_span *)spans->open.newest, time);
}
