/* The instructions of a function, for x86, arm64, ARM and Thumb on any host. */
#pragma once

#include "tools/symbols/symbols.h"

struct gv_listed_instruction {
    uint64_t address; /* as the file was linked */
    uint64_t target;  /* of a direct branch or call; else 0 */
    bool calls;
    const char *text;            /* with the target's name, and not escaped */
    struct gv_location location; /* with its sources; it is none of the library's own */
};

typedef GV_VECTOR(struct gv_listed_instruction) gv_disassembly;

/*
 * Appends the symbol that holds a location. Fails, with the cure, if the host lacks its code.
 * `starts` has a key for each offset at which an instruction is known to begin, which puts the
 * decoding back in step after data.
 */
int gv_disassemble(struct gv_symbols *symbols, const struct gv_location *location,
                   const struct gv_map *starts, gv_disassembly *out, struct gv_error *error);
