/* Runs are drawn from a known distribution, and gavial diff's method must tell chance from change.
 */
#include "tests/support/unit.h"

#include <math.h>

#include "common/clock.h"
#include "tools/analysis/noise.h"

enum {
    PAIRS = 200,
};

struct program {
    double share;     /* of one function */
    unsigned samples; /* a millisecond apart */
    unsigned burst;   /* so many in a row are all in the function, or all outside */
};

static struct gv_estimate run(struct program program, unsigned short seed[3])
{
    struct gv_series inside = {0}, all = {0};
    bool in = false;
    for (unsigned i = 0; i < program.samples; i++) {
        if (i % program.burst == 0)
            in = erand48(seed) < program.share;
        gv_series_add(&inside, i * GV_MILLISECOND, in);
        gv_series_add(&all, i * GV_MILLISECOND, 1);
    }
    return gv_estimate_share(&inside, &all);
}

/* In how many of the pairs of runs the verdict is that one. */
static unsigned count(enum gv_verdict verdict, struct program old, struct program new)
{
    unsigned short seed[3] = {1, 2, 3};
    unsigned found = 0;
    double critical = gv_noise_critical(1);
    for (unsigned pair = 0; pair < PAIRS; pair++) {
        struct gv_estimate a = run(old, seed), b = run(new, seed);
        double noises[] = {gv_noise_of(a, critical), gv_noise_of(b, critical)};
        found += gv_judge((double[]){a.value, b.value}, noises, 0).verdict == verdict;
    }
    return found;
}

static void chance_is_noise_at_any_length(void **state)
{
    assert_in_range(
        count(GV_VERDICT_NOISE, (struct program){0.3, 10000, 1}, (struct program){0.3, 2500, 1}),
        PAIRS - 2, PAIRS);
}

/* Their number alone would make the error seven times too small. */
static void samples_that_come_in_bursts_are_trusted_less(void **state)
{
    struct program bursty = {0.3, 10000, 50};
    assert_in_range(count(GV_VERDICT_NOISE, bursty, bursty), PAIRS - 2, PAIRS);
}

static void five_points_in_ten_thousand_samples_are_found(void **state)
{
    struct program less = {0.1, 10000, 1}, more = {0.15, 10000, 1};
    assert_int_equal(count(GV_VERDICT_MORE, less, more), PAIRS);
    assert_int_equal(count(GV_VERDICT_LESS, more, less), PAIRS);
}

static void a_few_samples_are_not_judged(void **state)
{
    assert_int_equal(
        count(GV_VERDICT_UNJUDGED, (struct program){0, 5, 1}, (struct program){1, 1000, 1}), PAIRS);
}

static void more_comparisons_raise_the_bar(void **state)
{
    /* The normal distribution's two-sided quantiles for 1e-3 and 1e-5. */
    assert_true(fabs(gv_noise_critical(1) - 3.2905) < 0.001);
    assert_true(fabs(gv_noise_critical(100) - 4.4172) < 0.001);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chance_is_noise_at_any_length),
        cmocka_unit_test(samples_that_come_in_bursts_are_trusted_less),
        cmocka_unit_test(five_points_in_ten_thousand_samples_are_found),
        cmocka_unit_test(a_few_samples_are_not_judged),
        cmocka_unit_test(more_comparisons_raise_the_bar),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
