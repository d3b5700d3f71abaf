/*
 * The tables that SQL sees, which docs/sql.md lists. A row points into the model, and its cells are
 * worked out only when they are read. So a row of a stream has the names that came after it.
 */
#pragma once

#include <sqlite3.h>

#include "tools/engine/query.h"
#include "tools/model/naming.h"

enum gv_table_kind {
    GV_TABLE_PROCESS,
    GV_TABLE_THREAD,
    GV_TABLE_GAP, /* up to here, the model has the rows */
    GV_TABLE_SLICE,
    GV_TABLE_STATE,
    GV_TABLE_WAKEUP,
    GV_TABLE_SPAN,
    GV_TABLE_SAMPLE,
    GV_TABLE_FRAME,
    GV_TABLE_VALUE,
    GV_TABLE_MARKER,
    GV_TABLE_TRACEPOINT,
};

enum gv_column_kind {
    /* These have few different values, so rows can be grouped by them without sorting. */
    GV_COLUMN_CPU,
    GV_COLUMN_PID,
    GV_COLUMN_TID,
    GV_COLUMN_UTID,
    GV_COLUMN_COMM,
    GV_COLUMN_STATE,
    GV_COLUMN_WAKER_TID,
    GV_COLUMN_WAKER_COMM,
    GV_COLUMN_FUNCTION,
    GV_COLUMN_MODULE,
    GV_LAST_GROUPING_COLUMN = GV_COLUMN_MODULE,

    GV_COLUMN_STACK,
    GV_COLUMN_STACK_ID,
    GV_COLUMN_ADDRESS,
    GV_COLUMN_FILE,
    GV_COLUMN_LINE,
    GV_COLUMN_DEPTH,
    GV_COLUMN_TS,
    GV_COLUMN_DUR,
    GV_COLUMN_TS_END,
    GV_COLUMN_BIRTH,
    GV_COLUMN_EXIT,
    GV_COLUMN_KERNEL,
    GV_COLUMN_PROCESS_ID,
    GV_COLUMN_PARENT,
    GV_COLUMN_WAKER_PID,
    GV_COLUMN_WAKER_CPU,
    GV_COLUMN_CONTEXT,
    GV_COLUMN_STATUS,
    GV_COLUMN_NAME,
    GV_COLUMN_UNIT,
    GV_COLUMN_VALUE,
    GV_COLUMN_NUMBER,
    GV_COLUMN_EVENT,
    GV_COLUMN_REASON,
    GV_COLUMN_FIELD,
};

struct gv_sql_column {
    const char *name;
    enum gv_column_kind kind;
    const struct tep_format_field *field; /* of GV_COLUMN_FIELD */
};

struct gv_sql_table {
    const char *name;
    const char *summary;
    enum gv_table_kind kind;
    const struct gv_sql_column *columns;
    size_t column_count;
    const struct gv_event_type *type; /* of a tracepoint */
};

/* All zeroes is empty. */
struct gv_sql_tables {
    GV_VECTOR(struct gv_sql_table) list;
    struct gv_arena arena;
};

/* The model must have its opening, and outlive the tables. */
void gv_sql_tables_init(struct gv_sql_tables *tables, const struct gv_model *model);
void gv_sql_tables_clear(struct gv_sql_tables *tables);
/* Whether events of a type go into a table's rows. */
bool gv_sql_table_takes(const struct gv_sql_table *table, const struct gv_model *model,
                        const struct gv_event_type *type);
/* Appends "(NAME TYPE, ...)". */
void gv_sql_table_declare(const struct gv_sql_table *table, struct gv_buffer *out);
/* Appends a name in double quotes. */
void gv_sql_quote(const char *name, struct gv_buffer *out);

enum gv_row_status {
    GV_ROW_FINISHED,
    GV_ROW_UNFINISHED,
    GV_ROW_UNSURE,
    GV_ROW_NO_END,
    GV_ROW_NO_BEGIN,
};

/* In a buffer, each row is followed by its gv_row_extra and bytes if it has them. Neither has
 * padding, so a row can be hashed. */
struct gv_row {
    uint64_t ts;
    uint64_t dur;
    const struct gv_task *task; /* or NULL */
    union {
        const struct gv_stack *stack; /* or NULL */
        const struct gv_task *waker;  /* or NULL */
        const struct gv_process *process;
        const struct gv_gap *gap;
    };
    uint32_t cpu;         /* or GV_NO_CPU */
    uint32_t length : 24; /* with all that follows; a multiple of 8 */
    uint32_t state : 8;   /* a gv_thread_state or a gv_row_status */
};

struct gv_row_extra {
    const struct gv_event_type *type;
    double value;
    int64_t number; /* a sample's period, or the CPU of a waker */
    uint32_t depth; /* of a frame or a span */
    uint32_t context;
    uint64_t size; /* of the bytes, which are a name or a tracepoint's record */
};

struct gv_cell {
    int type; /* SQLITE_NULL, _INTEGER, _FLOAT or _TEXT */
    int size; /* of `text`, which is valid UTF-8 and need not end in a NUL */
    union {
        int64_t integer;
        double real;
        const char *text;
    };
};

/* Set `naming`, and leave the rest zeroes. */
struct gv_cell_reader {
    struct gv_naming *naming;
    struct gv_buffer text, escaped;
};

void gv_cell_reader_clear(struct gv_cell_reader *reader);
/* A cell's text lasts as the row does, and only until the next call. */
struct gv_cell gv_cell_read(struct gv_cell_reader *reader, const struct gv_sql_column *column,
                            const struct gv_row *row);
/* Gives a statement a copy of the cell. `place` counts from 1. */
void gv_cell_bind(struct gv_cell cell, sqlite3_stmt *statement, int place);

/* "INTEGER", "REAL" or "TEXT". */
const char *gv_column_type(const struct gv_sql_column *column);

static inline bool gv_column_needs_stack(const struct gv_sql_column *column)
{
    return column->kind >= GV_COLUMN_FUNCTION && column->kind <= GV_COLUMN_LINE;
}
