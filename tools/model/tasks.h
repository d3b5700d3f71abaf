/*
 * Who is who. A task is its thread id and its birth, so a reused id is another task; the same goes
 * for processes. Both stay where they are for as long as the table does. The table learns from
 * side-band records ahead of the events, and what it says of a task may be filled in later.
 */
#pragma once

#include "common/arena.h"
#include "common/map.h"
#include "common/vector.h"
#include "protocol/capture.pb-c.h"
#include "protocol/sample.h"

struct gv_mapping {
    uint64_t time;
    uint64_t start;
    uint64_t length;
    uint64_t offset;
    const char *path;
    struct gv_bytes build_id;
    uint32_t device_major;
    uint32_t device_minor;
    uint64_t inode;
    bool found; /* it was there at `time`, and may be older */
};

struct gv_process {
    uint32_t index; /* in gv_tasks.processes */
    int32_t pid;
    uint64_t birth;             /* 0 if it is not known */
    bool forked;                /* its birth was seen, so it began with its parent's mappings */
    struct gv_process *parent;  /* set only if `forked` */
    struct gv_process *earlier; /* the last to have this id */
    struct gv_task *leader;     /* or NULL */
    GV_VECTOR(uint64_t) execs;  /* each drops all mappings */
    GV_VECTOR(struct gv_mapping) mappings; /* in order of arrival, which is nearly that of time */
};

struct gv_task_name {
    uint64_t time;
    char comm[GV_COMM_SIZE + 1];
    struct gv_task_name *earlier;
};

struct gv_task {
    uint32_t index; /* in gv_tasks.all; analyses keep their own figures by it */
    int32_t tid;
    uint64_t birth; /* 0 if it is not known */
    uint64_t first_seen;
    uint64_t exit;              /* or 0 */
    uint64_t last_switch;       /* when it left a CPU as a dead task, or 0 */
    struct gv_process *process; /* NULL while it is not known */
    struct gv_task_name *name;  /* the latest, or NULL */
    struct gv_task *earlier;    /* the last to have this id */
    bool kernel;
    /* In a PID namespace: `tid` is an outermost id, and `inner` is who it turned out to be. */
    bool outside;
    struct gv_task *inner;
};

/* All zeroes is an empty table. */
struct gv_tasks {
    GV_VECTOR(struct gv_task *) all;
    GV_VECTOR(struct gv_process *) processes;
    struct gv_map by_tid;
    struct gv_map by_outer_tid;
    struct gv_map by_pid;
    struct gv_arena arena;
    bool failed; /* out of memory; the functions below then return NULL */
};

void gv_tasks_clear(struct gv_tasks *tasks);

void gv_tasks_take_record(struct gv_tasks *tasks, const Gv__TaskRecord *record);
void gv_tasks_take_mapping(struct gv_tasks *tasks, const Gv__Mapping *mapping);

struct gv_task *gv_tasks_find_slowly(struct gv_tasks *tasks, int32_t tid, uint64_t time,
                                     bool outer);

/* The task that had `tid` at `time`; one that no record told of is made up on the spot. */
static inline struct gv_task *gv_tasks_find(struct gv_tasks *tasks, int32_t tid, uint64_t time,
                                            bool outer)
{
    struct gv_task *task = gv_map_get(outer ? &tasks->by_outer_tid : &tasks->by_tid, (uint32_t)tid);
    return GV_LIKELY(task && task->birth <= time) ? task
                                                  : gv_tasks_find_slowly(tasks, tid, time, outer);
}

/* What an event tells of a task. `comm` is up to 16 bytes, and need not end in a NUL. */
void gv_tasks_name(struct gv_tasks *tasks, struct gv_task *task, uint64_t time, const void *comm,
                   size_t size);
void gv_tasks_place(struct gv_tasks *tasks, struct gv_task *task, int32_t pid, uint64_t time);

/* Its name at `time`, or its last for UINT64_MAX: any bytes, and "" if it is not known. */
const char *gv_task_comm(const struct gv_task *task, uint64_t time);

/* Every CPU's idle task is the one task with id 0. */
static inline bool gv_task_is_idle(const struct gv_task *task)
{
    return task && task->tid == 0;
}

static inline struct gv_task *gv_task_real(struct gv_task *task)
{
    return task && GV_UNLIKELY(task->inner) ? task->inner : task;
}

/* The task that its process is named after: the leader if that is known, or else itself. */
static inline const struct gv_task *gv_task_namer(const struct gv_task *task)
{
    return task && task->process && task->process->leader ? task->process->leader : task;
}
