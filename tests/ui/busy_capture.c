/*
 * Usage: busy-capture SWITCHES THREADS [CPUS] > FILE
 *
 * Makes the capture of a busy board: 8 CPUs or more, each with 25,000 switches a second, and 20
 * threads to a process. Who runs next, and for how long, is random, so that nothing is easy to
 * summarise. Rounds and epochs are the daemon's. Now and then a switch goes missing, and once a CPU
 * goes offline.
 */
#include <stdio.h>

#include "common/clock.h"
#include "common/file.h"
#include "tests/support/builder.h"

enum {
    LEAST_CPUS = 8,
    MOST_CPUS = 256,
    THREADS_IN_PROCESS = 20,
    FIRST_TID = 1000,
    MEAN_SLICE_NS = 40000,
    MISSING_ONE_IN = 20000,
    OFFLINE_CPU = 5,
    OFFLINE_ROUND = 3,
};

#define ROUND (100 * GV_MILLISECOND)
#define EPOCH_SIZE (256 * GV_KIB)

struct board {
    struct gv_builder builder;
    uint64_t random;
    uint64_t switches;
    int32_t threads;
    struct {
        uint64_t next_switch;
        uint64_t next_tick;
        int32_t tid;
    } cpus[MOST_CPUS];
    uint32_t cpu_count;
};

static uint32_t draw(struct board *board, uint32_t below)
{
    board->random = board->random * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)(board->random >> 33) % below;
}

static int32_t pid_of(int32_t tid)
{
    return tid - tid % THREADS_IN_PROCESS;
}

/* Each CPU has threads of its own, so that none runs in two places. */
static int32_t choose(struct board *board, uint32_t cpu)
{
    for (;;) {
        int32_t tid = draw(board, 4)
                          ? FIRST_TID + (int32_t)cpu +
                                (int32_t)(board->cpu_count *
                                          draw(board, (uint32_t)board->threads / board->cpu_count))
                          : 0;
        if (tid != board->cpus[cpu].tid)
            return tid;
    }
}

static void run_cpu(struct board *board, uint32_t number, uint64_t until)
{
    static const uint32_t states[] = {GV_MADE_SLEEPING,  GV_MADE_SLEEPING,       GV_MADE_SLEEPING,
                                      GV_MADE_SLEEPING,  GV_MADE_SLEEPING,       GV_MADE_PREEMPTED,
                                      GV_MADE_PREEMPTED, GV_MADE_UNINTERRUPTIBLE};
    __typeof__(&board->cpus[0]) cpu = &board->cpus[number];
    while (GV_MIN(cpu->next_switch, cpu->next_tick) < until) {
        if (cpu->next_tick < cpu->next_switch) {
            if (cpu->tid)
                gv_builder_tick(&board->builder, number, cpu->next_tick, pid_of(cpu->tid),
                                cpu->tid);
            cpu->next_tick += GV_MADE_TIMER_PERIOD;
            continue;
        }
        int32_t next = choose(board, number);
        if (draw(board, MISSING_ONE_IN))
            gv_builder_switch(&board->builder, number, cpu->next_switch, cpu->tid,
                              cpu->tid ? states[draw(board, GV_LENGTH(states))] : GV_MADE_RUNNING,
                              next);
        board->switches++;
        cpu->tid = next;
        cpu->next_switch += 1000 + draw(board, 2 * MEAN_SLICE_NS - 2000);
    }
}

static bool write_out(struct gv_buffer *out)
{
    bool written = gv_file_write(STDOUT_FILENO, out->data, out->size) == 0;
    out->size = 0;
    return written;
}

int main(int argc, char **argv)
{
    struct board board = {.threads = argc >= 3 ? (int32_t)strtol(argv[2], NULL, 10) : 0,
                          .cpu_count =
                              argc > 3 ? (uint32_t)strtoul(argv[3], NULL, 10) : LEAST_CPUS};
    if (board.cpu_count < LEAST_CPUS || board.cpu_count > MOST_CPUS ||
        board.threads < (int32_t)board.cpu_count) {
        fputs("Usage: busy-capture SWITCHES THREADS [CPUS] > FILE\n", stderr);
        return 2;
    }
    struct gv_builder *builder = &board.builder;
    gv_builder_init(builder, board.cpu_count, 8);
    gv_builder_open(builder);
    for (int32_t tid = FIRST_TID; tid < FIRST_TID + board.threads; tid++) {
        char comm[GV_COMM_SIZE];
        snprintf(comm, sizeof(comm), tid == pid_of(tid) ? "server-%d" : "worker-%d", tid);
        gv_builder_task(builder, GV__TASK_RECORD__KIND__FOUND, 0, pid_of(tid), tid, comm);
    }
    bool written = true;
    uint64_t time = 0;
    for (uint64_t wanted = strtoull(argv[1], NULL, 10); board.switches < wanted; time += ROUND) {
        if (time == OFFLINE_ROUND * ROUND) {
            gv_builder_gap(builder, OFFLINE_CPU, GV__GAP__REASON__OFFLINE, time, time + 3 * ROUND);
            board.cpus[OFFLINE_CPU].next_switch += 3 * ROUND;
            board.cpus[OFFLINE_CPU].next_tick += 3 * ROUND;
        }
        for (uint32_t cpu = 0; cpu < board.cpu_count; cpu++)
            run_cpu(&board, cpu, time + ROUND);
        if (builder->out.size < EPOCH_SIZE) {
            gv_builder_round(builder, time + ROUND);
        } else {
            gv_builder_epoch(builder, time + ROUND);
            written &= write_out(&builder->out);
        }
    }
    gv_builder_end(builder, time);
    written &= write_out(&builder->out);
    gv_builder_clear(builder);
    return !written;
}
