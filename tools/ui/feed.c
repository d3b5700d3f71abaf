#include "tools/ui/feed.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "common/file.h"

enum {
    /* How long a board may take to end a capture that nobody watches any more. */
    FAREWELL_MS = 2000,
    COPY_SIZE = 64 * 1024,
};

struct feed {
    struct gv_errand errand;
    char *name;
    struct gv_options options;
    uint32_t join;
    struct gv_launch launch;
    int fd;
    uint64_t room;
    struct gv_feed_result result;
    struct gv_feed_result *destination;
};

static void feed_free(struct feed *feed)
{
    free(feed->name);
    gv_options_clear(&feed->options);
    gv_close(&feed->fd);
    free(feed);
}
GV_DEFINE_AUTO(struct feed, feed_free)

static int store(struct feed *feed, struct gv_bytes bytes, struct gv_error *error)
{
    int result = gv_file_write(feed->fd, bytes.data, bytes.size);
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

static int copy_board(struct feed *feed, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer preamble = {0};
    gv_preamble_write(&preamble);
    if (preamble.failed)
        return gv_fail_memory(error);
    GV_AUTO(gv_link_free)
    struct gv_link *link = gv_link_new(feed->name, feed->launch, feed->errand.wake_fd, error);
    if (!link || gv_link_begin(link, &feed->options, feed->join, error) < 0 ||
        store(feed, gv_buffer_bytes(&preamble), error) < 0)
        return -1;
    for (struct gv_frame frame = {0}; frame.type != GV_FRAME_END;) {
        enum gv_input_result result = gv_link_next(link, &frame, FAREWELL_MS, error);
        if (result == GV_INPUT_END) {
            gv_fail(error, "%s: the link closed before the capture had ended", feed->name);
            return gv_cure(error, "what came before is kept; check the board and its network");
        }
        if (result == GV_INPUT_ERROR ||
            (result == GV_INPUT_FRAME && store(feed, frame.whole, error) < 0))
            return -1;
        if (result == GV_INPUT_TIMEOUT && feed->errand.abandoned)
            gv_errand_stop(&feed->errand);
    }
    return 0;
}

static int copy_pipe(struct feed *feed, struct gv_error *error)
{
    /* Without O_NONBLOCK, opening a FIFO would wait for its writer, and could not be stopped. */
    GV_SCOPED(gv_close)
    int fd = strcmp(feed->name, "-") != 0 ? open(feed->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                                          : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    if (fd < 0)
        return gv_fail_errno(error, errno, "cannot open %s", feed->name);
    for (uint8_t bytes[COPY_SIZE];;) {
        struct pollfd waits[] = {{fd, POLLIN}, {feed->errand.wake_fd, POLLIN}};
        if (poll(waits, GV_LENGTH(waits), -1) < 0)
            continue;
        ssize_t got = waits[1].revents ? 0 : read(fd, bytes, sizeof(bytes));
        if (got == 0)
            return 0;
        if (got < 0 && errno != EAGAIN && errno != EINTR)
            return gv_fail_errno(error, errno, "cannot read %s", feed->name);
        if (got > 0 && store(feed, (struct gv_bytes){bytes, (size_t)got}, error) < 0)
            return -1;
    }
}

static void run(struct gv_errand *errand)
{
    struct feed *feed = GV_CONTAINER(errand, struct feed, errand);
    feed->result.failed =
        (gv_source_is_target(feed->name) ? copy_board : copy_pipe)(feed, &feed->result.error) < 0;
    feed->result.ended = true;
}

static void done(struct gv_errand *errand)
{
    struct feed *feed = GV_CONTAINER(errand, struct feed, errand);
    if (!errand->abandoned)
        *feed->destination = feed->result;
    feed_free(feed);
}

struct gv_errand *gv_feed_start(struct gv_errands *errands, const struct gv_source_setup *setup,
                                int fd, uint64_t limit, struct gv_feed_result *result,
                                struct gv_error *error)
{
    GV_AUTO(feed_free) struct feed *feed = malloc(sizeof(*feed));
    if (!feed) {
        gv_fail_memory(error);
        return NULL;
    }
    *feed = (struct feed){
        .errand = {run, done},
        .name = strdup(setup->name),
        .join = setup->join,
        .launch = setup->launch,
        .fd = fcntl(fd, F_DUPFD_CLOEXEC, 3),
        .room = limit,
        .destination = result,
    };
    gv_options_init(&feed->options);
    if (!feed->name || feed->fd < 0) {
        gv_fail_errno(error, errno, "cannot prepare for the capture");
        return NULL;
    }
    if (gv_options_take(&feed->options, &setup->options->given, error) < 0 ||
        gv_errand_start(errands, &feed->errand, error) < 0)
        return NULL;
    return &GV_TAKE(feed)->errand;
}
