/*
 * A trace has no side band, so the lives and the names of its threads are gathered from its events.
 * A thread whose process nothing tells is taken for a process of its own.
 */
#pragma once

#include "common/map.h"
#include "protocol/sample.h"
#include "tools/ftrace/trace.h"

struct gv_ftrace_thread {
    int32_t tid;
    int32_t pid;                      /* or 0 */
    struct gv_ftrace_thread *creator; /* NULL if it is older than the trace */
    bool is_clone;                    /* it shares the process of its creator */
    bool has_run;
    bool named; /* by an event's own field, and not only by the name that the kernel saved last */
    char first_comm[GV_COMM_SIZE + 1], comm[GV_COMM_SIZE + 1];
};

struct gv_ftrace_change {
    uint64_t time;
    size_t arrival;
    Gv__TaskRecord__Kind kind;
    struct gv_ftrace_thread *thread;
    char comm[GV_COMM_SIZE + 1];
};

/* Set `trace`, and leave the rest zeroes. */
struct gv_ftrace_threads {
    struct gv_ftrace *trace;
    struct gv_map by_tid;                         /* the latest to have each id */
    GV_VECTOR(struct gv_ftrace_reading) readings; /* by type */
    GV_VECTOR(struct gv_ftrace_change) changes;   /* by time, once they are finished */
    bool guessed;                                 /* the process of a thread */
    struct gv_arena arena;
};

void gv_ftrace_threads_clear(struct gv_ftrace_threads *threads);
/* Give it each record that has a time. `pid` is the process of its thread, or 0. */
void gv_ftrace_threads_add(struct gv_ftrace_threads *threads, const struct gv_ftrace_record *record,
                           int32_t pid);
/* Threads that are older than the trace are found just before `start`. */
void gv_ftrace_threads_finish(struct gv_ftrace_threads *threads, uint64_t start,
                              const struct gv_ftrace_format *format, void *format_state);

/* The record borrows the name. */
Gv__TaskRecord gv_ftrace_task_record(const struct gv_ftrace_change *change);
