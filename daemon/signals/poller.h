/*
 * Reads a capture's sensors. These always hold:
 *
 * - The loop reads only what cannot block. All else is read by threads of the poller's own, which
 *   nobody waits for, not even at the end: a sensor may never answer.
 * - A sensor has one read under way at most. One that is slow gets a thread to itself, so that the
 *   others keep their rate.
 * - A thread stamps its reading under the lock that the loop collects under. So a reading that a
 *   round does not collect is later than that round's time.
 */
#pragma once

#include "daemon/signals/outlet.h"
#include "daemon/signals/sensors.h"

struct gv_poller;

/* Adds a type to `attrs` for each sensor that the board has. It may block. */
struct gv_poller *gv_poller_new(const struct gv_polled_files *files, uint64_t period,
                                Gv__Attrs *attrs, struct gv_arena *arena, struct gv_error *error);
void gv_poller_free(struct gv_poller *poller);

/* Writes the readings that threads have finished. */
void gv_poller_collect(struct gv_poller *poller, struct gv_outlet *outlet);
/* Collects, and then reads or begins to read every sensor. */
void gv_poller_poll(struct gv_poller *poller, struct gv_outlet *outlet);
