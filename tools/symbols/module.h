/* A binary, the kernel, or a JIT's code; and the names of the places in it. Read on first use. */
#pragma once

#include <elfutils/libdw.h>

#include "tools/symbols/locate.h"

enum gv_module_kind {
    GV_MODULE_FILE,
    GV_MODULE_KERNEL, /* the kernel, or one of its modules */
    GV_MODULE_JIT,    /* a process's executable memory that no file backs */
    GV_MODULE_NONE,   /* stands for addresses that nothing was mapped at */
};

/* There is one for each name in a module, so pointers can be compared. Text is not escaped. */
struct gv_function {
    uint32_t id;      /* dense, from 0 */
    const char *name; /* demangled; "FILE+0xOFFSET" if it is not `known` */
    const struct gv_module *module;
    bool known;
};

struct gv_source_line {
    const struct gv_function *function;
    const char *file; /* or NULL */
    uint32_t line;    /* or 0 */
};

/* There is one for each offset in a module. If its name comes late, it is changed in place. */
struct gv_location {
    uint32_t id; /* dense, from 0 */
    struct gv_module *module;
    uint64_t offset; /* in the file; for other kinds of module, the address itself */
    const struct gv_function *function; /* the real one, as the symbol table has it */
    /* Filled by gv_symbols_sources. */
    const struct gv_source_line *sources;
    uint32_t source_count;
};

struct gv_module {
    uint32_t id; /* dense, from 0 */
    enum gv_module_kind kind;
    const char *name; /* the last part of the path, or "[kernel]" and the like */
    struct gv_file_identity file;
    uint32_t pid;         /* of a JIT */
    uint64_t code_offset; /* where its first mapping starts in the file */
    GV_VECTOR(struct gv_location *) unnamed;
    bool stopped_unwinder; /* a stack was cut here */

    /* The rest is the library's own. */
    struct gv_module *next; /* with the same hash */
    bool has_news;
    bool located;
    bool symbols_read;
    bool dwarf_read;
    struct gv_found found;
    struct gv_found supplement; /* what dwz moved out of the debug file */
    struct gv_symbol_table table;
    uint64_t slide; /* of the kernel, from its link-time addresses */
    Dwarf *dwarf;
    Dwarf *supplement_dwarf;
    Dwarf_CFI *eh_frame;
    struct gv_lines *lines;
    struct gv_map locations; /* by offset */
    struct gv_map rules;
};

void gv_module_free(struct gv_module *module);

/* Each of these does its work once, and the steps before it too. */
void gv_module_locate(struct gv_module *module, struct gv_locator *locator);
void gv_module_read_symbols(struct gv_module *module, struct gv_locator *locator);
void gv_module_read_dwarf(struct gv_module *module, struct gv_locator *locator);

/* The link-time address of an offset, in a module that was located. */
bool gv_module_address(const struct gv_module *module, uint64_t offset, uint64_t *address);
