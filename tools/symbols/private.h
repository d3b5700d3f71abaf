/* What the files of this library share. */
#pragma once

#include "tools/symbols/spaces.h"
#include "tools/symbols/symbols.h"

enum {
    GV_DEEPEST_STACK = 1024,
};

struct gv_symbols {
    uint16_t machine; /* EM_ */
    struct gv_locator locator;
    struct gv_arena arena;
    struct gv_spaces spaces;

    GV_VECTOR(struct gv_module *) modules;
    struct gv_map modules_by_hash;
    struct gv_module *kernel;
    struct gv_module *nowhere;
    struct gv_symbol_table kernel_symbols;
    const char *kernel_release;
    uint64_t kernel_text;
    size_t depth_limit;
    bool own_jit_maps;
    size_t limit;       /* of the footprint */
    size_t tables_size; /* of the modules' tables, in bytes */

    struct gv_map functions; /* by the hash of module and name */
    struct gv_map paths;     /* of sources, by their hash */
    struct gv_map stacks;    /* by the hash of chain and address space */
    uint32_t location_count;
    uint32_t stack_count;
    bool has_news; /* some module has */

    /* Room for the kernel's part, ours, and markers. */
    uint64_t chain[3 * GV_DEEPEST_STACK + 8];
};

static inline bool gv_symbols_is_full(const struct gv_symbols *symbols)
{
    return gv_symbols_footprint(symbols) > symbols->limit;
}

/* Names have come that the module's unnamed locations may be waiting for. */
static inline void gv_symbols_note_news(struct gv_symbols *symbols, struct gv_module *module)
{
    symbols->has_news = module->has_news = true;
}

/* Returns the one module of this kind and identity. */
struct gv_module *gv_symbols_intern_module(struct gv_symbols *symbols, enum gv_module_kind kind,
                                           const struct gv_file_identity *file, uint32_t pid);
/* The index of its DWARF, or NULL. */
struct gv_lines *gv_symbols_lines(struct gv_symbols *symbols, struct gv_module *module);
struct gv_location *gv_symbols_kernel_location(struct gv_symbols *symbols, uint64_t address);
struct gv_location *gv_symbols_user_location(struct gv_symbols *symbols, uint32_t pid,
                                             uint64_t time, uint64_t address);

/* Writes the user part of a chain, at most 2 * GV_DEEPEST_STACK + 1 entries; returns how many. */
size_t gv_unwind(struct gv_symbols *symbols, const struct gv_stack_input *sample, uint64_t *out);

/* What unwinding needs to know of an architecture. Registers have their DWARF numbers. */
struct gv_architecture {
    uint16_t machine;
    uint8_t word;
    uint8_t registers;
    uint8_t pc;
    uint8_t sp;
    uint8_t fp;
    const int8_t *from_perf; /* by perf's number, -1 for the unused; NULL if they are the same */
    uint8_t perf_registers;
};

/*
 * The rules for an offset in a module, or NULL. Unless the code was `interrupted` there, it is a
 * return address. On 32-bit ARM, the low bit of a return address is set for Thumb.
 */
const struct gv_rule *gv_rules_at(struct gv_symbols *symbols, const struct gv_architecture *cpu,
                                  struct gv_module *module, uint64_t offset, bool interrupted);
