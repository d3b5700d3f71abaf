#include "tools/ui/panels/panel.h"

#include "common/clock.h"

#define TURN (12 * GV_MILLISECOND)

enum {
    MOST_INQUIRIES = 4,
};

static const struct gv_panel *const panels[] = {
    &gv_check_panel,   &gv_delays_panel,  &gv_events_panel, &gv_latency_panel, &gv_ledger_panel,
    &gv_migrate_panel, &gv_profile_panel, &gv_report_panel, &gv_stat_panel,    &gv_wakeup_panel,
};

void gv_inquiry_free(struct gv_inquiry *inquiry)
{
    if (inquiry->state && inquiry->panel->clear)
        inquiry->panel->clear(inquiry->state);
    free(inquiry->state);
    gv_query_clear(&inquiry->query);
    gv_selection_clear(&inquiry->selection);
    json_decref(inquiry->request);
    free(inquiry);
}
GV_DEFINE_AUTO(struct gv_inquiry, gv_inquiry_free)

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    for (size_t i = 0; i < GV_LENGTH(panels); i++)
        if (!strcmp(panels[i]->name, gv_inquiry_text(inquiry, "panel")))
            inquiry->panel = panels[i];
    if (!inquiry->panel)
        return gv_fail_usage(error, "there is no such panel");
    inquiry->state = calloc(1, inquiry->panel->state_size + 1);
    if (!inquiry->state)
        return gv_fail_memory(error);
    if (gv_session_select(inquiry->session, inquiry->request, &inquiry->selection, error) < 0)
        return -1;
    gv_query_init(&inquiry->query, inquiry->session->source, &inquiry->selection);
    inquiry->query.most_per_step = GV_EVENTS_PER_STEP;
    return inquiry->panel->begin ? inquiry->panel->begin(inquiry, error) : 0;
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
    GV_AUTO(gv_inquiry_free) struct gv_inquiry *inquiry = malloc(sizeof(*inquiry));
    if (inquiry)
        *inquiry = (struct gv_inquiry){session, .request = json_incref(request)};
    return inquiry && begin(inquiry, error) == 0 ? GV_TAKE(inquiry) : NULL;
}

static bool suspend(struct gv_session *session, struct gv_inquiry *inquiry)
{
    struct gv_inquiry **oldest = session->inquiries.items;
    if (session->inquiries.count == MOST_INQUIRIES) {
        gv_inquiry_free(*oldest);
        memmove(oldest, oldest + 1, --session->inquiries.count * sizeof(void *));
    }
    return GV_PUSH(&session->inquiries, inquiry);
}

/* Returns 1 if its turn ended first. */
static int work(struct gv_inquiry *inquiry, struct gv_error *error)
{
    uint64_t deadline = gv_now() + TURN;
    int result;
    do {
        result = gv_query_step(&inquiry->query, -1, error);
    } while (result > 0 && gv_now() < deadline);
    return result;
}

/* Whether something may have happened unseen in the range. Nothing does on an offline CPU. */
static bool touches_gap(const struct gv_inquiry *inquiry)
{
    GV_EACH (gap, &inquiry->session->model->gaps)
        if ((*gap)->reason != GV__GAP__REASON__OFFLINE && (*gap)->from < inquiry->selection.to &&
            (*gap)->to > inquiry->selection.from)
            return true;
    return false;
}

json_t *gv_inquire(struct gv_session *session, json_t *request, struct gv_error *error)
{
    GV_AUTO(gv_inquiry_free) struct gv_inquiry *inquiry = resume(session, request, error);
    int result = inquiry ? work(inquiry, error) : -1;
    if (result < 0)
        return NULL;
    if (result == 0)
        return json_pack("{s:o,s:b}", "result", inquiry->panel->finish(inquiry, error),
                         "touches_gap", touches_gap(inquiry));
    double progress = gv_query_progress(&inquiry->query);
    if (!suspend(session, inquiry))
        return NULL;
    inquiry = NULL;
    return json_pack("{s:f}", "progress", progress);
}
