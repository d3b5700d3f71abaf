/* One function's own samples, by instruction and by source line. */
#pragma once

#include "tools/analysis/profile.h"
#include "tools/symbols/disassembly.h"

struct gv_annotated_line {
    const char *file;
    uint32_t line;
    uint64_t samples;
};

/* All zeroes is empty. */
struct gv_annotation {
    const struct gv_function *function;
    size_t others; /* functions that the name fits too, and that have fewer samples */
    uint64_t samples;
    gv_disassembly instructions;
    GV_VECTOR(struct gv_annotated_line) lines; /* of the innermost inlined call; by file and line */

    struct gv_map by_offset; /* of uint64_t */
    struct gv_arena arena;
};

/* `name` may be a glob, and may lack a C++ function's parameters. The profile must be finished. */
int gv_annotation_make(struct gv_annotation *annotation, const struct gv_profile *profile,
                       const char *name, struct gv_error *error);
void gv_annotation_clear(struct gv_annotation *annotation);

uint64_t gv_annotation_samples(const struct gv_annotation *annotation,
                               const struct gv_listed_instruction *instruction);
/* The samples of the line that an instruction is of. */
uint64_t gv_annotation_line_samples(const struct gv_annotation *annotation,
                                    const struct gv_source_line *source);
