/* Finds the rings of markers that were not sent to a capture, by their locks in /proc/locks. */
#pragma once

#include "daemon/signals/door.h"

/* Offers every ring that exists. It may block. `note` gets a cause if some cannot be had. */
void gv_ring_search_all(struct gv_door_owner owner, struct gv_error *note);

/*
 * A door is an abstract socket, which a program in another network namespace cannot reach. A search
 * offers the rings of such programs again and again. The locks are read in a worker, since the
 * kernel waits for an RCU period first.
 */
struct gv_ring_search;

/* Returns NULL if memory ran out. */
struct gv_ring_search *gv_ring_search_new(struct gv_door_owner owner, struct gv_workers *workers);
/* Starts a search if one is due. It has no timer, so that it wakes no idle board. */
void gv_ring_search_poll(struct gv_ring_search *search);
/* Nothing is offered after this, even by a search that is under way. */
void gv_ring_search_free(struct gv_ring_search *search);
