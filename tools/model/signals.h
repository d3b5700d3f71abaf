/* Polled values and markers. gaviald's have no CPU, and a marker has a task. */
#pragma once

#include "protocol/signals.h"
#include "tools/model/event.h"

/* The sensor of a type that is a polled value, or NULL. */
static inline const Gv__Sensor *gv_type_sensor(const struct gv_event_type *type)
{
    return type->message->kind == GV__EVENT_TYPE__KIND__VALUE ? type->message->sensor : NULL;
}

static inline bool gv_type_is_marker(const struct gv_event_type *type)
{
    return type->message->kind == GV__EVENT_TYPE__KIND__MARKER;
}

static inline bool gv_type_is_throttle(const struct gv_event_type *type)
{
    return type->message->kind == GV__EVENT_TYPE__KIND__THROTTLE;
}

/* Whether its samples have a CPU. Of markers, only those of ftrace do, which come from a ring. */
static inline bool gv_type_has_cpus(const struct gv_event_type *type)
{
    if (gv_type_is_marker(type))
        return type->message->period;
    return !gv_type_sensor(type) && !gv_type_is_throttle(type);
}

/* A cgroup ran into its CPU quota. The bytes are valid as long as the sample. */
struct gv_cgroup_throttle {
    struct gv_throttle_record record;
    const uint8_t *tids;  /* 32 bits each */
    struct gv_bytes path; /* not escaped */
};

/* False if the event is no throttle. */
bool gv_event_throttle(const struct gv_event *event, struct gv_cgroup_throttle *throttle);

struct gv_value {
    const Gv__Sensor *sensor;
    double value;        /* in the sensor's unit; NaN if the read failed */
    const char *failure; /* why it did, or NULL */
};

/* False if the event is no polled value. */
bool gv_event_value(const struct gv_event *event, struct gv_value *value);

struct gv_marker {
    enum gv_marker_kind kind;
    uint64_t time;  /* before the event's, if its thread was preempted while making it */
    int32_t thread; /* tells a process's threads apart even in another PID namespace */
    double value;   /* for GV_MARKER_VALUE and GV_MARKER_LOST */
    bool has_id;
    uint64_t id;
    struct gv_bytes text; /* any bytes but NUL, and not escaped; valid as long as the sample */
};

/* False if the event is no marker. */
bool gv_event_marker(const struct gv_event *event, struct gv_marker *marker);

/* "instant", "begin" and so on. */
const char *gv_marker_kind_name(enum gv_marker_kind kind);
