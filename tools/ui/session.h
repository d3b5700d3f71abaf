/*
 * The capture that the page shows. It is always read from a file, a little at a time between
 * requests; a live one is fed into that file meanwhile.
 */
#pragma once

#include "tools/formats/json.h"
#include "tools/model/selection.h"
#include "tools/ui/feed.h"
#include "tools/ui/summary/timeline.h"

/* A query gives this many events between looks at the clock. */
#define GV_EVENTS_PER_STEP 4096

struct gv_session_setup {
    struct gv_source_setup source;
    const char *output;             /* where a fed capture goes; NULL for among the recent ones */
    uint64_t limit;                 /* on its size */
    size_t budget;                  /* of the timeline, in bytes */
    const struct gv_places *places; /* where names are looked for; borrowed */
};

struct gv_session {
    char *name;
    char *path; /* of the file */
    int fd;
    int original;   /* the foreign file that `fd` was made of, or -1 */
    bool temporary; /* no file has `path`, which only gives downloads their name */
    bool from_board;
    bool snapshot; /* of that board's flight recorder */
    bool fed;
    bool stopping;
    struct gv_errands *errands;
    struct gv_errand *feed; /* NULL once it has ended */
    struct gv_feed_result feed_result;

    struct gv_source *source; /* NULL until the file has its opening */
    struct gv_model *model;   /* of the source */
    struct gv_query query;    /* of the whole capture, for the timeline and the tracks */

    /* It reads in rounds: it scans what the file has gained, and then has the query catch up. */
    enum {
        GV_SESSION_SCANS,
        GV_SESSION_QUERIES,
        GV_SESSION_CAUGHT_UP
    } stage;
    bool is_twin;
    bool summarises; /* the query fills the tracks, which did not come from the cache */

    size_t budget;
    bool open; /* the model has an epoch, and what follows is set up */
    struct gv_timeline timeline;
    GV_VECTOR(void *) summaries; /* of each kind of track */
    GV_VECTOR(struct gv_inquiry *) inquiries;

    struct gv_span_options spans; /* that were asked of a file, beside its own */
    const struct gv_places *places;
    struct gv_naming naming;

    bool ended;
    bool failed;
    struct gv_error error;
};

struct gv_session *gv_session_new(const struct gv_session_setup *setup, struct gv_errands *errands,
                                  struct gv_error *error);
void gv_session_free(struct gv_session *session);
GV_DEFINE_AUTO(struct gv_session, gv_session_free)

/* Reads on until `deadline`, by gv_now. Returns whether there is more to read at once. */
bool gv_session_step(struct gv_session *session, uint64_t deadline);
/* Asks the board to stop the capture; the second time, gives up on it. */
void gv_session_stop(struct gv_session *session);

/*
 * A twin reads the same file, and has no feed and no tracks. It shares nothing with the session, so
 * it may go to another thread. Tasks are numbered as the scan and the query come upon them, so a
 * twin that repeats each of the session's rounds gives them the same indexes.
 */
struct gv_session *gv_session_twin(const struct gv_session *session, struct gv_error *error);
/* The size that was scanned in the round that the last step ended, or 0 if it ended none. It is
 * UINT64_MAX for the last. */
uint64_t gv_session_round(const struct gv_session *session);
/* Reads on as gv_session_step does. Returns whether that round has more to read. */
bool gv_session_repeat(struct gv_session *twin, uint64_t round, uint64_t deadline);

/* How far it has come, and the tracks that it has. */
json_t *gv_session_describe(struct gv_session *session);

/* The page counts time from the capture's start, since its numbers have only 53 bits. */
static inline int64_t gv_session_offset(const struct gv_session *session, uint64_t time)
{
    return (int64_t)(time - session->model->start_time);
}

/* Reads a request's `from` and `to`, as timestamps. */
int gv_session_range(const struct gv_session *session, const json_t *request, uint64_t *from,
                     uint64_t *to, struct gv_error *error);

/* Also reads `cpu` and `pid`, if it has them, as on the command line. */
int gv_session_select(const struct gv_session *session, const json_t *request,
                      struct gv_selection *selection, struct gv_error *error);

/* It lasts as long as any inquiry does. */
struct gv_naming *gv_session_naming(struct gv_session *session, struct gv_error *error);
