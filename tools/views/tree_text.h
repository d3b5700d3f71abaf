#pragma once

#include "tools/analysis/critical_path.h"
#include "tools/analysis/process_groups.h"
#include "tools/views/view.h"

/* Of the groups of processes, it shows the `limit` with the most weight. */
void gv_print_tree(const struct gv_process_tree *tree, const struct gv_critical_path *path,
                   const struct gv_process_groups *groups, size_t limit);
