/*
 * HTTP on loopback, for one page. A request is served only if its path starts with the token, its
 * Host is a loopback name, and any Origin is that host: so neither another user of this machine,
 * nor another site in the browser, nor a name that was made to resolve here, gets an answer.
 */
#pragma once

#include "tools/http/reply.h"

enum {
    GV_SECRET_LENGTH = 32,
};

/* `path` is what follows the token and its slash. The request must be answered, now or later. */
typedef void gv_route(void *context, struct evhttp_request *request, const char *path);

struct gv_server {
    struct evhttp *http;
    uint16_t port;
    char token[GV_SECRET_LENGTH + 1];
    /* Leads to the token, once. It is what a browser is started with, since anyone may read a
     * command line. */
    char ticket[GV_SECRET_LENGTH + 1];
    gv_route *route;
    void *context;
};

/* With `port` 0 the kernel chooses. It must stay where it is; clear it even if this fails. */
int gv_server_init(struct gv_server *server, struct event_base *base, uint16_t port,
                   gv_route *route, void *context, struct gv_error *error);
void gv_server_clear(struct gv_server *server);
