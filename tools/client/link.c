#include "tools/client/link.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>

#include "common/log.h"
#include "common/memory.h"
#include "protocol/message.h"
#include "tools/client/functions.h"
#include "tools/client/keyring.h"
#include "tools/client/relay.h"

enum {
    GREETING_TIMEOUT_MS = 10000,
};

int gv_link_write(struct gv_link *link, const struct gv_buffer *bytes, struct gv_error *error)
{
    for (size_t sent = 0; sent < bytes->size;) {
        ssize_t count =
            gv_transport_write(&link->transport, bytes->data + sent, bytes->size - sent);
        /* A daemon that has gone may have said why, and reading will tell. */
        if (count < 0 && (errno == EPIPE || errno == ECONNRESET))
            return 0;
        if (count < 0 && errno != EINTR && errno != EAGAIN)
            return gv_fail_errno(error, errno, "cannot send a request");
        struct pollfd waits[] = {{link->transport.fd, POLLOUT}, {link->input.wake_fd, POLLIN}};
        if (count < 0 && poll(waits, GV_LENGTH(waits), -1) > 0 && !waits[0].revents)
            return gv_fail(error, "interrupted");
        sent += (size_t)GV_MAX(count, 0);
    }
    return 0;
}

int gv_link_send(struct gv_link *link, const Gv__Request *request, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    if (gv_message_write(&out, GV_FRAME_REQUEST, 0, &request->base, error) < 0)
        return -1;
    return gv_link_write(link, &out, error);
}

static int set_up(struct gv_link *link, struct gv_error *error)
{
    struct gv_address address;
    if (gv_address_parse(&address, link->target, error) < 0)
        return -1;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer preamble = {0};
    gv_preamble_write(&preamble);
    if (gv_transport_open(&link->transport, &address, link->launch, link->input.wake_fd, error) <
            0 ||
        gv_link_write(link, &preamble, error) < 0)
        return gv_context(error, "%s", link->target);
    link->input.fd = link->transport.fd;
    link->input.transport = &link->transport;
    return 0;
}

struct gv_link *gv_link_new(const char *target, struct gv_launch launch, int wake_fd,
                            struct gv_error *error)
{
    GV_AUTO(gv_link_free) struct gv_link *link = GV_NEW(struct gv_link);
    *link = (struct gv_link){.target = target,
                             .transport.fd = -1,
                             .input.wake_fd = wake_fd,
                             .launch = launch,
                             .on_news = gv_link_log_news};
    if (set_up(link, error) < 0)
        return NULL;
    return GV_TAKE(link);
}

void gv_link_free(struct gv_link *link)
{
    if (!link)
        return;
    gv_relay_free(link->relay);
    gv_transport_close(&link->transport);
    gv_input_clear(&link->input);
    free(link);
}

struct gv_link *gv_link_split(struct gv_link *link, int fd, int wake_fd)
{
    struct gv_link *far = GV_NEW(struct gv_link);
    *far = *link;

    far->input.wake_fd = wake_fd;
    far->input.transport = &far->transport;
    link->transport = (struct gv_transport){.fd = fd, .kind = far->transport.kind};
    link->input = (struct gv_input){fd, link->input.wake_fd, .reader.opened = true};
    link->input.transport = &link->transport;
    link->input.reader.offset = far->input.reader.offset;
    return far;
}

static int give_up(struct gv_link *link, struct gv_error *error)
{
    if (link->transport.child)
        kill(link->transport.child, SIGTERM);
    gv_fail(error, "interrupted");
    error->code = ECANCELED;
    return -1;
}

static const Gv__Reply *read_reply(const struct gv_link *link, const struct gv_frame *frame,
                                   struct gv_arena *arena, struct gv_error *error)
{
    const Gv__Reply *reply = gv_message_read(frame, &gv__reply__descriptor, arena, error);
    if (!reply || !reply->problem)
        return reply;
    gv_fail_problem(error, reply->problem);
    error->usage = reply->bad_usage;
    error->code = reply->capture_gone ? ESTALE : 0;
    if (reply->needs_key)
        gv_keyring_fail_missing(link->target, error);
    return NULL;
}

