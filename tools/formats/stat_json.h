/* Counters, and a board's list of events, as JSON. */
#pragma once

#include "protocol/control.pb-c.h"
#include "tools/analysis/stat.h"
#include "tools/formats/json_writer.h"

/* `from`, `to` and `counters`; `cpus` if asked for; `threads` if they were counted, sorted. */
void gv_write_stat(struct gv_json_writer *out, struct gv_stat *stat, enum gv_stat_span span,
                   bool per_cpu);
/* A reading's totals by their counters' names, each null if it was not read. */
json_t *gv_json_reading(const Gv__Attrs *attrs, const struct gv_sample *sample);

json_t *gv_json_catalog(const Gv__Catalog *catalog);
