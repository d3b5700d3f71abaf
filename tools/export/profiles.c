/* The formats that hold a profile, and no events. */
#include "tools/export/private.h"
#include "tools/formats/folded.h"
#include "tools/formats/pprof.h"

static int write_profile(struct gv_export *export,
                         int (*write)(struct gv_buffer *out, const struct gv_profile *profile,
                                      struct gv_error *error),
                         struct gv_error *error)
{
    GV_SCOPED(gv_profile_clear) struct gv_profile profile = {0};
    if (gv_profile_init(&profile, export->naming, export->selection, export->profile, error) < 0)
        return -1;
    gv_query_init(&export->query, export->source, export->selection);
    gv_profile_subscribe(&profile, &export->query);
    if (gv_query_run(&export->query, error) < 0)
        return -1;
    gv_profile_finish(&profile);
    if (write(&export->out, &profile, error) < 0)
        return -1;
    export->events = profile.total.samples;
    return gv_export_flush(export, 0, error);
}

int gv_export_folded(struct gv_export *export, struct gv_error *error)
{
    return write_profile(export, gv_folded_write, error);
}

int gv_export_pprof(struct gv_export *export, struct gv_error *error)
{
    return write_profile(export, gv_pprof_write, error);
}
