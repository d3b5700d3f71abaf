#include "tools/analysis/process_groups.h"

#include <xxhash.h>

struct grouper {
    struct gv_process_groups *groups;
    struct gv_map by_key; /* a hash of what its members share */
    struct gv_process_group top;
};

void gv_process_groups_clear(struct gv_process_groups *groups)
{
    GV_RELEASE(&groups->listed);
    GV_RELEASE(&groups->critical);
    GV_RELEASE(&groups->units);
    gv_arena_clear(&groups->arena);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text ?: "", text ? strlen(text) : 0, seed);
}

static struct gv_process_group *find_group(struct grouper *grouper, uint64_t key,
                                           const struct gv_process_node *node)
{
    struct gv_process_group *group = gv_map_get(&grouper->by_key, key);
    if (!group) {
        group = gv_arena_zeroed(&grouper->groups->arena, sizeof(*group));
        group->first = node;
        gv_map_put(&grouper->by_key, key, group);
    }
    return group;
}

static void add_critical(struct gv_process_group *group, const struct gv_process_node *node,
                         gv_process_group_list *list)
{
    if (!group->critical_count++)
        GV_PUSH(list, group);
    for (int state = 0; state < GV_THREAD_STATES; state++)
        group->critical_ns[state] += node->critical_ns[state];
    group->critical_from = GV_MIN(group->critical_from ?: UINT64_MAX, node->critical_from);
}

static void add_listed(struct grouper *grouper, struct gv_process_group *group,
                       struct gv_process_group *parent, const struct gv_process_node *node)
{
    if (!group->count++) {
        struct gv_process_group *holder = parent ?: &grouper->top;
        group->parent = parent;
        group->depth = parent ? parent->depth + 1 : 0;
        *(holder->last_child ? &holder->last_child->next_sibling : &holder->first_child) = group;
        holder->last_child = group;
    }
    struct gv_bytes first = group->first->arguments, own = node->arguments;
    group->mixed_arguments |=
        own.size != first.size || (own.size && memcmp(own.data, first.data, own.size) != 0);
    group->wall_ns += node->to - node->from;
    group->run_ns += node->run_ns;
    /* A new thread's state is unknown for a moment, until it is first seen. */
    group->run_is_partial |= node->unknown_ns > (node->to - node->from) / 10;
    group->unfinished |= !node->exit || node->exit > node->to;
}

static int by_critical_time(const void *left, const void *right)
{
    const struct gv_process_group *const *a = left, *const *b = right;
    return GV_COMPARE(gv_sum_of_states((*b)->critical_ns), gv_sum_of_states((*a)->critical_ns))
               ?: GV_COMPARE((*a)->critical_from, (*b)->critical_from);
}

static void put_in_order(struct gv_process_groups *groups, struct gv_process_group *group)
{
    while (group) {
        GV_PUSH(&groups->listed, group);
        struct gv_process_group *next = group->first_child;
        for (; !next && group; group = group->parent)
            next = group->next_sibling;
        group = next;
    }
    for (size_t i = groups->listed.count; i-- > 0;) {
        group = groups->listed.items[i];
        group->weight += group->run_ns + gv_sum_of_states(group->critical_ns);
        if (group->parent)
            group->parent->weight += group->weight;
    }
    GV_SORT(&groups->critical, by_critical_time);
    GV_SORT(&groups->units, by_critical_time);
}

void gv_process_groups_make(struct gv_process_groups *groups, const struct gv_process_tree *tree)
{
    enum {
        UNIT_SEED = 1,
        UNLISTED_SEED = 2,
    };
    struct grouper grouper = {.groups = groups};
    GV_VECTOR(struct gv_process_group *) by_place = {0};
    GV_EXTEND(&by_place, tree->order.count);
    GV_EACH (item, &tree->order) {
        const struct gv_process_node *node = *item;
        bool critical = gv_sum_of_states(node->critical_ns);
        if (!node->listed && !critical)
            continue;
        struct gv_process_group *parent = node->listed && node->parent && node->parent->listed
                                              ? by_place.items[node->parent->place]
                                              : NULL;
        uint64_t key = node->listed ? (uintptr_t)parent : UNLISTED_SEED;
        key = hash_text(node->cgroup, hash_text(gv_process_node_comm(node), key));
        struct gv_process_group *group = by_place.items[node->place] =
            find_group(&grouper, key, node);
        if (node->listed)
            add_listed(&grouper, group, parent, node);
        if (critical)
            add_critical(group, node, &groups->critical);
        if (critical && node->unit)
            add_critical(find_group(&grouper, hash_text(node->unit, UNIT_SEED), node), node,
                         &groups->units);
    }
    put_in_order(groups, grouper.top.first_child);
    gv_map_clear(&grouper.by_key);
    GV_RELEASE(&by_place);
}
