/* Estimates of a process's clock, from when one of its markers arrived. */
#include "tests/support/unit.h"

#include "common/clock.h"
#include "daemon/signals/mark_clock.h"

#define SINCE (5000 * GV_SECOND + 950 * GV_MILLISECOND)
#define MADE (SINCE + 30 * GV_MILLISECOND)
#define UNTIL (SINCE + 100 * GV_MILLISECOND)

/* Returns where a marker is placed that was made at `made`, by a clock with this offset. */
static uint64_t placed(uint64_t made, int64_t offset)
{
    uint64_t time = made + (uint64_t)offset;
    return time - gv_mark_clock_estimate(time, SINCE, UNTIL).offset;
}

static void whole_seconds_are_exact(void **state)
{
    const int64_t seconds[] = {0, 1, -1, 2, -4999, 1000000000};
    const uint64_t times[] = {SINCE, MADE, UNTIL};
    for (size_t i = 0; i < GV_LENGTH(seconds); i++)
        for (size_t at = 0; at < GV_LENGTH(times); at++)
            assert_int_equal(placed(times[at], seconds[i] * (int64_t)GV_SECOND), times[at]);
}

static void a_preempted_thread_is_not_taken_to_have_an_offset(void **state)
{
    assert_int_equal(placed(SINCE - 400 * GV_MILLISECOND, 0), SINCE - 400 * GV_MILLISECOND);
}

static void the_daemons_own_offset_is_exact(void **state)
{
    gv_monotonic_offset = -77123456789;
    uint64_t same = placed(MADE, gv_monotonic_offset), outside = placed(MADE, 0);
    gv_monotonic_offset = 0;
    assert_int_equal(same, MADE);
    assert_int_equal(outside, MADE);
}

static void any_other_is_within_the_interval(void **state)
{
    for (int64_t offset = 700000001; offset < 4000000000; offset += 13000000) {
        assert_in_range(placed(MADE, offset), SINCE, UNTIL);
        assert_in_range(placed(MADE, -offset), SINCE, UNTIL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_seconds_are_exact),
        cmocka_unit_test(a_preempted_thread_is_not_taken_to_have_an_offset),
        cmocka_unit_test(the_daemons_own_offset_is_exact),
        cmocka_unit_test(any_other_is_within_the_interval),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
