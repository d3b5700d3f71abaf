/* Made captures with known faults go in, and findings come out. */
#include "tests/support/unit.h"

#include "tests/support/builder.h"
#include "tools/analysis/check.h"
#include "tools/engine/source.h"

#define MS 1000000ULL
#define SLEEPING GV_MADE_SLEEPING

struct bench {
    struct gv_builder made;
    uint16_t counted;
    struct gv_selection selection;
    struct gv_source *source;
    struct gv_ledger_view ledger;
    struct gv_check check;
};

static int set_up(void **state)
{
    struct bench *bench = *state = calloc(1, sizeof(*bench));
    assert_non_null(bench);
    gv_builder_init(&bench->made, 2, 8);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    if (bench->check.model)
        gv_check_clear(&bench->check);
    gv_ledger_view_clear(&bench->ledger);
    gv_source_free(bench->source);
    gv_selection_clear(&bench->selection);
    gv_builder_clear(&bench->made);
    free(bench);
    return 0;
}

/* Opens a capture with an audited event. It is uncounted, so the ledger has no say. */
static struct bench *open_with(void **state, uint64_t period)
{
    struct bench *bench = *state;
    struct gv_builder *made = &bench->made;
    bench->counted = (uint16_t)made->attrs->n_events;
    Gv__EventType *type =
        GV_MESSAGE_ADD(made->attrs, events, &gv__event_type__descriptor, &made->arena);
    assert_non_null(type);
    type->name = "counted";
    type->parts = GV_PART_PERIOD | GV_PART_VALUES;
    type->period = period;
    gv_builder_open(made);
    return bench;
}

static void hit(struct bench *bench, uint64_t time, uint64_t period, uint64_t count)
{
    gv_builder_sample(
        &bench->made,
        &(struct gv_sample){GV_MADE_START + time, .period = period, .event = bench->counted,
                            .extra = &(struct gv_sample_extra){.values = {&count, 1}}});
}

/* With an `end` of 0 the capture is cut short. */
static const struct gv_check *check_until(struct bench *bench, uint64_t end)
{
    struct gv_error error;
    if (end)
        gv_builder_end(&bench->made, end);
    struct gv_source *source = bench->source =
        gv_open_bytes(bench->made.out.data, bench->made.out.size, &error);
    assert_non_null(source);
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_made_query(&query, source, &bench->selection);
    gv_check_init(&bench->check, &query);
    gv_made_run(&query, NULL, NULL);
    gv_ledger_view_init(&bench->ledger, &source->model, &bench->selection);
    gv_check_finish(&bench->check, &bench->ledger);
    return &bench->check;
}

/* A time of 0 says that there is no event on that side. */
static const struct gv_finding *expect(const struct gv_check *check, size_t index,
                                       enum gv_finding_kind kind, bool fails, uint64_t before,
                                       uint64_t after)
{
    assert_true(index < check->findings.count);
    const struct gv_finding *finding = &check->findings.items[index];
    assert_int_equal(finding->kind, kind);
    assert_int_equal(finding->fails, fails);
    assert_int_equal(finding->before.held ? finding->before.sample.time - GV_MADE_START : 0,
                     before);
    assert_int_equal(finding->after.held ? finding->after.sample.time - GV_MADE_START : 0, after);
    return finding;
}

static void loss_is_found_between_samples_across_frames_and_before_the_first(void **state)
{
    struct bench *bench = open_with(state, 10);
    hit(bench, 1, 10, 20);
    hit(bench, 2, 10, 30);
    gv_builder_epoch(&bench->made, 3);
    hit(bench, 4, 10, 70);
    const struct gv_check *check = check_until(bench, 9);
    assert_int_equal(expect(check, 0, GV_FINDING_LOST, true, 0, 1)->samples, 1);
    assert_int_equal(expect(check, 1, GV_FINDING_LOST, true, 2, 4)->amount, 30);
    assert_int_equal(check->lost, 4);
    assert_false(gv_check_passed(check));
}

static void hits_that_count_several_periods_are_no_loss_until_one_is_missing(void **state)
{
    struct bench *bench = open_with(state, 10);
    static const uint64_t counts[] = {13, 47, 47, 47, 59, 61, /* 78 is missing */ 80};
    for (size_t i = 0; i < GV_LENGTH(counts); i++)
        hit(bench, i + 1, 10, counts[i]);
    const struct gv_check *check = check_until(bench, 9);
    assert_int_equal(check->findings.count, 1);
    assert_int_equal(expect(check, 0, GV_FINDING_LOST, true, 6, 7)->samples, 1);
}

