/* All that a probe could name in its file or in the kernel, for matching and for gavial list. */
#pragma once

#include "daemon/probes/static_probes.h"
#include "protocol/probes.h"

/* Valid only during the call. */
struct gv_candidate {
    const char *name;
    bool matches;
    const struct gv_program_symbol *function; /* one of these two is set */
    const struct gv_static_probe *static_probe;
};

/* `program` is NULL for the kernel. It blocks. */
void gv_candidates(const struct gv_probe_spec *spec, const struct gv_program *program,
                   void (*take)(void *context, const struct gv_candidate *candidate),
                   void *context);
