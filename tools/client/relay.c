#include "tools/client/relay.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "common/memory.h"
#include "common/thread.h"
#include "protocol/heartbeat.h"
#include "protocol/message.h"

#define MOST_WAITING (128 * GV_KIB) /* for the reader */
#define MOST_HELD (512 * GV_MIB)
#define ACKNOWLEDGE_EVERY (256 * GV_KIB)

enum {
    FIRST_RETRY_MS = 20,
    LAST_RETRY_MS = 1000,
    ATTEMPT_MS = 5000,
    SSH_ATTEMPT_MS = 20000,
    FAREWELL_MS = 1000,
};

enum wish {
    STOP,
    PAUSE,
    FETCH,
    WISHES
};

struct gv_relay {
    pthread_t thread;
    bool started;
    atomic_bool quitting;
    int quit_fd;

    const char *target;
    struct gv_launch launch;
    struct gv_link *far; /* NULL while there is no link */
    bool far_has_more;   /* that was read already */
    struct gv_input near;
    struct gv_buffer held;           /* frames without a number */
    struct gv_buffer waiting;        /* for the reader */
    struct gv_buffer wishes[WISHES]; /* the last request of each kind, as its frame */

    const Gv__Lease *lease; /* NULL between captures */
    struct gv_arena arena;  /* holds it */
    uint64_t sequence;
    size_t unacknowledged;
    uint64_t quiet_until, heard_at, beat_at;
    bool doubted; /* the reader was told of the silence of a link that cannot be replaced */
};

static void tell(struct gv_relay *relay, int what, const struct gv_error *error)
{
    struct gv_link_news news = {what, *error};
    size_t begin = gv_frame_begin(&relay->waiting);
    gv_buffer_append(&relay->waiting, &news, sizeof(news));
    gv_frame_end(&relay->waiting, begin, GV_FRAME_LINK_NEWS, 0, 0, &news.error);
}

/* Gives the reader what waits for it, and waits for at most `timeout_ms` at a time. */
static void pass_on(struct gv_relay *relay, int timeout_ms)
{
    struct gv_buffer *waiting = &relay->waiting;
    struct pollfd waits[] = {{relay->near.fd, POLLOUT}, {relay->quit_fd, POLLIN}};
    size_t sent = 0;
    while (sent < waiting->size && !relay->quitting) {
        ssize_t count = send(relay->near.fd, waiting->data + sent, waiting->size - sent,
                             MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count < 0 && (errno != EAGAIN || poll(waits, GV_LENGTH(waits), timeout_ms) <= 0))
            break;
        sent += (size_t)GV_MAX(count, 0);
    }
    gv_buffer_consume(waiting, sent);
}

static void take_lease(struct gv_relay *relay, const Gv__Lease *lease)
{
    gv_arena_reset(&relay->arena);
    relay->lease = gv_message_copy(&lease->base, &relay->arena);
    relay->heard_at = relay->beat_at = gv_now();
    relay->quiet_until = relay->heard_at + GV_MIN(lease->quiet_ns, UINT64_MAX / 2);
    if (relay->wishes[STOP].size)
        relay->quiet_until = 0;
}

static int beat(struct gv_relay *relay, bool done, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer frame = {0};
    relay->beat_at = gv_now();
    relay->unacknowledged = 0;
    return gv_heartbeat_write(&frame, relay->sequence, done, error) < 0
               ? -1
               : gv_link_write(relay->far, &frame, error);
}

static void finish_capture(struct gv_relay *relay)
{
    /* If this is lost, the daemon keeps our place for the grace time, and nothing worse. */
    beat(relay, true, &(struct gv_error){0});
    relay->lease = NULL;
    relay->sequence = relay->wishes[STOP].size = relay->wishes[PAUSE].size = 0;
}

static int take_reply(struct gv_relay *relay, const struct gv_frame *frame, struct gv_error *error)
{
    gv_buffer_append(&relay->waiting, frame->whole.data, frame->whole.size);
    bool fetched = relay->wishes[FETCH].size;
    relay->wishes[FETCH].size = 0;
    if (relay->lease || fetched)
        return 0;
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    const Gv__Reply *reply = gv_message_read(frame, &gv__reply__descriptor, &arena, error);
    if (reply && reply->lease)
        take_lease(relay, reply->lease);
    return 0;
}

