/*
 * A table of text on standard output. Cells are escaped, so they may hold a board's text. A table
 * keeps no cell: it is filled twice, first to measure its columns and then to print them.
 */
#pragma once

#include "common/macros.h"

enum {
    GV_TABLE_MOST_COLUMNS = 64,
};

struct gv_table_column {
    const char *title; /* NULL ends a list of columns */
    bool left;         /* text, not a number; the widest such is cut to fit a terminal */
};

struct gv_table {
    const struct gv_table_column *columns;
    unsigned pass;
    size_t count; /* of columns */
    size_t widths[GV_TABLE_MOST_COLUMNS];
    size_t column; /* of the next cell */
    size_t owed;   /* spaces before it, which a row does not end in */
};

/* Declares `table`. The statement that follows runs twice, and must add the same cells each time.
 */
#define GV_TABLE(table, its_columns) \
    for (struct gv_table table = {.columns = (its_columns)}; gv_table_next_pass(&(table));)
bool gv_table_next_pass(struct gv_table *table);

/* Adds the next cell, row by row. */
void gv_table_cell(struct gv_table *table, const char *format, ...) GV_PRINTF(2, 3);
void gv_table_count(struct gv_table *table, uint64_t count);
void gv_table_time(struct gv_table *table, uint64_t ns);
void gv_table_share(struct gv_table *table, uint64_t part, uint64_t whole);
/* The line under a table that shows only `limit` of its `count` rows. */
void gv_print_rest(size_t count, size_t limit);

/* Prints a line that may hold a board's text. */
void gv_print_line(const char *format, ...) GV_PRINTF(1, 2);
/* Prints a blank line and a heading. */
void gv_print_heading(const char *heading);

/* The columns of the terminal on `fd`, or 0 if it is none. */
size_t gv_terminal_width(int fd);
