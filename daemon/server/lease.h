/*
 * A reader's place in a capture, which outlasts its link. These always hold:
 *
 * - The consumer's fallback is the last cursor whose frames the client has all acknowledged, so the
 *   log keeps whatever the client may lack, for as long as that fits.
 * - Only the ticket's holder can take the place over, and with it the capture if it is the owner's.
 * - A lease that is all zeroes is none, and every function takes it.
 */
#pragma once

#include "daemon/capture/capture.h"

struct gv_lease {
    bool active; /* the client sends heartbeats */
    bool resumable;
    uint64_t grace;
    uint8_t secret[16];
    struct gv_log_cursor fallback;
    GV_VECTOR(struct gv_log_cursor) marks; /* after each read since the fallback */
    uint64_t furthest;                     /* the last frame that was ever read */
};

/* For a consumer that has read nothing yet. With `may_return`, another link can follow this one. */
int gv_lease_begin(struct gv_lease *lease, struct gv_consumer *consumer, bool may_return,
                   struct gv_error *error);
/* Also detaches the consumer. */
void gv_lease_end(struct gv_lease *lease, struct gv_consumer *consumer);

/* Its terms, for the client, in `arena`; NULL when out of memory. `run` names this daemon's run. */
Gv__Lease *gv_lease_describe(const struct gv_lease *lease, const struct gv_consumer *consumer,
                             uint64_t run, struct gv_arena *arena);

/* Call it after each read. */
void gv_lease_mark(struct gv_lease *lease, const struct gv_consumer *consumer);
void gv_lease_acknowledge(struct gv_lease *lease, uint64_t sequence);

bool gv_lease_matches(const struct gv_lease *lease, const Gv__Ticket *ticket);
bool gv_lease_is_of_this_boot(const Gv__Ticket *ticket);
/* Moves a place to a consumer that has none, which will next read the frame after `sequence`. */
int gv_lease_move(struct gv_lease *from, struct gv_consumer *old, struct gv_lease *to,
                  struct gv_consumer *consumer, uint64_t sequence, struct gv_error *error);
