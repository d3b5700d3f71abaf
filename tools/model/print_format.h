/*
 * Prints a raw record as the kernel would. libtraceevent can too, but a record or a format from a
 * board can make it divide by zero, or read outside the record.
 */
#pragma once

#include "common/buffer.h"
#include "tools/model/expression.h"

/* The print format of a format file, whose fields `event` has. NULL if it cannot be followed. */
const struct gv_expression *gv_print_format_parse(const char *format, struct tep_event *event,
                                                  struct gv_arena *arena);

/* With no `print`, it lists the fields. A value that only the kernel could know is a "?". */
void gv_print_format_apply(const struct gv_expression *print, struct tep_event *event,
                           struct gv_bytes raw, struct gv_buffer *out);
