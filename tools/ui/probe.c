#include "tools/ui/probe.h"

#include "common/memory.h"
#include "protocol/message.h"
#include "tools/client/requests.h"
#include "tools/client/snapshots.h"
#include "tools/formats/firing_format.h"
#include "tools/formats/stat_json.h"

struct probe {
    struct gv_errand errand;
    struct evhttp_request *request;
    bool offers;
    bool steers; /* the flight recorder, with `order` */
    Gv__SnapshotRequest order;
    struct gv_options options;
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

static json_t *ask_status(struct gv_link *link, struct gv_arena *arena, struct gv_error *error)
{
    Gv__SnapshotRequest request = GV__SNAPSHOT_REQUEST__INIT;
    request.action = GV__SNAPSHOT_REQUEST__ACTION__LIST;
    const Gv__Status *status = gv_link_status(link, arena, error);
    if (!status)
        return NULL;
    /* A board whose snapshots cannot be listed can still be watched. */
    struct gv_error trouble;
    const Gv__SnapshotReply *flight = gv_snapshot_ask(link, &request, arena, &trouble);
    json_t *more =
        flight ? json_pack("{s:o}", "flight", gv_json_snapshots(flight))
               : json_pack("{s:o}", "flight_trouble", gv_json_problem(trouble.cause, trouble.cure));
    return gv_json_merge(describe(status), more);
}

static void run(struct gv_errand *errand)
{
    struct probe *probe = GV_CONTAINER(errand, struct probe, errand);
    struct gv_error *error = &probe->error;
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    GV_AUTO(gv_link_free)
    struct gv_link *link =
        gv_link_new(probe->target, (struct gv_launch){0}, errand->wake_fd, error);
    if (!link || (probe->steers && !gv_snapshot_ask(link, &probe->order, &arena, error)))
        return;
    const Gv__Catalog *catalog = probe->offers ? gv_link_list(link, NULL, 0, &arena, error) : NULL;
    probe->answer = catalog         ? gv_json_catalog(catalog)
                    : probe->offers ? NULL
                                    : ask_status(link, &arena, error);
}

static void probe_free(struct probe *probe)
{
    gv_options_clear(&probe->options);
    free(probe);
}
GV_DEFINE_AUTO(struct probe, probe_free)

static void done(struct gv_errand *errand)
{
    GV_AUTO(probe_free) struct probe *probe = GV_CONTAINER(errand, struct probe, errand);
    int code = probe->error.code;
    if (!probe->answer && (code == ENOKEY || code == EKEYREJECTED))
        probe->answer =
            json_pack("{s:o,s:b}", "locked", gv_json_problem(probe->error.cause, probe->error.cure),
                      "refused", code == EKEYREJECTED);
    gv_reply_json(probe->request, probe->answer, &probe->error);
}

int gv_options_from_json(struct gv_options *options, const json_t *body, struct gv_error *error)
{
    const json_t *pairs = json_object_get(body, "options");
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        if (gv_options_set(options, json_string_value(json_array_get(pair, 0)) ?: "",
                           json_string_value(json_array_get(pair, 1)), error) < 0)
            return -1;
    }
    return 0;
}

int gv_probe_start(struct gv_errands *errands, const json_t *body, struct evhttp_request *request,
                   struct gv_error *error)
{
    const char *target = gv_json_text_at(body, "target"), *ask = gv_json_text_at(body, "ask");
    size_t size = strlen(target) + 1;
    GV_AUTO(probe_free) struct probe *probe = gv_zalloc(1, sizeof(*probe) + size);
    *probe = (struct probe){
        {run, done}, request, !strcmp(ask, "offers"), .order = GV__SNAPSHOT_REQUEST__INIT};
    memcpy(probe->target, target, size);
    gv_options_init(&probe->options);
    bool starts = !strcmp(ask, "fly"), stops = !strcmp(ask, "land");
    probe->order.save = !strcmp(ask, "save");
    probe->order.start = starts ? &probe->options.given : NULL;
    probe->order.action = starts  ? GV__SNAPSHOT_REQUEST__ACTION__START
                          : stops ? GV__SNAPSHOT_REQUEST__ACTION__STOP
                                  : GV__SNAPSHOT_REQUEST__ACTION__TAKE;
    probe->steers = starts || stops || probe->order.save;
    if (gv_options_from_json(&probe->options, body, error) < 0 ||
        gv_errand_start(errands, &probe->errand, error) < 0)
        return -1;
    probe = NULL;
    return 0;
}
