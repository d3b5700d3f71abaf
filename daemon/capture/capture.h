/* One capture, from its request to its end frame, and the readers of its log. */
#pragma once

#include <sys/queue.h>

#include "daemon/log/log.h"
#include "daemon/signals/sensors.h"
#include "daemon/system/command.h"
#include "daemon/system/workers.h"
#include "protocol/options.h"

enum gv_phase {
    GV_PHASE_STARTING,
    GV_PHASE_RUNNING,
    GV_PHASE_STOPPING, /* the events are off; it waits for its command or a last scan */
    GV_PHASE_ENDED,
    GV_PHASE_FAILED, /* it never ran, and has no frames */
};

/* Embed it in whatever consumes a capture. */
struct gv_consumer {
    /* The phase changed, or there is more to read. It may detach itself, and no other. */
    void (*notify)(struct gv_consumer *consumer);
    /* If set, it is told of the first firing of each round in flight mode. An owner that has none
     * is given one snapshot: the first firing ends its capture, and it reads nothing till then. */
    void (*fired)(struct gv_consumer *consumer, const Gv__Firing *firing);
    struct gv_capture *capture; /* NULL while it is not attached */
    bool owner;                 /* the capture stops when its owner leaves */
    bool writes_to_memory;      /* what it reads goes into a file of a tmpfs */
    struct gv_log_cursor cursor;
    /* If set, it may go back to here, so the log keeps what follows for as long as that fits. */
    const struct gv_log_cursor *fallback;
    LIST_ENTRY(gv_consumer) link;
};

struct gv_registry;

struct gv_capture_setup {
    uint32_t id;
    const struct gv_registry *registry;
    struct event_base *base;
    struct gv_workers *workers;
    struct event *reaper; /* made active whenever gv_capture_spent may have become true */
    const Gv__StartRequest *request;
    const struct gv_command_line *command; /* or NULL */
    const struct gv_polled_files *polled_files;
    bool for_client; /* it was asked for over a link, and not by the daemon's own settings */
};

struct gv_capture;

/* Begins to start it. Attach its owner before the loop runs again. */
struct gv_capture *gv_capture_new(const struct gv_capture_setup *setup, struct gv_error *error);
/* Only once it is spent. */
void gv_capture_free(struct gv_capture *capture);
/* Whether it is over, with no consumer and no job left. */
bool gv_capture_spent(const struct gv_capture *capture);

/* The first reason stands. */
void gv_capture_stop(struct gv_capture *capture, Gv__End__Reason reason);

/* Stops or restarts its events, which leaves a gap. */
void gv_capture_pause(struct gv_capture *capture, bool paused);

uint32_t gv_capture_id(const struct gv_capture *capture);
enum gv_phase gv_capture_phase(const struct gv_capture *capture);
const struct gv_options *gv_capture_options(const struct gv_capture *capture);
/* Whether it gives its consumers nothing until it stops. */
bool gv_capture_withholds(const struct gv_capture *capture);
/* Why it failed, or ended in an error; else NULL. */
const struct gv_error *gv_capture_error(const struct gv_capture *capture);
/* The files that it saw mapped, or NULL. */
struct gv_mapped_files *gv_capture_files(const struct gv_capture *capture);
/* Only while it runs. */
const Gv__Attrs *gv_capture_attrs(const struct gv_capture *capture);
/* `status` borrows from the capture. */
void gv_capture_describe(const struct gv_capture *capture, Gv__CaptureStatus *status);

void gv_consumer_attach(struct gv_consumer *consumer, struct gv_capture *capture, bool owner);
void gv_consumer_detach(struct gv_consumer *consumer);
/* Appends the next frames. Returns 1, or 0 if there are none for now. */
int gv_consumer_read(struct gv_consumer *consumer, struct gv_buffer *out, struct gv_error *error);
/* Goes back to its fallback, and on from there to just after a frame that it has read before. */
void gv_consumer_rewind(struct gv_consumer *consumer, uint64_t sequence);
/* For one that joined a running capture: appends all that there is, and an end of its own. */
int gv_consumer_part(struct gv_consumer *consumer, struct gv_buffer *out, struct gv_error *error);
/* Whether it has read all that there will be. */
bool gv_consumer_finished(const struct gv_consumer *consumer);
