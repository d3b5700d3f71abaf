/* What a client may ask for. */
#include "daemon/perf/catalog.h"
#include "daemon/perf/check.h"
#include "daemon/server/limits.h"
#include "daemon/server/private.h"

struct gv_status_job {
    struct gv_job job;
    struct gv_connection *connection; /* NULL once that has closed */
    Gv__Status status;
    const Gv__ListRequest *list; /* if set, it is asked for the catalog instead */
    Gv__Catalog *catalog;
    struct gv_arena arena;
    int result;
    struct gv_error error;
};

void gv_connection_forget_jobs(struct gv_connection *connection)
{
    if (connection->status_job)
        GV_TAKE(connection->status_job)->connection = NULL;
    gv_fetching_clear(&connection->fetching);
    gv_desk_free(GV_TAKE(connection->desk));
}

static void run_status(struct gv_job *job)
{
    struct gv_status_job *asked = GV_CONTAINER(job, struct gv_status_job, job);
    if (asked->list)
        asked->catalog = gv_catalog_make(asked->list, &asked->arena, &asked->error);
    else
        asked->result = gv_check_run(&asked->status, &asked->arena, &asked->error);
}

static void send_status(struct gv_connection *connection, struct gv_status_job *asked)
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
        gv_connection_refuse(connection, &asked->error);
    else
        gv_connection_reply(connection, &message);
}

static void send_catalog(struct gv_connection *connection, struct gv_status_job *asked)
{
    Gv__Reply message = GV__REPLY__INIT;
    message.catalog = asked->catalog;
    connection->status_job = NULL;
    if (asked->catalog && asked->catalog->file) {
        struct gv_mapped_files *files = gv_mapped_files_new();
        if (files)
            gv_mapped_files_add(files, asked->catalog->file);
        gv_fetching_allow(&connection->fetching, files);
        gv_mapped_files_release(files);
    }
    if (asked->catalog)
        gv_connection_reply(connection, &message);
    else
        gv_connection_refuse(connection, &asked->error);
}

static void on_status(struct gv_job *job)
{
    GV_AUTO(free) struct gv_status_job *asked = GV_CONTAINER(job, struct gv_status_job, job);
    if (asked->connection)
        (asked->list ? send_catalog : send_status)(asked->connection, asked);
    gv_arena_clear(&asked->arena);
}

static int ask_status(struct gv_connection *connection, const Gv__ListRequest *list,
                      struct gv_error *error)
{
    struct gv_status_job *asked = malloc(sizeof(*asked));
    if (!asked)
        return gv_fail_memory(error);
    *asked = (struct gv_status_job){{run_status, on_status}, connection, GV__STATUS__INIT};
    if (list && !(asked->list = gv_message_copy(&list->base, &asked->arena))) {
        gv_arena_clear(&asked->arena);
        free(asked);
        return gv_fail_memory(error);
    }
    connection->status_job = asked;
    gv_workers_submit_bulk(connection->connections->registry->workers, &asked->job);
    return 0;
}

static int ask_list(struct gv_connection *connection, const Gv__ListRequest *list,
                    struct gv_error *error)
{
    const struct gv_connections *connections = connection->connections;
    GV_SCOPED(gv_span_options_clear) struct gv_span_options asked = {0};
    if (*list->probe && !connections->started_for_client &&
        (gv_set_probe(&asked, list->probe, error) < 0 ||
         gv_limits_check_probe(connections->limits, asked.probes.items, error) < 0))
        return -1;
    return ask_status(connection, list, error);
}

int gv_connection_admit(const struct gv_connection *connection, const Gv__StartRequest *request,
                        struct gv_options *options, struct gv_error *error)
{
    const struct gv_connections *connections = connection->connections;
    if (gv_options_take(options, request, error) < 0)
        return -1;
    /* Whoever started the daemon could have given it other limits. */
    return connections->started_for_client ? 0
                                           : gv_limits_apply(connections->limits, options, error);
}

static int start(struct gv_connection *connection, const Gv__StartRequest *request,
                 struct gv_error *error)
{
    GV_SCOPED(gv_options_clear) struct gv_options options;
    gv_options_init(&options);
    if (gv_connection_admit(connection, request, &options, error) < 0)
        return -1;
    return gv_registry_start_for_client(connection->connections->registry, &options.given,
                                        GV_TAKE(connection->command), &connection->consumer, error);
}

