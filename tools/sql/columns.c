/* The cells of a row. */
#include <inttypes.h>
#include <math.h>

#include "common/text.h"
#include "tools/analysis/ledger.h"
#include "tools/analysis/profile.h"
#include "tools/model/signals.h"
#include "tools/sql/tables.h"

static const struct gv_cell null = {SQLITE_NULL};

static bool is_array(const struct tep_format_field *field)
{
    return field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC) || field->size > 8;
}

const char *gv_column_type(const struct gv_sql_column *column)
{
    switch (column->kind) {
    case GV_COLUMN_COMM:
    case GV_COLUMN_STATE:
    case GV_COLUMN_WAKER_COMM:
    case GV_COLUMN_FUNCTION:
    case GV_COLUMN_MODULE:
    case GV_COLUMN_STACK:
    case GV_COLUMN_FILE:
    case GV_COLUMN_CONTEXT:
    case GV_COLUMN_STATUS:
    case GV_COLUMN_NAME:
    case GV_COLUMN_UNIT:
    case GV_COLUMN_EVENT:
    case GV_COLUMN_REASON:
        return "TEXT";
    case GV_COLUMN_VALUE:
        return "REAL";
    default:
        return column->field && (gv_field_is_text(column->field) || is_array(column->field))
                   ? "TEXT"
                   : "INTEGER";
    }
}

void gv_cell_reader_clear(struct gv_cell_reader *reader)
{
    gv_buffer_clear(&reader->text);
    gv_buffer_clear(&reader->escaped);
}

static struct gv_cell integer(int64_t value)
{
    return (struct gv_cell){SQLITE_INTEGER, .integer = value};
}

static struct gv_cell known(bool is_known, uint64_t value)
{
    return is_known ? integer((int64_t)value) : null;
}

/* Up to a NUL or `most` bytes. Those that are not UTF-8 become \xNN, as in JSON. */
static struct gv_cell bytes(struct gv_cell_reader *reader, const void *data, size_t most)
{
    const char *start = most ? data : "";
    size_t size = 0;
    unsigned bits = 0;
    for (; size < most && start[size]; size++)
        bits |= (uint8_t)start[size];
    if (bits & 0x80) {
        gv_buffer_reserve(&reader->escaped, 4 * size + 1);
        start =
            gv_text_escape((char *)reader->escaped.data, 4 * size + 1, start, size, GV_TEXT_UTF8);
        size = strlen(start);
    }
    return (struct gv_cell){SQLITE_TEXT, (int)size, .text = start};
}

static struct gv_cell text(struct gv_cell_reader *reader, const char *string)
{
    return string && *string ? bytes(reader, string, SIZE_MAX) : null;
}

static struct gv_cell gathered(struct gv_cell_reader *reader)
{
    return bytes(reader, reader->text.data, reader->text.size);
}

static struct gv_cell pid_of(const struct gv_task *task)
{
    return task && task->process ? integer(task->process->pid) : known(gv_task_is_idle(task), 0);
}

static struct gv_cell tid_of(const struct gv_task *task)
{
    return task ? integer(task->tid) : null;
}

/* The bits of a probe's last field say which of the others could not be read. */
static bool is_unread(const struct gv_event_type *type, const struct tep_format_field *wanted,
                      struct gv_bytes raw)
{
    unsigned place = 0, wanted_place = 64;
    uint64_t unread = 0;
    for (const struct tep_format_field *field = type->format->format.fields; field;
         field = field->next, place++) {
        struct gv_bytes value = gv_field_bytes(field, raw);
        if (field->offset == wanted->offset)
            wanted_place = place;
        if (value.data && !strcmp(field->name, GV_UNREAD_FIELD))
            unread = gv_field_number(value, false);
    }
    return wanted_place < 64 && unread >> wanted_place & 1;
}

static struct gv_cell read_field(struct gv_cell_reader *reader,
                                 const struct tep_format_field *field,
                                 const struct gv_row_extra *extra)
{
    const struct gv_bytes raw = {(const uint8_t *)(extra + 1), extra->size};
    struct gv_bytes value = gv_field_bytes(field, raw);
    bool is_signed = field->flags & TEP_FIELD_IS_SIGNED && !(field->flags & TEP_FIELD_IS_POINTER);
    if (!value.data || (extra->type->message->probe && is_unread(extra->type, field, raw)))
        return null;
    if (field->flags & TEP_FIELD_IS_STRING && gv_field_is_text(field))
        return bytes(reader, value.data, value.size);
    if (!is_array(field))
        return integer((int64_t)gv_field_number(value, is_signed));
    size_t step = field->elementsize >= 1 && field->elementsize <= 8 ? field->elementsize : 1;
    reader->text.size = 0;
    gv_buffer_printf(&reader->text, "[");
    for (size_t at = 0; at + step <= value.size; at += step)
        gv_buffer_printf(
            &reader->text, "%s%" PRId64, at ? "," : "",
            (int64_t)gv_field_number((struct gv_bytes){value.data + at, step}, is_signed));
    gv_buffer_printf(&reader->text, "]");
    return gathered(reader);
}

static struct gv_cell fold(struct gv_cell_reader *reader, const struct gv_stack *stack)
{
    reader->text.size = 0;
    gv_buffer_printf(&reader->text, "%s", stack->cut ? GV_CUT_FRAME ";" : "");
    for (size_t i = stack->depth; i-- > 0;)
        gv_buffer_printf(&reader->text, "%s%s", stack->frames[i].location->function->name,
                         i ? ";" : "");
    return gathered(reader);
}

