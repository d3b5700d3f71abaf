#include "tools/client/handshake.h"

#include <poll.h>

#include "common/clock.h"
#include "common/memory.h"
#include "protocol/tls.h"

#define CHECK_ADDRESS "check the address and the port (gaviald's own is " GV_DEFAULT_PORT ")"

static int await(int fd, short what, int wake_fd, uint64_t deadline, struct gv_error *error)
{
    struct pollfd waits[] = {{fd, what}, {wake_fd, POLLIN}};
    for (uint64_t now; (now = gv_now()) < deadline;) {
        if (poll(waits, GV_LENGTH(waits), (int)((deadline - now) / GV_MILLISECOND) + 1) <= 0)
            continue;
        return waits[1].revents ? gv_fail_errno(error, ECANCELED, "cannot connect") : 0;
    }
    gv_fail_errno(error, ETIMEDOUT, "it does not answer as gaviald does");
    return gv_cure(error, CHECK_ADDRESS);
}

int gv_handshake(struct gv_transport *transport, const struct gv_address *address,
                 const struct gv_found_key *found, int wake_fd, int timeout_ms,
                 struct gv_error *error)
{
    GV_AUTO(gv_tls_context_free)
    struct gv_tls_context *context = gv_tls_context_new(&found->key, GV_TLS_CLIENT, error);
    if (!context)
        return -1;
    transport->tls = gv_must_exist(gv_tls_new(context, transport->fd));
    uint64_t deadline = gv_now() + (uint64_t)timeout_ms * GV_MILLISECOND;
    for (;;) {
        enum gv_tls_step step = gv_tls_shake(transport->tls);
        switch (step) {
        case GV_TLS_READY:
            return 0;
        case GV_TLS_WANTS_INPUT:
        case GV_TLS_WANTS_ROOM:
            if (await(transport->fd, step == GV_TLS_WANTS_INPUT ? POLLIN : POLLOUT, wake_fd,
                      deadline, error) < 0)
                return -1;
            break;
        case GV_TLS_CUT:
            gv_fail_errno(error, ECONNRESET, "the link closed before the key was checked");
            return gv_cure(error, "check that gaviald is what runs there, and see what it logged");
        case GV_TLS_WRONG_KEY:
            return gv_keyring_fail_wrong(found, address, error);
        case GV_TLS_NOT_TLS:
            /* To go on in the clear would let anyone pose as the board. */
            return gv_keyring_fail_unwanted(found, error);
        case GV_TLS_STRANGER:
            gv_fail(error, "it speaks TLS, but not as gaviald does");
            return gv_cure(error, CHECK_ADDRESS);
        }
    }
}
