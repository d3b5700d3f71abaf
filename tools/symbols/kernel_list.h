#pragma once

#include "tools/symbols/elf_file.h"

/*
 * For a capture that lacks its kernel's symbols, as a perf.data file does: fills the table from
 * perf's cache, or from /proc/kallsyms if this machine runs that kernel. `text` is the address
 * that _text had. Modules are left out unless it is the same boot.
 */
void gv_kernel_list_read(struct gv_symbol_table *table, const struct gv_build_id *id,
                         uint64_t text);
