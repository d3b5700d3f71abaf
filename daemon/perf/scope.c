#include "daemon/perf/scope.h"

#include <limits.h>
#include <signal.h>

#include "common/cgroup_tree.h"
#include "common/file.h"

enum {
    DEEPEST_CGROUP = 32,
};

static int by_id(const void *left, const void *right)
{
    return GV_COMPARE(*(const pid_t *)left, *(const pid_t *)right);
}

void gv_tids_clear(struct gv_tids *tids)
{
    GV_RELEASE(&tids->list);
}

bool gv_tids_has(const struct gv_tids *tids, pid_t tid)
{
    return tids->list.count &&
           bsearch(&tid, tids->list.items, tids->list.count, sizeof(tid), by_id);
}

static void sort_unique(struct gv_tids *tids)
{
    size_t kept = 0;
    GV_SORT(&tids->list, by_id);
    GV_EACH (tid, &tids->list)
        if (!kept || tids->list.items[kept - 1] != *tid)
            tids->list.items[kept++] = *tid;
    tids->list.count = kept;
}

/* Only kernels with CONFIG_PROC_CHILDREN tell. */
static bool add_children(pid_t tid, const struct gv_tids *except, struct gv_tids *children)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/children", tid, tid);
    if (gv_file_read(AT_FDCWD, path, GV_MIB, &text) < 0)
        return true;
    char *at = (char *)text.data;
    for (pid_t child; (child = (pid_t)strtol(at, &at, 10)) > 0;)
        if (!gv_tids_has(except, child) && !GV_PUSH(&children->list, child))
            return false;
    return true;
}

static bool add_process(const struct gv_scope *scope, pid_t pid, struct gv_tids *threads,
                        struct gv_tids *children)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    GV_AUTO(closedir) DIR *folder = opendir(path);
    if (!folder)
        return GV_PUSH(&threads->list, pid);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0 &&
            (!GV_PUSH(&threads->list, tid) || !add_children(tid, &scope->older, children)))
            return false;
    }
    return true;
}

static bool exists(pid_t pid)
{
    return kill(pid, 0) == 0 || errno != ESRCH;
}

static bool root_lives(const struct gv_scope *scope, size_t index)
{
    int folder = scope->folders.items[index];
    return folder >= 0 ? faccessat(folder, "stat", F_OK, 0) == 0
                       : exists(scope->roots.list.items[index]);
}

/* Lists the roots that live and what they have forked, and the threads of them all. */
static bool walk_processes(const struct gv_scope *scope, struct gv_tids *processes,
                           struct gv_tids *threads)
{
    for (size_t i = 0; i < scope->roots.list.count; i++)
        if (root_lives(scope, i) && !GV_PUSH(&processes->list, scope->roots.list.items[i]))
            return false;
    for (size_t i = 0; i < processes->list.count; i++)
        if (!add_process(scope, processes->list.items[i], threads, processes))
            return false;
    return true;
}

int gv_scope_threads(const struct gv_scope *scope, struct gv_tids *threads, struct gv_error *error)
{
    GV_SCOPED(gv_tids_clear) struct gv_tids processes = {0};
    threads->list.count = 0;
    if (!walk_processes(scope, &processes, threads))
        return gv_fail_memory(error);
    sort_unique(threads);
    return 0;
}

static pid_t process_of(pid_t tid)
{
    char status[512];
    gv_file_text(status, sizeof(status), "/proc/%d/status", tid);
    const char *line = strstr(status, "\nTgid:");
    return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : tid;
}

