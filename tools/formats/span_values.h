/* The arguments and the result of a span, named and typed where there is DWARF. */
#pragma once

#include "common/buffer.h"
#include "tools/engine/intervals.h"
#include "tools/formats/json.h"
#include "tools/model/naming.h"
#include "tools/symbols/calls.h"

/* Set `naming`, which may be NULL, and leave the rest zeroes. */
struct gv_span_values {
    struct gv_naming *naming;
    struct gv_map signatures; /* by the type of a function's entry */
};

void gv_span_values_clear(struct gv_span_values *values);

/* Returns an object with `args`, `result` and `error`. */
json_t *gv_json_span_values(struct gv_span_values *values, const struct gv_span *span);
/* Appends those as in "(fd=3, size=4096) = -28 ENOSPC". The text is not escaped. */
void gv_span_values_print(struct gv_span_values *values, const struct gv_span *span,
                          struct gv_buffer *out);
/* Appends the declaration of the function whose entry this is, if DWARF has it. */
void gv_span_declaration_print(struct gv_span_values *values, const struct gv_event_type *entry,
                               struct gv_buffer *out);
