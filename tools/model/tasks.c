#include "tools/model/tasks.h"

#include <string.h>
#include <xxhash.h>

#include "common/clock.h"
#include "common/memory.h"

/* An event can seem this much older than its task: by the clocks of two CPUs, and by /proc's ticks.
 */
#define FORK_MARGIN GV_MILLISECOND
#define FOUND_MARGIN (100 * GV_MILLISECOND)

enum {
    RECENT_STRINGS = 1024
};

static bool may_have_lived(uint64_t birth, bool forked, uint64_t time)
{
    return birth - GV_MIN(birth, forked ? FORK_MARGIN : FOUND_MARGIN) <= time;
}

void gv_tasks_clear(struct gv_tasks *tasks)
{
    GV_EACH (process, &tasks->processes)
        free((*process)->mappings.items);
    GV_RELEASE(&tasks->processes);
    GV_RELEASE(&tasks->all);
    GV_RELEASE(&tasks->details);
    GV_RELEASE(&tasks->inferences);
    free(tasks->by_tid.slots);
    free(tasks->by_outer_tid.slots);
    free(tasks->by_pid.slots);
    free(tasks->recent);
    gv_arena_clear(&tasks->arena);
    *tasks = (struct gv_tasks){0};
}

static void put_id(struct gv_id_table *table, int32_t *id)
{
    if (table->count * 2 >= table->capacity) {
        struct gv_id_table old = *table;
        table->capacity = GV_MAX(old.capacity * 2, 64);
        table->slots = gv_zalloc(table->capacity, sizeof(*table->slots));
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i])
                *gv_id_slot(table, *old.slots[i]) = old.slots[i];
        free(old.slots);
    }
    int32_t **slot = gv_id_slot(table, *id);
    table->count += !*slot;
    *slot = id;
}

void gv_tasks_set_latest(struct gv_tasks *tasks, struct gv_task *task, bool outer)
{
    put_id(outer ? &tasks->by_outer_tid : &tasks->by_tid, &task->tid);
}

struct gv_process *gv_tasks_latest_process(const struct gv_tasks *tasks, int32_t pid)
{
    int32_t *id = tasks->by_pid.capacity ? *gv_id_slot(&tasks->by_pid, pid) : NULL;
    return id ? GV_CONTAINER(id, struct gv_process, pid) : NULL;
}

const void *gv_tasks_keep(struct gv_tasks *tasks, const void *data, size_t size)
{
    if (!size)
        return "";
    if (!tasks->recent)
        tasks->recent = gv_zalloc(RECENT_STRINGS, sizeof(*tasks->recent));
    struct gv_bytes *kept = &tasks->recent[XXH3_64bits(data, size) % RECENT_STRINGS];
    if (kept->size != size || memcmp(kept->data, data, size) != 0)
        *kept = (struct gv_bytes){gv_arena_copy(&tasks->arena, data, size), size};
    return kept->data;
}

/* Whether a list that has room for a power of two has no more. */
static bool is_full(size_t count)
{
    return !(count & (count - 1));
}

static struct gv_task *new_task(struct gv_tasks *tasks, int32_t tid, uint64_t birth, uint64_t time,
                                bool outer)
{
    struct gv_task *task = gv_arena_alloc(&tasks->arena, sizeof(*task));
    *task = (struct gv_task){
        .index = (uint32_t)tasks->all.count,
        .tid = tid,
        .birth = birth,
        .first_seen = time,
        .named_since = tid ? UINT64_MAX : 0,
        .outside = outer && tid,
    };
    GV_PUSH(&tasks->all, task);
    return task;
}

/* Adds the latest task to have an id. */
static struct gv_task *add_task(struct gv_tasks *tasks, int32_t tid, uint64_t birth, uint64_t time,
                                bool outer)
{
    struct gv_task *task = new_task(tasks, tid, birth, time, outer);
    task->earlier = gv_tasks_latest(tasks, tid, outer);
    gv_tasks_set_latest(tasks, task, outer);
    return task;
}

