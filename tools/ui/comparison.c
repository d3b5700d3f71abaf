#include "tools/ui/comparison.h"

#include <sys/stat.h>

#include "common/file.h"
#include "common/text.h"
#include "tools/formats/diff_format.h"

enum {
    MOST_ROWS = 500, /* of each figure, besides those that differ */
};

/* Each is read into a model of its own. */
struct side {
    int fd;
    const char *name;
    struct gv_selection selection;
    struct gv_naming naming;
    struct gv_source *source;
    struct gv_query query;
    struct gv_digest digest;
};

struct comparison {
    struct gv_errand errand;
    struct evhttp_request *request;
    struct side sides[GV_SIDES];
    struct gv_arena arena;
    json_t *answer;
    struct gv_error error;
};

/* What was read goes at once, and on the thread that read it. */
static void forget(struct side *side)
{
    gv_digest_clear(&side->digest);
    gv_naming_clear(&side->naming);
    gv_query_clear(&side->query);
    gv_source_free(side->source);
    gv_selection_clear(&side->selection);
    gv_close(&side->fd);
    *side = (struct side){.fd = -1};
}

static void comparison_free(struct comparison *comparison)
{
    for (size_t side = 0; side < GV_SIDES; side++)
        forget(&comparison->sides[side]);
    gv_arena_clear(&comparison->arena);
    free(comparison);
}
GV_DEFINE_AUTO(struct comparison, comparison_free)

static int read_side(struct side *side, const struct gv_errand *errand, struct gv_error *error)
{
    side->source = side->fd >= 0
                       ? gv_source_of_fd(side->fd, side->name, error)
                       : gv_source_new(&(struct gv_source_setup){side->name, .wake_fd = -1}, error);
    if (!side->source)
        return -1;
    struct gv_model *model = &side->source->model;
    gv_query_init(&side->query, side->source, &side->selection);
    if (gv_naming_bind(&side->naming, model, error) < 0 ||
        gv_digest_init(&side->digest, &side->query, &side->naming, NULL, error) < 0)
        return gv_context(error, "%s", side->name);
    int result;
    while ((result = gv_query_step(&side->query, -1, error)) > 0)
        if (errand->abandoned)
            return gv_fail(error, "the comparison was given up for a later one");
    if (result < 0)
        return -1;
    return gv_digest_finish(&side->digest, error) < 0 ? gv_context(error, "%s", side->name) : 0;
}

static json_t *compare(struct comparison *comparison, struct gv_error *error)
{
    struct side *old = &comparison->sides[GV_OLD], *new = &comparison->sides[GV_NEW];
    GV_SCOPED(gv_diff_clear) struct gv_diff diff = {0};
    if (read_side(old, &comparison->errand, error) < 0 ||
        read_side(new, &comparison->errand, error) < 0)
        return NULL;
    gv_diff_make(&diff, &old->digest, &new->digest, false);
    gv_fail_memory(error);
    return gv_json_set(gv_json_diff(&diff, (const char *[]){old->name, new->name}, MOST_ROWS),
                       "tree", gv_json_diff_tree(&diff));
}

static void run(struct gv_errand *errand)
{
    struct comparison *comparison = GV_CONTAINER(errand, struct comparison, errand);
    comparison->answer = compare(comparison, &comparison->error);
    for (size_t side = 0; side < GV_SIDES; side++)
        forget(&comparison->sides[side]);
}

static void done(struct gv_errand *errand)
{
    GV_AUTO(comparison_free)
    struct comparison *comparison = GV_CONTAINER(errand, struct comparison, errand);
    gv_reply_json(comparison->request, comparison->answer, &comparison->error);
}

/* A pipe could keep the errand waiting for ever. */
static int check_file(const char *path, struct gv_error *error)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return gv_fail_errno(error, errno, "cannot open %s", path);
    if (S_ISREG(status.st_mode) && strcmp(path, "-") != 0)
        return 0;
    gv_fail_usage(error, "%s is not a file", path);
    return gv_cure(error, "choose a saved capture, or a perf.data");
}

static int set_up(struct comparison *comparison, struct side *side, const char *name,
                  const json_t *comms, const struct gv_places *places, struct gv_error *error)
{
    side->name = gv_arena_string(&comparison->arena, name);
    if (!side->name)
        return gv_fail_memory(error);
    for (size_t i = 0; i < json_array_size(comms); i++) {
        char *comm =
            gv_arena_string(&comparison->arena, json_string_value(json_array_get(comms, i)) ?: "");
        if (!comm || !GV_PUSH(&side->selection.comms, gv_text_unescape(comm)))
            return gv_fail_memory(error);
    }
    return gv_naming_borrow(&side->naming, places, error);
}

int gv_comparison_start(struct gv_errands *errands, const struct gv_session *session,
                        json_t *wanted, struct evhttp_request *request, struct gv_error *error)
{
    GV_AUTO(comparison_free) struct comparison *comparison = malloc(sizeof(*comparison));
    if (!comparison)
        return gv_fail_memory(error);
    *comparison = (struct comparison){{run, done}, request, {{.fd = -1}, {.fd = -1}}};
    bool swapped = json_is_true(json_object_get(wanted, "swapped"));
    struct side *own = &comparison->sides[swapped ? GV_OLD : GV_NEW];
    struct side *other = &comparison->sides[swapped ? GV_NEW : GV_OLD];
    const char *path = gv_json_text_at(wanted, "other");
    const json_t *comms = json_object_get(wanted, "comms");
    other->selection.to = UINT64_MAX;
    if (check_file(path, error) < 0 ||
        gv_session_select(session, wanted, &own->selection, error) < 0 ||
        set_up(comparison, own, session->name, comms, session->places, error) < 0 ||
        set_up(comparison, other, path, comms, session->places, error) < 0)
        return -1;
    own->fd = fcntl(session->fd, F_DUPFD_CLOEXEC, 3);
    if (own->fd < 0)
        return gv_fail_errno(error, errno, "cannot read %s", session->name);
    GV_EACH (earlier, &errands->running)
        if ((*earlier)->run == run)
            gv_errand_abandon(*earlier);
    if (gv_errand_start(errands, &comparison->errand, error) < 0)
        return -1;
    comparison = NULL;
    return 0;
}