static int take_frame(struct gv_relay *relay, const struct gv_frame *frame, struct gv_error *error)
{
    if (frame->type == GV_FRAME_REPLY)
        return take_reply(relay, frame, error);
    relay->quiet_until = 0;
    if (frame->type == GV_FRAME_HEARTBEAT || frame->type == GV_FRAME_LINK_NEWS)
        return 0;
    bool end = frame->type == GV_FRAME_END, control = frame->type >= GV_FRAME_FIRST_CONTROL;
    struct gv_buffer *held = &relay->held;
    if (relay->lease && relay->lease->ticket && !frame->sequence && !end && !control) {
        if (held->size + frame->whole.size > MOST_HELD)
            return gv_fail(error, "it sends over %s of state with no events",
                           gv_format_size(MOST_HELD).text);
        gv_buffer_append(held, frame->whole.data, frame->whole.size);
        return 0;
    }
    if (!control) {
        gv_buffer_append(&relay->waiting, held->data, held->size);
        gv_buffer_clear(held);
    }
    gv_buffer_append(&relay->waiting, frame->whole.data, frame->whole.size);
    relay->sequence = frame->sequence ?: relay->sequence;
    relay->unacknowledged += frame->whole.size;
    if (end && relay->lease)
        finish_capture(relay);
    return 0;
}

/* Each of these fails if the link is lost. */

static int read_far(struct gv_relay *relay, struct gv_error *error)
{
    do {
        struct gv_frame frame;
        enum gv_input_result result = gv_input_next(&relay->far->input, &frame, 0, error);
        relay->far_has_more = result == GV_INPUT_FRAME || result == GV_INPUT_DAMAGE;
        if (result == GV_INPUT_END)
            return gv_fail(error, relay->lease && relay->lease->ticket ? "the link closed"
                                                                       : GV_LINK_CLOSED_EARLY);
        if (result == GV_INPUT_ERROR ||
            (result == GV_INPUT_FRAME && take_frame(relay, &frame, error) < 0))
            return -1;
        if (result == GV_INPUT_DAMAGE && relay->lease && relay->lease->ticket)
            return gv_fail(error, "a frame was damaged on the way");
        /* It cannot be had again, so the reader is to find damage here too. */
        if (result == GV_INPUT_DAMAGE)
            gv_buffer_append(&relay->waiting, (uint8_t[GV_FRAME_HEADER_SIZE]){0},
                             GV_FRAME_HEADER_SIZE);
    } while (relay->far_has_more && relay->waiting.size < MOST_WAITING);
    return 0;
}

static int take_request(struct gv_relay *relay, const struct gv_frame *frame,
                        struct gv_error *error)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer once = {0};
    const Gv__Request *request = gv_message_read(frame, &gv__request__descriptor, &arena, error);
    if (!request)
        return -1;
    struct gv_buffer *kept = request->what_case == GV__REQUEST__WHAT_FETCH   ? &relay->wishes[FETCH]
                             : !relay->lease                                 ? &once
                             : request->what_case == GV__REQUEST__WHAT_STOP  ? &relay->wishes[STOP]
                             : request->what_case == GV__REQUEST__WHAT_PAUSE ? &relay->wishes[PAUSE]
                                                                             : &once;
    kept->size = 0;
    gv_buffer_append(kept, frame->whole.data, frame->whole.size);
    if (request->what_case == GV__REQUEST__WHAT_STOP)
        relay->quiet_until = 0;
    return gv_link_write(relay->far, kept, error);
}

static int read_near(struct gv_relay *relay, struct gv_error *error)
{
    int result = 0;
    for (struct gv_frame frame; gv_input_next(&relay->near, &frame, 0, error) == GV_INPUT_FRAME;)
        result |= take_request(relay, &frame, error);
    return result;
}

