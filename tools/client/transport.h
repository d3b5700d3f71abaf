/* Reaches a daemon: connects to its socket, or starts one here or over ssh. */
#pragma once

#include <sys/types.h>

#include "common/address.h"

struct gv_transport {
    int fd;      /* a stream socket or a serial line, or -1 */
    pid_t child; /* the daemon or ssh, or 0 */
    enum gv_address_kind kind;
    struct ssl_st *tls; /* or NULL */
};

struct gv_launch {
    char **command;       /* for the daemon to run, or NULL */
    bool keep_off_output; /* our standard output carries results: the command gets standard error */
    int patience_ms;      /* for connecting, or 0 for the usual time */
    const char *key_file; /* or NULL for the key that is kept for the board */
};

/* A connection attempt is given up when `wake_fd` becomes readable. */
int gv_transport_open(struct gv_transport *transport, const struct gv_address *address,
                      struct gv_launch launch, int wake_fd, struct gv_error *error);
/*
 * As read(2) and write(2), for one thread at a time. After EAGAIN, poll `fd`; then repeat a write
 * with the same bytes. A read of 16 KiB or more leaves nothing behind that poll would miss.
 */
ssize_t gv_transport_read(struct gv_transport *transport, void *data, size_t size);
ssize_t gv_transport_write(struct gv_transport *transport, const void *data, size_t size);

/* Waits for the child, if there is one, and returns its wait status or 0. */
int gv_transport_close(struct gv_transport *transport);

/* Closes a transport that ended before the daemon had spoken, and says what that suggests. */
int gv_transport_fail_silent(struct gv_transport *transport, struct gv_error *error);
