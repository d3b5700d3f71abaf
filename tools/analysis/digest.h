/*
 * One capture, boiled down for diff.h: figures by thread name, counter and stack, each by block of
 * time. A thread goes by the name that it had at each moment.
 */
#pragma once

#include "tools/analysis/histogram.h"
#include "tools/analysis/noise.h"
#include "tools/analysis/profile.h"
#include "tools/analysis/stat.h"

struct gv_digest_tally {
    struct gv_series series;
    GV_VECTOR(uint64_t) by_cpu;
};

struct gv_digest_thread {
    const char *name; /* not escaped */
    struct gv_digest_tally run_ns;
    struct gv_digest_tally switches;
    struct gv_histogram latency; /* once it is finished: the sum of the blocks */
    struct gv_histogram latencies[GV_COARSE_BLOCKS];
    unsigned mergers; /* of those blocks */
};

struct gv_digest_counter {
    struct gv_series counts;
    struct gv_series times; /* between the readings that those come from */
    uint64_t value;
};

/* When an entry of the profile was sampled. Most stacks are seen once, and need no series. */
struct gv_digest_stack {
    uint64_t first;
    struct gv_series *others;
};

struct gv_digest {
    struct gv_model *model;
    const struct gv_selection *selection;
    uint64_t from;
    uint64_t to;      /* once it is finished; likewise the next */
    uint64_t seen_ns; /* its length less gaps, on the average CPU */

    bool has_wakeups;
    struct gv_map threads; /* by gv_name_key */
    GV_VECTOR(struct gv_digest_task) tasks;
    struct gv_map spans;              /* likewise; a span's length stands for the latency */
    GV_VECTOR(struct gv_series) seen; /* by CPU: the time in which no gap hid it */

    bool has_counters;
    struct gv_error no_counters; /* why those that the capture has cannot be used */
    struct gv_stat stat;
    struct gv_digest_counter *counters;
    uint64_t counted_to;

    bool has_profile;
    struct gv_profile profile;
    GV_VECTOR(struct gv_digest_stack) stacks; /* by entry */

    struct gv_arena arena;
};

/*
 * Subscribes it to a query, so it must stay where it is. `event` is as in gv_profile_options. Clear
 * it even if this fails.
 */
int gv_digest_init(struct gv_digest *digest, struct gv_query *query, struct gv_naming *naming,
                   const char *event, struct gv_error *error);
void gv_digest_clear(struct gv_digest *digest);

/* Fails if nothing was seen in the selection. */
int gv_digest_finish(struct gv_digest *digest, struct gv_error *error);

/* The rest is for a finished digest. A rate is per nanosecond that was seen. */
struct gv_estimate gv_digest_rate(const struct gv_digest *digest,
                                  const struct gv_digest_tally *tally);
/* Adds the samples of one of the profile's entries to a series. */
void gv_digest_add_samples(const struct gv_digest *digest, size_t entry, struct gv_series *series);

uint64_t gv_name_key(const char *name);