static int keep_time(struct gv_relay *relay, uint64_t now, struct gv_error *error)
{
    if (now - relay->beat_at < GV_HEARTBEAT_PERIOD && relay->unacknowledged < ACKNOWLEDGE_EVERY)
        return 0;
    uint64_t silence = now - relay->heard_at;
    uint64_t patience = gv_heartbeat_patience(relay->far->transport.fd);
    if (silence > patience) {
        gv_fail(error, "the link fell silent");
        if (relay->lease->ticket || silence - patience >= relay->lease->grace_ns)
            return -1;
        gv_cure(error, "waiting up to %s for it", gv_format_grace(relay->lease->grace_ns).text);
        gv_context(error, "%s", relay->target);
        if (!relay->doubted)
            tell(relay, GV_LINK_LOST, error);
        relay->doubted = true;
    }
    return beat(relay, false, error);
}

static int timeout_ms(const struct gv_relay *relay)
{
    uint64_t now = gv_now();
    uint64_t due = GV_MAX(relay->beat_at + GV_HEARTBEAT_PERIOD, relay->quiet_until);
    return relay->lease ? (int)GV_MIN((due - GV_MIN(due, now)) / GV_MILLISECOND + 1, INT32_MAX)
                        : -1;
}

static int step(struct gv_relay *relay, struct gv_error *error)
{
    bool has_room = relay->waiting.size < MOST_WAITING, at_hand = has_room && relay->far_has_more;
    bool was_quiet = relay->quiet_until > gv_now();
    struct pollfd waits[] = {
        {relay->far->transport.fd, has_room ? POLLIN : 0},
        {relay->near.fd, relay->waiting.size ? POLLIN | POLLOUT : POLLIN},
        {relay->quit_fd, POLLIN},
    };
    poll(waits, GV_LENGTH(waits), at_hand ? 0 : timeout_ms(relay));
    if (relay->doubted && waits[0].revents & POLLIN) {
        relay->doubted = false;
        tell(relay, GV_LINK_BACK, &(struct gv_error){0});
    }
    if ((waits[1].revents & POLLIN && read_near(relay, error) < 0) ||
        ((waits[0].revents || at_hand) && read_far(relay, error) < 0))
        return -1;
    /* Any byte is a sign of life: on a slow link one frame can take minutes. */
    uint64_t now = gv_now();
    if (waits[0].revents || at_hand || !has_room || was_quiet)
        relay->heard_at = now;
    pass_on(relay, 0);
    return relay->lease && now >= relay->quiet_until ? keep_time(relay, now, error) : 0;
}

static int attempt(struct gv_relay *relay, struct gv_error *error)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    Gv__ResumeRequest resume = GV__RESUME_REQUEST__INIT;
    Gv__Request request = GV__REQUEST__INIT;
    resume.ticket = relay->lease->ticket;
    resume.sequence = relay->sequence;
    request.what_case = GV__REQUEST__WHAT_RESUME;
    request.resume = &resume;
    relay->far = gv_link_new(relay->target, relay->launch, relay->quit_fd, error);
    const Gv__Reply *reply = relay->far ? gv_link_ask(relay->far, &request, &arena, error) : NULL;
    if (!reply)
        return -1;
    if (!reply->lease || !reply->lease->ticket)
        return gv_fail(error, "the daemon's answer has no ticket");
    relay->far_has_more = true;
    for (size_t i = 0; i < WISHES; i++)
        if (gv_link_write(relay->far, &relay->wishes[i], error) < 0)
            return -1;
    take_lease(relay, reply->lease);
    return 0;
}

/* An ssh whose own link is dead would take its time to leave. */
static void cut_far(struct gv_relay *relay)
{
    if (relay->far && relay->far->transport.child)
        kill(relay->far->transport.child, SIGTERM);
    gv_link_free(GV_TAKE(relay->far));
}

