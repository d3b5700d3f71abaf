/* What a budget makes of what does not begin or end, and of events that were not written. */
#include "tests/support/unit.h"

#include "protocol/message.h"
#include "protocol/signals.h"
#include "tests/support/builder.h"
#include "tools/engine/source.h"
#include "tools/why/budget.h"

#define US 1000ULL
#define MS 1000000ULL

enum {
    IDLE = 0,
    AUDIO = 10,
    TWIN = 11,
    OTHER = 20,
    WAKING_ID = 302,
};

struct bench {
    struct gv_builder made;
    uint16_t waking;
    uint16_t marker;
    struct gv_selection selection;
    struct gv_source *source;
    struct gv_budget budget;
};

static int set_up(void **state)
{
    struct bench *bench = *state = calloc(1, sizeof(*bench));
    assert_non_null(bench);
    gv_builder_init(&bench->made, 1, 8);
    bench->waking = gv_builder_tracepoint(
        &bench->made, "sched:sched_waking",
        "name: sched_waking\nID: 302\nformat:\n"
        "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
        "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n\n"
        "\tfield:u32 pid;\toffset:4;\tsize:4;\tsigned:0;\n\nprint fmt: \"\"\n");
    bench->marker = (uint16_t)bench->made.attrs->n_events;
    Gv__EventType *marker =
        GV_MESSAGE_ADD(bench->made.attrs, events, &gv__event_type__descriptor, &bench->made.arena);
    marker->kind = GV__EVENT_TYPE__KIND__MARKER;
    marker->parts = GV_PART_IDS | GV_PART_RAW;
    gv_builder_open(&bench->made);
    gv_builder_task(&bench->made, GV__TASK_RECORD__KIND__FOUND, 0, AUDIO, AUDIO, "audio");
    gv_builder_task(&bench->made, GV__TASK_RECORD__KIND__FOUND, 0, OTHER, OTHER, "other");
    gv_builder_switch(&bench->made, 0, 10 * US, AUDIO, GV_MADE_SLEEPING, OTHER);
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    gv_budget_clear(&bench->budget);
    gv_selection_clear(&bench->selection);
    gv_source_free(bench->source);
    gv_builder_clear(&bench->made);
    free(bench);
    return 0;
}

static void wake(struct bench *bench, uint64_t time)
{
    uint32_t raw[] = {WAKING_ID, AUDIO};
    gv_builder_sample(&bench->made, &(struct gv_sample){.time = GV_MADE_START + time,
                                                        .event = bench->waking,
                                                        .raw = {(uint8_t *)raw, sizeof(raw)}});
}

static void run_audio(struct bench *bench, uint64_t time)
{
    gv_builder_switch(&bench->made, 0, time, OTHER, GV_MADE_PREEMPTED, AUDIO);
    gv_builder_switch(&bench->made, 0, time + 100 * US, AUDIO, GV_MADE_SLEEPING, OTHER);
}

/* Ends the capture at 100 ms, and returns its limits as they were judged. */
static const struct gv_limit *judge(struct bench *bench, const char *text)
{
    struct gv_error error;
    char path[32];
    int fd = gv_made_file(text, strlen(text));
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    assert_int_equal(gv_budget_read(&bench->budget, path, &error), 0);
    close(fd);
    gv_builder_end(&bench->made, 100 * MS);
    bench->source = gv_open_bytes(bench->made.out.data, bench->made.out.size, &error);
    assert_non_null(bench->source);
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_made_query(&query, bench->source, &bench->selection);
    gv_budget_begin(&bench->budget, &query, NULL);
    gv_made_run(&query, NULL, NULL);
    gv_budget_finish(&bench->budget);
    return bench->budget.limits.items;
}

static void a_thread_that_never_gets_its_cpu_breaks_both_limits_on_latency(void **state)
{
    wake(*state, 1 * MS);
    run_audio(*state, 1 * MS + 5 * US);
    wake(*state, 40 * MS);
    const struct gv_limit *limits =
        judge(*state, "[thread audio]\nmax-latency = 1ms\np99-latency = 1ms\n");
    assert_true(limits[0].found == 60 * MS && limits[0].unfinished && limits[0].why->ongoing);
    assert_false(gv_limit_passed(&limits[0]) || gv_limit_passed(&limits[1]));
}

static void a_missing_wakeup_fails_only_the_limits_that_it_could_break(void **state)
{
    struct bench *bench = *state;
    wake(bench, 1 * MS);
    run_audio(bench, 1 * MS + 5 * US);
    run_audio(bench, 11 * MS);
    gv_builder_account(&bench->made, 0, bench->waking)->written++;
    const struct gv_limit *limits = judge(bench, "[thread audio]\nmax-latency = 5ms\n"
                                                 "cpu-share = 1%\nswitch-rate = 100\n"
                                                 "[thread aud*]\nmax-latency = 15ms\n");
    assert_non_null(limits[0].doubt);
    for (size_t i = 1; i < 4; i++)
        assert_true(gv_limit_passed(&limits[i]));
}

