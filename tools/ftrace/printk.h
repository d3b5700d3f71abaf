/* The tables of a trace.dat that give text to numbers, and the text of a trace_printk. */
#pragma once

#include "tools/ftrace/trace.h"

struct gv_dat_line {
    uint64_t key;
    const char *text;
};

enum gv_dat_table_kind {
    GV_DAT_KALLSYMS,       /* "ffff800008010000 T name\t[module]" */
    GV_DAT_PRINTK_FORMATS, /* "0xffff800008010000 : \"text\\n\"" */
    GV_DAT_CMDLINES,       /* "1234 name" */
};

/* Set `kind` and `source`, which is parsed when it is first needed. */
struct gv_dat_table {
    enum gv_dat_table_kind kind;
    struct gv_bytes source;
    char *texts;
    GV_VECTOR(struct gv_dat_line) lines; /* by key */
};

void gv_dat_table_clear(struct gv_dat_table *table);
/* The text for `key`, or NULL. Of kallsyms, it is the last symbol at or below that address. */
const char *gv_dat_table_find(struct gv_dat_table *table, uint64_t key);
/* Appends the name of a function, or else its address. */
void gv_dat_print_symbol(struct gv_dat_table *kallsyms, uint64_t address, struct gv_buffer *out);

/* Appends the text of a bprint `event`, whose `arguments` the kernel packed for `format`. */
void gv_dat_print_packed(const char *format, struct gv_bytes arguments, struct tep_event *event,
                         struct gv_dat_table *kallsyms, struct gv_buffer *out);