static void with_uneven_periods_the_amount_is_known_and_not_the_number(void **state)
{
    struct bench *bench = open_with(state, 1);
    hit(bench, 1, 4000, 4000);
    hit(bench, 2, 17, 4017);
    hit(bench, 3, 900, 4920);
    const struct gv_check *check = check_until(bench, 9);
    assert_int_equal(check->findings.count, 1);
    const struct gv_finding *finding = expect(check, 0, GV_FINDING_LOST, true, 2, 3);
    assert_int_equal(finding->amount, 3);
    assert_int_equal(finding->samples, 0);
    assert_int_equal(check->lost, 1);
}

static void a_nested_hit_and_a_count_that_starts_again_are_no_loss(void **state)
{
    struct bench *bench = open_with(state, 1);
    static const uint64_t counts[] = {1, 3, 3, 4, 1, 2};
    for (size_t i = 0; i < GV_LENGTH(counts); i++)
        hit(bench, i + 1, 1, counts[i]);
    assert_int_equal(check_until(bench, 9)->findings.count, 0);
}

static void a_reader_that_joined_has_lost_nothing(void **state)
{
    struct bench *bench = open_with(state, 1);
    gv_builder_gap(&bench->made, -1, GV__GAP__REASON__JOINED, 0, 5);
    hit(bench, 6, 1, 5000);
    const struct gv_check *check = check_until(bench, 9);
    expect(check, 0, GV_FINDING_GAP, false, 0, 6);
    assert_true(gv_check_passed(check));
}

static void a_small_step_back_passes_and_a_large_one_fails(void **state)
{
    struct bench *bench = open_with(state, 1);
    gv_builder_tick(&bench->made, 0, 100 * MS, 1, 1);
    gv_builder_tick(&bench->made, 1, 1 * MS, 1, 1); /* another ring, which is no step */
    gv_builder_tick(&bench->made, 0, 100 * MS - 800, 1, 1);
    gv_builder_round(&bench->made, 101 * MS);
    gv_builder_tick(&bench->made, 0, 50 * MS, 1, 1);
    const struct gv_check *check = check_until(bench, 200 * MS);
    assert_int_equal(check->findings.count, 2);
    expect(check, 0, GV_FINDING_RING_ORDER, false, 100 * MS, 100 * MS - 800);
    expect(check, 1, GV_FINDING_RING_ORDER, true, 100 * MS - 800, 50 * MS);
    assert_int_equal(gv_check_out_of_order(check), 2);
}

static void a_sample_that_misses_its_round_breaks_the_merged_order(void **state)
{
    struct bench *bench = open_with(state, 1);
    gv_builder_tick(&bench->made, 0, 90 * MS, 1, 1);
    gv_builder_round(&bench->made, 100 * MS);
    gv_builder_round(&bench->made, 200 * MS);
    gv_builder_tick(&bench->made, 1, 10 * MS, 1, 1);
    const struct gv_check *check = check_until(bench, 300 * MS);
    assert_int_equal(check->findings.count, 1);
    expect(check, 0, GV_FINDING_MERGED_ORDER, true, 90 * MS, 10 * MS);
}

static void a_lone_break_passes_and_none_is_told_across_a_gap(void **state)
{
    struct bench *bench = open_with(state, 1);
    gv_builder_switch(&bench->made, 0, 1, 10, SLEEPING, 11);
    gv_builder_switch(&bench->made, 0, 2, 12, SLEEPING, 13);
    gv_builder_gap(&bench->made, 0, GV__GAP__REASON__OFFLINE, 3, 5);
    gv_builder_switch(&bench->made, 0, 6, 0, SLEEPING, 10);
    const struct gv_check *check = check_until(bench, 9);
    assert_int_equal(check->findings.count, 2);
    expect(check, 0, GV_FINDING_BROKEN_CHAIN, false, 1, 2);
    expect(check, 1, GV_FINDING_GAP, false, 2, 6);
    assert_true(gv_check_passed(check));
}

