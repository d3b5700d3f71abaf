/* Passes a client's requests to another gaviald on this board, and that one's answers back. */
#include <event2/buffer.h>

#include "daemon/server/private.h"

void gv_onward_give(struct gv_connection *connection, struct gv_bytes bytes)
{
    /* A client says so little that it fills the socket only if the other daemon is stuck. */
    if (send(bufferevent_getfd(connection->onward), bytes.data, bytes.size, MSG_NOSIGNAL) !=
        (ssize_t)bytes.size)
        gv_connection_leave(connection);
}

static void on_readable(struct bufferevent *link, void *context)
{
    struct gv_connection *connection = context;
    struct evbuffer *input = bufferevent_get_input(link);
    size_t greeting = GV_MIN(connection->onward_greeting, evbuffer_get_length(input));
    connection->onward_greeting -= greeting;
    if (evbuffer_drain(input, greeting) < 0 ||
        bufferevent_write_buffer(connection->output, input) < 0)
        gv_connection_leave(connection);
    if (gv_connection_unsent(connection) > GV_LOW_WATER)
        bufferevent_disable(link, EV_READ);
}

static void on_event(struct bufferevent *link, short what, void *context)
{
    gv_connection_leave(context);
}

bool gv_onward_open(struct gv_connection *connection, int fd)
{
    connection->onward = fd < 0 ? NULL : gv_connections_wrap(connection->connections, fd);
    if (!connection->onward)
        return false;
    connection->onward_greeting = GV_PREAMBLE_SIZE;
    bufferevent_setcb(connection->onward, on_readable, NULL, on_event, connection);
    GV_SCOPED(gv_buffer_clear) struct gv_buffer preamble = {0};
    gv_preamble_write(&preamble);
    if (preamble.failed || bufferevent_enable(connection->onward, EV_READ) < 0)
        gv_connection_leave(connection);
    else
        gv_onward_give(connection, gv_buffer_bytes(&preamble));
    return true;
}
