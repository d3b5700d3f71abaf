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
    uint64_t birth;            /* 0 if it is not known */
    bool forked;               /* its birth was seen, so it began with its parent's mappings */
    struct gv_process *parent; /* set only if `forked` */
    /* Its parent when it was first found, which may only have adopted it; or NULL. */
    struct gv_process *found_parent;
    struct gv_process *earlier; /* the last to have this id */
    struct gv_task *leader;     /* or NULL */
    /* Both have room for a power of two. */
    struct {
        uint64_t *items;
        size_t count;
    } execs; /* each drops all mappings */
    struct {
        struct gv_mapping *items;
        size_t count;
    } mappings; /* in order of arrival, which is nearly that of time */
};

/* What the board told of a process, besides its life. */
struct gv_process_detail {
    uint64_t time;
    int32_t pid;
    bool moved;                /* it entered the cgroup at `time`; if not, it was found there */
    const char *cgroup;        /* or NULL */
    struct gv_bytes arguments; /* each ends in a NUL, unless it was cut; may be empty */
};

struct gv_task_name {
    uint64_t time;
    const char *comm;
    struct gv_task_name *earlier;
};

struct gv_task {
    uint32_t index; /* in gv_tasks.all; analyses keep their own figures by it */
    int32_t tid;
    uint64_t birth;             /* 0 if it is not known */
    uint64_t named_since;       /* events before this are asked for its name */
    uint64_t exit;              /* or 0 */
    uint64_t last_switch;       /* when it first left a CPU as a dead task, or 0 */
    struct gv_process *process; /* NULL while it is not known */
    struct gv_task_name *name;  /* the latest, or NULL */
    struct gv_task *earlier;    /* the last to have this id */
    bool kernel;
    bool forked; /* its birth was seen */
    /* In a PID namespace: `tid` is an outermost id, and `inner` is who it turned out to be. */
    bool outside;
    int32_t creator_tid; /* of the thread that forked it, or 0 */
    struct gv_task *inner;
    union {
        uint64_t inner_since; /* when that was found */
        uint64_t first_seen;  /* of a task that is not `outside` */
    };
};

/* Something that an event showed of a task, where no side-band record had. */
struct gv_inference {
    enum gv_inference_kind {
        GV_INFERRED_TASK,    /* there was a task with the id `id` */
        GV_INFERRED_REUSE,   /* the outermost id `id` has gone to another task */
        GV_INFERRED_NAME,    /* `task` was called `comm` */
        GV_INFERRED_PROCESS, /* it belongs to the process `id` */
        GV_INFERRED_INNER,   /* it is the task whose index is `id` */
        GV_INFERENCE_KINDS,
    } kind;
    uint32_t task; /* an index */
    int32_t id;
    uint32_t outer; /* not 0 if `id` is an outermost id */
    uint64_t time;
    char comm[GV_COMM_SIZE];
};

/* The latest task, or process, to have each id. All zeroes is empty. */
struct gv_id_table {
    int32_t **slots; /* each points at the id within its owner, or is NULL */
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

static inline int32_t **gv_id_slot(const struct gv_id_table *table, int32_t id)
{
    size_t mask = table->capacity - 1,
           at = (size_t)((uint32_t)id * 0x9e3779b97f4a7c15ULL >> 32) & mask;
    while (table->slots[at] && *table->slots[at] != id)
        at = (at + 1) & mask;
    return &table->slots[at];
}

/* All zeroes is an empty table. */
struct gv_tasks {
    GV_VECTOR(struct gv_task *) all;
    GV_VECTOR(struct gv_process *) processes;
    struct gv_id_table by_tid;
    struct gv_id_table by_outer_tid;
    struct gv_id_table by_pid;
    GV_VECTOR(struct gv_process_detail) details; /* in order of arrival */
    GV_VECTOR(struct gv_inference) inferences;   /* in order, so that an index can repeat them */
    struct gv_bytes *recent;                     /* names, paths and build ids, by hash, to share */
    struct gv_arena arena;

