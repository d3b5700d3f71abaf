/*
 * A query reads a source for a selection, and gives events and what it derives from them to the
 * analyses that have subscribed. The command line, the GUI and the exporter read in no other way.
 * These always hold:
 *
 * - A subscriber is given at least all that touches the selected time, and may be given more, so it
 * does its own selecting. What it is given of that time is the same whether the query read the
 * whole source, or began and ended at checkpoints of its index.
 * - Events come in time order, but for the few that reached the board's rings late.
 * - An interval comes when it ends, and before the event that ends it. The last come as the query
 * ends.
 *
 * A stream takes one query. A seekable source takes any number, on one thread. One that begins
 * while the first is still reading goes only as far as that has come.
 */
#pragma once

#include "tools/engine/gap_queue.h"
#include "tools/engine/source.h"
#include "tools/engine/spans.h"
#include "tools/model/selection.h"

/* What a subscriber wants. Each function is optional, and what it is given lasts only for the call.
 */
struct gv_handlers {
    void (*event)(void *context, const struct gv_event *event);
    void (*slice)(void *context, const struct gv_slice *slice);
    void (*interval)(void *context, const struct gv_interval *interval);
    /* One that is under way where the selected time ends comes as unfinished there. */
    void (*wait)(void *context, const struct gv_wait *wait);
    void (*span)(void *context, const struct gv_span *span);
    /* A gap comes before the samples after its start, and may still be open. It lasts as the model
     * does. */
    void (*gap)(void *context, const struct gv_gap *gap);
    /* The same gap again, before the first event that is not earlier than its end. */
    void (*gap_end)(void *context, const struct gv_gap *gap);

    /*
     * The same in runs, which is much faster for an analysis that only sums them up. Each kind
     * keeps its own order, but comes later than the rest; all has come when a step ends. The sample
     * of an event in a run must not be read.
     */
    void (*events)(void *context, const struct gv_event *events, size_t count);
    void (*slices)(void *context, const struct gv_slice *slices, size_t count);
    void (*intervals)(void *context, const struct gv_interval *intervals, size_t count);

    /* An event, before anything is derived from it. */
    void (*before_event)(void *context, const struct gv_event *event);
    /* Samples as they are read, which is the only view of the rings' own order. */
    void (*batch)(void *context, const struct gv_batch *batch);
    /* The source's messages, among its events as they stand in it. It must be the source's only
     * query. */
    void (*message)(void *context, const struct gv_import_message *message);

    /* A bit for each role that `event` wants, or 0 for all. The sample of a switch or a wakeup is
     * built only if it is wanted. */
    uint32_t roles;
    /* A bit for each role of which it needs each CPU's last event before the selected time. */
    uint32_t look_back;
    bool splits_spans; /* it needs their `state_ns` */
    bool from_start;   /* it needs all that precedes the selected time */
    bool whole;        /* it needs the whole capture, and waits at their full length */
};

struct gv_query {
    struct gv_source *source;
    struct gv_model *model;
    const struct gv_selection *selection;

    /* The owner may set these at any time. */
    uint64_t most_per_step; /* events; 0 for no limit */
    uint64_t delay;         /* a stream's events are held back for this much longer */
    bool without_tail;      /* while the first query is reading, what has not ended is left out */

    /* How far it has come. */
    uint64_t horizon; /* every event up to here has been given; at the end, where the result ends */
    uint64_t events;  /* that precede its place in the source */
    bool starved;     /* the last step found no more in a growing file */
    bool done;

    /* A handler that fails sets both, and the step then returns that error. */
    bool failed;
    struct gv_error error;

    /* The rest is the engine's own, but that subscribers may look at the open states and spans
     * until it is done. */
    struct gv_states states;
    struct gv_spans spans;
    struct gv_subscribers to;
    GV_SUBSCRIBERS(struct gv_event) early_events, events_to[GV_ROLES];
    GV_RUN(struct gv_event) event_run;
    GV_SUBSCRIBERS(struct gv_gap) gaps_to, gap_ends_to;
    GV_SUBSCRIBERS(struct gv_batch) batches_to;
    uint32_t wanted_roles; /* whose events somebody takes at once, with their samples */
    uint32_t look_back;
    bool from_start, to_end, wants_events;

    bool begun, halted, input_ended, range_ended;
    bool derives, counts, indexes, unfit_to_cache;
    struct gv_merge *merge;
    struct gv_resolver resolver;
    struct gv_gap_queue gaps;
    struct gv_block_scratch scratch;
    struct gv_sample_room room;
    uint64_t latest; /* of the events so far */
    uint64_t alarm;  /* the time at which a gap or the selected time ends */

    /* For a seekable source. */
    struct gv_epoch_reader *epochs;
    struct gv_merge own_merge;
    struct gv_rounds rounds;
    size_t epoch;                     /* that is being read */
    uint64_t events_read;             /* into the merge */
    size_t start, stop;               /* checkpoints; `stop` is 0 for none */
    uint64_t first_event, last_event; /* it gives those from the one up to the other */
    uint64_t limit_time;              /* the first query's horizon as this one began, or 0 */
};

/* It borrows both, and must stay where it is. The selection must be bound. */
void gv_query_init(struct gv_query *query, struct gv_source *source,
                   const struct gv_selection *selection);
/* All zeroes may be cleared too. Clear it before its source. */
void gv_query_clear(struct gv_query *query);

/* Call it before the first step. Subscribers are served in the order of these calls. */
void gv_query_subscribe(struct gv_query *query, const struct gv_handlers *handlers, void *context);

/* Reads to the end. It may block. */
int gv_query_run(struct gv_query *query, struct gv_error *error);
/*
 * The same a little at a time, for a caller with other things to do. It waits for a stream for at
 * most `timeout_ms`, or for ever if that is negative. Returns 1, or 0 once the query has ended, or
 * -1.
 */
int gv_query_step(struct gv_query *query, int timeout_ms, struct gv_error *error);
/* How much of what it must read it has, from 0 to 1; or 0 if that is not known. */
double gv_query_progress(const struct gv_query *query);

/* For a handler that has all it needs: ends the query there, unless it is the first of its source.
 */
void gv_query_stop(struct gv_query *query);
/* For a handler: tells every interval up to `time`, which no event so far may follow. */
void gv_query_flush(struct gv_query *query, uint64_t time);
/* Gives `handlers` the slices and intervals that have not ended, as if they did at the horizon. */
void gv_query_peek(const struct gv_query *query, const struct gv_handlers *handlers, void *context);
