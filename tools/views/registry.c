#include "tools/views/view.h"

extern const struct gv_view gv_info_view;
extern const struct gv_view gv_report_view;
extern const struct gv_view gv_why_view;
extern const struct gv_view gv_tree_view;
extern const struct gv_view gv_spans_view;
extern const struct gv_view gv_stat_view;
extern const struct gv_view gv_top_view;
extern const struct gv_view gv_annotate_view;
extern const struct gv_view gv_flame_view;
extern const struct gv_view gv_dump_view;
extern const struct gv_view gv_sql_view;
extern const struct gv_view gv_diff_view;
extern const struct gv_view gv_check_view;
extern const struct gv_view gv_migrate_view;

const struct gv_view *const gv_views[] = {
    &gv_info_view, &gv_report_view, &gv_why_view,      &gv_tree_view,    &gv_spans_view,
    &gv_stat_view, &gv_top_view,    &gv_annotate_view, &gv_flame_view,   &gv_dump_view,
    &gv_sql_view,  &gv_diff_view,   &gv_check_view,    &gv_migrate_view, NULL,
};

const struct gv_view *gv_view_find(const char *name)
{
    const struct gv_view *const *view = gv_views;
    while (*view && strcmp((*view)->name, name) != 0)
        view++;
    return *view;
}
