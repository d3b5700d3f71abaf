#pragma once

#include "daemon/capture/watch.h"

/* Moves what is now in a CPU's ring into the journal. Records that come meanwhile wait. */
void gv_drain(struct gv_watch *watch);

/*
 * Drains, and leaves in the tallies what the kernel had counted at that moment, though the events
 * go on. False if the counts are of no use, since this kernel cannot say what it has lost.
 */
bool gv_drain_and_count(struct gv_watch *watch);
