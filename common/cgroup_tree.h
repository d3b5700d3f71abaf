#pragma once

#include "common/macros.h"

/* Finds where a cgroup controller's tree is mounted. Returns its version, or 0 if there is none. */
int gv_cgroup_tree(const char *controller, char *top, size_t size);
