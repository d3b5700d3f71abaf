#include "tools/ui/session.h"

#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/memory.h"
#include "tools/formats/firing_format.h"
#include "tools/import/epoch_reader.h"
#include "tools/ui/inquiry.h"
#include "tools/ui/recent.h"
#include "tools/ui/tracks/cached.h"
#include "tools/ui/tracks/track.h"
#include "tools/views/ledger_output.h"

static int open_file(struct gv_session *session, struct gv_error *error)
{
    session->path = gv_strdup(session->name);
    session->fd = open(session->name, O_RDONLY | O_CLOEXEC);
    return session->fd < 0 ? gv_fail_errno(error, errno, "cannot open %s", session->name) : 0;
}

/* Without a `path`, the feed writes a temporary file. */
static int start_feed(struct gv_session *session, const struct gv_session_setup *setup,
                      struct gv_errands *errands, const char *path, struct gv_error *error)
{
    struct gv_feed_setup feed = {
        .source = &setup->source, .path = path, .limit = setup->limit, .places = setup->places};
    session->feed = gv_feed_start(errands, &feed, &session->feed_result, &session->fd, error);
    return session->feed ? 0 : -1;
}

static int open_feed(struct gv_session *session, const struct gv_session_setup *setup,
                     struct gv_errands *errands, struct gv_error *error)
{
    session->path = setup->output ? gv_strdup(setup->output) : gv_recent_new_path(session->name);
    if (!session->path)
        return gv_fail_errno(error, errno, "cannot make a place for the capture");
    session->fed = true;
    /* A saved snapshot stays on its board, so a look at it needs no place among the recent ones. */
    const char *snapshot = setup->source.snapshot;
    session->temporary = !setup->output && snapshot && strcasecmp(snapshot, "now") != 0;
    return start_feed(session, setup, errands, session->temporary ? NULL : session->path, error);
}

/* A format that cannot be sought in is turned into a capture, for the timeline. */
static int open_foreign(struct gv_session *session, const struct gv_session_setup *setup,
                        struct gv_errands *errands, struct gv_error *error)
{
    session->original = open(session->name, O_RDONLY | O_CLOEXEC);
    if (session->original < 0)
        return gv_fail_errno(error, errno, "cannot open %s", session->name);
    session->path = gv_strdup(session->name);
    return start_feed(session, setup, errands, NULL, error);
}

static int set_up(struct gv_session *session, const struct gv_session_setup *setup,
                  struct gv_errands *errands, struct gv_error *error)
{
    const char *name = setup->source.name;
    *session = (struct gv_session){
        .name = gv_strdup(name),
        .fd = -1,
        .original = -1,
        .from_board = gv_source_is_target(name),
        .snapshot = setup->source.snapshot,
        .errands = errands,
        .budget = setup->budget,
        .places = setup->places,
    };
    struct stat status;
    bool piped = !strcmp(name, "-") ? !isatty(STDIN_FILENO)
                                    : stat(name, &status) == 0 && S_ISFIFO(status.st_mode);
    if (!session->from_board && setup->source.options)
        gv_span_options_copy(&session->spans, &setup->source.options->spans);
    if (session->from_board || piped)
        return open_feed(session, setup, errands, error);
    /* It refuses what is no capture in the words that every command uses. */
    GV_AUTO(gv_source_free) struct gv_source *source = gv_source_new(&setup->source, error);
    if (!source)
        return -1;
    return !source->importer->can_scan ? open_foreign(session, setup, errands, error)
                                       : open_file(session, error);
}

struct gv_session *gv_session_new(const struct gv_session_setup *setup, struct gv_errands *errands,
                                  struct gv_error *error)
{
    GV_AUTO(gv_session_free) struct gv_session *session = GV_NEW(struct gv_session);
    return set_up(session, setup, errands, error) < 0 ? NULL : GV_TAKE(session);
}

struct gv_session *gv_session_twin(const struct gv_session *session, struct gv_error *error)
{
    GV_AUTO(gv_session_free) struct gv_session *twin = GV_NEW(struct gv_session);
    *twin = (struct gv_session){
        .name = gv_strdup(session->name),
        .fd = fcntl(session->fd, F_DUPFD_CLOEXEC, 3),
        .original = session->original < 0 ? -1 : fcntl(session->original, F_DUPFD_CLOEXEC, 3),
        .is_twin = true,
        .places = session->places};
    gv_span_options_copy(&twin->spans, &session->spans);
    if (twin->fd >= 0 && (twin->original < 0) == (session->original < 0))
        return GV_TAKE(twin);
    gv_fail_errno(error, errno, "cannot read %s", session->name);
    return NULL;
}

static void forget_names(struct gv_session *session)
{
    GV_EACH (inquiry, &session->inquiries)
        gv_inquiry_free(*inquiry);
    GV_RELEASE(&session->inquiries);
    gv_naming_clear(&session->naming);
    session->naming = (struct gv_naming){0};
}

