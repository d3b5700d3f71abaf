#include "tools/analysis/critical_path.h"

#include "common/search.h"

/* Without wakeups, an exit ended a wait if it came this near its end, or in its last tenth. */
#define EXIT_LAG (20 * GV_MILLISECOND)
/* Wakers that lead back to each other at one moment, which only a damaged capture has. */
#define MOST_HOPS_IN_PLACE 4096

/* A wait whose waker is being followed. The path returns to the waiter at `from`. */
struct detour {
    const struct gv_task *waiter;
    uint64_t from;
    enum gv_thread_state state;
};

/* A thread ended another's wait, by a wakeup or by its exit. */
struct release {
    uint64_t time;
    const struct gv_task *task;
};

struct exits {
    GV_VECTOR(struct release) list;
};

struct walk {
    struct gv_critical_path *path;
    struct gv_process_tree *tree;
    const struct gv_task *task; /* who is on the path just before `time` */
    uint64_t time;
    size_t hops; /* since `time` last changed */
    GV_VECTOR(struct detour) detours;
    /* Only without wakeups. By a process's index: the exits of its threads and children. */
    GV_VECTOR(struct exits) exits;
    struct gv_path_step step; /* the earliest so far, which may still grow */
    uint64_t shortest_kept;
};

static void walk_clear(struct walk *walk)
{
    GV_EACH (exits, &walk->exits)
        GV_RELEASE(&exits->list);
    GV_RELEASE(&walk->exits);
    GV_RELEASE(&walk->detours);
}

void gv_critical_path_clear(struct gv_critical_path *path)
{
    GV_RELEASE(&path->steps);
}

static void keep_step(struct walk *walk)
{
    struct gv_critical_path *path = walk->path;
    while (path->steps.count == GV_MOST_PATH_STEPS) {
        size_t kept = 0;
        walk->shortest_kept = 2 * walk->shortest_kept + 1;
        GV_EACH (step, &path->steps)
            if (step->to - step->from >= walk->shortest_kept)
                path->steps.items[kept++] = *step;
        path->omitted += path->steps.count - kept;
        path->steps.count = kept;
    }
    if (walk->step.to - walk->step.from < walk->shortest_kept)
        path->omitted++;
    else if (walk->step.task)
        GV_PUSH(&path->steps, walk->step);
}

/* Puts the current thread on the path, from `from` on. */
static void step_back(struct walk *walk, uint64_t from, enum gv_thread_state state)
{
    struct gv_process_node *node = gv_process_tree_node(walk->tree, walk->task);
    node->critical_ns[state] += walk->time - from;
    node->critical_from = from;
    walk->path->state_ns[state] += walk->time - from;
    if (walk->step.task != walk->task || walk->step.state != state) {
        keep_step(walk);
        walk->step = (struct gv_path_step){.task = walk->task, .to = walk->time, .state = state};
    }
    walk->step.from = walk->time = from;
    walk->hops = 0;
}

static int by_time(const void *left, const void *right)
{
    const struct release *a = left, *b = right;
    return GV_COMPARE(a->time, b->time) ?: GV_COMPARE(a->task->index, b->task->index);
}

static void list_exits(struct walk *walk)
{
    const struct gv_process_tree *tree = walk->tree;
    GV_EXTEND(&walk->exits, tree->nodes.count);
    GV_EACH (task, &tree->query->model->tasks.all) {
        const struct gv_process_node *node = gv_process_tree_node(tree, *task);
        if (node && *task == node->last_thread)
            node = node->parent;
        if (node && (*task)->exit && !(*task)->kernel)
            GV_PUSH(&walk->exits.items[node->process->index].list,
                    (struct release){(*task)->exit, *task});
    }
    GV_EACH (exits, &walk->exits)
        GV_SORT(&exits->list, by_time);
}

/* A wait that the kernel or the recorder ends is the waiting thread's own, as for a disk. */
static const struct gv_task *logged_waker(const struct walk *walk,
                                          const struct gv_state_entry *wait)
{
    const struct gv_model *model = walk->tree->query->model;
    const struct gv_task *waker = wait->waker ? model->tasks.all.items[wait->waker - 1] : NULL;
    bool counts = waker && waker->process && !waker->kernel && waker != walk->task &&
                  waker->process->pid != model->summary->daemon_pid;
    return counts ? waker : NULL;
}