static void a_missing_switch_could_hide_a_run(void **state)
{
    struct bench *bench = *state;
    wake(bench, 1 * MS);
    gv_builder_switch(&bench->made, 0, 51 * MS, AUDIO, GV_MADE_SLEEPING, OTHER);
    gv_builder_account(&bench->made, 0, GV_MADE_SWITCH)->written++;
    const struct gv_limit *limits =
        judge(bench, "[thread audio]\ncpu-share = 10%\n[thread aud*]\ncpu-share = 60%\n");
    assert_non_null(limits[0].doubt);
    assert_true(gv_limit_passed(&limits[1]));
}

/* Gives audio a period of 10 ms, and a second thread that sleeps throughout. */
static const struct gv_limit *judge_beside_sleeper(struct bench *bench, int32_t pid,
                                                   const char *comm, const char *text)
{
    gv_builder_task(&bench->made, GV__TASK_RECORD__KIND__FOUND, 0, pid, TWIN, comm);
    for (uint64_t time = 5 * MS; time < 100 * MS; time += 10 * MS) {
        wake(bench, time);
        run_audio(bench, time + 5 * US);
    }
    return judge(bench, text);
}

static void a_healthy_thread_does_not_hide_one_that_is_stuck_from_the_start(void **state)
{
    const struct gv_limit *limits =
        judge_beside_sleeper(*state, AUDIO, "audio-2",
                             "[thread audio]\nmissed-deadlines = 0\n"
                             "[thread audio*]\nmissed-deadlines = 0\n"
                             "[thread aud*]\nmissed-deadlines = 0\nperiod = 10ms\n"
                             "[thread au*]\nmissed-deadlines = 0\ndeadline = 95ms\n");
    assert_true(gv_limit_passed(&limits[0]) && gv_limit_passed(&limits[3]));
    for (size_t i = 1; i < 3; i++)
        assert_string_equal(limits[i].doubt, "audio-2 (11) began no cycle for 100.000 ms, so it is "
                                             "stuck or is not periodic");
}

static void a_healthy_process_does_not_hide_a_stuck_one_of_its_name(void **state)
{
    assert_non_null(
        judge_beside_sleeper(*state, TWIN, "audio", "[thread audio]\nmissed-deadlines = 0\n")
            ->doubt);
}

static void a_helper_that_only_has_the_name_of_its_process_needs_no_cycle(void **state)
{
    assert_true(gv_limit_passed(
        judge_beside_sleeper(*state, AUDIO, "audio", "[thread audio]\nmissed-deadlines = 0\n")));
}

static void mark(struct bench *bench, uint64_t time, int32_t tid, enum gv_marker_kind kind,
                 char name)
{
    struct {
        struct gv_marker_record record;
        char text[8];
    } raw = {{kind, tid}, {name}};
    gv_builder_sample(&bench->made, &(struct gv_sample){.time = GV_MADE_START + time,
                                                        .pid = tid,
                                                        .tid = tid,
                                                        .cpu = GV_NO_CPU,
                                                        .event = bench->marker,
                                                        .raw = {(uint8_t *)&raw, sizeof(raw)}});
}

static void a_span_that_began_before_the_capture_counts_from_its_start(void **state)
{
    struct bench *bench = *state;
    gv_builder_task(&bench->made, GV__TASK_RECORD__KIND__FORK, 20 * MS, TWIN, TWIN, "young");
    mark(bench, 30 * MS, AUDIO, GV_MARKER_END, 'a');
    mark(bench, 31 * MS, TWIN, GV_MARKER_SHARED_END, 'b');
    /* These two ends are strays: one thread is too young, and the other has been seen to begin. */
    mark(bench, 32 * MS, TWIN, GV_MARKER_END, 'c');
    for (int i = 0; i < 3; i++) {
        mark(bench, (uint64_t)(40 + 2 * i) * MS, AUDIO, GV_MARKER_BEGIN, "abc"[i]);
        mark(bench, (uint64_t)(41 + 2 * i) * MS, AUDIO, GV_MARKER_END, "abc"[i]);
    }
    mark(bench, 60 * MS, AUDIO, GV_MARKER_END, 'c');
    const struct gv_limit *limits =
        judge(bench, "[span a]\nmax-latency = 5ms\ndeadline = 5ms\nmissed-deadlines = 0\n"
                     "[span b]\nmax-latency = 5ms\n[span c]\nmax-latency = 5ms\n");
    assert_true(limits[0].found == 30 * MS && limits[0].why->began_before);
    assert_true(limits[1].found == 1 && limits[2].found == 31 * MS);
    assert_true(limits[3].found == 1 * MS && gv_limit_passed(&limits[3]));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_thread_that_never_gets_its_cpu_breaks_both_limits_on_latency),
        TEST(a_missing_wakeup_fails_only_the_limits_that_it_could_break),
        TEST(a_missing_switch_could_hide_a_run),
        TEST(a_healthy_thread_does_not_hide_one_that_is_stuck_from_the_start),
        TEST(a_healthy_process_does_not_hide_a_stuck_one_of_its_name),
        TEST(a_helper_that_only_has_the_name_of_its_process_needs_no_cycle),
        TEST(a_span_that_began_before_the_capture_counts_from_its_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
