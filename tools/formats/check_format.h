/* What `check` found, for people and for programs. docs/check.md lists the keys. */
#pragma once

#include "tools/analysis/check.h"
#include "tools/formats/json_writer.h"
#include "tools/model/naming.h"

/* Appends one sentence, with no full stop. It may hold the board's text, and is not escaped. */
void gv_finding_describe(const struct gv_finding *finding, struct gv_buffer *out);

/* `naming` names the stacks on each side of a finding, and may be NULL. */
void gv_write_check(struct gv_json_writer *out, const struct gv_check *check,
                    struct gv_naming *naming);