void gv_session_free(struct gv_session *session)
{
    if (!session)
        return;
    if (session->feed && !session->feed_result.ended)
        gv_errand_abandon(session->feed);
    forget_names(session);
    gv_tracks_clear(session);
    gv_query_clear(&session->query);
    gv_source_free(session->source);
    gv_span_options_clear(&session->spans);
    gv_close(&session->fd);
    gv_close(&session->original);
    free(session->path);
    free(session->name);
    free(session);
}

void gv_session_stop(struct gv_session *session)
{
    session->stopping = session->feed && !session->feed_result.ended;
    if (session->stopping)
        gv_errand_stop(session->feed);
}

/* Returns 0 while a growing file does not yet have its opening. */
static int open_source(struct gv_session *session, bool growing, struct gv_error *error)
{
    session->source = gv_source_of_fd(session->fd, session->name, &session->spans, error);
    if (!session->source)
        return growing ? 0 : -1;
    session->model = &session->source->model;
    if (growing)
        session->source->threads = gv_epoch_reader_threads();
    return 1;
}

static void begin_query(struct gv_session *session)
{
    gv_query_init(&session->query, session->source, &gv_everything);
    session->query.most_per_step = GV_EVENTS_PER_STEP;
    session->open = true;
    if (session->is_twin)
        return;
    gv_tracks_init(session);
    session->summarises = !session->model->finished || !gv_tracks_load(session);
    if (session->summarises)
        gv_tracks_subscribe(session);
}

/* Returns 1 if the round has more to read. `scan_end` is as in a source. */
static int read_round(struct gv_session *session, bool growing, uint64_t scan_end,
                      uint64_t deadline, struct gv_error *error)
{
    int more = session->source ? 1 : open_source(session, growing, error);
    if (more <= 0)
        return more;
    if (session->stage != GV_SESSION_QUERIES) {
        session->stage = GV_SESSION_SCANS;
        session->source->import.growing = growing;
        session->source->scan_end = scan_end;
        more = gv_source_scan(session->source, deadline, error);
        if (more || !session->model->epochs.count)
            return more;
        if (!session->open)
            begin_query(session);
    }
    do {
        more = gv_query_step(&session->query, -1, error);
    } while (more > 0 && !session->query.starved && gv_now() < deadline);
    more = more > 0 && session->query.starved ? 0 : more;
    session->stage = more ? GV_SESSION_QUERIES : GV_SESSION_CAUGHT_UP;
    return more;
}

uint64_t gv_session_round(const struct gv_session *session)
{
    if (session->ended)
        return UINT64_MAX;
    return session->stage == GV_SESSION_CAUGHT_UP ? session->model->size : 0;
}

bool gv_session_repeat(struct gv_session *twin, uint64_t round, uint64_t deadline)
{
    bool last = round == UINT64_MAX;
    int more = twin->failed ? -1 : read_round(twin, !last, round, deadline, &twin->error);
    twin->failed = more < 0;
    /* Binaries that were missing may have been fetched by now. */
    if (last)
        forget_names(twin);
    return more > 0;
}

static int conclude(struct gv_session *session, struct gv_error *error)
{
    if (session->summarises && session->query.done) {
        gv_tracks_finish(session);
        gv_tracks_store(session);
    }
    if (*session->feed_result.moved_to) {
        free(session->path);
        session->path = gv_strdup(session->feed_result.moved_to);
    }
    if (session->feed_result.failed) {
        *error = session->feed_result.error;
        return -1;
    }
    if (session->open || session->failed)
        return session->failed ? -1 : 0;
    gv_fail(error, "%s is cut short within its opening frames, and holds no event", session->name);
    return gv_cure(error, "record it again");
}

bool gv_session_step(struct gv_session *session, uint64_t deadline)
{
    if (session->feed_result.ended)
        session->feed = NULL;
    if (session->ended)
        return false;
    /* The file may have grown since a round began in an earlier step. */
    bool stale = session->stage == GV_SESSION_QUERIES;
    int more = read_round(session, session->feed, 0, deadline, &session->error);
    if (!more && stale && !session->query.done)
        return true;
    session->failed = more < 0;
    session->ended = session->failed || (!more && !session->feed);
    if (session->ended && session->feed)
        gv_session_stop(session);
    else if (session->ended)
        session->failed = conclude(session, &session->error) < 0;
    return more > 0;
}

int gv_session_range(const struct gv_session *session, const json_t *request, uint64_t *from,
                     uint64_t *to, struct gv_error *error)
{
    const double longest = 0x1p62;
    double first = json_number_value(json_object_get(request, "from"));
    double last = json_number_value(json_object_get(request, "to"));
    *from = session->model->start_time + (first > 0 && first < longest ? (uint64_t)first : 0);
    *to = session->model->start_time + (last > 0 && last < longest ? (uint64_t)last : 0);
    return *from < *to ? 0 : gv_fail_usage(error, "`from` is not before `to`");
}

