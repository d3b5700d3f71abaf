#include "tools/ui/session.h"

#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"
#include "tools/analysis/ledger.h"
#include "tools/formats/firing_format.h"
#include "tools/ui/panels/panel.h"
#include "tools/ui/recent.h"
#include "tools/ui/tracks/track.h"

static int open_file(struct gv_session *session, struct gv_error *error)
{
    session->path = strdup(session->name);
    session->fd = open(session->name, O_RDONLY | O_CLOEXEC);
    if (session->fd < 0)
        return gv_fail_errno(error, errno, "cannot open %s", session->name);
    return session->path ? 0 : gv_fail_memory(error);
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
    session->path = setup->output ? strdup(setup->output) : gv_recent_new_path(session->name);
    if (!session->path)
        return gv_fail_errno(error, errno, "cannot make a place for the capture");
    session->fed = true;
    /* A saved snapshot stays on its board, so a look at it needs no place among the recent ones. */
    const char *snapshot = setup->source.snapshot;
    session->temporary = !setup->output && snapshot && strcasecmp(snapshot, "now") != 0;
    return start_feed(session, setup, errands, session->temporary ? NULL : session->path, error);
}

/* A perf.data cannot be sought in, so it is turned into a capture. */
static int open_perf_data(struct gv_session *session, const struct gv_session_setup *setup,
                          struct gv_errands *errands, struct gv_error *error)
{
    session->path = strdup(session->name);
    return session->path ? start_feed(session, setup, errands, NULL, error) : gv_fail_memory(error);
}

static int set_up(struct gv_session *session, const struct gv_session_setup *setup,
                  struct gv_errands *errands, struct gv_error *error)
{
    const char *name = setup->source.name;
    *session = (struct gv_session){
        .name = strdup(name),
        .fd = -1,
        .from_board = gv_source_is_target(name),
        .snapshot = setup->source.snapshot,
        .loader = {&session->model, &session->merge},
        .resolver = {&session->model},
        .budget = setup->budget,
        .places = setup->places,
    };
    if (!session->name)
        return gv_fail_memory(error);
    struct stat status;
    bool piped = !strcmp(name, "-") ? !isatty(STDIN_FILENO)
                                    : stat(name, &status) == 0 && S_ISFIFO(status.st_mode);
    if (session->from_board || piped)
        return open_feed(session, setup, errands, error);
    /* It refuses what is no capture in the words that every command uses. */
    GV_AUTO(gv_source_free) struct gv_source *source = gv_source_new(&setup->source, error);
    if (!source)
        return -1;
    return source->perf ? open_perf_data(session, setup, errands, error)
                        : open_file(session, error);
}

