/* What each thread of a made capture was doing, and how long it waited for a CPU. */
#include "tests/support/unit.h"

#include "tests/support/builder.h"
#include "tools/analysis/report.h"
#include "tools/engine/source.h"

#define MS 1000000ULL

enum {
    AUDIO = 10,
    OTHER = 20,
};

static const char format[] =
    "name: sched_waking\nID: 302\nformat:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
    "\tfield:pid_t pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
    "print fmt: \"%d\", REC->pid\n";

struct board {
    struct gv_builder made;
    uint16_t waking;
    struct gv_selection everything;
    struct gv_source *source;
    struct gv_report report;
};

static struct board *make_board(bool wakeups)
{
    struct board *board = calloc(1, sizeof(*board));
    assert_non_null(board);
    gv_builder_init(&board->made, 2, 8);
    if (wakeups)
        board->waking = gv_builder_tracepoint(&board->made, "sched:sched_waking", format);
    gv_builder_open(&board->made);
    gv_builder_task(&board->made, GV__TASK_RECORD__KIND__FOUND, 0, AUDIO, AUDIO, "audio");
    gv_builder_task(&board->made, GV__TASK_RECORD__KIND__FOUND, 0, OTHER, OTHER, "other");
    return board;
}

static int with_wakeups(void **state)
{
    *state = make_board(true);
    return 0;
}

static int without_wakeups(void **state)
{
    *state = make_board(false);
    return 0;
}

static int free_board(void **state)
{
    struct board *board = *state;
    gv_builder_clear(&board->made);
    gv_report_clear(&board->report);
    gv_selection_clear(&board->everything);
    gv_source_free(board->source);
    free(board);
    return 0;
}

/* On CPU 1. */
static void wake(struct board *board, uint64_t time)
{
    int32_t raw[] = {302, AUDIO};
    gv_builder_sample(&board->made,
                      &(struct gv_sample){GV_MADE_START + time, .cpu = 1, .event = board->waking,
                                          .raw = {(uint8_t *)raw, sizeof(raw)}});
}

/* These two are on CPU 0. */
static void enter(struct board *board, uint64_t time)
{
    gv_builder_switch(&board->made, 0, time, OTHER, GV_MADE_PREEMPTED, AUDIO);
}

static void leave(struct board *board, uint64_t time, uint32_t state)
{
    gv_builder_switch(&board->made, 0, time, AUDIO, state, OTHER);
}

struct times {
    uint64_t running, runnable, sleeping, uninterruptible, unknown;
};

/* Ends the capture at 100 ms, checks the thread's milliseconds, and returns its latency. */
static const struct gv_histogram *expect(struct board *board, struct times ms)
{
    struct gv_error error;
    gv_builder_end(&board->made, 100 * MS);
    board->source = gv_open_bytes(board->made.out.data, board->made.out.size, &error);
    assert_non_null(board->source);
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_made_query(&query, board->source, &board->everything);
    gv_report_init(&board->report, &query);
    gv_made_run(&query, NULL, NULL);
    gv_report_finish(&board->report);
    const struct gv_thread_row *row = board->report.threads.items;
    assert_int_equal(board->report.threads.count, 2);
    row += row->task->tid != AUDIO;
    assert_int_equal(row->state_ns[GV_THREAD_RUNNING], ms.running * MS);
    assert_int_equal(row->state_ns[GV_THREAD_RUNNABLE], ms.runnable * MS);
    assert_int_equal(row->state_ns[GV_THREAD_SLEEPING], ms.sleeping * MS);
    assert_int_equal(row->state_ns[GV_THREAD_UNINTERRUPTIBLE], ms.uninterruptible * MS);
    assert_int_equal(row->state_ns[GV_THREAD_UNKNOWN], ms.unknown * MS);
    return row->latency;
}

static void the_states_add_up_to_a_life(void **state)
{
    struct board *board = *state;
    leave(board, 10 * MS, GV_MADE_SLEEPING);
    wake(board, 30 * MS);
    enter(board, 32 * MS);
    leave(board, 40 * MS, GV_MADE_UNINTERRUPTIBLE);
    wake(board, 47 * MS);
    enter(board, 50 * MS);
    leave(board, 60 * MS, GV_MADE_PREEMPTED);
    enter(board, 69 * MS);
    leave(board, 70 * MS, GV_MADE_SLEEPING);
    const struct gv_histogram *latency = expect(board, (struct times){29, 14, 50, 7});
    assert_int_equal(latency->count, 2); /* the wait after a preemption is no wakeup latency */
    assert_int_equal(latency->sum, 5 * MS);
    assert_int_equal(latency->max, 3 * MS);
}

