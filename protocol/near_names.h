/* What the board and the host both say of a --probe that cannot be had. */
#pragma once

#include "protocol/probes.h"

enum {
    GV_NEAR_NAMES = 3,
};

/* The names that are spelled most nearly as `wanted`. Set that, and leave the rest zeroes. */
struct gv_near_names {
    const char *wanted;
    size_t count;
    struct gv_near_name {
        size_t distance;
        char text[128];
    } best[GV_NEAR_NAMES + 1]; /* the nearest first */
};

/* It keeps a copy. A name is near also if its last part is, as `run` is for `Worker::run`. */
void gv_near_names_offer(struct gv_near_names *near, const char *name);

/* These return -1. `has_symbols` says that the names came from a whole symbol table. */
int gv_fail_no_match(const struct gv_probe_spec *spec, const struct gv_near_names *near,
                     bool has_symbols, struct gv_error *error);
int gv_fail_ifunc(struct gv_error *error);
