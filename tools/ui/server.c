#include "tools/ui/server.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/random.h>

#include "common/memory.h"

enum {
    LARGEST_BODY = 256 * 1024,
    LARGEST_HEADERS = 64 * 1024,
    HTTP_SEE_OTHER = 303,
    BACKLOG = 64,
};

static bool make_secret(char *text)
{
    uint8_t bytes[GV_SECRET_LENGTH / 2];
    if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
        return false;
    for (size_t i = 0; i < sizeof(bytes); i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

/* What follows "/SECRET/", or NULL. It takes as long whichever letter differs. */
static const char *after_secret(const char *path, const char *secret)
{
    if (!*secret || !path || strlen(path) < GV_SECRET_LENGTH + 2)
        return NULL;
    int difference = path[GV_SECRET_LENGTH + 1] ^ '/';
    for (size_t i = 0; i < GV_SECRET_LENGTH; i++)
        difference |= path[i + 1] ^ secret[i];
    return difference ? NULL : path + GV_SECRET_LENGTH + 2;
}

static bool is_from_our_page(struct evhttp_request *request)
{
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    const char *host = evhttp_find_header(headers, "Host");
    const char *origin = evhttp_find_header(headers, "Origin");
    return gv_host_is_loopback(host) &&
           (!origin || (!strncmp(origin, "http://", 7) && !strcasecmp(origin + 7, host)));
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct gv_server *server = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    const char *rest = after_secret(path, server->token);
    if (is_from_our_page(request) && rest) {
        server->route(server->context, request, rest);
    } else if (is_from_our_page(request) && after_secret(path, server->ticket)) {
        char location[GV_SECRET_LENGTH + 3];
        snprintf(location, sizeof(location), "/%s/", server->token);
        *server->ticket = '\0';
        evhttp_add_header(evhttp_request_get_output_headers(request), "Location", location);
        gv_reply(request, HTTP_SEE_OTHER, "text/plain");
    } else {
        evbuffer_add_printf(evhttp_request_get_output_buffer(request),
                            "Open the address that gavial ui printed when it started.\n");
        gv_reply(request, GV_HTTP_REFUSED, "text/plain");
    }
}

static int listen_on_loopback(uint16_t *port, struct gv_error *error)
{
    struct sockaddr_in address = {AF_INET, htons(*port), {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    GV_SCOPED(gv_close) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, BACKLOG) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0) {
        gv_fail_errno(error, errno, "cannot listen on 127.0.0.1:%u", *port);
        return gv_cure(error, "leave --port out, and a free one is chosen");
    }
    *port = ntohs(address.sin_port);
    return gv_take_fd(&fd);
}

int gv_server_init(struct gv_server *server, struct event_base *base, uint16_t port,
                   gv_route *route, void *context, struct gv_error *error)
{
    *server = (struct gv_server){gv_must_exist(evhttp_new(base)), port, .route = route,
                                 .context = context};
    if (!make_secret(server->token) || !make_secret(server->ticket))
        return gv_fail_errno(error, errno, "cannot make a token");
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_POST);
    evhttp_set_max_body_size(server->http, LARGEST_BODY);
    evhttp_set_max_headers_size(server->http, LARGEST_HEADERS);
    evhttp_set_gencb(server->http, on_request, server);
    GV_SCOPED(gv_close) int fd = listen_on_loopback(&server->port, error);
    if (fd < 0)
        return -1;
    if (evhttp_accept_socket(server->http, fd) < 0)
        return gv_fail_errno(error, errno, "cannot accept connections");
    gv_take_fd(&fd);
    return 0;
}

void gv_server_clear(struct gv_server *server)
{
    if (server->http)
        evhttp_free(GV_TAKE(server->http));
}
