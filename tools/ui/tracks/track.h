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

    /* For a kind with a summary of its own, which starts as zeroes. It is given no switches. */
    size_t summary_size;
    bool (*add)(struct gv_session *session, void *summary, const struct gv_event *event);
    void (*clear)(void *summary);
    void (*add_span)(void *summary, const struct gv_span *span);
};

extern const struct gv_track_kind gv_cpu_track;
extern const struct gv_track_kind gv_load_track;
extern const struct gv_track_kind gv_markers_track;
extern const struct gv_track_kind gv_process_track;
extern const struct gv_track_kind gv_series_track;
extern const struct gv_track_kind gv_thread_track;

/* Subscribes the summaries to the session's query. */
void gv_tracks_start(struct gv_session *session);
void gv_tracks_clear(struct gv_session *session);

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
json_t *gv_json_raster(const struct gv_painting *painting, const struct gv_raster *raster);
#define GV_SOME_CPU (GV_NO_CPU - 1)
/* The gaps in the window that are of one CPU; with GV_NO_CPU, those of the whole board; with
 * GV_SOME_CPU, those of any one CPU in which a thread may have run unseen. */
json_t *gv_json_gaps_in(const struct gv_painting *painting, uint32_t cpu);