/* For a request that needs the link to itself. */
static int serve(struct gv_connection *connection, const Gv__Request *request,
                 const struct gv_frame *frame, struct gv_error *error)
{
    struct gv_registry *registry = connection->connections->registry;
    struct gv_consumer *consumer = &connection->consumer;
    if (connection->connections->closing)
        return gv_fail(error, "the daemon is shutting down");
    connection->announced = connection->parted = false;
    connection->wants_lease = request->heartbeats;
    switch (request->what_case) {
    case GV__REQUEST__WHAT_START:
        return start(connection, request->start, error);
    case GV__REQUEST__WHAT_SNAPSHOT:
        return gv_connection_snapshot(connection, request->snapshot, frame, error);
    case GV__REQUEST__WHAT_JOIN:
        if (gv_registry_join(registry, request->join->capture_id, consumer, error) < 0)
            return -1;
        consumer->notify(consumer);
        return 0;
    case GV__REQUEST__WHAT_RESUME:
        return gv_connection_resume(connection, request->resume, frame, error);
    case GV__REQUEST__WHAT_STATUS:
        return ask_status(connection, NULL, error);
    case GV__REQUEST__WHAT_LIST:
        return ask_list(connection, request->list, error);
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
    if (!consumer->capture || connection->parted)
        return;
    if (consumer->owner)
        gv_capture_stop(consumer->capture, GV__END__REASON__REQUESTED);
    if (consumer->owner || gv_capture_phase(consumer->capture) != GV_PHASE_RUNNING)
        return;
    int result = gv_consumer_part(consumer, &connection->out, &error);
    gv_lease_mark(&connection->lease, consumer);
    connection->parted = true;
    gv_connection_send(connection, result, &error);
    if (consumer->capture)
        consumer->notify(consumer);
}

static void pause_capture(struct gv_connection *connection, bool paused)
{
    const struct gv_consumer *consumer = &connection->consumer;
    struct gv_error error;
    if (consumer->capture && consumer->owner) {
        gv_capture_pause(consumer->capture, paused);
    } else if (consumer->capture && gv_connection_unsent(connection) <= GV_MAX_PAYLOAD) {
        gv_fail_usage(&error, "only the client that started a capture may pause it");
        gv_connection_refuse(connection, &error);
    }
}

static int take_heartbeat(struct gv_connection *connection, const struct gv_frame *frame,
                          struct gv_arena *arena, struct gv_error *error)
{
    const Gv__Heartbeat *heartbeat =
        gv_message_read(frame, &gv__heartbeat__descriptor, arena, error);
    if (!heartbeat)
        return -1;
    gv_lease_acknowledge(&connection->lease, heartbeat->sequence);
    if (heartbeat->done)
        gv_connection_leave_capture(connection);
    return 0;
}

int gv_connection_take(struct gv_connection *connection, const struct gv_frame *frame,
                       struct gv_error *error)
{
    if (frame->type != GV_FRAME_REQUEST && frame->type != GV_FRAME_HEARTBEAT)
        return 0;
    if (frame->flags & GV_FRAME_COMPRESSED)
        return gv_fail(error, "a request may not be compressed");
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    if (frame->type == GV_FRAME_HEARTBEAT)
        return take_heartbeat(connection, frame, &arena, error);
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
    if (request->what_case == GV__REQUEST__WHAT_FETCH && connection->onward &&
        !connection->served) {
        gv_onward_give(connection, frame->whole);
        return 0;
    }
    if (request->what_case == GV__REQUEST__WHAT_FETCH &&
        gv_connection_unsent(connection) <= GV_MAX_PAYLOAD)
        return gv_fetching_start(&connection->fetching, connection->connections->registry->workers,
                                 request->fetch, error);
    if (consumer->capture || connection->status_job || gv_desk_busy(connection->desk) ||
        gv_connection_unsent(connection) > GV_LOW_WATER)
        return gv_fail(error, "a request came before the last one was answered and read");
    if (serve(connection, request, frame, error) < 0)
        gv_connection_refuse(connection, error);
    return 0;
}
