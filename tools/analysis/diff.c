#include "tools/analysis/diff.h"

#include <math.h>

#include "common/clock.h"
#include "protocol/generic_events.h"

/* How far two runs differ for reasons that hold throughout each; docs/diff.md lists these. */
#define RATE_FLOOR 0.2
#define LEAST_CPU 0.001
#define MEDIAN_FACTOR 1.5
#define TAIL_FACTOR 2.0
#define LEAST_LATENCY (5.0 * GV_MICROSECOND)

enum {
    FEWEST_BEYOND = 5, /* a percentile with fewer waits beyond it is a maximum in disguise */
};

void gv_diff_clear(struct gv_diff *diff)
{
    for (size_t i = 0; i < GV_FIGURES; i++)
        GV_RELEASE(&diff->rows[i]);
    GV_RELEASE(&diff->notes);
    gv_arena_clear(&diff->arena);
}

static struct gv_change compare_rates(const struct gv_estimate rates[GV_SIDES], double scale,
                                      double least, size_t comparisons)
{
    double values[GV_SIDES], noises[GV_SIDES], critical = gv_noise_critical(comparisons);
    for (size_t side = 0; side < GV_SIDES; side++) {
        values[side] = scale * rates[side].value;
        noises[side] = scale * gv_noise_of(rates[side], critical);
    }
    return gv_judge(values, noises, fmax(least, RATE_FLOOR * fmin(values[GV_OLD], values[GV_NEW])));
}

struct percentile {
    double value;
    double low; /* of what another run might give; NaN if that cannot be told */
    double high;
};

/* Woodruff's interval: the error in the share of waits beyond it, turned back into times. */
static struct percentile percentile_of(const struct gv_digest_thread *thread, uint32_t permille,
                                       double critical)
{
    const struct gv_histogram *all = &thread->latency;
    uint64_t value = gv_histogram_percentile(all, permille);
    double count = (double)all->count, share = permille / 1000.0;
    struct gv_series beyond = {0}, waits = {0};
    for (size_t i = 0; i < GV_COARSE_BLOCKS; i++) {
        waits.at[i] = thread->latencies[i].count;
        beyond.at[i] =
            waits.at[i] - gv_histogram_below(&thread->latencies[i],
                                             gv_histogram_floor(gv_histogram_bucket(value)));
    }
    struct gv_estimate estimate = gv_estimate_ratio(&beyond, &waits);
    estimate.counting = sqrt(share * (1 - share) / count);
    double error = gv_noise_of(estimate, critical);
    if (isnan(error) || all->count * (1000 - permille) / 1000 < FEWEST_BEYOND)
        return (struct percentile){all->count ? (double)value : NAN, NAN, NAN};
    return (struct percentile){
        (double)value,
        (double)gv_histogram_at_rank(all, (uint64_t)fmax(1, (share - error) * count)),
        (double)gv_histogram_at_rank(all, (uint64_t)fmin(count, ceil((share + error) * count)))};
}

static struct gv_change compare_latencies(const struct gv_digest_thread *const threads[GV_SIDES],
                                          uint32_t permille, size_t comparisons)
{
    double critical = gv_noise_critical(comparisons);
    struct percentile old = percentile_of(threads[GV_OLD], permille, critical);
    struct percentile new = percentile_of(threads[GV_NEW], permille, critical);
    const struct percentile *less = new.value < old.value ? &new : &old;
    const struct percentile *more = less == &old ? &new : &old;
    /* The least that the one might be must be well above the most that the other might. */
    double bar = less->high * (permille > 500 ? TAIL_FACTOR : MEDIAN_FACTOR) + LEAST_LATENCY;
    return gv_judge((double[]){old.value, new.value}, (double[]){0, 0},
                    (bar - less->value) + (more->value - more->low));
}

