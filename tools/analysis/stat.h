/*
 * What the counters counted: in all, by CPU, by thread and by interval. A reading holds one CPU's
 * totals, so what happened between two is their difference. It is put at the time of the later,
 * and charged to whoever ran up to it.
 */
#pragma once

#include "protocol/events.h"
#include "protocol/reading.h"
#include "tools/engine/query.h"

enum gv_stat_span {
    GV_STAT_TOTAL,    /* since the start, or the last reset */
    GV_STAT_INTERVAL, /* the one that is ending */
    GV_STAT_SPANS,
};

struct gv_stat_value {
    uint64_t value; /* scaled up to the time enabled; means nothing if there is an error */
    uint64_t count; /* as it was read */
    uint64_t time_enabled;
    uint64_t time_running;
    const char *error; /* or NULL */
};

struct gv_stat_cell {
    struct gv_counter_total sums[GV_STAT_SPANS];
    struct gv_counter_total last; /* the rest is for a CPU only */
    enum gv_counter_state state;  /* in its newest reading */
    bool has_last;
};

struct gv_stat_cpu {
    struct gv_stat_cell *cells; /* by counter; NULL until it has had a reading */
    struct gv_task *running;
    uint64_t last_time;
    uint64_t blind_from; /* of the gaps that it has not yet passed; 0 for none */
    uint64_t blind_to;
    bool expected; /* it has a part in this interval */
    bool done;     /* and that has come */
};

struct gv_stat_thread {
    const struct gv_task *task; /* NULL for what cannot be charged to anyone */
    struct gv_stat_cell cells[];
};

struct gv_stat;

struct gv_stat_options {
    bool per_thread;
    uint64_t interval; /* or 0 */
    /* Called as each interval ends, which is at the first readings after its time is up. */
    void (*take_interval)(void *context, struct gv_stat *stat);
    void *context;
};

struct gv_stat {
    struct gv_model *model;
    const struct gv_selection *selection;
    struct gv_stat_options options;
    size_t count; /* of counters */
    uint64_t from[GV_STAT_SPANS];
    uint64_t to;
    GV_VECTOR(struct gv_stat_cpu) cpus;         /* by number */
    GV_VECTOR(struct gv_stat_thread *) threads; /* in order after gv_stat_sort */
    uint64_t uncharged_ns; /* CPU time whose counts could not be charged to a thread */

    size_t *chosen; /* their places in the attrs; NULL for all */
    bool at_switch; /* the capture has readings at each switch */
    bool has_timer;
    bool by_selection; /* threads are picked out here, by the selection */
    bool by_scope;     /* or by the capture's own scope */
    struct gv_map by_task;
    uint64_t reading_before; /* the time of the last one before the selected time, or 0 */
    uint64_t reset_time;
    uint64_t due; /* the interval's nominal end */
    bool pending; /* the interval has had a reading */
    struct gv_arena arena;
};

/*
 * Subscribes it to a query, so it must stay where it is. Fails, with the way to record them, if the
 * capture lacks the readings. Clear it in any case.
 */
int gv_stat_init(struct gv_stat *stat, struct gv_query *query, struct gv_stat_options options,
                 struct gv_error *error);
void gv_stat_clear(struct gv_stat *stat);

/* Keeps only the counters that these name, by name or glob. Before the first event. */
int gv_stat_choose(struct gv_stat *stat, const struct gv_event_options *events,
                   struct gv_error *error);

/* Makes the totals start again from each CPU's first reading after `time`. */
void gv_stat_reset(struct gv_stat *stat, uint64_t time);
/* Ends the last interval. */
void gv_stat_finish(struct gv_stat *stat);

/* Results may be taken at any time. `cpu` is GV_NO_CPU for all that are selected. */
struct gv_stat_value gv_stat_of_cpu(const struct gv_stat *stat, enum gv_stat_span span,
                                    uint32_t cpu, size_t counter);
struct gv_stat_value gv_stat_of_thread(const struct gv_stat *stat, enum gv_stat_span span,
                                       const struct gv_stat_thread *thread, size_t counter);
/* Whether a thread ran in the span. */
bool gv_stat_has_thread(const struct gv_stat *stat, enum gv_stat_span span,
                        const struct gv_stat_thread *thread);
/* Puts first the threads with most of the first counter that works. */
void gv_stat_sort(struct gv_stat *stat, enum gv_stat_span span);

static inline const Gv__Counter *gv_stat_counter(const struct gv_stat *stat, size_t counter)
{
    return stat->model->attrs->counters[stat->chosen ? stat->chosen[counter] : counter];
}

static inline bool gv_stat_is_scaled(const struct gv_stat_value *value)
{
    return !value->error && value->time_running < value->time_enabled;
}
