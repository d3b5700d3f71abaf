#include "tools/ui/app.h"

#include <event2/event.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "common/memory.h"
#include "tools/ui/api.h"
#include "tools/ui/places.h"
#include "tools/ui/recent.h"

/* Requests wait for at most this long while a capture is read. */
#define READING_TURN (10 * GV_MILLISECOND)
/* While it is behind, the page is told this seldom, so that its drawing does not slow the load. */
#define PROGRESS_INTERVAL (250 * GV_MILLISECOND)
/* Lets go of the requests of pages that were closed. */
#define HEARTBEAT (20 * GV_SECOND)

static void send_state(struct gv_app *app, struct evhttp_request *request)
{
    json_t *state =
        app->session ? gv_session_describe(app->session) : json_pack("{s:s}", "phase", "none");
    gv_reply_json(request,
                  gv_json_merge(state, json_pack("{s:o,s:o}", "version", gv_json_u64(app->version),
                                                 "session", gv_json_u64(app->sessions))),
                  &(struct gv_error){0});
}

void gv_app_send_state(struct gv_app *app, struct evhttp_request *request, uint64_t seen)
{
    if (seen == app->version)
        GV_PUSH(&app->waiting, request);
    else
        send_state(app, request);
}

static void release_waiting(struct gv_app *app)
{
    while (app->waiting.count)
        send_state(app, app->waiting.items[--app->waiting.count]);
}

void gv_app_changed(struct gv_app *app)
{
    app->version++;
    app->last_told = gv_now();
    release_waiting(app);
}

static void on_heartbeat(evutil_socket_t fd, short what, void *app)
{
    release_waiting(app);
}

static void on_reading(evutil_socket_t fd, short what, void *context)
{
    struct gv_app *app = context;
    struct gv_session *session = app->session;
    if (!session || session->ended)
        return;
    bool more = gv_session_step(session, gv_now() + READING_TURN);
    gv_analyst_follow(app->analyst, session);
    if (more)
        evtimer_add(app->reading, &(struct timeval){0});
    if (app->board_options && session->open) {
        gv_places_remember(session->name, app->board_options);
        json_decref(GV_TAKE(app->board_options));
    }
    if (app->to_delete && session->open) {
        gv_recent_delete(app->to_delete);
        json_decref(GV_TAKE(app->to_delete));
    }
    if (!more || gv_session_round(session) || gv_now() - app->last_told > PROGRESS_INTERVAL)
        gv_app_changed(app);
}

static void on_news(evutil_socket_t fd, short what, void *context)
{
    struct gv_app *app = context;
    eventfd_t count;
    eventfd_read(fd, &count);
    gv_errands_reap(&app->errands);
    evtimer_add(app->reading, &(struct timeval){0});
}

int gv_app_init(struct gv_app *app, const struct gv_app_settings *settings, struct gv_error *error)
{
    *app = (struct gv_app){
        .settings = *settings,
        .base = event_base_new(),
        .errands = {eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)},
        .version = 1,
    };
    if (!app->base || app->errands.news_fd < 0)
        return gv_fail_errno(error, errno, "cannot make an event loop");
    app->news = gv_must_exist(
        event_new(app->base, app->errands.news_fd, EV_READ | EV_PERSIST, on_news, app));
    app->reading = gv_must_exist(evtimer_new(app->base, on_reading, app));
    app->heartbeat = gv_must_exist(event_new(app->base, -1, EV_PERSIST, on_heartbeat, app));
    struct timeval beat = gv_timeval(HEARTBEAT);
    if (event_add(app->news, NULL) < 0 || event_add(app->heartbeat, &beat) < 0)
        return gv_fail_errno(error, errno, "cannot make an event loop");
    return gv_server_init(&app->server, app->base, settings->port, gv_api_route, app, error);
}

void gv_app_clear(struct gv_app *app)
{
    gv_analyst_abandon(GV_TAKE(app->analyst));
    gv_session_free(GV_TAKE(app->session));
    json_decref(app->board_options);
    json_decref(app->to_delete);
    gv_errands_clear(&app->errands);
    release_waiting(app);
    GV_RELEASE(&app->waiting);
    gv_server_clear(&app->server);
    struct event *events[] = {app->news, app->reading, app->heartbeat};
    for (size_t i = 0; i < GV_LENGTH(events); i++)
        if (events[i])
            event_free(events[i]);
    if (app->base)
        event_base_free(app->base);
    gv_close(&app->errands.news_fd);
}

static json_t *list_options(const Gv__StartRequest *given)
{
    json_t *list = json_array();
    for (size_t i = 0; i < given->n_options; i++)
        list = gv_json_append(
            list, json_pack("[s,s]", given->options[i]->name, given->options[i]->value));
    return list;
}

int gv_app_open(struct gv_app *app, const struct gv_source_setup *source, const char *output,
                struct gv_error *error)
{
    struct gv_session *session = NULL;
    struct gv_analyst *analyst = NULL;
    if (source) {
        struct gv_session_setup setup = {.source = *source,
                                         .output = output,
                                         .limit = app->settings.max_size,
                                         .budget = (size_t)GV_MIN(app->settings.memory, SIZE_MAX),
                                         .places = app->settings.places};
        session = gv_session_new(&setup, &app->errands, error);
        analyst = session ? gv_analyst_new(session, app->base, error) : NULL;
        if (!analyst) {
            gv_session_free(session);
            return -1;
        }
    }
    gv_analyst_abandon(app->analyst);
    gv_session_free(app->session);
    json_decref(app->board_options);
    json_decref(GV_TAKE(app->to_delete));
    app->session = session;
    app->analyst = analyst;
    app->board_options = session && session->from_board && !session->snapshot
                             ? list_options(&source->options->given)
                             : NULL;
    app->sessions++;
    evtimer_add(app->reading, &(struct timeval){0});
    gv_app_changed(app);
    return 0;
}

static void on_quit(evutil_socket_t fd, short what, void *base)
{
    event_base_loopbreak(base);
}

int gv_app_run(struct gv_app *app, int quit_fd, struct gv_error *error)
{
    if (event_base_once(app->base, quit_fd, EV_READ, on_quit, app->base, NULL) < 0 ||
        event_base_dispatch(app->base) < 0)
        return gv_fail_errno(error, errno, "the event loop failed");
    return 0;
}
