/* Two captures compared, for people and for programs. docs/diff.md lists the keys. */
#pragma once

#include "tools/analysis/diff.h"
#include "tools/formats/json.h"

/* `names` are of the two files. Of each figure, `limit` rows within noise follow those beyond it.
 */
json_t *gv_json_diff(const struct gv_diff *diff, const char *const names[GV_SIDES], size_t limit);
/* The merged call tree, less the frames that are too narrow to draw; null if there is none. */
json_t *gv_json_diff_tree(const struct gv_diff *diff);
