/* gavial top for a tracepoint: how often it was hit, by thread, by process or by a field. */
#pragma once

#include "tools/views/sql_run.h"

/* All zeroes until it begins. */
struct gv_hits {
    const struct gv_event_type *type;
    struct gv_sql_run sql;
    json_t *columns;  /* the names of what it goes by, and then "hits" */
    json_t *rows;     /* lists of cells, the most hits first */
    size_t row_count; /* with those past the limit */
    uint64_t total;
};

void gv_hits_clear(struct gv_hits *hits);

/* The tracepoint of a capture that a full or a short name means, or NULL. */
const struct gv_event_type *gv_find_tracepoint(const struct gv_model *model, const char *name);

/* Parts of a view's functions. `by` is "thread", "process", or columns of the tracepoint's table
 * with commas between them. */
int gv_hits_begin(struct gv_hits *hits, struct gv_run *run, const struct gv_event_type *type,
                  const char *by, struct gv_error *error);
int gv_hits_finish(struct gv_hits *hits, struct gv_run *run, size_t limit, struct gv_error *error);
void gv_hits_write_json(const struct gv_hits *hits, struct gv_json_writer *out);
void gv_hits_print(const struct gv_hits *hits);
