#include "tools/formats/signals_format.h"

#include <inttypes.h>
#include <math.h>

#include "common/units.h"
#include "protocol/message.h"

json_t *gv_json_real(double value)
{
    if (!isfinite(value))
        return json_null();
    bool whole = value > -0x1p53 && value < 0x1p53 && value == (double)(json_int_t)value;
    return whole ? json_integer((json_int_t)value) : json_real(value);
}

json_t *gv_json_sensors(const struct gv_model *model)
{
    json_t *sensors = json_array();
    GV_EACH (type, &model->types) {
        const Gv__Sensor *sensor = gv_type_sensor(type);
        if (!sensor)
            continue;
        sensors = gv_json_append(
            sensors, json_pack("{s:o,s:s,s:o,s:o,s:o}", "name", gv_json_text(type->name), "kind",
                               gv_enum_name(&gv__sensor__kind__descriptor, (int)sensor->kind).text,
                               "unit", gv_json_text(sensor->unit), "source",
                               gv_json_text(sensor->source), "cpus", gv_json_text(sensor->cpus)));
    }
    return sensors;
}

static void print_marker(const struct gv_marker *marker, struct gv_buffer *out)
{
    if (marker->kind == GV_MARKER_LOST) {
        if (marker->value)
            gv_buffer_printf(out, "%.0f markers were lost", marker->value);
        else
            gv_buffer_printf(out, "more programs made markers at once than gaviald could take");
        return;
    }
    if (marker->kind != GV_MARKER_INSTANT && marker->kind != GV_MARKER_VALUE)
        gv_buffer_printf(out, "%s ", gv_marker_kind_name(marker->kind));
    gv_buffer_printf(out, "%.*s", (int)marker->text.size, (const char *)marker->text.data);
    if (marker->kind == GV_MARKER_VALUE)
        gv_buffer_printf(out, " = %.15g", marker->value);
    if (marker->has_id)
        gv_buffer_printf(out, " id=%" PRIu64, marker->id);
}

bool gv_signal_print(const struct gv_event *event, struct gv_buffer *out)
{
    struct gv_marker marker;
    struct gv_value value;
    struct gv_cgroup_throttle throttle;
    if (gv_event_marker(event, &marker))
        print_marker(&marker, out);
    else if (gv_event_throttle(event, &throttle))
        gv_buffer_printf(out, "%.*s was throttled for %s", (int)throttle.path.size,
                         (const char *)throttle.path.data,
                         gv_format_time(throttle.record.throttled_ns).text);
    else if (!gv_event_value(event, &value))
        return false;
    else if (value.failure)
        gv_buffer_printf(out, "unknown (%s)", value.failure);
    else
        gv_buffer_printf(out, "%.15g%s%s", value.value, *value.sensor->unit ? " " : "",
                         value.sensor->unit);
    return true;
}

static json_t *throttle_fields(const struct gv_cgroup_throttle *throttle)
{
    const struct gv_throttle_record *record = &throttle->record;
    json_t *tids = json_array();
    for (size_t i = 0; i < record->thread_count; i++)
        tids =
            gv_json_append(tids, json_integer(gv_load_u32(throttle->tids + i * sizeof(int32_t))));
    return json_pack("{s:o,s:o,s:o,s:o,s:o,s:o}", "cgroup",
                     gv_json_bytes(throttle->path.data, throttle->path.size), "since",
                     gv_json_u64(record->since), "throttled_ns", gv_json_u64(record->throttled_ns),
                     "quota_us", gv_json_u64(record->quota_us), "period_us",
                     gv_json_u64(record->period_us), "tids", tids);
}

bool gv_signal_json(const struct gv_event *event, json_t **fields)
{
    struct gv_marker marker;
    struct gv_value value;
    struct gv_cgroup_throttle throttle;
    if (gv_event_throttle(event, &throttle)) {
        *fields = throttle_fields(&throttle);
        return true;
    }
    if (gv_event_value(event, &value)) {
        *fields = json_pack("{s:o,s:o,s:s?}", "value", gv_json_real(value.value), "unit",
                            gv_json_text(value.sensor->unit), "error", value.failure);
        return true;
    }
    if (!gv_event_marker(event, &marker))
        return false;
    bool has_value =
        marker.kind == GV_MARKER_VALUE || (marker.kind == GV_MARKER_LOST && marker.value);
    *fields = json_pack("{s:s,s:o,s:o,s:o}", "kind", gv_marker_kind_name(marker.kind), "text",
                        gv_json_bytes(marker.text.data, marker.text.size), "value",
                        has_value ? gv_json_real(marker.value) : json_null(), "time",
                        gv_json_u64(marker.time));
    if (marker.has_id)
        *fields = gv_json_set(*fields, "id", gv_json_u64(marker.id));
    return true;
}
