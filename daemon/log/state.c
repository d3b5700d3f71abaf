#include "daemon/log/state.h"

#include <sys/queue.h>

#include "common/map.h"
#include "daemon/log/kept_names.h"
#include "daemon/log/mappings.h"
#include "protocol/sample.h"
#include "protocol/side_band.h"

#define MAX_SIZE (8 * GV_MIB)
/* A process whose mappings take less than this is never made to give some up. */
#define MODEST_SIZE (16 * GV_KIB)
/* Larger processes are listed by size. Each class begins at twice the size of the one before. */
#define SIZE_CLASSES 8

struct details {
    size_t cgroup_size;
    size_t arguments_size;
    uint8_t text[]; /* the one, and then the other */
};

struct process {
    int32_t pid;
    int32_t parent;
    size_t threads;
    struct gv_mappings mappings;
    struct details *details;  /* or NULL */
    LIST_ENTRY(process) link; /* in its size class; `le_prev` is NULL while it is modest */
};

struct task {
    struct process *process;
    int32_t tid;
    bool kernel;
    char comm[GV_COMM_SIZE];
    uint64_t birth;
    uint64_t seen;
    uint64_t exit;
    uint64_t exit_fold; /* the fold that told of its exit */
};

struct gv_state {
    struct gv_map tasks;
    struct gv_map processes;
    GV_VECTOR(struct gv_buffer) hotplugs; /* by CPU: its last Hotplug message, packed */
    struct gv_kept_names names;
    uint64_t scan_time;
    uint64_t folds;
    size_t size;
    LIST_HEAD(, process) size_classes[SIZE_CLASSES];
    bool partial;
};

/* Call it after each change to a process's mappings. */
static void classify(struct gv_state *state, struct process *process)
{
    if (process->link.le_prev)
        LIST_REMOVE(process, link);
    process->link.le_prev = NULL;
    size_t size_class = 0, size = process->mappings.size;
    while (size_class + 1 < SIZE_CLASSES && size >= 2 * MODEST_SIZE << size_class)
        size_class++;
    if (size >= MODEST_SIZE)
        LIST_INSERT_HEAD(&state->size_classes[size_class], process, link);
}

static void clear_mappings(struct gv_state *state, struct process *process)
{
    gv_mappings_clear(&process->mappings);
    classify(state, process);
}

/*
 * When the state is full, a process of the largest size class makes room. If every process is
 * modest, it returns false: what does not fit is left out, and readers are told that something was.
 */
static bool make_room(struct gv_state *state)
{
    for (size_t classes = SIZE_CLASSES; state->size > MAX_SIZE && classes;) {
        struct process *process = LIST_FIRST(&state->size_classes[classes - 1]);
        if (process) {
            gv_mappings_shrink(&process->mappings, process->mappings.size / 2);
            classify(state, process);
        } else {
            classes--;
        }
    }
    state->partial |= state->size > MAX_SIZE;
    return state->size <= MAX_SIZE;
}

static void *allocate(struct gv_state *state, size_t size)
{
    void *memory = make_room(state) ? calloc(1, size) : NULL;
    state->size += memory ? size : 0;
    state->partial |= !memory;
    return memory;
}

static void release(struct gv_state *state, void *memory, size_t size)
{
    state->size -= size;
    free(memory);
}

static ProtobufCBinaryData cgroup_of(const struct process *process)
{
    struct details *details = process->details;
    return details ? (ProtobufCBinaryData){details->cgroup_size, details->text}
                   : (ProtobufCBinaryData){0};
}

static ProtobufCBinaryData arguments_of(const struct process *process)
{
    struct details *details = process->details;
    return details ? (ProtobufCBinaryData){details->arguments_size,
                                           details->text + details->cgroup_size}
                   : (ProtobufCBinaryData){0};
}

/* Either may be a part of what the process has now. */
static void set_details(struct gv_state *state, struct process *process, ProtobufCBinaryData cgroup,
                        ProtobufCBinaryData arguments)
{
    size_t size = cgroup.len + arguments.len;
    struct details *old = process->details;
    struct details *fresh = size ? allocate(state, sizeof(*fresh) + size) : NULL;
    if (fresh)
        *fresh = (struct details){cgroup.len, arguments.len};
    if (fresh && cgroup.len)
        memcpy(fresh->text, cgroup.data, cgroup.len);
    if (fresh && arguments.len)
        memcpy(fresh->text + cgroup.len, arguments.data, arguments.len);
    process->details = fresh;
    if (old)
        release(state, old, sizeof(*old) + old->cgroup_size + old->arguments_size);
}

