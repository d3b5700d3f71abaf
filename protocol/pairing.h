/*
 * Pairs the edges of spans, each in constant time. Give it edges in time order. It allocates no
 * open span: its user embeds a gv_open_edge in each, adds that, and removes it when the span is
 * over.
 *
 * An exception, a longjmp or a tail call can end a call unseen. When a probe is hit above a call's
 * frame, the call is marked as `left`, and stays open: it may only have been interrupted, by a
 * signal on another stack or by a coroutine. Its own return still ends it, and nothing else does.
 */
#pragma once

#include "common/map.h"
#include "protocol/span_edges.h"

enum gv_pairing_ring {
    GV_RING_MATCH,
    GV_RING_OWNER,
    GV_RING_ALL,
    GV_RINGS,
};

struct gv_open_edge {
    struct gv_edge begin; /* its name is the user's to keep */
    uint32_t depth;       /* how many spans its owner had open around it */
    bool left;
    uint64_t left_at; /* if `left`: the last time at which it is known to have been under way */

    /* The rest is the pairing's own. */
    bool repeats;
    uint32_t owned; /* in its owner's newest: how many that has */
    struct {
        struct gv_open_edge *older, *newer;
    } rings[GV_RINGS];
};

/* All zeroes is empty. */
struct gv_pairing {
    struct gv_map by_match; /* each holds the newest of a ring */
    struct gv_map by_owner;
    struct gv_open_edge *newest;
    size_t count;
};

/* Remove every open span first. */
void gv_pairing_clear(struct gv_pairing *pairing);

struct gv_pairing_step {
    bool begins;                /* add a span for this edge */
    struct gv_open_edge *ended; /* by this edge; or NULL */
    struct gv_open_edge *stale; /* its end was not seen, and its place is taken now; or NULL */
};

/* Says what an edge does. The caller removes `ended` and `stale` before the next call. */
struct gv_pairing_step gv_pairing_take(struct gv_pairing *pairing, const struct gv_edge *edge);
/* Returns false when out of memory, and has then not added it. */
bool gv_pairing_add(struct gv_pairing *pairing, struct gv_open_edge *open,
                    const struct gv_edge *begin);
/* Marks it as `left`, unless it is. */
void gv_pairing_leave(struct gv_pairing *pairing, struct gv_open_edge *open, uint64_t last_seen);
void gv_pairing_remove(struct gv_pairing *pairing, struct gv_open_edge *open);

/* The open spans from the oldest on; NULL ends them. */
static inline struct gv_open_edge *gv_pairing_oldest(const struct gv_pairing *pairing)
{
    return pairing->newest ? pairing->newest->rings[GV_RING_ALL].newer : NULL;
}

static inline struct gv_open_edge *gv_pairing_next(const struct gv_pairing *pairing,
                                                   const struct gv_open_edge *open)
{
    return open && open != pairing->newest ? open->rings[GV_RING_ALL].newer : NULL;
}

/* `open` is each in turn, as a `type` that begins with its gv_open_edge. The body may remove it. */
#define GV_EACH_OPEN(type, open, pairing)                                                   \
    for (type *open = (type *)gv_pairing_oldest(pairing), *next_;                           \
         next_ = (type *)gv_pairing_next(pairing, (const struct gv_open_edge *)open), open; \
         open = next_)
