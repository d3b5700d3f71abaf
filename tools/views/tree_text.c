#include "tools/views/tree_text.h"

#include "common/units.h"
#include "tools/formats/table.h"

enum {
    PATH_ROWS = 10,
    DEEPEST_INDENT = 20,
    LONGEST_ARGUMENTS = 50,
};

static const char *name_of(const struct gv_process_node *node)
{
    const char *comm = gv_process_node_comm(node);
    return *comm ? comm : "?";
}

static const char *place_of(const struct gv_process_node *node)
{
    return node->unit ?: node->cgroup ?: "";
}

static void print_verdict(const struct gv_critical_path *path, const struct gv_process_group *most)
{
    static const char *const states[GV_THREAD_STATES] = {
        [GV_THREAD_UNKNOWN] = "in a state that was not seen",
        [GV_THREAD_RUNNING] = "running",
        [GV_THREAD_RUNNABLE] = "waiting for a CPU",
        [GV_THREAD_SLEEPING] = "sleeping",
        [GV_THREAD_UNINTERRUPTIBLE] = "in uninterruptible waits",
    };
    const struct gv_process_node *node = most->first;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer who = {0};
    if (most->critical_count > 1)
        gv_buffer_printf(&who, "%s runs of ", gv_format_count(most->critical_count).text);
    gv_buffer_printf(&who, "%s", name_of(node));
    if (node->parent && node != path->goal)
        gv_buffer_printf(&who, " under %s", name_of(node->parent));
    if (node->unit)
        gv_buffer_printf(&who, " (%s)", node->unit);
    int state = 0;
    for (int other = 1; other < GV_THREAD_STATES; other++)
        state = most->critical_ns[other] > most->critical_ns[state] ? other : state;
    uint64_t part = gv_sum_of_states(most->critical_ns);
    gv_print_line("%s of the %s critical path went to %s, with %s %s.",
                  gv_format_rough_time(part).text, gv_format_rough_time(path->to - path->from).text,
                  (const char *)who.data, gv_format_rough_time(most->critical_ns[state]).text,
                  states[state]);
}

static int by_start(const void *left, const void *right)
{
    const struct gv_process_group *const *a = left, *const *b = right;
    return GV_COMPARE((*a)->critical_from, (*b)->critical_from);
}

static void add_time(struct gv_table *table, uint64_t ns)
{
    if (ns)
        gv_table_time(table, ns);
    else
        gv_table_cell(table, "-");
}

/* Prints the groups that are longest on the path, in the order in which the path reaches them. */
static void print_path(const struct gv_critical_path *path, const gv_process_group_list *groups,
                       bool are_units, uint64_t start)
{
    const struct gv_table_column columns[] = {{"From"},
                                              {are_units ? "Unit" : "Name", true},
                                              {"Count"},
                                              {"Time"},
                                              {"Share"},
                                              {"Running"},
                                              {"Runnable"},
                                              {"Sleeping"},
                                              {"Uninterr."},
                                              {"Unknown"},
                                              {0}};
    gv_process_group_list rows = {0};
    for (size_t i = 0; i < GV_MIN(groups->count, PATH_ROWS); i++)
        GV_PUSH(&rows, groups->items[i]);
    GV_SORT(&rows, by_start);
    gv_print_heading(are_units ? "Critical path by unit" : "Critical path");
    GV_TABLE (table, columns)
        GV_EACH (row, &rows) {
            const struct gv_process_group *group = *row;
            uint64_t total = gv_sum_of_states(group->critical_ns);
            gv_table_cell(&table, "+%s", gv_format_time(group->critical_from - start).text);
            gv_table_cell(&table, "%s", are_units ? group->first->unit : name_of(group->first));
            gv_table_count(&table, group->critical_count);
            gv_table_time(&table, total);
            gv_table_share(&table, total, path->to - path->from);
            for (int state = GV_THREAD_RUNNING; state < GV_THREAD_STATES; state++)
                add_time(&table, group->critical_ns[state]);
            add_time(&table, group->critical_ns[GV_THREAD_UNKNOWN]);
        }
    if (groups->count > rows.count)
        printf("and %zu more with less time; --json has every step\n", groups->count - rows.count);
    GV_RELEASE(&rows);
}

