#include "tools/exporter/profiler.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <inttypes.h>
#include <malloc.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"
#include "common/units.h"
#include "protocol/message.h"
#include "tools/client/fetch.h"
#include "tools/engine/forget.h"
#include "tools/engine/source.h"
#include "tools/formats/pprof.h"
#include "tools/http/reply.h"

/* The exporter serves other boards too, so one profile may not take all of its memory. */
#define MOST_MEMORY (512 * GV_MIB)

enum {
    EVENTS_BETWEEN_CHECKS = 256,
    HTTP_BAD_GATEWAY = 502,
    /* Beyond the profile's own time, for opening the events and fetching binaries. */
    PATIENCE_SECONDS = 120,
};

struct profiler {
    struct gv_errand errand;
    const struct gv_board *board;
    uint64_t seconds;
    struct evhttp_request *request;
    struct event *watch; /* for the client's leaving, and for the deadline */
    bool *busy;
    struct gv_buffer answer;
    bool failed;
    struct gv_error error;
};

void gv_reply_problem(struct evhttp_request *request, int status, const struct gv_error *error)
{
    const char *const lines[] = {error->cause, error->cure};
    for (size_t i = 0; i < GV_LENGTH(lines) && *lines[i]; i++) {
        char safe[2 * sizeof(error->cause)];
        evbuffer_add_printf(
            evhttp_request_get_output_buffer(request), "%s\n",
            gv_text_escape(safe, sizeof(safe), lines[i], SIZE_MAX, GV_TEXT_TERMINAL));
    }
    evhttp_add_header(evhttp_request_get_output_headers(request), "X-Go-Pprof", "1");
    gv_reply(request, status, "text/plain; charset=utf-8");
}

static int check_size(const struct gv_naming *naming, struct gv_error *error)
{
    if (gv_model_footprint(naming->model) + gv_symbols_footprint(naming->symbols) <= MOST_MEMORY)
        return 0;
    gv_fail(error, "its tasks, names and stacks take more than %s",
            gv_format_size(MOST_MEMORY).text);
    return gv_cure(error, "ask for fewer seconds, or lower profile-frequency");
}

static int read_within_limit(struct gv_query *query, struct gv_naming *naming,
                             struct gv_error *error)
{
    gv_symbols_set_limit(naming->symbols, MOST_MEMORY);
    query->most_per_step = EVENTS_BETWEEN_CHECKS;
    for (int result = 1; result > 0;) {
        result = gv_query_step(query, -1, error);
        if (result < 0 || check_size(naming, error) < 0)
            return -1;
    }
    return 0;
}

static int read_profile(struct profiler *profiler, struct gv_source *source, struct gv_error *error)
{
    struct gv_fetcher fetcher = {source->link, .interruptible = true};
    GV_SCOPED(gv_naming_clear) struct gv_naming naming = {0};
    GV_SCOPED(gv_profile_clear) struct gv_profile profile = {0};
    gv_naming_borrow(&naming, &profiler->board->naming.places);
    if (!profiler->board->naming.places.no_fetch)
        gv_fetcher_attach(&fetcher, &naming.places);
    if (gv_naming_bind(&naming, &source->model, error) < 0 ||
        gv_profile_init(&profile, &naming, &gv_everything, (struct gv_profile_options){0}, error) <
            0)
        return -1;
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_query_init(&query, source, &gv_everything);
    gv_profile_subscribe(&profile, &query);
    if (read_within_limit(&query, &naming, error) < 0)
        return -1;
    /* A store would take a part for the whole, and the missing time for idle. */
    const Gv__End *end = source->model.end;
    if (end && end->problem)
        return gv_fail_problem(error, end->problem);
    if (!end || (end->reason != GV__END__REASON__DURATION &&
                 end->reason != GV__END__REASON__PROCESS_EXITED))
        return gv_fail(error, "the capture ended before its time");
    gv_profile_finish(&profile);
    if (check_size(&naming, error) < 0)
        return -1;
    return gv_pprof_write(&profiler->answer, &profile, error);
}

