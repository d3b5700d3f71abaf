/* What weakens every result from a capture. The command line and the GUI show the same warnings. */
#pragma once

#include "tools/analysis/ledger.h"

/* `cause` is not escaped, and `cure` may be empty. Both last only for the call. */
typedef void gv_warning_taker(void *context, const char *cause, const char *cure);

/* Gives `take` each warning in turn. `name` is what the user calls the capture. */
void gv_capture_warnings(const struct gv_model *model, const struct gv_ledger_view *ledger,
                         const char *name, gv_warning_taker *take, void *context);
