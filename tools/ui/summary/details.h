/* Exact sketches of segments of a capture. When they are over their budget, the least recently used
 * go. */
#pragma once

#include "tools/ui/summary/sketch.h"

/* Set `source` and `budget`, and leave the rest zeroes. */
struct gv_details {
    struct gv_source *source;
    size_t budget;

    GV_VECTOR(struct gv_detail *) list;
    size_t size;
    size_t largest; /* of any sketch so far */
    uint64_t uses;
};

/* What painting may spend on reading segments, and how that went. */
struct gv_effort {
    uint64_t deadline; /* by gv_now; one segment is read in any case */
    size_t segments_read;
    bool rough; /* time ran out, and asking again will give a finer picture */
};

/* The time from one checkpoint to the next, or from the last to the horizon. */
struct gv_segment {
    size_t number;
    uint64_t from;
    uint64_t to;
};

void gv_details_clear(struct gv_details *details);

/* The number of the segment that holds the moment just before `time`. */
size_t gv_segment_at(const struct gv_details *details, uint64_t time);
struct gv_segment gv_segment(const struct gv_details *details, size_t number, uint64_t horizon);

/* Gives a sketch that has all that has ended and touches a segment, until the next call; or NULL if
 * time ran out. */
int gv_details_find(struct gv_details *details, struct gv_segment segment, struct gv_effort *effort,
                    const struct gv_sketch **found, struct gv_error *error);
