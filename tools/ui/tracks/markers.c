/* The markers and the probed calls of one thread: a row of instants, and a row of spans for each
 * depth. */
#include <xxhash.h>

#include "tools/engine/lists.h"
#include "tools/engine/spans.h"
#include "tools/ui/tracks/track.h"

#define LARGEST_LANE (2 * GV_MIB)

enum {
    MOST_ROWS = 9,
    MOST_TRACKS = 64,     /* the threads past this share the last */
    MOST_NAMES = 1 << 16, /* and the names past this, the last */
};

struct track {
    const struct gv_task *task;
    struct gv_lane rows[MOST_ROWS]; /* a stretch's `who` is its name */
    uint32_t row_count;
};

struct name {
    uint32_t id;
    const char *text;
};

struct summary {
    GV_VECTOR(struct track) tracks;
    GV_VECTOR(struct name *) names;
    struct gv_map by_hash;
    struct gv_arena arena;
};

static void clear(void *context)
{
    struct summary *summary = context;
    GV_EACH (track, &summary->tracks)
        for (size_t row = 0; row < MOST_ROWS; row++)
            gv_lane_clear(&track->rows[row]);
    GV_RELEASE(&summary->tracks);
    GV_RELEASE(&summary->names);
    gv_map_clear(&summary->by_hash);
    gv_arena_clear(&summary->arena);
}

static uint32_t add_name_text(struct summary *summary, const void *text, size_t size)
{
    struct name fresh = {.id = (uint32_t)summary->names.count,
                         .text = gv_arena_copy(&summary->arena, text, size)};
    GV_PUSH(&summary->names, gv_arena_copy(&summary->arena, &fresh, sizeof(fresh)));
    gv_map_put(&summary->by_hash, XXH64(text, size, 0), GV_LAST(&summary->names));
    return fresh.id;
}

static uint32_t name_id(struct summary *summary, const void *text, size_t size)
{
    static const char others[] = "(too many names)";
    const struct name *known = gv_map_get(&summary->by_hash, XXH64(text, size, 0));
    if (known)
        return known->id;
    if (summary->names.count >= MOST_NAMES && text != others)
        return name_id(summary, others, strlen(others));
    return add_name_text(summary, text, size);
}

static struct track *track_of(struct summary *summary, const struct gv_task *task)
{
    GV_EACH (track, &summary->tracks)
        if (track->task == task)
            return track;
    if (summary->tracks.count >= MOST_TRACKS && task)
        return track_of(summary, NULL);
    GV_PUSH(&summary->tracks, (struct track){.task = task, .row_count = 1});
    return &GV_LAST(&summary->tracks);
}

/* Shared spans overlap without nesting, so one goes down until it has room. */
static uint32_t row_of(const struct track *track, const struct gv_span *span)
{
    uint32_t row = 1 + GV_MIN(span->depth, MOST_ROWS - 2);
    while (row + 1 < MOST_ROWS && track->rows[row].open.stretch.to > span->from)
        row++;
    return row;
}

/* What would overlap the end of the row is cut off. */
static void put(struct track *track, uint32_t row, uint64_t from, uint64_t to, uint32_t name)
{
    struct gv_lane *lane = &track->rows[row];
    track->row_count = GV_MAX(track->row_count, row + 1);
    to = GV_MAX(to, from + 1);
    from = GV_MAX(from, lane->open.stretch.to);
    if (from >= to)
        return;
    if (gv_lane_merge(lane, 0, from, to, GV_DOING_RUNNING))
        gv_lane_vote(&lane->open, name, to - from);
    else
        gv_lane_append(lane, from, to, GV_DOING_RUNNING, name);
    if (lane->size > LARGEST_LANE)
        gv_lane_coarsen(lane);
}

static uint32_t span_name_id(struct summary *summary, const struct gv_span *span)
{
    char name[256];
    snprintf(name, sizeof(name), "%s%s", span->name,
             gv_span_is_unfinished(span)     ? " (unfinished)"
             : span->end == GV_SPAN_END_LOST ? " (end lost)"
             : span->end == GV_SPAN_LEFT     ? " (end not seen)"
                                             : "");
    return name_id(summary, name, strlen(name));
}

static void take_span(void *context, const struct gv_span *span)
{
    struct summary *summary = context;
    /* These are told long after their time, where they would push others down. */
    if (!span->of_markers && span->end != GV_SPAN_ENDED && span->to == span->from)
        return;
    struct track *track = track_of(summary, span->task);
    put(track, row_of(track, span), span->from, span->to, span_name_id(summary, span));
}

static void add(struct gv_session *session, void *context, const struct gv_event *event)
{
    struct summary *summary = context;
    struct gv_marker marker;
    if (!gv_event_marker(event, &marker) || marker.kind == GV_MARKER_VALUE)
        return;
    if (marker.kind == GV_MARKER_LOST)
        marker.text = (struct gv_bytes){(const uint8_t *)"(markers lost)", 14};
    struct track *track = track_of(summary, event->task);
    if (marker.kind == GV_MARKER_INSTANT || marker.kind == GV_MARKER_LOST)
        put(track, 0, marker.time, marker.time,
            name_id(summary, marker.text.data, marker.text.size));
}

