/* A client's requests about the flight recorder and its snapshots. */
#include <errno.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "daemon/capture/flight.h"
#include "daemon/flight/recorder.h"
#include "daemon/server/private.h"
#include "daemon/system/board.h"

/* Small enough that a slow link shows progress. */
#define PART_SIZE (256 * GV_KIB)
/* Each is a copy of a log, in memory. */
#define MOST_HELD 2

struct gv_desk {
    struct gv_connection *connection; /* NULL once that has closed */
    struct gv_recorder *recorder;
    struct gv_consumer starting; /* of the recorder that it asked for, until that runs */
    struct gv_taking *taking;
    bool in_memory; /* the snapshot that it holds or waits for */
    bool job_running;

    /* The worker's, while the job runs. */
    struct gv_job job;
    const Gv__SnapshotRequest *request;
    Gv__SnapshotReply reply;
    struct gv_arena arena;
    int fd; /* of the snapshot that it holds, or -1 */
    int result;
    struct gv_error error;
};

static void let_go(struct gv_desk *desk)
{
    gv_close(&desk->fd);
    desk->recorder->held -= desk->in_memory;
    desk->in_memory = false;
}

void gv_desk_free(struct gv_desk *desk)
{
    if (!desk)
        return;
    desk->connection = NULL;
    if (desk->job_running)
        return;
    gv_consumer_detach(&desk->starting);
    gv_taking_abandon(desk->taking);
    let_go(desk);
    gv_arena_clear(&desk->arena);
    free(desk);
}

bool gv_desk_busy(const struct gv_desk *desk)
{
    return desk && (desk->job_running || desk->taking || desk->starting.capture);
}

static void answer(struct gv_desk *desk, const struct gv_error *error)
{
    Gv__Reply reply = GV__REPLY__INIT;
    reply.snapshot = &desk->reply;
    if (error)
        gv_connection_refuse(desk->connection, error);
    else
        gv_connection_reply(desk->connection, &reply);
    gv_arena_clear(&desk->arena);
}

/* Also lets the client fetch the binaries that the recorder saw. */
static void describe(struct gv_desk *desk, const struct gv_capture *capture,
                     Gv__CaptureStatus *status)
{
    if (!capture)
        return;
    gv_capture_describe(capture, status);
    desk->reply.recorder = status;
    gv_fetching_allow(&desk->connection->fetching, gv_capture_files(capture));
}

static int open_saved(struct gv_desk *desk, const struct gv_shelf *shelf, struct gv_error *error)
{
    struct stat status;
    struct gv_snapshot_name found;
    desk->fd = gv_shelf_open(shelf, desk->request->name, &found, error);
    if (desk->fd < 0)
        return -1;
    if (fstat(desk->fd, &status) < 0)
        return gv_fail_errno(error, errno, "cannot read %s", found.text);
    desk->reply.size = (uint64_t)status.st_size;
    return gv_message_set_text(&desk->reply.name, found.text, &desk->arena) ? 0
                                                                            : gv_fail_memory(error);
}

static int read_part(struct gv_desk *desk, struct gv_error *error)
{
    if (desk->fd < 0 || desk->request->offset > INT64_MAX)
        return gv_fail(error, "this link holds no such part of a snapshot");
    uint8_t *content = gv_arena_alloc(&desk->arena, PART_SIZE);
    if (!content)
        return gv_fail_memory(error);
    ssize_t size = pread(desk->fd, content, PART_SIZE, (off_t)desk->request->offset);
    if (size < 0)
        return gv_fail_errno(error, errno, "cannot read the snapshot");
    desk->reply.content = (ProtobufCBinaryData){(size_t)size, content};
    return 0;
}

