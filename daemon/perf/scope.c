#include "daemon/perf/scope.h"

#include <limits.h>
#include <signal.h>

#include "common/file.h"
#include "daemon/system/cgroups.h"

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

int gv_scope_threads(const struct gv_scope *scope, struct gv_tids *threads, struct gv_error *error)
{
    GV_SCOPED(gv_tids_clear) struct gv_tids children = {0};
    threads->list.count = 0;
    GV_EACH (pid, &scope->roots.list)
        if (!add_process(scope, *pid, threads, &children))
            return gv_fail_memory(error);
    for (size_t i = 0; i < children.list.count; i++)
        if (!add_process(scope, children.list.items[i], threads, &children))
            return gv_fail_memory(error);
    sort_unique(threads);
    return 0;
}

static bool exists(pid_t pid)
{
    return kill(pid, 0) == 0 || errno != ESRCH;
}

bool gv_scope_gone(const struct gv_scope *scope)
{
    GV_EACH (pid, &scope->roots.list)
        if (exists(*pid))
            return false;
    return scope->roots.list.count;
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
    if (command && !GV_PUSH(&scope->roots.list, command))
        return gv_fail_memory(error);
    GV_EACH (pid, &options->pids) {
        if (!exists(*pid)) {
            gv_fail(error, "the board has no process %d", *pid);
            return gv_cure(error, "gavial report TARGET -d 1s lists those that run");
        }
        if (!GV_PUSH(&scope->roots.list, *pid) || !add_process(scope, *pid, &threads, &older))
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
    gv_tids_clear(&scope->older);
    gv_close(&scope->cgroup);
}
