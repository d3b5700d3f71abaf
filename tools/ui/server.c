#include "tools/ui/server.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/random.h>

#include "common/buffer.h"
#include "tools/formats/json.h"

enum {
    LARGEST_BODY = 256 * 1024,
    LARGEST_HEADERS = 64 * 1024,
    HTTP_SEE_OTHER = 303,
    HTTP_REFUSED = 403,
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

/* Any port will do, since ssh may forward another one here. */
static bool is_loopback(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < GV_LENGTH(names); i++) {
        if (strncasecmp(host, names[i], strlen(names[i])) != 0)
            continue;
        const char *port = host + strlen(names[i]);
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    }
    return false;
}

static bool is_from_our_page(struct evhttp_request *request)
{
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    const char *host = evhttp_find_header(headers, "Host");
    const char *origin = evhttp_find_header(headers, "Origin");
    return is_loopback(host) &&
           (!origin || (!strncmp(origin, "http://", 7) && !strcasecmp(origin + 7, host)));
}

static void add_header(struct evhttp_request *request, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

void gv_reply(struct evhttp_request *request, int status, const char *type)
{
    add_header(request, "Content-Type", type);
    add_header(request, "Cache-Control", "no-store");
    add_header(request, "Referrer-Policy", "same-origin");
    add_header(request, "X-Content-Type-Options", "nosniff");
    add_header(request, "X-Frame-Options", "DENY");
    evhttp_send_reply(request, status, NULL, NULL);
}

static int append(const char *text, size_t size, void *buffer)
{
    gv_buffer_append(buffer, text, size);
    return 0;
}

void gv_reply_json(struct evhttp_request *request, json_t *value, const struct gv_error *error)
{
    int status = value ? HTTP_OK : error->usage ? HTTP_BADREQUEST : HTTP_INTERNAL;
    GV_AUTO(json_decref) json_t *body = value ?: gv_json_problem(error->cause, error->cure);
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    if (json_dump_callback(body, append, &text, JSON_COMPACT | JSON_REAL_PRECISION(15)) < 0 ||
        text.failed ||
        evbuffer_add(evhttp_request_get_output_buffer(request), text.data, text.size) < 0)
        status = HTTP_INTERNAL;
    gv_reply(request, status, "application/json");
}

int gv_reply_file(struct evhttp_request *request, int fd, uint64_t size, const char *name,
                  struct gv_error *error)
{
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    /* With this flag it is sent by sendfile, and never held in memory. */
    evbuffer_set_flags(body, EVBUFFER_FLAG_DRAINS_TO_FD);
    GV_SCOPED(gv_close) int copy = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    if (copy < 0 || (size && evbuffer_add_file(body, copy, 0, (ev_off_t)size) < 0))
        return gv_fail_errno(error, errno, "cannot send the file");
    if (size)
        gv_take_fd(&copy);
    char header[160];
    int start = snprintf(header, sizeof(header), "attachment; filename=");
    snprintf(header + start, sizeof(header) - (size_t)start, "%s", name);
    for (char *letter = header + start; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && !strchr("._", *letter))
            *letter = '-';
    add_header(request, "Content-Disposition", header);
    gv_reply(request, HTTP_OK, "application/octet-stream");
    return 0;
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
        add_header(request, "Location", location);
        gv_reply(request, HTTP_SEE_OTHER, "text/plain");
    } else {
        evbuffer_add_printf(evhttp_request_get_output_buffer(request),
                            "Open the address that gavial ui printed when it started.\n");
        gv_reply(request, HTTP_REFUSED, "text/plain");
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
    *server = (struct gv_server){evhttp_new(base), port, .route = route, .context = context};
    if (!server->http)
        return gv_fail_memory(error);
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
        return gv_fail_memory(error);
    gv_take_fd(&fd);
    return 0;
}

void gv_server_clear(struct gv_server *server)
{
    if (server->http)
        evhttp_free(GV_TAKE(server->http));
}
