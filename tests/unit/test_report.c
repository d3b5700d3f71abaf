/* A made capture goes in, and the report's tables come out. */
#include "tests/support/unit.h"

#include "tests/support/builder.h"
#include "tools/analysis/report.h"
#include "tools/engine/source.h"

#define MS 1000000ULL
#define FOUND GV__TASK_RECORD__KIND__FOUND

struct bench {
    struct gv_builder made;
    struct gv_selection selection;
    struct gv_source *source;
    struct gv_report report;
};

static int set_up_for(void **state, uint32_t word_size, Gv__EventType__Kind sampler)
{
    struct bench *bench = *state = calloc(1, sizeof(*bench));
    assert_non_null(bench);
    gv_builder_init(&bench->made, 2, word_size);
    bench->made.attrs->events[GV_MADE_TIMER]->kind = sampler;
    gv_builder_open(&bench->made);
    gv_builder_task(&bench->made, FOUND, 0, 10, 10, "main");
    gv_builder_task(&bench->made, FOUND, 0, 10, 11, "helper");
    gv_builder_task(&bench->made, FOUND, 0, 20, 20, "other");
    return 0;
}

static int set_up(void **state)
{
    return set_up_for(state, 8, GV__EVENT_TYPE__KIND__TIMER);
}

static int set_up_32_bits(void **state)
{
    return set_up_for(state, 4, GV__EVENT_TYPE__KIND__TIMER);
}

static int set_up_with_cycles(void **state)
{
    return set_up_for(state, 8, GV__EVENT_TYPE__KIND__SAMPLED);
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    gv_report_clear(&bench->report);
    gv_source_free(bench->source);
    gv_selection_clear(&bench->selection);
    gv_builder_clear(&bench->made);
    free(bench);
    return 0;
}

static void select_by(struct bench *bench, const char *option, const char *value)
{
    const struct gv_option_group groups[] = {gv_selection_group(&bench->selection), {0}};
    assert_true(gv_args_set(groups, option, value, &(struct gv_error){0}) == 0);
}

static void expect_in_order(void *context, const struct gv_event *event)
{
    uint64_t *last = context;
    assert_true(event->time >= *last);
    *last = event->time;
}

static void report_until(struct bench *bench, uint64_t end)
{
    struct gv_error error;
    gv_builder_end(&bench->made, end);
    bench->source = gv_open_bytes(bench->made.out.data, bench->made.out.size, &error);
    assert_non_null(bench->source);
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_made_query(&query, bench->source, &bench->selection);
    gv_report_init(&bench->report, &query);
    gv_made_run(&query, &(struct gv_handlers){.event = expect_in_order}, &(uint64_t){0});
    gv_report_finish(&bench->report);
}

static void expect_cpu(const struct bench *bench, size_t row, uint64_t busy, uint64_t idle,
                       uint64_t unknown)
{
    assert_true(row < bench->report.cpus.count);
    assert_int_equal(bench->report.cpus.items[row].busy.run_ns, busy);
    assert_int_equal(bench->report.cpus.items[row].idle_ns, idle);
    assert_int_equal(bench->report.cpus.items[row].unknown_ns, unknown);
}

static void expect_thread(const struct bench *bench, size_t row, const char *comm,
                          struct gv_usage usage)
{
    assert_true(row < bench->report.threads.count);
    const struct gv_thread_row *thread = &bench->report.threads.items[row];
    assert_string_equal(gv_task_comm(thread->task, UINT64_MAX), comm);
    assert_int_equal(thread->usage.run_ns, usage.run_ns);
    assert_int_equal(thread->usage.voluntary, usage.voluntary);
    assert_int_equal(thread->usage.involuntary, usage.involuntary);
    assert_int_equal(thread->usage.samples, usage.samples);
}

static void add_busy_morning(struct gv_builder *made)
{
    gv_builder_switch(made, 0, 100, 10, GV_MADE_PREEMPTED, 20);
    gv_builder_switch(made, 0, 130, 20, GV_MADE_UNINTERRUPTIBLE, 0);
    gv_builder_switch(made, 0, 900, 0, GV_MADE_RUNNING, 11);
    gv_builder_switch(made, 1, 200, 0, GV_MADE_RUNNING, 10);
    gv_builder_tick(made, 1, 300, 10, 10);
    gv_builder_switch(made, 1, 700, 10, GV_MADE_SLEEPING, 0);
}

