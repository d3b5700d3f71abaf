/*
 * The executable mappings of one process, as the state keeps them. The kernel reports no unmapping,
 * so a process that maps code again and again would gather them without end. Adding one takes
 * amortised logarithmic time, and a process that has too many loses some of its own.
 */
#pragma once

#include "common/vector.h"
#include "protocol/capture.pb-c.h"

/* Shared by a process and those that it forked. */
struct gv_shared_mapping {
    size_t references;
    size_t size;
    Gv__Mapping message;
    uint8_t text[]; /* its path and build id */
};

/* Set `memory`, and leave the rest zeroes. */
struct gv_mappings {
    size_t *memory; /* the bytes in use by all that share this count */
    /* Oldest first. A newer one hides an older one where they overlap. */
    GV_VECTOR(struct gv_shared_mapping *) list;
    size_t size;           /* of those in the list, whether shared or not */
    size_t compacted_size; /* `size` when hidden mappings were last removed */
    bool partial;          /* some that were not hidden have been dropped */
};

/* Removes them all, as exec does. More may be added afterwards. */
void gv_mappings_clear(struct gv_mappings *mappings);

/* These are false when out of memory. `message` is copied. */
bool gv_mappings_add(struct gv_mappings *mappings, const Gv__Mapping *message);
bool gv_mappings_inherit(struct gv_mappings *child, const struct gv_mappings *parent);

/*
 * Returns a flag for each mapping of the list, which is set if the mapping lies wholly within a
 * newer one. The caller frees the flags. Returns NULL for an empty list, and when out of memory.
 */
bool *gv_mappings_find_hidden(const struct gv_mappings *mappings);

/*
 * Drops mappings until they take at most `size` bytes. The oldest stay, since they are the program
 * and its libraries, and so do the newest, which are the likeliest to be still mapped.
 */
void gv_mappings_shrink(struct gv_mappings *mappings, size_t size);
