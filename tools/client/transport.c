#include "tools/client/transport.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "common/buffer.h"
#include "common/vector.h"
#include "protocol/tls.h"
#include "tools/client/handshake.h"
#include "tools/client/serial.h"

enum {
    CONNECT_TIMEOUT_MS = 10000,
    PARTING_MS = 3000,
    NOT_FOUND_STATUS = 127,
    SSH_FAILED_STATUS = 255,
};

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof(value));
}

/* Returns the socket or -errno. */
static int connect_to(const struct sockaddr *name, socklen_t size, int wake_fd, int timeout_ms)
{
    GV_SCOPED(gv_close)
    int fd = socket(name->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, name, size) < 0 && errno != EINPROGRESS))
        return -errno;
    struct pollfd waits[] = {{fd, POLLOUT}, {wake_fd, POLLIN}};
    int ready = poll(waits, GV_LENGTH(waits), timeout_ms), code = 0;
    if (!waits[0].revents)
        return ready ? -ECANCELED : -ETIMEDOUT;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof(code)});
    return code ? -code : gv_take_fd(&fd);
}

static int open_tcp(struct gv_transport *transport, const struct gv_address *address, int wake_fd,
                    int timeout_ms, struct gv_error *error)
{
    GV_AUTO(freeaddrinfo) struct addrinfo *candidates = NULL;
    if (gv_address_resolve(address, 0, &candidates, error) < 0)
        return -1;
    int fd = -EHOSTUNREACH;
    for (const struct addrinfo *next = candidates; next && fd < 0 && fd != -ECANCELED;
         next = next->ai_next)
        fd = connect_to(next->ai_addr, next->ai_addrlen, wake_fd, timeout_ms);
    if (fd < 0) {
        gv_fail_errno(error, -fd, "cannot connect");
        if (fd == -ECONNREFUSED)
            return gv_cure(error, "start it on the board: gaviald --listen :%s", address->port);
        return fd == -ECANCELED
                   ? -1
                   : gv_cure(error,
                             "check that the board is up, and that no firewall is in the way");
    }
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    /* A board that vanishes is noticed in about a minute. */
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 30);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    transport->fd = fd;
    return 0;
}

static int open_unix(struct gv_transport *transport, const struct gv_address *address,
                     struct gv_error *error)
{
    struct sockaddr_un name = gv_address_unix(address);
    int fd = connect_to((const struct sockaddr *)&name, sizeof(name), -1, CONNECT_TIMEOUT_MS);
    if (fd >= 0) {
        transport->fd = fd;
        return 0;
    }
    gv_fail_errno(error, -fd, "cannot connect");
    if (fd == -EACCES)
        return gv_cure(error, "run gavial as the socket's owner, or in its group");
    return gv_cure(error, "start it: gaviald --listen unix:%s", address->path);
}

/* Between fork and exec, in a program that may have threads: system calls only. */
static _Noreturn void become(char **argv, int link, bool ssh, bool keep_off_output)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (ssh) {
        /* Ctrl-C reaches ssh too, and it has the end of the capture still to carry. */
        signal(SIGINT, SIG_IGN);
        dup2(link, STDIN_FILENO);
        dup2(link, STDOUT_FILENO);
    } else {
        fcntl(link, F_SETFD, 0);
        if (keep_off_output)
            dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    execvp(argv[0], argv);
    _exit(NOT_FOUND_STATUS);
}

/* $GAVIALD, else the one beside this program, else the one in PATH. */
static const char *find_daemon(char *path, size_t size)
{
    const char *chosen = getenv("GAVIALD");
    if (chosen && *chosen)
        return chosen;
    char self[PATH_MAX] = "";
    char *slash =
        readlink("/proc/self/exe", self, sizeof(self) - 1) > 0 ? strrchr(self, '/') : NULL;
    snprintf(path, size, "%.*s/gaviald", slash ? (int)(slash - self) : 0, self);
    return slash && access(path, X_OK) == 0 ? path : "gaviald";
}

static void add_quoted(struct gv_buffer *line, const char *word)
{
    gv_buffer_printf(line, " '");
    for (; *word; word++)
        gv_buffer_printf(line, *word == '\'' ? "'\\%c'" : "%c", *word);
    gv_buffer_printf(line, "'");
}

struct words {
    GV_VECTOR(const char *) list;
    struct gv_buffer remote;
    char daemon[PATH_MAX + 16];
    char link[16];
};

static void clear_words(struct words *words)
{
    GV_RELEASE(&words->list);
    gv_buffer_clear(&words->remote);
}

static void add_words(struct words *words, const char *const *more)
{
    for (; *more; more++)
        GV_PUSH(&words->list, *more);
}

#define ADD_WORDS(words, ...) add_words(words, (const char *const[]){__VA_ARGS__, NULL})

