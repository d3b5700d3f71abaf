#include "tools/analysis/process_tree.h"

static struct gv_tree_thread *thread_of(struct gv_process_tree *tree, const struct gv_task *task)
{
    GV_EXTEND(&tree->threads, (size_t)task->index + 1);
    return &tree->threads.items[task->index];
}

static void on_interval(void *context, const struct gv_interval *interval)
{
    struct gv_process_tree *tree = context;
    struct gv_query *query = tree->query;
    const struct gv_selection *selection = query->selection;
    if (!query->failed && gv_state_log_add(&tree->log, interval, &query->error) < 0)
        query->failed = true;
    uint64_t from = GV_MAX(interval->from, selection->from);
    uint64_t to = GV_MIN(interval->to, selection->to);
    if (from >= to)
        return;
    if (interval->state == GV_THREAD_RUNNING && gv_selection_has_cpu(selection, interval->cpu))
        thread_of(tree, interval->task)->run_ns += to - from;
    else if (interval->state == GV_THREAD_UNKNOWN)
        thread_of(tree, interval->task)->unknown_ns += to - from;
}

/* `creator` has forked, so the child that woke it last may be what it was waiting for. */
static void note_ready(struct gv_process_tree *tree, const struct gv_task *creator, uint64_t time)
{
    const struct gv_task *waker = thread_of(tree, creator)->last_waker;
    if (!waker || !waker->process || !creator->process ||
        gv_process_parent(waker->process) != creator->process)
        return;
    struct gv_tree_thread *thread = thread_of(tree, waker);
    thread->ready = thread->ready ?: time;
}

static void on_wakeup(void *context, const struct gv_event *event)
{
    struct gv_process_tree *tree = context;
    if (event->role != GV_ROLE_WAKEUP || event->type->repeats || !event->target)
        return;
    const struct gv_task *waker = gv_event_context(event) == GV_CONTEXT_THREAD ? event->task : NULL;
    thread_of(tree, event->target)->last_waker = waker;
    if (waker)
        gv_state_log_wake(&tree->log, event->target, event->time, waker);
    if (waker && event->type->stage == GV_WAKEUP_NEW)
        note_ready(tree, waker, event->time);
}

void gv_process_tree_init(struct gv_process_tree *tree, struct gv_query *query, bool whole_board)
{
    *tree = (struct gv_process_tree){.query = query, .whole_board = whole_board};
    /* Who ends a wait is known only at its end, which may follow the selected time. */
    struct gv_handlers handlers = {
        .event = on_wakeup, .interval = on_interval, .roles = 1U << GV_ROLE_WAKEUP, .whole = true};
    gv_query_subscribe(query, &handlers, tree);
}

void gv_process_tree_clear(struct gv_process_tree *tree)
{
    GV_RELEASE(&tree->threads);
    GV_RELEASE(&tree->nodes);
    GV_RELEASE(&tree->order);
    gv_state_log_clear(&tree->log);
    gv_arena_clear(&tree->arena);
}

static void add_thread(struct gv_process_node *node, const struct gv_task *task,
                       const struct gv_tree_thread *thread)
{
    const struct gv_task *last = node->last_thread;
    node->run_ns += thread->run_ns;
    node->unknown_ns += thread->unknown_ns;
    if (thread->ready)
        node->ready = GV_MIN(node->ready ?: UINT64_MAX, thread->ready);
    if (!last || (last->exit && (!task->exit || task->exit > last->exit)) ||
        (!task->exit && task == task->process->leader))
        node->last_thread = task;
}

/* A thread runs on for a while after its exit record, to free its memory and wake its parent. */
static uint64_t end_of_life(const struct gv_process_tree *tree, const struct gv_task *task)
{
    if (!task || !task->exit)
        return 0;
    const struct gv_state_log *log = &tree->log;
    return GV_MAX(task->exit,
                  task->index < log->threads.count ? log->threads.items[task->index].to : 0);
}

