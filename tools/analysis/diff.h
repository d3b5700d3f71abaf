/* What differs between two captures, and whether it is more than noise. */
#pragma once

#include "tools/analysis/call_tree.h"
#include "tools/analysis/digest.h"

enum gv_figure {
    GV_FIGURE_CPU,      /* of a thread name: a share of one CPU */
    GV_FIGURE_SWITCHES, /* per second */
    GV_FIGURE_P50,      /* of wakeup latency, in nanoseconds; likewise the next three */
    GV_FIGURE_P99,
    GV_FIGURE_P999,
    GV_FIGURE_MAX,
    GV_FIGURE_SPAN_P50, /* of the lengths of one name of span; likewise the next two */
    GV_FIGURE_SPAN_P99,
    GV_FIGURE_SPAN_MAX,
    GV_FIGURE_COUNTER, /* per second */
    GV_FIGURE_SELF,    /* of a function: a share of all samples */
    GV_FIGURE_TOTAL,
    GV_FIGURES,
};

static inline bool gv_figure_is_latency(enum gv_figure figure)
{
    return figure >= GV_FIGURE_P50 && figure <= GV_FIGURE_SPAN_MAX;
}

static inline bool gv_figure_is_maximum(enum gv_figure figure)
{
    return figure == GV_FIGURE_MAX || figure == GV_FIGURE_SPAN_MAX;
}

struct gv_diff_row {
    const char *name; /* not escaped */
    struct gv_change change;
    bool present[GV_SIDES];
    bool unfinished[GV_SIDES]; /* a maximum whose wait had not ended */
};

/* Some of each capture's samples. */
struct gv_diff_part {
    uint64_t samples[GV_SIDES];
    struct gv_series *series; /* one for each side; NULL if it is too small to stand out */
};

/* A frame of the two profiles' merged call trees. */
struct gv_diff_call {
    const char *name;
    const char *library; /* or NULL */
    enum gv_call_kind kind;
    struct gv_diff_part total;
    struct gv_change change; /* of its share */
    struct gv_diff_call *child;
    struct gv_diff_call *sibling;
};

/* It borrows from the digests. All zeroes is empty. */
struct gv_diff {
    const struct gv_digest *sides[GV_SIDES];
    /* Those beyond noise come first; then the largest changes. */
    GV_VECTOR(struct gv_diff_row) rows[GV_FIGURES];
    size_t differences;
    struct gv_diff_call *root;        /* NULL if functions could not be compared */
    GV_VECTOR(struct gv_error) notes; /* what could not be compared, or not fairly */
    struct gv_arena arena;
};

/* With `inlined`, inlined calls are functions of their own. */
void gv_diff_make(struct gv_diff *diff, const struct gv_digest *old, const struct gv_digest *new,
                  bool inlined);
void gv_diff_clear(struct gv_diff *diff);

/* The part of gv_diff_make that fills the functions and `root`. */
void gv_diff_profiles(struct gv_diff *diff, bool inlined);
