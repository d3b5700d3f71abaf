/*
 * Makes spans of the edges that protocol/span_edges.h finds in events. These always hold:
 *
 * - Each span is told once: when it ends, or when it is known that its end will not be seen.
 * - A span that touches a gap or a loss of markers is told with its end lost, since its true end
 *   may be in there. No marker's span is paired across such a place.
 * - A span that is open when its thread dies or the capture ends is told as unfinished, with its
 *   time so far.
 */
#pragma once

#include "protocol/pairing.h"
#include "tools/engine/states.h"
#include "tools/model/signals.h"

struct gv_open_span {
    struct gv_open_edge open;
    struct gv_span span;
    int32_t pid;
    int32_t thread; /* of a marker, as in its record */
    bool touches_gap;
    uint8_t copies[]; /* of its record and its name */
};

struct gv_state_times {
    uint64_t ns[GV_THREAD_STATES];
};

/* Set the first two fields, and leave the rest zeroes. */
struct gv_spans {
    const struct gv_subscribers *to;
    const struct gv_model *model;
    const struct gv_states
        *states; /* set while spans' times are split; see gv_spans_add_interval */

    bool begun;
    struct gv_pairing open; /* of gv_open_span; past a limit, the oldest is told */
    uint64_t next_sweep;    /* when to look again for the spans of dead threads */
    GV_VECTOR(const struct gv_gap *) gaps_ahead;
    GV_VECTOR(const struct gv_gap *) gaps_around; /* they have begun, and may not have ended */
    bool had_gap;                                 /* that can hide more than markers */
    GV_VECTOR(struct gv_state_times) totals;      /* by a task's index */
    const struct gv_event *event;                 /* that is being taken */
};

/* gaviald's markers do not ride the CPUs' rings, so only frames that this reader missed can hide
 * them. */
static inline bool gv_gap_hides_markers(const struct gv_gap *gap)
{
    return gap->hides_markers || gap->reason == GV__GAP__REASON__DROPPED ||
           gap->reason == GV__GAP__REASON__DAMAGED;
}

/* Whether a gap can hide an edge of a span like this one. */
bool gv_gap_hides_span(const struct gv_gap *gap, const struct gv_model *model,
                       const struct gv_span *span);

/* Whether a capture has probes, pairs or markers. Until it has been scanned, it may have markers.
 */
bool gv_model_may_have_spans(const struct gv_model *model);

void gv_spans_clear(struct gv_spans *spans);

/* Begins the model's earlier spans, once it has its first epoch. Call it before each step's events.
 */
void gv_spans_begin(struct gv_spans *spans);
/* Give it each gap before any event that is later than the gap's start. */
void gv_spans_add_gap(struct gv_spans *spans, const struct gv_gap *gap);
/* `context` is the gv_spans. */
void gv_spans_add_interval(void *context, const struct gv_interval *interval);
void gv_spans_add(struct gv_spans *spans, const struct gv_event *event);
/* Before this time, an event that is no edge changes nothing. */
static inline uint64_t gv_spans_next_sweep(const struct gv_spans *spans)
{
    return spans->open.count ? spans->next_sweep : UINT64_MAX;
}
/* An open span as it would be told if the capture ended at `time`. */
struct gv_span gv_span_so_far(const struct gv_open_span *open, uint64_t time);
/* Takes in the gaps that begin before `time`, which no event so far may follow. */
void gv_spans_pass_gaps(struct gv_spans *spans, uint64_t time);
/* Tells the spans that are still open at `time`, as unfinished. */
void gv_spans_flush(struct gv_spans *spans, uint64_t time);
