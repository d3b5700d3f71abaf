#include <event2/buffer.h>

#include "common/clock.h"
#include "common/log.h"
#include "daemon/server/private.h"
#include "protocol/heartbeat.h"

#define MAX_REQUEST (64 * GV_KIB)

/* Lets go of all that belongs to the link, and not to the lease. */
static void unlink_client(struct gv_connection *connection)
{
    gv_connection_forget_jobs(connection);
    gv_serial_free(GV_TAKE(connection->serial));
    if (connection->onward)
        bufferevent_free(GV_TAKE(connection->onward));
    if (connection->output && connection->output != connection->input)
        bufferevent_free(connection->output);
    if (connection->input)
        bufferevent_free(connection->input);
    connection->input = connection->output = NULL;
    gv_reader_clear(&connection->reader);
    gv_buffer_clear(&connection->out);
}

void gv_connection_close(struct gv_connection *connection)
{
    struct gv_connections *connections = connection->connections;
    gv_lease_end(&connection->lease, &connection->consumer);
    unlink_client(connection);
    gv_event_free(connection->timer);
    LIST_REMOVE(connection, link);
    free(connection);
    if (--connections->count)
        return;
    gv_back_door_close(connections);
    connections->emptied(connections->context);
}

void gv_connection_log(const struct gv_connection *connection, const char *what)
{
    const struct gv_consumer *consumer = &connection->consumer;
    /* Under ssh the log goes by the very link that has failed, and could block. */
    if (!connection->connections->started_for_client)
        gv_log(GV_LOG_INFO, "capture %u: %s %s", gv_capture_id(consumer->capture),
               consumer->owner ? "its owner" : "a reader", what);
}

static size_t count_away(const struct gv_connections *connections)
{
    size_t count = 0;
    const struct gv_connection *connection;
    LIST_FOREACH (connection, &connections->all, link)
        count += !connection->input;
    return count;
}

void gv_connection_drop(struct gv_connection *connection, const char *how)
{
    const struct gv_lease *lease = &connection->lease;
    const struct gv_connections *connections = connection->connections;
    if (!lease->resumable || connections->closing || count_away(connections) >= GV_MAX_CLIENTS) {
        gv_connection_close(connection);
        return;
    }
    char what[128];
    snprintf(what, sizeof(what), "%s, and has %s to come back", how,
             gv_format_grace(lease->grace).text);
    gv_connection_log(connection, what);
    unlink_client(connection);
    gv_pulse_arm(connection);
}

size_t gv_connection_unsent(const struct gv_connection *connection)
{
    return evbuffer_get_length(bufferevent_get_output(connection->output));
}

void gv_connection_leave_capture(struct gv_connection *connection)
{
    gv_lease_end(&connection->lease, &connection->consumer);
    gv_pulse_arm(connection);
}

void gv_connection_leave(struct gv_connection *connection)
{
    connection->leaving = true;
    gv_connection_leave_capture(connection);
    bufferevent_setwatermark(connection->output, EV_WRITE, 0, 0);
    bufferevent_trigger(connection->output, EV_WRITE, BEV_TRIG_DEFER_CALLBACKS);
}

void gv_connection_send(struct gv_connection *connection, int result, const struct gv_error *error)
{
    struct gv_buffer *out = &connection->out;
    if (result < 0)
        gv_log(GV_LOG_WARNING, "closing a link: %s", error->cause);
    if (result < 0 ||
        (out->size && bufferevent_write(connection->output, out->data, out->size) < 0))
        gv_connection_leave(connection);
    connection->spoke |= out->size > 0;
    out->size = 0;
}

void gv_connection_reply(struct gv_connection *connection, const Gv__Reply *message)
{
    struct gv_error error;
    gv_connection_send(
        connection, gv_message_write(&connection->out, GV_FRAME_REPLY, 0, &message->base, &error),
        &error);
}

void gv_connection_refuse(struct gv_connection *connection, const struct gv_error *why)
{
    Gv__Problem problem = gv_problem_of(why);
    Gv__Reply message = GV__REPLY__INIT;
    message.problem = &problem;
    message.bad_usage = why->usage;
    gv_connection_reply(connection, &message);
}

static void pump(struct gv_connection *connection)
{
    struct gv_consumer *consumer = &connection->consumer;
    int result = !connection->parted;
    while (result > 0 && consumer->capture && gv_connection_unsent(connection) <= GV_LOW_WATER) {
        struct gv_error error;
        result = gv_consumer_read(consumer, &connection->out, &error);
        if (result > 0)
            gv_lease_mark(&connection->lease, consumer);
        gv_connection_send(connection, result, &error);
    }
    if (consumer->capture && (connection->parted || gv_consumer_finished(consumer))) {
        gv_buffer_clear(&connection->out);
        /* A lease lasts until its client says that the end has come. */
        if (!connection->lease.active)
            gv_consumer_detach(consumer);
    }
    gv_pulse_arm(connection);
}

