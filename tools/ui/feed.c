#include "tools/ui/feed.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "common/file.h"
#include "common/log.h"
#include "common/memory.h"
#include "tools/client/snapshots.h"
#include "tools/engine/recording.h"
#include "tools/export/export.h"

enum {
    /* How long a board may take to end a capture that nobody watches any more. */
    FAREWELL_MS = 2000,
    COPY_SIZE = 64 * 1024,
};

struct feed {
    struct gv_errand errand;
    char *name;
    char *path;
    struct gv_binaries binaries;
    struct gv_options options;
    uint32_t join;
    char *snapshot;
    atomic_bool lost;
    atomic_uint resumes;
    struct gv_launch launch;
    struct gv_outfile file; /* unused without a path */
    int fd;                 /* of that file, or of a temporary one */
    uint64_t room;
    struct gv_feed_result result;
    struct gv_feed_result *destination;
};

static void feed_free(struct feed *feed)
{
    free(feed->name);
    free(feed->path);
    free(feed->snapshot);
    gv_binaries_clear(&feed->binaries);
    gv_options_clear(&feed->options);
    if (!feed->path)
        gv_close(&feed->fd);
    gv_outfile_clear(&feed->file);
    free(feed);
}
GV_DEFINE_AUTO(struct feed, feed_free)

struct gv_source *gv_source_of_fd(int fd, const char *name, const struct gv_span_options *spans,
                                  struct gv_error *error)
{
    struct gv_fd_path path = gv_fd_path(fd);
    GV_AUTO(gv_source_free)
    struct gv_source *source = gv_source_new(
        &(struct gv_source_setup){.name = path.text, .title = name, .wake_fd = -1}, error);
    return source && spans && gv_source_add_spans(source, spans, error) < 0 ? NULL
                                                                            : GV_TAKE(source);
}

static int publish(struct feed *feed, struct gv_error *error)
{
    return feed->path ? gv_outfile_publish(&feed->file, error) : 0;
}

static int store(struct feed *feed, int fd, struct gv_bytes bytes, struct gv_error *error)
{
    int result = gv_file_write(fd, bytes.data, bytes.size);
    if (result < 0)
        return gv_fail_errno(error, -result, "cannot store the capture");
    feed->room -= GV_MIN(feed->room, bytes.size);
    if (!feed->room && !feed->result.full) {
        feed->result.full = true;
        gv_errand_stop(&feed->errand);
    }
    eventfd_write(feed->errand.news_fd, 1);
    return 0;
}

static void on_link_news(const struct gv_link *link, void *context)
{
    struct feed *feed = context;
    feed->lost = link->lost;
    feed->resumes = link->resumes;
    eventfd_write(feed->errand.news_fd, 1);
}

struct gv_link_state gv_feed_link(struct gv_errand *errand)
{
    struct feed *feed = GV_CONTAINER(errand, struct feed, errand);
    return (struct gv_link_state){feed->lost, feed->resumes};
}

static int copy_snapshot(struct feed *feed, struct gv_error *error)
{
    GV_AUTO(gv_link_free)
    struct gv_link *link = gv_link_new(feed->name, feed->launch, feed->errand.wake_fd, error);
    if (!link || gv_snapshot_get(&link, feed->snapshot, feed->fd, error) < 0 ||
        publish(feed, error) < 0)
        return -1;
    gv_binaries_note_file(&feed->binaries, gv_fd_path(feed->fd).text);
    gv_binaries_fetch(&feed->binaries, link, gv_fd_path(feed->fd).text);
    return 0;
}

static int save_frame(void *context, const struct gv_frame *frame, struct gv_error *error)
{
    struct feed *feed = context;
    if (store(feed, feed->fd, frame->whole, error) < 0)
        return -1;
    return frame->type == GV_FRAME_ATTRS ? publish(feed, error) : 0;
}

static void stop_if_abandoned(void *context)
{
    struct feed *feed = context;
    if (feed->errand.abandoned)
        gv_errand_stop(&feed->errand);
}

static int copy_board(struct feed *feed, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer preamble = {0};
    gv_preamble_write(&preamble);
    GV_AUTO(gv_link_free)
    struct gv_link *link = gv_link_new(feed->name, feed->launch, feed->errand.wake_fd, error);
    if (!link ||
        gv_link_begin(link, &feed->options, &feed->binaries.naming.places, feed->join, error) < 0 ||
        store(feed, feed->fd, gv_buffer_bytes(&preamble), error) < 0)
        return -1;
    link->on_news = on_link_news;
    link->context = feed;
    const struct gv_recording loop = {
        .link = link,
        .binaries = &feed->binaries,
        .idle_ms = FAREWELL_MS,
        .save = save_frame,
        .on_idle = stop_if_abandoned,
        .context = feed,
    };
    enum gv_recording_result result = gv_recording_run(&loop, error);
    if (result == GV_RECORDING_LINK_FAILED && !*error->cure)
        return gv_cure(error, "what came before is kept; check the board and its network");
    if (result != GV_RECORDING_ENDED)
        return -1;
    if (!feed->errand.abandoned)
        gv_binaries_fetch(&feed->binaries, link, gv_fd_path(feed->fd).text);
    return 0;
}

static int convert(struct feed *feed, int fd, struct gv_error *error)
{
    GV_AUTO(gv_source_free) struct gv_source *source = gv_source_of_fd(fd, feed->name, NULL, error);
    GV_SCOPED(gv_export_clear)
    struct gv_export export = {source, &gv_everything, .fd = feed->fd,
                               .output = "a temporary file"};
    if (!source || gv_export_format_find("gav", error)->write(&export, error) < 0)
        return -1;
    return publish(feed, error);
}