/* The one that had an id at `time`, or else the first to have it later, or else NULL. */
static struct gv_task *find_nearest(const struct gv_tasks *tasks, int32_t tid, uint64_t time,
                                    bool outer)
{
    struct gv_task *task = gv_tasks_latest(tasks, tid, outer);
    while (task && task->birth > time && task->earlier)
        task = task->earlier;
    return task;
}

struct gv_known_task gv_tasks_find_known(const struct gv_tasks *tasks, int32_t tid, uint64_t until)
{
    struct gv_task *task = find_nearest(tasks, tid, until, false);
    return (struct gv_known_task){task, task ? GV_MAX(task->birth, task->named_since) : UINT64_MAX};
}

static struct gv_task *add_earliest_task(struct gv_tasks *tasks, int32_t tid, uint64_t time,
                                         bool outer)
{
    struct gv_task *later = find_nearest(tasks, tid, 0, outer);
    if (!later)
        return add_task(tasks, tid, 0, time, outer);
    return later->earlier = new_task(tasks, tid, 0, time, outer);
}

struct gv_task *gv_tasks_find_slowly(struct gv_tasks *tasks, int32_t tid, uint64_t time, bool outer)
{
    struct gv_task *task = find_nearest(tasks, tid, time, outer);
    if (task && may_have_lived(task->birth, task->forked, time))
        return task;
    return gv_tasks_infer(
        tasks,
        &(struct gv_inference){.kind = GV_INFERRED_TASK, .id = tid, .outer = outer, .time = time});
}

static struct gv_process *new_process(struct gv_tasks *tasks, int32_t pid, uint64_t birth)
{
    struct gv_process *process = gv_arena_alloc(&tasks->arena, sizeof(*process));
    *process =
        (struct gv_process){.index = (uint32_t)tasks->processes.count, .pid = pid, .birth = birth};
    GV_PUSH(&tasks->processes, process);
    return process;
}

static struct gv_process *add_process(struct gv_tasks *tasks, int32_t pid, uint64_t birth)
{
    struct gv_process *process = new_process(tasks, pid, birth);
    process->earlier = gv_tasks_latest_process(tasks, pid);
    put_id(&tasks->by_pid, &process->pid);
    return process;
}

static struct gv_process *find_process(struct gv_tasks *tasks, int32_t pid, uint64_t time)
{
    struct gv_process *process = gv_tasks_latest_process(tasks, pid);
    if (!process)
        return add_process(tasks, pid, 0);
    while (process->birth > time && process->earlier)
        process = process->earlier;
    if (may_have_lived(process->birth, process->forked, time))
        return process;
    return process->earlier = new_process(tasks, pid, 0);
}

const struct gv_process *gv_tasks_process_at(const struct gv_tasks *tasks, int32_t pid,
                                             uint64_t time)
{
    const struct gv_process *process = gv_tasks_latest_process(tasks, pid);
    while (process && !may_have_lived(process->birth, process->forked, time))
        process = process->earlier;
    return process;
}

static void place(struct gv_tasks *tasks, struct gv_task *task, int32_t pid, uint64_t time)
{
    if (task->process || pid <= 0)
        return;
    struct gv_process *process = find_process(tasks, pid, time);
    if (task->tid == pid) {
        if (process->leader)
            process = add_process(tasks, pid, task->birth);
        process->leader = task;
    }
    task->process = process;
}

static void name(struct gv_tasks *tasks, struct gv_task *task, uint64_t time, const void *comm,
                 size_t size)
{
    struct gv_task_name **link = &task->name;
    size = strnlen(comm, GV_MIN(size, GV_COMM_SIZE));
    task->named_since = GV_MIN(task->named_since, time);
    while (*link && (*link)->time > time)
        link = &(*link)->earlier;
    if (*link && !strncmp((*link)->comm, comm, size) && !(*link)->comm[size])
        return;
    struct gv_task_name *fresh = gv_arena_alloc(&tasks->arena, sizeof(*fresh));
    *fresh = (struct gv_task_name){time, gv_tasks_keep(tasks, comm, size), *link};
    *link = fresh;
}

