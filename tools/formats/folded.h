#pragma once

#include "common/buffer.h"
#include "tools/analysis/call_tree.h"

/*
 * Appends a line for each stack, "thread;outermost;...;innermost VALUE", as flamegraph.pl and
 * speedscope read them.
 */
int gv_folded_write(struct gv_buffer *out, const struct gv_profile *profile,
                    struct gv_error *error);
