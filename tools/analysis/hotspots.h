/* Where a profile's samples fell: the table behind `gavial top`. */
#pragma once

#include "tools/analysis/profile.h"

enum gv_grouping {
    GV_BY_FUNCTION,
    GV_BY_LINE,
    GV_BY_LIBRARY,
    GV_BY_THREAD,
    GV_BY_PROCESS,
};

struct gv_hotspot_options {
    enum gv_grouping by;
    bool inlined;         /* inlined calls are frames of their own; always so by line */
    const char *function; /* whose callers and callees are wanted, or NULL */
};

struct gv_hotspot {
    const char *name;               /* of the function, library, thread or process; not escaped */
    const struct gv_module *module; /* by function, line and library */
    const char *file;               /* by line, where it is known */
    uint32_t line;                  /* likewise */
    const struct gv_profile_thread *thread; /* by thread and process */
    struct gv_amount self;
    struct gv_amount total; /* a sample counts once, however deep the recursion */
    uint64_t occurrences;   /* every frame counts */
    /* The samples in which it called the chosen function, or was called by it, directly. */
    struct gv_amount as_caller;
    struct gv_amount as_callee;
    bool chosen;
};

struct gv_relative {
    const struct gv_hotspot *hotspot;
    struct gv_amount amount;
};

struct gv_relatives {
    GV_VECTOR(struct gv_relative) list; /* the largest first */
};

/* It borrows from the profile. All zeroes is empty. */
struct gv_hotspots {
    uint64_t total_frames;
    GV_VECTOR(struct gv_hotspot) rows; /* by self, then by total */
    struct gv_relatives callers;       /* of the chosen function */
    struct gv_relatives callees;
};

void gv_hotspots_make(struct gv_hotspots *hotspots, const struct gv_profile *profile,
                      const struct gv_hotspot_options *options);
void gv_hotspots_clear(struct gv_hotspots *hotspots);
