/* The sockets that clients connect to. */
#pragma once

#include "common/address.h"
#include "daemon/server/connection.h"

struct gv_listener;

struct gv_listeners {
    struct gv_connections *connections;
    bool no_auth; /* TCP may be served without a key */
    GV_VECTOR(struct gv_listener *) all;
};

/* Fails unless `text` is an address of a kind that can be listened on. */
int gv_listeners_parse(struct gv_address *address, const char *text, struct gv_error *error);
/* Listens on every socket address that `text` stands for, and logs each. */
int gv_listeners_add(struct gv_listeners *listeners, const char *text, struct gv_error *error);
/* Takes the listening sockets that systemd passed, if any. */
int gv_listeners_inherit(struct gv_listeners *listeners, struct gv_error *error);
void gv_listeners_clear(struct gv_listeners *listeners);
