/* Where a daemon listens, or how a client reaches one. */
#pragma once

#include <netdb.h>
#include <sys/un.h>

#include "common/error.h"

#define GV_DEFAULT_PORT "9797"

enum gv_address_kind {
    GV_ADDRESS_TCP,    /* HOST, HOST:PORT, [::1]:PORT, and :PORT for every interface */
    GV_ADDRESS_UNIX,   /* unix:PATH */
    GV_ADDRESS_SSH,    /* ssh://[USER@]HOST[:PORT][/PATH/TO/gaviald] */
    GV_ADDRESS_LOCAL,  /* local */
    GV_ADDRESS_SERIAL, /* serial:DEVICE[,BAUD] */
};

struct gv_address {
    enum gv_address_kind kind;
    char host[256];
    char port[8]; /* empty for ssh's own default */
    char user[64];
    char path[256];
    uint32_t baud; /* 0 leaves the line's speed as it is */
};

int gv_address_parse(struct gv_address *address, const char *text, struct gv_error *error);

/* The candidates for a TCP address. `flags` are getaddrinfo's. */
int gv_address_resolve(const struct gv_address *address, int flags, struct addrinfo **candidates,
                       struct gv_error *error);
GV_DEFINE_AUTO(struct addrinfo, freeaddrinfo)

struct sockaddr_un gv_address_unix(const struct gv_address *address);
