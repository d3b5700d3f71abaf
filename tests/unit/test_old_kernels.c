/* Captures of kernels that record a reaped thread's ids, or a switch's state, in their own way. */
#include "tests/support/unit.h"

#include "protocol/message.h"
#include "protocol/perf_record.h"
#include "tests/support/builder.h"
#include "tools/analysis/report.h"
#include "tools/engine/source.h"

#define MS 1000000ULL

enum {
    MAIN = 10,
    WORKER = 11,
    KWORKER = 20,
    RESCUER = 21,
    OUTERMOST = 1000, /* what the outermost PID namespace adds to an id */
};

/* The end of the print format of Linux 4.14, up to the bit that it tests for preemption. */
#define PRINT_4_14                                                                         \
    "print fmt: \"%s%s\", (REC->prev_state & 255) ? __print_flags(REC->prev_state & 255, " \
    "\"|\", { 0x01, \"S\" }, { 0x02, \"D\" }, { 0x04, \"T\" }, { 0x08, \"t\" }, "          \
    "{ 0x10, \"X\" }, { 0x20, \"Z\" }, { 0x40, \"P\" }, { 0x80, \"I\" }) : \"R\", "        \
    "REC->prev_state & "
#define PRINT_FLAGS PRINT_4_14 "0x100 ? \"+\" : \"\"\n"
#define PRINT_INDEX PRINT_4_14 "0x1000 ? \"+\" : \"\"\n"

struct board {
    struct gv_builder made;
    struct gv_selection everything;
    struct gv_source *source;
    struct gv_report report;
    struct gv_buffer states; /* of the switches, as dump prints them */
};

static int make_board(void **state)
{
    struct board *board = *state = calloc(1, sizeof(*board));
    assert_non_null(board);
    gv_builder_init(&board->made, 1, 8);
    return 0;
}

static int free_board(void **state)
{
    struct board *board = *state;
    gv_builder_clear(&board->made);
    gv_report_clear(&board->report);
    gv_selection_clear(&board->everything);
    gv_source_free(board->source);
    gv_buffer_clear(&board->states);
    free(board);
    return 0;
}

static void begin(struct board *board)
{
    gv_builder_open(&board->made);
    gv_builder_task(&board->made, GV__TASK_RECORD__KIND__FOUND, 0, MAIN, MAIN, "main");
    gv_builder_task(&board->made, GV__TASK_RECORD__KIND__FOUND, 0, MAIN, WORKER, "worker");
}

static void print_state(void *states, const struct gv_event *event)
{
    if (!event->type->format)
        return;
    gv_event_type_print(event->type, event->sample->raw, states);
    gv_buffer_printf(states, " ");
}

/* Ends the capture at 100 ms, and reads it. */
static void finish(struct board *board)
{
    struct gv_error error;
    gv_builder_end(&board->made, 100 * MS);
    board->source = gv_open_bytes(board->made.out.data, board->made.out.size, &error);
    assert_non_null(board->source);
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_made_query(&query, board->source, &board->everything);
    gv_report_init(&board->report, &query);
    gv_made_run(&query, &(struct gv_handlers){.event = print_state}, &board->states);
    gv_report_finish(&board->report);
}

static const struct gv_thread_row *row_of(const struct board *board, int32_t tid)
{
    const struct gv_thread_row *found = NULL;
    GV_EACH (row, &board->report.threads)
        found = row->task->tid == tid ? row : found;
    assert_non_null(found);
    return found;
}

/* A switch whose sample has `id` for its thread id, as one with a stack has. */
static void switch_with_id(struct board *board, uint64_t time, int32_t id, int32_t prev,
                           uint32_t prev_state, int32_t next)
{
    int32_t raw[17] = {300, prev, [6] = prev, [8] = (int32_t)prev_state, [14] = next};
    gv_builder_sample(&board->made, &(struct gv_sample){.time = GV_MADE_START + time,
                                                        .pid = id ? MAIN : 0,
                                                        .tid = id,
                                                        .event = GV_MADE_SWITCH,
                                                        .raw = {(uint8_t *)raw, sizeof(raw)}});
}

