/* Asks a board something, off the loop, and then answers the page. */
#pragma once

#include "protocol/options.h"
#include "tools/http/errand.h"
#include "tools/ui/server.h"

/*
 * `body` has `target`, and `ask`: "status", "offers", or of its flight recorder "fly" (with
 * `options`), "save" or "land". All but "offers" are answered with the status.
 */
int gv_probe_start(struct gv_errands *errands, const json_t *body, struct evhttp_request *request,
                   struct gv_error *error);

/* Takes the `options` of a request, which are pairs of a name and a value. */
int gv_options_from_json(struct gv_options *options, const json_t *body, struct gv_error *error);