static void take_details(struct gv_state *state, const Gv__TaskRecord *record)
{
    struct process *process = gv_map_get(&state->processes, (uint32_t)record->pid);
    if (process)
        set_details(state, process, record->cgroup.len ? record->cgroup : cgroup_of(process),
                    record->arguments.len ? record->arguments : arguments_of(process));
}

static void take_mapping(struct gv_state *state, const Gv__Mapping *message)
{
    struct process *process = gv_map_get(&state->processes, (uint32_t)message->pid);
    if (!process || !make_room(state))
        return;
    state->partial |= !gv_mappings_add(&process->mappings, message);
    classify(state, process);
}

static void leave_process(struct gv_state *state, struct process *process)
{
    if (!process || --process->threads)
        return;
    gv_map_remove(&state->processes, (uint32_t)process->pid);
    clear_mappings(state, process);
    set_details(state, process, (ProtobufCBinaryData){0}, (ProtobufCBinaryData){0});
    release(state, process, sizeof(*process));
}

static struct process *enter_process(struct gv_state *state, int32_t pid)
{
    struct process *process = gv_map_get(&state->processes, (uint32_t)pid);
    if (process) {
        process->threads++;
        return process;
    }
    process = allocate(state, sizeof(*process));
    if (!process)
        return NULL;
    *process = (struct process){.pid = pid, .threads = 1, .mappings.memory = &state->size};
    if (gv_map_put(&state->processes, (uint32_t)pid, process))
        return process;
    leave_process(state, process);
    return NULL;
}

static void remove_task(struct gv_state *state, struct task *task)
{
    gv_map_remove(&state->tasks, (uint32_t)task->tid);
    leave_process(state, task->process);
    release(state, task, sizeof(*task));
}

static struct task *add_task(struct gv_state *state, const Gv__TaskRecord *record)
{
    struct task *task = allocate(state, sizeof(*task));
    if (!task)
        return NULL;
    task->tid = record->tid;
    task->process = enter_process(state, record->pid);
    if (task->process && gv_map_put(&state->tasks, (uint32_t)task->tid, task))
        return task;
    state->partial = true;
    remove_task(state, task);
    return NULL;
}

static void inherit(struct gv_state *state, struct task *task, const Gv__TaskRecord *fork)
{
    const struct task *parent = gv_map_get(&state->tasks, (uint32_t)fork->parent_tid);
    if (!parent)
        return;
    memcpy(task->comm, parent->comm, sizeof(task->comm));
    task->kernel = parent->kernel;
    if (parent->process != task->process)
        set_details(state, task->process, cgroup_of(parent->process), (ProtobufCBinaryData){0});
    if (parent->process != task->process &&
        !gv_mappings_inherit(&task->process->mappings, &parent->process->mappings))
        state->partial = true;
    classify(state, task->process);
}

static void take_task(struct gv_state *state, const Gv__TaskRecord *record)
{
    if (!record->tid) {
        take_details(state, record);
        return;
    }
    bool forked = record->kind == GV__TASK_RECORD__KIND__FORK;
    uint64_t birth = forked ? record->time : record->birth;
    struct task *task = gv_map_get(&state->tasks, (uint32_t)record->tid);
    if (task && (birth > task->seen || task->process->pid != record->pid))
        remove_task(state, GV_TAKE(task));
    bool fresh = !task;
    if (fresh && record->kind != GV__TASK_RECORD__KIND__EXIT)
        task = add_task(state, record);
    if (!task)
        return;

    if (fresh && forked)
        inherit(state, task, record);
    if (record->parent_pid && record->parent_pid != record->pid)
        task->process->parent = record->parent_pid;
    if (record->comm.len && record->time >= task->seen) {
        memset(task->comm, 0, sizeof(task->comm));
        memcpy(task->comm, record->comm.data, GV_MIN(record->comm.len, sizeof(task->comm) - 1));
    }
    task->kernel |= record->kernel;
    task->birth = GV_MAX(task->birth, birth);
    task->seen = GV_MAX(task->seen, record->time);
    if (record->kind == GV__TASK_RECORD__KIND__EXIT) {
        task->exit = record->time;
        task->exit_fold = state->folds;
    } else if (record->kind == GV__TASK_RECORD__KIND__EXEC) {
        /* A thread that calls exec takes the id of its leader, which has just exited. */
        task->exit = 0;
        task->kernel = false;
        set_details(state, task->process, cgroup_of(task->process), (ProtobufCBinaryData){0});
        clear_mappings(state, task->process);
    }
}

