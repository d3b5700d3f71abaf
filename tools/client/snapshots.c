#include "tools/client/snapshots.h"

#include <poll.h>
#include <strings.h>

#include "common/file.h"
#include "common/log.h"

enum {
    PATIENCE_MS = 10000, /* of silence, after which a link counts as dead */
    RETRY_MS = 500,
    MOST_RETRIES = 20, /* in a row, with no part fetched */
};

const Gv__SnapshotReply *gv_snapshot_ask(struct gv_link *link, const Gv__SnapshotRequest *request,
                                         struct gv_arena *arena, struct gv_error *error)
{
    Gv__Request whole = GV__REQUEST__INIT;
    whole.what_case = GV__REQUEST__WHAT_SNAPSHOT;
    whole.snapshot = (Gv__SnapshotRequest *)request;
    const Gv__Reply *reply = gv_link_ask(link, &whole, arena, error);
    if (reply && !reply->snapshot)
        gv_fail(error, "%s gave an empty answer", link->target);
    return reply ? reply->snapshot : NULL;
}

const Gv__SnapshotReply *gv_snapshot_open(struct gv_link *link, const char *name,
                                          struct gv_arena *arena, struct gv_error *error)
{
    Gv__SnapshotRequest request = GV__SNAPSHOT_REQUEST__INIT;
    request.action = strcasecmp(name, "now") ? GV__SNAPSHOT_REQUEST__ACTION__OPEN
                                             : GV__SNAPSHOT_REQUEST__ACTION__TAKE;
    request.name = (char *)(strcasecmp(name, "last") ? name : "last");
    return gv_snapshot_ask(link, &request, arena, error);
}

struct copy {
    const Gv__SnapshotReply *held;
    int fd;
    Gv__SnapshotRequest request;
    bool hopeless; /* another link would do no better */
};

static int copy_parts(struct gv_link *link, struct copy *copy, struct gv_error *error)
{
    link->launch.patience_ms = PATIENCE_MS;
    while (copy->request.offset < copy->held->size) {
        GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
        const Gv__SnapshotReply *part = gv_snapshot_ask(link, &copy->request, &arena, error);
        if (!part)
            return -1;
        int result = gv_file_write(copy->fd, part->content.data, part->content.len);
        copy->hopeless = result < 0 || !part->content.len;
        if (result < 0)
            return gv_fail_errno(error, -result, "cannot write the snapshot");
        if (!part->content.len)
            return gv_fail(error, "the snapshot ends early");
        copy->request.offset += part->content.len;
    }
    return 0;
}

static int reopen(struct gv_link *link, struct copy *copy, struct gv_error *error)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    const Gv__SnapshotReply *again = gv_snapshot_open(link, copy->held->name, &arena, error);
    copy->hopeless = again ? again->size != copy->held->size : error->usage;
    if (again && copy->hopeless)
        return gv_fail(error, "%s has changed on the board", copy->held->name);
    return again ? 0 : -1;
}

int gv_snapshot_copy(struct gv_link **link, const Gv__SnapshotReply *held, int fd,
                     struct gv_error *error)
{
    struct copy copy = {held, fd, GV__SNAPSHOT_REQUEST__INIT};
    copy.request.action = GV__SNAPSHOT_REQUEST__ACTION__READ;
    const struct gv_link first = **link;
    int result = copy_parts(*link, &copy, error);
    uint64_t reached = 0;
    for (int retries = 0; result < 0 && *held->name && !copy.hopeless; retries++) {
        if (copy.request.offset > reached)
            retries = 0;
        reached = copy.request.offset;
        if (retries == MOST_RETRIES || error->code == ECANCELED ||
            poll(&(struct pollfd){first.input.wake_fd, POLLIN}, 1, retries ? RETRY_MS : 0) > 0)
            break;
        if (!retries)
            gv_log(GV_LOG_WARNING, "%s; reconnecting", error->cause);
        gv_link_free(*link);
        struct gv_launch launch = first.launch;
        launch.patience_ms = PATIENCE_MS;
        *link = gv_link_new(first.target, launch, first.input.wake_fd, error);
        if (*link && reopen(*link, &copy, error) == 0)
            result = copy_parts(*link, &copy, error);
    }
    return result;
}

int gv_snapshot_get(struct gv_link **link, const char *name, int fd, struct gv_error *error)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    const Gv__SnapshotReply *held = gv_snapshot_open(*link, name, &arena, error);
    return held ? gv_snapshot_copy(link, held, fd, error) : -1;
}
