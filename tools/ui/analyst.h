/*
 * Answers the panels on a thread of its own, so that no analysis, debug file or debuginfod server
 * holds up a picture. A model is not thread-safe, so it reads the session's file into a twin of the
 * session.
 *
 * A request is answered with its result, or after a short while with status 202 and its progress;
 * the page then asks again. Work on a request stops soon after the page has stopped asking, so
 * nothing is cancelled.
 */
#pragma once

#include "tools/http/reply.h"
#include "tools/ui/session.h"

struct gv_analyst;

struct gv_analyst *gv_analyst_new(const struct gv_session *session, struct event_base *base,
                                  struct gv_error *error);
/* It does not wait for the thread, which is one of the session's errands. NULL is allowed. */
void gv_analyst_abandon(struct gv_analyst *analyst);

/* Call it after each step of the session. Requests wait until that has once caught up. */
void gv_analyst_follow(struct gv_analyst *analyst, const struct gv_session *session);
/* `wanted` is for gv_inquire. */
void gv_analyst_ask(struct gv_analyst *analyst, const json_t *wanted,
                    struct evhttp_request *request);
