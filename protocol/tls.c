#include "protocol/tls.h"

#if GV_HAVE_TLS

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

/* ChaCha20 first, since many boards have no AES instructions. A key is tied to one hash. */
#define SUITES "TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_GCM_SHA256"
#define IDENTITY "gavial"
/* None of a record can be read before its end, and a slow link must not seem to be a dead one. */
#define RECORD_SIZE 4096

struct gv_tls_context {
    SSL_CTX *settings;
    enum gv_tls_role role;
    struct gv_key key;
};

int gv_tls_check_built(struct gv_error *error)
{
    return 0;
}

static unsigned give_key(SSL *tls, const char *identity, unsigned char *key, unsigned room)
{
    const struct gv_tls_context *context = SSL_CTX_get_app_data(SSL_get_SSL_CTX(tls));
    if (room < GV_KEY_SIZE)
        return 0;
    memcpy(key, context->key.bytes, GV_KEY_SIZE);
    return GV_KEY_SIZE;
}

static unsigned offer_key(SSL *tls, const char *hint, char *identity, unsigned identity_room,
                          unsigned char *key, unsigned room)
{
    snprintf(identity, identity_room, IDENTITY);
    return give_key(tls, identity, key, room);
}

static bool configure(SSL_CTX *settings, enum gv_tls_role role)
{
    /* A stream says itself whether it is whole, and libevent 2.1 takes a bare close for a fault. */
#ifdef SSL_OP_IGNORE_UNEXPECTED_EOF
    SSL_CTX_set_options(settings, SSL_OP_IGNORE_UNEXPECTED_EOF);
#endif
    SSL_CTX_set_options(settings, SSL_OP_CIPHER_SERVER_PREFERENCE);
    /* Whatever openssl.cnf says, a key that is stolen later must not open earlier links. */
    SSL_CTX_clear_options(settings, SSL_OP_ALLOW_NO_DHE_KEX);
    SSL_CTX_set_session_cache_mode(settings, SSL_SESS_CACHE_OFF);
    if (role == GV_TLS_SERVER) {
        SSL_CTX_set_psk_server_callback(settings, give_key);
    } else {
        SSL_CTX_set_psk_client_callback(settings, offer_key);
        /* Against no authority, so that every certificate fails. */
        SSL_CTX_set_verify(settings, SSL_VERIFY_PEER, NULL);
    }
    return SSL_CTX_set_min_proto_version(settings, TLS1_3_VERSION) &&
           SSL_CTX_set_ciphersuites(settings, SUITES) && SSL_CTX_set_num_tickets(settings, 0) &&
           SSL_CTX_set_max_send_fragment(settings, RECORD_SIZE);
}

struct gv_tls_context *gv_tls_context_new(const struct gv_key *key, enum gv_tls_role role,
                                          struct gv_error *error)
{
    GV_AUTO(gv_tls_context_free) struct gv_tls_context *context = calloc(1, sizeof(*context));
    if (!context) {
        gv_fail_memory(error);
        return NULL;
    }
    context->role = role;
    context->key = *key;
    context->settings = SSL_CTX_new(TLS_method());
    if (context->settings && SSL_CTX_set_app_data(context->settings, context) &&
        configure(context->settings, role))
        return GV_TAKE(context);
    gv_fail(error, "cannot set up TLS 1.3: %s", ERR_reason_error_string(ERR_get_error()) ?: "?");
    gv_cure(error, "check OpenSSL's configuration, openssl.cnf");
    return NULL;
}

void gv_tls_context_free(struct gv_tls_context *context)
{
    if (!context)
        return;
    SSL_CTX_free(context->settings);
    gv_key_clear(&context->key);
    free(context);
}

/* OpenSSL's own socket writes with write(2), and so raises SIGPIPE. */
static int send_quietly(BIO *socket, const char *data, int size)
{
    ssize_t sent = send((int)BIO_get_fd(socket, NULL), data, (size_t)size, MSG_NOSIGNAL);
    BIO_clear_retry_flags(socket);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR))
        BIO_set_retry_write(socket);
    return (int)sent;
}

static BIO_METHOD *quiet_socket;

static void make_quiet_socket(void)
{
    const BIO_METHOD *usual = BIO_s_socket();
    quiet_socket = BIO_meth_new(BIO_TYPE_SOCKET, "socket");
    if (!quiet_socket)
        return;
    BIO_meth_set_create(quiet_socket, BIO_meth_get_create(usual));
    BIO_meth_set_destroy(quiet_socket, BIO_meth_get_destroy(usual));
    BIO_meth_set_ctrl(quiet_socket, BIO_meth_get_ctrl(usual));
    BIO_meth_set_read(quiet_socket, BIO_meth_get_read(usual));
    BIO_meth_set_write(quiet_socket, send_quietly);
}

