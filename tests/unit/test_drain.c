/* From a made ring, through the journal and its log, to what a reader of the log is told. */
#include "tests/support/unit.h"

#include <time.h>

#include "daemon/capture/drain.h"
#include "daemon/names/names.h"
#include "tests/support/builder.h"
#include "tools/engine/source.h"

enum {
    RING_SIZE = 4096,
    SIDE_BAND_ID = 7,
    TIMER_ID = 9,
};

#define AT(time) (GV_MADE_START + (time))

struct board {
    struct gv_builder made; /* for its summary and attrs */
    struct gv_plan plan;
    struct gv_journal journal;
    struct gv_watch watch;
    struct gv_names names;
    struct perf_event_mmap_page control;
    uint8_t ring[RING_SIZE];

    struct gv_log_cursor cursor;
    struct gv_buffer stream; /* what that cursor has read */
    struct gv_source *source;
};

static void begin_epoch(struct board *board, uint64_t time)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    Gv__Ledger ledger = GV__LEDGER__INIT;
    Gv__Epoch epoch = GV__EPOCH__INIT;
    epoch.time = AT(time);
    epoch.ledger = &ledger;
    assert_true(gv_watch_account(&board->watch, &ledger, &arena));
    gv_journal_begin_epoch(&board->journal, &epoch);
}

static int set_up(void **state)
{
    struct board *board = *state = calloc(1, sizeof(*board));
    struct gv_group *group = calloc(1, sizeof(*group) + 2 * sizeof(struct gv_member));
    struct gv_error error;
    assert_true(board && group);
    gv_builder_init(&board->made, 1, 8);
    struct perf_event_attr side_band = {.sample_id_all = 1,
                                        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME};
    struct perf_event_attr timer = side_band;
    timer.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    board->plan = (struct gv_plan){
        .attrs = board->made.attrs, .pid = -1, .switch_type = GV_NO_TYPE, .mappings = true};
    assert_true(
        GV_PUSH(&board->plan.events, (struct gv_planned){.attr = side_band, .type = GV_NO_TYPE}));
    assert_true(GV_PUSH(&board->plan.events,
                        (struct gv_planned){.attr = timer, .leader = 1, .type = GV_MADE_TIMER}));
    assert_true(gv_journal_init(&board->journal, board->made.summary, board->made.attrs, &error) ==
                0);
    assert_true(
        gv_watch_init(&board->watch, 0, &board->plan, &board->journal, &board->names, &error) == 0);

    /* Close to where a 32-bit position wraps. */
    board->control.data_head = UINT32_MAX - 1023;
    group->ring =
        (struct gv_ring){&board->control, 0, board->ring, RING_SIZE, board->control.data_head};
    group->count = 2;
    group->members[0] =
        (struct gv_member){.fd = -1, .id = SIDE_BAND_ID, .planned = &board->plan.events.items[0]};
    group->members[1] =
        (struct gv_member){.fd = -1, .id = TIMER_ID, .planned = &board->plan.events.items[1]};
    board->watch.group = group;
    board->watch.last_time = AT(0);
    begin_epoch(board, 0);
    board->names.owner.journal = &board->journal;
    board->names.identifier.errand.owner = &board->names.owner;
    board->names.identifier.files = board->names.files = gv_mapped_files_new();
    gv_preamble_write(&board->stream);
    return 0;
}

static int tear_down(void **state)
{
    struct board *board = *state;
    gv_source_free(board->source);
    gv_buffer_clear(&board->stream);
    gv_buffer_clear(&board->watch.group->ring.wrapped);
    free(board->watch.group);
    gv_names_clear(&board->names);
    gv_watch_clear(&board->watch);
    gv_journal_clear(&board->journal);
    GV_RELEASE(&board->plan.events);
    gv_builder_clear(&board->made);
    free(board);
    return 0;
}

/* As the kernel would: the header, and then 64-bit words. */
static void put(struct board *board, uint32_t type, uint16_t misc, const uint64_t *words,
                size_t count)
{
    uint64_t header = type | (uint64_t)misc << 32 | (uint64_t)(count + 1) * 8 << 48;
    for (size_t i = 0; i <= count; i++, board->control.data_head += 8)
        memcpy(board->ring + board->control.data_head % RING_SIZE, i ? &words[i - 1] : &header, 8);
}

#define PUT(board, type, misc, ...) \
    put(board, type, misc, (uint64_t[]){__VA_ARGS__}, GV_LENGTH(((uint64_t[]){__VA_ARGS__})))
#define PAIR(low, high) ((uint64_t)(low) | (uint64_t)(high) << 32)

