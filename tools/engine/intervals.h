/* What the engine derives from events. slices.h, states.h and spans.h have the rules. */
#pragma once

#include "tools/model/event.h"

/* A stretch of one CPU's time. */
struct gv_slice {
    uint32_t cpu;
    uint64_t from;
    uint64_t to;
    struct gv_task *task;     /* the idle task, another, or NULL if it is unknown */
    const struct gv_gap *gap; /* what made it unknown, or NULL */
    bool broken;              /* it is unknown because the kernel left a switch out */
};

enum gv_thread_state {
    GV_THREAD_UNKNOWN,
    GV_THREAD_RUNNING,
    GV_THREAD_RUNNABLE,
    GV_THREAD_SLEEPING,
    GV_THREAD_UNINTERRUPTIBLE,
    GV_THREAD_STATES,
};

/* A stretch of one thread's life. */
struct gv_interval {
    struct gv_task *task;
    uint64_t from;
    uint64_t to;
    enum gv_thread_state state;
    uint32_t cpu;             /* where it ran, or last ran; GV_NO_CPU if it has not */
    const struct gv_gap *gap; /* what made it unknown, or NULL */
};

/* A wait for a CPU. One that a wakeup began is the thread's wakeup latency. */
struct gv_wait {
    struct gv_task *task;
    uint64_t from;
    uint64_t to;
    uint32_t cpu; /* the one that it got; if it is unfinished, its last one or GV_NO_CPU */
    bool preempted;
    bool unfinished; /* the thread was still waiting at `to` */

    /* Who was running where the wakeup happened, or who took the CPU in a preemption; or NULL. */
    struct gv_task *waker;
    uint32_t waker_cpu;
    enum gv_context context; /* of the wakeup */
};

/* What a span's `to` is the time of. */
enum gv_span_end {
    GV_SPAN_ENDED,
    GV_SPAN_END_LOST, /* events were lost there, and its end may be among them */
    GV_SPAN_LEFT,     /* it was last known to be under way then, and is over, as by an exception */
    GV_SPAN_STILL_OPEN,  /* the capture ended, or too many other spans were open */
    GV_SPAN_THREAD_DIED, /* never of a shared span, which another thread may end */
};

/* The event at an edge of a span. Its bytes are valid only while the span is being handled. */
struct gv_span_record {
    const struct gv_event_type *type; /* NULL if that edge was not seen */
    struct gv_bytes raw;
    uint8_t word_size; /* of the program */
};

/* A call, a request, or the time from one marker or event to another. */
struct gv_span {
    const char *name;            /* not escaped; valid only while the span is being handled */
    const struct gv_task *task;  /* who began it, or else who ended it; may be NULL */
    const struct gv_task *ender; /* who ended it, or NULL */
    uint64_t from;
    uint64_t to;
    uint32_t depth; /* how many spans its thread had open around it */
    uint32_t cpu;   /* on which it began, or GV_NO_CPU */
    bool shared;    /* any thread may end it */
    bool of_markers;
    bool has_begin;    /* if not, `from` is `to` */
    bool began_before; /* its begin precedes the capture, whose start is `from` */
    enum gv_span_end end;
    struct gv_span_record begin, finish;
    uint64_t state_ns[GV_THREAD_STATES]; /* of its thread meanwhile, for who `splits_spans` */
};

static inline bool gv_span_is_unfinished(const struct gv_span *span)
{
    return span->end == GV_SPAN_STILL_OPEN || span->end == GV_SPAN_THREAD_DIED;
}

/* Those who are given each item of a type. */
#define GV_SUBSCRIBERS(type)                           \
    GV_VECTOR(struct {                                 \
        void (*take)(void *context, const type *item); \
        void *context;                                 \
    })

#define GV_SUBSCRIBE(subscribers, function, its_context)                         \
    do {                                                                         \
        __typeof__(*(subscribers)->items) subscriber_ = {function, its_context}; \
        if (subscriber_.take)                                                    \
            GV_PUSH(subscribers, subscriber_);                                   \
    } while (0)

#define GV_PUBLISH(subscribers, item)                                              \
    do {                                                                           \
        for (size_t i_ = 0; i_ < (subscribers)->count; i_++)                       \
            (subscribers)->items[i_].take((subscribers)->items[i_].context, item); \
    } while (0)

enum {
    GV_RUN_LENGTH = 96
};

/* Items that wait to be given in a run, which saves a call for each; and who is given them so. */
#define GV_RUN(type)                                                      \
    struct {                                                              \
        GV_VECTOR(struct {                                                \
            void (*take)(void *context, const type *items, size_t count); \
            void *context;                                                \
        })                                                                \
        subscribers;                                                      \
        size_t count;                                                     \
        type items[GV_RUN_LENGTH];                                        \
    }

#define GV_RUN_FLUSH(run)                                                            \
    ({                                                                               \
        GV_EACH (subscriber_, &(run)->subscribers)                                   \
            if ((run)->count)                                                        \
                subscriber_->take(subscriber_->context, (run)->items, (run)->count); \
        (run)->count = 0;                                                            \
    })

struct gv_subscribers {
    GV_SUBSCRIBERS(struct gv_slice) slices;
    GV_SUBSCRIBERS(struct gv_interval) intervals;
    GV_SUBSCRIBERS(struct gv_wait) waits;
    GV_SUBSCRIBERS(struct gv_wait) range_waits; /* who are dropped where the selected time ends */
    GV_SUBSCRIBERS(struct gv_span) spans;

    /* The index, which is given only what began before its last checkpoint. */
    uint64_t checkpoint_time;
    GV_SUBSCRIBERS(struct gv_slice) crossing_slices;
    GV_SUBSCRIBERS(struct gv_interval) crossing_intervals;

    /* What begins before these has more subscribers than those of runs. */
    uint64_t slices_at_once, intervals_at_once;
    GV_RUN(struct gv_slice) slice_run;
    GV_RUN(struct gv_interval) interval_run;
};

void gv_subscribers_clear(struct gv_subscribers *subscribers);
/* Call it after a change to the subscribers, or to `checkpoint_time`. */
void gv_subscribers_update(struct gv_subscribers *to);
/* Gives the runs, however short they are. */
void gv_subscribers_flush(struct gv_subscribers *to);

/* For the next two. */
void gv_publish_slice_at_once(const struct gv_subscribers *to, const struct gv_slice *slice);
void gv_publish_interval_at_once(const struct gv_subscribers *to,
                                 const struct gv_interval *interval);

static GV_ALWAYS_INLINE void gv_publish_slice(struct gv_subscribers *to, struct gv_slice slice)
{
    struct gv_slice *item = &to->slice_run.items[to->slice_run.count++];
    *item = slice;
    if (GV_UNLIKELY(slice.from < to->slices_at_once))
        gv_publish_slice_at_once(to, item);
    if (GV_UNLIKELY(to->slice_run.count == GV_RUN_LENGTH))
        gv_subscribers_flush(to);
}

static GV_ALWAYS_INLINE void gv_publish_interval(struct gv_subscribers *to,
                                                 struct gv_interval interval)
{
    struct gv_interval *item = &to->interval_run.items[to->interval_run.count++];
    *item = interval;
    if (GV_UNLIKELY(interval.from < to->intervals_at_once))
        gv_publish_interval_at_once(to, item);
    if (GV_UNLIKELY(to->interval_run.count == GV_RUN_LENGTH))
        gv_subscribers_flush(to);
}
