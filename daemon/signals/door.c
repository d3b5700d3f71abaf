#include "daemon/signals/door.h"

#include <poll.h>

#include "common/file.h"
#include "daemon/signals/ring_search.h"
#include "protocol/gavial_mark.h"

enum {
    /* Below the usual limit on descriptors in flight, which a sender would hit unseen. */
    BACKLOG = 512,
    MAX_CALLERS = 32,
    MAX_SENT = 253, /* the kernel's limit on descriptors in a message */
};

/* It has connected, and its ring is still to come. */
struct caller {
    int fd;
    struct event *event;
};

struct gv_door {
    struct gv_door_owner owner;
    int fd;
    size_t backlog;
    struct event_base *base;
    struct gv_workers *workers;
    struct event *event;
    struct event *retry;
    struct gv_ring_search *search;
    struct caller callers[MAX_CALLERS]; /* oldest first */
    size_t caller_count;
};

struct closing {
    struct gv_job job;
    int fd;
};

static void run_closing(struct gv_job *job)
{
    close(GV_CONTAINER(job, struct closing, job)->fd);
}

static void on_closed(struct gv_job *job)
{
    free(GV_CONTAINER(job, struct closing, job));
}

/* Anyone may send any file, and closing one (a lingering socket, say) can take for ever. The same
 * goes for a socket with files in its queue. */
static void close_later(const struct gv_door *door, int fd)
{
    struct closing *closing = door->workers ? malloc(sizeof(*closing)) : NULL;
    if (!closing) {
        close(fd);
        return;
    }
    *closing = (struct closing){{run_closing, on_closed}, fd};
    gv_workers_submit(door->workers, &closing->job);
}

/* Returns false if nothing has come yet. */
static bool receive(const struct gv_door *door, int link)
{
    union {
        char bytes[CMSG_SPACE(MAX_SENT * sizeof(int))];
        struct cmsghdr aligned;
    } control;
    char byte;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = sizeof(control.bytes)};
    if (recvmsg(link, &message, MSG_CMSG_CLOEXEC) < 0)
        return errno != EAGAIN;
    if (message.msg_flags & MSG_CTRUNC)
        door->owner.overrun(door->owner.context);
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return true;
    struct ucred peer = {0};
    getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    for (size_t i = 0; i < (header->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
        int fd;
        memcpy(&fd, CMSG_DATA(header) + i * sizeof(fd), sizeof(fd));
        if (i == 0)
            door->owner.offer(door->owner.context, fd, peer.pid, true);
        if (fcntl(fd, F_GET_SEALS) >= 0)
            close(fd);
        else
            close_later(door, fd);
    }
    return true;
}

/* Once it is shut nothing more can come, and an empty socket closes at once. */
static void hang_up(const struct gv_door *door, int link)
{
    struct msghdr message = {0};
    shutdown(link, SHUT_RDWR);
    if (recvmsg(link, &message, MSG_PEEK) == 0 && !message.msg_flags)
        close(link);
    else
        close_later(door, link);
}

static void dismiss(struct gv_door *door, size_t index)
{
    struct caller *caller = &door->callers[index];
    gv_event_free(caller->event);
    hang_up(door, caller->fd);
    memmove(caller, caller + 1, (--door->caller_count - index) * sizeof(*caller));
}

static void hear_callers(struct gv_door *door)
{
    for (size_t i = door->caller_count; i--;)
        if (receive(door, door->callers[i].fd))
            dismiss(door, i);
}

static void on_caller(evutil_socket_t fd, short what, void *context)
{
    hear_callers(context);
}

static void admit(struct gv_door *door, int link)
{
    if (receive(door, link)) {
        hang_up(door, link);
        return;
    }
    if (door->caller_count == MAX_CALLERS)
        hear_callers(door);
    if (door->caller_count == MAX_CALLERS) {
        dismiss(door, 0);
        door->owner.overrun(door->owner.context);
    }
    struct event *event = event_new(door->base, link, EV_READ | EV_PERSIST, on_caller, door);
    door->callers[door->caller_count++] = (struct caller){link, event};
    if (event)
        event_add(event, NULL);
}

void gv_door_empty(struct gv_door *door)
{
    gv_ring_search_poll(door->search);
    hear_callers(door);
    /* Even an accept that finds nobody makes a socket, and this comes in every round. */
    if (poll(&(struct pollfd){door->fd, POLLIN}, 1, 0) == 0)
        return;
    size_t admitted = 0;
    /* The kernel lets one more wait than the backlog. */
    for (; admitted <= door->backlog; admitted++) {
        int link = accept4(door->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (link < 0 && errno != EAGAIN) {
            /* Out of descriptors, and the door would stay readable. */
            event_del(door->event);
            event_add(door->retry, &(struct timeval){.tv_usec = 100000});
        }
        if (link < 0)
            return;
        admit(door, link);
    }
    door->owner.overrun(door->owner.context);
}

static void on_knock(evutil_socket_t fd, short what, void *context)
{
    struct gv_door *door = context;
    if (what & EV_TIMEOUT)
        event_add(door->event, NULL);
    gv_door_empty(door);
}

bool gv_door_listen(struct gv_door *door, struct event_base *base, struct gv_workers *workers)
{
    door->base = base;
    door->workers = workers;
    door->event = event_new(base, door->fd, EV_READ | EV_PERSIST, on_knock, door);
    door->retry = evtimer_new(base, on_knock, door);
    door->search = gv_ring_search_new(door->owner, workers);
    return door->event && door->retry && door->search && event_add(door->event, NULL) == 0;
}

static int open_door(struct gv_door *door, struct gv_error *note)
{
    door->backlog = (size_t)gv_file_number(BACKLOG, "/proc/sys/net/core/somaxconn");
    door->backlog = GV_MIN(door->backlog, BACKLOG);
    door->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    for (int number = 0; door->fd >= 0 && number < GAVIAL_MARK_DOORS; number++) {
        struct sockaddr_un address;
        socklen_t size = gavial_mark_door(&address, number);
        if (bind(door->fd, (struct sockaddr *)&address, size) == 0 &&
            listen(door->fd, (int)door->backlog) == 0)
            return 0;
    }
    if (errno != EADDRINUSE)
        return gv_fail_errno(note, errno, "markers are not recorded: cannot open a unix socket");
    gv_fail(note, "markers are not recorded: %d captures are listening for them already",
            GAVIAL_MARK_DOORS);
    return gv_cure(note, "end one; ss -xlp | grep gavial-mark shows whose they are");
}

struct gv_door *gv_door_new(struct gv_door_owner owner, struct gv_error *note)
{
    struct gv_door *door = calloc(1, sizeof(*door));
    if ((door ? open_door(door, note) : gv_fail_memory(note)) < 0) {
        gv_door_free(door);
        return NULL;
    }
    door->owner = owner;
    gv_ring_search_all(owner, note);
    return door;
}

void gv_door_free(struct gv_door *door)
{
    if (!door)
        return;
    while (door->caller_count)
        dismiss(door, 0);
    gv_event_free(door->event);
    gv_event_free(door->retry);
    gv_ring_search_free(door->search);
    if (door->fd >= 0) {
        shutdown(door->fd, SHUT_RDWR);
        close_later(door, door->fd);
    }
    free(door);
}
