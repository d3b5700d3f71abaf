/* Who is at the other end of a socket, and what is said of those who are turned away. */
#pragma once

#include <sys/socket.h>

#include "common/error.h"

/* An address as --listen would take it. */
struct gv_socket_name {
    char text[128];
};
struct gv_socket_name gv_socket_name(const struct sockaddr_storage *address);

/*
 * Fails unless the client of a unix socket is root, the daemon's own user, or the owner or in the
 * group of the socket's file. So a mode that is too wide lets nobody else in.
 */
int gv_peer_check(int fd, struct gv_error *error);

/* Keeps strangers from filling the log. All zeroes is a new one. */
struct gv_refusals {
    uint64_t minute_end;
    unsigned logged; /* in this minute */
};
void gv_refusals_log(struct gv_refusals *refusals, const char *who, const char *why);

/* Greets a client in the clear with an error, as far as its socket takes that at once. */
void gv_peer_turn_away(int fd, const struct gv_error *why);
