/* What `gavial check` says of the range. */
#include "tools/formats/check_format.h"
#include "tools/ui/panels/panel.h"

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    /* A finding is about an event and the one before. */
    inquiry->first_epoch -= inquiry->first_epoch > 0;
    gv_check_init(inquiry->state, &inquiry->session->model, &inquiry->seeker.merge,
                  &inquiry->selection,
                  gv_timeline_epoch_start(&inquiry->session->timeline, inquiry->first_epoch));
    return 0;
}

static int add(struct gv_inquiry *inquiry, const struct gv_event *event, struct gv_error *error)
{
    gv_check_add(inquiry->state, event);
    return 0;
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    GV_SCOPED(gv_ledger_view_clear) struct gv_ledger_view ledger = {0};
    struct gv_naming *naming = gv_session_naming(inquiry->session, error);
    if (!naming ||
        gv_ledger_view_init(&ledger, &inquiry->session->model, &inquiry->selection, error) < 0 ||
        gv_check_finish(inquiry->state, &ledger, error) < 0)
        return NULL;
    return gv_json_check(inquiry->state, naming);
}

static void clear(void *check)
{
    gv_check_clear(check);
}

const struct gv_panel gv_check_panel = {"check", sizeof(struct gv_check), finish, begin, add,
                                        clear};
