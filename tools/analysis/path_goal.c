/* Chooses where the critical path ends. docs/tree.md states the rule. */
#include "tools/analysis/critical_path.h"

/* A pause in a parent's work ends that work if it is longer than this and than a quarter of it. */
#define SHORT_PAUSE GV_SECOND
/* A capture in which systemd starts this many processes is taken to be of a boot. */
#define UNITS_OF_A_BOOT 5

/* A time in which one parent had children at work, with only short pauses. */
struct work {
    const struct gv_process_node *last; /* the child that finished last, or NULL */
    uint64_t from;
    uint64_t to;
};

/* When a child finished or became ready, if that was in the selected time; or 0. */
static uint64_t end_of_work(const struct gv_process_tree *tree, const struct gv_process_node *node)
{
    uint64_t end = node->exit && node->exit <= tree->to ? node->exit : node->ready;
    bool counts = node->listed && !node->last_thread->kernel;
    return counts && end > node->from && end <= tree->to ? end : 0;
}

static bool is_boot(const struct gv_process_tree *tree, const struct gv_process_node *node)
{
    size_t started = 0;
    for (const struct gv_process_node *child = node->first_child; child && node->process->pid == 1;
         child = child->next_sibling)
        started += child->unit && child->birth > tree->from && end_of_work(tree, child);
    return started >= UNITS_OF_A_BOOT;
}

static void find_longest_work(const struct gv_process_tree *tree,
                              const struct gv_process_node *parent, bool units_only,
                              struct work *longest)
{
    struct work work = {0};
    for (const struct gv_process_node *child = parent->first_child; child;
         child = child->next_sibling) {
        uint64_t end = end_of_work(tree, child);
        if (!end || (units_only && !child->unit))
            continue;
        if (!work.last || child->from > work.to + GV_MAX(SHORT_PAUSE, (work.to - work.from) / 4))
            work = (struct work){.from = child->from};
        if (end > work.to)
            work = (struct work){child, work.from, end};
        if (work.to - work.from > longest->to - longest->from)
            *longest = work;
    }
}

/* The longest-lived of those that the user named; or else, if nothing finished, the busiest. */
static const struct gv_process_node *find_largest(const struct gv_process_tree *tree)
{
    const struct gv_process_node *best = NULL;
    uint64_t most = 0;
    GV_EACH (item, &tree->order) {
        const struct gv_process_node *node = *item;
        uint64_t size = tree->narrowed ? node->named * (node->to - node->from) : node->run_ns;
        if (node->listed && size > most) {
            best = node;
            most = size;
        }
    }
    return best;
}

void gv_critical_path_choose_goal(struct gv_critical_path *path, const struct gv_process_tree *tree)
{
    struct work longest = {0};
    for (size_t i = 0; !tree->narrowed && i < tree->order.count; i++) {
        const struct gv_process_node *parent = tree->order.items[i];
        /* A script beside systemd, such as one that polls, is no part of the boot. */
        if (is_boot(tree, parent)) {
            longest = (struct work){0};
            find_longest_work(tree, parent, true, &longest);
            break;
        }
        find_longest_work(tree, parent, false, &longest);
    }
    const struct gv_process_node *largest = longest.last ? NULL : find_largest(tree);
    if (largest)
        longest = (struct work){largest, largest->from, largest->to};
    path->goal = longest.last;
    path->from = longest.from;
    path->to = longest.to;
}
