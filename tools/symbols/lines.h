/*
 * Source lines and inlined calls, from DWARF. libdw's own look-ups need .debug_aranges, which
 * clang leaves out, and walk a whole unit for each address; so units and functions are indexed
 * here, each when it is first needed.
 */
#pragma once

#include <elfutils/libdw.h>

#include "common/macros.h"

enum {
    GV_DEEPEST_INLINING = 64,
};

/* The strings belong to the Dwarf, and may be NULL. */
struct gv_source_frame {
    const char *function; /* mangled, if it has such a name */
    const char *file;
    const char *folder; /* what a relative `file` starts from */
    uint32_t line;
};

struct gv_lines *gv_lines_new(Dwarf *dwarf);
void gv_lines_free(struct gv_lines *lines);

/* Fills `frames`, innermost first: all but the last were inlined. Returns how many, maybe 0. */
size_t gv_lines_find(struct gv_lines *lines, uint64_t address,
                     struct gv_source_frame frames[GV_DEEPEST_INLINING]);
/* Finds the function whose code holds an address, whatever was inlined there. */
bool gv_lines_function(struct gv_lines *lines, uint64_t address, Dwarf_Die *function);

/* A function's mangled name if it has one, or else its plain one; or NULL. */
const char *gv_die_symbol(Dwarf_Die *die);
