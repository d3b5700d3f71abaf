/* What a capture knows of one CPU, across all the groups that it has had there. */
#pragma once

#include "daemon/log/journal.h"
#include "daemon/names/names.h"
#include "daemon/perf/group.h"
#include "protocol/times.h"

/* Of records that are looked over and then encoded, while they are in the nearest cache. */
#define GV_LONGEST_STREAK 64

struct gv_tally {
    uint64_t written;
    uint64_t outside;     /* hits of a probe outside the scope, which the ledger leaves out */
    uint64_t counted;     /* by groups that have closed */
    uint64_t lost;        /* likewise */
    uint64_t lost_now;    /* by the open group, when it was last read */
    uint64_t counted_now; /* by the open group, likewise */
};

struct gv_throttle {
    Gv__Gap gap;
    uint32_t events[2]; /* a group samples two at most: switches and the timer */
    char detail[128];
};

struct gv_watch {
    uint32_t cpu;
    const struct gv_plan *plan;
    struct gv_journal *journal;
    struct gv_names *names; /* to be shown each sample, task record and mapping */
    struct gv_group *group; /* NULL while it has none that is enabled */

    struct gv_ticker ticker;
    uint64_t last_time;      /* of its newest record, or when its group was enabled */
    int32_t running_tid;     /* or -1 */
    bool brimmed;            /* the ring was nearly full, and has been silent since */
    bool overflowed;         /* since gv_watch_missed_side_band */
    uint64_t side_band_lost; /* by the open group, at that time */

    /* Gaps that are open have a `from`. */
    Gv__Gap absence; /* offline, starting or failed */
    Gv__Gap exclusion;
    struct gv_throttle *throttles;        /* by a group's leader in the plan */
    char detail[sizeof(struct gv_error)]; /* of the absence */

    uint64_t ring_lost;     /* as PERF_RECORD_LOST told */
    uint64_t ring_lost_now; /* the part of that which the open group told */
    uint64_t lost_until;    /* the end of the last loss that was recorded ahead of that */
    bool counts_stale;
    struct gv_tally *tallies; /* by event type */

    struct gv_counters *counters; /* or NULL */
    int32_t exited_pid;           /* of the thread that is on its way out; else 0 */
    int32_t exited_tid;

    struct gv_buffer *held_stacks; /* by place in the plan; see stacks.h */
    /* Of the last mapping that was made within the scope, until its CPU-wide record has come. */
    int32_t scoped_mapper;
};

int gv_watch_init(struct gv_watch *watch, uint32_t cpu, const struct gv_plan *plan,
                  struct gv_journal *journal, struct gv_names *names, struct gv_error *error);
/* Leaves the group to the caller. */
void gv_watch_clear(struct gv_watch *watch);

/* Ends the absence, if there is one, and begins another. `why` may be NULL. */
void gv_watch_begin_absence(struct gv_watch *watch, Gv__Gap__Reason reason, uint64_t time,
                            const struct gv_error *why);
/* `gap` is one of the watch's. These do nothing to a gap that is so already. */
void gv_watch_open_gap(struct gv_watch *watch, Gv__Gap *gap, Gv__Gap__Reason reason, uint64_t time);
void gv_watch_close_gap(struct gv_watch *watch, Gv__Gap *gap, uint64_t time);
/* Records that the kernel stopped, or restarted, the group that an event is in. */
void gv_watch_throttle(struct gv_watch *watch, const struct gv_planned *planned, bool stopped,
                       uint64_t time);
/* Records that the ring overflowed between its newest record and `time`. */
void gv_watch_lose(struct gv_watch *watch, uint64_t time);
/* Likewise for the BPF program's ring. */
void gv_watch_lose_switches(struct gv_watch *watch, uint64_t from, uint64_t to);
/*
 * Records it now, if a ring that had only `room` bytes left did overflow. The kernel tells of that
 * only with its next record, and a reader whose stream ends before then must know it too.
 */
void gv_watch_suspect_loss(struct gv_watch *watch, size_t room);

/* Reads what the open group has lost, and into each tally's `counted_now` what it has counted. */
void gv_watch_read(struct gv_watch *watch);

/* Settles the account of one event that is disabled and drained. Returns its descriptor, to close.
 */
int gv_watch_retire_member(struct gv_watch *watch, struct gv_member *member);

/* Whether side-band records may have been lost since the last call. */
bool gv_watch_missed_side_band(struct gv_watch *watch);

/* Settles the account of a group that is disabled and drained, and hands it over to be closed. */
struct gv_group *gv_watch_retire(struct gv_watch *watch, uint64_t time);

/* Adds this CPU's lines to a ledger. False when out of memory. */
bool gv_watch_account(struct gv_watch *watch, Gv__Ledger *ledger, struct gv_arena *arena);
