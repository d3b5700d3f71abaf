/* The summaries of a finished file are kept in the cache, so that its next opening reads no sample.
 */
#pragma once

#include "tools/ui/session.h"

/* Fills the empty summaries of a session, and its source's index. False if the cache lacks either.
 */
bool gv_tracks_load(struct gv_session *session);
/* For summaries that were made of a file that had been scanned whole. An errand writes them. */
void gv_tracks_store(const struct gv_session *session);