/* A file that is loading has its whole length from the start, and its picture fills in. */
static uint64_t end_of(const struct gv_session *session)
{
    return session->model->finished && !session->failed ? session->model->end_time
                                                        : session->query.horizon;
}

int gv_session_select(const struct gv_session *session, const json_t *request,
                      struct gv_selection *selection, struct gv_error *error)
{
    static const char *const names[] = {"cpu", "pid"};
    const struct gv_option_group groups[] = {gv_selection_group(selection), {0}};
    for (size_t i = 0; i < GV_LENGTH(names); i++) {
        const char *value = gv_json_text_at(request, names[i]);
        if (*value && gv_args_set(groups, names[i], value, error) < 0)
            return -1;
    }
    if (gv_session_range(session, request, &selection->from, &selection->to, error) < 0)
        return -1;
    /* A range that reaches an end of the capture is like one without --from or --to. */
    if (selection->from == session->model->start_time)
        selection->from = 0;
    if (selection->to >= end_of(session))
        selection->to = session->model->finished ? UINT64_MAX : session->query.horizon;
    return 0;
}

struct gv_naming *gv_session_naming(struct gv_session *session, struct gv_error *error)
{
    if (session->naming.symbols)
        return &session->naming;
    gv_naming_borrow(&session->naming, session->places);
    return gv_naming_bind(&session->naming, session->model, error) < 0 ? NULL : &session->naming;
}

static const char *phase(const struct gv_session *session)
{
    if (session->ended)
        return session->open ? "ended" : "failed";
    if (!session->feed || !session->fed || session->snapshot)
        return "loading";
    return session->stopping || (session->model && session->model->end) ? "stopping"
           : session->open                                              ? "live"
                                                                        : "connecting";
}

static json_t *warnings(const struct gv_session *session)
{
    GV_SCOPED(gv_ledger_view_clear) struct gv_ledger_view ledger;
    GV_SCOPED(gv_warnings_clear) struct gv_warnings all = {0};
    gv_ledger_view_of_source(&ledger, session->source, &gv_everything);
    gv_warn_of_opening(&all, session->model);
    gv_warn_of_capture(&all, session->source, &ledger);
    return gv_json_warnings(&all);
}

static uint64_t size_of(const struct gv_session *session)
{
    struct stat status;
    return session->original >= 0 && fstat(session->original, &status) == 0
               ? (uint64_t)status.st_size
               : session->model->size;
}

static json_t *describe_capture(struct gv_session *session)
{
    const struct gv_model *model = session->model;
    json_t *events = json_array(), *stacked = json_array();
    GV_EACH (type, &model->types) {
        events = gv_json_append(events, gv_json_text(type->name));
        if (gv_event_type_has_stacks(type) && type->role != GV_ROLE_TIMER)
            stacked = gv_json_append(stacked, gv_json_text(type->name));
    }
    uint64_t lost = 0;
    GV_EACH (cpu, &model->cpus) {
        uint64_t missed = 0;
        GV_EACH (account, &cpu->accounts)
            missed += account->lost + account->dropped;
        lost += GV_MAX(missed, cpu->ring_lost);
    }
    return json_pack(
        "{s:o,s:o,s:o,s:o,s:o,s:I,s:b,s:o,s:o,s:o,s:o,s:o,s:o}", "cause",
        gv_json_firing(gv_model_cause(model)), "hostname", gv_json_text(model->summary->hostname),
        "machine", gv_json_text(model->summary->machine), "kernel",
        gv_json_text(model->summary->kernel), "start", gv_json_u64(model->start_time), "duration",
        (json_int_t)gv_session_offset(session, end_of(session)), "has_counters",
        model->attrs->n_counters > 0, "size", gv_json_u64(size_of(session)), "lost",
        gv_json_u64(lost), "stacked", stacked, "events", events, "warnings", warnings(session),
        "tracks", gv_tracks_list(session));
}

json_t *gv_session_describe(struct gv_session *session)
{
    struct gv_link_state link = session->feed && !session->feed_result.ended
                                    ? gv_feed_link(session->feed)
                                    : (struct gv_link_state){0};
    return json_pack(
        "{s:b,s:b,s:i,s:s,s:o,s:o,s:b,s:b,s:f,s:o,s:o}", "full", session->feed_result.full,
        "link_lost", link.lost, "resumes", (int)link.resumes, "phase", phase(session), "source",
        gv_json_text(session->name), "path", gv_json_text(session->path), "temporary",
        session->temporary, "from_board", session->from_board, "progress",
        session->open ? gv_query_progress(&session->query) : 0.0, "error",
        session->failed ? gv_json_problem(session->error.cause, session->error.cure) : json_null(),
        "capture", session->open ? describe_capture(session) : json_null());
}
