#pragma once

#include <libiberty/demangle.h>

/* Returns a C++ or Rust name for the caller to free, or NULL. `flags` are libiberty's. */
char *gv_demangle(const char *symbol, int flags);
