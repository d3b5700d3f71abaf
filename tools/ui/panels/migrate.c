/* What `gavial migrate` says of the range. */
#include "tools/formats/migrate_json.h"
#include "tools/ui/panels/panel.h"

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct gv_model *model = inquiry->session->model;
    /* The timeline shows when; so one interval will do. */
    return gv_migrate_init(
        inquiry->state, &inquiry->query,
        (struct gv_migrate_options){.interval = model->end_time - model->start_time}, error);
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    gv_migrate_finish(inquiry->state);
    return gv_json_migrate(inquiry->state);
}

static void clear(void *migrate)
{
    gv_migrate_clear(migrate);
}

const struct gv_panel gv_migrate_panel = {"migrate", sizeof(struct gv_migrate), finish, begin,
                                          clear};
