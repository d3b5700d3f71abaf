/* The rules that the daemon and the host have in common. */
#include "tests/support/unit.h"

#include "common/period.h"
#include "protocol/generic_events.h"
#include "protocol/name_match.h"

static void a_thread_is_named_by_its_text_a_glob_or_its_uncut_name(void **state)
{
    assert_true(gv_thread_name_matches("pool[1]", "pool[1]"));
    assert_true(gv_thread_name_matches("pool[1]", "pool1"));
    assert_true(gv_thread_name_matches("audio-renderer-left", "audio-renderer-"));
    assert_true(gv_thread_name_matches("audio-renderer-l*", "audio-renderer-"));
    assert_false(gv_thread_name_matches("audio-renderer-left", "audio-renderer"));
    assert_false(gv_thread_name_matches("audio", "audio2"));
    assert_false(gv_text_matches("audio-renderer-left", "audio-renderer-"));
    assert_true(gv_thread_name_can_match("audio-renderer-left"));
    assert_false(gv_thread_name_can_match("*udio-renderer-left"));
}

static void aliases_agree_in_their_modifiers(void **state)
{
    assert_true(gv_are_aliases("CS", "context-switches"));
    assert_true(gv_are_aliases("page-faults:u", "faults:u"));
    assert_false(gv_are_aliases("page-faults:u", "faults"));
    assert_false(gv_are_aliases("page-faults", "faults2"));
    assert_false(gv_are_aliases("cycles", "cycles"));
}

#define IS_STEADY(timed, ...) \
    gv_period_find((uint64_t[]){__VA_ARGS__}, GV_LENGTH(((uint64_t[]){__VA_ARGS__})), timed).steady

static void two_in_three_intervals_make_a_period(void **state)
{
    assert_true(IS_STEADY(true, 1000, 1000, 9000, 1000, 1000, 5000));
    assert_false(IS_STEADY(true, 1000, 1000, 9000, 1000, 100, 5000));
    assert_true(IS_STEADY(true, 1000, 1500, 500, 1000, 1600, 400));
    assert_false(IS_STEADY(false, 1000, 1000, 1000, 1000, 1000));
    assert_true(IS_STEADY(false, 50000, 50000, 50000, 50000, 50000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_is_named_by_its_text_a_glob_or_its_uncut_name),
        cmocka_unit_test(aliases_agree_in_their_modifiers),
        cmocka_unit_test(two_in_three_intervals_make_a_period),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
