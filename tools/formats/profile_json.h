/* Profiles as JSON, for --json and for the GUI. docs/profiles.md lists the keys. */
#pragma once

#include "tools/analysis/call_tree.h"
#include "tools/analysis/hotspots.h"
#include "tools/formats/json_writer.h"

/* JSON readers recurse, and Python's stops short of a thousand levels, of which a call is two. */
#define GV_DEEPEST_JSON_CALL 400

/* With at most `limit` rows in each list. `options` are those that the hotspots were made with. */
void gv_write_hotspots(struct gv_json_writer *out, const struct gv_hotspots *hotspots,
                       const struct gv_hotspot_options *options, size_t limit);
/* `name`, `value` and `children`, as d3-flame-graph takes them. Calls below `least` are left out,
 * and counted in `omitted`.
 */
void gv_write_call_tree(struct gv_json_writer *out, const struct gv_profile *profile,
                        const struct gv_call_tree *tree, uint64_t least);
/* What the profile is of, its totals, and its hints. */
json_t *gv_json_profile(const struct gv_profile *profile, const struct gv_profile_hints *hints);

/* One stack's frames, innermost first, with inlined calls and lines. */
json_t *gv_json_stack(struct gv_naming *naming, const struct gv_stack *stack);
/* Takes over an event's object, and adds `function` and a named `stack`. */
json_t *gv_json_name_event(json_t *object, struct gv_naming *naming, const struct gv_event *event,
                           const struct gv_stack *stack);

/* "function", "line" and so on; NULL past the last. */
const char *gv_grouping_name(enum gv_grouping by);
