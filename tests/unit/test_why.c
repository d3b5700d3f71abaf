/* The causes that no program can plant on a virtual machine, in made captures. */
#include "tests/support/unit.h"

#include "tests/support/builder.h"
#include "tools/engine/source.h"
#include "tools/why/why.h"

#define US 1000ULL

enum {
    IDLE = 0,
    AUDIO = 10,
    OTHER = 20,
    NET_RX = 3,
};

enum tracepoint {
    WAKING,
    SOFTIRQ_ENTRY,
    SOFTIRQ_EXIT,
    CPU_IDLE,
    CPU_FREQUENCY,
    TRACEPOINTS,
};

struct board {
    struct gv_builder made;
    uint16_t types[TRACEPOINTS];
    struct gv_selection selection;
    struct gv_source *source;
    struct gv_question question;
    struct gv_why why;
};

static int make_board(void **state)
{
    static const char *const names[TRACEPOINTS][3] = {{"sched:sched_waking", "pid", "prio"},
                                                      {"irq:softirq_entry", "vec", "unused"},
                                                      {"irq:softirq_exit", "vec", "unused"},
                                                      {"power:cpu_idle", "state", "cpu_id"},
                                                      {"power:cpu_frequency", "state", "cpu_id"}};
    static Gv__IdleState deep = GV__IDLE_STATE__INIT, *idle_states[] = {&deep};
    struct board *board = *state = calloc(1, sizeof(*board));
    assert_non_null(board);
    gv_builder_init(&board->made, 2, 8);
    deep.name = "cluster-off";
    deep.exit_latency_us = 900;
    board->made.summary->cpus[0]->n_idle_states = 1;
    board->made.summary->cpus[0]->idle_states = idle_states;
    board->made.summary->cpus[0]->max_khz = 2000000;
    for (int i = 0; i < TRACEPOINTS; i++) {
        char format[400];
        snprintf(format, sizeof(format),
                 "name: %s\nID: %d\nformat:\n"
                 "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
                 "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n\n"
                 "\tfield:u32 %s;\toffset:4;\tsize:4;\tsigned:0;\n"
                 "\tfield:u32 %s;\toffset:8;\tsize:4;\tsigned:0;\n\nprint fmt: \"\"\n",
                 strchr(names[i][0], ':') + 1, 302 + i, names[i][1], names[i][2]);
        board->types[i] = gv_builder_tracepoint(&board->made, names[i][0],
                                                gv_arena_string(&board->made.arena, format));
    }
    gv_builder_open(&board->made);
    gv_builder_task(&board->made, GV__TASK_RECORD__KIND__FOUND, 0, AUDIO, AUDIO, "audio");
    gv_builder_task(&board->made, GV__TASK_RECORD__KIND__FOUND, 0, OTHER, OTHER, "other");
    gv_builder_switch(&board->made, 0, 10 * US, AUDIO, GV_MADE_SLEEPING, IDLE);
    return 0;
}

static int free_board(void **state)
{
    struct board *board = *state;
    gv_why_clear(&board->why);
    gv_builder_clear(&board->made);
    gv_selection_clear(&board->selection);
    gv_source_free(board->source);
    free(board);
    return 0;
}

/* All happens on CPU 0. */
static void hit(struct board *board, uint64_t time, enum tracepoint which, uint32_t value)
{
    uint32_t raw[] = {302 + which, value, which == WAKING ? 120 : 0};
    gv_builder_sample(&board->made,
                      &(struct gv_sample){GV_MADE_START + time, .event = board->types[which],
                                          .raw = {(uint8_t *)raw, sizeof(raw)}});
}

static void run_audio(struct board *board, uint64_t from, uint64_t length)
{
    gv_builder_switch(&board->made, 0, from, IDLE, GV_MADE_RUNNING, AUDIO);
    gv_builder_switch(&board->made, 0, from + length, AUDIO, GV_MADE_SLEEPING, IDLE);
}

/* Checks the largest cause of the worst delay, and returns it. */
static const struct gv_cause *expect(struct board *board, uint64_t end, enum gv_cause_kind kind,
                                     uint64_t ns)
{
    struct gv_error error;
    gv_builder_end(&board->made, end);
    board->source = gv_open_bytes(board->made.out.data, board->made.out.size, &error);
    assert_non_null(board->source);
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_made_query(&query, board->source, &board->selection);
    board->question = (struct gv_question){&board->selection, .limit = 1};
    gv_why_init(&board->why, &query, NULL, &board->question, 1);
    board->why.budget = 256 << 10;
    gv_made_run(&query, NULL, NULL);
    gv_why_finish(&board->why);
    assert_int_equal(board->question.delays.count, 1);
    const struct gv_delay *delay = board->question.delays.items;
    uint64_t sum = 0;
    GV_EACH (cause, &delay->causes)
        sum += cause->ns;
    assert_int_equal(sum, gv_delay_length(delay));
    assert_string_equal(gv_cause_kind_name(delay->causes.items->kind), gv_cause_kind_name(kind));
    assert_int_equal(delay->causes.items->ns, ns);
    return delay->causes.items;
}

static void an_interrupt_is_named(void **state)
{
    hit(*state, 1000 * US, WAKING, AUDIO);
    hit(*state, 1010 * US, SOFTIRQ_ENTRY, NET_RX);
    hit(*state, 4010 * US, SOFTIRQ_EXIT, NET_RX);
    run_audio(*state, 4020 * US, 100 * US);
    assert_string_equal(expect(*state, 9000 * US, GV_CAUSE_IRQ, 3000 * US)->name, "NET_RX");
}

static void deep_idle_is_charged_no_more_than_its_exit_latency(void **state)
{
    hit(*state, 20 * US, CPU_IDLE, 0);
    hit(*state, 1000 * US, WAKING, AUDIO);
    hit(*state, 1990 * US, CPU_IDLE, UINT32_MAX);
    run_audio(*state, 2000 * US, 100 * US);
    assert_string_equal(expect(*state, 9000 * US, GV_CAUSE_POWER, 900 * US)->name, "cluster-off");
}

static void a_wait_that_nothing_explains_is_unknown(void **state)
{
    hit(*state, 1000 * US, WAKING, AUDIO);
    run_audio(*state, 6000 * US, 100 * US);
    expect(*state, 9000 * US, GV_CAUSE_UNKNOWN, 5000 * US);
}

/* So many cycles that the history is searched and dropped many times. */
static void a_low_frequency_is_inferred_in_one_cycle_of_very_many(void **state)
{
    struct board *board = *state;
    const uint64_t cycles = 20000, period = 1000 * US;
    for (uint64_t i = 1; i < cycles; i++) {
        bool slow = i == cycles / 2;
        hit(board, i * period - US, CPU_FREQUENCY, slow ? 500000 : 2000000);
        hit(board, i * period, WAKING, AUDIO);
        run_audio(board, i * period + 5 * US, slow ? 800 * US : 200 * US);
        if (i % 100 == 0)
            gv_builder_round(&board->made, i * period + 900 * US);
    }
    assert_true(expect(board, cycles * period, GV_CAUSE_POWER, 600 * US)->inferred);
    const struct gv_delay_series *series = board->question.series.items;
    assert_int_equal(series->period, period);
    assert_int_equal(series->lengths.count, cycles - 1);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, make_board, free_board)
    const struct CMUnitTest tests[] = {
        TEST(an_interrupt_is_named),
        TEST(deep_idle_is_charged_no_more_than_its_exit_latency),
        TEST(a_wait_that_nothing_explains_is_unknown),
        TEST(a_low_frequency_is_inferred_in_one_cycle_of_very_many),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