/* A task's last switch follows its exit, so it stays for one epoch more. */
static bool bury(struct gv_state *state)
{
    GV_VECTOR(struct task *) dead = {0};
    bool listed = true;
    size_t position = 0;
    for (struct task *task; listed && (task = gv_map_next(&state->tasks, &position));)
        if (task->exit ? task->exit_fold < state->folds : task->seen < state->scan_time)
            listed = GV_PUSH(&dead, task);
    GV_EACH (task, &dead)
        remove_task(state, *task);
    GV_RELEASE(&dead);
    return listed;
}

static int take_hotplug(struct gv_state *state, const struct gv_frame *frame,
                        struct gv_arena *arena, struct gv_error *error)
{
    const Gv__Hotplug *hotplug = gv_message_read(frame, &gv__hotplug__descriptor, arena, error);
    if (!hotplug)
        return -1;
    if (!GV_EXTEND(&state->hotplugs, (size_t)hotplug->cpu->cpu + 1))
        return gv_fail_memory(error);
    struct gv_buffer *packed = &state->hotplugs.items[hotplug->cpu->cpu];
    packed->size = 0;
    gv_message_append(packed, &hotplug->base);
    return packed->failed ? gv_fail_memory(error) : 0;
}

static void apply(struct gv_state *state, struct gv_side_records *records, struct gv_arena *arena)
{
    gv_side_records_sort(records);
    GV_EACH (record, &records->list) {
        if (record->task)
            take_task(state, record->task);
        else
            take_mapping(state, record->mapping);
    }
    records->list.count = 0;
    gv_arena_reset(arena);
}

/* Leaves a side-band message to the caller, and takes in any other frame. */
static int take_frame(struct gv_state *state, const struct gv_frame *frame, struct gv_arena *arena,
                      const Gv__SideBand **message, struct gv_error *error)
{
    *message = NULL;
    if (frame->type == GV_FRAME_HOTPLUG)
        return take_hotplug(state, frame, arena, error);
    if (frame->type == GV_FRAME_NAMES)
        return gv_kept_names_add(&state->names, frame, error);
    if (frame->type != GV_FRAME_SIDE_BAND)
        return 0;
    *message = gv_message_read(frame, &gv__side_band__descriptor, arena, error);
    if (!*message)
        return -1;
    state->scan_time = GV_MAX(state->scan_time, (*message)->scan_time);
    state->partial |= (*message)->partial;
    return 0;
}

/* Not by time: a task is told as it was last seen, which is later than its mappings. */
int gv_state_restore(struct gv_state *state, const struct gv_frame *frame, struct gv_error *error)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    const Gv__SideBand *message;
    if (take_frame(state, frame, &arena, &message, error) < 0)
        return -1;
    for (size_t i = 0; message && i < message->n_tasks; i++)
        take_task(state, message->tasks[i]);
    for (size_t i = 0; message && i < message->n_mappings; i++)
        take_mapping(state, message->mappings[i]);
    return 0;
}

int gv_state_fold(struct gv_state *state, struct gv_bytes frames, struct gv_error *error)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    GV_SCOPED(gv_side_records_clear) struct gv_side_records records = {0};
    struct gv_frame frame;
    state->folds++;
    while (gv_frame_parse(frames, GV_MAX_PAYLOAD, &frame) == GV_FRAME_GOOD) {
        frames = (struct gv_bytes){frames.data + frame.whole.size, frames.size - frame.whole.size};
        const Gv__SideBand *message;
        if (take_frame(state, &frame, &arena, &message, error) < 0)
            return -1;
        if (message && !gv_side_records_add(&records, message))
            return gv_fail_memory(error);
        if (arena.size > GV_MIB)
            apply(state, &records, &arena);
    }
    apply(state, &records, &arena);
    if (!bury(state))
        return gv_fail_memory(error);
    gv_kept_names_trim(&state->names, &state->processes);
    return 0;
}

