/*
 * Pairs markers into spans. An end closes the innermost open span of its name on its thread; a
 * shared end closes the oldest shared span of its name. No span is paired across markers that were
 * lost, since its true end may be among them: it is told with that end missing. A span that is open
 * when its thread dies or the capture ends is told as unfinished, with its time so far.
 */
#pragma once

#include "tools/model/signals.h"

/* What `to` is the time of. */
enum gv_span_end {
    GV_SPAN_ENDED,
    GV_SPAN_END_LOST,    /* markers were lost there, and its end may be among them */
    GV_SPAN_STILL_OPEN,  /* the capture ended, or too many other spans were open */
    GV_SPAN_THREAD_DIED, /* never of a shared span, which another thread may end */
};

struct gv_span {
    const char *name;           /* not escaped; valid only while the span is being told */
    const struct gv_task *task; /* who began it, or else who ended it; may be NULL */
    uint64_t from;
    uint64_t to;
    uint32_t depth; /* how many spans its thread had open around it */
    bool shared;
    bool has_begin; /* if not, `from` is `to` */
    enum gv_span_end end;
};

static inline bool gv_span_is_unfinished(const struct gv_span *span)
{
    return span->end == GV_SPAN_STILL_OPEN || span->end == GV_SPAN_THREAD_DIED;
}

struct gv_open_span {
    struct gv_span span; /* owns its name */
    int32_t pid;
    int32_t thread;
};

/* Set the first three fields, and leave the rest zeroes. Spans are told as they end. */
struct gv_spans {
    const struct gv_model *model;
    void (*take)(void *context, const struct gv_span *span);
    void *context;

    GV_VECTOR(struct gv_open_span) open; /* oldest first; past a limit, the oldest is told */
    size_t gaps_seen;
    uint64_t next_sweep;        /* when to look again for the spans of dead threads */
    GV_VECTOR(uint64_t) breaks; /* the starts of gaps ahead that hide markers */
};

/* Markers do not ride the CPUs' rings, so only frames that this reader missed can hide them. */
static inline bool gv_gap_hides_markers(const struct gv_gap *gap)
{
    return gap->reason == GV__GAP__REASON__DROPPED || gap->reason == GV__GAP__REASON__DAMAGED;
}

void gv_spans_clear(struct gv_spans *spans);

/* Takes any event. False when out of memory. */
bool gv_spans_add(struct gv_spans *spans, const struct gv_event *event);
/* An open span as it would be told if the capture ended at `time`. */
struct gv_span gv_span_so_far(const struct gv_span *open, uint64_t time);
/* Tells the spans that are still open at `time`, as unfinished. */
void gv_spans_flush(struct gv_spans *spans, uint64_t time);
