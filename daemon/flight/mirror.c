#include "daemon/flight/mirror.h"

#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "daemon/flight/recovery.h"
#include "daemon/log/window.h"

#define PIECE (256 * GV_KIB)
/* A little less than a usual round, so that each is synced. */
#define SYNC_INTERVAL (900 * GV_MILLISECOND)

struct gv_mirror {
    const char *path;
    char old_path[PATH_MAX + 8];
    int lock;
    bool in_memory; /* writing never blocks, and a worker would only add wakeups */
    struct gv_workers *workers;
    struct gv_consumer consumer;
    bool writing;
    bool warned;

    /* The worker's, while `writing`. */
    struct gv_job job;
    size_t limit;
    struct gv_past past;
    struct gv_buffer in;
    struct gv_buffer out;
    int fd; /* -1 until the next epoch, if a write has failed */
    uint64_t size;
    uint64_t synced_at;
    bool failed;
    struct gv_error error;
};

static int flush(struct gv_mirror *mirror, struct gv_error *error)
{
    struct gv_buffer *out = &mirror->out;
    int result = out->failed      ? -ENOMEM
                 : mirror->fd < 0 ? 0
                                  : gv_file_write(mirror->fd, out->data, out->size);
    out->size = 0;
    out->failed = false;
    return result < 0 ? gv_fail_errno(error, -result, "cannot write %s", mirror->path) : 0;
}

/* The kernel would wait half a minute, and a reset would lose what led up to it. */
static int sync_file(struct gv_mirror *mirror, struct gv_error *error)
{
    mirror->synced_at = gv_now();
    if (mirror->fd >= 0 && !mirror->in_memory && fsync(mirror->fd) < 0)
        return gv_fail_errno(error, errno, "cannot write %s", mirror->path);
    return 0;
}

