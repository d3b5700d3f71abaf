#include "tools/ui/api.h"

#include <event2/buffer.h>

#include "tools/client/keyring.h"
#include "tools/ui/app.h"
#include "tools/ui/download.h"
#include "tools/ui/places.h"
#include "tools/ui/probe.h"
#include "tools/ui/recent.h"
#include "tools/ui/tracks/track.h"
#include "tools/web/pages.h"

static json_t *open_source(struct gv_app *app, json_t *request, struct gv_error *error)
{
    GV_SCOPED(gv_options_clear) struct gv_options options;
    gv_options_init(&options);
    if (gv_options_from_json(&options, request, error) < 0)
        return NULL;
    struct gv_source_setup source = {
        .name = gv_json_text_at(request, "source"),
        .options = &options,
        .join = (uint32_t)json_integer_value(json_object_get(request, "join")),
        .wake_fd = -1,
        .snapshot = json_string_value(json_object_get(request, "snapshot")),
    };
    GV_AUTO(json_decref) json_t *to_delete = gv_recent_choose(json_object_get(request, "delete"));
    if (gv_app_open(app, *source.name ? &source : NULL, NULL, error) < 0)
        return NULL;
    app->to_delete = GV_TAKE(to_delete);
    return json_object();
}

static json_t *stop(struct gv_app *app, json_t *request, struct gv_error *error)
{
    if (app->session)
        gv_session_stop(app->session);
    gv_app_changed(app);
    return json_object();
}

static json_t *places(struct gv_app *app, json_t *request, struct gv_error *error)
{
    if (*gv_json_text_at(request, "forget"))
        gv_places_remember(gv_json_text_at(request, "forget"), NULL);
    return json_pack("{s:o,s:o}", "boards", gv_places_boards(), "recent", gv_recent_list());
}

static json_t *keep_key(struct gv_app *app, json_t *request, struct gv_error *error)
{
    const char *text = gv_json_text_at(request, "key");
    struct gv_board_name name;
    GV_SCOPED(gv_key_clear) struct gv_key key = {0};
    if (gv_keyring_overridden()) {
        gv_fail_usage(error, "GAVIAL_KEY_FILE names the key of every board");
        gv_cure(error, "put this key in that file, or start gavial ui without the variable");
        return NULL;
    }
    if (gv_keyring_name(&name, gv_json_text_at(request, "target"), error) < 0 ||
        gv_key_parse(&key, (struct gv_bytes){(const uint8_t *)text, strlen(text)}, error) < 0 ||
        gv_keyring_add(&name, &key, error) < 0)
        return NULL;
    return json_object();
}

static json_t *browse(struct gv_app *app, json_t *request, struct gv_error *error)
{
    return gv_places_browse(gv_json_text_at(request, "path"), error);
}

static json_t *formats(struct gv_app *app, json_t *request, struct gv_error *error)
{
    return gv_download_formats();
}

/* By index, so that the page can find the tracks of a thread that a view names by id and birth. */
static json_t *list_tasks(struct gv_session *session, json_t *request, struct gv_error *error)
{
    json_t *list = json_array();
    GV_EACH (item, &session->model->tasks.all) {
        const struct gv_task *task = *item;
        list = gv_json_append(list, json_pack("[i,o,i,b,b]", task->tid, gv_json_u64(task->birth),
                                              task->process ? (int)task->process->index : -1,
                                              task->kernel, task->outside));
    }
    return list;
}

static const struct call {
    const char *path;
    /* One of these. */
    json_t *(*of_app)(struct gv_app *app, json_t *request, struct gv_error *error);
    json_t *(*of_capture)(struct gv_session *session, json_t *request, struct gv_error *error);
} calls[] = {
    {"open", open_source},
    {"stop", stop},
    {"places", places},
    {"key", keep_key},
    {"browse", browse},
    {"formats", formats},
    {"tracks", .of_capture = gv_tracks_paint},
    {"processes", .of_capture = gv_tracks_find_processes},
    {"tasks", .of_capture = list_tasks},
};

static struct gv_session *capture_of(struct gv_app *app, struct gv_error *error)
{
    if (app->session && app->session->open)
        return app->session;
    gv_fail_usage(error, "no capture is open");
    return NULL;
}

static json_t *answer(struct gv_app *app, const char *path, json_t *body, struct gv_error *error)
{
    for (const struct call *call = calls; call < calls + GV_LENGTH(calls); call++) {
        if (strcmp(call->path, path) != 0)
            continue;
        if (call->of_app)
            return call->of_app(app, body, error);
        return capture_of(app, error) ? call->of_capture(app->session, body, error) : NULL;
    }
    gv_fail_usage(error, "there is no such request");
    return NULL;
}

/* These return 0 if they have answered, or will. */
static int post(struct gv_app *app, struct evhttp_request *request, const char *path,
                struct gv_error *error)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    GV_AUTO(json_decref)
    json_t *body =
        json_loadb((char *)evbuffer_pullup(input, -1), evbuffer_get_length(input), 0, NULL);
    if (!json_is_object(body))
        return gv_fail_usage(error, "the request is not a JSON object");
    if (!strcmp(path, "probe"))
        return gv_probe_start(&app->errands, body, request, error);
    if (!strcmp(path, "export"))
        return capture_of(app, error)
                   ? gv_download_start(&app->errands, app->session, body, request, error)
                   : -1;
    if (!strcmp(path, "view")) {
        if (!capture_of(app, error))
            return -1;
        gv_analyst_ask(app->analyst, body, request);
        return 0;
    }
    if (!strcmp(path, "state"))
        gv_app_send_state(app, request,
                          (uint64_t)json_integer_value(json_object_get(body, "seen")));
    else if (!strcmp(path, "browse") || !strcmp(path, "places"))
        gv_reply_exact_json(request, answer(app, path, body, error), error);
    else
        gv_reply_json(request, answer(app, path, body, error), error);
    return 0;
}

static int get(struct gv_app *app, struct evhttp_request *request, const char *path,
               struct gv_error *error)
{
    if (!*path) {
        evbuffer_add_reference(evhttp_request_get_output_buffer(request), gv_ui_page,
                               strlen(gv_ui_page), NULL, NULL);
        gv_reply(request, HTTP_OK, "text/html; charset=utf-8");
        return 0;
    }
    if (strcmp(path, "capture") != 0)
        return gv_fail_usage(error, "there is no such page");
    const struct gv_session *session = capture_of(app, error);
    return session ? gv_reply_file(request, session->fd, session->model->size,
                                   basename(session->path), error)
                   : -1;
}

void gv_api_route(void *app, struct evhttp_request *request, const char *path)
{
    struct gv_error error = {0};
    bool posted = evhttp_request_get_command(request) == EVHTTP_REQ_POST;
    if ((posted ? post : get)(app, request, path, &error) < 0)
        gv_reply_json(request, NULL, &error);
}
