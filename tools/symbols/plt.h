/* The stubs through which a program calls into libraries. They have no symbols of their own. */
#pragma once

#include "tools/symbols/elf_file.h"

/* Adds each as NAME@plt, and the rest of their sections as @plt. */
void gv_plt_read(const struct gv_elf *file, struct gv_symbol_table *table);
bool gv_plt_holds(const struct gv_elf *file, uint64_t address);
