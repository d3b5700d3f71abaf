/* What a tracepoint's format file says about its raw records. */
#pragma once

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
