/* What explain.c, which follows sleeps, shares with contention.c, which explains time on a CPU. */
#pragma once

#include "tools/why/causes.h"
#include "tools/why/explain.h"

struct gv_inquiry {
    struct gv_history *history;
    struct gv_causes causes;
    struct gv_trail *trail;
    struct gv_map hops; /* so that each is made once */
    uint64_t now;
};

/* One thread of the chain, and the time that is asked of it. */
struct gv_visit {
    const struct gv_task *task;
    struct gv_thread_history *thread;
    const struct gv_hop *chain;
    /* Of the chain, each the last or NULL: a wait for a lock, and for the disk or memory. */
    const struct gv_hop *lock;
    const struct gv_hop *resource;
    const struct gv_hop *unasked; /* a lock, or a futex that was no wait for a reply */
    uint32_t depth;
    uint64_t from;
    uint64_t to;
};

/* A piece of a cause, with no time yet. */
struct gv_cause gv_piece_of(struct gv_inquiry *inquiry, const struct gv_visit *visit,
                            enum gv_cause_kind kind, enum gv_cause_detail detail, uint32_t cpu);
/* Makes it the sleep of a hop, which ends its chain. */
void gv_charge_sleep(struct gv_cause *piece, const struct gv_hop *hop);
/* What the chain's last thread does is the time of the lock that it holds, or of the disk. */
void gv_charge_blocker(struct gv_cause *piece, const struct gv_visit *visit);
/* Returns `ns`. */
uint64_t gv_add_piece(struct gv_inquiry *inquiry, struct gv_cause piece, uint64_t ns);
void gv_add_leg(struct gv_inquiry *inquiry, const struct gv_visit *visit, struct gv_leg leg);
/* The visit's time up to `to`. */
void gv_explain_unknown(struct gv_inquiry *inquiry, struct gv_visit visit, uint64_t to,
                        const struct gv_gap *gap);

void gv_explain_running(struct gv_inquiry *inquiry, const struct gv_visit *visit, uint32_t cpu);
void gv_explain_waiting(struct gv_inquiry *inquiry, struct gv_visit visit,
                        const struct gv_stretch *wait);
/* From when a timer had to fire on that CPU until its interrupt came. */
void gv_explain_late_timer(struct gv_inquiry *inquiry, const struct gv_visit *visit, uint32_t cpu);
