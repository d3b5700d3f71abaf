/* Answers to HTTP requests, for the GUI and the exporter. */
#pragma once

#include <event2/http.h>

#include "tools/formats/json.h"

enum {
    GV_HTTP_ACCEPTED = 202,
    GV_HTTP_REFUSED = 403,
};

/* Of a Host header. Any port will do, since ssh may forward another one here. */
bool gv_host_is_loopback(const char *host);

/* Sends what is in the request's output buffer. */
void gv_reply(struct evhttp_request *request, int status, const char *type);
/* Takes `value` over, and escapes its text for display. If it is NULL, sends `error` instead. */
void gv_reply_json(struct evhttp_request *request, json_t *value, const struct gv_error *error);
/* The same without the escaping, for this host's own paths, which the page must hand back. */
void gv_reply_exact_json(struct evhttp_request *request, json_t *value,
                         const struct gv_error *error);
/* Sends the first `size` bytes of a file, to be saved under a name like `name`. */
int gv_reply_file(struct evhttp_request *request, int fd, uint64_t size, const char *name,
                  struct gv_error *error);
