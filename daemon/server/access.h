/* Who may use a TCP port: the holders of the board's key, or anyone. */
#pragma once

#include "daemon/server/gate.h"

struct gv_access {
    const char *key_file; /* NULL for the usual one */
    bool no_auth;
};

/* The gate for the daemon's TCP ports. `port` is the first of them, for errors. */
struct gv_gate *gv_access_gate(const struct gv_access *access, struct gv_connections *connections,
                               const char *port, struct gv_error *error);

/* Makes a new key, unless the file holds one. */
int gv_access_make_key(const char *path, struct gv_error *error);