static int reconnect(struct gv_relay *relay, struct gv_error *error)
{
    uint64_t lost_at = gv_now(), grace = relay->lease->grace_ns;
    gv_buffer_clear(&relay->held);
    gv_cure(error, "reconnecting for up to %s", gv_format_grace(grace).text);
    tell(relay, GV_LINK_LOST, error);
    for (int pause_ms = FIRST_RETRY_MS;; pause_ms = GV_MIN(2 * pause_ms, LAST_RETRY_MS)) {
        cut_far(relay);
        pass_on(relay, pause_ms);
        if (relay->quitting || poll(&(struct pollfd){relay->quit_fd, POLLIN}, 1, pause_ms) > 0)
            return -1;
        if (attempt(relay, error) == 0)
            break;
        if (error->code == ESTALE || error->code == ENOKEY || error->code == EKEYREJECTED ||
            error->code == EKEYREVOKED || !relay->lease)
            return -1;
        if (gv_now() - lost_at >= grace) {
            struct gv_error last = *error;
            gv_fail(error, "%s; given up after %s", last.cause, gv_format_grace(grace).text);
            return gv_cure(error, "check the board and its network; --grace sets how long to wait");
        }
    }
    tell(relay, GV_LINK_BACK, &(struct gv_error){0});
    return 0;
}

/* Closing with input unread would reset the link, which could overtake our last words. */
static void say_goodbye(struct gv_relay *relay)
{
    int fd = relay->far->transport.fd;
    finish_capture(relay);
    shutdown(fd, SHUT_WR);
    char unread[16384];
    uint64_t deadline = gv_now() + FAREWELL_MS * GV_MILLISECOND;
    while (gv_now() < deadline && poll(&(struct pollfd){fd, POLLIN}, 1, FAREWELL_MS) > 0 &&
           read(fd, unread, sizeof(unread)) > 0)
        continue;
}

static void *run(void *context)
{
    struct gv_relay *relay = context;
    struct gv_error error = {0};
    bool linked = true;
    while (linked && !relay->quitting) {
        if (step(relay, &error) == 0)
            continue;
        gv_context(&error, "%s", relay->target);
        linked = relay->lease && relay->lease->ticket && reconnect(relay, &error) == 0;
    }
    bool unfinished = relay->lease;
    if (linked && unfinished)
        say_goodbye(relay);
    if (unfinished)
        cut_far(relay);
    gv_link_free(GV_TAKE(relay->far));
    if (!linked)
        tell(relay, GV_LINK_OVER, &error);
    pass_on(relay, -1);
    shutdown(relay->near.fd, SHUT_RDWR);
    return NULL;
}

static int start_thread(struct gv_relay *relay, struct gv_error *error)
{
    int failure = gv_thread_start(&relay->thread, 0, run, relay);
    relay->started = !failure;
    return failure ? gv_fail_errno(error, failure, "cannot start a thread") : 0;
}

static int set_up(struct gv_relay *relay, struct gv_link *link, const Gv__Lease *lease,
                  struct gv_error *error)
{
    *relay = (struct gv_relay){
        .quit_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .target = link->target,
        .launch = link->launch,
        .far_has_more = true,
        .near = {.fd = -1, .wake_fd = -1, .reader.opened = true},
    };
    relay->launch.command = NULL;
    relay->launch.patience_ms =
        link->transport.kind == GV_ADDRESS_SSH ? SSH_ATTEMPT_MS : ATTEMPT_MS;
    int ends[2];
    if (relay->quit_fd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return gv_fail_errno(error, errno, "cannot prepare for the capture");
    relay->near.fd = ends[0];
    relay->far = gv_link_split(link, ends[1], relay->quit_fd);
    take_lease(relay, lease);
    return start_thread(relay, error);
}

struct gv_relay *gv_relay_new(struct gv_link *link, const Gv__Lease *lease, struct gv_error *error)
{
    struct gv_relay *relay = GV_NEW(struct gv_relay);
    if (set_up(relay, link, lease, error) == 0)
        return relay;
    gv_relay_free(relay);
    return NULL;
}

void gv_relay_free(struct gv_relay *relay)
{
    if (!relay)
        return;
    if (relay->started) {
        relay->quitting = true;
        eventfd_write(relay->quit_fd, 1);
        pthread_join(relay->thread, NULL);
    }
    gv_link_free(relay->far);
    gv_close(&relay->quit_fd);
    gv_close(&relay->near.fd);
    gv_input_clear(&relay->near);
    gv_buffer_clear(&relay->held);
    gv_buffer_clear(&relay->waiting);
    for (size_t i = 0; i < WISHES; i++)
        gv_buffer_clear(&relay->wishes[i]);
    gv_arena_clear(&relay->arena);
    free(relay);
}
