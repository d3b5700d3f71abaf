#include "tools/views/histogram_text.h"

#define BAR "########################################"

void gv_print_octaves(const struct gv_histogram *histogram, const char *counted)
{
    const struct gv_table_column columns[] = {{"From"}, {"Below"}, {counted}, {"", true}, {0}};
    uint64_t most = 1;
    for (struct gv_octave octave = {0}; gv_histogram_next_octave(histogram, &octave);)
        most = GV_MAX(most, octave.count);
    GV_TABLE (table, columns)
        for (struct gv_octave octave = {0}; gv_histogram_next_octave(histogram, &octave);) {
            gv_table_time(&table, octave.from);
            gv_table_time(&table, octave.to);
            gv_table_count(&table, octave.count);
            gv_table_cell(&table, "%.*s", (int)((octave.count * strlen(BAR) + most - 1) / most),
                          BAR);
        }
}

json_t *gv_json_octaves(const struct gv_histogram *histogram)
{
    json_t *octaves = json_array();
    for (struct gv_octave octave = {0}; gv_histogram_next_octave(histogram, &octave);)
        octaves = gv_json_append(
            octaves, json_pack("{s:o,s:o,s:o}", "from_ns", gv_json_u64(octave.from), "to_ns",
                               gv_json_u64(octave.to), "count", gv_json_u64(octave.count)));
    return octaves;
}
