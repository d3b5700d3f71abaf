/* The captures of one daemon. */
#pragma once

#include "daemon/capture/capture.h"

struct gv_registry {
    struct event_base *base;
    struct gv_workers *workers;
    uint32_t max_captures;
    /* Called when the last capture has gone. */
    void (*emptied)(void *context);
    void *context;
    const struct gv_polled_files *polled_files;

    GV_VECTOR(struct gv_capture *) captures;
    uint32_t last_id;
    struct event *reaper;
};

/* The first six fields must be set, and the rest be zeroes. */
int gv_registry_init(struct gv_registry *registry, struct gv_error *error);
/* Only once it holds no capture. */
void gv_registry_clear(struct gv_registry *registry);

/* Starts a capture that `owner` consumes. `command` may be NULL. */
int gv_registry_start(struct gv_registry *registry, const Gv__StartRequest *request,
                      const struct gv_command_line *command, struct gv_consumer *owner,
                      struct gv_error *error);
/* The same for a client, for whom a signal to the daemon is no planned end. */
int gv_registry_start_for_client(struct gv_registry *registry, const Gv__StartRequest *request,
                                 const struct gv_command_line *command, struct gv_consumer *owner,
                                 struct gv_error *error);
int gv_registry_join(struct gv_registry *registry, uint32_t id, struct gv_consumer *consumer,
                     struct gv_error *error);
void gv_registry_stop_all(struct gv_registry *registry, Gv__End__Reason reason);

/* Adds the running captures to `status`, which then borrows from them. */
bool gv_registry_describe(const struct gv_registry *registry, Gv__Status *status,
                          struct gv_arena *arena);
