#include "daemon/server/peer.h"

#include <limits.h>
#include <sys/stat.h>

#include "common/address.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "protocol/message.h"

enum {
    REFUSALS_A_MINUTE = 10,
};

struct gv_socket_name gv_socket_name(const struct sockaddr_storage *address)
{
    struct gv_socket_name name = {"a socket"};
    char host[NI_MAXHOST], port[NI_MAXSERV];
    bool v6 = address->ss_family == AF_INET6;
    if (address->ss_family == AF_UNIX)
        snprintf(name.text, sizeof(name.text), "unix:%s",
                 ((const struct sockaddr_un *)address)->sun_path);
    else if (getnameinfo((const struct sockaddr *)address,
                         v6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in), host,
                         sizeof(host), port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        snprintf(name.text, sizeof(name.text), v6 ? "[%s]:%s" : "%s:%s", host, port);
    return name;
}

/* Before Linux 4.13 a socket does not keep its peer's groups. The user shows that the id of the
 * process has not gone to another's since. */
static bool process_is_in(const struct ucred *peer, gid_t group)
{
    char path[64], user[32], member[32];
    snprintf(path, sizeof(path), "/proc/%d/status", peer->pid);
    GV_SCOPED(gv_buffer_clear) struct gv_buffer status = {0};
    if (gv_file_read(AT_FDCWD, path, GV_MIB, &status) < 0)
        return false;
    snprintf(user, sizeof(user), "\nUid:\t%u\t", peer->uid);
    snprintf(member, sizeof(member), "%u", group);
    char *groups = strstr((char *)status.data, "\nGroups:"), *rest;
    if (!groups || !strstr((char *)status.data, user))
        return false;
    groups[1 + strcspn(groups + 1, "\n")] = '\0';
    for (char *word = strtok_r(groups, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
        if (!strcmp(word, member))
            return true;
    return false;
}

static bool is_in(int fd, const struct ucred *peer, gid_t group)
{
    if (peer->gid == group)
        return true;
    socklen_t size = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno == ENOPROTOOPT)
        return process_is_in(peer, group);
    GV_AUTO(free) gid_t *groups = size ? malloc(size) : NULL;
    if (!groups || getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        return false;
    for (size_t i = 0; i < size / sizeof(*groups); i++)
        if (groups[i] == group)
            return true;
    return false;
}

int gv_peer_check(int fd, struct gv_error *error)
{
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
        return gv_fail_errno(error, errno, "cannot tell who the client is");
    if (peer.uid == 0 || peer.uid == geteuid())
        return 0;
    struct sockaddr_storage own = {0};
    getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof(own)});
    struct stat file;
    if (stat(((const struct sockaddr_un *)&own)->sun_path, &file) == 0 &&
        (peer.uid == file.st_uid || (file.st_mode & S_IWGRP && is_in(fd, &peer, file.st_gid))))
        return 0;
    gv_fail(error, "user %u may not use this daemon", peer.uid);
    return gv_cure(error, "run gavial as root, or in the socket's group (the service's is gavial)");
}

void gv_refusals_log(struct gv_refusals *refusals, const char *who, const char *why)
{
    uint64_t now = gv_now();
    if (now >= refusals->minute_end)
        *refusals = (struct gv_refusals){now + 60 * GV_SECOND};
    if (refusals->logged == REFUSALS_A_MINUTE)
        return;
    gv_log(GV_LOG_WARNING, "refused %s: %s%s", who, why,
           ++refusals->logged == REFUSALS_A_MINUTE ? " (no more are logged for a minute)" : "");
}

void gv_peer_turn_away(int fd, const struct gv_error *why)
{
    Gv__Problem problem = gv_problem_of(why);
    Gv__Reply reply = GV__REPLY__INIT;
    reply.problem = &problem;
    reply.needs_key = why->code == ENOKEY;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    struct gv_error error;
    gv_preamble_write(&out);
    if (gv_message_write(&out, GV_FRAME_REPLY, 0, &reply.base, &error) == 0)
        send(fd, out.data, out.size, MSG_NOSIGNAL | MSG_DONTWAIT);
}
