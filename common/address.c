#include "common/address.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"
#include "common/units.h"

static bool copy_part(char *out, size_t size, const char *text)
{
    return (size_t)snprintf(out, size, "%s", text) < size;
}

static char *after_prefix(char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static int parse_host_and_port(struct gv_address *address, char *text, struct gv_error *error)
{
    char *port = NULL, *colon = strchr(text, ':');
    if (*text == '[') {
        char *close = strchr(++text, ']');
        if (!close || (close[1] && close[1] != ':'))
            return gv_fail_usage(error, "an IPv6 address is written [ADDRESS]:PORT");
        port = close[1] ? close + 2 : NULL;
        *close = '\0';
    } else if (colon && !strchr(colon + 1, ':')) {
        *colon = '\0';
        port = colon + 1;
    }
    if (*text == '-' || strpbrk(text, "/ @") || (!*text && !port) ||
        !copy_part(address->host, sizeof(address->host), text))
        return gv_fail_usage(error, "'%s' is not a host name", text);
    if (!port)
        return 0;
    uint64_t number;
    if (gv_parse_number(port, 0, UINT16_MAX, &number, error) < 0)
        return gv_context(error, "port");
    snprintf(address->port, sizeof(address->port), "%u", (unsigned)(uint16_t)number);
    return 0;
}

static int parse_ssh(struct gv_address *address, char *text, struct gv_error *error)
{
    char *path = strchr(text, '/');
    if (path) {
        if (path[1] && !copy_part(address->path, sizeof(address->path), path))
            return gv_fail_usage(error, "the path is too long");
        *path = '\0';
    }
    char *at = strrchr(text, '@');
    if (at) {
        *at = '\0';
        if (!*text || *text == '-' || !copy_part(address->user, sizeof(address->user), text))
            return gv_fail_usage(error, "'%s' is not a user name", text);
        text = at + 1;
    }
    if (parse_host_and_port(address, text, error) < 0)
        return -1;
    return *address->host ? 0 : gv_fail_usage(error, "the host is missing");
}

static int parse_serial(struct gv_address *address, char *text, struct gv_error *error)
{
    const char *device = strsep(&text, ",");
    uint64_t baud = 0;
    if (text && gv_parse_number(text, 1, UINT32_MAX, &baud, error) < 0)
        return gv_context(error, "speed");
    address->kind = GV_ADDRESS_SERIAL;
    address->baud = (uint32_t)baud;
    if (!*device || !copy_part(address->path, sizeof(address->path), device))
        return gv_fail_usage(error, "a serial line is written serial:/dev/ttyUSB0,115200");
    return 0;
}

static int parse(struct gv_address *address, char *text, struct gv_error *error)
{
    if (!strcasecmp(text, "local")) {
        address->kind = GV_ADDRESS_LOCAL;
        return 0;
    }
    char *rest = after_prefix(text, "ssh://");
    if (rest) {
        address->kind = GV_ADDRESS_SSH;
        return parse_ssh(address, rest, error);
    }
    rest = after_prefix(text, "serial:");
    if (rest)
        return parse_serial(address, rest, error);
    rest = after_prefix(text, "unix:");
    if (rest) {
        size_t room = sizeof((struct sockaddr_un){0}.sun_path);
        address->kind = GV_ADDRESS_UNIX;
        if (!*rest || !copy_part(address->path, room, rest))
            return gv_fail_usage(error, "a socket's path has 1 to %zu bytes", room - 1);
        return 0;
    }
    if (strstr(text, "://"))
        return gv_fail_usage(error, "only ssh:// is written as a URL");
    copy_part(address->port, sizeof(address->port), GV_DEFAULT_PORT);
    return parse_host_and_port(address, text, error);
}

int gv_address_parse(struct gv_address *address, const char *text, struct gv_error *error)
{
    *address = (struct gv_address){.kind = GV_ADDRESS_TCP};
    GV_AUTO(free) char *copy = strdup(text);
    if (!copy)
        return gv_fail_memory(error);
    if (parse(address, gv_text_trim(copy), error) == 0)
        return 0;
    gv_context(error, "bad address '%s'", text);
    return gv_cure(
        error,
        "write HOST[:PORT], [::1]:PORT, unix:PATH, ssh://[USER@]HOST, serial:DEVICE or local");
}

int gv_address_resolve(const struct gv_address *address, int flags, struct addrinfo **candidates,
                       struct gv_error *error)
{
    struct addrinfo hints = {.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int result =
        getaddrinfo(*address->host ? address->host : NULL, address->port, &hints, candidates);
    if (result == 0)
        return 0;
    gv_fail(error, "cannot find the host '%s': %s", address->host, gai_strerror(result));
    return gv_cure(error, "check its spelling, or give its IP address");
}

struct sockaddr_un gv_address_unix(const struct gv_address *address)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    memcpy(name.sun_path, address->path, sizeof(name.sun_path) - 1);
    return name;
}
