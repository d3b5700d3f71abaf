/* Made readings go in, and stat's figures come out. */
#include "tests/support/unit.h"

#include "protocol/message.h"
#include "tests/support/builder.h"
#include "tools/analysis/report.h"
#include "tools/analysis/stat.h"
#include "tools/engine/source.h"

#define MS 1000000ULL

enum {
    PERIODIC = GV_MADE_TIMER + 1,
    AT_SWITCH,
};

struct bench {
    struct gv_builder made;
    struct gv_selection selection;
    struct gv_source *source;
    struct gv_stat stat;
    struct gv_report report;
    GV_VECTOR(uint64_t) intervals;
};

/* A `tid` of 0 makes it a periodic one. Times are milliseconds. */
static void reading(struct bench *bench, uint32_t cpu, uint64_t time, int32_t tid, uint64_t value,
                    uint64_t enabled, uint64_t running)
{
    struct gv_counter_total total = {value, enabled * MS, running * MS};
    struct gv_sample_extra extra = {.values = {&total, GV_COUNTER_WORDS}};
    gv_builder_sample(&bench->made, &(struct gv_sample){.time = GV_MADE_START + time * MS,
                                                        .cpu = cpu,
                                                        .pid = tid,
                                                        .tid = tid,
                                                        .event = tid ? AT_SWITCH : PERIODIC,
                                                        .extra = &extra});
}

static int set_up(void **state)
{
    struct bench *bench = *state = calloc(1, sizeof(*bench));
    assert_non_null(bench);
    struct gv_builder *made = &bench->made;
    gv_builder_init(made, 2, 8);
    Gv__Counter *counter =
        GV_MESSAGE_ADD(made->attrs, counters, &gv__counter__descriptor, &made->arena);
    assert_non_null(counter);
    counter->name = "cycles";
    for (uint32_t ids = 0; ids <= GV_PART_IDS; ids += GV_PART_IDS) {
        Gv__EventType *type =
            GV_MESSAGE_ADD(made->attrs, events, &gv__event_type__descriptor, &made->arena);
        assert_non_null(type);
        type->kind = GV__EVENT_TYPE__KIND__COUNTERS;
        type->parts = GV_PART_VALUES | ids;
    }
    gv_builder_open(made);
    reading(bench, 0, 0, 0, 0, 0, 0);
    reading(bench, 1, 0, 0, 0, 0, 0);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    gv_stat_clear(&bench->stat);
    gv_report_clear(&bench->report);
    gv_source_free(bench->source);
    gv_builder_clear(&bench->made);
    GV_RELEASE(&bench->intervals);
    free(bench);
    return 0;
}

static void take_interval(void *context, struct gv_stat *stat)
{
    struct bench *bench = context;
    assert_true(
        GV_PUSH(&bench->intervals, gv_stat_of_cpu(stat, GV_STAT_INTERVAL, GV_NO_CPU, 0).value));
}

static struct gv_stat_value count(struct bench *bench, uint64_t end, struct gv_stat_options options)
{
    struct gv_error error;
    gv_builder_end(&bench->made, end * MS);
    bench->source = gv_open_bytes(bench->made.out.data, bench->made.out.size, &error);
    assert_non_null(bench->source);
    options.take_interval = take_interval;
    options.context = bench;
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_made_query(&query, bench->source, &bench->selection);
    assert_int_equal(gv_stat_init(&bench->stat, &query, options, &error), 0);
    gv_report_init(&bench->report, &query);
    gv_made_run(&query, NULL, NULL);
    gv_stat_finish(&bench->stat);
    gv_report_finish(&bench->report);
    return gv_stat_of_cpu(&bench->stat, GV_STAT_TOTAL, GV_NO_CPU, 0);
}

static void each_cpu_is_scaled_by_its_own_times(void **state)
{
    reading(*state, 0, 100, 0, 1000, 100, 25);
    reading(*state, 1, 100, 0, 10, 100, 100);
    struct gv_stat_value total = count(*state, 100, (struct gv_stat_options){0});
    assert_int_equal(total.value, 4010);
    assert_int_equal(total.count, 1010);
    assert_int_equal(total.time_running, 125 * MS);
    assert_true(gv_stat_is_scaled(&total));
}

