/* What `gavial stat --per-cpu` says of the range. */
#include "tools/formats/stat_json.h"
#include "tools/ui/panels/panel.h"

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    /* A count is the difference to the reading before. */
    inquiry->first_epoch -= inquiry->first_epoch > 0;
    return gv_stat_init(inquiry->state, &inquiry->session->model, &inquiry->selection,
                        (struct gv_stat_options){0}, error);
}

static int add(struct gv_inquiry *inquiry, const struct gv_event *event, struct gv_error *error)
{
    gv_stat_add(inquiry->state, event);
    return 0;
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    if (gv_stat_finish(inquiry->state, error) < 0)
        return NULL;
    return gv_json_stat(inquiry->state, GV_STAT_TOTAL, true);
}

static void clear(void *stat)
{
    gv_stat_clear(stat);
}

const struct gv_panel gv_stat_panel = {"stat", sizeof(struct gv_stat), finish, begin, add, clear};
