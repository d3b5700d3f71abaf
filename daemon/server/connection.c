#include "daemon/server/connection.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>

#include "common/log.h"
#include "daemon/names/fetch.h"
#include "daemon/perf/catalog.h"
#include "daemon/perf/check.h"
#include "protocol/message.h"
#include "protocol/reader.h"

#define MAX_CONNECTIONS 64
#define MAX_REQUEST (64 * GV_KIB)
/* More of a capture is taken from its log only while less than this waits to be sent. */
#define LOW_WATER (64 * GV_KIB)

struct gv_connection {
    struct gv_connections *connections;
    LIST_ENTRY(gv_connection) link;
    struct bufferevent *input;
    struct bufferevent *output; /* the same as `input` on a socket */
    struct gv_reader reader;
    struct gv_buffer out;
    const struct gv_command_line *command;

    struct gv_consumer consumer;
    bool announced; /* the client knows that its capture runs */
    bool served;    /* it has been sent a capture, and closes the link when it has it all */
    bool leaving;   /* the link closes once the output is sent */
    struct status_job *status_job;
    struct gv_fetching fetching;
};

struct status_job {
    struct gv_job job;
    struct gv_connection *connection; /* NULL once that has closed */
    Gv__Status status;
    const Gv__ListRequest *list; /* if set, it is asked for the catalog instead */
    Gv__Catalog *catalog;
    struct gv_arena arena;
    int result;
    struct gv_error error;
};

static void close_connection(struct gv_connection *connection)
{
    struct gv_connections *connections = connection->connections;
    gv_consumer_detach(&connection->consumer);
    if (connection->status_job)
        connection->status_job->connection = NULL;
    if (connection->output && connection->output != connection->input)
        bufferevent_free(connection->output);
    if (connection->input)
        bufferevent_free(connection->input);
    gv_fetching_clear(&connection->fetching);
    gv_reader_clear(&connection->reader);
    gv_buffer_clear(&connection->out);
    LIST_REMOVE(connection, link);
    free(connection);
    if (--connections->count == 0)
        connections->emptied(connections->context);
}

static size_t unsent(const struct gv_connection *connection)
{
    return evbuffer_get_length(bufferevent_get_output(connection->output));
}

/* The link is closed from its own callback, so that no caller finds it gone. */
static void leave(struct gv_connection *connection)
{
    connection->leaving = true;
    gv_consumer_detach(&connection->consumer);
    bufferevent_setwatermark(connection->output, EV_WRITE, 0, 0);
    bufferevent_trigger(connection->output, EV_WRITE, BEV_TRIG_DEFER_CALLBACKS);
}

/* Sends what `out` holds, given the result of making it. */
static void send_out(struct gv_connection *connection, int result, const struct gv_error *error)
{
    struct gv_buffer *out = &connection->out;
    if (result < 0)
        gv_log(GV_LOG_WARNING, "closing a link: %s", error->cause);
    if (result < 0 ||
        (out->size && bufferevent_write(connection->output, out->data, out->size) < 0))
        leave(connection);
    out->size = 0;
}

static void reply(struct gv_connection *connection, const Gv__Reply *message)
{
    struct gv_error error;
    send_out(connection,
             gv_message_write(&connection->out, GV_FRAME_REPLY, 0, &message->base, &error), &error);
}

static void refuse(struct gv_connection *connection, const struct gv_error *why)
{
    Gv__Problem problem = gv_problem_of(why);
    Gv__Reply message = GV__REPLY__INIT;
    message.problem = &problem;
    message.bad_usage = why->usage;
    reply(connection, &message);
}

static void pump(struct gv_connection *connection)
{
    struct gv_consumer *consumer = &connection->consumer;
    int result = 1;
    while (result > 0 && consumer->capture && unsent(connection) <= LOW_WATER) {
        struct gv_error error;
        result = gv_consumer_read(consumer, &connection->out, &error);
        send_out(connection, result, &error);
    }
    if (consumer->capture && gv_consumer_finished(consumer)) {
        gv_consumer_detach(consumer);
        gv_buffer_clear(&connection->out);
    }
}

static void on_capture(struct gv_consumer *consumer)
{
    struct gv_connection *connection = GV_CONTAINER(consumer, struct gv_connection, consumer);
    enum gv_phase phase = gv_capture_phase(consumer->capture);
    if (phase == GV_PHASE_STARTING)
        return;
    if (phase == GV_PHASE_FAILED) {
        refuse(connection, gv_capture_error(consumer->capture));
        gv_consumer_detach(consumer);
        return;
    }
    if (!connection->announced) {
        Gv__Reply message = GV__REPLY__INIT;
        message.capture_id = gv_capture_id(consumer->capture);
        connection->announced = connection->served = true;
        gv_fetching_allow(&connection->fetching, gv_capture_files(consumer->capture));
        reply(connection, &message);
    }
    pump(connection);
}

