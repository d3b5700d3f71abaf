#include "tools/formats/firing_format.h"

#include "protocol/message.h"

#define U64 gv_json_u64
#define TEXT gv_json_text

static json_t *bytes_or_null(ProtobufCBinaryData text)
{
    return text.len ? gv_json_bytes(text.data, text.len) : json_null();
}

json_t *gv_json_firing(const Gv__Firing *firing)
{
    if (!firing)
        return json_null();
    return json_pack("{s:s,s:o,s:o,s:o,s:o,s:o,s:o,s:o,s:b,s:o,s:o,s:o,s:o,s:o}", "kind",
                     gv_enum_name(&gv__firing__kind__descriptor, (int)firing->kind).text, "trigger",
                     *firing->trigger ? TEXT(firing->trigger) : json_null(), "count",
                     U64(firing->count), "time", U64(firing->time), "tid",
                     firing->tid > 0 ? json_integer(firing->tid) : json_null(), "comm",
                     bytes_or_null(firing->comm), "from", U64(firing->from), "to", U64(firing->to),
                     "ongoing", firing->ongoing, "limit_ns", U64(firing->limit_ns), "period_ns",
                     U64(firing->period_ns), "text", bytes_or_null(firing->text), "uid",
                     firing->marker_owner_case ? U64(firing->uid) : json_null(), "description",
                     TEXT(gv_firing_describe(firing).text));
}

static json_t *recorder(const Gv__CaptureStatus *status)
{
    if (!status)
        return json_null();
    json_t *triggers = json_array();
    for (size_t i = 0; i < status->n_triggers; i++)
        triggers = gv_json_append(triggers,
                                  json_pack("{s:o,s:o}", "trigger", TEXT(status->triggers[i]->text),
                                            "fired", U64(status->triggers[i]->fired)));
    return json_pack("{s:o,s:o,s:o,s:o,s:o,s:b}", "capture_id", U64(status->capture_id), "age_ns",
                     U64(status->age_ns), "history_ns", U64(status->history_ns), "history_size",
                     U64(status->history_size), "triggers", triggers, "threads_left_out",
                     status->threads_left_out);
}

json_t *gv_json_snapshots(const Gv__SnapshotReply *reply)
{
    json_t *snapshots = json_array();
    for (size_t i = 0; i < reply->n_saved; i++) {
        const Gv__SavedSnapshot *saved = reply->saved[i];
        snapshots = gv_json_append(snapshots,
                                   json_pack("{s:o,s:o,s:o,s:o}", "name", TEXT(saved->name), "size",
                                             U64(saved->size), "realtime", U64(saved->realtime),
                                             "cause", gv_json_firing(saved->cause)));
    }
    const Gv__Problem *problem = reply->last_unsaved;
    return json_pack(
        "{s:o,s:o,s:o,s:b,s:o,s:o,s:o}", "recorder", recorder(reply->recorder), "folder",
        *reply->folder ? TEXT(reply->folder) : json_null(), "snapshots", snapshots, "disk_full",
        reply->disk_full, "pending", U64(reply->pending), "unsaved", U64(reply->unsaved),
        "last_unsaved",
        problem ? json_pack("{s:o,s:o}", "cause", TEXT(problem->cause), "cure", TEXT(problem->cure))
                : json_null());
}
