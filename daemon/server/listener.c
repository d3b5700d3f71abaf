#include "daemon/server/listener.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include "common/log.h"
#include "daemon/system/service.h"

struct gv_listener {
    struct gv_listeners *listeners;
    int fd;
    struct event *readable;
    struct event *pause;
    char *path; /* of a unix socket, which is removed at the end */
};

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof(value));
}

static void admit(const struct gv_listeners *listeners, int client)
{
    struct gv_error error;
    struct bufferevent *link = gv_connections_wrap(listeners->connections, client);
    if (gv_connections_accept(listeners->connections, link, &error) < 0)
        gv_log_problem(GV_LOG_WARNING, error.cause, NULL);
}

static void greet_tcp(const struct gv_listener *listener, int client,
                      const struct sockaddr_storage *peer)
{
    struct gv_listeners *listeners = listener->listeners;
    /* The probes find a host that has vanished while no heartbeats are due. */
    set_option(client, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(client, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(client, IPPROTO_TCP, TCP_KEEPIDLE, 30);
    set_option(client, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    if (listeners->gate)
        gv_gate_enter(listeners->gate, client, peer);
    else
        admit(listeners, client);
}

static void greet_unix(const struct gv_listener *listener, int client)
{
    struct gv_error error;
    if (gv_peer_check(client, &error) == 0) {
        admit(listener->listeners, client);
        return;
    }
    gv_refusals_log(&listener->listeners->refusals, "a local client", error.cause);
    gv_peer_turn_away(client, &error);
    close(client);
}

static void on_client(evutil_socket_t fd, short what, void *context)
{
    struct gv_listener *listener = context;
    struct sockaddr_storage peer = {0};
    int client = accept4(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)},
                         SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client >= 0) {
        if (peer.ss_family == AF_UNIX)
            greet_unix(listener, client);
        else
            greet_tcp(listener, client, &peer);
        return;
    }
    struct gv_error error;
    gv_fail_errno(&error, errno, "cannot accept a client");
    struct gv_gate *gate = listener->listeners->gate;
    if (error.code == EAGAIN || error.code == ECONNABORTED || error.code == EINTR ||
        (error.code == EMFILE && gate && gv_gate_shed(gate)))
        return;
    /* The client stays in the queue, and would have the loop spin. */
    gv_log_problem(GV_LOG_WARNING, error.cause, error.cure);
    event_del(listener->readable);
    event_add(listener->pause, &(struct timeval){.tv_sec = 1});
}

static void on_pause_over(evutil_socket_t fd, short what, void *context)
{
    const struct gv_listener *listener = context;
    event_add(listener->readable, NULL);
}

static struct gv_socket_name name_of(int fd)
{
    struct sockaddr_storage address = {0};
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    return gv_socket_name(&address);
}

/* Takes a socket that listens. `path` is a file to remove with it, or NULL. */
static int adopt(struct gv_listeners *listeners, int *fd, const char *path, struct gv_error *error)
{
    struct event_base *base = listeners->connections->registry->base;
    struct gv_listener *listener = calloc(1, sizeof(*listener));
    if (!listener || !GV_PUSH(&listeners->all, listener)) {
        free(listener);
        return gv_fail_memory(error);
    }
    listener->listeners = listeners;
    listener->fd = gv_take_fd(fd);
    listener->path = path ? strdup(path) : NULL;
    listener->readable = event_new(base, listener->fd, EV_READ | EV_PERSIST, on_client, listener);
    listener->pause = evtimer_new(base, on_pause_over, listener);
    if (!listener->readable || !listener->pause || event_add(listener->readable, NULL) < 0)
        return gv_fail_memory(error);
    gv_log(GV_LOG_INFO, "listening on %s", name_of(listener->fd).text);
    return 0;
}

static int new_socket(int family)
{
    return socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static int fail_to_listen(struct gv_error *error, int code, const char *text)
{
    gv_fail_errno(error, code, "cannot listen on %s", text);
    if (code == EADDRINUSE)
        return gv_cure(error,
                       "another gaviald may be running; use it, or --listen on another address");
    if (code == EADDRNOTAVAIL || code == EAFNOSUPPORT)
        return gv_cure(error, "give an address that this board has, or :PORT for all of them");
    return -1;
}

/* A socket's file outlives a daemon that was killed. */
static void remove_if_stale(const struct sockaddr_un *name)
{
    struct stat status;
    GV_SCOPED(gv_close) int fd = new_socket(AF_UNIX);
    if (fd >= 0 && lstat(name->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(fd, (const struct sockaddr *)name, sizeof(*name)) < 0 && errno == ECONNREFUSED)
        unlink(name->sun_path);
}

static int listen_unix(struct gv_listeners *listeners, const struct gv_address *address,
                       const char *text, struct gv_error *error)
{
    struct sockaddr_un name = gv_address_unix(address);
    remove_if_stale(&name);
    GV_SCOPED(gv_close) int fd = new_socket(AF_UNIX);
    /* The file takes the socket's mode, less the umask: it is never open to everyone. */
    if (fd < 0 || fchmod(fd, 0660) < 0 ||
        bind(fd, (const struct sockaddr *)&name, sizeof(name)) < 0 || listen(fd, SOMAXCONN) < 0)
        return fail_to_listen(error, errno, text);
    return adopt(listeners, &fd, name.sun_path, error);
}

static int guard_tcp(struct gv_listeners *listeners, const char *text, struct gv_error *error)
{
    if (listeners->access->no_auth || listeners->gate)
        return 0;
    listeners->gate = gv_access_gate(listeners->access, listeners->connections, text, error);
    return listeners->gate ? 0 : -1;
}

static int listen_tcp(struct gv_listeners *listeners, const struct gv_address *address,
                      const char *text, struct gv_error *error)
{
    if (guard_tcp(listeners, text, error) < 0)
        return -1;
    GV_AUTO(freeaddrinfo) struct addrinfo *candidates = NULL;
    if (gv_address_resolve(address, AI_PASSIVE, &candidates, error) < 0)
        return -1;
    bool any = false;
    for (const struct addrinfo *candidate = candidates; candidate; candidate = candidate->ai_next) {
        GV_SCOPED(gv_close) int fd = new_socket(candidate->ai_family);
        if (fd >= 0) {
            set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
            set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
        }
        if (fd < 0 || bind(fd, candidate->ai_addr, candidate->ai_addrlen) < 0 ||
            listen(fd, SOMAXCONN) < 0) {
            fail_to_listen(error, errno, text);
            /* One family is enough, on a kernel that lacks the other. */
            if (error->code == EAFNOSUPPORT || error->code == EADDRNOTAVAIL)
                continue;
            return -1;
        }
        if (adopt(listeners, &fd, NULL, error) < 0)
            return -1;
        any = true;
    }
    return any ? 0 : -1;
}

int gv_listeners_parse(struct gv_address *address, const char *text, struct gv_error *error)
{
    if (gv_address_parse(address, text, error) < 0)
        return -1;
    if (address->kind == GV_ADDRESS_UNIX || address->kind == GV_ADDRESS_TCP)
        return 0;
    gv_fail_usage(error, "cannot listen on %s", text);
    return gv_cure(error, "write [HOST]:PORT or unix:PATH");
}

int gv_listeners_add(struct gv_listeners *listeners, const char *text, struct gv_error *error)
{
    struct gv_address address;
    if (gv_listeners_parse(&address, text, error) < 0)
        return -1;
    return (address.kind == GV_ADDRESS_UNIX ? listen_unix : listen_tcp)(listeners, &address, text,
                                                                        error);
}

static int inherit(struct gv_listeners *listeners, int fd, struct gv_error *error)
{
    struct gv_socket_name name = name_of(fd);
    int listening = 0, family = 0;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)});
    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){sizeof(listening)});
    if (!listening || evutil_make_socket_nonblocking(fd) < 0) {
        gv_fail_usage(error, "systemd passed %s, which does not listen for connections", name.text);
        return gv_cure(error, "in the socket unit, use ListenStream and Accept=no");
    }
    if (family != AF_UNIX && guard_tcp(listeners, name.text, error) < 0)
        return -1;
    return adopt(listeners, &fd, NULL, error);
}

int gv_listeners_inherit(struct gv_listeners *listeners, struct gv_error *error)
{
    for (int i = 0, count = gv_service_take_sockets(); i < count; i++)
        if (inherit(listeners, GV_FIRST_PASSED_SOCKET + i, error) < 0)
            return -1;
    return 0;
}

void gv_listeners_clear(struct gv_listeners *listeners)
{
    GV_EACH (item, &listeners->all) {
        struct gv_listener *listener = *item;
        gv_event_free(listener->readable);
        gv_event_free(listener->pause);
        gv_close(&listener->fd);
        if (listener->path)
            unlink(listener->path);
        free(listener->path);
        free(listener);
    }
    GV_RELEASE(&listeners->all);
    gv_gate_free(GV_TAKE(listeners->gate));
}
