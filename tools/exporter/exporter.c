#include "tools/exporter/exporter.h"

#include <event2/event.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "common/memory.h"
#include "tools/http/reply.h"

enum {
    LARGEST_HEADERS = 16 * 1024,
    IDLE_SECONDS = 300,
};

static void note_address(struct gv_exporter *exporter, int fd)
{
    struct sockaddr_storage name = {0};
    socklen_t size = sizeof(name);
    char host[80] = "", port[8] = "";
    getsockname(fd, (struct sockaddr *)&name, &size);
    getnameinfo((struct sockaddr *)&name, size, host, sizeof(host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(exporter->address, sizeof(exporter->address),
             name.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    exporter->on_loopback = gv_host_is_loopback(exporter->address);
}

static int listen_at(struct gv_exporter *exporter, const struct gv_address *address,
                     struct gv_error *error)
{
    GV_AUTO(freeaddrinfo) struct addrinfo *candidates = NULL;
    if (gv_address_resolve(address, AI_PASSIVE, &candidates, error) < 0)
        return -1;
    struct evconnlistener *listener = NULL;
    for (const struct addrinfo *next = candidates; next && !listener; next = next->ai_next) {
        listener = evconnlistener_new_bind(exporter->base, NULL, NULL,
                                           LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC |
                                               LEV_OPT_REUSEABLE,
                                           SOMAXCONN, next->ai_addr, (int)next->ai_addrlen);
        if (!listener && errno == EADDRINUSE)
            break;
    }
    if (!listener) {
        gv_fail_errno(error, errno, "cannot listen on %s:%s", address->host, address->port);
        return gv_cure(error, "give --listen a free port, and an address that this machine has");
    }
    note_address(exporter, evconnlistener_get_fd(listener));
    gv_must_exist(evhttp_bind_listener(exporter->http, listener));
    return 0;
}

static void on_news(evutil_socket_t fd, short what, void *errands)
{
    eventfd_t count;
    eventfd_read(fd, &count);
    gv_errands_reap(errands);
}

/* Being told once makes a link ask its board to stop. Being told again makes it give up. */
static void on_reminder(evutil_socket_t fd, short what, void *context)
{
    const struct gv_errands *errands = context;
    GV_EACH (errand, &errands->running)
        if ((*errand)->abandoned)
            gv_errand_stop(*errand);
}

/* Each board takes several descriptors, and the usual soft limit is 1024. */
static void allow_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int gv_exporter_init(struct gv_exporter *exporter, const struct gv_boards *boards,
                     const struct gv_address *listen, struct gv_error *error)
{
    struct gv_errands *errands = &exporter->errands;
    *exporter = (struct gv_exporter){.errands.news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                     .base = event_base_new()};
    if (errands->news_fd < 0 || !exporter->base)
        return gv_fail_errno(error, errno, "cannot make an event loop");
    exporter->http = gv_must_exist(evhttp_new(exporter->base));
    exporter->news = gv_must_exist(
        event_new(exporter->base, errands->news_fd, EV_READ | EV_PERSIST, on_news, errands));
    exporter->reminder =
        gv_must_exist(event_new(exporter->base, -1, EV_PERSIST, on_reminder, errands));
    if (event_add(exporter->news, NULL) < 0 ||
        event_add(exporter->reminder, &(struct timeval){.tv_sec = 1}) < 0)
        return gv_fail_errno(error, errno, "cannot make an event loop");
    GV_EXTEND(&exporter->boards, boards->all.count);
    evhttp_set_allowed_methods(exporter->http, EVHTTP_REQ_GET);
    evhttp_set_max_body_size(exporter->http, 0);
    evhttp_set_max_headers_size(exporter->http, LARGEST_HEADERS);
    evhttp_set_timeout(exporter->http, IDLE_SECONDS);
    evhttp_set_gencb(exporter->http, gv_exporter_route, exporter);
    if (listen_at(exporter, listen, error) < 0)
        return -1;
    allow_descriptors();
    for (size_t i = 0; i < boards->all.count; i++)
        if (gv_follower_start(&exporter->boards.items[i].follower, boards->all.items[i], errands,
                              error) < 0)
            return -1;
    return 0;
}

static void on_quit(evutil_socket_t fd, short what, void *base)
{
    event_base_loopbreak(base);
}

int gv_exporter_run(struct gv_exporter *exporter, int quit_fd, struct gv_error *error)
{
    if (event_base_once(exporter->base, quit_fd, EV_READ, on_quit, exporter->base, NULL) < 0 ||
        event_base_dispatch(exporter->base) < 0)
        return gv_fail_errno(error, errno, "the event loop failed");
    return 0;
}

void gv_exporter_clear(struct gv_exporter *exporter)
{
    /* The loop goes on meanwhile, for its reminders. */
    while (exporter->errands.running.count) {
        GV_EACH (errand, &exporter->errands.running)
            gv_errand_abandon(*errand);
        if (event_base_loop(exporter->base, EVLOOP_ONCE) != 0)
            break;
    }
    gv_errands_clear(&exporter->errands);
    if (exporter->http)
        evhttp_free(exporter->http);
    if (exporter->news)
        event_free(exporter->news);
    if (exporter->reminder)
        event_free(exporter->reminder);
    if (exporter->base)
        event_base_free(exporter->base);
    gv_close(&exporter->errands.news_fd);
    GV_EACH (board, &exporter->boards)
        gv_follower_clear(&board->follower);
    GV_RELEASE(&exporter->boards);
}
