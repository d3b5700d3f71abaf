/* A table of text on standard output. Cells are escaped, so they may hold a board's text. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "common/vector.h"

struct gv_table_column {
    const char *title; /* NULL ends a list of columns */
    bool left;         /* text, not a number; the widest such is cut to fit a terminal */
};

/* Set `columns`, and leave the rest zeroes. */
struct gv_table {
    const struct gv_table_column *columns;
    GV_VECTOR(const char *) cells;
    struct gv_arena arena;
    bool failed;
};

void gv_table_clear(struct gv_table *table);
/* Adds the next cell, row by row. */
void gv_table_cell(struct gv_table *table, const char *format, ...) GV_PRINTF(2, 3);
void gv_table_count(struct gv_table *table, uint64_t count);
void gv_table_time(struct gv_table *table, uint64_t ns);
void gv_table_share(struct gv_table *table, uint64_t part, uint64_t whole);
int gv_table_print(const struct gv_table *table, struct gv_error *error);

/* Prints a line that may hold a board's text. */
void gv_print_line(const char *format, ...) GV_PRINTF(1, 2);
/* Prints a blank line and a heading. */
void gv_print_heading(const char *heading);

/* The columns of the terminal on `fd`, or 0 if it is none. */
size_t gv_terminal_width(int fd);
