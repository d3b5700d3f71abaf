#include "tools/analysis/span_table.h"

#include <xxhash.h>

#include "common/memory.h"
#include "protocol/name_match.h"
#include "tools/model/syscall_events.h"

#define MOST_NAMES 4096
#define OTHER_NAMES "(other spans)"

bool gv_selection_has_span(const struct gv_selection *selection, const struct gv_span *span)
{
    return span->from < selection->to && span->to >= selection->from &&
           gv_selection_has_cpu(selection, span->cpu) &&
           gv_selection_has_task(selection, span->task);
}

static struct gv_span_row *row_of(struct gv_span_table *table, const char *name)
{
    uint64_t key = XXH3_64bits(name, strlen(name));
    struct gv_span_row *row = gv_map_get(&table->by_name, key);
    if (row)
        return row;
    if (table->rows.count >= MOST_NAMES && strcmp(name, OTHER_NAMES) != 0)
        return row_of(table, OTHER_NAMES);
    row = gv_arena_zeroed(&table->arena, sizeof(*row));
    row->name = gv_arena_string(&table->arena, name);
    gv_map_put(&table->by_name, key, row);
    GV_PUSH(&table->rows, row);
    return row;
}

static uint64_t length_of(const struct gv_span *span)
{
    return span->to - span->from;
}

static int by_length(const void *left, const void *right)
{
    const struct gv_span *const *a = left, *const *b = right;
    return GV_COMPARE(length_of(*b), length_of(*a)) ?: GV_COMPARE((*a)->from, (*b)->from);
}

static void keep_slowest(struct gv_span_row *row, size_t most)
{
    GV_SORT(&row->slowest, by_length);
    while (row->slowest.count > most)
        free(row->slowest.items[--row->slowest.count]);
}

static struct gv_bytes copy_bytes(uint8_t **room, struct gv_bytes bytes)
{
    struct gv_bytes copy = {*room, bytes.size};
    if (bytes.size)
        *room = mempcpy(*room, bytes.data, bytes.size);
    return copy;
}

/* The list grows to twice its limit, and is then cut. So its first half is in order. */
static void offer_slowest(struct gv_span_row *row, const struct gv_span *span, size_t most)
{
    if (row->slowest.count >= most && row->is_cut &&
        length_of(span) <= length_of(row->slowest.items[most - 1]))
        return;
    struct gv_span *copy =
        gv_zalloc(1, sizeof(*copy) + span->begin.raw.size + span->finish.raw.size);
    uint8_t *room = (uint8_t *)(copy + 1);
    *copy = *span;
    copy->name = row->name;
    copy->begin.raw = copy_bytes(&room, span->begin.raw);
    copy->finish.raw = copy_bytes(&room, span->finish.raw);
    GV_PUSH(&row->slowest, copy);
    if (row->slowest.count / 2 >= most) {
        keep_slowest(row, most);
        row->is_cut = true;
    }
}

static void take_span(void *context, const struct gv_span *span)
{
    struct gv_span_table *table = context;
    if (!gv_selection_has_span(table->query->selection, span) ||
        (table->glob && !gv_text_matches(table->glob, span->name)))
        return;
    struct gv_span_row *row = row_of(table, span->name);
    /* Where calls are known to be left unseen, one that seems to go on may be another such. */
    bool left = span->end == GV_SPAN_LEFT ||
                (gv_span_is_unfinished(span) && row->left && span->begin.type->message->probe);
    row->begin_type = row->begin_type ?: span->begin.type;
    if (span->end == GV_SPAN_END_LOST || !span->has_begin || left) {
        ++*(span->end == GV_SPAN_END_LOST ? &row->unsure : left ? &row->left : &row->without_begin);
        return;
    }
    if (gv_span_is_unfinished(span))
        gv_histogram_add_unfinished(&row->lengths, length_of(span));
    else
        gv_histogram_add(&row->lengths, length_of(span));
    for (int state = 0; state < GV_THREAD_STATES; state++)
        row->state_ns[state] += span->state_ns[state];
    row->errors += span->finish.type &&
                   gv_syscall_error(span->finish.type, span->finish.raw, span->finish.word_size);
    offer_slowest(row, span, table->most_slowest);
}

void gv_span_table_init(struct gv_span_table *table, struct gv_query *query, const char *glob,
                        size_t most_slowest)
{
    *table = (struct gv_span_table){.query = query, .glob = glob, .most_slowest = most_slowest};
    gv_query_subscribe(query, &(struct gv_handlers){.span = take_span, .splits_spans = true},
                       table);
}

static int by_total(const void *left, const void *right)
{
    const struct gv_span_row *const *a = left, *const *b = right;
    return GV_COMPARE((*b)->lengths.sum, (*a)->lengths.sum) ?: strcmp((*a)->name, (*b)->name);
}

void gv_span_table_finish(struct gv_span_table *table)
{
    /* A function that was never called has its row too. */
    GV_EACH (type, &table->query->model->types) {
        const Gv__Probe *probe = type->message->probe;
        if (probe && probe->place == GV__PROBE__PLACE__ENTRY &&
            (!table->glob || gv_text_matches(table->glob, probe->function)))
            row_of(table, probe->function);
    }
    GV_SORT(&table->rows, by_total);
    GV_EACH (row, &table->rows)
        keep_slowest(*row, table->most_slowest);
}

void gv_span_table_clear(struct gv_span_table *table)
{
    GV_EACH (row, &table->rows) {
        keep_slowest(*row, 0);
        GV_RELEASE(&(*row)->slowest);
        gv_histogram_clear(&(*row)->lengths);
    }
    GV_RELEASE(&table->rows);
    gv_map_clear(&table->by_name);
    gv_arena_clear(&table->arena);
}
