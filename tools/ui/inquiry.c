#include "tools/ui/inquiry.h"

#include <sys/stat.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/text.h"

#define TURN (12 * GV_MILLISECOND)

enum {
    MOST_INQUIRIES = 4,
};

struct gv_inquiry {
    json_t *request;
    struct gv_run *run;
    struct gv_arena arena; /* holds the values of options */
    /* By reading, for each that is not of the session's own source. */
    struct gv_source *sources[GV_MOST_READINGS];
    struct gv_naming namings[GV_MOST_READINGS];

    FILE *file; /* writes the answer */
    char *answer;
    size_t answer_size;
};

void gv_inquiry_free(struct gv_inquiry *inquiry)
{
    if (!inquiry)
        return;
    gv_run_free(inquiry->run);
    for (size_t i = 0; i < GV_MOST_READINGS; i++) {
        gv_naming_clear(&inquiry->namings[i]);
        gv_source_free(inquiry->sources[i]);
    }
    fclose(inquiry->file);
    free(inquiry->answer);
    gv_arena_clear(&inquiry->arena);
    json_decref(inquiry->request);
    free(inquiry);
}
GV_DEFINE_AUTO(struct gv_inquiry, gv_inquiry_free)

static int set_options(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct gv_run *run = inquiry->run;
    const struct gv_option_group groups[] = {
        gv_run_group(run, run->view->options), gv_selection_group(&run->reading.selection), {0}};
    const json_t *options = json_object_get(inquiry->request, "options");
    for (size_t i = 0; i < json_array_size(options); i++) {
        const char *name, *value;
        if (json_unpack(json_array_get(options, i), "[ss!]", &name, &value) < 0)
            return gv_fail_usage(error, "an option is not a name and a value");
        /* The page hands names back as it was shown them. */
        value = gv_text_unescape(gv_arena_string(&inquiry->arena, value));
        if (gv_args_set(groups, name, value, error) < 0)
            return -1;
    }
    return 0;
}

/* A pipe could keep the inquiry waiting for ever. */
static struct gv_source *open_other(const char *path, struct gv_error *error)
{
    struct stat status;
    if (stat(path, &status) < 0) {
        gv_fail_errno(error, errno, "cannot open %s", path);
        return NULL;
    }
    if (!S_ISREG(status.st_mode) || !strcmp(path, "-")) {
        gv_fail_usage(error, "%s is not a file", path);
        gv_cure(error, "choose a saved capture, a perf.data or a trace");
        return NULL;
    }
    return gv_source_new(&(struct gv_source_setup){.name = path, .wake_fd = -1}, error);
}

static int open_reading(struct gv_inquiry *inquiry, struct gv_session *session, size_t index,
                        bool is_other, struct gv_error *error)
{
    struct gv_reading *reading = &inquiry->run->readings[index];
    /* Only the timeline goes by the capture that was made of a foreign file. */
    if (!is_other && (session->original < 0 || inquiry->run->view == &gv_slice_view)) {
        reading->source = session->source;
        reading->naming = gv_session_naming(session, error);
        return reading->naming ? 0 : -1;
    }
    reading->source = inquiry->sources[index] =
        is_other ? open_other(reading->name, error)
                 : gv_source_of_fd(session->original, reading->name, &session->spans, error);
    reading->naming = &inquiry->namings[index];
    if (!reading->source)
        return -1;
    gv_naming_borrow(reading->naming, session->places);
    return gv_naming_bind(reading->naming, &reading->source->model, error);
}

static struct gv_inquiry *begin(struct gv_session *session, json_t *request, struct gv_error *error)
{
    const char *name = gv_json_text_at(request, "command");
    const struct gv_view *view = !strcmp(name, gv_slice_view.name)   ? &gv_slice_view
                                 : !strcmp(name, gv_query_view.name) ? &gv_query_view
                                                                     : gv_view_find(name);
    if (!view) {
        gv_fail_usage(error, "there is no view '%s'", name);
        return NULL;
    }
    GV_AUTO(gv_inquiry_free) struct gv_inquiry *inquiry = GV_NEW(struct gv_inquiry);
    struct gv_run *run = inquiry->run = gv_run_new(view);
    inquiry->request = json_incref(request);
    inquiry->file = gv_must_exist(open_memstream(&inquiry->answer, &inquiry->answer_size));
    gv_run_set_json(run, inquiry->file);
    run->out.flags = (run->out.flags & ~(size_t)JSON_MAX_INDENT) | JSON_COMPACT;
    run->out.for_page = true;

