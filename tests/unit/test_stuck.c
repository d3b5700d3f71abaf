/* Which threads a cycle trigger takes to be stuck. */
#include "tests/support/unit.h"

#include "common/clock.h"
#include "daemon/triggers/threads.h"

enum {
    AUDIO = 10,
    PACER,
    STRANGER,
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
    gv_threads_clear(&threads);
    gv_triggers_clear(&triggers);
    return period_us;
}
#define STUCK_AFTER(...) stuck_after((const uint64_t[]){__VA_ARGS__, 0})
#define FOUR_ON_TIME PERIOD_US, PERIOD_US, PERIOD_US, PERIOD_US

static void five_intervals_show_a_period(void **state)
{
    assert_int_equal(STUCK_AFTER(FOUR_ON_TIME), 0);
    assert_int_equal(STUCK_AFTER(FOUR_ON_TIME, PERIOD_US), PERIOD_US);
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

struct watch {
    struct gv_triggers triggers;
    struct gv_threads threads;
    bool finishes; /* the cycles that fire are expected to */
    size_t firings;
    uint64_t length_ms; /* of the last */
};

static void note_length(void *context, const Gv__Firing *firing)
{
    struct watch *watch = context;
    assert_int_equal(firing->ongoing, !watch->finishes);
    watch->firings++;
    watch->length_ms = (firing->to - firing->from) / GV_MILLISECOND;
}

static int begin_watch(void **state)
{
    static struct watch watch;
    watch = (struct watch){.threads = {&watch.triggers, note_length, &watch}};
    *state = &watch;
    return gv_set_trigger(&watch.triggers, "cycle:audio:100ms", &(struct gv_error){0});
}

static int end_watch(void **state)
{
    struct watch *watch = *state;
    gv_threads_clear(&watch->threads);
    gv_triggers_clear(&watch->triggers);
    return 0;
}

static void move(struct watch *watch, int32_t tid, uint8_t kind, uint64_t time_ms)
{
    gv_threads_take(&watch->threads,
                    &(struct gv_move){
                        .time = time_ms * GV_MILLISECOND, .triggers = 1, .tid = tid, .kind = kind});
}

/* No review comes between its last cycle, at 10 s, and its end. */
static void kill_asleep(struct watch *watch, uint64_t period_ms, uint64_t after_ms)
{
    for (uint64_t left = 10; left--;)
        work(&watch->threads, (10000 - left * period_ms) * GV_MILLISECOND);
    move(watch, AUDIO, GV_MOVE_WOKEN, 10000 + after_ms);
    move(watch, AUDIO, GV_MOVE_IN, 10000 + after_ms);
    move(watch, AUDIO, GV_MOVE_GONE, 10500 + after_ms);
}

static void a_deadlock_that_ends_in_a_kill_fires(void **state)
{
    struct watch *watch = *state;
    kill_asleep(watch, 2, 300);
    assert_int_equal(watch->firings, 1);
    assert_int_equal(watch->length_ms, 300);
}

static void a_kill_between_two_cycles_does_not(void **state)
{
    struct watch *watch = *state;
    kill_asleep(watch, 1000, 300);
    assert_int_equal(watch->firings, 0);
}

static void work_for(struct watch *watch, int32_t waker, uint64_t time_ms)
{
    static const uint8_t kinds[] = {GV_MOVE_WOKEN, GV_MOVE_IN, GV_MOVE_OUT};
    for (size_t i = 0; i < GV_LENGTH(kinds); i++)
        gv_threads_take(&watch->threads, &(struct gv_move){.time = time_ms * GV_MILLISECOND + i,
                                                           .triggers = 1,
                                                           .tid = AUDIO,
                                                           .kind = kinds[i],
                                                           .state = GV_STATE_SLEEPING,
                                                           .waker = waker});
}

/* A task wakes it each 200 ms, but once it is another, and after `after_ms`. */
static void meet_stranger(struct watch *watch, uint64_t after_ms, int32_t next_pacer)
{
    for (uint64_t cycle = 1; cycle <= 10; cycle++)
        work_for(watch, PACER, 200 * cycle);
    work_for(watch, STRANGER, 2000 + after_ms);
    for (uint64_t cycle = 11 + (after_ms == 200); cycle <= 20; cycle++)
        work_for(watch, next_pacer, 200 * cycle);
}

static void a_lock_lies_within_the_cycle_of_a_thread_that_a_task_paces(void **state)
{
    struct watch *watch = *state;
    watch->finishes = true;
    meet_stranger(watch, 150, PACER);
    assert_int_equal(watch->firings, 1);
    assert_int_equal(watch->length_ms, 150);
}

static void a_new_pacer_that_keeps_the_beat_fires_nothing(void **state)
{
    struct watch *watch = *state;
    meet_stranger(watch, 200, STRANGER);
    assert_int_equal(watch->firings, 0);
}

static void each_of_many_threads_that_spin_until_their_end_fires(void **state)
{
    struct watch *watch = *state;
    for (int32_t tid = 1; tid <= 1000; tid++) {
        move(watch, tid, GV_MOVE_WOKEN, 1000);
        move(watch, tid, GV_MOVE_IN, 1000);
    }
    for (int32_t tid = 1; tid <= 1000; tid++)
        move(watch, tid, GV_MOVE_GONE, 1250);
    assert_int_equal(watch->firings, 1000);
    assert_int_equal(watch->length_ms, 250);
    assert_int_equal(watch->threads.watched.count, 0);
}

static void a_thread_that_ended_in_a_gap_is_forgotten(void **state)
{
    struct watch *watch = *state;
    move(watch, AUDIO, GV_MOVE_WOKEN, 1000);
    move(watch, 0, GV_MOVE_FORGET, 1001);
    gv_threads_review(&watch->threads, 20 * GV_SECOND);
    assert_int_equal(watch->firings, 0);
    assert_int_equal(watch->threads.watched.count, 0);
}

#define WATCHING(test) cmocka_unit_test_setup_teardown(test, begin_watch, end_watch)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(five_intervals_show_a_period),
        cmocka_unit_test(late_wakeups_do_not_hide_it),
        cmocka_unit_test(nor_do_two_stalls_just_before_the_end),
        cmocka_unit_test(a_thread_that_has_lost_its_period_is_only_asleep),
        WATCHING(a_deadlock_that_ends_in_a_kill_fires),
        WATCHING(a_kill_between_two_cycles_does_not),
        WATCHING(a_lock_lies_within_the_cycle_of_a_thread_that_a_task_paces),
        WATCHING(a_new_pacer_that_keeps_the_beat_fires_nothing),
        WATCHING(each_of_many_threads_that_spin_until_their_end_fires),
        WATCHING(a_thread_that_ended_in_a_gap_is_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
