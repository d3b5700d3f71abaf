/* The sockets that clients connect to. */
#pragma once

#include "common/address.h"
#include "daemon/server/access.h"
#include "daemon/server/peer.h"

struct gv_listener;

struct gv_listeners {
    struct gv_connections *connections;
    const struct gv_access *access;
    GV_VECTOR(struct gv_listener *) all;
    struct gv_gate *gate; /* before TCP, unless that is served without a key */
    struct gv_refusals refusals;
};

/* Fails unless `text` is an address of a kind that can be listened on. */
int gv_listeners_parse(struct gv_address *address, const char *text, struct gv_error *error);
/* Listens on every socket address that `text` stands for, and logs each. */
int gv_listeners_add(struct gv_listeners *listeners, const char *text, struct gv_error *error);
/* Takes the listening sockets that systemd passed, if any. */
int gv_listeners_inherit(struct gv_listeners *listeners, struct gv_error *error);
void gv_listeners_clear(struct gv_listeners *listeners);
