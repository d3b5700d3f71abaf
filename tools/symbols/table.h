/* Names for ranges of addresses: an ELF symbol table, the kernel's list, or a JIT's. */
#pragma once

#include "common/arena.h"
#include "common/vector.h"

struct gv_symbol {
    uint64_t start;
    uint64_t end;
    const char *name;
    const char *module; /* of the kernel; else NULL */
    uint32_t rank;      /* where symbols overlap, the highest wins */
    bool thumb;
    bool chooses;    /* an IFUNC */
    bool open_ended; /* it has no size: it ends at the next symbol, and at `end` at the latest */
    uint64_t reach;  /* the highest end of this symbol and all before it */
};

/* All zeroes is an empty table. */
struct gv_symbol_table {
    GV_VECTOR(struct gv_symbol) symbols;
    struct gv_arena names;
    bool sorted;
};

void gv_symbol_table_clear(struct gv_symbol_table *table);

/* The memory that it holds, in bytes. */
static inline size_t gv_symbol_table_size(const struct gv_symbol_table *table)
{
    return table->symbols.count * sizeof(struct gv_symbol) + table->names.size;
}

/* Any number of symbols can share one long name, and each may need a copy. The rest go unnamed. */
static inline bool gv_symbol_table_has_room(const struct gv_symbol_table *table)
{
    return table->names.size < 128 * GV_MIB;
}

/* It borrows the symbol's strings. */
void gv_symbol_table_add(struct gv_symbol_table *table, struct gv_symbol symbol);
/* Lines of /proc/kallsyms. Those that make no sense, or are not code, are skipped. */
void gv_symbol_table_add_kallsyms(struct gv_symbol_table *table, struct gv_bytes text);
/* Lines of perf-PID.map. A JIT reuses its memory, so a later line wins. */
void gv_symbol_table_add_jit_map(struct gv_symbol_table *table, struct gv_bytes text);

/* The results last until the table changes. */
const struct gv_symbol *gv_symbol_table_find(struct gv_symbol_table *table, uint64_t address);
const struct gv_symbol *gv_symbol_table_named(const struct gv_symbol_table *table,
                                              const char *name);