static int wait_for_reply(struct gv_link *link, struct gv_frame *frame, struct gv_error *error)
{
    const struct gv_reader *reader = &link->input.reader;
    for (;;) {
        enum gv_input_result result = gv_input_next(
            &link->input, frame, link->launch.patience_ms ?: GREETING_TIMEOUT_MS, error);
        if (result == GV_INPUT_FRAME && frame->type == GV_FRAME_REPLY)
            return 0;
        if (result == GV_INPUT_WOKEN)
            return give_up(link, error);
        if (result == GV_INPUT_END)
            return gv_transport_fail_silent(&link->transport, error);
        if (result == GV_INPUT_DAMAGE)
            return gv_fail(error, "the daemon's answer was damaged on the way");
        if (result == GV_INPUT_ERROR &&
            (reader->opened || gv_preamble_may_start(gv_reader_rest(reader))))
            return -1;
        if (result == GV_INPUT_TIMEOUT && link->launch.patience_ms)
            return gv_fail_errno(error, ETIMEDOUT, "no answer came");
        /* ssh may be asking for a password, and opening events can take long. */
        if (result == GV_INPUT_ERROR ||
            (result == GV_INPUT_TIMEOUT && !reader->opened && !link->transport.child)) {
            gv_fail(error, "it does not answer as gaviald does");
            if (link->transport.kind == GV_ADDRESS_SERIAL)
                return gv_cure(error, "run gaviald --stdio on that line, at the same speed");
            return gv_cure(error,
                           link->transport.kind == GV_ADDRESS_SSH
                               ? "make sure that the board's login scripts print nothing"
                               : "check the address and the port (gaviald's own is " GV_DEFAULT_PORT
                                 ")");
        }
    }
}

const Gv__Reply *gv_link_ask(struct gv_link *link, const Gv__Request *request,
                             struct gv_arena *arena, struct gv_error *error)
{
    struct gv_frame frame;
    const Gv__Reply *reply = NULL;
    if (gv_link_send(link, request, error) == 0 && wait_for_reply(link, &frame, error) == 0)
        reply = read_reply(link, &frame, arena, error);
    if (!reply)
        gv_context(error, "%s", link->target);
    return reply;
}

int gv_link_begin(struct gv_link *link, const struct gv_options *options,
                  const struct gv_places *places, uint32_t join, struct gv_error *error)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    Gv__Request request = GV__REQUEST__INIT;
    Gv__JoinRequest joining = GV__JOIN_REQUEST__INIT;
    Gv__StartRequest start;
    if (!join && gv_link_make_start(link, options, places, &arena, &start, error) < 0)
        return -1;
    joining.capture_id = join;
    request.what_case = join ? GV__REQUEST__WHAT_JOIN : GV__REQUEST__WHAT_START;
    if (join)
        request.join = &joining;
    else
        request.start = &start;
    request.heartbeats = link->transport.kind != GV_ADDRESS_LOCAL;
    const Gv__Reply *reply = gv_link_ask(link, &request, &arena, error);
    if (!reply)
        return -1;
    link->capture_id = reply->capture_id;
    link->stopping = false;
    if (!reply->lease || link->relay)
        return 0;
    link->relay = gv_relay_new(link, reply->lease, error);
    return link->relay ? 0 : -1;
}

static int ask_to_stop(struct gv_link *link, struct gv_error *error)
{
    if (link->stopping)
        return give_up(link, error);
    link->stopping = true;
    Gv__StopRequest stop = GV__STOP_REQUEST__INIT;
    Gv__Request request = GV__REQUEST__INIT;
    request.what_case = GV__REQUEST__WHAT_STOP;
    request.stop = &stop;
    return gv_link_send(link, &request, error);
}

void gv_link_log_news(const struct gv_link *link, void *context)
{
    if (link->lost)
        gv_log(GV_LOG_WARNING, "%s; %s", link->trouble.cause, link->trouble.cure);
    else
        gv_log(GV_LOG_INFO, "%s: the link is back, and capture %u goes on", link->target,
               link->capture_id);
}

static void take_news(struct gv_link *link, const struct gv_frame *frame)
{
    struct gv_link_news news;
    memcpy(&news, frame->payload.data, sizeof(news));
    link->trouble = news.error;
    if (news.what == GV_LINK_OVER)
        return;
    link->lost = news.what == GV_LINK_LOST;
    link->resumes += !link->lost;
    if (link->on_news)
        link->on_news(link, link->context);
}

static enum gv_input_result tell_of_end(struct gv_link *link, struct gv_error *error)
{
    if (!*link->trouble.cause)
        gv_fail(&link->trouble, "%s: " GV_LINK_CLOSED_EARLY, link->target);
    *error = link->trouble;
    return GV_INPUT_END;
}

enum gv_input_result gv_link_next(struct gv_link *link, struct gv_frame *frame, int timeout_ms,
                                  struct gv_error *error)
{
    for (;;) {
        GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
        enum gv_input_result result = gv_input_next(&link->input, frame, timeout_ms, error);
        bool control = result == GV_INPUT_FRAME && frame->type >= GV_FRAME_FIRST_CONTROL;
        if (result == GV_INPUT_ERROR ||
            (result == GV_INPUT_WOKEN && ask_to_stop(link, error) < 0) ||
            (control && frame->type == GV_FRAME_REPLY && !read_reply(link, frame, &arena, error)))
            return gv_context(error, "%s", link->target);
        if (control && frame->type == GV_FRAME_LINK_NEWS && link->relay)
            take_news(link, frame);
        if (result == GV_INPUT_END)
            return tell_of_end(link, error);
        if (!control && result != GV_INPUT_WOKEN)
            return result;
    }
}
