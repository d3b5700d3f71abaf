/*
 * Follows the listed boards, each on a thread, and serves what they have published. The loop that
 * answers never talks to a board, and a request can choose only among the list's names.
 */
#pragma once

#include <event2/http.h>

#include "common/address.h"
#include "tools/exporter/follower.h"

struct gv_exported {
    struct gv_follower follower;
    bool profiling;
};

struct gv_exporter {
    GV_VECTOR(struct gv_exported) boards;
    struct gv_errands errands;
    struct event_base *base;
    struct evhttp *http;
    struct event *news;
    struct event *reminder;
    char address[96]; /* where it listens, as in a URL */
    bool on_loopback;
};

/* The boards are borrowed. It must stay where it is; clear it even if this fails. */
int gv_exporter_init(struct gv_exporter *exporter, const struct gv_boards *boards,
                     const struct gv_address *listen, struct gv_error *error);
/* Serves until `quit_fd` can be read. */
int gv_exporter_run(struct gv_exporter *exporter, int quit_fd, struct gv_error *error);
void gv_exporter_clear(struct gv_exporter *exporter);

/* Answers a request, now or later. */
void gv_exporter_route(struct evhttp_request *request, void *exporter);
