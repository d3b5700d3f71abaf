#include "tools/views/hits.h"

#include <inttypes.h>
#include <strings.h>

#include "common/memory.h"
#include "common/text.h"
#include "tools/formats/table.h"

enum {
    MOST_FIELDS = 8,
};

void gv_hits_clear(struct gv_hits *hits)
{
    gv_sql_run_clear(&hits->sql);
    json_decref(hits->columns);
    json_decref(hits->rows);
}

const struct gv_event_type *gv_find_tracepoint(const struct gv_model *model, const char *name)
{
    GV_EACH (type, &model->types)
        if (type->format && gv_event_type_matches(type, name))
            return type;
    return NULL;
}

static int add_field(const struct gv_sql_table *table, const char *name, struct gv_buffer *keys,
                     struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer known = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        const char *column = table->columns[i].name;
        if (!strcasecmp(column, name)) {
            gv_buffer_printf(keys, "%s", keys->size ? ", " : "");
            gv_sql_quote(column, keys);
            return 0;
        }
        if (table->columns[i].field)
            gv_buffer_printf(&known, ", %s", column);
    }
    gv_fail_usage(error, "--by: %s has no field '%s'", table->type->name, name);
    return gv_cure(error, "its hits can be counted by thread, process, cpu%s",
                   known.size ? (const char *)known.data : "");
}

int gv_hits_begin(struct gv_hits *hits, struct gv_run *run, const struct gv_event_type *type,
                  const char *by, struct gv_error *error)
{
    GV_SCOPED(gv_sql_tables_clear) struct gv_sql_tables tables = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer keys = {0}, text = {0};
    gv_sql_tables_init(&tables, &run->reading.source->model);
    const struct gv_sql_table *table = tables.list.items;
    while (!table->type || strcmp(table->type->name, type->name) != 0)
        table++;
    bool by_process = !strcasecmp(by, "process");
    GV_AUTO(free)
    char *names = gv_strdup(by_process                  ? "common_pid"
                            : !strcasecmp(by, "thread") ? "common_pid,common_tid,common_comm"
                                                        : by);
    size_t count = 0;
    for (char *rest = names, *name; (name = strsep(&rest, ","));) {
        if (++count > MOST_FIELDS)
            return gv_fail_usage(error, "--by takes at most %d fields", MOST_FIELDS);
        if (add_field(table, gv_text_trim(name), &keys, error) < 0)
            return -1;
    }
    gv_buffer_printf(
        &text, "SELECT %s, %scount(*) AS hits FROM ", (const char *)keys.data,
        by_process ? "(SELECT comm FROM process WHERE pid = common_pid) AS common_comm, " : "");
    gv_sql_quote(table->name, &text);
    gv_buffer_printf(&text, " GROUP BY %s ORDER BY count(*) DESC, %s", (const char *)keys.data,
                     (const char *)keys.data);
    hits->type = type;
    return gv_sql_run_begin(&hits->sql, run, (const char *)text.data, error);
}

int gv_hits_finish(struct gv_hits *hits, struct gv_run *run, size_t limit, struct gv_error *error)
{
    sqlite3_stmt *statement = hits->sql.statement;
    int result, count = sqlite3_column_count(statement);
    hits->columns = gv_json_sql_columns(statement);
    hits->rows = json_array();
    while ((result = gv_sql_run_step(&hits->sql, run, error)) > 0) {
        hits->total += (uint64_t)sqlite3_column_int64(statement, count - 1);
        if (hits->row_count++ >= limit)
            continue;
        json_t *row = json_array();
        for (int i = 0; i < count; i++)
            row = gv_json_append(row, gv_json_sql_cell(statement, i));
        hits->rows = gv_json_append(hits->rows, row);
    }
    return result;
}

static size_t key_count(const struct gv_hits *hits)
{
    return json_array_size(hits->columns) - 1;
}

void gv_hits_write_json(const struct gv_hits *hits, struct gv_json_writer *out)
{
    gv_json_put(out, "event", gv_json_text(hits->type->name));
    gv_json_put(out, "hits", gv_json_u64(hits->total));
    gv_json_put(out, "row_count", gv_json_u64(hits->row_count));
    GV_JSON_LIST (out, "rows")
        for (size_t at = 0; at < json_array_size(hits->rows); at++) {
            const json_t *row = json_array_get(hits->rows, at);
            json_t *by = json_object();
            for (size_t i = 0; i < key_count(hits); i++)
                json_object_set(by, json_string_value(json_array_get(hits->columns, i)),
                                json_array_get(row, i));
            gv_json_put(
                out, NULL,
                json_pack("{s:O,s:o}", "hits", json_array_get(row, key_count(hits)), "by", by));
        }
}

static void add_row(struct gv_table *table, const struct gv_hits *hits, const json_t *row)
{
    uint64_t count = (uint64_t)json_integer_value(json_array_get(row, key_count(hits)));
    gv_table_count(table, count);
    gv_table_share(table, count, hits->total);
    for (size_t i = 0; i < key_count(hits); i++) {
        const json_t *cell = json_array_get(row, i);
        int64_t number = json_integer_value(cell);
        /* A number of this size is most likely an address. */
        if (json_is_integer(cell) && (number < INT32_MIN || number >= 1LL << 46))
            gv_table_cell(table, "0x%" PRIx64, (uint64_t)number);
        else if (json_is_integer(cell))
            gv_table_cell(table, "%" PRId64, number);
        else
            gv_table_cell(table, "%s", json_string_value(cell) ?: "-");
    }
}

void gv_hits_print(const struct gv_hits *hits)
{
    struct gv_table_column columns[MOST_FIELDS + 3] = {{"Hits"}, {"%"}};
    for (size_t i = 0; i < key_count(hits); i++)
        columns[i + 2] = (struct gv_table_column){
            json_string_value(json_array_get(hits->columns, i)),
            json_is_string(json_array_get(json_array_get(hits->rows, 0), i))};
    gv_print_line("%s hits of %s", gv_format_count(hits->total).text, hits->type->name);
    if (!hits->total)
        return;
    putchar('\n');
    GV_TABLE (table, columns)
        for (size_t at = 0; at < json_array_size(hits->rows); at++)
            add_row(&table, hits, json_array_get(hits->rows, at));
    gv_print_rest(hits->row_count, json_array_size(hits->rows));
}
