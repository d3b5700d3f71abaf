#include "tools/ui/probe.h"

#include "protocol/message.h"
#include "tools/client/link.h"
#include "tools/formats/stat_json.h"

struct probe {
    struct gv_errand errand;
    struct evhttp_request *request;
    bool offers;
    json_t *answer;
    struct gv_error error;
    char target[];
};

static json_t *describe(const Gv__Status *status)
{
    json_t *captures = json_array(), *checks = json_array();
    for (size_t i = 0; i < status->n_captures; i++) {
        const Gv__CaptureStatus *capture = status->captures[i];
        captures = gv_json_append(
            captures,
            json_pack("{s:o,s:s,s:o,s:o}", "id", gv_json_u64(capture->capture_id), "mode",
                      gv_enum_name(&gv__mode__descriptor, (int)capture->mode).text, "age_ns",
                      gv_json_u64(capture->age_ns), "readers", gv_json_u64(capture->readers)));
    }
    for (size_t i = 0; i < status->n_checks; i++) {
        const Gv__Check *check = status->checks[i];
        checks = gv_json_append(
            checks,
            json_pack("{s:o,s:s,s:o,s:o}", "name", gv_json_text(check->name), "verdict",
                      gv_enum_name(&gv__check__verdict__descriptor, (int)check->verdict).text,
                      "detail", gv_json_text(check->detail), "cure", gv_json_text(check->cure)));
    }
    return json_pack("{s:o,s:o,s:o,s:o}", "hostname", gv_json_text(status->hostname), "version",
                     gv_json_text(status->daemon_version), "captures", captures, "checks", checks);
}

static void run(struct gv_errand *errand)
{
    struct probe *probe = GV_CONTAINER(errand, struct probe, errand);
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    GV_AUTO(gv_link_free)
    struct gv_link *link =
        gv_link_new(probe->target, (struct gv_launch){0}, errand->wake_fd, &probe->error);
    Gv__StatusRequest status = GV__STATUS_REQUEST__INIT;
    Gv__Request request = GV__REQUEST__INIT;
    Gv__ListRequest list = GV__LIST_REQUEST__INIT;
    request.what_case = probe->offers ? GV__REQUEST__WHAT_LIST : GV__REQUEST__WHAT_STATUS;
    if (probe->offers)
        request.list = &list;
    else
        request.status = &status;
    const Gv__Reply *reply = link ? gv_link_ask(link, &request, &arena, &probe->error) : NULL;
    if (reply) {
        gv_fail(&probe->error, "%s gave an empty answer", probe->target);
        probe->answer = reply->status    ? describe(reply->status)
                        : reply->catalog ? gv_json_catalog(reply->catalog)
                                         : NULL;
    }
}

static void done(struct gv_errand *errand)
{
    GV_AUTO(free) struct probe *probe = GV_CONTAINER(errand, struct probe, errand);
    gv_reply_json(probe->request, probe->answer, &probe->error);
}

int gv_probe_start(struct gv_errands *errands, const char *target, bool offers,
                   struct evhttp_request *request, struct gv_error *error)
{
    size_t size = strlen(target) + 1;
    GV_AUTO(free) struct probe *probe = malloc(sizeof(*probe) + size);
    if (!probe)
        return gv_fail_memory(error);
    *probe = (struct probe){{run, done}, request, offers};
    memcpy(probe->target, target, size);
    if (gv_errand_start(errands, &probe->errand, error) < 0)
        return -1;
    probe = NULL;
    return 0;
}
