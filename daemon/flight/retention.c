#include "daemon/flight/retention.h"

#include "common/map.h"

/* What one cause has among the saved snapshots. */
struct holding {
    struct gv_firing_cause cause;
    uint64_t count;
    uint64_t size;
    uint64_t newest_size;
    struct gv_retained *oldest;
};

struct holdings {
    GV_VECTOR(struct holding) list; /* by their oldest snapshots */
    bool has_origin;                /* some snapshot has the new one's origin */
};

static void holdings_clear(struct holdings *holdings)
{
    GV_RELEASE(&holdings->list);
}

static bool count_holdings(const struct gv_retention *retention, struct holdings *holdings)
{
    GV_SCOPED(gv_map_clear) struct gv_map by_cause = {0};
    if (!GV_RESERVE(&holdings->list, retention->saved.count))
        return false;
    GV_EACH (saved, &retention->saved) {
        if (saved->evicted)
            continue;
        struct holding *holding = gv_map_get(&by_cause, saved->cause.hash);
        if (!holding) {
            holding = &holdings->list.items[holdings->list.count++];
            *holding = (struct holding){.cause = saved->cause, .oldest = saved};
            if (!gv_map_put(&by_cause, saved->cause.hash, holding))
                return false;
        }
        holding->count++;
        holding->size += saved->size;
        holding->newest_size = saved->size;
        holdings->has_origin |= saved->cause.origin == retention->fresh.cause.origin;
    }
    return true;
}

/* Whether a snapshot of the cause `fresh` may displace any number of the cause `other`. */
static bool may_displace(struct gv_firing_cause fresh, struct gv_firing_cause other)
{
    return fresh.origin == GV_ORIGIN_BOARD || fresh.origin == other.origin;
}

/* A cause's claim to keep its oldest snapshot. The fields count in their order. */
struct claim {
    bool last; /* nothing of that cause would be left */
    enum gv_origin origin_if_last;
    uint64_t held;
    bool own; /* the new snapshot has the same cause, which so loses a tie */
};

static bool is_weaker(struct claim claim, struct claim other)
{
    if (claim.last != other.last)
        return other.last;
    if (claim.origin_if_last != other.origin_if_last)
        return claim.origin_if_last < other.origin_if_last;
    return claim.held != other.held ? claim.held > other.held : claim.own;
}

struct gv_retained *gv_retention_victim(const struct gv_retention *retention,
                                        enum gv_shortage shortage)
{
    GV_SCOPED(holdings_clear) struct holdings holdings = {0};
    if (!count_holdings(retention, &holdings))
        return NULL;
    const struct gv_retained *fresh = &retention->fresh;
    struct gv_retained *victim = NULL;
    struct claim weakest = {0};
    GV_EACH (holding, &holdings.list) {
        bool takes_first_place =
            !holdings.has_origin && !retention->has_evicted && holding->count > 1;
        if (!may_displace(fresh->cause, holding->cause) && !takes_first_place)
            continue;
        bool own = holding->cause.hash == fresh->cause.hash;
        bool last = !own && holding->count == 1;
        struct claim claim = {
            .last = last,
            .origin_if_last = last ? holding->cause.origin : GV_ORIGIN_BOARD,
            .held = shortage == GV_SHORT_OF_BYTES ? holding->size + (own ? fresh->size : 0)
                                                  : holding->count + own,
            .own = own,
        };
        if (!victim || is_weaker(claim, weakest)) {
            victim = holding->oldest;
            weakest = claim;
        }
    }
    return victim;
}

uint64_t gv_retention_room(const struct gv_retention *retention, uint64_t total)
{
    GV_SCOPED(holdings_clear) struct holdings holdings = {0};
    if (!count_holdings(retention, &holdings))
        return 0;
    uint64_t rivals = 0, rivals_size = 0, protected_size = 0;
    const struct gv_retained *victim = gv_retention_victim(retention, GV_SHORT_OF_BYTES);
    GV_EACH (holding, &holdings.list) {
        if (!may_displace(retention->fresh.cause, holding->cause)) {
            protected_size +=
                holding->size - (victim && victim == holding->oldest ? victim->size : 0);
        } else if (holding->cause.hash != retention->fresh.cause.hash) {
            rivals++;
            rivals_size += holding->newest_size;
        }
    }
    total -= GV_MIN(total, protected_size);
    return GV_MAX(total - GV_MIN(total, rivals_size), total / (rivals + 1));
}
