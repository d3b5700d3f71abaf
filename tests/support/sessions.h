/* The GUI's session, with no server. */
#pragma once

#include "tools/ui/session.h"

/* A session that has read all of a capture, or failed on the way. */
struct gv_session *gv_made_session(struct gv_bytes capture, size_t budget);
/* The lists of its tracks and processes, and the first few tracks of each kind between two offsets.
 * NULL if a request fails. */
json_t *gv_made_pictures(struct gv_session *session, uint64_t from, uint64_t to);
