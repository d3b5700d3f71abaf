/*
 * A kind of track is one gv_track_kind here, listed in track.c, and one module in page/tracks/.
 * A track is its kind and a number, as in "cpu:3".
 */
#pragma once

#include "tools/ui/session.h"

/* One request for pictures. */
struct gv_painting {
    struct gv_session *session;
    struct gv_window window;
    struct gv_effort effort;
    json_t *tasks;
    GV_VECTOR(bool) named; /* by a task's index */
};

struct gv_track_kind {
    const char *name;
    /* Its cost must follow the window's width, and not the number of events in it. */
    json_t *(*paint)(struct gv_painting *painting, void *summary, uint32_t id,
                     struct gv_error *error);
    /* The rest is optional. `list` appends an object with `id` for each track that there is. */
    json_t *(*list)(struct gv_session *session, void *summary, json_t *tracks);

    /* For a kind with a summary of its own, which starts as zeroes. */
    size_t summary_size;
    void (*clear)(void *summary);
    /* It is given no switches and no wakeups. */
    void (*add)(struct gv_session *session, void *summary, const struct gv_event *event);
    void (*add_span)(void *summary, const struct gv_span *span);
    void (*finish)(struct gv_session *session, void *summary); /* the last event has been added */
    /* For the cache. `read` fills a new summary, and fails the cursor on anything unsafe to use. */
    void (*write)(const void *summary, struct gv_buffer *out);
    void (*read)(struct gv_session *session, void *summary, struct gv_cursor *cursor);
};

extern const struct gv_track_kind gv_cpu_track;
extern const struct gv_track_kind gv_load_track;
extern const struct gv_track_kind gv_markers_track;
extern const struct gv_track_kind gv_process_track;
extern const struct gv_track_kind gv_series_track;
extern const struct gv_track_kind gv_thread_track;

/* Makes the session's timeline and its other summaries, all empty, for its query. */
void gv_tracks_init(struct gv_session *session);
void gv_tracks_clear(struct gv_session *session);

/* Fills them from the query. Call gv_tracks_finish when that has ended. */
void gv_tracks_subscribe(struct gv_session *session);
void gv_tracks_finish(struct gv_session *session);

/* Appends summaries that are finished. */
void gv_tracks_write(const struct gv_session *session, struct gv_buffer *out);
/* Puts those bytes in place of the summaries. If they do not fit the model, it leaves empty ones.
 */
bool gv_tracks_read(struct gv_session *session, struct gv_bytes bytes);

json_t *gv_tracks_list(struct gv_session *session);
json_t *gv_tracks_paint(struct gv_session *session, json_t *request, struct gv_error *error);
/* The processes that ran, with their threads; the busiest first. */
json_t *gv_tracks_find_processes(struct gv_session *session, json_t *request,
                                 struct gv_error *error);

/* Sends a task's names along with the pictures. */
void gv_painting_name(struct gv_painting *painting, uint32_t index);

/* Numbers go to the page as base64 of their bytes, which is far cheaper on both sides. */
json_t *gv_json_packed(const void *data, size_t size);
/*
 * `columns`: for each that is not empty, 16 bits for x and for each doing's share in 4096ths, and
 * 32 for who. `slices`: for each, doubles for from, to, doing and who.
 */
json_t *gv_json_raster(const struct gv_painting *painting, struct gv_raster *raster);
#define GV_SOME_CPU (GV_NO_CPU - 1)
/* The gaps in the window that are of one CPU; with GV_NO_CPU, those of the whole board; with
 * GV_SOME_CPU, those of any one CPU in which a thread may have run unseen. */
json_t *gv_json_gaps_in(const struct gv_painting *painting, uint32_t cpu);
