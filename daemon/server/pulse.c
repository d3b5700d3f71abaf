/* The one timer of a connection. A daemon without clients has none. */
#include "daemon/server/private.h"
#include "protocol/heartbeat.h"

#define IDLE_TIME (120 * GV_SECOND)
/* After a capture, its client may unwind for long before it asks for a binary. */
#define SERVED_IDLE_TIME (1800 * GV_SECOND)

bool gv_connection_idle(const struct gv_connection *connection)
{
    if (!connection->input || connection->leaving)
        return connection->input;
    /* Where it is passed on, the other daemon will tire of it. */
    bool waits = connection->consumer.capture || connection->status_job || connection->onward ||
                 connection->fetching.job || gv_desk_busy(connection->desk);
    bool reads = (connection->served || connection->desk) && gv_connection_unsent(connection);
    return !connection->first_link && !waits && !reads;
}

static void set_timer(struct gv_connection *connection, uint64_t delay)
{
    struct timeval time = gv_timeval(delay);
    event_add(connection->timer, &time);
}

void gv_pulse_arm(struct gv_connection *connection)
{
    const struct gv_capture *capture = connection->consumer.capture;
    bool was_beating = connection->beating;
    connection->beating =
        connection->input && connection->lease.active && !gv_capture_withholds(capture);
    if (connection->beating && was_beating)
        return;
    if (connection->beating)
        set_timer(connection, GV_HEARTBEAT_PERIOD);
    else if (!connection->input)
        set_timer(connection, connection->lease.grace);
    else if (connection->leaving || (!capture && !connection->first_link))
        set_timer(connection,
                  connection->served && !connection->leaving ? SERVED_IDLE_TIME : IDLE_TIME);
    else
        event_del(connection->timer);
}

/* Silence is counted in periods, so that a daemon that was held up does not blame its clients. */
static void beat(struct gv_connection *connection)
{
    const struct gv_lease *lease = &connection->lease;
    uint64_t patience = gv_heartbeat_patience(bufferevent_getfd(connection->input));
    connection->silence += GV_HEARTBEAT_PERIOD;
    /* Where no other link can follow, the grace time is spent in waiting for this one. */
    if (connection->silence > patience + (lease->resumable ? 0 : lease->grace)) {
        if (connection->serial)
            gv_connection_leave_capture(connection);
        else
            gv_connection_drop(connection, "fell silent");
        return;
    }
    set_timer(connection, GV_HEARTBEAT_PERIOD);
    struct gv_error error;
    if (!connection->spoke && !gv_connection_unsent(connection))
        gv_connection_send(connection, gv_heartbeat_write(&connection->out, 0, false, &error),
                           &error);
    connection->spoke = false;
}

void gv_pulse_on_timer(evutil_socket_t fd, short what, void *context)
{
    struct gv_connection *connection = context;
    if (connection->beating) {
        beat(connection);
    } else if (!connection->input) {
        gv_connection_log(connection, "did not come back");
        gv_connection_close(connection);
    } else if (gv_connection_idle(connection)) {
        gv_connection_close(connection);
    } else {
        gv_pulse_arm(connection);
    }
}
