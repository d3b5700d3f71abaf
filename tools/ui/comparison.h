/* Compares the open capture with a file, as `gavial diff` does. */
#pragma once

#include "tools/ui/server.h"
#include "tools/ui/session.h"

/*
 * `wanted` has `other`, a path; `swapped`, if that file is the new one; `comms`, which selects in
 * both; and the range of the open capture. Unless this fails, it will answer the request. A
 * comparison that is still under way is given up.
 */
int gv_comparison_start(struct gv_errands *errands, const struct gv_session *session,
                        json_t *wanted, struct evhttp_request *request, struct gv_error *error);