static void pack_task(const struct task *task, struct gv_buffer *packed)
{
    Gv__TaskRecord record = GV__TASK_RECORD__INIT;
    record.kind = GV__TASK_RECORD__KIND__FOUND;
    record.time = task->seen;
    record.pid = task->process->pid;
    record.tid = task->tid;
    record.parent_pid = task->process->parent;
    record.comm = gv_binary_of(task->comm);
    record.birth = task->birth;
    record.kernel = task->kernel;
    gv_side_band_add_task(packed, &record);
    const struct process *process = task->process;
    if (task->tid == process->pid && process->details) {
        Gv__TaskRecord details = GV__TASK_RECORD__INIT;
        details.kind = GV__TASK_RECORD__KIND__DETAILS;
        details.time = task->seen;
        details.pid = process->pid;
        details.cgroup = cgroup_of(process);
        details.arguments = arguments_of(process);
        gv_side_band_add_task(packed, &details);
    }
    if (task->exit) {
        record.kind = GV__TASK_RECORD__KIND__EXIT;
        record.birth = 0;
        gv_side_band_add_task(packed, &record);
    }
}

static int flush(struct gv_buffer *packed, size_t from_size, struct gv_buffer *out,
                 struct gv_error *error)
{
    if (packed->failed)
        return gv_fail_memory(error);
    if (!packed->size || packed->size < from_size)
        return 0;
    struct gv_bytes bytes = gv_buffer_bytes(packed);
    packed->size = 0;
    return gv_message_write_packed(out, GV_FRAME_SIDE_BAND, 0, bytes, error);
}

int gv_state_write(const struct gv_state *state, struct gv_buffer *out, struct gv_error *error)
{
    gv_kept_names_write(&state->names, out);
    GV_EACH (hotplug, &state->hotplugs)
        if (hotplug->size &&
            gv_message_write_packed(out, GV_FRAME_HOTPLUG, 0, gv_buffer_bytes(hotplug), error) < 0)
            return -1;

    GV_SCOPED(gv_buffer_clear) struct gv_buffer packed = {0};
    size_t position = 0;
    for (const struct task *task; (task = gv_map_next(&state->tasks, &position));) {
        pack_task(task, &packed);
        if (flush(&packed, GV_SIDE_BAND_FULL, out, error) < 0)
            return -1;
    }
    position = 0;
    bool partial = state->partial;
    for (const struct process *process; (process = gv_map_next(&state->processes, &position));) {
        const struct task *leader = gv_map_get(&state->tasks, (uint32_t)process->pid);
        partial |= process->mappings.partial;
        GV_AUTO(free) bool *hidden = gv_mappings_find_hidden(&process->mappings);
        GV_EACH (mapping, &process->mappings.list) {
            if (hidden && hidden[mapping - process->mappings.list.items])
                continue;
            Gv__Mapping message = (*mapping)->message;
            message.time = GV_MAX(message.time, leader ? leader->birth : 0);
            message.pid = process->pid;
            message.found = true;
            gv_side_band_add_mapping(&packed, &message);
            if (flush(&packed, GV_SIDE_BAND_FULL, out, error) < 0)
                return -1;
        }
    }
    gv_side_band_end_scan(&packed, state->scan_time, partial);
    return flush(&packed, 0, out, error);
}

struct gv_state *gv_state_new(void)
{
    return calloc(1, sizeof(struct gv_state));
}

void gv_state_free(struct gv_state *state)
{
    if (!state)
        return;
    size_t position = 0;
    for (struct task *task; (task = gv_map_next(&state->tasks, &position));) {
        leave_process(state, task->process);
        free(task);
    }
    gv_map_clear(&state->tasks);
    gv_map_clear(&state->processes);
    GV_EACH (hotplug, &state->hotplugs)
        gv_buffer_clear(hotplug);
    GV_RELEASE(&state->hotplugs);
    gv_kept_names_clear(&state->names);
    free(state);
}
