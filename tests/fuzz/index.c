/* An index from the cache, for a capture that stays the same. */
#include "tests/fuzz/harness.h"
#include "tests/support/random_capture.h"

static struct gv_source *open_capture(void)
{
    static struct gv_buffer capture;
    if (!capture.size)
        gv_random_capture(1, 5000, &capture);
    struct gv_source *source = gv_open_bytes(capture.data, capture.size, &(struct gv_error){0});
    GV_MUST(source && gv_source_scan(source, UINT64_MAX, &(struct gv_error){0}) == 0);
    return source;
}

static void run(struct gv_bytes input)
{
    GV_AUTO(gv_source_free) struct gv_source *source = open_capture();
    if (gv_index_read(&source->index, &source->model, input))
        gv_fuzz_query_ranges(source);
}

static void sow(struct gv_seeds *seeds)
{
    GV_AUTO(gv_source_free) struct gv_source *source = open_capture();
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_query_init(&query, source, &gv_everything);
    gv_made_run(&query, NULL, NULL);
    GV_MUST(source->index.checkpoints.count > 2);
    gv_index_write(&source->index, &source->model, gv_seeds_add(seeds));
}

const struct gv_harness gv_fuzz_index = {"index", run, sow};
