#pragma once

#include "tools/analysis/report.h"
#include "tools/views/view.h"

/* Prints a finished report and its ledger, with at most `limit` rows in each table. */
void gv_print_report(const struct gv_reading *reading, const struct gv_report *report,
                     size_t limit);
