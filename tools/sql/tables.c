#include "tools/sql/tables.h"

#include <strings.h>

#include "common/memory.h"
#include "common/text.h"
#include "tools/model/signals.h"

/* clang-format off */
#define TS {"ts", GV_COLUMN_TS}
#define INTERVAL TS, {"dur", GV_COLUMN_DUR}, {"ts_end", GV_COLUMN_TS_END}
#define CPU {"cpu", GV_COLUMN_CPU}
#define THREAD {"pid", GV_COLUMN_PID}, {"tid", GV_COLUMN_TID}, {"comm", GV_COLUMN_COMM}, \
               {"utid", GV_COLUMN_UTID}
#define FUNCTION {"function", GV_COLUMN_FUNCTION}, {"module", GV_COLUMN_MODULE}
#define TABLE(name, kind, summary, ...) \
    {name, summary, kind, (const struct gv_sql_column[]){__VA_ARGS__}, \
     sizeof((const struct gv_sql_column[]){__VA_ARGS__}) / sizeof(struct gv_sql_column)}

static const struct gv_sql_table fixed[] = {
    TABLE("process", GV_TABLE_PROCESS, "a process",
          {"pid", GV_COLUMN_PROCESS_ID}, {"parent", GV_COLUMN_PARENT}, {"comm", GV_COLUMN_COMM},
          {"ts", GV_COLUMN_BIRTH}),
    TABLE("thread", GV_TABLE_THREAD, "a thread",
          THREAD, {"ts", GV_COLUMN_BIRTH}, {"exit_ts", GV_COLUMN_EXIT},
          {"kernel", GV_COLUMN_KERNEL}),
    TABLE("slice", GV_TABLE_SLICE, "one run of a thread on a CPU", INTERVAL, CPU, THREAD),
    TABLE("state", GV_TABLE_STATE, "a stretch of a thread's life in one state",
          INTERVAL, CPU, THREAD, {"state", GV_COLUMN_STATE}),
    TABLE("wakeup", GV_TABLE_WAKEUP, "a wakeup, and the wait until the thread had a CPU",
          INTERVAL, CPU, THREAD, {"waker_pid", GV_COLUMN_WAKER_PID},
          {"waker_tid", GV_COLUMN_WAKER_TID}, {"waker_comm", GV_COLUMN_WAKER_COMM},
          {"waker_cpu", GV_COLUMN_WAKER_CPU}, {"context", GV_COLUMN_CONTEXT},
          {"status", GV_COLUMN_STATUS}),
    TABLE("span", GV_TABLE_SPAN, "a call, a request or a marked span",
          INTERVAL, CPU, THREAD, {"name", GV_COLUMN_NAME}, {"depth", GV_COLUMN_DEPTH},
          {"status", GV_COLUMN_STATUS}),
    TABLE("sample", GV_TABLE_SAMPLE, "a sample of the timer or of a counter",
          TS, CPU, THREAD, {"event", GV_COLUMN_EVENT}, {"period", GV_COLUMN_NUMBER}, FUNCTION,
          {"stack_id", GV_COLUMN_STACK_ID}, {"stack", GV_COLUMN_STACK}),
    TABLE("frame", GV_TABLE_FRAME, "a frame of a stack; depth 0 is the innermost",
          {"stack_id", GV_COLUMN_STACK_ID}, {"depth", GV_COLUMN_DEPTH}, FUNCTION,
          {"address", GV_COLUMN_ADDRESS}, {"file", GV_COLUMN_FILE}, {"line", GV_COLUMN_LINE}),
    TABLE("value", GV_TABLE_VALUE, "a sensor's reading, a counter's total or a marked value",
          TS, CPU, THREAD, {"name", GV_COLUMN_NAME}, {"value", GV_COLUMN_VALUE},
          {"unit", GV_COLUMN_UNIT}),
    TABLE("marker", GV_TABLE_MARKER, "a marked instant", TS, THREAD, {"name", GV_COLUMN_NAME}),
    TABLE("gap", GV_TABLE_GAP, "time that was not seen",
          INTERVAL, CPU, {"reason", GV_COLUMN_REASON}, {"detail", GV_COLUMN_NAME}),
};
/* clang-format on */

struct columns {
    GV_VECTOR(struct gv_sql_column) list;
    struct gv_arena *arena;
};

/* SQLite's names are UTF-8, and a board's need not be. */
static const char *as_utf8(struct gv_arena *arena, const char *name)
{
    size_t size = 4 * strlen(name) + 1;
    return gv_text_escape(gv_arena_alloc(arena, size), size, name, SIZE_MAX, GV_TEXT_TERMINAL);
}

static bool has_column(const struct columns *columns, const char *name)
{
    GV_EACH (column, &columns->list)
        if (!strcasecmp(column->name, name))
            return true;
    return false;
}

static void add_column(struct columns *columns, struct gv_sql_column column)
{
    if (has_column(columns, column.name))
        column.name = gv_arena_printf(columns->arena, "%s_%zu", column.name, columns->list.count);
    GV_PUSH(&columns->list, column);
}

/* A field keeps its name, so one that is called `cpu` makes the event's own `common_cpu`. */
static const char *own_name(const struct gv_event_type *type, const char *long_name)
{
    const char *name = strchr(long_name, '_') + 1;
    for (const struct tep_format_field *field = type->format->format.fields; field;
         field = field->next)
        if (!strcasecmp(field->name, name))
            return long_name;
    return name;
}

