/* What `gavial stat --per-cpu` says of the range. */
#include "tools/formats/stat_json.h"
#include "tools/ui/panels/panel.h"

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    return gv_stat_init(inquiry->state, &inquiry->query, (struct gv_stat_options){0}, error);
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    gv_stat_finish(inquiry->state);
    return gv_json_stat(inquiry->state, GV_STAT_TOTAL, true);
}

static void clear(void *stat)
{
    gv_stat_clear(stat);
}

const struct gv_panel gv_stat_panel = {"stat", sizeof(struct gv_stat), finish, begin, clear};
