/* A number over time: a polled value, the rate of a counter, or the values of a marker. */
#include <math.h>
#include <xxhash.h>

#include "common/clock.h"
#include "protocol/reading.h"
#include "tools/engine/lists.h"
#include "tools/model/signals.h"
#include "tools/ui/tracks/track.h"

/* A counter's point takes a reading of each CPU; or, where they come faster, those of this time. */
#define SHORTEST_POINT (5 * GV_MILLISECOND)

enum {
    MOST_POINTS = 1 << 15, /* past this, neighbours are merged */
    MOST_SERIES = 512,
};

struct point {
    uint64_t from;
    uint64_t to;
    double low; /* NaN for a read that failed */
    double high;
};

struct series {
    const char *name;
    const char *unit;
    const char *group;
    GV_VECTOR(struct point) points;
    uint64_t grain;
    double low;
    double high;

    /* Of a counter: each CPU's last reading, and what has been counted since the last point. */
    GV_VECTOR(struct gv_counter_total) totals;
    double counted;
};

struct summary {
    GV_VECTOR(struct series *) list;
    struct gv_map by_key;
    struct gv_arena arena;
    uint64_t counted_from;
    uint64_t first_reading; /* since then, or 0 */
    uint64_t last_reading;
    GV_VECTOR(uint64_t) read_at; /* by CPU, plus one */
};

static void clear(void *context)
{
    struct summary *summary = context;
    GV_EACH (series, &summary->list) {
        GV_RELEASE(&(*series)->points);
        GV_RELEASE(&(*series)->totals);
    }
    GV_RELEASE(&summary->list);
    GV_RELEASE(&summary->read_at);
    gv_map_clear(&summary->by_key);
    gv_arena_clear(&summary->arena);
}

/* Finds or makes a series. Past the limit it is NULL. */
static struct series *find(struct summary *summary, const char *group, struct gv_bytes name,
                           const char *unit)
{
    uint64_t key = XXH64(name.data, name.size, (uint8_t)*group);
    struct series *series = gv_map_get(&summary->by_key, key);
    if (series || summary->list.count == MOST_SERIES)
        return series;
    struct series fresh = {.name = gv_arena_copy(&summary->arena, name.data, name.size),
                           .unit = gv_arena_string(&summary->arena, unit),
                           .group = gv_arena_string(&summary->arena, group)};
    series = gv_arena_copy(&summary->arena, &fresh, sizeof(fresh));
    GV_PUSH(&summary->list, series);
    gv_map_put(&summary->by_key, key, series);
    return series;
}

static struct gv_bytes bytes_of(const char *text)
{
    return (struct gv_bytes){(const uint8_t *)text, strlen(text)};
}

static bool absorb(struct point *point, const struct point *next, uint64_t grain)
{
    if (next->from - point->from >= grain)
        return false;
    *point = (struct point){point->from, next->to, fmin(point->low, next->low),
                            fmax(point->high, next->high)};
    return true;
}

static void thin(struct series *series)
{
    struct point *points = series->points.items;
    series->grain = (GV_LAST(&series->points).from - points->from) / (MOST_POINTS / 2) + 1;
    size_t last = 0;
    for (size_t i = 1; i < series->points.count; i++)
        if (!absorb(&points[last], &points[i], series->grain))
            points[++last] = points[i];
    series->points.count = last + 1;
}

/* The value holds until `to`, or until the next one. */
static void note(struct series *series, uint64_t from, uint64_t to, double value)
{
    if (!series)
        return;
    value = isfinite(value) ? value : NAN;
    series->low = fmin(series->low, value);
    series->high = fmax(series->high, value);
    struct point point = {from, to, value, value};
    if (series->points.count) {
        struct point *last = &GV_LAST(&series->points);
        point.from = GV_MAX(from, last->from);
        last->to = GV_MIN(last->to, point.from);
        if (absorb(last, &point, series->grain))
            return;
    }
    if (series->points.count == MOST_POINTS)
        thin(series);
    GV_PUSH(&series->points, point);
}

static struct series *find_counter(struct summary *summary, const Gv__Counter *counter)
{
    return counter->problem ? NULL
                            : find(summary, "Counters", bytes_of(counter->name), counter->unit);
}

static void close_readings(struct summary *summary, const Gv__Attrs *attrs)
{
    double seconds = (double)(summary->last_reading - summary->counted_from) / GV_SECOND;
    for (size_t i = 0; i < attrs->n_counters; i++) {
        struct series *series = find_counter(summary, attrs->counters[i]);
        if (!series)
            continue;
        double rate = series->counted * (attrs->counters[i]->scale ?: 1) / seconds;
        series->counted = 0;
        if (summary->counted_from)
            note(series, summary->counted_from, summary->last_reading, rate);
    }
    summary->counted_from = summary->last_reading;
    summary->first_reading = 0;
}

