/* The kinds of event in a capture, and how to read their fields. */
#pragma once

#include "common/buffer.h"
#include "common/cursor.h"
#include "protocol/sample.h"
#include "protocol/task_state.h"
#include "protocol/tracepoint.h"

enum gv_role {
    GV_ROLE_OTHER,
    GV_ROLE_SWITCH,        /* sched:sched_switch */
    GV_ROLE_SWITCH_RECORD, /* perf's own */
    GV_ROLE_TIMER,
};

struct gv_event_type {
    uint32_t index;
    const char *name;
    const Gv__EventType *message;
    enum gv_role role;
    bool drives_sampling;              /* the timer, or the event that stands in for it */
    struct tep_event *format;          /* of a tracepoint, or NULL */
    const struct gv_expression *print; /* how its records are printed, or NULL */
    const Gv__Attrs *counters;         /* of a reading of counters: what describes them; or NULL */
    size_t least_size;                 /* of a raw record that has all fields */
    int running_offset;                /* of common_pid, or -1 */

    /* For sched_switch: offsets, and which bits of the state this kernel gives to what. */
    struct {
        uint32_t prev_tid, prev_comm, prev_state, next_tid, next_comm;
        struct gv_state_bits states;
        Gv__StateEncoding encoding; /* as recorded; events come corrected, see prev_state.h */
    } sched;
};

int gv_event_type_init(struct gv_event_type *type, uint32_t index, const Gv__EventType *message,
                       struct tep_handle *formats, struct gv_arena *arena, struct gv_error *error);

static inline enum gv_task_state gv_event_type_state(const struct gv_event_type *type,
                                                     uint32_t bits)
{
    return gv_task_state_of(&type->sched.states, bits);
}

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

/* Appends a raw record as its tracepoint prints it. The text is the board's, and not escaped. */
void gv_event_type_print(const struct gv_event_type *type, struct gv_bytes raw,
                         struct gv_buffer *out);
