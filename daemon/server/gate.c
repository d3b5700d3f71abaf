#include "daemon/server/gate.h"

#include <netinet/in.h>
#include <string.h>

#include "common/clock.h"
#include "daemon/server/peer.h"
#include "protocol/tls.h"

#if GV_HAVE_TLS
#include <event2/bufferevent_ssl.h>
#endif

enum {
    ROOM_SIZE = 64,
    HANDSHAKE_SECONDS = 10,
};

/* The oldest is first. */
struct room {
    struct visitor *visitors[ROOM_SIZE];
    size_t count;
};

struct gv_gate {
    struct gv_connections *connections;
    struct gv_tls_context *context;
    struct room strangers;
    struct room friends; /* they have shown the key */
    struct gv_refusals refusals;
};

struct visitor {
    struct gv_gate *gate;
    struct room *room; /* or NULL */
    int fd;
    struct sockaddr_storage peer;
    uint64_t deadline;
    struct event *wait;
    struct ssl_st *tls; /* NULL until it has begun a handshake */
    bool refused;       /* it stays to read why, which closing now could reset */
};

static void leave_room(struct visitor *visitor)
{
    struct room *room = GV_TAKE(visitor->room);
    size_t kept = 0;
    for (size_t i = 0; room && i < room->count; i++)
        if (room->visitors[i] != visitor)
            room->visitors[kept++] = room->visitors[i];
    if (room)
        room->count = kept;
}

static void dismiss(struct visitor *visitor)
{
    leave_room(visitor);
    gv_event_free(visitor->wait);
    gv_tls_free(visitor->tls);
    gv_close(&visitor->fd);
    free(visitor);
}

static void log_refusal(struct visitor *visitor, const char *why)
{
    if (!visitor->refused)
        gv_refusals_log(&visitor->gate->refusals, gv_socket_name(&visitor->peer).text, why);
    visitor->refused = true;
}

static bool same_host(const struct sockaddr_storage *a, const struct sockaddr_storage *b)
{
    if (a->ss_family != b->ss_family)
        return false;
    if (a->ss_family == AF_INET)
        return ((const struct sockaddr_in *)a)->sin_addr.s_addr ==
               ((const struct sockaddr_in *)b)->sin_addr.s_addr;
    return !memcmp(&((const struct sockaddr_in6 *)a)->sin6_addr,
                   &((const struct sockaddr_in6 *)b)->sin6_addr, sizeof(struct in6_addr));
}

static bool make_room(struct room *room)
{
    struct visitor *chosen = NULL;
    for (size_t i = 0, most = 0; most < room->count - i; i++) {
        size_t count = 0;
        for (size_t j = i; j < room->count; j++)
            count += same_host(&room->visitors[i]->peer, &room->visitors[j]->peer);
        if (count > most) {
            most = count;
            chosen = room->visitors[i];
        }
    }
    if (!chosen)
        return false;
    log_refusal(chosen, "too many are waiting to show a key");
    dismiss(chosen);
    return true;
}

static void enter_room(struct visitor *visitor, struct room *room)
{
    if (visitor->room == room)
        return;
    leave_room(visitor);
    if (room->count == ROOM_SIZE)
        make_room(room);
    room->visitors[room->count++] = visitor;
    visitor->room = room;
}

static void on_visitor(evutil_socket_t fd, short what, void *context);

static void await(struct visitor *visitor, short what)
{
    struct gv_gate *gate = visitor->gate;
    uint64_t now = gv_now();
    struct timeval left = gv_timeval(visitor->deadline - GV_MIN(now, visitor->deadline));
    bool shown = !visitor->refused && visitor->tls && gv_tls_key_seen(visitor->tls);
    enter_room(visitor, shown ? &gate->friends : &gate->strangers);
    gv_event_free(visitor->wait);
    visitor->wait =
        event_new(gate->connections->registry->base, visitor->fd, what, on_visitor, visitor);
    if (!visitor->wait || event_add(visitor->wait, &left) < 0)
        dismiss(visitor);
}

static void refuse(struct visitor *visitor, const char *why)
{
    log_refusal(visitor, why);
    gv_tls_free(GV_TAKE(visitor->tls));
    shutdown(visitor->fd, SHUT_WR);
    await(visitor, EV_READ);
}

