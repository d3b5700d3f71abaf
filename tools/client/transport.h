/* Reaches a daemon: connects to its socket, or starts one here or over ssh. */
#pragma once

#include <sys/types.h>

#include "common/address.h"

struct gv_transport {
    int fd;      /* a stream socket, or -1 */
    pid_t child; /* the daemon or ssh, or 0 */
    enum gv_address_kind kind;
};

struct gv_launch {
    char **command;       /* for the daemon to run, or NULL */
    bool keep_off_output; /* our standard output carries results: the command gets standard error */
};

/* A connection attempt is given up when `wake_fd` becomes readable. */
int gv_transport_open(struct gv_transport *transport, const struct gv_address *address,
                      struct gv_launch launch, int wake_fd, struct gv_error *error);
/* Waits for the child, if there is one, and returns its wait status or 0. */
int gv_transport_close(struct gv_transport *transport);

/* Closes a transport that ended before the daemon had spoken, and says what that suggests. */
int gv_transport_fail_silent(struct gv_transport *transport, struct gv_error *error);