static int take_profile(struct profiler *profiler, struct gv_error *error)
{
    char duration[32];
    snprintf(duration, sizeof(duration), "%" PRIu64 "s", profiler->seconds);
    GV_SCOPED(gv_options_clear) struct gv_options options;
    gv_options_init(&options);
    if (gv_options_take(&options, &profiler->board->profile.given, error) < 0 ||
        gv_options_set(&options, "duration", duration, error) < 0)
        return -1;
    GV_AUTO(gv_source_free)
    struct gv_source *source =
        gv_board_capture(profiler->board, &options, profiler->errand.wake_fd, error);
    return source ? read_profile(profiler, source, error) : -1;
}

static void run(struct gv_errand *errand)
{
    struct profiler *profiler = GV_CONTAINER(errand, struct profiler, errand);
    profiler->failed = take_profile(profiler, &profiler->error) < 0;
#ifdef __GLIBC__
    /* Debug information is large, and glibc would keep its memory for this thread's heap. */
    malloc_trim(0);
#endif
}

static void profiler_free(struct profiler *profiler)
{
    if (profiler->watch)
        event_free(profiler->watch);
    gv_buffer_clear(&profiler->answer);
    free(profiler);
}
GV_DEFINE_AUTO(struct profiler, profiler_free)

static void done(struct gv_errand *errand)
{
    GV_AUTO(profiler_free)
    struct profiler *profiler = GV_CONTAINER(errand, struct profiler, errand);
    struct evhttp_request *request = profiler->request;
    if (profiler->watch)
        event_del(profiler->watch);
    *profiler->busy = false;
    if (!profiler->failed) {
        if (evbuffer_add(evhttp_request_get_output_buffer(request), profiler->answer.data,
                         profiler->answer.size) < 0)
            gv_out_of_memory();
        gv_reply(request, HTTP_OK, "application/octet-stream");
        return;
    }
    if (errand->abandoned)
        gv_fail(&profiler->error, "the profile was given up before the board had sent it");
    gv_context(&profiler->error, "%s", profiler->board->name);
    gv_reply_problem(request, HTTP_BAD_GATEWAY, &profiler->error);
}

static void on_watch(evutil_socket_t fd, short what, void *context);

/* With `fd` -1, only for the deadline. A reset shows as EV_READ, and not as EV_CLOSED. */
static bool watch_client(struct profiler *profiler, int fd)
{
    struct evhttp_connection *client = evhttp_request_get_connection(profiler->request);
    struct timeval deadline = gv_timeval((profiler->seconds + PATIENCE_SECONDS) * GV_SECOND);
    if (profiler->watch)
        event_free(profiler->watch);
    profiler->watch = gv_must_exist(event_new(evhttp_connection_get_base(client), fd,
                                              fd < 0 ? 0 : EV_READ, on_watch, profiler));
    return event_add(profiler->watch, &deadline) == 0;
}

static void on_watch(evutil_socket_t fd, short what, void *context)
{
    struct profiler *profiler = context;
    bool asks_more = what & EV_READ && recv(fd, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
    if (!asks_more || !watch_client(profiler, -1))
        gv_errand_abandon(&profiler->errand);
}

int gv_profiler_start(struct gv_errands *errands, const struct gv_board *board, uint64_t seconds,
                      struct evhttp_request *request, bool *busy, struct gv_error *error)
{
    GV_AUTO(profiler_free) struct profiler *profiler = GV_NEW(struct profiler);
    *profiler = (struct profiler){{run, done}, board, seconds, request, .busy = busy};
    /* libevent does not read while a request waits, and so would not see the client go. */
    struct evhttp_connection *client = evhttp_request_get_connection(request);
    if (!watch_client(profiler, bufferevent_getfd(evhttp_connection_get_bufferevent(client))))
        return gv_fail_errno(error, errno, "cannot watch the connection");
    if (gv_errand_start(errands, &profiler->errand, error) < 0)
        return -1;
    *busy = true;
    profiler = NULL;
    return 0;
}