/* A unix socket does not drop, unless it is the end of a tunnel: --grace says that it is. */
static bool deserves_lease(const struct gv_connection *connection)
{
    int family = 0;
    getsockopt(bufferevent_getfd(connection->input), SOL_SOCKET, SO_DOMAIN, &family,
               &(socklen_t){sizeof(family)});
    return family != AF_UNIX || connection->connections->started_for_client ||
           gv_options_has(gv_capture_options(connection->consumer.capture), "grace");
}

static bool may_return(const struct gv_connection *connection)
{
    return !connection->first_link ||
           (!connection->serial && gv_back_door_open(connection->connections));
}

static int announce(struct gv_connection *connection, struct gv_error *error)
{
    struct gv_consumer *consumer = &connection->consumer;
    struct gv_lease *lease = &connection->lease;
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    Gv__Reply message = GV__REPLY__INIT;
    message.capture_id = gv_capture_id(consumer->capture);
    if (connection->wants_lease && !lease->active && deserves_lease(connection) &&
        gv_lease_begin(lease, consumer, may_return(connection), error) < 0)
        return -1;
    if (lease->active &&
        !(message.lease = gv_lease_describe(lease, consumer, connection->connections->run, &arena)))
        return gv_fail_memory(error);
    connection->announced = connection->served = true;
    gv_fetching_allow(&connection->fetching, gv_capture_files(consumer->capture));
    gv_connection_reply(connection, &message);
    return 0;
}

static void on_capture(struct gv_consumer *consumer)
{
    struct gv_connection *connection = GV_CONTAINER(consumer, struct gv_connection, consumer);
    enum gv_phase phase = gv_capture_phase(consumer->capture);
    struct gv_error error;
    if (phase == GV_PHASE_STARTING || !connection->input)
        return;
    if (phase == GV_PHASE_FAILED)
        error = *gv_capture_error(consumer->capture);
    if (phase == GV_PHASE_FAILED || (!connection->announced && announce(connection, &error) < 0)) {
        gv_connection_refuse(connection, &error);
        gv_lease_end(&connection->lease, consumer);
    }
    pump(connection);
}

static void on_fetched(struct gv_fetching *fetching, struct gv_bytes frame,
                       const struct gv_error *error)
{
    struct gv_connection *connection = GV_CONTAINER(fetching, struct gv_connection, fetching);
    if (error || bufferevent_write(connection->output, frame.data, frame.size) < 0)
        gv_connection_leave(connection);
}

static void greet(struct gv_connection *connection)
{
    struct gv_error error;
    gv_preamble_write(&connection->out);
    gv_connection_send(connection, connection->out.failed ? gv_fail_memory(&error) : 0, &error);
}

static void greet_next_client(struct gv_connection *connection)
{
    struct evbuffer *output = bufferevent_get_output(connection->output);
    gv_connection_forget_jobs(connection);
    gv_connection_leave_capture(connection);
    /* libevent keeps all but itself from taking what waits to be written. */
    evbuffer_unfreeze(output, 1);
    evbuffer_drain(output, evbuffer_get_length(output));
    evbuffer_freeze(output, 1);
    greet(connection);
}

static int take_input(struct gv_connection *connection, struct evbuffer *input,
                      struct gv_error *error)
{
    size_t size = evbuffer_get_length(input);
    uint8_t *room = gv_reader_room(&connection->reader, size);
    if (!room)
        return gv_fail_memory(error);
    evbuffer_remove(input, room, size);
    gv_reader_filled(&connection->reader, size);
    if (connection->serial && gv_serial_find_client(connection->serial, &connection->reader))
        greet_next_client(connection);
    while (!connection->leaving) {
        struct gv_frame frame;
        enum gv_read_result result = gv_reader_next(&connection->reader, &frame, error);
        if (result == GV_READ_MORE)
            break;
        if (result == GV_READ_ERROR) {
            gv_context(error, "gaviald " GV_VERSION " cannot read what the client sent");
            return gv_cure(error, "connect with gavial, and upgrade gaviald if it is older");
        }
        if (result == GV_READ_DAMAGE && connection->serial)
            continue;
        if (result == GV_READ_DAMAGE)
            return gv_fail(error, "a request is damaged, or over the limit of %zu bytes",
                           MAX_REQUEST);
        if (connection->passed_on)
            gv_onward_give(connection, frame.whole);
        else if (gv_connection_take(connection, &frame, error) < 0)
            return -1;
    }
    return 0;
}

static void on_readable(struct bufferevent *link, void *context)
{
    struct gv_connection *connection = context;
    struct evbuffer *input = bufferevent_get_input(link);
    struct gv_error error;
    if (connection->leaving) {
        evbuffer_drain(input, evbuffer_get_length(input));
        return;
    }
    uint64_t taken = connection->reader.offset;
    connection->silence = 0;
    if (take_input(connection, input, &error) < 0) {
        /* Bytes that were damaged on the way are no reason to end a capture. */
        if (connection->lease.resumable || connection->passed_on) {
            gv_connection_drop(connection, "sent what cannot be read");
            return;
        }
        gv_connection_refuse(connection, &error);
        gv_connection_leave(connection);
    } else if (connection->serial && !connection->consumer.capture &&
               gv_serial_is_interrupted(connection->serial, &connection->reader)) {
        gv_connection_close(connection);
    } else if (connection->reader.offset != taken) {
        /* Only whole frames count, or a trickle of bytes would hold a place for ever. */
        connection->heard_at = gv_now();
        gv_pulse_arm(connection);
    }
}

