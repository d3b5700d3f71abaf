#include "tools/exporter/span_times.h"

#include <xxhash.h>

#include "protocol/name_match.h"

#define MOST_NAMES 64
#define OTHER_NAMES "(other spans)"

struct named_times {
    struct gv_latency_histogram histogram;
    double *incomplete;
};

void gv_span_times_clear(struct gv_span_times *times)
{
    gv_map_clear(&times->by_name);
    gv_arena_clear(&times->arena);
}

static struct named_times *times_of(struct gv_span_times *times, const char *name)
{
    uint64_t key = XXH3_64bits(name, strlen(name));
    struct named_times *named = gv_map_get(&times->by_name, key);
    if (named)
        return named;
    if (times->by_name.count >= MOST_NAMES && strcmp(name, OTHER_NAMES) != 0)
        return times_of(times, OTHER_NAMES);
    named = gv_arena_alloc(&times->arena, sizeof(*named));
    named->histogram = gv_latency_histogram_find(times->table, times->board, GV_METRIC_SPAN,
                                                 GV_METRIC_UNFINISHED_SPAN, "span", name);
    named->incomplete = GV_SERIES(times->table, GV_METRIC_INCOMPLETE_SPANS, "span", name);
    gv_map_put(&times->by_name, key, named);
    return named;
}

static bool is_wanted(const struct gv_span_times *times, const struct gv_span *span)
{
    GV_EACH (glob, &times->board->spans)
        if (gv_text_matches(*glob, span->name))
            return true;
    return !times->board->spans.count && !span->of_markers;
}

static void take_span(void *context, const struct gv_span *span)
{
    struct gv_span_times *times = context;
    if (!is_wanted(times, span))
        return;
    struct named_times *named = times_of(times, span->name);
    if (span->has_begin && span->end != GV_SPAN_END_LOST && span->end != GV_SPAN_LEFT)
        gv_latency_histogram_add(&named->histogram, times->board, span->to - span->from);
    else
        *named->incomplete += 1;
}

void gv_span_times_init(struct gv_span_times *times, const struct gv_board *board,
                        struct gv_query *query, struct gv_series_table *table)
{
    *times = (struct gv_span_times){.board = board, .table = table};
    if (board->spans.count || gv_span_options_any(&board->capture.spans))
        gv_query_subscribe(query, &(struct gv_handlers){.span = take_span}, times);
}

void gv_span_times_update(struct gv_span_times *times, const struct gv_query *query)
{
    size_t position = 0;
    for (struct named_times *named; (named = gv_map_next(&times->by_name, &position));)
        *named->histogram.unfinished = 0;
    GV_EACH_OPEN (const struct gv_open_span, open, &query->spans.open) {
        struct gv_span span = gv_span_so_far(open, query->horizon);
        if (span.end != GV_SPAN_STILL_OPEN || !is_wanted(times, &span))
            continue;
        double *longest = times_of(times, span.name)->histogram.unfinished;
        *longest = GV_MAX(*longest, (double)(span.to - span.from));
    }
}