static struct gv_change compare_figure(const struct gv_diff *diff, enum gv_figure figure,
                                       const struct gv_digest_thread *const threads[GV_SIDES],
                                       size_t comparisons)
{
    static const uint32_t permilles[GV_FIGURES] = {
        [GV_FIGURE_P50] = 500,      [GV_FIGURE_P99] = 990,      [GV_FIGURE_P999] = 999,
        [GV_FIGURE_MAX] = 1000,     [GV_FIGURE_SPAN_P50] = 500, [GV_FIGURE_SPAN_P99] = 990,
        [GV_FIGURE_SPAN_MAX] = 1000};
    if (permilles[figure])
        return compare_latencies(threads, permilles[figure], comparisons);
    struct gv_estimate rates[GV_SIDES];
    for (size_t side = 0; side < GV_SIDES; side++) {
        const struct gv_digest_thread *thread = threads[side];
        rates[side] = gv_digest_rate(diff->sides[side],
                                     figure == GV_FIGURE_CPU ? &thread->run_ns : &thread->switches);
        if (figure == GV_FIGURE_CPU)
            rates[side].counting = 0;
    }
    return figure == GV_FIGURE_CPU ? compare_rates(rates, 1, LEAST_CPU, comparisons)
                                   : compare_rates(rates, GV_SECOND, 0, comparisons);
}

/* Adds the figures from `first` to `last` of one name, which `maps` have for each side. */
static void add_name(struct gv_diff *diff, const struct gv_map *const maps[GV_SIDES],
                     const char *name, enum gv_figure first, enum gv_figure last)
{
    static const struct gv_digest_thread nobody;
    const struct gv_digest_thread *threads[GV_SIDES];
    struct gv_diff_row row = {name};
    for (size_t side = 0; side < GV_SIDES; side++) {
        threads[side] = gv_map_get(maps[side], gv_name_key(name)) ?: &nobody;
        row.present[side] = threads[side] != &nobody;
    }
    if (last == GV_FIGURE_MAX &&
        (!threads[GV_OLD]->latency.count || !threads[GV_NEW]->latency.count))
        last = GV_FIGURE_SWITCHES;
    for (enum gv_figure figure = first; figure <= last; figure++) {
        row.change =
            compare_figure(diff, figure, threads, GV_MAX(maps[GV_OLD]->count, maps[GV_NEW]->count));
        for (size_t side = 0; side < GV_SIDES; side++)
            row.unfinished[side] = gv_figure_is_maximum(figure) &&
                                   gv_histogram_max_is_unfinished(&threads[side]->latency);
        GV_PUSH(&diff->rows[figure], row);
    }
}

static void add_names(struct gv_diff *diff, const struct gv_map *old, const struct gv_map *new,
                      enum gv_figure first, enum gv_figure last)
{
    const struct gv_map *const maps[] = {old, new};
    for (size_t side = 0; side < GV_SIDES; side++) {
        size_t position = 0;
        for (const struct gv_digest_thread *named; (named = gv_map_next(maps[side], &position));)
            if (side == GV_OLD || !gv_map_get(old, gv_name_key(named->name)))
                add_name(diff, maps, named->name, first, last);
    }
}

/* Notes that `cause` holds of the sides that lack something. Returns whether both have it. */
static bool both_have(struct gv_diff *diff, bool old, bool new, const char *cause, const char *cure)
{
    if (old && new)
        return true;
    struct gv_error note;
    gv_error_set(&note, false, 0, "%s %s",
                 old   ? "the new capture has no"
                 : new ? "the old capture has no"
                       : "neither capture has",
                 cause);
    gv_error_set_cure(&note, "%s", cure);
    GV_PUSH(&diff->notes, note);
    return false;
}

static void compare_threads(struct gv_diff *diff)
{
    const struct gv_digest *old = diff->sides[GV_OLD], *new = diff->sides[GV_NEW];
    if (!both_have(diff, gv_model_has_switches(old->model), gv_model_has_switches(new->model),
                   "switches, so threads are not compared", "gavial record always records them"))
        return;
    bool latencies = both_have(diff, old->has_wakeups, new->has_wakeups,
                               "wakeups, so latency is not compared", "record both with --wakeups");
    add_names(diff, &old->threads, &new->threads, GV_FIGURE_CPU,
              latencies ? GV_FIGURE_MAX : GV_FIGURE_SWITCHES);
}

