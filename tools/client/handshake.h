/* Proves a key to a board, and has the board prove it. */
#pragma once

#include "tools/client/keyring.h"
#include "tools/client/transport.h"

/*
 * Sets `transport->tls`, on a socket that has just connected. It gives up when `wake_fd` becomes
 * readable. The error's code is ECONNRESET if the link was cut, and another try may do better.
 */
int gv_handshake(struct gv_transport *transport, const struct gv_address *address,
                 const struct gv_found_key *found, int wake_fd, int timeout_ms,
                 struct gv_error *error);
