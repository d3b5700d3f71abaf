#pragma once

#include "tools/model/naming.h"

/* Prints a line for each frame, innermost first. */
void gv_print_stack(struct gv_naming *naming, const struct gv_stack *stack);