static void time_goes_to_threads_processes_and_cpus(void **state)
{
    struct bench *bench = *state;
    add_busy_morning(&bench->made);
    report_until(bench, 1000);
    expect_cpu(bench, 0, 230, 770, 0);
    expect_cpu(bench, 1, 500, 500, 0);
    expect_thread(bench, 0, "main", (struct gv_usage){600, 1, 1, 1});
    expect_thread(bench, 1, "helper", (struct gv_usage){100});
    expect_thread(bench, 2, "other", (struct gv_usage){30, 1});
    assert_int_equal(bench->report.threads.count, 3);
    assert_int_equal(bench->report.threads.items[0].cpus.items[0].run_ns, 100);
    assert_int_equal(bench->report.threads.items[0].cpus.items[1].run_ns, 500);
    assert_int_equal(bench->report.processes.count, 2);
    assert_int_equal(bench->report.processes.items[0].threads, 2);
    assert_int_equal(bench->report.processes.items[0].usage.run_ns, 700);
}

static void a_selection_cuts_slices(void **state)
{
    struct bench *bench = *state;
    add_busy_morning(&bench->made);
    select_by(bench, "from", "+50ns");
    select_by(bench, "to", "1.000000400");
    select_by(bench, "comm", "ma*");
    report_until(bench, 1000);
    expect_cpu(bench, 0, 80, 270, 0);
    expect_cpu(bench, 1, 200, 150, 0);
    expect_thread(bench, 0, "main", (struct gv_usage){250, 0, 1, 1});
    assert_int_equal(bench->report.threads.count, 1);
}

static void a_selection_picks_cpus_and_processes(void **state)
{
    struct bench *bench = *state;
    add_busy_morning(&bench->made);
    select_by(bench, "cpu", "0");
    select_by(bench, "pid", "10");
    report_until(bench, 1000);
    assert_int_equal(bench->report.cpus.count, 1);
    assert_int_equal(bench->report.threads.count, 2);
    expect_thread(bench, 0, "main", (struct gv_usage){100, 0, 1});
}

static void a_gap_never_passes_for_idle_or_run_time(void **state)
{
    struct bench *bench = *state;
    gv_builder_switch(&bench->made, 0, 100, 10, GV_MADE_SLEEPING, 0);
    gv_builder_gap(&bench->made, 0, GV__GAP__REASON__LOST, 150, 400);
    gv_builder_switch(&bench->made, 0, 450, 20, GV_MADE_SLEEPING, 0);
    gv_builder_switch(&bench->made, 1, 10, 0, GV_MADE_RUNNING, 11);
    gv_builder_gap(&bench->made, 1, GV__GAP__REASON__OFFLINE, 50, 0);
    report_until(bench, 1000);
    expect_cpu(bench, 0, 150, 600, 250);
    expect_cpu(bench, 1, 40, 10, 950);
    assert_int_equal(bench->report.broken_chains, 0);
}

static void overlapping_gaps_count_once(void **state)
{
    struct bench *bench = *state;
    gv_builder_switch(&bench->made, 0, 100, 0, GV_MADE_RUNNING, 10);
    gv_builder_gap(&bench->made, 0, GV__GAP__REASON__THROTTLED, 300, 0);
    gv_builder_gap(&bench->made, -1, GV__GAP__REASON__SUSPEND, 200, 400);
    gv_builder_switch(&bench->made, 0, 250, 10, GV_MADE_SLEEPING, 20);
    gv_builder_epoch(&bench->made, 450);
    gv_builder_gap(&bench->made, 0, GV__GAP__REASON__THROTTLED, 300, 500);
    gv_builder_switch(&bench->made, 0, 600, 11, GV_MADE_SLEEPING, 0);
    report_until(bench, 1000);
    expect_cpu(bench, 0, 200, 500, 300);
    assert_int_equal(bench->source->model.gaps.count, 2);
}

static void a_broken_chain_puts_only_that_stretch_in_doubt(void **state)
{
    struct bench *bench = *state;
    gv_builder_switch(&bench->made, 0, 100, 0, GV_MADE_RUNNING, 10);
    gv_builder_switch(&bench->made, 0, 300, 20, GV_MADE_SLEEPING, 11);
    report_until(bench, 1000);
    expect_cpu(bench, 0, 700, 100, 200);
    assert_int_equal(bench->report.broken_chains, 1);
    assert_int_equal(bench->source->model.gaps.count, 0);
}

