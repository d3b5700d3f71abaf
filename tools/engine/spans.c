#include "tools/engine/spans.h"

#include "common/clock.h"
#include "common/memory.h"

/* Bounds what a program that never ends its spans can cost. */
#define MAX_OPEN 4096
/* A marker that missed its round comes later, so a dead thread's end is awaited this long. */
#define LATE_MARKER GV_SECOND

void gv_spans_clear(struct gv_spans *spans)
{
    GV_EACH (open, &spans->open)
        free((char *)open->span.name);
    GV_RELEASE(&spans->open);
    GV_RELEASE(&spans->breaks);
}

static bool died_before(const struct gv_span *span, uint64_t time)
{
    return !span->shared && span->task && span->task->exit && span->task->exit < time;
}

struct gv_span gv_span_so_far(const struct gv_span *open, uint64_t time)
{
    struct gv_span span = *open;
    bool died = died_before(open, time);
    span.end = died ? GV_SPAN_THREAD_DIED : GV_SPAN_STILL_OPEN;
    span.to = GV_MAX(died ? span.task->exit : time, span.from);
    return span;
}

static void tell(struct gv_spans *spans, size_t index, uint64_t to, enum gv_span_end end)
{
    struct gv_open_span *open = &spans->open.items[index];
    struct gv_span span = gv_span_so_far(&open->span, to);
    memmove(open, open + 1, (--spans->open.count - index) * sizeof(*open));
    if (end == GV_SPAN_ENDED)
        span.to = GV_MAX(to, span.from);
    if (end != GV_SPAN_STILL_OPEN)
        span.end = end;
    GV_PUBLISH(&spans->to->spans, &span);
    free((char *)span.name);
}

static void tell_all(struct gv_spans *spans, uint64_t time, enum gv_span_end end)
{
    while (spans->open.count)
        tell(spans, spans->open.count - 1, time, end);
}

void gv_spans_add_gap(struct gv_spans *spans, const struct gv_gap *gap)
{
    if (gv_gap_hides_markers(gap))
        GV_PUSH(&spans->breaks, gap->from);
}

static void pass_gaps(struct gv_spans *spans, uint64_t time)
{
    size_t kept = 0;
    GV_EACH (from, &spans->breaks) {
        if (*from < time)
            tell_all(spans, *from, GV_SPAN_END_LOST);
        else
            spans->breaks.items[kept++] = *from;
    }
    spans->breaks.count = kept;
}

static bool same_owner(const struct gv_open_span *a, const struct gv_open_span *b)
{
    return a->span.shared == b->span.shared &&
           (a->span.shared || (a->pid == b->pid && a->thread == b->thread));
}

static void end(struct gv_spans *spans, const struct gv_open_span *ending)
{
    size_t count = spans->open.count;
    for (size_t i = 0; i < count; i++) {
        size_t index = ending->span.shared ? i : count - 1 - i;
        struct gv_open_span *open = &spans->open.items[index];
        /* A thread that was given a dead one's id does not end that one's spans. */
        bool stale =
            open->span.task != ending->span.task && died_before(&open->span, ending->span.to);
        if (same_owner(open, ending) && !stale && !strcmp(open->span.name, ending->span.name)) {
            open->span.ender = ending->span.task;
            tell(spans, index, ending->span.to, GV_SPAN_ENDED);
            return;
        }
    }
    GV_PUBLISH(&spans->to->spans, &ending->span);
}

/* A loss of nobody in particular has pid 0. */
static void lose(struct gv_spans *spans, int32_t pid, uint64_t time)
{
    for (size_t i = spans->open.count; i--;)
        if (!pid || spans->open.items[i].pid == pid || spans->open.items[i].span.shared)
            tell(spans, i, time, GV_SPAN_END_LOST);
}

static void sweep(struct gv_spans *spans, uint64_t time)
{
    spans->next_sweep = time + LATE_MARKER;
    pass_gaps(spans, time);
    for (size_t i = spans->open.count; i--;)
        if (died_before(&spans->open.items[i].span, time - GV_MIN(time, LATE_MARKER)))
            tell(spans, i, time, GV_SPAN_STILL_OPEN);
}

/* Takes the span's name over. */
static void begin(struct gv_spans *spans, struct gv_open_span next)
{
    if (spans->open.count == MAX_OPEN)
        tell(spans, 0, next.span.from, GV_SPAN_STILL_OPEN);
    GV_EACH (open, &spans->open)
        next.span.depth += same_owner(open, &next);
    GV_PUSH(&spans->open, next);
}

void gv_spans_begin(struct gv_spans *spans, const struct gv_model *model)
{
    if (spans->begun || !model->epochs.count)
        return;
    spans->begun = true;
    GV_EACH (earlier, &model->earlier_spans) {
        const Gv__OpenSpan *message = earlier->message;
        const char *name = message->name.len ? (const char *)message->name.data : "";
        uint64_t from = GV_MAX(message->time, model->start_time);
        struct gv_span span = {.name = gv_must_exist(strndup(name, message->name.len)),
                               .task = earlier->task,
                               .from = from,
                               .to = from,
                               .shared = message->shared,
                               .has_begin = true,
                               .began_before = message->time <= model->start_time};
        begin(spans,
              (struct gv_open_span){.span = span, .pid = message->pid, .thread = message->thread});
    }
}

void gv_spans_add(struct gv_spans *spans, const struct gv_event *event)
{
    struct gv_marker marker;
    if (spans->open.count && event->time >= spans->next_sweep)
        sweep(spans, event->time);
    if (!gv_event_marker(event, &marker) || marker.kind == GV_MARKER_INSTANT ||
        marker.kind == GV_MARKER_VALUE)
        return;
    pass_gaps(spans, event->time);
    if (marker.kind == GV_MARKER_LOST) {
        lose(spans, event->sample->pid, marker.time);
        return;
    }
    char *name = gv_must_exist(strndup((const char *)marker.text.data, marker.text.size));
    bool begins = marker.kind == GV_MARKER_BEGIN || marker.kind == GV_MARKER_SHARED_BEGIN;
    struct gv_open_span next = {
        {.name = name,
         .task = event->task,
         .from = marker.time,
         .to = marker.time,
         .shared = marker.kind >= GV_MARKER_SHARED_BEGIN,
         .has_begin = begins},
        event->sample->pid,
        marker.thread,
    };
    if (begins) {
        begin(spans, next);
        return;
    }
    end(spans, &next);
    free(name);
}

void gv_spans_flush(struct gv_spans *spans, uint64_t time)
{
    pass_gaps(spans, time);
    tell_all(spans, time, GV_SPAN_STILL_OPEN);
}