static void on_fetched(struct gv_fetching *fetching, struct gv_bytes frame,
                       const struct gv_error *error)
{
    struct gv_connection *connection = GV_CONTAINER(fetching, struct gv_connection, fetching);
    if (error || bufferevent_write(connection->output, frame.data, frame.size) < 0)
        leave(connection);
}

static void run_status(struct gv_job *job)
{
    struct status_job *asked = GV_CONTAINER(job, struct status_job, job);
    if (asked->list)
        asked->catalog = gv_catalog_make(asked->list, &asked->arena, &asked->error);
    else
        asked->result = gv_check_run(&asked->status, &asked->arena, &asked->error);
}

static void send_status(struct gv_connection *connection, struct status_job *asked)
{
    char hostname[256] = "";
    gethostname(hostname, sizeof(hostname) - 1);
    Gv__Reply message = GV__REPLY__INIT;
    message.status = &asked->status;
    asked->status.daemon_version = GV_VERSION;
    if (!gv_message_set_text(&asked->status.hostname, hostname, &asked->arena) ||
        !gv_registry_describe(connection->connections->registry, &asked->status, &asked->arena))
        asked->result = gv_fail_memory(&asked->error);
    connection->status_job = NULL;
    if (asked->result < 0)
        refuse(connection, &asked->error);
    else
        reply(connection, &message);
}

static void send_catalog(struct gv_connection *connection, struct status_job *asked)
{
    Gv__Reply message = GV__REPLY__INIT;
    message.catalog = asked->catalog;
    connection->status_job = NULL;
    if (asked->catalog)
        reply(connection, &message);
    else
        refuse(connection, &asked->error);
}

static void on_status(struct gv_job *job)
{
    GV_AUTO(free) struct status_job *asked = GV_CONTAINER(job, struct status_job, job);
    if (asked->connection)
        (asked->list ? send_catalog : send_status)(asked->connection, asked);
    gv_arena_clear(&asked->arena);
}

static int ask_status(struct gv_connection *connection, const Gv__ListRequest *list,
                      struct gv_error *error)
{
    struct status_job *asked = malloc(sizeof(*asked));
    if (!asked)
        return gv_fail_memory(error);
    *asked = (struct status_job){{run_status, on_status}, connection, GV__STATUS__INIT};
    if (list && !(asked->list = gv_message_copy(&list->base, &asked->arena))) {
        gv_arena_clear(&asked->arena);
        free(asked);
        return gv_fail_memory(error);
    }
    connection->status_job = asked;
    gv_workers_submit(connection->connections->registry->workers, &asked->job);
    return 0;
}

/* For a request that needs the link to itself. */
static int serve(struct gv_connection *connection, const Gv__Request *request,
                 struct gv_error *error)
{
    struct gv_registry *registry = connection->connections->registry;
    struct gv_consumer *consumer = &connection->consumer;
    if (connection->connections->closing)
        return gv_fail(error, "the daemon is shutting down");
    connection->announced = false;
    switch (request->what_case) {
    case GV__REQUEST__WHAT_START:
        return gv_registry_start(registry, request->start, GV_TAKE(connection->command), consumer,
                                 error);
    case GV__REQUEST__WHAT_JOIN:
        if (gv_registry_join(registry, request->join->capture_id, consumer, error) < 0)
            return -1;
        on_capture(consumer);
        return 0;
    case GV__REQUEST__WHAT_STATUS:
        return ask_status(connection, NULL, error);
    case GV__REQUEST__WHAT_LIST:
        return ask_status(connection, request->list, error);
    default:
        gv_fail(error, "this gaviald (" GV_VERSION ") does not know that request");
        return gv_cure(error, "upgrade gaviald on the board");
    }
}

/* Only its owner stops a capture. Any other reader stops reading it. */
static void stop(struct gv_connection *connection)
{
    struct gv_consumer *consumer = &connection->consumer;
    struct gv_error error;
    if (!consumer->capture)
        return;
    if (consumer->owner)
        gv_capture_stop(consumer->capture, GV__END__REASON__REQUESTED);
    if (consumer->owner || gv_capture_phase(consumer->capture) != GV_PHASE_RUNNING)
        return;
    send_out(connection, gv_consumer_part(consumer, &connection->out, &error), &error);
    gv_consumer_detach(consumer);
}

static void pause_capture(struct gv_connection *connection, bool paused)
{
    const struct gv_consumer *consumer = &connection->consumer;
    struct gv_error error;
    if (consumer->capture && consumer->owner) {
        gv_capture_pause(consumer->capture, paused);
    } else if (consumer->capture && unsent(connection) <= GV_MAX_PAYLOAD) {
        gv_fail_usage(&error, "only the client that started a capture may pause it");
        refuse(connection, &error);
    }
}