static void on_writable(struct bufferevent *link, void *context)
{
    struct gv_connection *connection = context;
    if (connection->onward && !connection->leaving)
        bufferevent_enable(connection->onward, EV_READ);
    if (connection->leaving && !gv_connection_unsent(connection))
        gv_connection_close(connection);
    else if (connection->announced && connection->consumer.capture)
        pump(connection);
}

static void on_link_event(struct bufferevent *link, short what, void *context)
{
    gv_connection_drop(context, "was cut off");
}

static bool hook(struct gv_connection *connection, struct bufferevent *link, short ways)
{
    bufferevent_setcb(link, on_readable, on_writable, on_link_event, connection);
    bufferevent_setwatermark(link, EV_WRITE, GV_LOW_WATER, 0);
    bufferevent_set_max_single_write(link, GV_MIB);
    return bufferevent_enable(link, ways) == 0;
}

/* Owns both links, whatever the result. */
static struct gv_connection *add(struct gv_connections *connections, struct bufferevent *input,
                                 struct bufferevent *output, struct gv_error *error)
{
    struct gv_connection *connection = input && output ? calloc(1, sizeof(*connection)) : NULL;
    if (!connection) {
        unlink_client(&(struct gv_connection){.input = input, .output = output});
        gv_fail_memory(error);
        return NULL;
    }
    connection->connections = connections;
    connection->input = input;
    connection->output = output;
    connection->consumer.notify = on_capture;
    connection->fetching.answer = on_fetched;
    connection->reader.payload_limit = MAX_REQUEST;
    connection->heard_at = gv_now();
    connection->timer = evtimer_new(connections->registry->base, gv_pulse_on_timer, connection);
    LIST_INSERT_HEAD(&connections->all, connection, link);
    connections->count++;
    connections->run = connections->run ?: gv_now();
    if (!connection->timer || !hook(connection, input, EV_READ) ||
        !hook(connection, output, EV_WRITE)) {
        gv_connection_close(connection);
        gv_fail(error, "cannot wait on the link");
        gv_cure(error, "it must be a socket, a pipe or a serial line; --output writes to a file");
        return NULL;
    }
    return connection;
}

struct bufferevent *gv_connections_wrap(const struct gv_connections *connections, int fd)
{
    struct bufferevent *link =
        evutil_make_socket_nonblocking(fd) == 0
            ? bufferevent_socket_new(connections->registry->base, fd, BEV_OPT_CLOSE_ON_FREE)
            : NULL;
    if (!link)
        close(fd);
    return link;
}

int gv_connections_add(struct gv_connections *connections, int input, int output,
                       const struct gv_command_line *command, struct gv_error *error)
{
    struct bufferevent *from = gv_connections_wrap(connections, input);
    struct bufferevent *to = input == output ? from : gv_connections_wrap(connections, output);
    struct gv_connection *connection = add(connections, from, to, error);
    if (!connection)
        return -1;
    connection->command = command;
    connection->first_link = connections->started_for_client = true;
    if (!isatty(input) || !isatty(output)) {
        greet(connection);
        return 0;
    }
    connection->reader.opened = true;
    connection->serial = gv_serial_new(input, error);
    if (connection->serial)
        return 0;
    gv_connection_close(connection);
    return -1;
}

/* Closes the link that has been idle for longest, if there are too many. Returns how many stay. */
static size_t make_room(struct gv_connections *connections)
{
    size_t linked = connections->count - count_away(connections);
    struct gv_connection *connection, *idlest = NULL;
    LIST_FOREACH (connection, &connections->all, link)
        if (gv_connection_idle(connection) && (!idlest || connection->heard_at <= idlest->heard_at))
            idlest = connection;
    if (linked < GV_MAX_CLIENTS || !idlest)
        return linked;
    gv_connection_close(idlest);
    return linked - 1;
}

int gv_connections_accept(struct gv_connections *connections, struct bufferevent *link,
                          struct gv_error *error)
{
    size_t others = make_room(connections);
    struct gv_connection *connection = add(connections, link, link, error);
    if (!connection)
        return -1;
    greet(connection);
    gv_pulse_arm(connection);
    if (others >= GV_MAX_CLIENTS) {
        gv_fail(error, "the daemon is at its limit of %d clients", GV_MAX_CLIENTS);
        gv_cure(error, "wait for one to leave");
        gv_connection_refuse(connection, error);
        gv_connection_leave(connection);
    }
    return 0;
}

void gv_connections_close(struct gv_connections *connections, bool now)
{
    connections->closing = true;
    for (struct gv_connection *next, *connection = LIST_FIRST(&connections->all); connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        /* Closing first could reset the link under a client that is still reading. */
        if (now || !connection->input || (!connection->consumer.capture && !connection->served))
            gv_connection_close(connection);
    }
}
