#include "tools/ftrace/threads.h"

#include <fnmatch.h>
#include <sched.h>

enum deed {
    MENTIONS,
    FORKS,
    EXECUTES,
    RENAMES,
    EXITS,
};

/* The events that name threads, with the fields of each thread's id and name. */
static const struct naming {
    const char *event;
    enum deed deed;
    const char *fields[2][2];
} namings[] = {
    {"sched_switch", MENTIONS, {{"prev_pid", "prev_comm"}, {"next_pid", "next_comm"}}},
    {"sched_wak*", MENTIONS, {{"pid", "comm"}}},
    {"sched_migrate_task", MENTIONS, {{"pid", "comm"}}},
    {"task_newtask", FORKS, {{"pid", "comm"}}},
    {"sched_process_fork", FORKS, {{"child_pid", "child_comm"}}},
    {"sched_process_exec", EXECUTES, {{"pid", "filename"}}},
    {"task_rename", RENAMES, {{"pid", "newcomm"}}},
    {"sched_process_exit", EXITS, {{"pid", "comm"}}},
};

struct gv_ftrace_reading {
    enum deed deed;
    const struct tep_format_field *tids[2], *comms[2], *clone_flags;
};

void gv_ftrace_threads_clear(struct gv_ftrace_threads *threads)
{
    gv_map_clear(&threads->by_tid);
    GV_RELEASE(&threads->readings);
    GV_RELEASE(&threads->changes);
    gv_arena_clear(&threads->arena);
}

static struct gv_ftrace_reading reading_of(struct tep_event *format)
{
    struct gv_ftrace_reading reading = {0};
    for (const struct naming *naming = namings; format && naming < namings + GV_LENGTH(namings);
         naming++) {
        if (fnmatch(naming->event, format->name, 0) != 0)
            continue;
        reading.deed = naming->deed;
        reading.clone_flags = tep_find_field(format, "clone_flags");
        for (size_t i = 0; i < 2 && naming->fields[i][0]; i++) {
            /* Recent kernels print no id for a thread that renames itself. */
            reading.tids[i] = tep_find_field(format, naming->fields[i][0])
                                  ?: naming->deed == RENAMES
                                     ? tep_find_common_field(format, "common_pid")
                                     : NULL;
            reading.comms[i] = tep_find_field(format, naming->fields[i][1]);
        }
    }
    return reading;
}

static void add_change(struct gv_ftrace_threads *threads, struct gv_ftrace_thread *thread,
                       Gv__TaskRecord__Kind kind, uint64_t time)
{
    struct gv_ftrace_change change = {
        .time = time, .arrival = threads->changes.count, .kind = kind, .thread = thread};
    memcpy(change.comm, thread->comm, sizeof(change.comm));
    GV_PUSH(&threads->changes, change);
}

static struct gv_ftrace_thread *add_thread(struct gv_ftrace_threads *threads, int32_t tid,
                                           struct gv_ftrace_thread *creator, uint64_t time)
{
    struct gv_ftrace_thread *thread = gv_arena_alloc(&threads->arena, sizeof(*thread));
    *thread = (struct gv_ftrace_thread){.tid = tid, .creator = creator};
    gv_map_put(&threads->by_tid, (uint32_t)tid, thread);
    add_change(threads, thread,
               creator ? GV__TASK_RECORD__KIND__FORK : GV__TASK_RECORD__KIND__FOUND, time);
    return thread;
}

/* NULL for the idle task. */
static struct gv_ftrace_thread *find_thread(struct gv_ftrace_threads *threads, int32_t tid)
{
    if (tid <= 0)
        return NULL;
    return gv_map_get(&threads->by_tid, (uint32_t)tid) ?: add_thread(threads, tid, NULL, 0);
}

static void set_comm(char comm[GV_COMM_SIZE + 1], struct gv_bytes name)
{
    *(char *)mempcpy(comm, name.data, GV_MIN(name.size, GV_COMM_SIZE)) = '\0';
}

/* Returns whether that changes a name that was known. */
static bool take_name(struct gv_ftrace_thread *thread, struct gv_bytes name)
{
    name.size = GV_MIN(name.size, GV_COMM_SIZE);
    if (!name.size || (!thread->comm[name.size] && !memcmp(thread->comm, name.data, name.size)))
        return false;
    set_comm(thread->comm, name);
    if (thread->named)
        return true;
    set_comm(thread->first_comm, name);
    thread->named = true;
    return false;
}

static struct gv_bytes program_name(struct gv_bytes path)
{
    const uint8_t *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    size_t skipped = slash ? (size_t)(slash + 1 - path.data) : 0;
    return (struct gv_bytes){slash ? slash + 1 : path.data,
                             GV_MIN(path.size - skipped, GV_COMM_SIZE - 1)};
}

static void take_fork(struct gv_ftrace_threads *threads, const struct gv_ftrace_record *record,
                      const struct gv_ftrace_reading *reading, int32_t tid)
{
    struct gv_ftrace_thread *creator = find_thread(threads, record->tid);
    struct gv_ftrace_thread *child = gv_map_get(&threads->by_tid, (uint32_t)tid);
    if (!creator || tid <= 0)
        return;
    /* Two events may tell of one fork. */
    if (!child || child->creator != creator || child->has_run)
        child = add_thread(threads, tid, creator, record->time);
    if (!reading->clone_flags)
        return;
    child->is_clone = gv_ftrace_number(reading->clone_flags, record->data) & CLONE_THREAD;
    child->pid = child->is_clone ? 0 : tid;
}

