/*
 * Writes 30 s of a board with two CPUs, on which each panel has something that is easy to get
 * wrong:
 *
 * - "sleeper" is woken at 1 s, and runs at 1.249767 s; 247 ms of that are a gap. It is woken again
 *   at 2 s, and runs 4 ms later.
 * - "starved" waits for CPU 1 from 3 s to 6 s.
 * - "other" moves at 7 s.
 * - From 10 s on CPU 1 has short gaps, so that there are 1,529 in all.
 * - The counter is read every 12 s, and counts 100 a second on each CPU.
 * - The list of tasks is partial, and the kernel counts three wakeups that it never writes.
 */
#include "common/clock.h"
#include "tests/support/builder.h"

#define MS GV_MILLISECOND

enum {
    WAKER = 100,
    SLEEPER,
    STARVED,
    OTHER,
};

struct board {
    struct gv_builder made;
    uint16_t waking, migration, counters;
};

static void put_raw(struct board *board, uint64_t time, uint16_t type, const void *raw, size_t size)
{
    gv_builder_sample(
        &board->made,
        &(struct gv_sample){.time = GV_MADE_START + time, .event = type, .raw = {raw, size}});
}

static void wake_sleeper(struct board *board, uint64_t time)
{
    const int32_t raw[] = {302, WAKER, SLEEPER};
    put_raw(board, time, board->waking, raw, sizeof(raw));
}

static void read_counters(struct board *board, uint64_t time)
{
    uint64_t values[] = {time / (10 * MS), time, time};
    struct gv_sample_extra extra = {.values = {values, GV_LENGTH(values)}};
    for (uint32_t cpu = 0; cpu < 2; cpu++)
        gv_builder_sample(&board->made, &(struct gv_sample){.time = GV_MADE_START + time,
                                                            .cpu = cpu,
                                                            .event = board->counters,
                                                            .extra = &extra});
}

static void open_board(struct board *board)
{
    static const char *const names[] = {"waker", "sleeper", "starved", "other"};
    struct gv_builder *made = &board->made;
    gv_builder_init(made, 2, 8);
    board->waking = gv_builder_tracepoint(made, "sched:sched_waking", gv_made_waking_format);
    board->migration =
        gv_builder_tracepoint(made, "sched:sched_migrate_task", gv_made_migrate_format);
    board->counters = (uint16_t)made->attrs->n_events;
    Gv__EventType *type =
        GV_MESSAGE_ADD(made->attrs, events, &gv__event_type__descriptor, &made->arena);
    type->name = "counters";
    type->kind = GV__EVENT_TYPE__KIND__COUNTERS;
    type->parts = GV_PART_VALUES;
    Gv__Counter *counter =
        GV_MESSAGE_ADD(made->attrs, counters, &gv__counter__descriptor, &made->arena);
    counter->name = "page-faults";
    gv_builder_open(made);
    for (int32_t tid = WAKER; tid <= OTHER; tid++)
        gv_builder_task(made, GV__TASK_RECORD__KIND__FOUND, 0, tid, tid, names[tid - WAKER]);
    gv_side_band_end_scan(&made->side_band, GV_MADE_START, true);
}

static void schedule(struct board *board)
{
    struct gv_builder *made = &board->made;
    gv_builder_switch(made, 0, 1 * MS, 0, GV_MADE_RUNNING, SLEEPER);
    gv_builder_switch(made, 0, 2 * MS, SLEEPER, GV_MADE_SLEEPING, WAKER);
    gv_builder_switch(made, 1, 1 * MS, 0, GV_MADE_RUNNING, OTHER);
    wake_sleeper(board, 1000 * MS);
    gv_builder_gap(made, -1, GV__GAP__REASON__LOST, 1001 * MS, 1248 * MS);
    gv_builder_switch(made, 0, 1249767000, WAKER, GV_MADE_PREEMPTED, SLEEPER);
    gv_builder_switch(made, 0, 1300 * MS, SLEEPER, GV_MADE_SLEEPING, WAKER);
    gv_builder_switch(made, 1, 1500 * MS, OTHER, GV_MADE_SLEEPING, STARVED);
    gv_builder_epoch(made, 1900 * MS);
    wake_sleeper(board, 2000 * MS);
    gv_builder_switch(made, 0, 2004 * MS, WAKER, GV_MADE_PREEMPTED, SLEEPER);
    gv_builder_switch(made, 0, 2010 * MS, SLEEPER, GV_MADE_SLEEPING, WAKER);
    gv_builder_switch(made, 1, 3000 * MS, STARVED, GV_MADE_PREEMPTED, OTHER);
    for (uint64_t time = 3500 * MS; time < 6000 * MS; time += 500 * MS)
        gv_builder_epoch(made, time);
    gv_builder_switch(made, 1, 6000 * MS, OTHER, GV_MADE_SLEEPING, STARVED);
    const int32_t moved[11] = {301, WAKER, 'o', [6] = OTHER, 120, 1, 0};
    put_raw(board, 7000 * MS, board->migration, moved, sizeof(moved));
    gv_builder_switch(made, 0, 8000 * MS, WAKER, GV_MADE_SLEEPING, 0);
    gv_builder_switch(made, 1, 8000 * MS, STARVED, GV_MADE_SLEEPING, 0);
}

int main(void)
{
    struct board board;
    struct gv_builder *made = &board.made;
    open_board(&board);
    read_counters(&board, 0);
    schedule(&board);
    for (uint64_t time = 10000 * MS; time < 11528 * MS; time += MS)
        gv_builder_gap(made, 1, GV__GAP__REASON__LOST, time, time + MS / 2);
    for (uint64_t second = 12; second < 30; second++) {
        if (second % 12 == 0)
            read_counters(&board, second * GV_SECOND);
        gv_builder_epoch(made, second * GV_SECOND + 1);
    }
    read_counters(&board, 30 * GV_SECOND - 1);
    gv_builder_account(made, 0, board.waking)->counted = 3;
    gv_builder_end(made, 30 * GV_SECOND);
    bool failed = fwrite(made->out.data, 1, made->out.size, stdout) != made->out.size;
    gv_builder_clear(made);
    return failed;
}