struct gv_task *gv_tasks_infer(struct gv_tasks *tasks, const struct gv_inference *inference)
{
    GV_PUSH(&tasks->inferences, *inference);
    uint64_t time = inference->time;
    if (inference->kind == GV_INFERRED_TASK)
        return add_earliest_task(tasks, inference->id, time, inference->outer);
    if (inference->kind == GV_INFERRED_REUSE)
        return add_task(tasks, inference->id, time, time, true);
    struct gv_task *task = tasks->all.items[inference->task];
    if (inference->kind == GV_INFERRED_NAME) {
        name(tasks, task, time, inference->comm, sizeof(inference->comm));
    } else if (inference->kind == GV_INFERRED_PROCESS) {
        place(tasks, task, inference->id, time);
    } else {
        task->inner = tasks->all.items[(uint32_t)inference->id];
        task->inner_since = time;
    }
    return task;
}

void gv_tasks_infer_name(struct gv_tasks *tasks, struct gv_task *task, uint64_t time,
                         const void *comm, size_t size)
{
    struct gv_inference inference = {.kind = GV_INFERRED_NAME, .task = task->index, .time = time};
    memcpy(inference.comm, comm, strnlen(comm, GV_MIN(size, GV_COMM_SIZE)));
    if (time < task->named_since ||
        strncmp(gv_task_comm(task, time), inference.comm, GV_COMM_SIZE) != 0)
        gv_tasks_infer(tasks, &inference);
}

const char *gv_task_comm(const struct gv_task *task, uint64_t time)
{
    if (gv_task_is_idle(task))
        return "swapper";
    const struct gv_task_name *then = task ? task->name : NULL;
    while (then && then->time > time && then->earlier)
        then = then->earlier;
    return then ? then->comm : "";
}

/* Records of different CPUs can come out of order, so a fork may follow what its child did. */
/* An exec ends a process's threads. The one that called it gives up its id, with no exit record. */
static void end_threads(struct gv_tasks *tasks, const struct gv_task *leader, uint64_t time)
{
    enum {
        FURTHEST_LOOK = 16384,
    };
    size_t count = tasks->all.count;
    for (size_t i = GV_MAX(leader->index, count - GV_MIN(count, FURTHEST_LOOK)); i < count; i++) {
        struct gv_task *task = tasks->all.items[i];
        if (task->process && task->process == leader->process && !task->exit &&
            task->first_seen < time)
            task->exit = time;
    }
}

static struct gv_task *find_subject(struct gv_tasks *tasks, const Gv__TaskRecord *record)
{
    bool forked = record->kind == GV__TASK_RECORD__KIND__FORK;
    uint64_t birth = forked ? record->time : record->birth;
    struct gv_task *task = gv_tasks_latest(tasks, record->tid, false);
    if (!task || birth > task->first_seen)
        return add_task(tasks, record->tid, birth, record->time, false);
    if (!forked)
        task = gv_tasks_find(tasks, record->tid, record->time, false);

    /* A thread that calls exec takes the id of its leader, which has just exited. */
    if (record->kind == GV__TASK_RECORD__KIND__EXEC && task->exit && task->exit < record->time) {
        struct gv_process *process = task->process;
        end_threads(tasks, task, record->time);
        task = add_task(tasks, record->tid, record->time, record->time, false);
        if (process) {
            task->process = process;
            process->leader = task;
        }
        return task;
    }
    task->first_seen = GV_MIN(task->first_seen, record->time);
    task->birth = GV_MAX(task->birth, birth);
    return task;
}

