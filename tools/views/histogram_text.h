/* How histograms are shown, and times that may be unfinished. */
#pragma once

#include <stdio.h>

#include "common/units.h"
#include "tools/analysis/histogram.h"
#include "tools/formats/json.h"
#include "tools/formats/table.h"

/* A row for each power of two. `counted` is the title of the column of counts. */
void gv_print_octaves(const struct gv_histogram *histogram, const char *counted);
json_t *gv_json_octaves(const struct gv_histogram *histogram);

/* Adds a cell with the maximum, after a ">" if that is a time so far. */
static inline void gv_table_longest(struct gv_table *table, const struct gv_histogram *times)
{
    gv_table_cell(table, "%s%s", gv_histogram_max_is_unfinished(times) ? ">" : "",
                  gv_format_time(times->max).text);
}

/* The line under such a table, if any of its times are unfinished. */
static inline void gv_print_unfinished(uint64_t count)
{
    if (count)
        printf("Unfinished, and counted with the time so far: %s. A > marks such a time.\n",
               gv_format_count(count).text);
}
