/*
 * TLS 1.3 with a pre-shared key, on a socket that does not block. No certificate is offered or
 * accepted, so a handshake that ends well has proved the key in both directions.
 */
#pragma once

#include "protocol/key.h"
#include "protocol/tls_config.h"

enum {
    GV_TLS_HANDSHAKE = 22, /* a client's first byte */
};

enum gv_tls_role {
    GV_TLS_CLIENT,
    GV_TLS_SERVER,
};

/* One end's key and settings. It may be freed once its sessions have ended their handshakes. */
struct gv_tls_context;
struct gv_tls_context *gv_tls_context_new(const struct gv_key *key, enum gv_tls_role role,
                                          struct gv_error *error);
void gv_tls_context_free(struct gv_tls_context *context);
GV_DEFINE_AUTO(struct gv_tls_context, gv_tls_context_free)

/* Fails in a build without TLS, which has only this and stand-ins for the rest. */
int gv_tls_check_built(struct gv_error *error);

/* A session is OpenSSL's SSL. It does not own its socket. NULL when out of memory. */
struct ssl_st *gv_tls_new(struct gv_tls_context *context, int fd);
void gv_tls_free(struct ssl_st *tls);

enum gv_tls_step {
    GV_TLS_READY,
    GV_TLS_WANTS_INPUT,
    GV_TLS_WANTS_ROOM,
    GV_TLS_CUT,
    GV_TLS_WRONG_KEY,
    GV_TLS_NOT_TLS,
    GV_TLS_STRANGER, /* the peer offered no key, or speaks some other TLS */
};

/* Takes the handshake as far as it can go now. */
enum gv_tls_step gv_tls_shake(struct ssl_st *tls);
/* Whether the peer's first message was made with the key. It may still be a replay. */
bool gv_tls_key_seen(const struct ssl_st *tls);

/* As read(2) and write(2). A record that was changed on the way is ECONNRESET. */
ssize_t gv_tls_read(struct ssl_st *tls, void *data, size_t size);
ssize_t gv_tls_write(struct ssl_st *tls, const void *data, size_t size);
