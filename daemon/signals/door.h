/* How a capture comes by the rings of markers: those that are sent to it, and those it finds. */
#pragma once

#include "common/vector.h"
#include "daemon/system/workers.h"

struct gv_door_owner {
    void *context;
    /* `fd` is to be a ring of `pid`, and is only lent. */
    void (*offer)(void *context, int fd, pid_t pid, bool sent);
    /* Some process may have been turned away. */
    void (*overrun)(void *context);
};

struct gv_door;

/* Opens a door, and then offers the rings that exist. It may block. Returns NULL if markers cannot
 * be had; `note` has a cause then, and also if only some can. */
struct gv_door *gv_door_new(struct gv_door_owner owner, struct gv_error *note);
/* From here on it belongs to the loop, and offers rings as they are sent. */
bool gv_door_listen(struct gv_door *door, struct event_base *base, struct gv_workers *workers);
/* Offers every ring that has been sent so far. Now and then it also starts a search for rings that
 * cannot be sent, which are offered later. */
void gv_door_empty(struct gv_door *door);
void gv_door_free(struct gv_door *door);
