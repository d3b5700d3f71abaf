/* Answers a request for a profile, from a capture of its own that lasts as long as was asked. */
#pragma once

#include <event2/http.h>

#include "tools/exporter/boards.h"
#include "tools/http/errand.h"

/* `*busy` is true until the request has been answered. If this fails, it has not been. */
int gv_profiler_start(struct gv_errands *errands, const struct gv_board *board, uint64_t seconds,
                      struct evhttp_request *request, bool *busy, struct gv_error *error);

/* Sends an error as plain text, in the way that makes `go tool pprof` show it. */
void gv_reply_problem(struct evhttp_request *request, int status, const struct gv_error *error);
