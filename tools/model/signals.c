#include "tools/model/signals.h"

#include <errno.h>
#include <math.h>

enum {
    MAX_EXPONENT = 64,
};

static const char *explain(int failure)
{
    if (failure == EBADMSG)
        return "not a number";
    return failure == ETIMEDOUT ? "no answer yet" : strerror(failure);
}

/* One division by an exact power gives the nearest double, so 45123e-3 prints as 45.123. */
static double scale(int64_t digits, int exponent)
{
    double power = 1;
    for (int left = abs(exponent); left; left--)
        power *= 10;
    return exponent < 0 ? (double)digits / power : (double)digits * power;
}

bool gv_event_value(const struct gv_event *event, struct gv_value *value)
{
    struct gv_value_record record;
    const Gv__Sensor *sensor = gv_type_sensor(event->type);
    if (!sensor || event->sample->raw.size < sizeof(record))
        return false;
    memcpy(&record, event->sample->raw.data, sizeof(record));
    if (record.exponent < -MAX_EXPONENT || record.exponent > MAX_EXPONENT)
        record.failure = ERANGE;
    *value = record.failure ? (struct gv_value){sensor, NAN, explain(record.failure)}
                            : (struct gv_value){sensor, scale(record.digits, record.exponent)};
    return true;
}

bool gv_event_marker(const struct gv_event *event, struct gv_marker *marker)
{
    struct gv_marker_record record;
    struct gv_bytes raw = event->sample->raw;
    if (!gv_type_is_marker(event->type) || raw.size < sizeof(record))
        return false;
    memcpy(&record, raw.data, sizeof(record));
    const uint8_t *text = raw.data + sizeof(record);
    bool known = record.kind >= GV_MARKER_INSTANT && record.kind <= GV_MARKER_ID_END;
    bool has_id = known && record.kind >= GV_MARKER_ID_INSTANT;
    *marker = (struct gv_marker){
        .kind = known && record.kind != GV_MARKER_ID_INSTANT ? (enum gv_marker_kind)record.kind
                                                             : GV_MARKER_INSTANT,
        .time = event->time - GV_MIN(record.late, event->time),
        .thread = record.thread,
        .value = record.value,
        .has_id = has_id,
        .id = has_id ? record.id : 0,
        .text = {text, strnlen((const char *)text, raw.size - sizeof(record))},
    };
    return true;
}

bool gv_event_throttle(const struct gv_event *event, struct gv_cgroup_throttle *throttle)
{
    struct gv_throttle_record *record = &throttle->record;
    struct gv_bytes raw = event->sample->raw;
    if (!gv_type_is_throttle(event->type) || raw.size < sizeof(*record))
        return false;
    memcpy(record, raw.data, sizeof(*record));
    uint64_t tids_size = (uint64_t)record->thread_count * sizeof(int32_t);
    if (tids_size + record->path_size > raw.size - sizeof(*record))
        return false;
    throttle->tids = raw.data + sizeof(*record);
    throttle->path = (struct gv_bytes){throttle->tids + tids_size, record->path_size};
    return true;
}

const char *gv_marker_kind_name(enum gv_marker_kind kind)
{
    static const char *const names[] = {
        [GV_MARKER_INSTANT] = "instant",
        [GV_MARKER_BEGIN] = "begin",
        [GV_MARKER_END] = "end",
        [GV_MARKER_VALUE] = "value",
        [GV_MARKER_SHARED_BEGIN] = "shared_begin",
        [GV_MARKER_SHARED_END] = "shared_end",
        [GV_MARKER_LOST] = "lost",
        [GV_MARKER_ID_BEGIN] = "id_begin",
        [GV_MARKER_ID_END] = "id_end",
    };
    return names[kind];
}
