#include "tools/ui/tracks/track.h"

#include "common/clock.h"
#include "common/memory.h"
#include "common/units.h"

#define READING_TIME (12 * GV_MILLISECOND)

enum {
    WIDEST = 8192,
    MOST_TRACKS = 512,
};

static const struct gv_track_kind *const kinds[] = {
    &gv_cpu_track,     &gv_load_track,   &gv_markers_track,
    &gv_process_track, &gv_series_track, &gv_thread_track,
};

void gv_tracks_init(struct gv_session *session)
{
    gv_timeline_init(&session->timeline, &session->query, session->budget);
    for (size_t i = 0; i < GV_LENGTH(kinds); i++)
        GV_PUSH(&session->summaries,
                kinds[i]->summary_size ? gv_zalloc(1, kinds[i]->summary_size) : NULL);
}

void gv_tracks_clear(struct gv_session *session)
{
    for (size_t i = 0; i < GV_MIN(session->summaries.count, GV_LENGTH(kinds)); i++) {
        if (session->summaries.items[i])
            kinds[i]->clear(session->summaries.items[i]);
        free(session->summaries.items[i]);
    }
    GV_RELEASE(&session->summaries);
    gv_timeline_clear(&session->timeline);
}

static void on_event(void *context, const struct gv_event *event)
{
    struct gv_session *session = context;
    for (size_t i = 0; i < GV_LENGTH(kinds); i++)
        if (kinds[i]->add)
            kinds[i]->add(session, session->summaries.items[i], event);
}

void gv_tracks_subscribe(struct gv_session *session)
{
    const uint32_t roles = ~(1U << GV_ROLE_SWITCH | 1U << GV_ROLE_WAKEUP);
    gv_timeline_subscribe(&session->timeline, &session->query);
    gv_query_subscribe(&session->query, &(struct gv_handlers){.event = on_event, .roles = roles},
                       session);
    for (size_t i = 0; i < GV_LENGTH(kinds); i++)
        gv_query_subscribe(&session->query, &(struct gv_handlers){.span = kinds[i]->add_span},
                           session->summaries.items[i]);
}

void gv_tracks_finish(struct gv_session *session)
{
    gv_timeline_finish(&session->timeline);
    for (size_t i = 0; i < GV_LENGTH(kinds); i++)
        if (kinds[i]->finish)
            kinds[i]->finish(session, session->summaries.items[i]);
}

void gv_tracks_write(const struct gv_session *session, struct gv_buffer *out)
{
    for (size_t i = 0; i < GV_LENGTH(kinds); i++)
        if (kinds[i]->summary_size)
            kinds[i]->write(session->summaries.items[i], out);
    gv_sketch_write(&session->timeline.whole, out);
}

bool gv_tracks_read(struct gv_session *session, struct gv_bytes bytes)
{
    gv_tracks_clear(session);
    gv_tracks_init(session);
    struct gv_cursor cursor = gv_cursor_over(bytes.data, bytes.size);
    for (size_t i = 0; i < GV_LENGTH(kinds); i++)
        if (kinds[i]->summary_size)
            kinds[i]->read(session, session->summaries.items[i], &cursor);
    gv_sketch_read(&session->timeline.whole, &cursor);
    if (!cursor.failed && !gv_cursor_left(&cursor))
        return true;
    gv_tracks_clear(session);
    gv_tracks_init(session);
    return false;
}

json_t *gv_tracks_list(struct gv_session *session)
{
    json_t *lists = json_object();
    for (size_t i = 0; i < GV_LENGTH(kinds); i++)
        if (kinds[i]->list)
            lists = gv_json_set(lists, kinds[i]->name,
                                kinds[i]->list(session, session->summaries.items[i], json_array()));
    return lists;
}

void gv_painting_name(struct gv_painting *painting, uint32_t index)
{
    const struct gv_tasks *tasks = &painting->session->model->tasks;
    GV_EXTEND(&painting->named, tasks->all.count);
    if (index >= tasks->all.count || painting->named.items[index])
        return;
    painting->named.items[index] = true;
    const struct gv_task *task = tasks->all.items[index];
    const struct gv_process *process = task->process;
    const struct gv_task *namer = gv_task_namer(task);
    painting->tasks = gv_json_append(
        painting->tasks, json_pack("[i,i,o,i,i,o,b]", (int)index, task->tid,
                                   gv_json_text(gv_task_comm(task, UINT64_MAX)),
                                   process ? (int)process->index : -1, process ? process->pid : -1,
                                   gv_json_text(gv_task_comm(namer, UINT64_MAX)), task->kernel));
}

static json_t *paint_track(struct gv_painting *painting, const char *track, struct gv_error *error)
{
    const char *colon = strchr(track, ':');
    uint64_t id;
    for (size_t i = 0; colon && i < GV_LENGTH(kinds); i++) {
        if (strncmp(track, kinds[i]->name, (size_t)(colon - track)) != 0 ||
            kinds[i]->name[colon - track])
            continue;
        if (gv_parse_number(colon + 1, 0, UINT32_MAX, &id, error) < 0)
            return NULL;
        return kinds[i]->paint(painting, painting->session->summaries.items[i], (uint32_t)id,
                               error);
    }
    gv_fail_usage(error, "there is no track '%s'", track);
    return NULL;
}

json_t *gv_tracks_paint(struct gv_session *session, json_t *request, struct gv_error *error)
{
    struct gv_painting painting = {session, .effort = {gv_now() + READING_TIME}};
    const json_t *wanted = json_object_get(request, "tracks");
    json_int_t width = json_integer_value(json_object_get(request, "width"));
    if (gv_session_range(session, request, &painting.window.from, &painting.window.to, error) < 0)
        return NULL;
    if (width < 1 || width > WIDEST || json_array_size(wanted) > MOST_TRACKS) {
        gv_fail_usage(error, "a picture has 1 to %d pixels, and at most %d tracks", WIDEST,
                      MOST_TRACKS);
        return NULL;
    }
    painting.window.width = (uint32_t)width;
    painting.tasks = json_array();
    json_t *tracks = json_object();
    for (size_t i = 0; tracks && i < json_array_size(wanted); i++) {
        const char *track = json_string_value(json_array_get(wanted, i)) ?: "";
        tracks = gv_json_set(tracks, track, paint_track(&painting, track, error));
    }
    GV_RELEASE(&painting.named);
    return json_pack("{s:o,s:o,s:o,s:o,s:b,s:I}", "tracks", tracks, "tasks", painting.tasks, "gaps",
                     gv_json_gaps_in(&painting, GV_NO_CPU), "cpu_gaps",
                     gv_json_gaps_in(&painting, GV_SOME_CPU), "rough", painting.effort.rough,
                     "horizon", (json_int_t)gv_session_offset(session, session->query.horizon));
}
