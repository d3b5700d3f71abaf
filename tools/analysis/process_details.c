/* Works out each process's cgroup, unit and arguments from what the board told. */
#include "common/memory.h"
#include "common/search.h"
#include "tools/analysis/process_tree.h"

struct membership {
    uint64_t since;
    const char *cgroup;
    bool moved;
};

struct history {
    GV_VECTOR(struct membership) told; /* by time */
    const char *inherited;             /* or NULL */
};

static int by_time(const void *left, const void *right)
{
    const struct membership *a = left, *b = right;
    return GV_COMPARE(a->since, b->since) ?: GV_COMPARE(a->moved, b->moved);
}

/* A process that was found in a cgroup may have been started there, and has been there since. */
static const char *cgroup_at(const struct history *history, uint64_t time)
{
    size_t count = GV_COUNT_UP_TO(&history->told, since, time);
    if (count)
        return history->told.items[count - 1].cgroup;
    return history->told.count && !history->told.items->moved ? history->told.items->cgroup
                                                              : history->inherited;
}

static bool ends_with(const char *text, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length > size && !memcmp(text + length - size, suffix, size);
}

/* NULL for the root. /proc marks a cgroup that was removed while it held only zombies. */
static const char *clean_path(const char *path, struct gv_arena *arena)
{
    static const char deleted[] = " (deleted)";
    size_t length = strlen(path);
    if (ends_with(path, length, deleted))
        return gv_arena_copy(arena, path, length - strlen(deleted));
    return strcmp(path, "/") ? path : NULL;
}

/* The innermost, since a user's manager and a container have units within one. */
static const char *unit_of(const char *cgroup, struct gv_arena *arena)
{
    static const char *const kinds[] = {".service", ".scope", ".mount", ".socket", ".swap"};
    for (size_t end = cgroup ? strlen(cgroup) : 0; end;) {
        const char *slash = memrchr(cgroup, '/', end);
        const char *name = slash ? slash + 1 : cgroup;
        size_t length = (size_t)(cgroup + end - name);
        for (size_t i = 0; i < GV_LENGTH(kinds); i++)
            if (ends_with(name, length, kinds[i]))
                return gv_arena_copy(arena, name, length);
        end = slash ? (size_t)(slash - cgroup) : 0;
    }
    return NULL;
}

static void take_detail(struct gv_process_tree *tree, struct history *histories,
                        const struct gv_process_detail *detail)
{
    const struct gv_process *process =
        gv_tasks_process_at(&tree->query->model->tasks, detail->pid, detail->time);
    if (!process)
        return;
    if (detail->cgroup)
        GV_PUSH(&histories[process->index].told,
                (struct membership){detail->time, clean_path(detail->cgroup, &tree->arena),
                                    detail->moved});
    /* Those of an earlier program would not fit the name that it is listed under. */
    if (detail->arguments.size &&
        (!process->execs.count || GV_LAST(&process->execs) <= detail->time))
        tree->nodes.items[process->index].arguments = detail->arguments;
}

void gv_process_tree_add_details(struct gv_process_tree *tree)
{
    struct history *histories = gv_zalloc(tree->nodes.count + 1, sizeof(*histories));
    GV_EACH (detail, &tree->query->model->tasks.details)
        take_detail(tree, histories, detail);
    GV_EACH (item, &tree->order) {
        struct gv_process_node *node = *item, *parent = node->parent;
        struct history *history = &histories[node->process->index];
        GV_SORT(&history->told, by_time);
        if (parent && node->process->forked)
            history->inherited = cgroup_at(&histories[parent->process->index], node->birth);
        node->cgroup = cgroup_at(history, UINT64_MAX);
        node->unit = parent && parent->cgroup == node->cgroup ? parent->unit
                                                              : unit_of(node->cgroup, &tree->arena);
    }
    for (size_t i = 0; i < tree->nodes.count; i++)
        GV_RELEASE(&histories[i].told);
    free(histories);
}
