/* What the exporter answers at each path. */
#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>

#include "common/memory.h"
#include "common/units.h"
#include "tools/exporter/exporter.h"
#include "tools/exporter/profiler.h"
#include "tools/http/reply.h"

enum {
    USUAL_SECONDS = 30, /* as Go's own handler has it */
    MOST_SECONDS = 600,
};

struct query {
    struct gv_exporter *exporter;
    struct evhttp_request *request;
    struct evkeyvalq parameters;
    struct gv_exported *board; /* the one that it names, or NULL */
};

static void query_clear(struct query *query)
{
    evhttp_clear_headers(&query->parameters);
}

static const char *host_of(struct evhttp_request *request)
{
    return evhttp_find_header(evhttp_request_get_input_headers(request), "Host");
}

/* A route returns 0 if it has answered or will, and otherwise the status for its error. */
static int send_text(const struct query *query, const struct gv_buffer *text, const char *type)
{
    if (evbuffer_add(evhttp_request_get_output_buffer(query->request), text->data, text->size) < 0)
        gv_out_of_memory();
    gv_reply(query->request, HTTP_OK, type);
    return 0;
}

static int route_metrics(const struct query *query, struct gv_error *error)
{
    struct gv_series_table *tables[GV_MOST_BOARDS];
    size_t count = 0;
    GV_EACH (board, &query->exporter->boards)
        if (!query->board || query->board == board)
            tables[count++] = &board->follower.table;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    gv_series_write(&text, tables, count);
    return send_text(query, &text, "text/plain; version=0.0.4; charset=utf-8");
}

/* The targets are wherever the asker found us, which a listener on all addresses cannot know. */
static int route_discovery(const struct query *query, struct gv_error *error)
{
    const char *address = host_of(query->request) ?: query->exporter->address;
    json_t *groups = json_array();
    GV_EACH (exported, &query->exporter->boards) {
        const struct gv_board *board = exported->follower.board;
        json_t *labels =
            json_pack("{s:s,s:s}", "__param_board", board->name, "instance", board->name);
        GV_EACH (label, &board->labels)
            labels = gv_json_set(labels, label->name, gv_json_text(label->value));
        groups = gv_json_append(
            groups, json_pack("{s:[o],s:o}", "targets", gv_json_text(address), "labels", labels));
    }
    gv_reply_json(query->request, gv_must_exist(groups), error);
    return 0;
}

static int route_profile(const struct query *query, struct gv_error *error)
{
    struct gv_exporter *exporter = query->exporter;
    struct gv_exported *exported = query->board ?: exporter->boards.items;
    const struct gv_board *board = exported->follower.board;
    if (!query->board && exporter->boards.count > 1) {
        gv_fail(error, "a profile is of one board");
        gv_cure(error, "name it, as in ?board=%s&seconds=10", board->name);
        return HTTP_BADREQUEST;
    }
    const char *text = evhttp_find_header(&query->parameters, "seconds");
    uint64_t seconds = USUAL_SECONDS;
    if (text && gv_parse_number(text, 1, MOST_SECONDS, &seconds, error) < 0) {
        gv_context(error, "seconds");
        return HTTP_BADREQUEST;
    }
    if (board->one_link) {
        gv_fail(error, "the serial line to %s is busy with its metrics", board->name);
        gv_cure(error, "a profile needs a target over TCP or ssh");
        return HTTP_NOTIMPLEMENTED;
    }
    /* One at a time, so that the board has captures left for others. */
    if (exported->profiling) {
        gv_fail(error, "a profile of %s is being taken", board->name);
        gv_cure(error, "ask again when that has ended");
        return HTTP_SERVUNAVAIL;
    }
    if (!gv_series_is_up(&exported->follower.table)) {
        gv_fail(error, "the link to %s is down", board->name);
        gv_cure(error, "the exporter's log says why");
        return HTTP_SERVUNAVAIL;
    }
    return gv_profiler_start(&exporter->errands, board, seconds, query->request,
                             &exported->profiling, error) < 0
               ? HTTP_INTERNAL
               : 0;
}

static int route_index(const struct query *query, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    gv_buffer_printf(&text,
                     "gavial exporter " GV_VERSION "\n\n"
                     "/discovery                                  the boards, for http_sd_configs\n"
                     "/metrics?board=NAME                         without a name, of all\n"
                     "/debug/pprof/profile?board=NAME&seconds=N   for go tool pprof\n\n");
    GV_EACH (board, &query->exporter->boards)
        gv_buffer_printf(&text, "%-5s %s\n",
                         gv_series_is_up(&board->follower.table) ? "up" : "down",
                         board->follower.board->name);
    return send_text(query, &text, "text/plain; charset=utf-8");
}

static int find_board(struct query *query, struct gv_error *error)
{
    const char *name = evhttp_find_header(&query->parameters, "board");
    if (!name)
        return 0;
    GV_EACH (board, &query->exporter->boards) {
        if (!strcasecmp(board->follower.board->name, name)) {
            query->board = board;
            return 0;
        }
    }
    gv_fail(error, "no board called '%.64s' is listed", name);
    gv_cure(error, "add it to the boards file, and start the exporter again");
    return HTTP_NOTFOUND;
}

/* Other exporters take ?target=ADDRESS. Here all boards would pass for that one. */
static int read_parameters(struct query *query, struct gv_error *error)
{
    const char *text = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(query->request));
    bool fit = evhttp_parse_query_str(text ?: "", &query->parameters) == 0;
    for (const struct evkeyval *item = query->parameters.tqh_first; fit && item;
         item = item->next.tqe_next)
        fit = strcasecmp(item->key, "target") != 0;
    if (fit)
        return find_board(query, error);
    gv_fail(error, "the exporter does not understand these parameters");
    gv_cure(error, "choose one of the listed boards, with ?board=NAME");
    return HTTP_BADREQUEST;
}

static int route(struct query *query, struct gv_error *error)
{
    static const struct {
        const char *path;
        int (*answer)(const struct query *query, struct gv_error *error);
    } routes[] = {
        {"/", route_index},
        {"/metrics", route_metrics},
        {"/discovery", route_discovery},
        {"/debug/pprof/profile", route_profile},
    };
    /* Else a site in a browser here could read it all, under a name that it points at us. */
    const char *host = host_of(query->request);
    if (query->exporter->on_loopback && host && !gv_host_is_loopback(host)) {
        gv_fail(error, "the exporter listens on loopback, and answers to no other name");
        gv_cure(error, "ask for localhost or %s, or change --listen", query->exporter->address);
        return GV_HTTP_REFUSED;
    }
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(query->request));
    for (size_t i = 0; path && i < GV_LENGTH(routes); i++)
        if (!strcmp(path, routes[i].path))
            return read_parameters(query, error) ?: routes[i].answer(query, error);
    gv_fail(error, "there is no such page");
    gv_cure(error, "there are /metrics, /discovery and /debug/pprof/profile");
    return HTTP_NOTFOUND;
}

void gv_exporter_route(struct evhttp_request *request, void *exporter)
{
    GV_SCOPED(query_clear) struct query query = {exporter, request};
    struct gv_error error;
    int status = route(&query, &error);
    if (status)
        gv_reply_problem(request, status, &error);
}
