/* What every result says of how far it can be trusted. docs/commands.md lists the keys. */
#pragma once

#include "tools/views/view.h"

json_t *gv_json_gap(const struct gv_gap *gap);
json_t *gv_json_warnings(const struct gv_warnings *warnings);
/* Puts `complete`, `events`, `gaps` and their kin. */
void gv_write_ledger(struct gv_json_writer *out, const struct gv_reading *reading);
/* Prints the ledger and the gaps, with at most `limit` of those one by one. */
void gv_print_ledger(const struct gv_reading *reading, bool per_cpu, size_t limit);