static void add_tracepoint_columns(struct columns *columns, const struct gv_event_type *type)
{
    const struct gv_sql_column common[] = {{own_name(type, "common_ts"), GV_COLUMN_TS},
                                           {own_name(type, "common_cpu"), GV_COLUMN_CPU},
                                           {"common_pid", GV_COLUMN_PID},
                                           {"common_tid", GV_COLUMN_TID},
                                           {"common_comm", GV_COLUMN_COMM}};
    for (size_t i = 0; i < GV_LENGTH(common); i++)
        add_column(columns, common[i]);
    for (const struct tep_format_field *field = type->format->format.fields; field;
         field = field->next)
        if (!type->message->probe || strcmp(field->name, GV_UNREAD_FIELD) != 0)
            add_column(columns, (struct gv_sql_column){as_utf8(columns->arena, field->name),
                                                       GV_COLUMN_FIELD, field});
    if (!gv_event_type_has_stacks(type))
        return;
    add_column(columns, (struct gv_sql_column){"common_stack_id", GV_COLUMN_STACK_ID});
    add_column(columns, (struct gv_sql_column){"common_stack", GV_COLUMN_STACK});
}

static bool has_table(const struct gv_sql_tables *tables, const char *name)
{
    GV_EACH (table, &tables->list)
        if (!strcasecmp(table->name, name))
            return true;
    return !strncasecmp(name, "sqlite_", strlen("sqlite_"));
}

/* Its short name; or if that is taken, SYSTEM_NAME. */
static const char *name_table(struct gv_sql_tables *tables, const struct gv_event_type *type)
{
    const char *full = as_utf8(&tables->arena, type->name), *colon = strchr(full, ':');
    const char *name = colon ? colon + 1 : full;
    if (colon && has_table(tables, name))
        name = gv_arena_printf(&tables->arena, "%.*s_%s", (int)(colon - full), full, name);
    return has_table(tables, name) ? gv_arena_printf(&tables->arena, "t%u_%s", type->index, name)
                                   : name;
}

void gv_sql_tables_init(struct gv_sql_tables *tables, const struct gv_model *model)
{
    for (size_t i = 0; i < GV_LENGTH(fixed); i++)
        GV_PUSH(&tables->list, fixed[i]);
    GV_EACH (type, &model->types) {
        if (!type->format || gv_model_type(model, type->name) != type)
            continue;
        struct columns columns = {.arena = &tables->arena};
        add_tracepoint_columns(&columns, type);
        const struct gv_sql_table table = {
            .name = name_table(tables, type),
            .summary = gv_arena_printf(&tables->arena, "a hit of %s", type->name),
            .kind = GV_TABLE_TRACEPOINT,
            .columns = gv_arena_copy(&tables->arena, columns.list.items,
                                     columns.list.count * sizeof(struct gv_sql_column)),
            .column_count = columns.list.count,
            .type = type};
        GV_PUSH(&tables->list, table);
        GV_RELEASE(&columns.list);
    }
}

void gv_sql_tables_clear(struct gv_sql_tables *tables)
{
    GV_RELEASE(&tables->list);
    gv_arena_clear(&tables->arena);
}

static bool is_sampled(const struct gv_event_type *type)
{
    return !type->format && !type->counters && type->role != GV_ROLE_SWITCH_RECORD &&
           gv_event_type_has_addresses(type);
}

bool gv_sql_table_takes(const struct gv_sql_table *table, const struct gv_model *model,
                        const struct gv_event_type *type)
{
    bool is_switch = type->role == GV_ROLE_SWITCH || type->role == GV_ROLE_SWITCH_RECORD;
    switch (table->kind) {
    case GV_TABLE_SLICE:
        return is_switch;
    case GV_TABLE_STATE:
    case GV_TABLE_WAKEUP:
        return is_switch || type->role == GV_ROLE_WAKEUP;
    case GV_TABLE_SPAN:
        return gv_type_is_marker(type) || gv_span_rules_use(model->span_rules, type->index);
    case GV_TABLE_SAMPLE:
        return is_sampled(type);
    case GV_TABLE_FRAME:
        return is_sampled(type) || gv_event_type_has_stacks(type);
    case GV_TABLE_VALUE:
        return gv_type_is_marker(type) || gv_type_sensor(type) || type->counters;
    case GV_TABLE_MARKER:
        return gv_type_is_marker(type);
    case GV_TABLE_TRACEPOINT:
        return type->format && !strcmp(type->name, table->type->name);
    default:
        return false;
    }
}

void gv_sql_quote(const char *name, struct gv_buffer *out)
{
    char *quoted = sqlite3_mprintf("\"%w\"", name);
    gv_buffer_printf(out, "%s", (const char *)gv_must_exist(quoted));
    sqlite3_free(quoted);
}

void gv_sql_table_declare(const struct gv_sql_table *table, struct gv_buffer *out)
{
    for (size_t i = 0; i < table->column_count; i++) {
        gv_buffer_printf(out, i ? ", " : "(");
        gv_sql_quote(table->columns[i].name, out);
        gv_buffer_printf(out, " %s", gv_column_type(&table->columns[i]));
    }
    gv_buffer_printf(out, ")");
}