static void spell_ssh(struct words *words, const struct gv_address *address, char **command)
{
    gv_buffer_printf(&words->remote, "exec");
    add_quoted(&words->remote, *address->path ? address->path : "gaviald");
    gv_buffer_printf(&words->remote, " --stdio%s", command ? " --" : "");
    for (; command && *command; command++)
        add_quoted(&words->remote, *command);
    ADD_WORDS(words, "/bin/sh", "-c", "exec ${GAVIAL_SSH:-ssh} \"$@\"", "gavial", "-T");
    if (*address->port)
        ADD_WORDS(words, "-p", address->port);
    if (*address->user)
        ADD_WORDS(words, "-l", address->user);
    ADD_WORDS(words, address->host, (const char *)words->remote.data);
}

static void spell_local(struct words *words, int link, char **command)
{
    snprintf(words->link, sizeof(words->link), "%d", link);
    ADD_WORDS(words, find_daemon(words->daemon, sizeof(words->daemon)), "--link-fd", words->link);
    if (command) {
        ADD_WORDS(words, "--");
        add_words(words, (const char *const *)command);
    }
}

static int open_child(struct gv_transport *transport, const struct gv_address *address,
                      struct gv_launch launch, struct gv_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return gv_fail_errno(error, errno, "cannot start gaviald");
    transport->fd = ends[0];
    GV_SCOPED(gv_close) int link = ends[1];
    GV_SCOPED(clear_words) struct words words = {0};
    bool ssh = address->kind == GV_ADDRESS_SSH;
    if (ssh)
        spell_ssh(&words, address, launch.command);
    else
        spell_local(&words, link, launch.command);
    GV_PUSH(&words.list, NULL);
    pid_t child = fork();
    if (child < 0)
        return gv_fail_errno(error, errno, "cannot start gaviald");
    if (child == 0)
        become((char **)words.list.items, link, ssh, launch.keep_off_output);
    transport->child = child;
    return 0;
}

int gv_transport_open(struct gv_transport *transport, const struct gv_address *address,
                      struct gv_launch launch, int wake_fd, struct gv_error *error)
{
    *transport = (struct gv_transport){.fd = -1, .kind = address->kind};
    if (address->kind == GV_ADDRESS_SSH || address->kind == GV_ADDRESS_LOCAL)
        return open_child(transport, address, launch, error);
    if (launch.command) {
        gv_fail_usage(error, "a daemon that listens on a socket runs no command for its clients");
        return gv_cure(error,
                       "use an ssh:// or local target, or start the command on the board yourself");
    }
    if (address->kind == GV_ADDRESS_SERIAL)
        return (transport->fd = gv_serial_open(address, error)) < 0 ? -1 : 0;
    if (address->kind == GV_ADDRESS_UNIX)
        return open_unix(transport, address, error);
    GV_SCOPED(gv_found_key_clear) struct gv_found_key key;
    int timeout_ms = launch.patience_ms ?: CONNECT_TIMEOUT_MS;
    int has_key = gv_keyring_find(&key, address, launch.key_file, error);
    if (has_key < 0 || open_tcp(transport, address, wake_fd, timeout_ms, error) < 0)
        return -1;
    return has_key ? gv_handshake(transport, address, &key, wake_fd, timeout_ms, error) : 0;
}

ssize_t gv_transport_read(struct gv_transport *transport, void *data, size_t size)
{
    return transport->tls ? gv_tls_read(transport->tls, data, size)
                          : read(transport->fd, data, size);
}

ssize_t gv_transport_write(struct gv_transport *transport, const void *data, size_t size)
{
    if (transport->kind == GV_ADDRESS_SERIAL && isatty(transport->fd))
        return write(transport->fd, data, size);
    return transport->tls ? gv_tls_write(transport->tls, data, size)
                          : send(transport->fd, data, size, MSG_NOSIGNAL);
}

int gv_transport_close(struct gv_transport *transport)
{
    int status = 0;
    gv_tls_free(GV_TAKE(transport->tls));
    gv_close(&transport->fd);
    /* ssh stays for as long as anything that the command left behind has its output open. */
    for (int waited_ms = 0; transport->child && waitpid(transport->child, &status, WNOHANG) == 0;
         waited_ms += 2) {
        if (waited_ms == PARTING_MS && transport->kind == GV_ADDRESS_SSH)
            kill(transport->child, SIGTERM);
        poll(NULL, 0, 2);
    }
    transport->child = 0;
    return status;
}

int gv_transport_fail_silent(struct gv_transport *transport, struct gv_error *error)
{
    int status = gv_transport_close(transport);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    if (transport->kind == GV_ADDRESS_SSH && code == SSH_FAILED_STATUS) {
        gv_fail(error, "ssh could not log in");
        return gv_cure(error, "try ssh by itself; GAVIAL_SSH sets the command and its options");
    }
    if (transport->kind == GV_ADDRESS_SSH && code == NOT_FOUND_STATUS) {
        gv_fail(error, "gaviald is not in the board's PATH, or ssh is not in ours");
        return gv_cure(error, "install it, or give its place: ssh://BOARD/path/to/gaviald");
    }
    if (code == NOT_FOUND_STATUS) {
        gv_fail(error, "cannot run gaviald");
        return gv_cure(error, "install it beside gavial or in PATH, or set GAVIALD to its path");
    }
    gv_fail(error, "the link closed before gaviald had answered");
    return gv_cure(error, "check that gaviald is what runs there, and see what it logged");
}