static void take_fields(struct gv_ftrace_threads *threads, const struct gv_ftrace_record *record,
                        const struct gv_ftrace_reading *reading, size_t index)
{
    int32_t tid = (int32_t)gv_ftrace_number(reading->tids[index], record->data);
    struct gv_bytes name = gv_ftrace_string(reading->comms[index], record->data);
    if (reading->deed == FORKS)
        take_fork(threads, record, reading, tid);
    struct gv_ftrace_thread *thread = find_thread(threads, tid);
    if (!thread)
        return;
    bool renamed = take_name(thread, reading->deed == EXECUTES ? program_name(name) : name);
    if (reading->deed == EXECUTES) {
        thread->pid = tid;
        add_change(threads, thread, GV__TASK_RECORD__KIND__EXEC, record->time);
    } else if (renamed) {
        add_change(threads, thread, GV__TASK_RECORD__KIND__RENAME, record->time);
    }
    if (reading->deed == EXITS)
        add_change(threads, thread, GV__TASK_RECORD__KIND__EXIT, record->time);
}

void gv_ftrace_threads_add(struct gv_ftrace_threads *threads, const struct gv_ftrace_record *record,
                           int32_t pid)
{
    struct gv_ftrace_thread *running = find_thread(threads, record->tid);
    if (running) {
        running->has_run = true;
        running->pid = running->pid ?: pid;
        if (record->comm.size && !*running->first_comm)
            set_comm(running->first_comm, record->comm);
    }
    if (record->kind != GV_FTRACE_TRACEPOINT)
        return;
    while (threads->readings.count <= record->type) {
        struct tep_event *format = threads->trace->types.items[threads->readings.count].format;
        GV_PUSH(&threads->readings, reading_of(format));
    }
    const struct gv_ftrace_reading *reading = &threads->readings.items[record->type];
    for (size_t i = 0; i < GV_LENGTH(reading->tids) && reading->tids[i]; i++)
        take_fields(threads, record, reading, i);
}

static bool is_kernel_thread(const char *comm)
{
    static const char *const names[] = {
        "kworker/*",  "ksoftirqd/*", "ktimers/*", "ktimersoftd/*", "irq/*",
        "irq_work/*", "migration/*", "cpuhp/*",   "watchdog/*",    "idle_inject/*",
        "rcu_*",      "rcu[cbo]*/*", "kthreadd",  "kswapd[0-9]*",  "kcompactd*",
        "khugepaged", "khungtaskd",  "jbd2/*",    "sugov:*",       "mmcqd/*"};
    for (size_t i = 0; i < GV_LENGTH(names); i++)
        if (fnmatch(names[i], comm, 0) == 0)
            return true;
    return false;
}

static int by_time(const void *left, const void *right)
{
    const struct gv_ftrace_change *a = left, *b = right;
    return GV_COMPARE(a->time, b->time) ?: GV_COMPARE(a->arrival, b->arrival);
}

void gv_ftrace_threads_finish(struct gv_ftrace_threads *threads, uint64_t start,
                              const struct gv_ftrace_format *format, void *format_state)
{
    /* Each thread's first change comes after that of its creator. */
    GV_EACH (change, &threads->changes) {
        struct gv_ftrace_thread *thread = change->thread;
        bool found = change->kind == GV__TASK_RECORD__KIND__FOUND;
        if (!found && change->kind != GV__TASK_RECORD__KIND__FORK)
            continue;
        if (!*thread->first_comm && format->saved_name)
            set_comm(thread->first_comm,
                     gv_ftrace_bytes(format->saved_name(format_state, thread->tid) ?: ""));
        memcpy(change->comm, thread->first_comm, sizeof(change->comm));
        change->time = found ? start - 1 : change->time;
        if (thread->is_clone)
            thread->pid = thread->creator->pid;
        threads->guessed |= !thread->pid && !is_kernel_thread(change->comm);
        thread->pid = thread->pid ?: thread->tid;
    }
    GV_SORT(&threads->changes, by_time);
}

Gv__TaskRecord gv_ftrace_task_record(const struct gv_ftrace_change *change)
{
    const struct gv_ftrace_thread *thread = change->thread;
    Gv__TaskRecord record = GV__TASK_RECORD__INIT;
    record.kind = change->kind;
    record.time = change->time;
    record.pid = thread->pid;
    record.tid = thread->tid;
    if (change->kind != GV__TASK_RECORD__KIND__EXIT)
        record.comm = gv_binary_of(change->comm);
    if (change->kind == GV__TASK_RECORD__KIND__FOUND)
        record.kernel = is_kernel_thread(change->comm);
    if (change->kind == GV__TASK_RECORD__KIND__FORK) {
        record.parent_pid = thread->creator->pid;
        record.parent_tid = thread->creator->tid;
    }
    return record;
}
