#pragma once

#include "tools/why/why.h"

/* Prints a delay and its larger causes, or with `whole` all of them with their stacks. */
void gv_print_delay(const struct gv_delay *delay, bool whole);
/* Says what more a capture with other events would have told. */
void gv_print_summary(const struct gv_question *question);
void gv_print_lacks(unsigned lacks);
