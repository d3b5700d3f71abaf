/* Results as JSON, for --json and for the GUI. docs/commands.md lists the keys. */
#pragma once

#include "tools/analysis/ledger.h"
#include "tools/analysis/report.h"
#include "tools/formats/json.h"

/* `complete`, `events` and `gaps`: what every result says of how far it can be trusted. */
json_t *gv_json_ledger(const struct gv_model *model, const struct gv_ledger_view *ledger);
json_t *gv_json_gap(const struct gv_gap *gap);

json_t *gv_json_info(const struct gv_model *model, const struct gv_ledger_view *ledger);
json_t *gv_json_report(const struct gv_report *report);
/* The same, with each thread's states and latency. */
json_t *gv_json_report_with_states(const struct gv_report *report);
/* Its count, percentiles and octaves; null if it is empty. */
json_t *gv_json_histogram(const struct gv_histogram *histogram);
