/* What `gavial info` says, with the gaps that touch the range. */
#include "tools/formats/results_json.h"
#include "tools/ui/panels/panel.h"

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    const struct gv_model *model = inquiry->session->model;
    GV_SCOPED(gv_ledger_view_clear) struct gv_ledger_view ledger = {0};
    gv_ledger_view_init(&ledger, model, &inquiry->selection);
    return gv_json_info(model, &ledger);
}

const struct gv_panel gv_ledger_panel = {"ledger", .finish = finish};
