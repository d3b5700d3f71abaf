#include "tools/client/link.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>

#include "protocol/message.h"

enum {
    GREETING_TIMEOUT_MS = 10000,
};

static int send_bytes(struct gv_link *link, const struct gv_buffer *bytes, struct gv_error *error)
{
    if (bytes->failed)
        return gv_fail_memory(error);
    for (size_t sent = 0; sent < bytes->size;) {
        ssize_t count =
            send(link->transport.fd, bytes->data + sent, bytes->size - sent, MSG_NOSIGNAL);
        /* A daemon that has gone may have said why, and reading will tell. */
        if (count < 0 && (errno == EPIPE || errno == ECONNRESET))
            return 0;
        if (count < 0 && errno != EINTR && errno != EAGAIN)
            return gv_fail_errno(error, errno, "cannot send a request");
        if (count < 0)
            poll(&(struct pollfd){link->transport.fd, POLLOUT}, 1, -1);
        sent += (size_t)GV_MAX(count, 0);
    }
    return 0;
}

int gv_link_send(struct gv_link *link, const Gv__Request *request, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    if (gv_message_write(&out, GV_FRAME_REQUEST, 0, &request->base, error) < 0)
        return -1;
    return send_bytes(link, &out, error);
}

static int set_up(struct gv_link *link, struct gv_launch launch, struct gv_error *error)
{
    struct gv_address address;
    if (gv_address_parse(&address, link->target, error) < 0)
        return -1;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer preamble = {0};
    gv_preamble_write(&preamble);
    if (gv_transport_open(&link->transport, &address, launch, link->input.wake_fd, error) < 0 ||
        send_bytes(link, &preamble, error) < 0)
        return gv_context(error, "%s", link->target);
    link->input.fd = link->transport.fd;
    return 0;
}

struct gv_link *gv_link_new(const char *target, struct gv_launch launch, int wake_fd,
                            struct gv_error *error)
{
    GV_AUTO(gv_link_free) struct gv_link *link = malloc(sizeof(*link));
    if (link)
        *link = (struct gv_link){.target = target, .transport.fd = -1, .input.wake_fd = wake_fd};
    if ((link ? set_up(link, launch, error) : gv_fail_memory(error)) < 0)
        return NULL;
    return GV_TAKE(link);
}

void gv_link_free(struct gv_link *link)
{
    if (!link)
        return;
    gv_transport_close(&link->transport);
    gv_input_clear(&link->input);
    free(link);
}

static int give_up(struct gv_link *link, struct gv_error *error)
{
    if (link->transport.child)
        kill(link->transport.child, SIGTERM);
    return gv_fail(error, "interrupted");
}

static const Gv__Reply *read_reply(const struct gv_frame *frame, struct gv_arena *arena,
                                   struct gv_error *error)
{
    const Gv__Reply *reply = gv_message_read(frame, &gv__reply__descriptor, arena, error);
    if (!reply || !reply->problem)
        return reply;
    gv_fail_problem(error, reply->problem);
    error->usage = reply->bad_usage;
    return NULL;
}

static int wait_for_reply(struct gv_link *link, struct gv_frame *frame, struct gv_error *error)
{
    const struct gv_reader *reader = &link->input.reader;
    for (;;) {
        enum gv_input_result result =
            gv_input_next(&link->input, frame, GREETING_TIMEOUT_MS, error);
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
        /* ssh may be asking for a password, and opening events can take long. */
        if (result == GV_INPUT_ERROR ||
            (result == GV_INPUT_TIMEOUT && !reader->opened && !link->transport.child)) {
            gv_fail(error, "it does not answer as gaviald does");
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
        reply = read_reply(&frame, arena, error);
    if (!reply)
        gv_context(error, "%s", link->target);
    return reply;
}

int gv_link_begin(struct gv_link *link, const struct gv_options *options, uint32_t join,
                  struct gv_error *error)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    Gv__Request request = GV__REQUEST__INIT;
    Gv__JoinRequest joining = GV__JOIN_REQUEST__INIT;
    joining.capture_id = join;
    request.what_case = join ? GV__REQUEST__WHAT_JOIN : GV__REQUEST__WHAT_START;
    if (join)
        request.join = &joining;
    else
        request.start = (Gv__StartRequest *)&options->given;
    const Gv__Reply *reply = gv_link_ask(link, &request, &arena, error);
    if (!reply)
        return -1;
    link->capture_id = reply->capture_id;
    link->stopping = false;
    return 0;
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

enum gv_input_result gv_link_next(struct gv_link *link, struct gv_frame *frame, int timeout_ms,
                                  struct gv_error *error)
{
    for (;;) {
        GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
        enum gv_input_result result = gv_input_next(&link->input, frame, timeout_ms, error);
        bool control = result == GV_INPUT_FRAME && frame->type >= GV_FRAME_FIRST_CONTROL;
        if (result == GV_INPUT_ERROR ||
            (result == GV_INPUT_WOKEN && ask_to_stop(link, error) < 0) ||
            (control && frame->type == GV_FRAME_REPLY && !read_reply(frame, &arena, error)))
            return gv_context(error, "%s", link->target);
        if (!control && result != GV_INPUT_WOKEN)
            return result;
    }
}