/* A threaded cgroup lists no processes, only threads. */
static bool add_cgroup_members(int folder, struct gv_tids *processes)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    bool threaded = gv_file_read(folder, "cgroup.procs", GV_MIB, &text) < 0;
    if (threaded && gv_file_read(folder, "cgroup.threads", GV_MIB, &text) < 0)
        return true;
    for (char *at = (char *)text.data, *end;; at = end) {
        pid_t id = (pid_t)strtol(at, &end, 10);
        if (end == at)
            return true;
        /* It is 0 for a process outside our PID namespace. */
        if (id > 0 && !GV_PUSH(&processes->list, threaded ? process_of(id) : id))
            return false;
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool walk_cgroup(int parent, const char *name, int depth, struct gv_tids *processes)
{
    GV_SCOPED(gv_close) int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    GV_AUTO(closedir) DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (!folder)
        return true;
    bool done = add_cgroup_members(gv_take_fd(&fd), processes);
    for (const struct dirent *entry; done && depth < DEEPEST_CGROUP && (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0)
            done = walk_cgroup(dirfd(folder), entry->d_name, depth + 1, processes);
    return done;
}

bool gv_scope_processes(const struct gv_scope *scope, struct gv_tids *processes)
{
    GV_SCOPED(gv_tids_clear) struct gv_tids threads = {0};
    processes->list.count = 0;
    bool done = walk_processes(scope, processes, &threads);
    /* -p takes a thread's id for its process. */
    GV_EACH (pid, &processes->list)
        *pid = process_of(*pid);
    done = done && (scope->cgroup < 0 || walk_cgroup(scope->cgroup, ".", 0, processes));
    sort_unique(processes);
    return done;
}

bool gv_scope_gone(const struct gv_scope *scope)
{
    for (size_t i = 0; i < scope->roots.list.count; i++)
        if (root_lives(scope, i))
            return false;
    return scope->roots.list.count;
}

static bool add_root(struct gv_scope *scope, pid_t pid)
{
    if (!GV_RESERVE(&scope->folders, scope->folders.count + 1) || !GV_PUSH(&scope->roots.list, pid))
        return false;
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d", pid);
    scope->folders.items[scope->folders.count++] = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return true;
}

/* The option's parser has refused "..", and the tree can hold no links. */
static int open_cgroup(struct gv_scope *scope, const char *name, struct gv_error *error)
{
    char top[PATH_MAX];
    if (!gv_cgroup_tree("perf_event", top, sizeof(top))) {
        gv_fail(error, "no cgroup tree is mounted on the board");
        return gv_cure(error, "mount -t cgroup2 none /sys/fs/cgroup, on a kernel with "
                              "CONFIG_CGROUP_PERF");
    }
    size_t length = strlen(top);
    bool whole = !strncmp(name, top, length) && (!name[length] || name[length] == '/');
    GV_SCOPED(gv_buffer_clear) struct gv_buffer path = {0};
    gv_buffer_printf(&path, "%s/%s", top, whole ? name + length : name);
    if (path.failed)
        return gv_fail_memory(error);
    scope->cgroup = open((const char *)path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (scope->cgroup >= 0)
        return 0;
    gv_fail_errno(error, errno, "cannot open the cgroup %s", name);
    return gv_cure(error, "name a folder under the board's %s", top);
}

int gv_scope_init(struct gv_scope *scope, const struct gv_event_options *options, pid_t command,
                  struct gv_error *error)
{
    GV_SCOPED(gv_tids_clear) struct gv_tids threads = {0};
    GV_SCOPED(gv_tids_clear) struct gv_tids older = {0};
    *scope = (struct gv_scope){.cgroup = -1};
    if (command && !add_root(scope, command))
        return gv_fail_memory(error);
    GV_EACH (pid, &options->pids) {
        if (!exists(*pid)) {
            gv_fail(error, "the board has no process %d", *pid);
            return gv_cure(error, "gavial report TARGET -d 1s lists those that run");
        }
        if (!add_root(scope, *pid) || !add_process(scope, *pid, &threads, &older))
            return gv_fail_memory(error);
    }
    sort_unique(&older);
    scope->older = older;
    older = (struct gv_tids){0};
    return options->cgroup ? open_cgroup(scope, options->cgroup, error) : 0;
}

void gv_scope_clear(struct gv_scope *scope)
{
    gv_tids_clear(&scope->roots);
    GV_EACH (folder, &scope->folders)
        gv_close(folder);
    GV_RELEASE(&scope->folders);
    gv_tids_clear(&scope->older);
    gv_close(&scope->cgroup);
}
