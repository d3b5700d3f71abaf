#pragma once

#include "daemon/capture/watch.h"

/* Moves what is now in a CPU's ring into the journal. Records that come meanwhile wait. */
void gv_drain(struct gv_watch *watch);