static void a_sleep_lasts_until_the_switch_if_no_wakeup_is_recorded(void **state)
{
    struct board *board = *state;
    leave(board, 10 * MS, GV_MADE_SLEEPING);
    enter(board, 32 * MS);
    assert_int_equal(expect(board, (struct times){78, .sleeping = 22})->count, 0);
}

static void a_missing_wakeup_leaves_the_time_unknown(void **state)
{
    struct board *board = *state;
    leave(board, 10 * MS, GV_MADE_SLEEPING);
    enter(board, 32 * MS);
    assert_int_equal(expect(board, (struct times){78, .unknown = 22})->count, 0);
}

static void a_wakeup_may_come_before_its_thread_has_left(void **state)
{
    struct board *board = *state;
    wake(board, 10 * MS - 900);
    leave(board, 10 * MS, GV_MADE_SLEEPING);
    enter(board, 14 * MS);
    assert_int_equal(expect(board, (struct times){96, 4})->max, 4 * MS);
}

static void a_wait_across_a_gap_on_any_cpu_is_no_latency(void **state)
{
    struct board *board = *state;
    leave(board, 10 * MS, GV_MADE_SLEEPING);
    wake(board, 20 * MS);
    gv_builder_gap(&board->made, 1, GV__GAP__REASON__LOST, 21 * MS, 25 * MS);
    enter(board, 50 * MS);
    assert_int_equal(expect(board, (struct times){60, 1, 10, .unknown = 29})->count, 0);
}

static void a_sleep_goes_on_after_a_gap(void **state)
{
    struct board *board = *state;
    leave(board, 10 * MS, GV_MADE_SLEEPING);
    gv_builder_gap(&board->made, 1, GV__GAP__REASON__LOST, 21 * MS, 25 * MS);
    wake(board, 48 * MS);
    enter(board, 50 * MS);
    assert_int_equal(expect(board, (struct times){60, 2, 34, .unknown = 4})->count, 1);
}

static void an_offline_cpu_hides_no_thread(void **state)
{
    struct board *board = *state;
    leave(board, 10 * MS, GV_MADE_PREEMPTED);
    gv_builder_gap(&board->made, 1, GV__GAP__REASON__OFFLINE, 21 * MS, 25 * MS);
    enter(board, 50 * MS);
    expect(board, (struct times){60, 40});
}

static void a_life_ends_with_the_last_switch(void **state)
{
    struct board *board = *state;
    gv_builder_task(&board->made, GV__TASK_RECORD__KIND__EXIT, 9 * MS, AUDIO, AUDIO, NULL);
    leave(board, 10 * MS, GV_MADE_DEAD);
    expect(board, (struct times){10});
}

static void a_percentile_is_never_too_low_and_barely_too_high(void **state)
{
    GV_SCOPED(gv_histogram_clear) struct gv_histogram odd = {0};
    GV_SCOPED(gv_histogram_clear) struct gv_histogram all = {0};
    for (uint64_t rank = 1000; rank > 0; rank--)
        gv_histogram_add(rank % 2 ? &odd : &all, rank * rank * rank);
    gv_histogram_merge(&all, &odd);
    for (uint32_t permille = 1; permille <= 1000; permille++) {
        uint64_t exact = (uint64_t)permille * permille * permille;
        assert_in_range(gv_histogram_percentile(&all, permille), exact, exact + exact / 32);
    }
    assert_int_equal(gv_histogram_percentile(&all, 1000), 1000000000);
    assert_int_equal(gv_histogram_below(&all, 4096), 15);
    uint64_t count = 0;
    for (struct gv_octave octave = {0}; gv_histogram_next_octave(&all, &octave);)
        count += octave.count;
    assert_int_equal(count, 1000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, with_wakeups, free_board)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_states_add_up_to_a_life),
        cmocka_unit_test_setup_teardown(a_sleep_lasts_until_the_switch_if_no_wakeup_is_recorded,
                                        without_wakeups, free_board),
        TEST(a_missing_wakeup_leaves_the_time_unknown),
        TEST(a_wakeup_may_come_before_its_thread_has_left),
        TEST(a_wait_across_a_gap_on_any_cpu_is_no_latency),
        TEST(a_sleep_goes_on_after_a_gap),
        TEST(an_offline_cpu_hides_no_thread),
        TEST(a_life_ends_with_the_last_switch),
        cmocka_unit_test(a_percentile_is_never_too_low_and_barely_too_high),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
