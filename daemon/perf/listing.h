/*
 * Lists of the names in tracefs and sysfs. A client's words are only ever matched against these,
 * so none of them becomes part of a path. Listing may block.
 */
#pragma once

#include "common/arena.h"
#include "common/vector.h"

/* All zeroes is an empty list. */
struct gv_listing {
    GV_VECTOR(const char *) list;
    struct gv_arena arena;
    bool failed; /* out of memory */
};

void gv_listing_clear(struct gv_listing *names);
/* Takes a name that outlives the list, or NULL for one that could not be made. */
void gv_listing_add(struct gv_listing *names, const char *name);

/* Adds, in order, the entries of a folder that match `glob` in any letter case. */
void gv_listing_add_folder(struct gv_listing *names, int at, const char *path, const char *glob);
/* Adds the tracepoints that match "SYSTEM:EVENT", or "EVENT" in any system. */
void gv_listing_add_tracepoints(struct gv_listing *names, int tracefs, const char *glob);