static struct gv_cell read_frame(struct gv_cell_reader *reader, enum gv_column_kind kind,
                                 const struct gv_stack *stack, size_t depth)
{
    struct gv_location *location = stack->frames[depth].location;
    switch (kind) {
    case GV_COLUMN_FUNCTION:
        return text(reader, location->function->name);
    case GV_COLUMN_MODULE:
        return text(reader, location->module->name);
    case GV_COLUMN_STACK:
        return fold(reader, stack);
    case GV_COLUMN_STACK_ID:
        return integer(stack->id);
    case GV_COLUMN_ADDRESS:
        return integer((int64_t)stack->frames[depth].address);
    default:
        gv_symbols_sources(reader->naming->symbols, location);
        if (!location->source_count)
            return null;
        const struct gv_source_line *line = &location->sources[location->source_count - 1];
        return kind == GV_COLUMN_FILE ? text(reader, line->file) : known(line->line, line->line);
    }
}

static struct gv_cell read_extra(struct gv_cell_reader *reader, const struct gv_sql_column *column,
                                 const struct gv_row_extra *extra)
{
    switch (column->kind) {
    case GV_COLUMN_DEPTH:
        return integer(extra->depth);
    case GV_COLUMN_WAKER_CPU:
        return known(extra->number != GV_NO_CPU, (uint64_t)extra->number);
    case GV_COLUMN_CONTEXT:
        return text(reader, gv_context_name((enum gv_context)extra->context));
    case GV_COLUMN_NAME:
        return bytes(reader, extra + 1, extra->size);
    case GV_COLUMN_UNIT:
        return gv_type_sensor(extra->type) ? text(reader, gv_type_sensor(extra->type)->unit) : null;
    case GV_COLUMN_VALUE:
        return isnan(extra->value) ? null : (struct gv_cell){SQLITE_FLOAT, .real = extra->value};
    case GV_COLUMN_NUMBER:
        return known(extra->number, (uint64_t)extra->number);
    case GV_COLUMN_EVENT:
        return text(reader, extra->type->name);
    default:
        return read_field(reader, column->field, extra);
    }
}

struct gv_cell gv_cell_read(struct gv_cell_reader *reader, const struct gv_sql_column *column,
                            const struct gv_row *row)
{
    static const char *const states[GV_THREAD_STATES] = {"unknown", "running", "runnable",
                                                         "sleeping", "uninterruptible"};
    static const char *const statuses[] = {"finished", "unfinished", "unsure", "no_end",
                                           "no_begin"};
    const struct gv_row_extra *extra = (const struct gv_row_extra *)(row + 1);
    const struct gv_task *task = row->task;
    switch (column->kind) {
    case GV_COLUMN_TS:
        return integer((int64_t)row->ts);
    case GV_COLUMN_DUR:
        return integer((int64_t)row->dur);
    case GV_COLUMN_TS_END:
        return integer((int64_t)(row->ts + row->dur));
    case GV_COLUMN_CPU:
        return known(row->cpu != GV_NO_CPU, row->cpu);
    case GV_COLUMN_PID:
        return pid_of(task);
    case GV_COLUMN_TID:
        return tid_of(task);
    case GV_COLUMN_UTID:
        return task ? integer(task->index) : null;
    case GV_COLUMN_COMM:
        return text(reader, gv_task_comm(task, UINT64_MAX));
    case GV_COLUMN_STATE:
        return text(reader, states[row->state]);
    case GV_COLUMN_STATUS:
        return text(reader, statuses[row->state]);
    case GV_COLUMN_WAKER_PID:
        return pid_of(row->waker);
    case GV_COLUMN_WAKER_TID:
        return tid_of(row->waker);
    case GV_COLUMN_WAKER_COMM:
        return text(reader, gv_task_comm(row->waker, UINT64_MAX));
    case GV_COLUMN_BIRTH:
        return known(row->ts, row->ts);
    case GV_COLUMN_EXIT:
        return known(task->exit, task->exit);
    case GV_COLUMN_KERNEL:
        return integer(task->kernel);
    case GV_COLUMN_PROCESS_ID:
        return integer(row->process->pid);
    case GV_COLUMN_PARENT:
        return gv_process_parent(row->process) ? integer(gv_process_parent(row->process)->pid)
                                               : null;
    case GV_COLUMN_REASON:
        reader->text.size = 0;
        gv_buffer_printf(&reader->text, "%s", gv_gap_reason(row->gap).text);
        return gathered(reader);
    default:
        if (!gv_column_needs_stack(column))
            return read_extra(reader, column, extra);
        return row->stack ? read_frame(reader, column->kind, row->stack, extra->depth) : null;
    }
}

void gv_cell_bind(struct gv_cell cell, sqlite3_stmt *statement, int place)
{
    if (cell.type == SQLITE_INTEGER)
        sqlite3_bind_int64(statement, place, cell.integer);
    else if (cell.type == SQLITE_FLOAT)
        sqlite3_bind_double(statement, place, cell.real);
    else if (cell.type == SQLITE_TEXT)
        sqlite3_bind_text(statement, place, cell.text, cell.size, SQLITE_TRANSIENT);
    else
        sqlite3_bind_null(statement, place);
}
