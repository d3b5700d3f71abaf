/* Requests about a board and its events. */
#pragma once

#include "tools/client/link.h"

/* The events that match any of `globs`, or all if there are none; in `arena`. Not amid a capture.
 */
const Gv__Catalog *gv_link_list(struct gv_link *link, const char *const *globs, size_t count,
                                struct gv_arena *arena, struct gv_error *error);

/* Its checks and its running captures; in `arena`. Not amid a capture. */
const Gv__Status *gv_link_status(struct gv_link *link, struct gv_arena *arena,
                                 struct gv_error *error);

/* Pauses or resumes the capture that this link started. Its stream shows the gap. */
int gv_link_pause(struct gv_link *link, bool paused, struct gv_error *error);