static void add_reading(struct summary *summary, const Gv__Attrs *attrs,
                        const struct gv_event *event)
{
    size_t lane = (uint32_t)(event->cpu + 1);
    GV_EXTEND(&summary->read_at, lane + 1);
    if (summary->first_reading && summary->read_at.items[lane] >= summary->first_reading &&
        event->time > summary->first_reading + SHORTEST_POINT)
        close_readings(summary, attrs);
    summary->first_reading = summary->first_reading ?: event->time;
    summary->last_reading = summary->read_at.items[lane] = event->time;
    for (size_t i = 0; i < attrs->n_counters; i++) {
        struct series *series = find_counter(summary, attrs->counters[i]);
        if (!series)
            continue;
        GV_EXTEND(&series->totals, lane + 1);
        struct gv_counter_total now;
        enum gv_counter_state state = gv_counter_total(event->sample, i, &now);
        if (state == GV_COUNTER_UNREAD)
            series->counted = NAN;
        if (state == GV_COUNTER_GOOD)
            series->counted += gv_counter_gain(&series->totals.items[lane], now);
    }
}

static void add(struct gv_session *session, void *summary, const struct gv_event *event)
{
    const Gv__EventType *type = event->type->message;
    struct gv_value value;
    struct gv_marker marker;
    if (type->kind == GV__EVENT_TYPE__KIND__COUNTERS)
        add_reading(summary, session->model->attrs, event);
    else if (event->type->format)
        return;
    else if (gv_event_value(event, &value))
        note(find(summary, "Sensors", bytes_of(type->name), value.sensor->unit), event->time,
             event->time + 3 * type->period, value.value);
    else if (gv_event_marker(event, &marker) && marker.kind == GV_MARKER_VALUE)
        note(find(summary, "Marked values", marker.text, ""), marker.time, UINT64_MAX,
             marker.value);
}

/* No reading will come to close the last point. */
static void finish(struct gv_session *session, void *context)
{
    struct summary *summary = context;
    if (summary->first_reading)
        close_readings(summary, session->model->attrs);
}

static void write_summary(const void *context, struct gv_buffer *out)
{
    const struct summary *summary = context;
    gv_buffer_varint(out, summary->list.count);
    GV_EACH (item, &summary->list) {
        const struct series *series = *item;
        gv_put_string(out, series->name);
        gv_put_string(out, series->unit);
        gv_put_string(out, series->group);
        gv_buffer_append(out, &series->low, sizeof(series->low));
        gv_buffer_append(out, &series->high, sizeof(series->high));
        GV_PUT_LIST(out, &series->points);
    }
}

static void read_summary(struct gv_session *session, void *context, struct gv_cursor *cursor)
{
    struct summary *summary = context;
    for (uint32_t left = gv_cursor_bounded(cursor, MOST_SERIES); left; left--) {
        struct series *series =
            gv_arena_copy(&summary->arena, &(struct series){0}, sizeof(*series));
        GV_PUSH(&summary->list, series);
        series->name = gv_arena_string(&summary->arena, gv_cursor_string(cursor));
        series->unit = gv_arena_string(&summary->arena, gv_cursor_string(cursor));
        series->group = gv_arena_string(&summary->arena, gv_cursor_string(cursor));
        gv_cursor_copy(cursor, &series->low, sizeof(series->low));
        gv_cursor_copy(cursor, &series->high, sizeof(series->high));
        GV_TAKE_LIST(cursor, &series->points);
        if (!isfinite(series->low) || !isfinite(series->high))
            gv_cursor_reject(cursor);
    }
}

static json_t *list(struct gv_session *session, void *context, json_t *tracks)
{
    const struct summary *summary = context;
    for (size_t id = 0; id < summary->list.count; id++) {
        const struct series *series = summary->list.items[id];
        tracks = gv_json_append(tracks, json_pack("{s:i,s:o,s:o,s:o,s:f,s:f}", "id", (int)id,
                                                  "name", gv_json_text(series->name), "unit",
                                                  gv_json_text(series->unit), "group",
                                                  gv_json_text(series->group), "low", series->low,
                                                  "high", series->high));
    }
    return tracks;
}

/* Doubles for from, to, low and high, with no two points in one pixel. */
static json_t *paint(struct gv_painting *painting, void *context, uint32_t id,
                     struct gv_error *error)
{
    const struct summary *summary = context;
    const struct gv_session *session = painting->session;
    struct gv_window window = painting->window;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    const struct series *series = id < summary->list.count ? summary->list.items[id] : NULL;
    for (size_t i = 0; series && i < series->points.count;) {
        struct point point = series->points.items[i++];
        if (point.to <= window.from || point.from >= window.to)
            continue;
        while (i < series->points.count &&
               absorb(&point, &series->points.items[i], (window.to - window.from) / window.width))
            i++;
        double numbers[] = {
            (double)gv_session_offset(session, point.from),
            (double)gv_session_offset(session, GV_MIN(point.to, session->query.horizon)), point.low,
            point.high};
        gv_buffer_append(&out, numbers, sizeof(numbers));
    }
    return gv_json_packed(out.data, out.size);
}

const struct gv_track_kind gv_series_track = {
    .name = "series",
    .paint = paint,
    .list = list,
    .summary_size = sizeof(struct summary),
    .clear = clear,
    .add = add,
    .finish = finish,
    .write = write_summary,
    .read = read_summary,
};
