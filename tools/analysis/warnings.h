/* What weakens a result. The command line logs this list, and JSON and the GUI show the same. */
#pragma once

#include "tools/analysis/ledger.h"

/* Neither text is escaped. */
struct gv_warning {
    const char *cause;
    const char *cure; /* may be empty */
};

/* All zeroes is empty. */
struct gv_warnings {
    GV_VECTOR(struct gv_warning) list;
    const char *subject; /* if set, it is put before each cause that is added; borrowed */
    struct gv_arena arena;
};

void gv_warnings_clear(struct gv_warnings *warnings);
/* Adds a copy. `format` gives the cause. */
void gv_warn(struct gv_warnings *warnings, const char *cure, const char *format, ...)
    GV_PRINTF(3, 4);

/* A capture's warnings are those of these two: what it lacks from the start, and the rest. */
void gv_warn_of_opening(struct gv_warnings *warnings, const struct gv_model *model);
void gv_warn_of_capture(struct gv_warnings *warnings, const struct gv_source *source,
                        const struct gv_ledger_view *ledger);

/* Where a bound selection does not fit the capture. */
void gv_warn_of_selection(struct gv_warnings *warnings, const struct gv_selection *selection,
                          const struct gv_model *model);
