/* Perfetto's track events: polled values, counters, markers and gaps. */
#include <xxhash.h>

#include "protocol/message.h"
#include "protocol/reading.h"
#include "tools/export/perfetto.h"

/* Past this many spans at once, the rest share a track. */
enum {
    MOST_LANES = 256,
};

struct track {
    uint64_t uuid;
    uint64_t busy_until; /* the end of its last span */
    bool failing;        /* its last read gave no value */
};

/* Returns the track that a descriptor stands for, and describes it if it is new. */
static struct track *find(struct gv_perfetto *trace, Pf__TrackDescriptor *descriptor,
                          const struct track *parent, uint32_t lane)
{
    const char *name = descriptor->name ?: "";
    uint64_t parts[] = {
        parent ? parent->uuid : 0,
        lane,
        descriptor->counter != NULL,
        descriptor->process ? (uint64_t)descriptor->process->pid : 0,
        descriptor->thread ? (uint64_t)descriptor->thread->tid : 0,
        descriptor->thread ? (uint64_t)descriptor->thread->pid : 0,
    };
    uint64_t uuid = XXH64(name, strlen(name), XXH64(parts, sizeof(parts), 0)) | 1;
    struct track *track = gv_map_get(&trace->tracks, uuid);
    if (track)
        return track;
    track = gv_arena_copy(&trace->track_arena, &(struct track){uuid}, sizeof(*track));
    gv_map_put(&trace->tracks, uuid, track);
    descriptor->uuid = uuid;
    descriptor->name = gv_perfetto_string(trace, descriptor->name);
    descriptor->has_parent_uuid = parent != NULL;
    descriptor->parent_uuid = parts[0];
    Pf__TracePacket packet = PF__TRACE_PACKET__INIT;
    packet.track_descriptor = descriptor;
    gv_perfetto_put(&trace->export->out, gv_export_from(trace->export), &packet);
    return track;
}

static struct track *named(struct gv_perfetto *trace, const struct track *parent, const char *name,
                           uint32_t lane)
{
    Pf__TrackDescriptor descriptor = PF__TRACK_DESCRIPTOR__INIT;
    descriptor.name = (char *)name;
    return find(trace, &descriptor, parent, lane);
}

static struct track *counter(struct gv_perfetto *trace, const struct track *parent,
                             const char *name, const char *unit)
{
    Pf__TrackDescriptor descriptor = PF__TRACK_DESCRIPTOR__INIT;
    Pf__TrackDescriptor__Counter kind = PF__TRACK_DESCRIPTOR__COUNTER__INIT;
    kind.unit_name = *unit ? gv_perfetto_string(trace, unit) : NULL;
    descriptor.name = (char *)name;
    descriptor.counter = &kind;
    return find(trace, &descriptor, parent, 0);
}

/* The track of a task, or of its process. */
static struct track *owner(struct gv_perfetto *trace, const struct gv_task *task,
                           bool whole_process)
{
    if (!task || !task->tid)
        return NULL;
    Pf__TrackDescriptor descriptor = PF__TRACK_DESCRIPTOR__INIT;
    Pf__TrackDescriptor__Process process = PF__TRACK_DESCRIPTOR__PROCESS__INIT;
    Pf__TrackDescriptor__Thread thread = PF__TRACK_DESCRIPTOR__THREAD__INIT;
    process.pid = thread.pid = gv_export_pid(task);
    thread.tid = task->tid;
    descriptor.process = whole_process ? &process : NULL;
    descriptor.thread = whole_process ? NULL : &thread;
    return find(trace, &descriptor, NULL, 0);
}

static void put_event(struct gv_perfetto *trace, const struct track *track, uint64_t time,
                      Pf__TrackEvent *event)
{
    Pf__TracePacket packet = PF__TRACE_PACKET__INIT;
    event->track_uuid = track ? track->uuid : 0;
    packet.track_event = event;
    gv_perfetto_put(&trace->export->out, time, &packet);
}

static void put(struct gv_perfetto *trace, const struct track *track, uint64_t time,
                Pf__TrackEvent__Type type, const char *name, double value)
{
    Pf__TrackEvent event = PF__TRACK_EVENT__INIT;
    event.type = type;
    event.name = gv_perfetto_string(trace, name);
    event.has_double_counter_value = type == PF__TRACK_EVENT__TYPE__TYPE_COUNTER;
    event.double_counter_value = value;
    put_event(trace, track, time, &event);
}

static void annotate(struct gv_perfetto *trace, Pf__TrackEvent *event, const char *name,
                     json_t *value)
{
    if (!json_is_integer(value) && !json_is_string(value) && !json_is_boolean(value))
        return;
    Pf__DebugAnnotation *note = GV_MESSAGE_ADD(event, debug_annotations,
                                               &pf__debug_annotation__descriptor, &trace->scratch);
    note->name = gv_perfetto_string(trace, name);
    note->has_bool_value = json_is_boolean(value);
    note->bool_value = json_is_true(value);
    note->has_int_value = json_is_integer(value);
    note->int_value = json_integer_value(value);
    note->string_value = gv_perfetto_string(trace, json_string_value(value));
}

static void put_begin(struct gv_perfetto *trace, const struct track *track, uint64_t time,
                      const struct gv_span *span)
{
    Pf__TrackEvent event = PF__TRACK_EVENT__INIT;
    event.type = PF__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN;
    event.name = gv_perfetto_string(trace, span->name);
    trace->values.naming = trace->export->naming;
    GV_AUTO(json_decref) json_t *values = gv_json_span_values(&trace->values, span);
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(values, "args"), name, value)
        annotate(trace, &event, name, value);
    json_object_foreach (values, name, value)
        annotate(trace, &event, name, value);
    put_event(trace, track, time, &event);
}