/* Who ended a wait of the current thread, and when; its `task` is NULL if that was no thread. */
static struct release find_waker(const struct walk *walk, const struct gv_logged_thread *wait)
{
    if (!walk->exits.count)
        return (struct release){wait->to, logged_waker(walk, &wait->entry)};
    const struct exits *exits = &walk->exits.items[walk->task->process->index];
    size_t count = GV_COUNT_UP_TO(&exits->list, time, wait->to);
    struct release last = count ? exits->list.items[count - 1] : (struct release){0};
    uint64_t lag = GV_MAX(EXIT_LAG, (wait->to - wait->entry.from) / 10);
    bool fits = wait->entry.state == GV_THREAD_SLEEPING && last.time > wait->entry.from &&
                wait->to - last.time <= lag && last.task != walk->task;
    return fits ? last : (struct release){0};
}

/* Whether the waker was doing work that the current thread's process had handed to it. */
static bool works_for_waiter(const struct walk *walk, struct release waker)
{
    const struct gv_task *task = waker.task;
    if (task->process != walk->task->process)
        return gv_process_node_descends(gv_process_tree_node(walk->tree, task),
                                        gv_process_tree_node(walk->tree, walk->task));
    return task->creator_tid == walk->task->tid && task->exit &&
           task->exit <= waker.time + EXIT_LAG;
}

static void hop(struct walk *walk, const struct gv_task *task)
{
    walk->task = task;
    walk->hops++;
}

/* Takes the state that the current thread was in just before the walk's time. */
static void take_state(struct walk *walk, const struct gv_logged_thread *state, uint64_t floor)
{
    uint64_t from = GV_MAX(state->entry.from, floor);
    struct release waker = find_waker(walk, state);
    if (state->to < walk->time) {
        step_back(walk, GV_MAX(state->to, floor), GV_THREAD_UNKNOWN);
    } else if (!waker.task || waker.task->birth >= walk->time || walk->hops > MOST_HOPS_IN_PLACE) {
        step_back(walk, from, state->entry.state);
    } else if (waker.time < walk->time) {
        step_back(walk, GV_MAX(waker.time, floor), state->entry.state);
    } else {
        if (from > floor && !works_for_waiter(walk, waker))
            GV_PUSH(&walk->detours, (struct detour){walk->task, from, state->entry.state});
        hop(walk, waker.task);
    }
}

/* Nothing is known of the current thread before the walk's time. */
static void take_birth(struct walk *walk, uint64_t floor)
{
    const struct gv_tasks *tasks = &walk->tree->query->model->tasks;
    const struct gv_task *task = walk->task, *creator = NULL;
    if (task->creator_tid > 0)
        creator = gv_tasks_find_known(tasks, task->creator_tid, task->birth).task;
    if (task->birth < walk->time) {
        step_back(walk, GV_MAX(task->birth, floor), GV_THREAD_UNKNOWN);
    } else if (creator && creator->process && walk->hops <= MOST_HOPS_IN_PLACE) {
        hop(walk, creator);
    } else if (walk->detours.count) {
        walk->task = GV_LAST(&walk->detours).waiter;
        step_back(walk, floor, GV_LAST(&walk->detours).state);
    } else {
        /* Its fork was lost. Or it is a thread that became the leader by exec. */
        const struct gv_task *before = task->earlier;
        if (before && before->process == task->process)
            hop(walk, before);
        else
            step_back(walk, floor, GV_THREAD_UNKNOWN);
    }
}

static int run_walk(struct walk *walk, struct gv_error *error)
{
    while (walk->time > walk->path->from) {
        uint64_t floor = walk->detours.count ? GV_LAST(&walk->detours).from : walk->path->from;
        if (walk->time == floor) {
            walk->task = walk->detours.items[--walk->detours.count].waiter;
            continue;
        }
        const struct gv_logged_thread *state;
        int found = gv_state_log_before(&walk->tree->log, walk->task, walk->time, &state, error);
        if (found < 0)
            return -1;
        if (found)
            take_state(walk, state, floor);
        else
            take_birth(walk, floor);
    }
    keep_step(walk);
    return 0;
}

int gv_critical_path_find(struct gv_critical_path *path, struct gv_process_tree *tree,
                          struct gv_error *error)
{
    gv_critical_path_choose_goal(path, tree);
    if (!path->goal)
        return 0;
    GV_SCOPED(walk_clear)
    struct walk walk = {
        .path = path, .tree = tree, .task = path->goal->last_thread, .time = path->to};
    if (!gv_model_has_wakeups(tree->query->model))
        list_exits(&walk);
    if (run_walk(&walk, error) < 0)
        return -1;
    for (size_t i = 0, j = path->steps.count; i + 1 < j; i++, j--) {
        struct gv_path_step first = path->steps.items[i];
        path->steps.items[i] = path->steps.items[j - 1];
        path->steps.items[j - 1] = first;
    }
    return 0;
}
