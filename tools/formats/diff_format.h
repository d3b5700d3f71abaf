/* Two captures compared, for people and for programs. docs/diff.md lists the keys. */
#pragma once

#include "tools/analysis/diff.h"
#include "tools/formats/json_writer.h"

/* One side. `name` is its file's. */
json_t *gv_json_digest(const struct gv_digest *digest, const char *name);
/* Of each figure, `limit` rows within noise follow those beyond it. */
void gv_write_diff(struct gv_json_writer *out, const struct gv_diff *diff, size_t limit);
/* The merged call tree, less the frames that are too narrow to draw; null if there is none. */
json_t *gv_json_diff_tree(const struct gv_diff *diff);
