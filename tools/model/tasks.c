#include "tools/model/tasks.h"

#include <string.h>

void gv_tasks_clear(struct gv_tasks *tasks)
{
    GV_EACH (process, &tasks->processes) {
        GV_RELEASE(&(*process)->execs);
        GV_RELEASE(&(*process)->mappings);
    }
    GV_RELEASE(&tasks->processes);
    GV_RELEASE(&tasks->all);
    gv_map_clear(&tasks->by_tid);
    gv_map_clear(&tasks->by_outer_tid);
    gv_map_clear(&tasks->by_pid);
    gv_arena_clear(&tasks->arena);
}

static void *out_of_memory(struct gv_tasks *tasks)
{
    tasks->failed = true;
    return NULL;
}

static struct gv_task *add_task(struct gv_tasks *tasks, int32_t tid, uint64_t birth, uint64_t time,
                                bool outer)
{
    struct gv_map *map = outer ? &tasks->by_outer_tid : &tasks->by_tid;
    struct gv_task *task = gv_arena_alloc(&tasks->arena, sizeof(*task));
    if (!task)
        return out_of_memory(tasks);
    *task = (struct gv_task){
        .index = (uint32_t)tasks->all.count,
        .tid = tid,
        .birth = birth,
        .first_seen = time,
        .earlier = gv_map_get(map, (uint32_t)tid),
        .outside = outer && tid,
    };
    return GV_PUSH(&tasks->all, task) && gv_map_put(map, (uint32_t)tid, task)
               ? task
               : out_of_memory(tasks);
}

struct gv_task *gv_tasks_find_slowly(struct gv_tasks *tasks, int32_t tid, uint64_t time, bool outer)
{
    struct gv_task *task = gv_map_get(outer ? &tasks->by_outer_tid : &tasks->by_tid, (uint32_t)tid);
    if (!task)
        return add_task(tasks, tid, 0, time, outer);
    while (task->birth > time && task->earlier)
        task = task->earlier;
    return task;
}

static struct gv_process *add_process(struct gv_tasks *tasks, int32_t pid, uint64_t birth)
{
    struct gv_process *process = gv_arena_alloc(&tasks->arena, sizeof(*process));
    if (!process)
        return out_of_memory(tasks);
    *process = (struct gv_process){
        .index = (uint32_t)tasks->processes.count,
        .pid = pid,
        .birth = birth,
        .earlier = gv_map_get(&tasks->by_pid, (uint32_t)pid),
    };
    return GV_PUSH(&tasks->processes, process) && gv_map_put(&tasks->by_pid, (uint32_t)pid, process)
               ? process
               : out_of_memory(tasks);
}

static struct gv_process *find_process(struct gv_tasks *tasks, int32_t pid, uint64_t time)
{
    struct gv_process *process = gv_map_get(&tasks->by_pid, (uint32_t)pid);
    if (!process)
        return add_process(tasks, pid, 0);
    while (process->birth > time && process->earlier)
        process = process->earlier;
    return process;
}

void gv_tasks_place(struct gv_tasks *tasks, struct gv_task *task, int32_t pid, uint64_t time)
{
    if (task->process || pid <= 0)
        return;
    struct gv_process *process = find_process(tasks, pid, time);
    if (process && task->tid == pid) {
        if (process->leader)
            process = add_process(tasks, pid, task->birth);
        if (process)
            process->leader = task;
    }
    task->process = process;
}

void gv_tasks_name(struct gv_tasks *tasks, struct gv_task *task, uint64_t time, const void *comm,
                   size_t size)
{
    struct gv_task_name fresh = {.time = time}, **place = &task->name;
    memcpy(fresh.comm, comm, strnlen(comm, GV_MIN(size, GV_COMM_SIZE)));
    while (*place && (*place)->time > time)
        place = &(*place)->earlier;
    if (*place && !strcmp((*place)->comm, fresh.comm))
        return;
    fresh.earlier = *place;
    struct gv_task_name *name = gv_arena_copy(&tasks->arena, &fresh, sizeof(fresh));
    if (name)
        *place = name;
    else
        out_of_memory(tasks);
}

const char *gv_task_comm(const struct gv_task *task, uint64_t time)
{
    if (gv_task_is_idle(task))
        return "swapper";
    const struct gv_task_name *name = task ? task->name : NULL;
    while (name && name->time > time && name->earlier)
        name = name->earlier;
    return name ? name->comm : "";
}

/* Records of different CPUs can come out of order, so a fork may follow what its child did. */
static struct gv_task *find_subject(struct gv_tasks *tasks, const Gv__TaskRecord *record)
{
    bool forked = record->kind == GV__TASK_RECORD__KIND__FORK;
    uint64_t birth = forked ? record->time : record->birth;
    struct gv_task *task = gv_map_get(&tasks->by_tid, (uint32_t)record->tid);
    if (!task || birth > task->first_seen)
        return add_task(tasks, record->tid, birth, record->time, false);
    if (!forked)
        task = gv_tasks_find(tasks, record->tid, record->time, false);

    /* A thread that calls exec takes the id of its leader, which has just exited. */
    if (record->kind == GV__TASK_RECORD__KIND__EXEC && task->exit && task->exit < record->time) {
        struct gv_process *process = task->process;
        task = add_task(tasks, record->tid, record->time, record->time, false);
        if (task && process) {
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
    struct gv_task *parent = gv_map_get(&tasks->by_tid, (uint32_t)record->parent_tid);
    if (!parent || !record->parent_tid) {
        parent = NULL;
    } else if (parent->name) {
        parent = gv_tasks_find(tasks, record->parent_tid, record->time, false);
        gv_tasks_name(tasks, task, record->time, gv_task_comm(parent, record->time), GV_COMM_SIZE);
    }
    task->kernel = parent && parent->kernel;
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

void gv_tasks_take_record(struct gv_tasks *tasks, const Gv__TaskRecord *record)
{
    struct gv_task *task = record->tid > 0 ? find_subject(tasks, record) : NULL;
    if (!task)
        return;
    gv_tasks_place(tasks, task, record->pid, record->time);
    if (record->comm.len)
        gv_tasks_name(tasks, task, record->time, record->comm.data, record->comm.len);
    task->kernel |= record->kernel;
    if (record->kind == GV__TASK_RECORD__KIND__FORK) {
        take_fork(tasks, task, record);
    } else if (record->kind == GV__TASK_RECORD__KIND__EXIT) {
        task->exit = record->time;
    } else if (record->kind == GV__TASK_RECORD__KIND__EXEC) {
        task->kernel = false;
        if (task->process && !GV_PUSH(&task->process->execs, record->time))
            out_of_memory(tasks);
    }
}

void gv_tasks_take_mapping(struct gv_tasks *tasks, const Gv__Mapping *mapping)
{
    struct gv_process *process = find_process(tasks, mapping->pid, mapping->time);
    struct gv_mapping kept = {
        .time = mapping->time,
        .start = mapping->start,
        .length = mapping->length,
        .offset = mapping->offset,
        .path = gv_arena_copy(&tasks->arena, mapping->path.data, mapping->path.len),
        .build_id = {gv_arena_copy(&tasks->arena, mapping->build_id.data, mapping->build_id.len),
                     mapping->build_id.len},
        .device_major = mapping->device_major,
        .device_minor = mapping->device_minor,
        .inode = mapping->inode,
        .found = mapping->found,
    };
    if (!process || !kept.path || !kept.build_id.data || !GV_PUSH(&process->mappings, kept))
        out_of_memory(tasks);
}
