/* One track's answer: a stretch of time, divided into a column for each pixel. */
#pragma once

#include "common/vector.h"

enum gv_doing {
    GV_DOING_RUNNING,
    GV_DOING_RUNNABLE,
    GV_DOING_BLOCKED, /* uninterruptibly */
    GV_DOINGS,
    GV_DOING_UNKNOWN = GV_DOING_RUNNABLE, /* on a CPU */
};

/* One slice, or a summary of several. */
struct gv_stretch {
    uint64_t from;
    uint64_t to;
    uint64_t amounts[GV_DOINGS];
    uint32_t who;    /* on a CPU the index of the task that ran most; in a thread's slice its CPU */
    uint32_t merged; /* true or false; any bytes from the cache are a valid number */
};

struct gv_window {
    uint64_t from;
    uint64_t to;
    uint32_t width; /* in pixels */
};

struct gv_raster_column {
    float shares[GV_DOINGS]; /* of the column's time */
    float votes;
    uint32_t who;
};

struct gv_raster {
    struct gv_window window;
    double scale; /* pixels in a nanosecond */
    struct gv_raster_column *columns;
    /* If it is set, a slice that is wide enough to point at goes to `slices`, not to columns. */
    bool keeps_slices;
    GV_VECTOR(struct gv_stretch) slices;
};

void gv_raster_init(struct gv_raster *raster, struct gv_window window, bool keeps_slices);
void gv_raster_clear(struct gv_raster *raster);

/* Adds the part of a stretch that lies between two times, which lie within the window. A slice
 * that is added in parts is kept whole, with its first. */
void gv_raster_add(struct gv_raster *raster, const struct gv_stretch *stretch, uint64_t from,
                   uint64_t to);

static inline enum gv_doing gv_stretch_doing(const struct gv_stretch *stretch)
{
    return stretch->amounts[GV_DOING_RUNNING]    ? GV_DOING_RUNNING
           : stretch->amounts[GV_DOING_RUNNABLE] ? GV_DOING_RUNNABLE
                                                 : GV_DOING_BLOCKED;
}
