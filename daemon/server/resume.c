/*
 * A client that comes back with its ticket. To a listening daemon it comes as it did before. Over
 * ssh it starts a second daemon, which passes the link on through the first one's back door: an
 * abstract socket, named after that daemon's run, for processes of the same user.
 */
#include <event2/buffer.h>
#include <inttypes.h>
#include <sys/un.h>

#include "daemon/server/private.h"

static int door_socket(uint64_t run, int (*use)(int, const struct sockaddr *, socklen_t))
{
    struct sockaddr_un name = {AF_UNIX};
    int length =
        snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "gaviald/link/%" PRIu64, run);
    GV_SCOPED(gv_close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return fd >= 0 && use(fd, (const struct sockaddr *)&name, size) == 0 ? gv_take_fd(&fd) : -1;
}

static int bind_and_listen(int fd, const struct sockaddr *name, socklen_t size)
{
    return bind(fd, name, size) < 0 ? -1 : listen(fd, GV_MAX_CLIENTS);
}

static bool is_same_user(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
           peer.uid == geteuid();
}

static int connect_to_same_user(int fd, const struct sockaddr *name, socklen_t size)
{
    return connect(fd, name, size) == 0 && is_same_user(fd) ? 0 : -1;
}

static void on_knock(evutil_socket_t fd, short what, void *context)
{
    struct gv_connections *connections = context;
    GV_SCOPED(gv_close) int client = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
    /* The client would stay in the queue, and have the loop spin. */
    if (client < 0 && (errno == EMFILE || errno == ENFILE))
        gv_back_door_close(connections);
    if (client >= 0 && is_same_user(client))
        gv_connections_accept(connections, gv_connections_wrap(connections, gv_take_fd(&client)),
                              &(struct gv_error){0});
}

bool gv_back_door_open(struct gv_connections *connections)
{
    if (connections->back_door)
        return true;
    GV_SCOPED(gv_close) int fd = door_socket(connections->run, bind_and_listen);
    if (fd >= 0)
        connections->back_door =
            event_new(connections->registry->base, fd, EV_READ | EV_PERSIST, on_knock, connections);
    if (!connections->back_door)
        return false;
    gv_take_fd(&fd);
    return event_add(connections->back_door, NULL) == 0;
}

void gv_back_door_close(struct gv_connections *connections)
{
    int fd = connections->back_door ? event_get_fd(connections->back_door) : -1;
    gv_event_free(GV_TAKE(connections->back_door));
    gv_close(&fd);
}

static bool pass_on(struct gv_connection *connection, uint64_t run, const struct gv_frame *request)
{
    if (connection->onward || !gv_onward_open(connection, door_socket(run, connect_to_same_user)))
        return false;
    connection->passed_on = true;
    gv_onward_give(connection, request->whole);
    return true;
}

static void tell_why_gone(struct gv_connection *connection, const Gv__Ticket *ticket)
{
    const struct gv_connections *connections = connection->connections;
    struct gv_error why;
    if (!gv_lease_is_of_this_boot(ticket)) {
        gv_fail(&why, "the board has rebooted, and the capture ended with that");
        gv_cure(&why, "a flight recorder with its log on a disk keeps what led up to a reboot");
    } else if (ticket->daemon_run == connections->run) {
        gv_fail(&why, "the link was down for longer than the capture waits");
        gv_cure(&why, "record with a longer --grace");
    } else if (connections->started_for_client) {
        gv_fail(&why, "the gaviald that ran the capture is gone");
        gv_cure(&why, "if the link was down for long, record with a longer --grace; else see "
                      "whether the board ends a login's processes with the login");
    } else {
        gv_fail(&why, "gaviald was restarted, and the capture ended with that");
        gv_cure(&why, "its log on the board may say why");
    }
    Gv__Problem problem = gv_problem_of(&why);
    Gv__Reply reply = GV__REPLY__INIT;
    reply.problem = &problem;
    reply.capture_gone = true;
    gv_connection_reply(connection, &reply);
}

int gv_connection_resume(struct gv_connection *connection, const Gv__ResumeRequest *request,
                         const struct gv_frame *frame, struct gv_error *error)
{
    const Gv__Ticket *ticket = request->ticket;
    if (!ticket)
        return gv_fail(error, "a request to resume needs a ticket");
    /* Its old link may be dead without our knowing yet. */
    struct gv_connection *old;
    LIST_FOREACH (old, &connection->connections->all, link)
        if (gv_lease_matches(&old->lease, ticket))
            break;
    if (!old) {
        if (!connection->first_link || connection->serial || !gv_lease_is_of_this_boot(ticket) ||
            !pass_on(connection, ticket->daemon_run, frame))
            tell_why_gone(connection, ticket);
        return 0;
    }
    if (gv_lease_move(&old->lease, &old->consumer, &connection->lease, &connection->consumer,
                      request->sequence, error) < 0)
        return -1;
    gv_connection_close(old);
    gv_connection_log(connection, "is back");
    connection->consumer.notify(&connection->consumer);
    return 0;
}