/* Fails if the link cannot go on. A request that is merely refused is answered. */
static int take_request(struct gv_connection *connection, const struct gv_frame *frame,
                        struct gv_error *error)
{
    if (frame->type != GV_FRAME_REQUEST)
        return 0;
    if (frame->flags & GV_FRAME_COMPRESSED)
        return gv_fail(error, "a request may not be compressed");
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    const Gv__Request *request = gv_message_read(frame, &gv__request__descriptor, &arena, error);
    if (!request)
        return -1;
    struct gv_consumer *consumer = &connection->consumer;
    if (request->what_case == GV__REQUEST__WHAT_STOP) {
        stop(connection);
        return 0;
    }
    if (request->what_case == GV__REQUEST__WHAT_PAUSE) {
        pause_capture(connection, request->pause->paused);
        return 0;
    }
    if (request->what_case == GV__REQUEST__WHAT_FETCH && unsent(connection) <= GV_MAX_PAYLOAD)
        return gv_fetching_start(&connection->fetching, connection->connections->registry->workers,
                                 request->fetch, error);
    if (consumer->capture || connection->status_job || unsent(connection) > LOW_WATER)
        return gv_fail(error, "a request came before the last one was answered and read");
    if (serve(connection, request, error) < 0)
        refuse(connection, error);
    return 0;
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
    while (!connection->leaving) {
        struct gv_frame frame;
        enum gv_read_result result = gv_reader_next(&connection->reader, &frame, error);
        if (result == GV_READ_MORE)
            break;
        if (result == GV_READ_ERROR) {
            gv_context(error, "gaviald " GV_VERSION " cannot read what the client sent");
            return gv_cure(error, "connect with gavial, and upgrade gaviald if it is older");
        }
        if (result == GV_READ_DAMAGE)
            return gv_fail(error, "a request is damaged, or over the limit of %zu bytes",
                           MAX_REQUEST);
        if (take_request(connection, &frame, error) < 0)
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
    } else if (take_input(connection, input, &error) < 0) {
        refuse(connection, &error);
        leave(connection);
    }
}

static void on_writable(struct bufferevent *link, void *context)
{
    struct gv_connection *connection = context;
    if (connection->leaving && !unsent(connection))
        close_connection(connection);
    else if (connection->announced)
        pump(connection);
}

static void on_link_event(struct bufferevent *link, short what, void *context)
{
    close_connection(context);
}

static struct bufferevent *wrap(struct gv_connection *connection, int fd, short ways)
{
    struct event_base *base = connection->connections->registry->base;
    struct bufferevent *link = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
    if (!link) {
        close(fd);
        return NULL;
    }
    bufferevent_setcb(link, on_readable, on_writable, on_link_event, connection);
    bufferevent_setwatermark(link, EV_WRITE, LOW_WATER, 0);
    bufferevent_set_max_single_write(link, GV_MIB);
    if (evutil_make_socket_nonblocking(fd) == 0 && bufferevent_enable(link, ways) == 0)
        return link;
    bufferevent_free(link);
    return NULL;
}

int gv_connections_add(struct gv_connections *connections, int input, int output,
                       const struct gv_command_line *command, struct gv_error *error)
{
    struct gv_connection *connection =
        connections->count < 2 * (size_t)MAX_CONNECTIONS ? calloc(1, sizeof(*connection)) : NULL;
    if (!connection) {
        close(input);
        if (output != input)
            close(output);
        return gv_fail(error, "there is no room for another link");
    }
    connection->connections = connections;
    connection->command = command;
    connection->consumer.notify = on_capture;
    connection->fetching.answer = on_fetched;
    connection->reader.payload_limit = MAX_REQUEST;
    LIST_INSERT_HEAD(&connections->all, connection, link);
    connections->count++;
    connection->input = wrap(connection, input, input == output ? EV_READ | EV_WRITE : EV_READ);
    connection->output = input == output ? connection->input : wrap(connection, output, EV_WRITE);
    if (!connection->input || !connection->output) {
        close_connection(connection);
        gv_fail(error, "cannot wait on the link");
        return gv_cure(error,
                       "it must be a socket, a pipe or a serial line; --output writes to a file");
    }

    gv_preamble_write(&connection->out);
    send_out(connection, connection->out.failed ? gv_fail_memory(error) : 0, error);
    if (connections->count > MAX_CONNECTIONS) {
        gv_fail(error, "the daemon is at its limit of %d clients", MAX_CONNECTIONS);
        gv_cure(error, "wait for one to leave");
        refuse(connection, error);
        leave(connection);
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
        if (now || (!connection->consumer.capture && !connection->served))
            close_connection(connection);
    }
}