/* The worker runs from 10 ms to 60 ms, and has the ids 0 for its last tick and its last switch. */
static void expect_last_slice(struct board *board, int32_t added, bool exit_record)
{
    board->made.attrs->events[GV_MADE_SWITCH]->parts |= GV_PART_IDS;
    begin(board);
    switch_with_id(board, 5 * MS, WORKER, WORKER + added, GV_MADE_SLEEPING, MAIN + added);
    switch_with_id(board, 10 * MS, MAIN, MAIN + added, GV_MADE_SLEEPING, WORKER + added);
    if (exit_record) {
        gv_builder_task(&board->made, GV__TASK_RECORD__KIND__EXIT, 58 * MS, MAIN, WORKER, "");
        gv_builder_tick(&board->made, 0, 59 * MS, 0, 0);
    }
    switch_with_id(board, 60 * MS, 0, WORKER + added, GV_MADE_DEAD, 0);
    switch_with_id(board, 90 * MS, 0, 0, GV_MADE_RUNNING, MAIN + added);
    finish(board);
    assert_int_equal(row_of(board, WORKER)->usage.run_ns, 55 * MS);
    assert_int_equal(row_of(board, WORKER)->usage.samples, exit_record);
    assert_int_equal(board->report.cpus.items[0].idle_ns, 30 * MS);
    assert_int_equal(board->report.cpus.items[0].unknown_ns, 0);
}

static void a_reaped_thread_keeps_its_last_slice(void **state)
{
    expect_last_slice(*state, 0, true);
}

static void also_if_its_exit_record_was_lost(void **state)
{
    expect_last_slice(*state, 0, false);
}

static void also_in_a_pid_namespace(void **state)
{
    struct board *board = *state;
    board->made.summary->pid_namespace = true;
    expect_last_slice(board, OUTERMOST, true);
}

static void switch_record(struct board *board, uint64_t time, int32_t prev, int32_t next)
{
    int32_t other[] = {next ? MAIN : 0, next};
    gv_builder_sample(&board->made, &(struct gv_sample){.time = GV_MADE_START + time,
                                                        .pid = prev ? MAIN : 0,
                                                        .tid = prev,
                                                        .event = GV_MADE_SWITCH,
                                                        .misc = PERF_RECORD_MISC_SWITCH_OUT,
                                                        .raw = {(uint8_t *)other, sizeof(other)}});
}

static void also_without_tracepoints(void **state)
{
    struct board *board = *state;
    Gv__EventType *type = board->made.attrs->events[GV_MADE_SWITCH];
    *type = (Gv__EventType)GV__EVENT_TYPE__INIT;
    type->name = "context-switch";
    type->kind = GV__EVENT_TYPE__KIND__CONTEXT_SWITCH;
    type->parts = GV_PART_IDS | GV_PART_MISC | GV_PART_RAW;
    begin(board);
    switch_record(board, 10 * MS, MAIN, WORKER);
    gv_builder_task(&board->made, GV__TASK_RECORD__KIND__EXIT, 58 * MS, MAIN, WORKER, "");
    switch_record(board, 60 * MS, 0, 0);
    switch_record(board, 90 * MS, 0, MAIN);
    finish(board);
    assert_int_equal(row_of(board, WORKER)->usage.run_ns, 50 * MS);
    assert_int_equal(board->report.cpus.items[0].idle_ns, 30 * MS);
}

static void begin_printing(struct board *board, const char *print, Gv__StateEncoding stated)
{
    Gv__EventType *type = board->made.attrs->events[GV_MADE_SWITCH];
    int fields = (int)(strstr(type->format, "print fmt:") - type->format);
    type->format = gv_arena_printf(&board->made.arena, "%.*s%s", fields, type->format, print);
    type->state_encoding = stated;
    begin(board);
    gv_builder_task(&board->made, GV__TASK_RECORD__KIND__FOUND, 0, KWORKER, KWORKER, "kworker/0:1");
}

/* The worker leaves every 10 ms, in each of the states in turn, and is back 1 ms later. */
static void leave_in_turn(struct board *board, const uint32_t *states, size_t count, uint32_t other)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t time = (i + 1) * 10 * MS;
        gv_builder_switch(&board->made, 0, time, WORKER, states[i], KWORKER);
        gv_builder_switch(&board->made, 0, time + MS, KWORKER, other, WORKER);
    }
}