struct gv_session *gv_session_new(const struct gv_session_setup *setup, struct gv_errands *errands,
                                  struct gv_error *error)
{
    GV_AUTO(gv_session_free) struct gv_session *session = malloc(sizeof(*session));
    if ((session ? set_up(session, setup, errands, error) : gv_fail_memory(error)) < 0)
        return NULL;
    return GV_TAKE(session);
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
    gv_timeline_clear(&session->timeline);
    gv_resolver_clear(&session->resolver);
    gv_loader_clear(&session->loader);
    gv_merge_clear(&session->merge);
    gv_model_clear(&session->model);
    gv_reader_clear(&session->reader);
    gv_close(&session->fd);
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

static bool take_events(struct gv_session *session)
{
    if (!session->open && session->model.epochs.count) {
        if (!gv_timeline_init(&session->timeline, &session->model, session->fd, session->budget) ||
            !gv_tracks_start(session))
            return false;
        session->open = true;
    }
    struct gv_event event;
    for (const struct gv_sample *sample;
         session->open && (sample = gv_merge_next(&session->merge));)
        if (!gv_resolve(&session->resolver, sample, &event) ||
            !gv_timeline_add(&session->timeline, &event) ||
            (!event.is_switch && !gv_tracks_add(session, &event)))
            return false;
    return true;
}

static int take_frame(struct gv_session *session, const struct gv_frame *frame,
                      struct gv_error *error)
{
    struct gv_reader *reader = &session->reader;
    bool opening = !session->model.attrs;
    if (gv_loader_frame(&session->loader, frame, reader->offset - frame->whole.size, error) < 0)
        return -1;
    if (opening && session->model.attrs && !session->feed)
        gv_loader_read_ahead(&session->loader, session->fd, session->position, reader,
                             GV_WORTH_READING_AHEAD);
    return take_events(session) ? 1 : gv_fail_memory(error);
}

/* Returns 0 if the file holds no more for now. */
static int read_frame(struct gv_session *session, struct gv_error *error)
{
    struct gv_frame frame;
    struct gv_reader *reader = &session->reader;
    switch (gv_reader_next(reader, &frame, error)) {
    case GV_READ_MORE:
        return gv_reader_pread(reader, session->fd, &session->position, UINT64_MAX, error);
    case GV_READ_DAMAGE:
        return gv_loader_damage(&session->loader, reader->offset, error) < 0 ? -1 : 1;
    case GV_READ_FRAME:
        return take_frame(session, &frame, error);
    default:
        return -1;
    }
}

static int conclude(struct gv_session *session, struct gv_error *error)
{
    session->ended = session->timeline.ended = true;
    gv_loader_finish(&session->loader);
    /* Binaries that were missing may have been fetched by now. */
    forget_names(session);
    if (*session->feed_result.moved_to) {
        char *moved = strdup(session->feed_result.moved_to);
        if (!moved)
            return gv_fail_memory(error);
        free(session->path);
        session->path = moved;
    }
    if (!take_events(session))
        return gv_fail_memory(error);
    if (session->feed_result.failed) {
        *error = session->feed_result.error;
        return -1;
    }
    if (session->open)
        return 0;
    gv_fail(error, "%s is cut short within its opening frames, and holds no event", session->name);
    return gv_cure(error, "record it again");
}

bool gv_session_step(struct gv_session *session, uint64_t deadline)
{
    if (session->feed_result.ended)
        session->feed = NULL;
    if (session->ended)
        return false;
    int more = 0;
    while (!session->model.end && (more = read_frame(session, &session->error)) > 0 &&
           gv_now() < deadline)
        continue;
    if (more < 0) {
        gv_context(&session->error, "%s", session->name);
        session->ended = session->failed = true;
        gv_session_stop(session);
    } else if (!session->feed && (session->model.end || !more)) {
        session->failed = conclude(session, &session->error) < 0;
    }
    if (session->open && !gv_timeline_reach(&session->timeline, GV_MIN(session->merge.released,
                                                                       session->model.end_time))) {
        gv_fail_memory(&session->error);
        session->ended = session->failed = true;
    }
    return more > 0 && !session->ended && !session->model.end;
}

int gv_session_range(const struct gv_session *session, const json_t *request, uint64_t *from,
                     uint64_t *to, struct gv_error *error)
{
    const double longest = 0x1p62;
    double first = json_number_value(json_object_get(request, "from"));
    double last = json_number_value(json_object_get(request, "to"));
    *from = session->model.start_time + (first > 0 && first < longest ? (uint64_t)first : 0);
    *to = session->model.start_time + (last > 0 && last < longest ? (uint64_t)last : 0);
    return *from < *to ? 0 : gv_fail_usage(error, "`from` is not before `to`");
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
    if (selection->from == session->model.start_time)
        selection->from = 0;
    if (selection->to >= session->timeline.horizon)
        selection->to = session->timeline.ended ? UINT64_MAX : session->timeline.horizon;
    return 0;
}

struct gv_naming *gv_session_naming(struct gv_session *session, struct gv_error *error)
{
    if (session->naming.symbols ||
        (gv_naming_borrow(&session->naming, session->places, error) == 0 &&
         gv_naming_bind(&session->naming, &session->model, error) == 0))
        return &session->naming;
    return NULL;
}

static const char *phase(const struct gv_session *session)
{
    if (session->ended)
        return session->open ? "ended" : "failed";
    if (!session->feed || !session->fed || session->snapshot)
        return "loading";
    return session->stopping || session->model.end ? "stopping"
           : session->open                         ? "live"
                                                   : "connecting";
}

static json_t *add_warning(json_t *list, const char *cause, const char *cure)
{
    return gv_json_append(list, gv_json_problem(cause, cure));
}

static json_t *warnings(const struct gv_session *session)
{
    const struct gv_model *model = &session->model;
    json_t *list = json_array();
    for (size_t i = 0; i < model->attrs->n_notes; i++)
        list = add_warning(list, model->attrs->notes[i]->cause, model->attrs->notes[i]->cure);
    if (model->end && model->end->problem)
        list = add_warning(list, model->end->problem->cause, model->end->problem->cure);
    if (*session->loader.first_damage.cause)
        list = add_warning(list, "the capture is damaged", "what could not be read is a gap");
    if (session->ended && !session->failed && !model->end)
        list = add_warning(list, "the capture is cut short", "this is everything up to there");
    if (session->feed_result.full)
        list = add_warning(list, "the capture was stopped, since its file reached the size limit",
                           "start gavial ui with a larger --max-size");
    return list;
}

static json_t *describe_capture(struct gv_session *session)
{
    const struct gv_model *model = &session->model;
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
    return json_pack("{s:o,s:o,s:o,s:o,s:o,s:I,s:b,s:o,s:o,s:o,s:o,s:o,s:o}", "cause",
                     gv_json_firing(gv_model_cause(model)), "hostname",
                     gv_json_text(model->summary->hostname), "machine",
                     gv_json_text(model->summary->machine), "kernel",
                     gv_json_text(model->summary->kernel), "start", gv_json_u64(model->start_time),
                     "duration", (json_int_t)gv_session_offset(session, session->timeline.horizon),
                     "has_counters", model->attrs->n_counters > 0, "size", gv_json_u64(model->size),
                     "lost", gv_json_u64(lost), "stacked", stacked, "events", events, "warnings",
                     warnings(session), "tracks", gv_tracks_list(session));
}

json_t *gv_session_describe(struct gv_session *session)
{
    struct stat status;
    double size = fstat(session->fd, &status) == 0 ? (double)status.st_size : 0;
    struct gv_link_state link = session->feed && !session->feed_result.ended
                                    ? gv_feed_link(session->feed)
                                    : (struct gv_link_state){0};
    return json_pack(
        "{s:b,s:i,s:s,s:o,s:o,s:b,s:b,s:f,s:o,s:o}", "link_lost", link.lost, "resumes",
        (int)link.resumes, "phase", phase(session), "source", gv_json_text(session->name), "path",
        gv_json_text(session->path), "temporary", session->temporary, "from_board",
        session->from_board, "progress", size ? (double)session->position / size : 0, "error",
        session->failed ? gv_json_problem(session->error.cause, session->error.cure) : json_null(),
        "capture", session->open ? describe_capture(session) : json_null());
}
