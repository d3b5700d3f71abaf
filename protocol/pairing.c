#include "protocol/pairing.h"

/* How many open spans are looked through for one edge. */
#define FURTHEST_LOOK 64

void gv_pairing_clear(struct gv_pairing *pairing)
{
    gv_map_clear(&pairing->by_match);
    gv_map_clear(&pairing->by_owner);
}

/* Makes `open` the newest of a ring, which is empty if `newest` is NULL. */
static void join(struct gv_open_edge *open, enum gv_pairing_ring ring, struct gv_open_edge *newest)
{
    struct gv_open_edge *oldest = newest ? newest->rings[ring].newer : open;
    newest = newest ?: open;
    open->rings[ring].older = newest;
    open->rings[ring].newer = oldest;
    newest->rings[ring].newer = oldest->rings[ring].older = open;
}

/* Returns the ring's newest after that, or NULL. */
static struct gv_open_edge *part(struct gv_open_edge *open, enum gv_pairing_ring ring,
                                 struct gv_open_edge *newest)
{
    struct gv_open_edge *older = open->rings[ring].older, *newer = open->rings[ring].newer;
    older->rings[ring].newer = newer;
    newer->rings[ring].older = older;
    return older == open ? NULL : newest == open ? older : newest;
}

static void set_newest(struct gv_map *map, uint64_t key, struct gv_open_edge *newest)
{
    if (newest)
        gv_map_probe(map, key)->value = newest;
    else
        gv_map_remove(map, key);
}

static void leave_owner(struct gv_pairing *pairing, struct gv_open_edge *open)
{
    if (!open->begin.owner || open->left)
        return;
    struct gv_open_edge *before = gv_map_get(&pairing->by_owner, open->begin.owner);
    struct gv_open_edge *after = part(open, GV_RING_OWNER, before);
    if (after)
        after->owned = before->owned - 1;
    set_newest(&pairing->by_owner, open->begin.owner, after);
}

void gv_pairing_leave(struct gv_pairing *pairing, struct gv_open_edge *open, uint64_t last_seen)
{
    leave_owner(pairing, open);
    open->left_at = open->left ? open->left_at : last_seen;
    open->left = true;
}

void gv_pairing_remove(struct gv_pairing *pairing, struct gv_open_edge *open)
{
    uint64_t match = open->begin.match;
    leave_owner(pairing, open);
    set_newest(&pairing->by_match, match,
               part(open, GV_RING_MATCH, gv_map_get(&pairing->by_match, match)));
    pairing->newest = part(open, GV_RING_ALL, pairing->newest);
    pairing->count--;
}

bool gv_pairing_add(struct gv_pairing *pairing, struct gv_open_edge *open,
                    const struct gv_edge *begin)
{
    struct gv_open_edge *same = gv_map_get(&pairing->by_match, begin->match);
    struct gv_open_edge *around =
        begin->owner ? gv_map_get(&pairing->by_owner, begin->owner) : NULL;
    if (!gv_map_put(&pairing->by_match, begin->match, open))
        return false;
    if (begin->owner && !gv_map_put(&pairing->by_owner, begin->owner, open)) {
        set_newest(&pairing->by_match, begin->match, same);
        return false;
    }
    uint32_t depth = around ? around->owned : 0;
    *open = (struct gv_open_edge){.begin = *begin, .depth = depth, .owned = depth + 1};
    join(open, GV_RING_MATCH, same);
    join(open, GV_RING_OWNER, around);
    join(open, GV_RING_ALL, pairing->newest);
    pairing->newest = open;
    pairing->count++;
    return true;
}

/* A tail call keeps its frame and its return address, so two calls may share both. */
static bool lies_beyond(const struct gv_edge *begin, const struct gv_edge *edge)
{
    return begin->frame < edge->frame ||
           (begin->frame == edge->frame && edge->caller && begin->caller != edge->caller);
}

/* Marks the calls of an edge's thread whose frames it shows to be gone. */
static void unwind(struct gv_pairing *pairing, const struct gv_edge *edge)
{
    struct gv_open_edge *open = gv_map_get(&pairing->by_owner, edge->owner);
    for (uint32_t count = open ? open->owned : 0, passed = 0; count && passed < FURTHEST_LOOK;
         count--) {
        struct gv_open_edge *older = open->rings[GV_RING_OWNER].older;
        if (!open->begin.fixed_frame)
            passed++;
        else if (lies_beyond(&open->begin, edge))
            gv_pairing_leave(pairing, open, open->begin.time);
        else
            return;
        open = older;
    }
}

/* Of calls whose frames may have moved: the one at the edge's frame, or else the innermost. */
static struct gv_open_edge *find_call(struct gv_pairing *pairing, struct gv_open_edge *newest,
                                      const struct gv_edge *edge)
{
    struct gv_open_edge *innermost = NULL, *open = newest;
    for (int look = 0; look < FURTHEST_LOOK && (!look || open != newest); look++) {
        if (open->begin.frame == edge->frame) {
            for (; newest != open; newest = newest->rings[GV_RING_MATCH].older)
                gv_pairing_leave(pairing, newest, newest->begin.time);
            return open;
        }
        innermost = innermost ?: open->left ? NULL : open;
        open = open->rings[GV_RING_MATCH].older;
    }
    return innermost;
}

static struct gv_pairing_step begin(struct gv_open_edge *newest, const struct gv_edge *edge)
{
    if (newest && newest->repeats && !newest->left) {
        newest->repeats = false;
        newest->begin.frame = edge->frame;
        return (struct gv_pairing_step){0};
    }
    bool replaces = newest && (edge->order == GV_ORDER_ONLY ||
                               (edge->frame && edge->frame == newest->begin.frame));
    return (struct gv_pairing_step){.begins = true, .stale = replaces ? newest : NULL};
}

struct gv_pairing_step gv_pairing_take(struct gv_pairing *pairing, const struct gv_edge *edge)
{
    /* A jump may be taken within a call's frame, where the stack pointer says nothing. */
    if (edge->fixed_frame && edge->kind <= GV_EDGE_POSSIBLE_END)
        unwind(pairing, edge);
    struct gv_open_edge *open = gv_map_get(&pairing->by_match, edge->match);
    if (edge->kind == GV_EDGE_BEGIN)
        return begin(open, edge);
    if (!open)
        return (struct gv_pairing_step){0};
    bool is_same_call = !edge->frame || (open->begin.frame == edge->frame && !open->left &&
                                         (!edge->caller || open->begin.caller == edge->caller));
    switch (edge->kind) {
    case GV_EDGE_REPEAT:
        open->repeats = true;
        return (struct gv_pairing_step){0};
    case GV_EDGE_LEAVE:
        if (is_same_call)
            gv_pairing_leave(pairing, open, edge->time);
        return (struct gv_pairing_step){0};
    case GV_EDGE_POSSIBLE_END:
        return (struct gv_pairing_step){.ended = is_same_call ? open : NULL};
    default:
        if (edge->order == GV_ORDER_OLDEST)
            open = open->rings[GV_RING_MATCH].newer;
        return (struct gv_pairing_step){.ended =
                                            edge->frame ? find_call(pairing, open, edge) : open};
    }
}
