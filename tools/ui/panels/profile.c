/* What `gavial top` says of the range; or with `tree`, what `gavial flame --json` does. */
#include "tools/formats/profile_json.h"
#include "tools/ui/panels/panel.h"

enum {
    MOST_ROWS = 2000,
    NARROWEST_CALL = 4000, /* as a part of the whole */
};

static int begin(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct gv_profile_options options = {
        *gv_inquiry_text(inquiry, "event") ? gv_inquiry_text(inquiry, "event") : NULL,
        json_is_true(json_object_get(inquiry->request, "off_cpu"))};
    struct gv_naming *naming = gv_session_naming(inquiry->session, error);
    if (!naming || gv_profile_init(inquiry->state, naming, &inquiry->selection, options, error) < 0)
        return -1;
    gv_profile_subscribe(inquiry->state, &inquiry->query);
    return 0;
}

static json_t *make_tree(const struct gv_profile *profile, struct gv_error *error)
{
    GV_SCOPED(gv_call_tree_clear) struct gv_call_tree tree = {0};
    gv_call_tree_make(&tree, profile, false);
    uint64_t least = gv_profile_value(profile, profile->total) / NARROWEST_CALL;
    return json_pack("{s:o}", "tree", gv_json_call_tree(profile, &tree, least));
}

static json_t *make_table(const struct gv_profile *profile, const char *by, struct gv_error *error)
{
    struct gv_hotspot_options options = {0};
    for (enum gv_grouping each = 0; gv_grouping_name(each); each++)
        if (!strcmp(gv_grouping_name(each), by))
            options.by = each;
    GV_SCOPED(gv_hotspots_clear) struct gv_hotspots hotspots = {0};
    gv_hotspots_make(&hotspots, profile, &options);
    return gv_json_hotspots(profile, &hotspots, &options, MOST_ROWS);
}

static json_t *finish(struct gv_inquiry *inquiry, struct gv_error *error)
{
    struct gv_profile *profile = inquiry->state;
    GV_SCOPED(gv_profile_hints_clear) struct gv_profile_hints hints = {0};
    gv_profile_finish(profile);
    gv_profile_hints_make(&hints, profile);
    json_t *result = json_is_true(json_object_get(inquiry->request, "tree"))
                         ? make_tree(profile, error)
                         : make_table(profile, gv_inquiry_text(inquiry, "by"), error);
    return gv_json_merge(gv_json_set(result, "has_stacks", json_boolean(profile->has_stacks)),
                         gv_json_profile(profile, &hints));
}

static void clear(void *profile)
{
    gv_profile_clear(profile);
}

const struct gv_panel gv_profile_panel = {"profile", sizeof(struct gv_profile), finish, begin,
                                          clear};