static void write_summary(const void *context, struct gv_buffer *out)
{
    const struct summary *summary = context;
    gv_buffer_varint(out, summary->names.count);
    GV_EACH (name, &summary->names)
        gv_put_string(out, (*name)->text);
    gv_buffer_varint(out, summary->tracks.count);
    GV_EACH (track, &summary->tracks) {
        gv_buffer_varint(out, track->task ? track->task->index + 1 : 0);
        gv_buffer_varint(out, track->row_count);
        for (uint32_t row = 0; row < track->row_count; row++)
            gv_lane_write(&track->rows[row], out);
    }
}

static void read_summary(struct gv_session *session, void *context, struct gv_cursor *cursor)
{
    struct summary *summary = context;
    const struct gv_tasks *tasks = &session->model->tasks;
    for (uint32_t left = gv_cursor_bounded(cursor, MOST_NAMES + 1); left && !cursor->failed;
         left--) {
        const char *text = gv_cursor_string(cursor);
        add_name_text(summary, text, strlen(text));
    }
    for (uint32_t left = gv_cursor_bounded(cursor, MOST_TRACKS + 1); left; left--) {
        uint32_t number = gv_cursor_bounded(cursor, tasks->all.count);
        GV_PUSH(&summary->tracks,
                (struct track){.task = number ? tasks->all.items[number - 1] : NULL,
                               .row_count = gv_cursor_bounded(cursor, MOST_ROWS)});
        struct track *track = &GV_LAST(&summary->tracks);
        for (uint32_t row = 0; row < track->row_count; row++)
            gv_lane_read(&track->rows[row], cursor);
    }
}

static uint32_t count_rows(const struct gv_session *session, const struct track *track)
{
    uint32_t rows = track->row_count;
    GV_EACH_OPEN (const struct gv_open_span, open, &session->query.spans.open)
        if (open->span.task == track->task)
            rows = GV_MAX(rows, row_of(track, &open->span) + 1);
    return rows;
}

static json_t *list(struct gv_session *session, void *context, json_t *tracks)
{
    struct summary *summary = context;
    GV_EACH_OPEN (const struct gv_open_span, open, &session->query.spans.open)
        track_of(summary, open->span.task);
    GV_EACH (track, &summary->tracks)
        tracks = gv_json_append(
            tracks,
            gv_json_merge(json_pack("{s:i,s:i,s:b}", "id", (int)(track - summary->tracks.items),
                                    "rows", (int)count_rows(session, track), "instants",
                                    track->rows[0].open.stretch.to != 0),
                          gv_json_task(track->task, gv_task_comm(track->task, UINT64_MAX))));
    return tracks;
}

static json_t *add_name(json_t *names, const struct summary *summary, uint32_t id)
{
    char key[16];
    snprintf(key, sizeof(key), "%u", id);
    if (id >= summary->names.count || json_object_get(names, key))
        return names;
    return gv_json_set(names, key, gv_json_text(summary->names.items[id]->text));
}

static json_t *paint_row(struct gv_painting *painting, struct summary *summary,
                         const struct track *track, uint32_t row)
{
    struct gv_window window = painting->window;
    GV_SCOPED(gv_raster_clear) struct gv_raster raster;
    gv_raster_init(&raster, window, row > 0);
    gv_lane_paint(&track->rows[row], &raster, window.from, window.to);
    GV_EACH_OPEN (const struct gv_open_span, open, &painting->session->query.spans.open) {
        struct gv_span span = gv_span_so_far(open, painting->session->query.horizon);
        if (span.task == track->task && row_of(track, &span) == row)
            gv_raster_add(
                &raster,
                &(struct gv_stretch){
                    span.from, span.to, {span.to - span.from}, span_name_id(summary, &span)},
                window.from, window.to);
    }
    json_t *names = json_object();
    for (uint32_t x = 0; x < window.width; x++)
        if (raster.columns[x].shares[GV_DOING_RUNNING] > 0)
            names = add_name(names, summary, raster.columns[x].who);
    GV_EACH (slice, &raster.slices)
        names = add_name(names, summary, slice->who);
    return gv_json_set(gv_json_raster(painting, &raster), "names", names);
}

static json_t *paint(struct gv_painting *painting, void *context, uint32_t id,
                     struct gv_error *error)
{
    struct summary *summary = context;
    json_t *rows = json_array();
    const struct track *track = id < summary->tracks.count ? &summary->tracks.items[id] : NULL;
    for (uint32_t row = 0; track && row < count_rows(painting->session, track); row++)
        rows = gv_json_append(rows, paint_row(painting, summary, track, row));
    return rows;
}

const struct gv_track_kind gv_markers_track = {
    .name = "markers",
    .paint = paint,
    .list = list,
    .summary_size = sizeof(struct summary),
    .clear = clear,
    .add = add,
    .add_span = take_span,
    .write = write_summary,
    .read = read_summary,
};
