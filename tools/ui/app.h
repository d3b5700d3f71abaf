/* The GUI's side in C: one loop that reads the capture and answers the page. */
#pragma once

#include "tools/ui/analyst.h"
#include "tools/ui/server.h"

struct gv_app_settings {
    uint16_t port;
    uint64_t max_size; /* of a live capture's file */
    uint64_t memory;   /* for the timeline */
    const struct gv_places *places;
};

struct gv_app {
    struct gv_app_settings settings;
    struct event_base *base;
    struct gv_server server;
    struct gv_errands errands;
    struct event *news;
    struct event *reading;
    struct event *heartbeat;

    struct gv_session *session; /* or NULL */
    struct gv_analyst *analyst; /* of the session */
    uint64_t sessions;          /* how many there have been */
    json_t *board_options;      /* to remember, once the session's board has answered */
    json_t *to_delete;          /* recent captures that go once the session has one of its own */

    uint64_t version; /* of the state */
    uint64_t last_told;
    GV_VECTOR(struct evhttp_request *) waiting; /* for the next version */
};

/* It must stay where it is; clear it even if this fails. */
int gv_app_init(struct gv_app *app, const struct gv_app_settings *settings, struct gv_error *error);
void gv_app_clear(struct gv_app *app);

/* Shows another capture, or with NULL none. `output` may be NULL. */
int gv_app_open(struct gv_app *app, const struct gv_source_setup *source, const char *output,
                struct gv_error *error);
/* Serves until `quit_fd` can be read. */
int gv_app_run(struct gv_app *app, int quit_fd, struct gv_error *error);

/* Answers at once if the state's version is not `seen`, and otherwise when it changes. */
void gv_app_send_state(struct gv_app *app, struct evhttp_request *request, uint64_t seen);
void gv_app_changed(struct gv_app *app);
