/*
 * Decides which saved snapshot makes room for a new one. Nothing here does I/O.
 *
 * The cause that holds the most gives up its oldest, so a flood of one cause ends up replacing its
 * own snapshots. Other users' markers and recoveries can come without end, so a snapshot of either
 * origin displaces only that origin's. The exception lets each of the two have a place on a full
 * shelf: its first snapshot may displace one other, though never the last one of a cause.
 */
#pragma once

#include "common/vector.h"
#include "daemon/triggers/firing.h"

/* A saved snapshot, or the new one. */
struct gv_retained {
    struct gv_firing_cause cause;
    uint64_t size;
    const char *name;
    bool evicted;
};

struct gv_retention {
    GV_VECTOR(struct gv_retained) saved; /* oldest first */
    struct gv_retained fresh;
    bool has_evicted; /* some snapshot has already made room for the new one */
};

enum gv_shortage {
    GV_SHORT_OF_PLACES, /* a cause holds as much as it has snapshots */
    GV_SHORT_OF_BYTES,
};

/* Returns the saved snapshot that goes next, or NULL if the new one may displace none. */
struct gv_retained *gv_retention_victim(const struct gv_retention *retention,
                                        enum gv_shortage shortage);

/*
 * How many of `total` bytes the new snapshot may take. Snapshots that it may not displace keep
 * their bytes. Of the rest it gets what the other causes' newest leave, or an equal share if that
 * is more.
 */
uint64_t gv_retention_room(const struct gv_retention *retention, uint64_t total);
