/*
 * One pass over a table's rows. SQLite would sort all rows for a GROUP BY, which takes many times
 * as long as reading them. So a grouped scan deals them into a list for each group.
 */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/memory.h"
#include "tools/sql/private.h"

#define MOST_BUFFERED (8 * GV_MIB)

enum {
    EVENTS_PER_STEP = 4096, /* so that their rows stay in the CPU's cache */
};

struct group {
    struct gv_row_list list;
    size_t key_count;
    struct gv_cell keys[];
};

struct gv_scan {
    const struct gv_sql_plan *plan;
    struct gv_sql *sql;
    struct gv_row_limits limits;
    bool selects_tasks;
    struct gv_bytes rest; /* of the rows at hand */

    /* The rows come from the engine, */
    struct gv_row_maker maker;
    struct gv_selection range;
    struct gv_query query;

    /* or from lists. */
    GV_VECTOR(const struct gv_row_list *) lists;
    const struct gv_spool *spool;
    size_t list, piece;
    struct gv_buffer piece_rows;

    GV_VECTOR(struct group *) groups;
    struct gv_map groups_by_hash;
    struct gv_spool group_spool;
    struct gv_arena arena;
};

void gv_scan_free(struct gv_scan *scan)
{
    if (!scan)
        return;
    gv_query_clear(&scan->query);
    gv_row_maker_clear(&scan->maker);
    GV_RELEASE(&scan->lists);
    gv_buffer_clear(&scan->piece_rows);
    GV_EACH (group, &scan->groups)
        gv_row_list_clear(&(*group)->list);
    GV_RELEASE(&scan->groups);
    gv_map_clear(&scan->groups_by_hash);
    gv_spool_clear(&scan->group_spool);
    gv_arena_clear(&scan->arena);
    free(scan);
}

/* The last time at which a row that is wanted can begin. */
static uint64_t last_start(const struct gv_scan *scan)
{
    return GV_MIN((uint64_t)GV_MAX(scan->limits.to, 0), scan->sql->setup.selection->to);
}

static void start_query(struct gv_scan *scan)
{
    uint64_t to = last_start(scan);
    uint64_t from = GV_MIN(GV_MAX((uint64_t)scan->limits.from, scan->maker.selection->from), to);
    /* A query cuts a wait where its range ends, so one for wakeups is stopped by has_all_waits. */
    bool endless = to >= INT64_MAX || scan->maker.table->kind == GV_TABLE_WAKEUP;
    scan->range =
        (struct gv_selection){.from = from - (from > 0), .to = endless ? UINT64_MAX : to + 1};
    gv_query_init(&scan->query, scan->sql->setup.source, &scan->range);
    scan->query.most_per_step = EVENTS_PER_STEP;
    gv_row_maker_subscribe(&scan->maker, &scan->query, false);
}

static bool has_all_waits(const struct gv_scan *scan)
{
    uint64_t to = last_start(scan);
    if (scan->maker.table->kind != GV_TABLE_WAKEUP || scan->query.horizon <= to)
        return false;
    GV_EACH (thread, &scan->query.states.threads)
        if (thread->woken && thread->woken <= to && !thread->dead)
            return false;
    return true;
}

static int read_lists(struct gv_scan *scan, struct gv_error *error)
{
    if (scan->list == scan->lists.count)
        return 0;
    const struct gv_row_list *list = scan->lists.items[scan->list];
    if (scan->piece == list->pieces.count) {
        scan->rest = gv_buffer_bytes(&list->tail);
        scan->list++;
        scan->piece = 0;
        return 1;
    }
    if (gv_spool_read(scan->spool, list->pieces.items[scan->piece++], &scan->piece_rows, error) < 0)
        return -1;
    scan->rest = gv_buffer_bytes(&scan->piece_rows);
    return 1;
}

/* Returns 1 if there may be more rows at hand, 0 at the end, or -1. */
static GV_APART int read_more(struct gv_scan *scan, struct gv_error *error)
{
    if (gv_sql_check_interrupt(scan->sql, error) < 0)
        return -1;
    if (!scan->query.source || scan->query.done)
        return read_lists(scan, error);
    scan->maker.rows.size = 0;
    if (has_all_waits(scan))
        gv_query_stop(&scan->query);
    if (gv_query_step(&scan->query, -1, error) < 0)
        return -1;
    scan->rest = gv_buffer_bytes(&scan->maker.rows);
    return 1;
}

int gv_scan_next(struct gv_scan *scan, const struct gv_row **row, struct gv_error *error)
{
    for (;;) {
        int result = scan->rest.size ? 1 : read_more(scan, error);
        if (result <= 0)
            return result;
        if (!scan->rest.size)
            continue;
        *row = (const struct gv_row *)(const void *)scan->rest.data;
        scan->rest.data += (*row)->length;
        scan->rest.size -= (*row)->length;
        if (gv_row_is_within(*row, &scan->limits) &&
            (!scan->selects_tasks ||
             gv_selection_has_task(scan->sql->setup.selection, (*row)->task)))
            return 1;
    }
}