static void run_job(struct gv_job *job)
{
    struct gv_desk *desk = GV_CONTAINER(job, struct gv_desk, job);
    const struct gv_shelf *shelf = &desk->recorder->settings->shelf;
    if (desk->request->action == GV__SNAPSHOT_REQUEST__ACTION__OPEN)
        desk->result = open_saved(desk, shelf, &desk->error);
    else if (desk->request->action == GV__SNAPSHOT_REQUEST__ACTION__READ)
        desk->result = read_part(desk, &desk->error);
    else if (!gv_message_set_text(&desk->reply.folder, shelf->folder, &desk->arena))
        desk->result = gv_fail_memory(&desk->error);
    else
        desk->result = gv_shelf_list(shelf, &desk->reply, &desk->arena, &desk->error);
}

static void on_job(struct gv_job *job)
{
    struct gv_desk *desk = GV_CONTAINER(job, struct gv_desk, job);
    desk->job_running = false;
    if (!desk->connection) {
        gv_desk_free(desk);
        return;
    }
    if (desk->request->action == GV__SNAPSHOT_REQUEST__ACTION__LIST &&
        !gv_recorder_describe_saves(desk->recorder, &desk->reply, &desk->arena))
        desk->result = gv_fail_memory(&desk->error);
    Gv__CaptureStatus status;
    if (desk->request->action != GV__SNAPSHOT_REQUEST__ACTION__READ)
        describe(desk, gv_recorder_find(desk->recorder, 0), &status);
    else if (desk->reply.content.len < PART_SIZE)
        let_go(desk);
    answer(desk, desk->result < 0 ? &desk->error : NULL);
}

static void on_taken(void *context, struct gv_taken *taken, const struct gv_error *error)
{
    struct gv_desk *desk = context;
    desk->taking = NULL;
    if (taken) {
        desk->fd = gv_take_fd(&taken->fd);
        desk->reply.name = (char *)taken->name;
        desk->reply.size = taken->size;
    } else {
        if (desk->request->save)
            gv_unsaved_add(&desk->recorder->unsaved, error);
        let_go(desk);
    }
    answer(desk, error);
}

static int take(struct gv_desk *desk, struct gv_error *error)
{
    const Gv__SnapshotRequest *request = desk->request;
    struct gv_recorder *recorder = desk->recorder;
    struct gv_capture *capture = gv_recorder_find(recorder, request->capture_id);
    if (!capture) {
        gv_fail(error, request->capture_id ? "no capture with that id runs in flight mode"
                                           : "no flight recorder is running");
        return gv_cure(error, "start one: gavial record TARGET --flight, or on the board, "
                              "systemctl enable --now gaviald-flight");
    }
    if (gv_check_after(request->after_ns, error) < 0 ||
        (request->save && gv_recorder_allow_save(recorder, error) < 0))
        return -1;
    if (!request->save && recorder->held == MOST_HELD) {
        gv_fail(error, "%d other snapshots are being taken or fetched", MOST_HELD);
        return gv_cure(error, "wait for one, or add --save");
    }
    Gv__Firing cause;
    gv_capture_fire(capture, GV__FIRING__KIND__REQUEST, &cause);
    gv_fetching_allow(&desk->connection->fetching, gv_capture_files(capture));
    struct gv_taking_setup setup = {
        .base = recorder->registry->base,
        .workers = recorder->registry->workers,
        .capture = capture,
        .cause = &cause,
        .clocks = gv_board_clocks(),
        .before = request->before_ns,
        .after = request->after_ns,
        .shelf = request->save ? &recorder->settings->shelf : NULL,
        .done = on_taken,
        .context = desk,
    };
    desk->taking = gv_taking_new(&setup, error);
    desk->in_memory = desk->taking && !request->save;
    recorder->held += desk->in_memory;
    return desk->taking ? 0 : -1;
}

