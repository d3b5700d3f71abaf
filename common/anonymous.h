#pragma once

#include <string.h>

#include "common/macros.h"

/* Whether a mapping's path stands for plain memory, where only generated code can run. */
static inline bool gv_path_is_anonymous(const char *path, size_t length)
{
    static const char *const starts[] = {
        "//anon", "[anon", "[heap]", "[stack", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:",
    };
    for (size_t i = 0; i < GV_LENGTH(starts); i++)
        if (length >= strlen(starts[i]) && memcmp(path, starts[i], strlen(starts[i])) == 0)
            return true;
    return length == 0;
}
