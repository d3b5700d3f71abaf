#include "tools/http/reply.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <event2/buffer.h>
#include <fcntl.h>

#include "common/buffer.h"

bool gv_host_is_loopback(const char *host)
{
    char name[INET_ADDRSTRLEN + sizeof(":65535")];
    if (!host || snprintf(name, sizeof(name), "%s", host) >= (int)sizeof(name))
        return false;
    char *port = strrchr(name, ':');
    if (port && !port[1 + strspn(port + 1, "0123456789")])
        *port = 0;
    struct in_addr address;
    if (inet_pton(AF_INET, name, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return !strcasecmp(name, "localhost") || !strcmp(name, "[::1]");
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

void gv_reply_exact_json(struct evhttp_request *request, json_t *value,
                         const struct gv_error *error)
{
    int status = value ? HTTP_OK : error->usage ? HTTP_BADREQUEST : HTTP_INTERNAL;
    GV_AUTO(json_decref)
    json_t *body = value ?: gv_json_for_page(gv_json_problem(error->cause, error->cure));
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    if (json_dump_callback(body, append, &text, JSON_COMPACT | JSON_REAL_PRECISION(15)) < 0 ||
        evbuffer_add(evhttp_request_get_output_buffer(request), text.data, text.size) < 0)
        status = HTTP_INTERNAL;
    gv_reply(request, status, "application/json");
}

void gv_reply_json(struct evhttp_request *request, json_t *value, const struct gv_error *error)
{
    gv_reply_exact_json(request, gv_json_for_page(value), error);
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
