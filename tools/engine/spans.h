/*
 * Pairs markers into spans. An end closes the innermost open span of its name on its thread; a
 * shared end closes the oldest shared span of its name. No span is paired across markers that were
 * lost, since its true end may be among them: it is told with that end missing. A span that is open
 * when its thread dies or the capture ends is told as unfinished, with its time so far.
 */
#pragma once

#include "tools/engine/intervals.h"
#include "tools/model/signals.h"

struct gv_open_span {
    struct gv_span span; /* owns its name */
    int32_t pid;
    int32_t thread;
};

/* Set `to`, and leave the rest zeroes. */
struct gv_spans {
    const struct gv_subscribers *to;

    bool begun;
    GV_VECTOR(struct gv_open_span) open; /* oldest first; past a limit, the oldest is told */
    uint64_t next_sweep;                 /* when to look again for the spans of dead threads */
    GV_VECTOR(uint64_t) breaks;          /* the starts of gaps ahead that hide markers */
};

/* Markers do not ride the CPUs' rings, so only frames that this reader missed can hide them. */
static inline bool gv_gap_hides_markers(const struct gv_gap *gap)
{
    return gap->reason == GV__GAP__REASON__DROPPED || gap->reason == GV__GAP__REASON__DAMAGED;
}

void gv_spans_clear(struct gv_spans *spans);

/* Begins the model's earlier spans, once it has its first epoch. Call it before each step's events.
 */
void gv_spans_begin(struct gv_spans *spans, const struct gv_model *model);
/* Give it each gap before any event that is later than the gap's start. */
void gv_spans_add_gap(struct gv_spans *spans, const struct gv_gap *gap);
void gv_spans_add(struct gv_spans *spans, const struct gv_event *event);
/* Before this time, an event that is no marker changes nothing. */
static inline uint64_t gv_spans_next_sweep(const struct gv_spans *spans)
{
    return spans->open.count ? spans->next_sweep : UINT64_MAX;
}
/* An open span as it would be told if the capture ended at `time`. */
struct gv_span gv_span_so_far(const struct gv_span *open, uint64_t time);
/* Tells the spans that are still open at `time`, as unfinished. */
void gv_spans_flush(struct gv_spans *spans, uint64_t time);