    size_t own = view->compares && !json_is_true(json_object_get(request, "swapped"));
    for (size_t i = 0; i < gv_run_readings(run); i++)
        run->readings[i].name = i == own ? session->name : gv_json_text_at(request, "other");
    if (set_options(inquiry, error) < 0 || gv_run_prepare(run, error) < 0)
        return NULL;
    for (size_t i = 0; i < gv_run_readings(run); i++)
        if (open_reading(inquiry, session, i, i != own, error) < 0)
            return NULL;
    if (gv_run_begin(run, error) < 0)
        return NULL;
    for (size_t i = 0; i < gv_run_readings(run); i++)
        run->readings[i].query.most_per_step = GV_EVENTS_PER_STEP;
    return GV_TAKE(inquiry);
}

static int work(struct gv_inquiry *inquiry, uint64_t deadline, struct gv_error *error)
{
    int result = 0;
    /* The first step of a query would otherwise scan the whole of a new file. */
    for (size_t i = 0; i < GV_MOST_READINGS && !result; i++)
        if (inquiry->sources[i] && inquiry->sources[i]->seekable)
            result = gv_source_scan(inquiry->sources[i], deadline, error);
    if (result)
        return result;
    while ((result = gv_run_step(inquiry->run, -1, error)) > 0)
        if (gv_now() >= deadline)
            return 1;
    if (result < 0 || gv_run_finish(inquiry->run, error) < 0)
        return -1;
    gv_run_write_json(inquiry->run);
    gv_must_exist(fflush(inquiry->file) == 0 ? inquiry->answer : NULL);
    return 0;
}

static double progress(const struct gv_inquiry *inquiry)
{
    double sum = 0;
    for (size_t i = 0; i < gv_run_readings(inquiry->run); i++)
        sum += gv_query_progress(&inquiry->run->readings[i].query);
    return sum / (double)gv_run_readings(inquiry->run);
}

/* Takes the inquiry out of those that are under way, or begins it. */
static struct gv_inquiry *resume(struct gv_session *session, json_t *request,
                                 struct gv_error *error)
{
    GV_EACH (place, &session->inquiries) {
        struct gv_inquiry *inquiry = *place;
        if (!json_equal(inquiry->request, request))
            continue;
        memmove(place, place + 1, (size_t)(&GV_LAST(&session->inquiries) - place) * sizeof(void *));
        session->inquiries.count--;
        return inquiry;
    }
    return begin(session, request, error);
}

static void suspend(struct gv_session *session, struct gv_inquiry *inquiry)
{
    struct gv_inquiry **oldest = session->inquiries.items;
    if (session->inquiries.count == MOST_INQUIRIES) {
        gv_inquiry_free(*oldest);
        memmove(oldest, oldest + 1, --session->inquiries.count * sizeof(void *));
    }
    GV_PUSH(&session->inquiries, inquiry);
}

int gv_inquire(struct gv_session *session, json_t *request, struct gv_turn *turn,
               struct gv_error *error)
{
    GV_AUTO(gv_inquiry_free) struct gv_inquiry *inquiry = resume(session, request, error);
    if (!inquiry)
        return -1;
    inquiry->run->interrupter = turn->interrupter;
    int result = work(inquiry, gv_now() + TURN, error);
    if (result < 0 && error->code == EINTR)
        return 1;
    if (result > 0) {
        turn->progress = progress(inquiry);
        suspend(session, GV_TAKE(inquiry));
    } else if (result == 0) {
        gv_buffer_append(&turn->answer, inquiry->answer, inquiry->answer_size);
    }
    return result;
}
