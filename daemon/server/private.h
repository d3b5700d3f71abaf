/* What the files that serve a client share. */
#pragma once

#include <event2/bufferevent.h>

#include "daemon/names/fetch.h"
#include "daemon/server/connection.h"
#include "daemon/server/lease.h"
#include "daemon/server/serial.h"
#include "protocol/message.h"
#include "protocol/reader.h"

enum {
    GV_MAX_CLIENTS = 64,
};

/* More of a capture is taken from its log only while less than this waits to be sent. */
#define GV_LOW_WATER (64 * GV_KIB)

struct gv_connection {
    struct gv_connections *connections;
    LIST_ENTRY(gv_connection) link;
    struct bufferevent *input;  /* NULL while the client is away, and only its lease is left */
    struct bufferevent *output; /* the same as `input` on a socket */
    struct gv_reader reader;
    struct gv_buffer out;
    const struct gv_command_line *command;
    bool first_link;            /* the one that the daemon was started with */
    struct gv_serial *serial;   /* set if that is a terminal */
    struct bufferevent *onward; /* to another daemon, which has its capture or its snapshots */
    bool passed_on;             /* that one gets all that the client sends */
    size_t onward_greeting;     /* what is still to come of that daemon's preamble */

    struct gv_consumer consumer;
    bool wants_lease;
    struct gv_lease lease;
    bool announced; /* the client knows that its capture runs */
    bool parted;    /* it has been sent an end of its own */
    bool served;    /* it has been sent a capture, and closes the link when it has it all */
    bool leaving;   /* the link closes once the output is sent */
    struct gv_status_job *status_job;
    struct gv_fetching fetching;
    struct gv_desk *desk; /* once it has asked about snapshots */

    struct event *timer;
    bool beating;      /* the timer is set for the next heartbeat */
    bool spoke;        /* since the last one was due */
    uint64_t silence;  /* of the client, in the periods that have passed */
    uint64_t heard_at; /* or when the link was made */
};

/* connection.c */

void gv_connection_close(struct gv_connection *connection);
/* Its link is dead. It is closed, but for a lease that the client may come back to. */
void gv_connection_drop(struct gv_connection *connection, const char *how);
/* Closes it once its output is sent, from its own callback, so that no caller finds it gone. */
void gv_connection_leave(struct gv_connection *connection);
/* Gives up its place in a capture, and keeps the link. */
void gv_connection_leave_capture(struct gv_connection *connection);
size_t gv_connection_unsent(const struct gv_connection *connection);
/* Sends what `out` holds, given the result of making it. */
void gv_connection_send(struct gv_connection *connection, int result, const struct gv_error *error);
void gv_connection_reply(struct gv_connection *connection, const Gv__Reply *message);
void gv_connection_refuse(struct gv_connection *connection, const struct gv_error *why);

/* Logs "capture N: its owner WHAT". */
void gv_connection_log(const struct gv_connection *connection, const char *what);

/* requests.c */

/* Fails if the link cannot go on. A request that is merely refused is answered. */
int gv_connection_take(struct gv_connection *connection, const struct gv_frame *frame,
                       struct gv_error *error);
/* Parses a client's options, and holds them to the limits. */
int gv_connection_admit(const struct gv_connection *connection, const Gv__StartRequest *request,
                        struct gv_options *options, struct gv_error *error);
/* A job that is under way is left to end unheard. */
void gv_connection_forget_jobs(struct gv_connection *connection);

/* resume.c */

/* Answers, unless it fails. `frame` is the request's. */
int gv_connection_resume(struct gv_connection *connection, const Gv__ResumeRequest *request,
                         const struct gv_frame *frame, struct gv_error *error);
/* Returns whether it is open. */
bool gv_back_door_open(struct gv_connections *connections);
void gv_back_door_close(struct gv_connections *connections);

/* onward.c */

/* Owns `fd`, which may be -1. */
bool gv_onward_open(struct gv_connection *connection, int fd);
/* Passes on what the client has sent. */
void gv_onward_give(struct gv_connection *connection, struct gv_bytes bytes);

/* snapshots.c */

/* Answers, unless it fails. `frame` is the request's. */
int gv_connection_snapshot(struct gv_connection *connection, const Gv__SnapshotRequest *request,
                           const struct gv_frame *frame, struct gv_error *error);
/* These take NULL. */
bool gv_desk_busy(const struct gv_desk *desk);
void gv_desk_free(struct gv_desk *desk);

/* pulse.c */

void gv_pulse_on_timer(evutil_socket_t fd, short what, void *context);
/* Sets the timer for what the connection now waits for: a heartbeat, its client, or a request. */
void gv_pulse_arm(struct gv_connection *connection);
/* Whether closing it would take nothing from its client. */
bool gv_connection_idle(const struct gv_connection *connection);