static void add_name(struct gv_table *table, const struct gv_process_group *group)
{
    struct gv_bytes all = group->mixed_arguments ? (struct gv_bytes){0} : group->first->arguments;
    size_t program = all.size ? strnlen((const char *)all.data, all.size) : 0;
    char words[LONGEST_ARGUMENTS + 1];
    size_t length = GV_MIN(all.size - program, LONGEST_ARGUMENTS);
    for (size_t i = 0; i < length; i++)
        words[i] = (char)(all.data[program + i] ?: ' ');
    while (length && words[length - 1] == ' ')
        length--;
    gv_table_cell(table, "%*s%s%.*s%s", 2 * (int)GV_MIN(group->depth, DEEPEST_INDENT), "",
                  name_of(group->first), (int)length, words,
                  all.size - program > LONGEST_ARGUMENTS + 1 ? "..." : "");
}

static void add_group(struct gv_table *table, const struct gv_process_group *group, uint64_t start)
{
    const struct gv_process_node *node = group->first;
    if (group->count == 1)
        gv_table_cell(table, "%d", node->process->pid);
    else
        gv_table_cell(table, "-");
    add_name(table, group);
    gv_table_count(table, group->count);
    gv_table_cell(table, "+%s", gv_format_time(node->from - start).text);
    gv_table_cell(table, "%s%s", group->unfinished ? ">" : "", gv_format_time(group->wall_ns).text);
    gv_table_cell(table, "%s%s", group->run_is_partial ? ">" : "",
                  gv_format_time(group->run_ns).text);
    add_time(table, gv_sum_of_states(group->critical_ns));
    bool inherited = group->parent && !strcmp(place_of(group->parent->first), place_of(node));
    gv_table_cell(table, "%s", inherited ? "" : place_of(node));
}

static int by_size(const void *left, const void *right)
{
    return GV_COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The weight of the last group that fits in `limit` rows, and how many of that weight do. */
static uint64_t least_weight(const gv_process_group_list *groups, size_t limit, size_t *ties)
{
    GV_VECTOR(uint64_t) weights = {0};
    GV_EACH (group, groups)
        GV_PUSH(&weights, (*group)->weight);
    GV_SORT(&weights, by_size);
    size_t count = GV_MIN(weights.count, limit);
    uint64_t least = count ? weights.items[count - 1] : 0;
    for (*ties = 0; *ties < count && weights.items[count - 1 - *ties] == least;)
        ++*ties;
    GV_RELEASE(&weights);
    return least;
}

/* No group outweighs its parent, so the rows that are left still form a tree. */
static void print_processes(const gv_process_group_list *groups, size_t limit, uint64_t start)
{
    bool any_place = false;
    GV_EACH (group, groups)
        any_place |= *place_of((*group)->first);
    const struct gv_table_column columns[] = {
        {"PID"},  {"Name", true}, {"Count"},    {"From"},
        {"Wall"}, {"CPU"},        {"Critical"}, {any_place ? "Unit or cgroup" : "", true},
        {0}};
    size_t ties;
    uint64_t least = least_weight(groups, limit, &ties);
    gv_print_heading("Processes");
    GV_TABLE (table, columns)
        for (size_t i = 0, tied = 0; i < groups->count; i++) {
            const struct gv_process_group *group = groups->items[i];
            if (group->weight > least || (group->weight == least && tied++ < ties))
                add_group(&table, group, start);
        }
    gv_print_rest(groups->count, limit);
}

void gv_print_tree(const struct gv_process_tree *tree, const struct gv_critical_path *path,
                   const struct gv_process_groups *groups, size_t limit)
{
    uint64_t start = tree->query->model->start_time;
    if (!groups->listed.count) {
        puts("No process was seen in what was selected.");
        return;
    }
    if (groups->critical.count) {
        print_verdict(path, groups->critical.items[0]);
        gv_print_line("The path runs from +%s to +%s, and ends with %s (%d).",
                      gv_format_time(path->from - start).text,
                      gv_format_time(path->to - start).text, name_of(path->goal),
                      path->goal->process->pid);
        print_path(path, &groups->critical, false, start);
    }
    if (groups->units.count > 1)
        print_path(path, &groups->units, true, start);
    print_processes(&groups->listed, limit, start);
}
