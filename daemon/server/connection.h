/* One client's link: it takes requests, and passes on a capture as fast as the client reads. */
#pragma once

#include "daemon/capture/registry.h"

struct bufferevent;
struct gv_connection;

/* All the links of a daemon. */
struct gv_connections {
    struct gv_registry *registry;
    /* Called when the last has closed. */
    void (*emptied)(void *context);
    void *context;
    struct gv_recorder *recorder;
    const struct gv_limits *limits;

    LIST_HEAD(, gv_connection) all;
    size_t count; /* with those whose client is away */
    uint64_t run; /* tells this daemon from an earlier one of the same boot */
    bool closing;
    bool started_for_client;
    struct event *back_door; /* by which that client can come back */
};

/* A plain link on a descriptor that it owns from here on, or NULL. */
struct bufferevent *gv_connections_wrap(const struct gv_connections *connections, int fd);
/* Serves a client of a listening socket, and owns `link` from here on. It may be NULL. */
int gv_connections_accept(struct gv_connections *connections, struct bufferevent *link,
                          struct gv_error *error);
/*
 * Serves the client that the daemon was started for, which writes to `input` and reads from
 * `output`, and owns both from here on. `command` is what its first capture runs, or NULL.
 */
int gv_connections_add(struct gv_connections *connections, int input, int output,
                       const struct gv_command_line *command, struct gv_error *error);

/* Closes each link once its client has all of its capture; with `now`, at once. */
void gv_connections_close(struct gv_connections *connections, bool now);