/* Returns how much came, 0 at the end or when it is told to stop, or -1. */
static ssize_t receive(struct feed *feed, int fd, uint8_t *bytes, struct gv_error *error)
{
    for (;;) {
        struct pollfd waits[] = {{fd, POLLIN}, {feed->errand.wake_fd, POLLIN}};
        if (poll(waits, GV_LENGTH(waits), -1) < 0)
            continue;
        ssize_t got = waits[1].revents ? 0 : read(fd, bytes, COPY_SIZE);
        if (got >= 0)
            return got;
        if (errno != EAGAIN && errno != EINTR)
            return gv_fail_errno(error, errno, "cannot read %s", feed->name);
    }
}

static int copy_file(struct feed *feed, struct gv_error *error)
{
    /* Without O_NONBLOCK, opening a FIFO would wait for its writer, and could not be stopped. */
    GV_SCOPED(gv_close)
    int fd = strcmp(feed->name, "-") != 0 ? open(feed->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                                          : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    if (fd < 0)
        return gv_fail_errno(error, errno, "cannot open %s", feed->name);
    if (lseek(fd, 0, SEEK_CUR) == 0)
        return convert(feed, fd, error);
    uint8_t bytes[COPY_SIZE];
    ssize_t got = receive(feed, fd, bytes, error);
    bool foreign = got > 0 && !gv_preamble_may_start((struct gv_bytes){bytes, (size_t)got});
    GV_SCOPED(gv_close) int whole = foreign ? gv_file_temporary(error) : -1;
    if (foreign && whole < 0)
        return -1;
    for (uint64_t size = 0; got > 0; got = receive(feed, fd, bytes, error)) {
        size += (uint64_t)got;
        if (store(feed, foreign ? whole : feed->fd, (struct gv_bytes){bytes, (size_t)got}, error) <
                0 ||
            (!foreign && size > GV_PREAMBLE_SIZE && publish(feed, error) < 0))
            return -1;
    }
    return got < 0 ? -1 : foreign ? convert(feed, whole, error) : 0;
}

/* What came before a failure is a capture too, so a published file is finished either way. */
static void finish_file(struct feed *feed)
{
    struct gv_feed_result *result = &feed->result;
    struct gv_error error;
    if (gv_outfile_finish(&feed->file, &error) == 0 &&
        gv_outfile_check_name(&feed->file, &error) == 0) {
        gv_log(GV_LOG_INFO, "the capture is in %s", feed->path);
        return;
    }
    if (feed->file.displaced)
        snprintf(result->moved_to, sizeof(result->moved_to), "%s", feed->file.place);
    gv_log_problem(GV_LOG_WARNING, error.cause, error.cure);
    if (!result->failed)
        result->error = error;
    result->failed = true;
}

static void run(struct gv_errand *errand)
{
    struct feed *feed = GV_CONTAINER(errand, struct feed, errand);
    struct gv_error *error = &feed->result.error;
    feed->result.failed = (feed->snapshot                    ? copy_snapshot(feed, error)
                           : gv_source_is_target(feed->name) ? copy_board(feed, error)
                                                             : copy_file(feed, error)) < 0;
    if (feed->file.published)
        finish_file(feed);
    feed->result.ended = true;
}

static void done(struct gv_errand *errand)
{
    struct feed *feed = GV_CONTAINER(errand, struct feed, errand);
    if (!errand->abandoned)
        *feed->destination = feed->result;
    feed_free(feed);
}

static int open_file(struct feed *feed, const char *path, struct gv_error *error)
{
    if (!path)
        return feed->fd = gv_file_temporary(error);
    feed->file.path = feed->path = gv_strdup(path);
    if (gv_outfile_is_stream(&feed->file)) {
        gv_fail_usage(error, "the GUI reads its capture back, and %s is not a file on a disk",
                      path);
        return gv_cure(error, "name a file");
    }
    return gv_outfile_open(&feed->file, error) < 0 ? -1 : (feed->fd = feed->file.fd);
}

struct gv_errand *gv_feed_start(struct gv_errands *errands, const struct gv_feed_setup *setup,
                                struct gv_feed_result *result, int *fd, struct gv_error *error)
{
    GV_AUTO(feed_free) struct feed *feed = GV_NEW(struct feed);
    *feed = (struct feed){
        .errand = {run, done},
        .name = gv_strdup(setup->source->name),
        .join = setup->source->join,
        .snapshot = setup->source->snapshot ? gv_strdup(setup->source->snapshot) : NULL,
        .launch = setup->source->launch,
        .fd = -1,
        .room = setup->limit,
        .destination = result,
    };
    gv_options_init(&feed->options);
    if (open_file(feed, setup->path, error) < 0)
        return NULL;
    *fd = open(gv_fd_path(feed->fd).text, O_RDONLY | O_CLOEXEC);
    if (*fd < 0) {
        gv_fail_errno(error, errno, "cannot read the capture back");
        return NULL;
    }
    gv_naming_borrow(&feed->binaries.naming, setup->places);
    if (gv_options_take(&feed->options, &setup->source->options->given, error) < 0 ||
        gv_errand_start(errands, &feed->errand, error) < 0)
        return NULL;
    return &GV_TAKE(feed)->errand;
}