static struct gv_estimate counter_rate(const struct gv_digest *digest, const char *name)
{
    for (size_t i = 0; digest->has_counters && i < digest->stat.count; i++) {
        const char *own = gv_stat_counter(&digest->stat, i)->name;
        if ((strcmp(own, name) != 0 && !gv_are_aliases(own, name)) ||
            gv_stat_of_cpu(&digest->stat, GV_STAT_TOTAL, GV_NO_CPU, i).error)
            continue;
        struct gv_digest_counter counter = digest->counters[i];
        gv_series_fit(&counter.counts, digest->counted_to - digest->from, GV_COARSE_BLOCKS);
        gv_series_fit(&counter.times, digest->counted_to - digest->from, GV_COARSE_BLOCKS);
        struct gv_estimate rate = gv_estimate_ratio(&counter.counts, &counter.times);
        rate.counting = sqrt((double)counter.value + 1) / (double)gv_series_sum(&counter.times);
        return rate;
    }
    return (struct gv_estimate){NAN};
}

static void compare_counters(struct gv_diff *diff)
{
    for (size_t side = 0; side < GV_SIDES; side++) {
        const struct gv_digest *digest = diff->sides[side];
        if (*digest->no_counters.cause &&
            (side == GV_OLD || !*diff->sides[GV_OLD]->no_counters.cause))
            GV_PUSH(&diff->notes, digest->no_counters);
        for (size_t i = 0; digest->has_counters && i < digest->stat.count; i++) {
            const char *name = gv_stat_counter(&digest->stat, i)->name;
            struct gv_estimate rates[] = {counter_rate(diff->sides[GV_OLD], name),
                                          counter_rate(diff->sides[GV_NEW], name)};
            struct gv_diff_row row = {name,
                                      compare_rates(rates, GV_SECOND, 0, digest->stat.count),
                                      {!isnan(rates[GV_OLD].value), !isnan(rates[GV_NEW].value)}};
            if (row.present[side] && (side == GV_OLD || !row.present[GV_OLD]))
                GV_PUSH(&diff->rows[GV_FIGURE_COUNTER], row);
        }
    }
}

static void compare_functions(struct gv_diff *diff, bool inlined)
{
    const struct gv_profile *old = &diff->sides[GV_OLD]->profile;
    const struct gv_profile *new = &diff->sides[GV_NEW]->profile;
    if (!both_have(diff, old->total.samples, new->total.samples,
                   "samples in what is selected, so functions are not compared",
                   "record both with the timer on (no -F 0), and with -g for stacks"))
        return;
    if (old->has_stacks != new->has_stacks)
        both_have(diff, old->has_stacks, new->has_stacks, "stacks, so callers are not compared",
                  "record both with -g");
    if (strcmp(old->event, new->event) != 0 && !gv_are_aliases(old->event, new->event)) {
        struct gv_error note;
        gv_error_set(&note, false, 0, "the old samples are of %s, and the new of %s", old->event,
                     new->event);
        gv_error_set_cure(&note, "record both alike, or choose the event with -e");
        GV_PUSH(&diff->notes, note);
    }
    gv_diff_profiles(diff, inlined);
}

static double size_of(const struct gv_change *change)
{
    double growth = fabs(change->values[GV_NEW] - change->values[GV_OLD]);
    return isnan(growth) ? 0 : growth;
}

static int by_interest(const void *left, const void *right)
{
    const struct gv_diff_row *a = left, *b = right;
    return GV_COMPARE(gv_change_is_significant(&b->change), gv_change_is_significant(&a->change))
               ?: GV_COMPARE(size_of(&b->change), size_of(&a->change)) ?: strcmp(a->name, b->name);
}

void gv_diff_make(struct gv_diff *diff, const struct gv_digest *old, const struct gv_digest *new,
                  bool inlined)
{
    *diff = (struct gv_diff){{old, new}};
    compare_threads(diff);
    add_names(diff, &old->spans, &new->spans, GV_FIGURE_SPAN_P50, GV_FIGURE_SPAN_MAX);
    compare_counters(diff);
    compare_functions(diff, inlined);
    for (size_t figure = 0; figure < GV_FIGURES; figure++) {
        GV_SORT(&diff->rows[figure], by_interest);
        GV_EACH (row, &diff->rows[figure])
            diff->differences += gv_change_is_significant(&row->change);
    }
}