static void refuse_plain(struct visitor *visitor)
{
    struct gv_error error;
    gv_fail(&error, "this port speaks TLS, and the client spoke in the clear");
    gv_cure(&error, "connect with gavial, and give it the board's key: gavial key add BOARD");
    error.code = ENOKEY;
    gv_peer_turn_away(visitor->fd, &error);
    refuse(visitor, "it spoke in the clear, and this port needs TLS with the key");
}

static void admit(struct visitor *visitor)
{
    struct gv_connections *connections = visitor->gate->connections;
    struct bufferevent *link = NULL;
    gv_event_free(GV_TAKE(visitor->wait));
#if GV_HAVE_TLS
    link = bufferevent_openssl_socket_new(connections->registry->base, gv_take_fd(&visitor->fd),
                                          GV_TAKE(visitor->tls), BUFFEREVENT_SSL_OPEN,
                                          BEV_OPT_CLOSE_ON_FREE);
#endif
    struct gv_error error;
    if (gv_connections_accept(connections, link, &error) < 0)
        log_refusal(visitor, error.cause);
    dismiss(visitor);
}

static void shake(struct visitor *visitor)
{
    switch (visitor->tls ? gv_tls_shake(visitor->tls) : GV_TLS_CUT) {
    case GV_TLS_READY:
        admit(visitor);
        break;
    case GV_TLS_WANTS_INPUT:
        await(visitor, EV_READ);
        break;
    case GV_TLS_WANTS_ROOM:
        await(visitor, EV_WRITE);
        break;
    case GV_TLS_CUT:
        dismiss(visitor);
        break;
    case GV_TLS_WRONG_KEY:
        refuse(visitor, "it has the wrong key");
        break;
    case GV_TLS_NOT_TLS:
    case GV_TLS_STRANGER:
        refuse(visitor, "it offered no key over TLS 1.3");
        break;
    }
}

/* Its first byte tells a handshake from anything else. What a refused one sends is thrown away. */
static void listen_to(struct visitor *visitor)
{
    uint8_t bytes[1024];
    ssize_t got = recv(visitor->fd, bytes, sizeof(bytes), visitor->refused ? 0 : MSG_PEEK);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
        dismiss(visitor);
    } else if (got < 0 || visitor->refused) {
        await(visitor, EV_READ);
    } else if (bytes[0] != GV_TLS_HANDSHAKE) {
        refuse_plain(visitor);
    } else {
        visitor->tls = gv_tls_new(visitor->gate->context, visitor->fd);
        shake(visitor);
    }
}

static void on_visitor(evutil_socket_t fd, short what, void *context)
{
    struct visitor *visitor = context;
    if (what & EV_TIMEOUT || gv_now() > visitor->deadline) {
        log_refusal(visitor, "it showed no key in time");
        dismiss(visitor);
    } else {
        (visitor->tls ? shake : listen_to)(visitor);
    }
}

void gv_gate_enter(struct gv_gate *gate, int fd, const struct sockaddr_storage *peer)
{
    struct visitor *visitor = malloc(sizeof(*visitor));
    if (!visitor) {
        close(fd);
        return;
    }
    *visitor = (struct visitor){gate, NULL, fd, *peer, gv_now() + HANDSHAKE_SECONDS * GV_SECOND};
    listen_to(visitor);
}

bool gv_gate_shed(struct gv_gate *gate)
{
    return make_room(&gate->strangers) || make_room(&gate->friends);
}

struct gv_gate *gv_gate_new(struct gv_connections *connections, const struct gv_key *key,
                            struct gv_error *error)
{
    GV_AUTO(free) struct gv_gate *gate = calloc(1, sizeof(*gate));
    if (!gate) {
        gv_fail_memory(error);
        return NULL;
    }
    gate->connections = connections;
    gate->context = gv_tls_context_new(key, GV_TLS_SERVER, error);
    return gate->context ? GV_TAKE(gate) : NULL;
}

static void empty(const struct room *room)
{
    for (size_t i = room->count; i > 0; i--)
        dismiss(room->visitors[i - 1]);
}

void gv_gate_free(struct gv_gate *gate)
{
    if (!gate)
        return;
    empty(&gate->strangers);
    empty(&gate->friends);
    gv_tls_context_free(gate->context);
    free(gate);
}