static void on_starting(struct gv_consumer *consumer)
{
    struct gv_desk *desk = GV_CONTAINER(consumer, struct gv_desk, starting);
    const struct gv_capture *capture = consumer->capture;
    Gv__CaptureStatus status;
    if (gv_capture_phase(capture) == GV_PHASE_STARTING)
        return;
    if (gv_capture_phase(capture) == GV_PHASE_RUNNING) {
        describe(desk, capture, &status);
        desk->reply.notes = gv_capture_attrs(capture)->notes;
        desk->reply.n_notes = gv_capture_attrs(capture)->n_notes;
    }
    answer(desk, gv_capture_error(capture));
    gv_consumer_detach(consumer);
}

static int start(struct gv_desk *desk, struct gv_error *error)
{
    GV_SCOPED(gv_options_clear) struct gv_options options;
    gv_options_init(&options);
    if (!desk->request->start)
        return gv_fail(error, "the request has no options");
    if (gv_connection_admit(desk->connection, desk->request->start, &options, error) < 0 ||
        gv_recorder_start(desk->recorder, &options, error) < 0)
        return -1;
    gv_consumer_attach(&desk->starting, desk->recorder->consumer.capture, false);
    return 0;
}

static int serve(struct gv_desk *desk, struct gv_error *error)
{
    switch (desk->request->action) {
    case GV__SNAPSHOT_REQUEST__ACTION__START:
        return start(desk, error);
    case GV__SNAPSHOT_REQUEST__ACTION__STOP:
        if (gv_recorder_stop(desk->recorder, error) < 0)
            return -1;
        answer(desk, NULL);
        return 0;
    case GV__SNAPSHOT_REQUEST__ACTION__TAKE:
        return take(desk, error);
    case GV__SNAPSHOT_REQUEST__ACTION__LIST:
    case GV__SNAPSHOT_REQUEST__ACTION__OPEN:
    case GV__SNAPSHOT_REQUEST__ACTION__READ:
        desk->job_running = true;
        gv_workers_submit_bulk(desk->recorder->registry->workers, &desk->job);
        return 0;
    default:
        gv_fail(error, "this gaviald (" GV_VERSION ") does not know that request");
        return gv_cure(error, "upgrade gaviald on the board");
    }
}

/* Returns -1 unless some other gaviald listens there. */
static int connect_to_recorder(const char *path)
{
    struct sockaddr_un name = {AF_UNIX};
    snprintf(name.sun_path, sizeof(name.sun_path), "%s", path);
    GV_SCOPED(gv_close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && connect(fd, (const struct sockaddr *)&name, sizeof(name)) == 0
               ? gv_take_fd(&fd)
               : -1;
}

/* The board's recorder may be another gaviald, which then gets this link's questions about it. */
static bool is_for_another(struct gv_connection *connection, const Gv__SnapshotRequest *request)
{
    const struct gv_recorder *recorder = connection->connections->recorder;
    if (request->action == GV__SNAPSHOT_REQUEST__ACTION__START || request->capture_id)
        return false;
    return connection->onward ||
           (!connection->desk && !recorder->settings->is_that_daemon &&
            !recorder->consumer.capture &&
            gv_onward_open(connection, connect_to_recorder(recorder->settings->socket)));
}

int gv_connection_snapshot(struct gv_connection *connection, const Gv__SnapshotRequest *request,
                           const struct gv_frame *frame, struct gv_error *error)
{
    if (is_for_another(connection, request)) {
        gv_onward_give(connection, frame->whole);
        return 0;
    }
    struct gv_desk *desk = connection->desk ?: malloc(sizeof(*desk));
    if (!desk)
        return gv_fail_memory(error);
    if (!connection->desk)
        *desk =
            (struct gv_desk){connection, connection->connections->recorder,
                             .starting.notify = on_starting, .job = {run_job, on_job}, .fd = -1};
    connection->desk = desk;
    gv_arena_reset(&desk->arena);
    gv__snapshot_reply__init(&desk->reply);
    if (request->action != GV__SNAPSHOT_REQUEST__ACTION__READ)
        let_go(desk);
    desk->request = gv_message_copy(&request->base, &desk->arena);
    return desk->request ? serve(desk, error) : gv_fail_memory(error);
}
