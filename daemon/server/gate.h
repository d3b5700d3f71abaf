/*
 * Holds a TCP client until it has proved that it has the key. These always hold:
 *
 * - Nothing that a client sends reaches a parser of ours before that.
 * - Whoever waits here has a deadline, and takes none of the places of those who are through.
 * - A newcomer is never turned away. If there is no room, the address with the most waiting loses
 *   its oldest; and those whose first message showed the key wait apart from those who showed none.
 * - Refusals are logged a few a minute, however many there are.
 */
#pragma once

#include <sys/socket.h>

#include "daemon/server/connection.h"
#include "protocol/key.h"

struct gv_gate;

struct gv_gate *gv_gate_new(struct gv_connections *connections, const struct gv_key *key,
                            struct gv_error *error);
void gv_gate_free(struct gv_gate *gate);

/* Owns `fd`, which must not block, from here on. */
void gv_gate_enter(struct gv_gate *gate, int fd, const struct sockaddr_storage *peer);
/* Frees a descriptor by closing one who waits, if anyone does. */
bool gv_gate_shed(struct gv_gate *gate);