static void a_sample_ends_the_doubt_early(void **state)
{
    struct bench *bench = *state;
    gv_builder_switch(&bench->made, 0, 100, 0, GV_MADE_RUNNING, 10);
    gv_builder_tick(&bench->made, 0, 130, 20, 20);
    gv_builder_switch(&bench->made, 0, 900, 20, GV_MADE_SLEEPING, 0);
    report_until(bench, 1000);
    expect_cpu(bench, 0, 770, 200, 30);
    assert_int_equal(bench->report.broken_chains, 1);
}

static void a_cpu_that_never_switches_is_told_by_its_samples(void **state)
{
    struct bench *bench = *state;
    gv_builder_tick(&bench->made, 0, 1 * MS, 20, 20);
    report_until(bench, 50 * MS);
    expect_cpu(bench, 0, 50 * MS, 0, 0);
    expect_cpu(bench, 1, 0, 50 * MS, 0);
}

static void a_pmus_samples_tell_who_runs_but_break_no_chain(void **state)
{
    struct bench *bench = *state;
    gv_builder_tick(&bench->made, 0, 100, 20, 20);
    gv_builder_switch(&bench->made, 1, 200, 10, GV_MADE_SLEEPING, 11);
    gv_builder_tick(&bench->made, 1, 201, 10, 10);
    report_until(bench, 1000);
    expect_thread(bench, 0, "other", (struct gv_usage){1000, .samples = 1});
    expect_thread(bench, 1, "helper", (struct gv_usage){800});
}

static void silence_too_short_for_the_timer_is_unknown(void **state)
{
    report_until(*state, GV_MADE_TIMER_PERIOD);
    expect_cpu(*state, 0, 0, 0, GV_MADE_TIMER_PERIOD);
}

static void a_reused_id_is_another_thread(void **state)
{
    struct bench *bench = *state;
    gv_builder_task(&bench->made, GV__TASK_RECORD__KIND__EXIT, 90, 20, 20, NULL);
    gv_builder_switch(&bench->made, 0, 100, 20, GV_MADE_DEAD, 0);
    gv_builder_task(&bench->made, GV__TASK_RECORD__KIND__FORK, 200, 20, 20, "second");
    gv_builder_switch(&bench->made, 0, 300, 0, GV_MADE_RUNNING, 20);
    gv_builder_task(&bench->made, GV__TASK_RECORD__KIND__EXEC, 400, 20, 20, "third");
    report_until(bench, 1000);
    expect_thread(bench, 0, "third", (struct gv_usage){700});
    expect_thread(bench, 1, "other", (struct gv_usage){100, 1});
    assert_int_equal(bench->report.processes.count, 2);
}

static void a_sample_may_come_a_round_late_or_out_of_ring_order(void **state)
{
    struct bench *bench = *state;
    gv_builder_switch(&bench->made, 0, 100, 0, GV_MADE_RUNNING, 10);
    gv_builder_tick(&bench->made, 0, 205, 10, 10);
    gv_builder_tick(&bench->made, 0, 204, 10, 10);
    gv_builder_round(&bench->made, 300);
    gv_builder_switch(&bench->made, 1, 150, 0, GV_MADE_RUNNING, 20);
    gv_builder_round(&bench->made, 600);
    report_until(bench, 1000);
    expect_thread(bench, 0, "main", (struct gv_usage){900, .samples = 2});
    expect_thread(bench, 1, "other", (struct gv_usage){850});
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(time_goes_to_threads_processes_and_cpus),
        {"the_same_from_a_32_bit_kernel", time_goes_to_threads_processes_and_cpus, set_up_32_bits,
         tear_down},
        TEST(a_selection_cuts_slices),
        TEST(a_selection_picks_cpus_and_processes),
        TEST(a_gap_never_passes_for_idle_or_run_time),
        TEST(overlapping_gaps_count_once),
        TEST(a_broken_chain_puts_only_that_stretch_in_doubt),
        TEST(a_sample_ends_the_doubt_early),
        TEST(a_cpu_that_never_switches_is_told_by_its_samples),
        cmocka_unit_test_setup_teardown(a_pmus_samples_tell_who_runs_but_break_no_chain,
                                        set_up_with_cycles, tear_down),
        TEST(silence_too_short_for_the_timer_is_unknown),
        TEST(a_reused_id_is_another_thread),
        TEST(a_sample_may_come_a_round_late_or_out_of_ring_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
