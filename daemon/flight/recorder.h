/* A daemon's flight recorder: a capture that no client owns, and whose firings go to the shelf. */
#pragma once

#include "daemon/capture/registry.h"
#include "daemon/flight/mirror.h"
#include "daemon/flight/schedule.h"
#include "daemon/flight/settings.h"

/* Set the first five fields, and leave the rest zeroes. */
struct gv_recorder {
    struct gv_registry *registry;
    const struct gv_flight_settings *settings;
    bool serves_many; /* the daemon outlives its links */
    /* Of one that the settings started. `error` may be NULL. */
    void (*ended)(void *context, const struct gv_error *error);
    void *context;

    struct gv_consumer consumer;
    bool standing; /* the settings started it, and no client may stop it */
    bool running;
    struct gv_mirror *mirror;
    struct gv_schedule *schedule; /* while its capture runs */
    struct gv_unsaved unsaved;
    uint64_t last_request; /* when a client last had one saved, or 0 */
    Gv__Clocks dated;      /* the reading by which the saved snapshots were last dated */
    struct gv_job redating;
    bool is_redating;
    size_t held; /* snapshots that links hold in memory, or wait for */
};

/* Only once the registry is empty. */
void gv_recorder_clear(struct gv_recorder *recorder);

/* The capture is then `consumer.capture`. */
int gv_recorder_start(struct gv_recorder *recorder, const struct gv_options *options,
                      struct gv_error *error);
/* The same for the settings. It blocks while it recovers a log. */
int gv_recorder_stand(struct gv_recorder *recorder, const struct gv_options *options,
                      struct gv_error *error);
int gv_recorder_stop(struct gv_recorder *recorder, struct gv_error *error);

/* The running capture in flight mode that has this id; for 0, the recorder's, or else the newest.
 */
struct gv_capture *gv_recorder_find(const struct gv_recorder *recorder, uint32_t id);
/* Fails unless the shelf's rate allows one more that was asked for. Counts it. */
int gv_recorder_allow_save(struct gv_recorder *recorder, struct gv_error *error);
/* Adds what is still to be saved, and what could not be, to a list of snapshots. */
bool gv_recorder_describe_saves(const struct gv_recorder *recorder, Gv__SnapshotReply *reply,
                                struct gv_arena *arena);
/* What SIGUSR1 does. */
void gv_recorder_signal(struct gv_recorder *recorder);
