/*
 * The run time of processes' threads, summed in cells of one width. It spares a wide view of a
 * process from painting the lanes of all its threads. The width doubles as the capture grows.
 */
#pragma once

#include "tools/ui/summary/raster.h"

/* Set `start`, and leave the rest zeroes. */
struct gv_crowds {
    uint64_t start;
    unsigned doublings;
    GV_VECTOR(struct gv_crowd) list; /* by a process's index */
};

void gv_crowds_clear(struct gv_crowds *crowds);
uint64_t gv_crowds_cell_width(const struct gv_crowds *crowds);

/* False when out of memory. */
bool gv_crowds_add(struct gv_crowds *crowds, uint32_t process, uint64_t from, uint64_t to);
void gv_crowds_paint(const struct gv_crowds *crowds, uint32_t process, struct gv_raster *raster);