static void make_nodes(struct gv_process_tree *tree)
{
    const struct gv_model *model = tree->query->model;
    const struct gv_selection *selection = tree->query->selection;
    bool by_selection = selection->pids.count || selection->comms.count;
    const struct gv_process *command =
        by_selection || tree->whole_board ? NULL : gv_model_command(model);
    tree->narrowed = by_selection || command;
    GV_EXTEND(&tree->nodes, model->tasks.processes.count);
    GV_EACH (task, &model->tasks.all) {
        struct gv_process_node *node = gv_process_tree_node(tree, *task);
        if (!node)
            continue;
        add_thread(node, *task, thread_of(tree, *task));
        node->named = node->named || (by_selection && gv_selection_has_task(selection, *task));
    }
    GV_EACH (node, &tree->nodes) {
        const struct gv_process *process = model->tasks.processes.items[node - tree->nodes.items];
        const struct gv_process *parent = gv_process_parent(process);
        node->process = process;
        node->parent = parent ? &tree->nodes.items[parent->index] : NULL;
        node->named |= process == command;
        node->birth = process->birth ?: process->leader ? process->leader->birth : 0;
        node->exit = end_of_life(tree, node->last_thread);
        node->from = GV_MIN(GV_MAX(node->birth, tree->from), tree->to);
        node->to = GV_MAX(GV_MIN(node->exit ?: UINT64_MAX, tree->to), node->from);
    }
}

static int by_birth(const void *left, const void *right)
{
    const struct gv_process_node *const *a = left, *const *b = right;
    return GV_COMPARE((*a)->birth, (*b)->birth)
               ?: GV_COMPARE((*a)->process->pid, (*b)->process->pid) ?: GV_COMPARE(*a, *b);
}

/* Cuts each loop of parents, which only a made-up capture has. */
static void cut_loops(struct gv_process_tree *tree)
{
    for (size_t walk = 1; walk <= tree->nodes.count; walk++) {
        struct gv_process_node *node = &tree->nodes.items[walk - 1];
        for (; node && !node->place; node = node->parent)
            node->place = walk;
        if (node && node->place == walk)
            node->parent = NULL;
    }
}

static void put_in_order(struct gv_process_tree *tree)
{
    GV_EACH (node, &tree->nodes)
        GV_PUSH(&tree->order, node);
    GV_SORT(&tree->order, by_birth);
    struct gv_process_node *roots = NULL;
    while (tree->order.count) {
        struct gv_process_node *node = tree->order.items[--tree->order.count];
        struct gv_process_node **first = node->parent ? &node->parent->first_child : &roots;
        node->next_sibling = *first;
        *first = node;
    }
    for (struct gv_process_node *node = roots; node;) {
        node->place = tree->order.count;
        GV_PUSH(&tree->order, node);
        struct gv_process_node *next = node->first_child;
        for (; !next && node; node = node->parent)
            next = node->next_sibling;
        node = next;
    }
}

static void choose_listed(struct gv_process_tree *tree)
{
    GV_EACH (item, &tree->order) {
        struct gv_process_node *node = *item;
        node->selected = !tree->narrowed || node->named || (node->parent && node->parent->selected);
    }
    for (size_t i = tree->order.count; i-- > 0;) {
        struct gv_process_node *node = tree->order.items[i];
        bool changed = node->from > tree->from || node->to < tree->to;
        bool active = node->to > node->from && (node->run_ns || changed || node->named);
        node->listed = node->selected && node->last_thread && (node->listed || active);
        if (node->parent) {
            node->parent->descendants += node->descendants + 1;
            node->parent->listed |= node->listed;
        }
    }
}

void gv_process_tree_finish(struct gv_process_tree *tree)
{
    const struct gv_query *query = tree->query;
    tree->from = GV_MAX(query->selection->from, query->model->start_time);
    tree->to = GV_MAX(GV_MIN(query->selection->to, query->horizon), tree->from);
    make_nodes(tree);
    cut_loops(tree);
    put_in_order(tree);
    choose_listed(tree);
    gv_process_tree_add_details(tree);
}