static void switches_that_never_chain_fail_and_findings_are_bounded(void **state)
{
    struct bench *bench = open_with(state, 1);
    for (uint64_t time = 1; time <= 1000; time++)
        gv_builder_switch(&bench->made, 0, time, 10, SLEEPING, 11);
    const struct gv_check *check = check_until(bench, 2000);
    const struct gv_finding_count *count = &check->counts[GV_FINDING_BROKEN_CHAIN];
    assert_int_equal(count->failing + count->passing, 999);
    assert_int_equal(check->findings.count, count->passing + check->limit);
    assert_false(gv_check_passed(check));
}

static void throttle_cpu_1(struct bench *bench)
{
    gv_builder_tick(&bench->made, 1, 1, 1, 1);
    gv_builder_gap(&bench->made, 1, GV__GAP__REASON__THROTTLED, 2, 0);
    gv_builder_tick(&bench->made, 1, 3, 1, 1);
    gv_builder_round(&bench->made, 4);
    gv_builder_gap(&bench->made, 1, GV__GAP__REASON__THROTTLED, 2, 5);
    gv_builder_tick(&bench->made, 1, 6, 1, 1);
}

static void throttling_fails_with_the_events_outside_it(void **state)
{
    struct bench *bench = open_with(state, 1);
    throttle_cpu_1(bench);
    const struct gv_check *check = check_until(bench, 9);
    assert_int_equal(check->findings.count, 1);
    expect(check, 0, GV_FINDING_THROTTLED, true, 1, 6);
}

static void a_fault_outside_the_selection_does_not_count(void **state)
{
    struct bench *bench = open_with(state, 1);
    throttle_cpu_1(bench);
    assert_true(gv_cpuset_add(&bench->selection.cpus, 0));
    assert_true(gv_check_passed(check_until(bench, 9)));
}

static void loss_after_the_last_sample_is_known_from_the_ledger(void **state)
{
    struct bench *bench = open_with(state, 1);
    gv_builder_switch(&bench->made, 0, 1, 10, SLEEPING, 11);
    gv_builder_gap(&bench->made, 0, GV__GAP__REASON__LOST, 1, 8);
    gv_builder_account(&bench->made, 0, GV_MADE_SWITCH)->lost = 42;
    const struct gv_check *check = check_until(bench, 9);
    expect(check, 0, GV_FINDING_GAP, true, 1, 0);
    assert_int_equal(check->lost, 42);
}

static void loss_with_no_overflow_is_a_finding_too(void **state)
{
    struct bench *bench = open_with(state, 1);
    gv_builder_account(&bench->made, 0, GV_MADE_SWITCH)->lost = 2;
    assert_int_equal(expect(check_until(bench, 9), 0, GV_FINDING_LOST, true, 0, 0)->samples, 2);
}

static void events_that_vanished_unbalance_the_ledger(void **state)
{
    struct bench *bench = open_with(state, 1);
    gv_builder_account(&bench->made, 1, GV_MADE_SWITCH)->written = 3;
    const struct gv_check *check = check_until(bench, 9);
    assert_int_equal(expect(check, 0, GV_FINDING_UNACCOUNTED, true, 0, 0)->amount, 3);
    assert_int_equal(check->lost, 3);
}

static void truncation_fails(void **state)
{
    struct bench *bench = open_with(state, 1);
    gv_builder_tick(&bench->made, 0, 1, 1, 1);
    gv_builder_round(&bench->made, 4);
    expect(check_until(bench, 0), 0, GV_FINDING_TRUNCATED, true, 1, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(loss_is_found_between_samples_across_frames_and_before_the_first),
        TEST(hits_that_count_several_periods_are_no_loss_until_one_is_missing),
        TEST(with_uneven_periods_the_amount_is_known_and_not_the_number),
        TEST(a_nested_hit_and_a_count_that_starts_again_are_no_loss),
        TEST(a_reader_that_joined_has_lost_nothing),
        TEST(a_small_step_back_passes_and_a_large_one_fails),
        TEST(a_sample_that_misses_its_round_breaks_the_merged_order),
        TEST(a_lone_break_passes_and_none_is_told_across_a_gap),
        TEST(switches_that_never_chain_fail_and_findings_are_bounded),
        TEST(throttling_fails_with_the_events_outside_it),
        TEST(a_fault_outside_the_selection_does_not_count),
        TEST(loss_after_the_last_sample_is_known_from_the_ledger),
        TEST(loss_with_no_overflow_is_a_finding_too),
        TEST(events_that_vanished_unbalance_the_ledger),
        TEST(truncation_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