static void shifted_states_are_corrected(void **state)
{
    struct board *board = *state;
    begin_printing(board, PRINT_FLAGS, GV__STATE_ENCODING__STATE_SHIFTED);
    const uint32_t states[] = {1, 2, 4, 8, 0x10, 0x80, 0x100, 0x40, 0x20};
    leave_in_turn(board, states, GV_LENGTH(states), 0x100);
    finish(board);
    assert_string_equal(board->states.data, "R I S I D I T I t I P I R+ I Z I X I ");
    const uint64_t *times = row_of(board, WORKER)->state_ns;
    assert_int_equal(times[GV_THREAD_RUNNABLE], 2 * MS);
    assert_int_equal(times[GV_THREAD_SLEEPING], 4 * MS);
    assert_int_equal(times[GV_THREAD_UNINTERRUPTIBLE], 1 * MS);
    assert_int_equal(row_of(board, KWORKER)->state_ns[GV_THREAD_RUNNABLE], 0);
}

static void an_idle_rescuer_is_not_waiting_for_a_cpu(void **state)
{
    struct board *board = *state;
    begin_printing(board, PRINT_FLAGS, GV__STATE_ENCODING__STATE_SHIFTED);
    Gv__TaskRecord task = GV__TASK_RECORD__INIT;
    task.kind = GV__TASK_RECORD__KIND__FOUND;
    task.time = GV_MADE_START;
    task.pid = task.tid = RESCUER;
    task.kernel = true;
    gv_side_band_add_task(&board->made.side_band, &task);
    const int32_t tids[] = {RESCUER, WORKER};
    for (size_t i = 0; i < GV_LENGTH(tids); i++) {
        int32_t raw[17] = {300, tids[i], [6] = tids[i], [7] = 100, [8] = 0x100, [14] = WORKER};
        gv_builder_sample(&board->made, &(struct gv_sample){.time = GV_MADE_START + (i + 1) * MS,
                                                            .event = GV_MADE_SWITCH,
                                                            .raw = {(uint8_t *)raw, sizeof(raw)}});
    }
    finish(board);
    assert_string_equal(board->states.data, "I R+ ");
}

static void the_idle_task_gives_a_shift_away(void **state)
{
    struct board *board = *state;
    begin_printing(board, PRINT_FLAGS, GV__STATE_ENCODING__STATE_UNTESTED);
    gv_builder_switch(&board->made, 0, 1 * MS, WORKER, 2, 0);
    gv_builder_round(&board->made, 2 * MS);
    gv_builder_switch(&board->made, 0, 3 * MS, 0, 1, WORKER);
    gv_builder_round(&board->made, 4 * MS);
    gv_builder_switch(&board->made, 0, 5 * MS, WORKER, 4, 0);
    finish(board);
    assert_string_equal(board->states.data, "S R D ");
}

static void so_does_an_exit(void **state)
{
    struct board *board = *state;
    begin_printing(board, PRINT_FLAGS, GV__STATE_ENCODING__STATE_UNTESTED);
    gv_builder_switch(&board->made, 0, 1 * MS, WORKER, 2, MAIN);
    gv_builder_task(&board->made, GV__TASK_RECORD__KIND__EXIT, 2 * MS, MAIN, MAIN, "");
    gv_builder_switch(&board->made, 0, 3 * MS, MAIN, 0x40, WORKER);
    finish(board);
    assert_string_equal(board->states.data, "S Z ");
}

static void states_stay_without_proof(void **state)
{
    struct board *board = *state;
    begin_printing(board, PRINT_FLAGS, GV__STATE_ENCODING__STATE_UNTESTED);
    const uint32_t states[] = {1, 2, 4, 0x40};
    leave_in_turn(board, states, GV_LENGTH(states), 0x100);
    finish(board);
    assert_string_equal(board->states.data, "S R+ D R+ T R+ P R+ ");
}

static void indexes_are_known_by_their_format(void **state)
{
    struct board *board = *state;
    begin_printing(board, PRINT_INDEX, GV__STATE_ENCODING__STATE_UNTESTED);
    const uint32_t states[] = {0, 1, 2, 3, 4, 7, 0x1000, 6, 5};
    leave_in_turn(board, states, GV_LENGTH(states), 8);
    finish(board);
    assert_string_equal(board->states.data, "R I S I D I T I t I P I R+ I Z I X I ");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_board, free_board)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_reaped_thread_keeps_its_last_slice),
        TEST(also_if_its_exit_record_was_lost),
        TEST(also_in_a_pid_namespace),
        TEST(also_without_tracepoints),
        TEST(shifted_states_are_corrected),
        TEST(an_idle_rescuer_is_not_waiting_for_a_cpu),
        TEST(the_idle_task_gives_a_shift_away),
        TEST(so_does_an_exit),
        TEST(states_stay_without_proof),
        TEST(indexes_are_known_by_their_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
