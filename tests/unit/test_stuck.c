/* Which sleeping threads a cycle trigger takes to be stuck. */
#include "tests/support/unit.h"

#include "common/clock.h"
#include "daemon/flight/threads.h"

enum {
    AUDIO = 10,
    PERIOD_US = 2000,
};

static void note_period(void *context, const Gv__Firing *firing)
{
    assert_true(firing->ongoing);
    *(uint64_t *)context = firing->period_ns / GV_MICROSECOND;
}

static void work(struct gv_threads *threads, uint64_t time)
{
    static const uint8_t kinds[] = {GV_MOVE_WOKEN, GV_MOVE_IN, GV_MOVE_OUT};
    for (size_t i = 0; i < GV_LENGTH(kinds); i++)
        gv_threads_take(threads,
                        &(struct gv_move){time + i * GV_MICROSECOND, .triggers = 1, .tid = AUDIO,
                                          kinds[i], GV_STATE_SLEEPING, .by_interrupt = true});
}

/* It is woken at these intervals, and then never again. Returns the firing's period, or 0. */
static uint64_t stuck_after(const uint64_t *intervals_us)
{
    struct gv_triggers triggers = {0};
    struct gv_error error;
    assert_int_equal(gv_set_trigger(&triggers, "cycle:audio:100ms", &error), 0);
    uint64_t period_us = 0, time = GV_SECOND;
    struct gv_threads threads = {&triggers, note_period, &period_us};
    work(&threads, time);
    for (; *intervals_us; intervals_us++) {
        time += *intervals_us * GV_MICROSECOND;
        work(&threads, time);
    }
    gv_threads_review(&threads, time + GV_SECOND);
    gv_triggers_clear(&triggers);
    return period_us;
}
#define STUCK_AFTER(...) stuck_after((const uint64_t[]){__VA_ARGS__, 0})
#define FOUR_ON_TIME PERIOD_US, PERIOD_US, PERIOD_US, PERIOD_US

static void eight_intervals_show_a_period(void **state)
{
    assert_int_equal(STUCK_AFTER(FOUR_ON_TIME, PERIOD_US, PERIOD_US, PERIOD_US), 0);
    assert_int_equal(STUCK_AFTER(FOUR_ON_TIME, FOUR_ON_TIME), PERIOD_US);
}

static void late_wakeups_do_not_hide_it(void **state)
{
    assert_int_equal(STUCK_AFTER(FOUR_ON_TIME, 2961, 1033, 2000, 2000, 2970, 1031, 2000, 2000, 2970,
                                 1029, 2934, 1065),
                     PERIOD_US);
}

static void nor_do_two_stalls_just_before_the_end(void **state)
{
    assert_int_equal(
        STUCK_AFTER(FOUR_ON_TIME, FOUR_ON_TIME, FOUR_ON_TIME, 5361, 725, 2000, 9100, 900),
        PERIOD_US);
}

static void a_thread_that_has_lost_its_period_is_only_asleep(void **state)
{
    assert_int_equal(STUCK_AFTER(FOUR_ON_TIME, FOUR_ON_TIME, FOUR_ON_TIME, FOUR_ON_TIME, 300, 7000,
                                 4100, 650, 12000, 90, 3300, 5200),
                     0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eight_intervals_show_a_period),
        cmocka_unit_test(late_wakeups_do_not_hide_it),
        cmocka_unit_test(nor_do_two_stalls_just_before_the_end),
        cmocka_unit_test(a_thread_that_has_lost_its_period_is_only_asleep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
