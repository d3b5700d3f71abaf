/* What `gavial check` says of the range. */
#include "tools/formats/check_format.h"
#include "tools/ui/panels/panel.h"

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    gv_check_init(inquiry->state, &inquiry->query);
    return 0;
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    GV_SCOPED(gv_ledger_view_clear) struct gv_ledger_view ledger = {0};
    struct gv_naming *naming = gv_session_naming(inquiry->session, error);
    if (!naming)
        return NULL;
    gv_ledger_view_init(&ledger, inquiry->session->model, &inquiry->selection);
    gv_check_finish(inquiry->state, &ledger);
    return gv_json_check(inquiry->state, naming);
}

static void clear(void *check)
{
    gv_check_clear(check);
}

const struct gv_panel gv_check_panel = {"check", sizeof(struct gv_check), finish, begin, clear};