static int begin_file(struct gv_mirror *mirror, const struct gv_frame *epoch,
                      struct gv_error *error)
{
    if (flush(mirror, error) < 0 || sync_file(mirror, error) < 0)
        return -1;
    gv_close(&mirror->fd);
    if (rename(mirror->path, mirror->old_path) < 0 && errno != ENOENT)
        return gv_fail_errno(error, errno, "cannot keep %s as %s", mirror->path, mirror->old_path);
    mirror->fd = open(mirror->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (mirror->fd < 0)
        return gv_fail_errno(error, errno, "cannot create %s", mirror->path);
    mirror->size = 0;
    gv_preamble_write(&mirror->out);
    return gv_window_write_opening(gv_buffer_bytes(&mirror->past.opening), mirror->past.state,
                                   epoch, (struct gv_window_label){0}, &mirror->out, error);
}

/* The next epoch begins a new file, which frees the room that the old one took. */
static void stumble(struct gv_mirror *mirror)
{
    mirror->failed = true;
    mirror->out.size = 0;
    gv_close(&mirror->fd);
}

static void run_write(struct gv_job *job)
{
    struct gv_mirror *mirror = GV_CONTAINER(job, struct gv_mirror, job);
    struct gv_bytes frames = gv_buffer_bytes(&mirror->in);
    for (struct gv_frame frame; gv_frame_take(&frames, &frame);) {
        bool full = mirror->fd < 0 || mirror->size >= mirror->limit;
        if (gv_past_take(&mirror->past, &frame, &mirror->error) < 0 ||
            (frame.type == GV_FRAME_EPOCH && full &&
             begin_file(mirror, &frame, &mirror->error) < 0))
            stumble(mirror);
        gv_buffer_append(&mirror->out, frame.whole.data, frame.whole.size);
        mirror->size += frame.whole.size;
    }
    if (flush(mirror, &mirror->error) < 0 ||
        (gv_now() - mirror->synced_at >= SYNC_INTERVAL && sync_file(mirror, &mirror->error) < 0))
        stumble(mirror);
    mirror->in.size = 0;
}

static void warn(struct gv_mirror *mirror)
{
    if (!mirror->failed || mirror->warned)
        return;
    mirror->warned = true;
    gv_context(&mirror->error, "the log's file holds less than the memory");
    gv_log_problem(GV_LOG_WARNING, mirror->error.cause, mirror->error.cure);
}

static bool read_piece(struct gv_mirror *mirror)
{
    while (mirror->in.size < PIECE &&
           gv_consumer_read(&mirror->consumer, &mirror->in, &(struct gv_error){0}) > 0)
        continue;
    return mirror->in.size;
}

static void on_capture(struct gv_consumer *consumer)
{
    struct gv_mirror *mirror = GV_CONTAINER(consumer, struct gv_mirror, consumer);
    while (!mirror->writing && read_piece(mirror)) {
        /* The buffer is fitted to the board's memory as the capture starts. */
        mirror->limit = gv_capture_options(consumer->capture)->buffer;
        mirror->writing = !mirror->in_memory;
        if (mirror->writing)
            gv_workers_submit(mirror->workers, &mirror->job);
        else
            run_write(&mirror->job);
    }
    if (mirror->writing)
        return;
    warn(mirror);
    if (gv_capture_phase(consumer->capture) < GV_PHASE_ENDED)
        return;
    if (!gv_capture_error(consumer->capture)) {
        unlink(mirror->old_path);
        unlink(mirror->path);
    }
    gv_consumer_detach(consumer);
}

static void on_written(struct gv_job *job)
{
    struct gv_mirror *mirror = GV_CONTAINER(job, struct gv_mirror, job);
    mirror->writing = false;
    warn(mirror);
    on_capture(&mirror->consumer);
}

void gv_mirror_attach(struct gv_mirror *mirror, struct gv_capture *capture)
{
    gv_consumer_attach(&mirror->consumer, capture, false);
}

static int set_up(struct gv_mirror *mirror, const struct gv_shelf *shelf, struct gv_error *error)
{
    char lock[PATH_MAX + 8];
    struct stat status;
    struct statfs system;
    snprintf(mirror->old_path, sizeof(mirror->old_path), "%s.old", mirror->path);
    snprintf(lock, sizeof(lock), "%s.lock", mirror->path);
    if (lstat(mirror->path, &status) == 0 && !S_ISREG(status.st_mode))
        return gv_fail_usage(error, "--flight-log %s is not a plain file", mirror->path);
    mirror->lock = open(lock, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (mirror->lock < 0)
        return gv_fail_errno(error, errno, "cannot create %s", lock);
    if (flock(mirror->lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        gv_fail(error, "another gaviald keeps its log in %s", mirror->path);
        return gv_cure(error, "stop it, or name another --flight-log");
    }
    mirror->in_memory = fstatfs(mirror->lock, &system) == 0 && system.f_type == TMPFS_MAGIC;
    return gv_recover(mirror->old_path, mirror->path, shelf, error);
}

struct gv_mirror *gv_mirror_new(const char *path, const struct gv_shelf *shelf,
                                struct gv_workers *workers, struct gv_error *error)
{
    struct gv_mirror *mirror = malloc(sizeof(*mirror));
    if (mirror)
        *mirror = (struct gv_mirror){
            .path = path,
            .lock = -1,
            .workers = workers,
            .consumer.notify = on_capture,
            .job = {run_write, on_written},
            .fd = -1,
        };
    if ((mirror ? set_up(mirror, shelf, error) : gv_fail_memory(error)) == 0)
        return mirror;
    gv_mirror_free(mirror);
    return NULL;
}

void gv_mirror_free(struct gv_mirror *mirror)
{
    if (!mirror)
        return;
    gv_close(&mirror->fd);
    gv_close(&mirror->lock);
    gv_past_clear(&mirror->past);
    gv_buffer_clear(&mirror->in);
    gv_buffer_clear(&mirror->out);
    free(mirror);
}
