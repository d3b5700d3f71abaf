#include "tools/client/requests.h"

const Gv__Catalog *gv_link_list(struct gv_link *link, const char *const *globs, size_t count,
                                struct gv_arena *arena, struct gv_error *error)
{
    Gv__ListRequest list = GV__LIST_REQUEST__INIT;
    Gv__Request request = GV__REQUEST__INIT;
    list.n_globs = count;
    list.globs = (char **)globs;
    request.what_case = GV__REQUEST__WHAT_LIST;
    request.list = &list;
    const Gv__Reply *reply = gv_link_ask(link, &request, arena, error);
    if (reply && !reply->catalog)
        gv_fail(error, "%s answered with no list of events", link->target);
    return reply ? reply->catalog : NULL;
}

const Gv__Status *gv_link_status(struct gv_link *link, struct gv_arena *arena,
                                 struct gv_error *error)
{
    Gv__StatusRequest status = GV__STATUS_REQUEST__INIT;
    Gv__Request request = GV__REQUEST__INIT;
    request.what_case = GV__REQUEST__WHAT_STATUS;
    request.status = &status;
    const Gv__Reply *reply = gv_link_ask(link, &request, arena, error);
    if (reply && !reply->status)
        gv_fail(error, "%s answered with no status", link->target);
    return reply ? reply->status : NULL;
}

int gv_link_pause(struct gv_link *link, bool paused, struct gv_error *error)
{
    Gv__PauseRequest pause = GV__PAUSE_REQUEST__INIT;
    Gv__Request request = GV__REQUEST__INIT;
    pause.paused = paused;
    request.what_case = GV__REQUEST__WHAT_PAUSE;
    request.pause = &pause;
    return gv_link_send(link, &request, error);
}