static void a_failed_read_and_a_counter_that_never_ran_are_errors(void **state)
{
    struct bench *bench = *state;
    reading(bench, 0, 100, 0, 0, 100, 0);
    reading(bench, 1, 100, 0, GV_VALUE_UNREAD, 0, 0);
    assert_string_equal(count(bench, 100, (struct gv_stat_options){0}).error,
                        "it could not be read");
    assert_string_equal(gv_stat_of_cpu(&bench->stat, GV_STAT_TOTAL, 0, 0).error,
                        "it never had a turn on its PMU");
}

static void intervals_go_on_without_a_cpu_that_left(void **state)
{
    struct bench *bench = *state;
    reading(bench, 1, 101, 0, 5, 100, 100);
    for (uint64_t i = 1; i <= 4; i++)
        reading(bench, 0, 100 * i, 0, 10 * i * i, 100 * i, 100 * i);
    assert_int_equal(count(bench, 400, (struct gv_stat_options){.interval = 100 * MS}).value, 165);
    assert_int_equal(bench->intervals.count, 4);
    assert_memory_equal(bench->intervals.items, ((uint64_t[]){15, 30, 50, 70}), 32);
}

static void whoever_ran_is_charged_but_not_across_a_loss(void **state)
{
    struct bench *bench = *state;
    gv_builder_gap(&bench->made, 0, GV__GAP__REASON__LOST, 31 * MS, 50 * MS);
    gv_builder_switch(&bench->made, 0, 10 * MS, 7, GV_MADE_SLEEPING, 8);
    reading(bench, 0, 11, 7, 500, 11, 11);
    reading(bench, 0, 20, 0, 530, 20, 20);
    reading(bench, 0, 30, 8, 560, 30, 30);
    reading(bench, 0, 60, 7, 564, 60, 60);
    assert_int_equal(count(bench, 60, (struct gv_stat_options){.per_thread = true}).value, 564);
    gv_stat_sort(&bench->stat, GV_STAT_TOTAL);
    static const int32_t expected[][2] = {{7, 500}, {8, 60}, {-1, 4}};
    assert_int_equal(bench->stat.threads.count, GV_LENGTH(expected));
    for (size_t i = 0; i < GV_LENGTH(expected); i++) {
        const struct gv_stat_thread *thread = bench->stat.threads.items[i];
        assert_int_equal(thread->task ? thread->task->tid : -1, expected[i][0]);
        assert_int_equal(gv_stat_of_thread(&bench->stat, GV_STAT_TOTAL, thread, 0).value,
                         expected[i][1]);
    }
    assert_int_equal(bench->stat.uncharged_ns, 30 * MS);
}

static void throttling_hides_only_its_own_group(void **state)
{
    struct bench *bench = *state;
    for (uint32_t cpu = 0; cpu < 2; cpu++) {
        uint32_t hidden = cpu ? GV_MADE_SWITCH : GV_MADE_TIMER;
        Gv__Gap gap = GV__GAP__INIT;
        gap.cpu = (int32_t)cpu;
        gap.reason = GV__GAP__REASON__THROTTLED;
        gap.from = GV_MADE_START + 20 * MS;
        gap.to = gap.from + 10 * MS;
        gap.n_events = 1;
        gap.events = &hidden;
        gv_builder_message(&bench->made, GV_FRAME_GAP, &gap.base);
        gv_builder_switch(&bench->made, cpu, 50 * MS, 7 + (int32_t)cpu, GV_MADE_SLEEPING, 0);
    }
    count(bench, 60, (struct gv_stat_options){0});
    assert_int_equal(bench->report.cpus.items[0].unknown_ns, 0);
    assert_int_equal(bench->report.cpus.items[1].unknown_ns, 10 * MS);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_cpu_is_scaled_by_its_own_times),
        TEST(a_failed_read_and_a_counter_that_never_ran_are_errors),
        TEST(intervals_go_on_without_a_cpu_that_left),
        TEST(whoever_ran_is_charged_but_not_across_a_loss),
        TEST(throttling_hides_only_its_own_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