SSL *gv_tls_new(struct gv_tls_context *context, int fd)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_quiet_socket);
    SSL *tls = quiet_socket ? SSL_new(context->settings) : NULL;
    BIO *socket = tls ? BIO_new(quiet_socket) : NULL;
    if (!socket) {
        SSL_free(tls);
        return NULL;
    }
    BIO_set_fd(socket, fd, BIO_NOCLOSE);
    SSL_set_bio(tls, socket, socket);
    (context->role == GV_TLS_SERVER ? SSL_set_accept_state : SSL_set_connect_state)(tls);
    return tls;
}

void gv_tls_free(SSL *tls)
{
    SSL_free(tls);
}

enum gv_tls_step gv_tls_shake(SSL *tls)
{
    ERR_clear_error();
    switch (SSL_get_error(tls, SSL_do_handshake(tls))) {
    case SSL_ERROR_NONE:
        return gv_tls_key_seen(tls) ? GV_TLS_READY : GV_TLS_STRANGER;
    case SSL_ERROR_WANT_READ:
        return GV_TLS_WANTS_INPUT;
    case SSL_ERROR_WANT_WRITE:
        return GV_TLS_WANTS_ROOM;
    case SSL_ERROR_SSL:
        break;
    default:
        return GV_TLS_CUT;
    }
    int reason = ERR_GET_REASON(ERR_peek_error());
    ERR_clear_error();
    if (gv_tls_key_seen(tls))
        return GV_TLS_CUT;
    if (reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_PACKET_LENGTH_TOO_LONG)
        return GV_TLS_NOT_TLS;
    /* Which alert answers a wrong key depends on the version of OpenSSL. */
    return reason == SSL_R_BINDER_DOES_NOT_VERIFY || reason == SSL_R_TLSV1_ALERT_DECRYPT_ERROR ||
                   reason == SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER
               ? GV_TLS_WRONG_KEY
               : GV_TLS_STRANGER;
}

bool gv_tls_key_seen(const SSL *tls)
{
    return SSL_session_reused(tls);
}

static ssize_t fail_as_socket(const SSL *tls)
{
    int why = SSL_get_error(tls, 0);
    errno = why == SSL_ERROR_WANT_READ || why == SSL_ERROR_WANT_WRITE ? EAGAIN : ECONNRESET;
    return -1;
}

ssize_t gv_tls_read(SSL *tls, void *data, size_t size)
{
    size_t total = 0, got;
    ERR_clear_error();
    /* Only whole records are taken, since what is left of one would wake no poll. */
    while ((!total || size - total >= SSL3_RT_MAX_PLAIN_LENGTH) &&
           SSL_read_ex(tls, (uint8_t *)data + total, size - total, &got))
        total += got;
    if (total)
        return (ssize_t)total;
    return SSL_get_error(tls, 0) == SSL_ERROR_ZERO_RETURN ? 0 : fail_as_socket(tls);
}

ssize_t gv_tls_write(SSL *tls, const void *data, size_t size)
{
    size_t written;
    ERR_clear_error();
    return SSL_write_ex(tls, data, size, &written) ? (ssize_t)written : fail_as_socket(tls);
}

#else

int gv_tls_check_built(struct gv_error *error)
{
    gv_fail_usage(error, "this build has no TLS, and so cannot use a key");
    return gv_cure(error, "use an ssh:// target, or a build with OpenSSL (-Dtls=enabled)");
}

struct gv_tls_context *gv_tls_context_new(const struct gv_key *key, enum gv_tls_role role,
                                          struct gv_error *error)
{
    gv_tls_check_built(error);
    return NULL;
}

void gv_tls_context_free(struct gv_tls_context *context)
{
}

struct ssl_st *gv_tls_new(struct gv_tls_context *context, int fd)
{
    return NULL;
}

void gv_tls_free(struct ssl_st *tls)
{
}

enum gv_tls_step gv_tls_shake(struct ssl_st *tls)
{
    return GV_TLS_CUT;
}

bool gv_tls_key_seen(const struct ssl_st *tls)
{
    return false;
}

ssize_t gv_tls_read(struct ssl_st *tls, void *data, size_t size)
{
    return 0;
}

ssize_t gv_tls_write(struct ssl_st *tls, const void *data, size_t size)
{
    return 0;
}

#endif