static uint64_t word_of(const char *text)
{
    uint64_t word = 0;
    memcpy(&word, text, strlen(text));
    return word;
}

static void put_tick(struct board *board, uint64_t time, int32_t pid)
{
    PUT(board, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, TIMER_ID, time * 3, PAIR(pid, pid),
        AT(time));
}

static void put_fork(struct board *board, uint32_t type, uint64_t time, int32_t pid, int32_t parent)
{
    PUT(board, type, 0, PAIR(pid, parent), PAIR(pid, parent), AT(time), AT(time), SIDE_BAND_ID);
}

static void put_exec(struct board *board, uint64_t time, int32_t pid, const char *comm)
{
    PUT(board, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, PAIR(pid, pid), word_of(comm),
        AT(time), SIDE_BAND_ID);
}

static void put_mapping(struct board *board, uint64_t time, int32_t pid, uint64_t start,
                        const char *path)
{
    PUT(board, PERF_RECORD_MMAP2, 0, PAIR(pid, pid), start, 0x1000, 0, 0, 0, 0, 0, word_of(path),
        AT(time), SIDE_BAND_ID);
}

static void end_round(struct board *board, uint64_t time)
{
    gv_drain(&board->watch);
    assert_int_equal(board->control.data_tail, board->control.data_head);
    gv_identifier_flush(&board->names.identifier);
    gv_journal_flush(&board->journal, AT(time));
    assert_false(board->journal.failed);
}

static void end_epoch(struct board *board, uint64_t time, size_t limit)
{
    end_round(board, time);
    begin_epoch(board, time);
    assert_true(gv_log_trim(&board->journal.log, 0, limit, &(struct gv_error){0}) == 0);
}

static void catch_up(struct board *board)
{
    while (gv_log_has_more(&board->journal.log, &board->cursor))
        assert_true(gv_log_read(&board->journal.log, &board->cursor, &board->stream,
                                &(struct gv_error){0}) == 0);
}

static void count_tick(void *count, const struct gv_event *event)
{
    assert_int_equal(event->sample->ip, (event->time - GV_MADE_START) * 3);
    ++*(size_t *)count;
}

/* Returns the number of ticks. */
static size_t read_all(struct board *board)
{
    struct gv_error error;
    catch_up(board);
    board->source = gv_open_bytes(board->stream.data, board->stream.size, &error);
    assert_non_null(board->source);
    size_t count = 0;
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_query_init(&query, board->source, &gv_everything);
    gv_made_run(&query, &(struct gv_handlers){.event = count_tick}, &count);
    assert_string_equal(board->source->model.first_damage.cause, "");
    return count;
}

static void expect_gap(const struct board *board, size_t index, Gv__Gap__Reason reason,
                       uint64_t from, uint64_t to)
{
    assert_true(index < board->source->model.gaps.count);
    const struct gv_gap *gap = board->source->model.gaps.items[index];
    assert_int_equal(gap->reason, reason);
    assert_int_equal(gap->from, AT(from));
    assert_int_equal(gap->to, AT(to));
}

static void records_that_wrap_are_read_whole(void **state)
{
    struct board *board = *state;
    uint64_t time = 0;
    for (int round = 0; round < 50; round++) {
        for (int i = 0; i < 2 * round + 1; i++)
            put_tick(board, ++time, 5);
        end_round(board, time);
    }
    assert_int_equal(read_all(board), time);
    assert_int_equal(board->source->model.gaps.count, 0);
}

static void loss_and_throttling_become_gaps(void **state)
{
    struct board *board = *state;
    put_tick(board, 10, 5);
    PUT(board, PERF_RECORD_LOST, 0, TIMER_ID, 42, PAIR(5, 5), AT(50), TIMER_ID);
    put_tick(board, 50, 5);
    PUT(board, PERF_RECORD_THROTTLE, 0, AT(60), TIMER_ID, TIMER_ID, PAIR(5, 5), AT(60), TIMER_ID);
    end_round(board, 70);
    PUT(board, PERF_RECORD_UNTHROTTLE, 0, AT(90), TIMER_ID, TIMER_ID, PAIR(5, 5), AT(90), TIMER_ID);
    end_epoch(board, 100, SIZE_MAX);
    assert_int_equal(read_all(board), 2);
    expect_gap(board, 0, GV__GAP__REASON__LOST, 10, 50);
    expect_gap(board, 1, GV__GAP__REASON__THROTTLED, 60, 90);
    assert_int_equal(board->source->model.cpus.items[0].ring_lost, 42);
}

