/* Exports a range of the capture, as `gavial export` does, and sends the page the file. */
#pragma once

#include "tools/ui/server.h"
#include "tools/ui/session.h"

/* `name`, `extension` and `summary` of each format. */
json_t *gv_download_formats(void);

/* `wanted` has `format`, and a range as a panel's. Unless this fails, the request is answered. */
int gv_download_start(struct gv_errands *errands, const struct gv_session *session, json_t *wanted,
                      struct evhttp_request *request, struct gv_error *error);
