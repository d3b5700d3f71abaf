/* One line on a terminal, which shows how a recording goes. */
#pragma once

#include "protocol/outcome.h"
#include "tools/client/link.h"

/* All zeroes is the start. */
struct gv_progress {
    bool in_flight;
    uint64_t began;
    uint64_t drawn; /* when the line last was, or 0 if it is not on the screen */
};

void gv_progress_draw(struct gv_progress *progress, const struct gv_outcome *outcome,
                      const struct gv_link *link);
void gv_progress_erase(struct gv_progress *progress);
