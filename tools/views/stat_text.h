/* Counters as tables. */
#pragma once

#include "tools/analysis/stat.h"

struct gv_stat_layout {
    bool per_cpu;
    size_t limit;   /* of threads */
    bool continued; /* an interval has been printed, and with it the titles */
};

/* The time of the totals in which the counters were not paused. Rates are of this. */
uint64_t gv_stat_counted_time(const struct gv_stat *stat);

/* The table of totals: a line for each counter, and one of titles. */
void gv_stat_print_counters(const struct gv_stat *stat);
/* That table, those of the CPUs and threads, and what their marks mean. */
void gv_stat_print_totals(struct gv_stat *stat, const struct gv_stat_layout *layout);
void gv_stat_print_interval(struct gv_stat *stat, struct gv_stat_layout *layout);