static void put_value(struct gv_perfetto *trace, const struct track *track, uint64_t time,
                      double value)
{
    put(trace, track, time, PF__TRACK_EVENT__TYPE__TYPE_COUNTER, NULL, value);
}

static void put_instant(struct gv_perfetto *trace, const struct track *track, uint64_t time,
                        const char *name)
{
    put(trace, track, time, PF__TRACK_EVENT__TYPE__TYPE_INSTANT, name, 0);
}

/* Slices of one track must nest, and ours need not. So each takes a lane that is free, and Perfetto
 * draws the lanes of one name as one track. */
static void put_span(struct gv_perfetto *trace, const struct track *parent, const char *title,
                     const struct gv_span *span)
{
    uint64_t from = GV_MAX(span->from, trace->export->selection->from),
             to = GV_MIN(span->to, trace->export->selection->to);
    if (from > to)
        return;
    struct track *track = NULL;
    for (uint32_t lane = GV_MIN(span->depth, MOST_LANES); lane <= MOST_LANES; lane++) {
        track = named(trace, parent, title, lane);
        if (track->busy_until <= from)
            break;
    }
    track->busy_until = to;
    put_begin(trace, track, from, span);
    put(trace, track, to, PF__TRACK_EVENT__TYPE__TYPE_SLICE_END, NULL, 0);
}

static char *join(struct gv_perfetto *trace, const char *first, const char *second)
{
    return gv_arena_printf(&trace->scratch, "%s%s", first, second);
}

void gv_perfetto_tracks_span(void *context, const struct gv_span *told)
{
    struct gv_perfetto *trace = context;
    struct gv_span span = *told;
    span.name = join(trace, gv_perfetto_text(trace, told->name, strlen(told->name)),
                     !span.has_begin             ? " (no begin)"
                     : span.end != GV_SPAN_ENDED ? " (no end)"
                                                 : "");
    if (gv_selection_has_task(trace->export->selection, span.task))
        put_span(trace, span.shared ? NULL : owner(trace, span.task, false),
                 span.shared       ? "Shared spans"
                 : span.of_markers ? "Markers"
                                   : "Calls",
                 &span);
}

void gv_perfetto_tracks_gap(void *context, const struct gv_gap *gap)
{
    struct gv_perfetto *trace = context;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    char title[32];
    snprintf(title, sizeof(title), gap->cpu < 0 ? "All CPUs" : "CPU %d", gap->cpu);
    gv_gap_describe(gap, &text);
    put_span(trace, named(trace, NULL, "Gaps", 0), title,
             &(struct gv_span){gv_perfetto_text(trace, text.data, text.size), .from = gap->from,
                               .to = gap->to});
}

/* A track holds its last value, so the start of a run of failed reads is marked. */
static void put_reading(struct gv_perfetto *trace, struct track *track, const char *name,
                        uint64_t time, const struct gv_value *value)
{
    if (!value->failure)
        put_value(trace, track, time, value->value);
    else if (!track->failing)
        put_instant(trace, named(trace, named(trace, NULL, "Gaps", 0), "Failed reads", 0), time,
                    join(trace, join(trace, name, ": "), value->failure));
    track->failing = value->failure;
}

static void put_counters(struct gv_perfetto *trace, const struct gv_event *event)
{
    const Gv__Attrs *attrs = trace->model->attrs;
    char suffix[32] = "";
    if (event->cpu != GV_NO_CPU)
        snprintf(suffix, sizeof(suffix), " on CPU %u", event->cpu);
    for (size_t i = 0; i < attrs->n_counters; i++) {
        const Gv__Counter *kind = attrs->counters[i];
        struct gv_counter_total total = {0};
        struct gv_value value = {.failure = "no reading"};
        enum gv_counter_state state = gv_counter_total(event->sample, i, &total);
        if (kind->problem || state == GV_COUNTER_ABSENT)
            continue;
        if (state == GV_COUNTER_GOOD)
            value = (struct gv_value){.value = (double)total.value * (kind->scale ?: 1)};
        const char *name = join(trace, kind->name, suffix);
        put_reading(trace, counter(trace, named(trace, NULL, "Counters", 0), name, kind->unit),
                    name, event->time, &value);
    }
}

static void put_marker(struct gv_perfetto *trace, const struct gv_event *event,
                       const struct gv_marker *marker)
{
    const char *text = gv_perfetto_text(trace, marker->text.data, marker->text.size);
    if (marker->kind == GV_MARKER_VALUE)
        put_value(trace, counter(trace, owner(trace, event->task, true), text, ""), marker->time,
                  marker->value);
    else if (marker->kind == GV_MARKER_INSTANT || marker->kind == GV_MARKER_LOST)
        put_instant(trace, named(trace, owner(trace, event->task, false), "Marks", 0), marker->time,
                    marker->kind == GV_MARKER_LOST ? "[markers were lost]" : text);
}

void gv_perfetto_tracks_add(struct gv_perfetto *trace, const struct gv_event *event)
{
    struct gv_value value;
    struct gv_marker marker;
    if (event->is_switch || !gv_export_keeps(trace->export, event))
        return;
    const char *name = event->type->name;
    if (gv_event_value(event, &value))
        put_reading(trace, counter(trace, named(trace, NULL, "Board", 0), name, value.sensor->unit),
                    name, event->time, &value);
    else if (gv_event_marker(event, &marker))
        put_marker(trace, event, &marker);
    else if (event->type->message->kind == GV__EVENT_TYPE__KIND__COUNTERS)
        put_counters(trace, event);
}