static void a_record_that_makes_no_sense_is_a_gap_and_no_hang(void **state)
{
    struct board *board = *state;
    put_tick(board, 10, 5);
    board->control.data_head += 64; /* a header of size 0 */
    end_round(board, 20);
    put_tick(board, 30, 5);
    end_round(board, 40);
    assert_int_equal(read_all(board), 2);
    assert_true(board->source->model.gaps.count == 1);
    assert_int_equal(board->source->model.gaps.items[0]->from, AT(10));
}

static void a_reader_that_falls_behind_gets_a_gap_and_a_true_ledger(void **state)
{
    struct board *board = *state;
    const size_t limit = 2000;
    for (uint64_t epoch = 1; epoch <= 40; epoch++) {
        for (uint64_t i = 1; i <= 50; i++)
            put_tick(board, (epoch - 1) * 100 + i, 5);
        end_epoch(board, epoch * 100, limit);
        assert_true(gv_log_size(&board->journal.log) <= limit);
        if (epoch <= 3)
            catch_up(board);
    }
    uint64_t oldest = board->journal.log.first_epoch;
    assert_in_range(oldest, 10, 39);
    assert_int_equal(read_all(board), (3 + 40 - oldest) * 50);
    expect_gap(board, 0, GV__GAP__REASON__DROPPED, 200, oldest * 100);
    assert_int_equal(board->source->model.cpus.items[0].accounts.items[GV_MADE_TIMER].dropped,
                     (oldest - 3) * 50);
}

static const struct gv_task *find_task(const struct board *board, int32_t tid)
{
    return gv_tasks_latest(&board->source->model.tasks, tid, false);
}

static void a_late_reader_is_told_of_what_still_lives(void **state)
{
    struct board *board = *state;
    put_exec(board, 1, 5, "shell");
    put_mapping(board, 2, 5, 0x1000, "/sh");
    put_mapping(board, 3, 5, 0x5000, "/old");
    put_mapping(board, 4, 5, 0x5000, "/new");
    /* Rings are drained one after another, so a child's exec can come before its fork. */
    put_exec(board, 12, 7, "tool");
    put_mapping(board, 13, 7, 0x9000, "/tool");
    put_fork(board, PERF_RECORD_FORK, 10, 6, 5);
    put_fork(board, PERF_RECORD_FORK, 11, 7, 5);
    put_fork(board, PERF_RECORD_EXIT, 20, 5, 1);
    end_epoch(board, 100, 0);
    put_fork(board, PERF_RECORD_FORK, 110, 8, 7);
    put_fork(board, PERF_RECORD_EXIT, 199, 8, 7);
    end_epoch(board, 200, 0);
    board->cursor.joined = true;
    read_all(board);

    expect_gap(board, 0, GV__GAP__REASON__JOINED, 0, 200);
    assert_null(find_task(board, 5));
    const struct gv_task *heir = find_task(board, 6), *tool = find_task(board, 7),
                         *dying = find_task(board, 8);
    assert_true(heir && tool && dying);
    assert_string_equal(gv_task_comm(heir, UINT64_MAX), "shell");
    assert_true(heir->process->mappings.count == 2);
    assert_string_equal(heir->process->mappings.items[1].path, "/new");
    assert_string_equal(gv_task_comm(tool, UINT64_MAX), "tool");
    assert_true(tool->process->mappings.count == 1);
    assert_int_equal(dying->exit, AT(199));
    assert_false(board->source->model.tasks_partial);
}

static void the_state_is_bounded_and_says_so(void **state)
{
    struct board *board = *state;
    clock_t start = clock(), third = 0;
    for (int32_t pid = 1; pid <= 150000; pid++) {
        put_fork(board, PERF_RECORD_FORK, (uint64_t)pid, pid, 0);
        if (pid % 50 == 0)
            gv_drain(&board->watch);
        if (pid % 10000 == 0)
            end_epoch(board, (uint64_t)pid, 0);
        if (pid == 50000) /* it is not full yet */
            third = clock() - start;
    }
    /* The CPU time is linear. A search of the full state for each fork would take 100 times it. */
    assert_true(clock() - start < 30 * third);
    read_all(board);
    assert_true(board->source->model.tasks_partial);
    assert_in_range(board->source->model.tasks.all.count, 50000, 149999);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(records_that_wrap_are_read_whole),
        TEST(loss_and_throttling_become_gaps),
        TEST(a_record_that_makes_no_sense_is_a_gap_and_no_hang),
        TEST(a_reader_that_falls_behind_gets_a_gap_and_a_true_ledger),
        TEST(a_late_reader_is_told_of_what_still_lives),
        TEST(the_state_is_bounded_and_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
