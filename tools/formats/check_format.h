/* What `check` found, for people and for programs. docs/check.md lists the keys. */
#pragma once

#include "tools/analysis/check.h"
#include "tools/formats/json.h"

/* Appends one sentence, with no full stop. It may hold the board's text, and is not escaped. */
void gv_finding_describe(const struct gv_finding *finding, struct gv_buffer *out);

json_t *gv_json_finding(struct gv_finding *finding, struct gv_model *model);
json_t *gv_json_check(const struct gv_check *check);