static struct gv_cell key_of(struct gv_scan *scan, const struct gv_row *row, size_t place)
{
    const struct gv_sql_plan *plan = scan->plan;
    return gv_cell_read(&scan->sql->reader, &plan->state->table->columns[plan->order.items[place]],
                        row);
}

static struct group *group_of(struct gv_scan *scan, const struct gv_row *row)
{
    size_t count = scan->plan->order.count;
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        struct gv_cell key = key_of(scan, row, i);
        hash += (uint64_t)key.type;
        hash = key.type == SQLITE_TEXT ? XXH3_64bits_withSeed(key.text, (size_t)key.size, hash)
                                       : XXH3_64bits_withSeed(&key.integer, 8, hash);
    }
    struct group *group = gv_map_get(&scan->groups_by_hash, hash);
    if (group)
        return group;
    group = gv_arena_zeroed(&scan->arena, sizeof(*group) + count * sizeof(struct gv_cell));
    for (; group->key_count < count; group->key_count++) {
        struct gv_cell key = key_of(scan, row, group->key_count);
        if (key.type == SQLITE_TEXT)
            key.text = gv_arena_copy(&scan->arena, key.text, (size_t)key.size);
        group->keys[group->key_count] = key;
    }
    gv_map_put(&scan->groups_by_hash, hash, group);
    GV_PUSH(&scan->groups, group);
    return group;
}

/* As SQLite orders them. The keys of one column are all integers or all text, but for NULL. */
static int compare_groups(const void *left, const void *right)
{
    const struct group *const *a = left, *const *b = right;
    int order = 0;
    for (size_t i = 0; i < (*a)->key_count && !order; i++) {
        struct gv_cell x = (*a)->keys[i], y = (*b)->keys[i];
        order = GV_COMPARE(y.type, x.type)
                    ?: x.type == SQLITE_TEXT ? strcmp(x.text, y.text)
                                             : GV_COMPARE(x.integer, y.integer);
    }
    return order;
}

static int spill_groups(struct gv_scan *scan, struct gv_error *error)
{
    GV_EACH (group, &scan->groups) {
        struct gv_row_list *list = &(*group)->list;
        if (gv_spool_write(&scan->group_spool, list, gv_buffer_bytes(&list->tail), error) < 0)
            return -1;
        /* A group keeps its room only while it makes use of it. */
        if (list->tail.size < list->tail.capacity / 4)
            gv_buffer_clear(&list->tail);
        list->tail.size = 0;
    }
    return 0;
}

static int deal_into_groups(struct gv_scan *scan, struct gv_error *error)
{
    const struct gv_row *row;
    int result;
    for (size_t buffered = 0; (result = gv_scan_next(scan, &row, error)) > 0;) {
        gv_buffer_append(&group_of(scan, row)->list.tail, row, row->length);
        buffered += row->length;
        if (buffered >= MOST_BUFFERED && spill_groups(scan, error) < 0)
            return -1;
        buffered = buffered >= MOST_BUFFERED ? 0 : buffered;
    }
    GV_SORT(&scan->groups, compare_groups);
    scan->lists.count = scan->list = 0;
    scan->spool = &scan->group_spool;
    GV_EACH (group, &scan->groups)
        GV_PUSH(&scan->lists, &(*group)->list);
    return result;
}

static bool reads_stacks(const struct gv_sql_plan *plan)
{
    const struct gv_sql_table *table = plan->state->table;
    for (size_t i = 0; i < table->column_count; i++)
        if (gv_sql_plan_reads(plan, i) && gv_column_needs_stack(&table->columns[i]))
            return true;
    return false;
}

struct gv_scan *gv_scan_new(const struct gv_sql_plan *plan, struct gv_row_limits limits,
                            bool grouped, struct gv_error *error)
{
    struct gv_table_state *state = plan->state;
    struct gv_sql *sql = state->sql;
    const struct gv_selection *selection = sql->setup.selection;
    GV_AUTO(gv_scan_free) struct gv_scan *scan = GV_NEW(struct gv_scan);
    scan->plan = plan;
    scan->sql = sql;
    scan->limits = limits;
    scan->spool = &sql->spool;
    scan->maker =
        (struct gv_row_maker){state->table, &sql->setup.source->model, selection, sql->setup.naming,
                              limits,       reads_stacks(plan)};
    /* Only now are every task's process and names known. */
    scan->selects_tasks = (selection->pids.count || selection->comms.count) &&
                          !gv_sql_table_is_in_model(state->table);
    if (gv_sql_table_is_in_model(state->table)) {
        gv_row_maker_list(&scan->maker);
        scan->rest = gv_buffer_bytes(&scan->maker.rows);
    } else if (state->kept) {
        gv_buffer_append(&state->list.tail, state->maker.rows.data, state->maker.rows.size);
        state->maker.rows.size = 0;
        GV_PUSH(&scan->lists, &state->list);
    } else if (sql->setup.source->seekable) {
        start_query(scan);
    } else {
        gv_fail_usage(error, "%s is read only once, and its table %s was not kept",
                      sql->setup.source->name, state->table->name);
        gv_cure(error, "write the table's name whole in the query");
        return NULL;
    }
    return grouped && deal_into_groups(scan, error) < 0 ? NULL : GV_TAKE(scan);
}