static void take_fork(struct gv_tasks *tasks, struct gv_task *task, const Gv__TaskRecord *record)
{
    struct gv_task *parent = gv_tasks_latest(tasks, record->parent_tid, false);
    if (!parent || !record->parent_tid) {
        parent = NULL;
    } else if (parent->name) {
        parent = gv_tasks_find(tasks, record->parent_tid, record->time, false);
        /* Recent kernels name their own threads before the fork, and no record tells of that. */
        if (!parent->kernel)
            name(tasks, task, record->time, gv_task_comm(parent, record->time), GV_COMM_SIZE);
    }
    task->kernel = parent && parent->kernel;
    task->creator_tid = record->parent_tid;
    task->forked = true;
    if (record->pid != record->tid || !task->process || task->process->forked)
        return;
    task->process->birth = record->time;
    struct gv_process *origin =
        record->parent_pid > 0 ? find_process(tasks, record->parent_pid, record->time) : NULL;
    /* Being older keeps a made-up capture from tying a loop. */
    if (origin && origin->birth < record->time) {
        task->process->forked = true;
        task->process->parent = origin;
    }
}

static void add_exec(struct gv_tasks *tasks, struct gv_process *process, uint64_t time)
{
    size_t count = process->execs.count++;
    const uint64_t *old = process->execs.items;
    if (is_full(count))
        process->execs.items = gv_arena_alloc(&tasks->arena, GV_MAX(2 * count, 1) * sizeof(*old));
    if (count && is_full(count))
        memcpy(process->execs.items, old, count * sizeof(*old));
    process->execs.items[count] = time;
}

static void take_detail(struct gv_tasks *tasks, const Gv__TaskRecord *record)
{
    ProtobufCBinaryData cgroup = record->cgroup, arguments = record->arguments;
    struct gv_process_detail detail = {
        .time = record->time,
        .pid = record->pid,
        .moved = record->kind == GV__TASK_RECORD__KIND__MOVED,
        .cgroup = cgroup.len ? gv_tasks_keep(tasks, cgroup.data, cgroup.len) : NULL,
        .arguments = {gv_tasks_keep(tasks, arguments.data, arguments.len), arguments.len},
    };
    GV_PUSH(&tasks->details, detail);
}

void gv_tasks_take_record(struct gv_tasks *tasks, const Gv__TaskRecord *record)
{
    if (record->cgroup.len || record->arguments.len)
        take_detail(tasks, record);
    struct gv_task *task = record->tid > 0 ? find_subject(tasks, record) : NULL;
    if (!task)
        return;
    place(tasks, task, record->pid, record->time);
    if (record->comm.len)
        name(tasks, task, record->time, record->comm.data, record->comm.len);
    task->kernel |= record->kernel;
    if (record->kind == GV__TASK_RECORD__KIND__FORK) {
        take_fork(tasks, task, record);
    } else if (record->kind == GV__TASK_RECORD__KIND__EXIT) {
        task->exit = record->time;
    } else if (record->kind == GV__TASK_RECORD__KIND__EXEC) {
        task->kernel = false;
        if (task->process)
            add_exec(tasks, task->process, record->time);
    } else if (record->kind == GV__TASK_RECORD__KIND__FOUND && record->parent_pid > 0 &&
               record->parent_pid != record->pid && task->process && !task->process->found_parent) {
        task->process->found_parent = find_process(tasks, record->parent_pid, record->time);
    }
    /* Records tell the whole life of such a task, so its first name stands for all before. */
    if (task->name && (task->forked || record->kind == GV__TASK_RECORD__KIND__FOUND))
        task->named_since = 0;
}

void gv_tasks_take_mapping(struct gv_tasks *tasks, const Gv__Mapping *mapping)
{
    struct gv_process *process = find_process(tasks, mapping->pid, mapping->time);
    if (tasks->skips_mappings)
        return;
    size_t count = process->mappings.count++;
    if (is_full(count))
        process->mappings.items =
            gv_resize(process->mappings.items, GV_MAX(2 * count, 4), sizeof(struct gv_mapping));
    process->mappings.items[count] = (struct gv_mapping){
        .time = mapping->time,
        .start = mapping->start,
        .length = mapping->length,
        .offset = mapping->offset,
        .path = gv_tasks_keep(tasks, mapping->path.data, mapping->path.len),
        .build_id = {gv_tasks_keep(tasks, mapping->build_id.data, mapping->build_id.len),
                     mapping->build_id.len},
        .device_major = mapping->device_major,
        .device_minor = mapping->device_minor,
        .inode = mapping->inode,
        .found = mapping->found,
    };
}
