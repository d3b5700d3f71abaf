/* One client's link: it takes requests, and passes on a capture as fast as the client reads. */
#pragma once

#include "daemon/capture/registry.h"

struct gv_connection;

/* All the links of a daemon. */
struct gv_connections {
    struct gv_registry *registry;
    /* Called when the last has closed. */
    void (*emptied)(void *context);
    void *context;

    LIST_HEAD(, gv_connection) all;
    size_t count;
    bool closing;
};

/*
 * Serves a client that writes to `input` and reads from `output`, and owns both from here on.
 * `command` is what its first capture runs; it is NULL for every client of a listening socket.
 */
int gv_connections_add(struct gv_connections *connections, int input, int output,
                       const struct gv_command_line *command, struct gv_error *error);

/* Closes each link once its client has all of its capture; with `now`, at once. */
void gv_connections_close(struct gv_connections *connections, bool now);