    bool skips_mappings; /* set it if no address will be named */
};

void gv_tasks_clear(struct gv_tasks *tasks);

void gv_tasks_take_record(struct gv_tasks *tasks, const Gv__TaskRecord *record);
void gv_tasks_take_mapping(struct gv_tasks *tasks, const Gv__Mapping *mapping);

/* The last task to have had an id, or NULL. `outer` is for an outermost id. */
static inline struct gv_task *gv_tasks_latest(const struct gv_tasks *tasks, int32_t tid, bool outer)
{
    const struct gv_id_table *table = outer ? &tasks->by_outer_tid : &tasks->by_tid;
    int32_t *id = table->capacity ? *gv_id_slot(table, tid) : NULL;
    return id ? GV_CONTAINER(id, struct gv_task, tid) : NULL;
}

void gv_tasks_set_latest(struct gv_tasks *tasks, struct gv_task *task, bool outer);
struct gv_process *gv_tasks_latest_process(const struct gv_tasks *tasks, int32_t pid);
/* Returns a copy with a NUL after it, which lasts as the table does and may be shared. */
const void *gv_tasks_keep(struct gv_tasks *tasks, const void *data, size_t size);

struct gv_task *gv_tasks_find_slowly(struct gv_tasks *tasks, int32_t tid, uint64_t time,
                                     bool outer);

/* The task that had `tid` at `time`; one that no record told of is made up on the spot. */
static inline struct gv_task *gv_tasks_find(struct gv_tasks *tasks, int32_t tid, uint64_t time,
                                            bool outer)
{
    struct gv_task *task = gv_tasks_latest(tasks, tid, outer);
    return GV_LIKELY(task && task->birth <= time) ? task
                                                  : gv_tasks_find_slowly(tasks, tid, time, outer);
}

/* A task that had an id from `since` on, and of which no switch or wakeup can teach the table. */
struct gv_known_task {
    struct gv_task *task;
    uint64_t since; /* UINT64_MAX if there is none */
};

/* The answer holds up to `until`, and until the table takes another record. */
struct gv_known_task gv_tasks_find_known(const struct gv_tasks *tasks, int32_t tid, uint64_t until);

/* Applies an inference, whose indexes must be those of tasks. Returns the task that it is about. */
struct gv_task *gv_tasks_infer(struct gv_tasks *tasks, const struct gv_inference *inference);
/* Infers a name, unless the task had it then. `comm` is up to 16 bytes, and need not end in a NUL.
 */
void gv_tasks_infer_name(struct gv_tasks *tasks, struct gv_task *task, uint64_t time,
                         const void *comm, size_t size);

/* Its name at `time`, or its last for UINT64_MAX: any bytes, and "" if it is not known. */
const char *gv_task_comm(const struct gv_task *task, uint64_t time);

/* The process that had `pid` at `time`, or NULL. */
const struct gv_process *gv_tasks_process_at(const struct gv_tasks *tasks, int32_t pid,
                                             uint64_t time);

/* NULL if it is not known. In a made-up capture, parents can form a loop. */
static inline const struct gv_process *gv_process_parent(const struct gv_process *process)
{
    return process->parent ?: process->found_parent;
}

/* Every CPU's idle task is the one task with id 0. */
static inline bool gv_task_is_idle(const struct gv_task *task)
{
    return task && task->tid == 0;
}

/* Who an outermost id was known to be at `time`. So a result does not depend on what was read
 * later. */
static inline struct gv_task *gv_task_real(struct gv_task *task, uint64_t time)
{
    return task && GV_UNLIKELY(task->inner) && time >= task->inner_since ? task->inner : task;
}

/* The task that its process is named after: the leader if that is known, or else itself. */
static inline const struct gv_task *gv_task_namer(const struct gv_task *task)
{
    return task && task->process && task->process->leader ? task->process->leader : task;
}
