/* Two captures compared, as tables. */
#pragma once

#include "tools/analysis/diff.h"

/* Each table has all rows that are beyond noise, and others up to `limit` rows. */
void gv_print_diff(const struct gv_diff *diff, const char *const names[GV_SIDES], size_t limit);
