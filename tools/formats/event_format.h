/* One event, for people and for programs. */
#pragma once

#include "tools/formats/json.h"
#include "tools/model/event.h"

/* Appends its fields as text. That is the board's text, and not escaped. */
void gv_event_print_fields(const struct gv_event *event, struct gv_buffer *out);

json_t *gv_json_event(const struct gv_event *event);
/* An object of a tracepoint's fields, but for those that all have. */
json_t *gv_json_own_fields(const struct gv_event_type *type, struct gv_bytes raw);
