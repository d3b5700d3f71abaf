/* What a tracepoint's format file says about its raw records. */
#pragma once

#include <string.h>
#include <traceevent/event-parse.h>

#include "common/arena.h"
#include "common/error.h"
#include "protocol/capture.pb-c.h"

GV_DEFINE_AUTO(struct tep_handle, tep_free)

/* An empty set of formats, for a little-endian kernel; NULL when out of memory. */
struct tep_handle *gv_formats_new(uint32_t kernel_word_size);

/* Adds the format of `name` ("sched:sched_switch"). Returns its event, or NULL. */
struct tep_event *gv_formats_add(struct tep_handle *formats, const char *name, const char *format,
                                 struct gv_error *error);

/* Sets `*layout` if the codec can intern the event's records; else to NULL. */
int gv_tracepoint_layout(struct tep_event *event, struct gv_arena *arena, Gv__Layout **layout,
                         struct gv_error *error);

/* A field's bytes in a raw record, following a dynamic one to its data. NULL `data` if outside. */
struct gv_bytes gv_field_bytes(const struct tep_format_field *field, struct gv_bytes raw);
/* libtraceevent takes every array of bytes for a string, a MAC address too. */
static inline bool gv_field_is_text(const struct tep_format_field *field)
{
    return field->flags & TEP_FIELD_IS_STRING && strstr(field->type, "char") &&
           !strstr(field->type, "unsigned");
}

/* A number of 1, 2, 4 or 8 bytes; a signed one is extended. */
uint64_t gv_field_number(struct gv_bytes bytes, bool is_signed);
