#include "tools/model/types.h"

#include <fnmatch.h>
#include <stdio.h>
#include <strings.h>

#include "protocol/generic_events.h"

#include "tools/model/print_format.h"

/* Once the arena is this large, further types have their fields listed. */
#define MAX_PRINT_MEMORY (64 * GV_MIB)

static bool find_offset(struct tep_event *format, const char *name, int least_size,
                        uint32_t *offset)
{
    const struct tep_format_field *field = tep_find_any_field(format, name);
    if (!field || field->size < least_size || field->flags & TEP_FIELD_IS_DYNAMIC)
        return false;
    *offset = (uint32_t)field->offset;
    return true;
}

static bool measure(struct gv_event_type *type, const struct tep_format_field *field)
{
    for (; field; field = field->next) {
        if (field->offset < 0 || field->size < 0 ||
            (int64_t)field->offset + field->size > GV_MAX_PART_SIZE)
            return false;
        type->least_size = GV_MAX(type->least_size, (size_t)field->offset + (size_t)field->size);
    }
    return true;
}

static int init_tracepoint(struct gv_event_type *type, struct tep_handle *formats,
                           struct gv_arena *arena, struct gv_error *error)
{
    struct tep_event *format = gv_formats_add(formats, type->name, type->message->format, error);
    if (!format)
        return -1;
    if (!measure(type, format->format.common_fields) || !measure(type, format->format.fields))
        return gv_fail(error, "the format of %s has a field outside any record", type->name);
    type->format = format;
    if (arena->size < MAX_PRINT_MEMORY)
        type->print = gv_print_format_parse(type->message->format, format, arena);
    uint32_t running;
    if (find_offset(format, "common_pid", 4, &running))
        type->running_offset = (int)running;
    if (strcmp(type->name, "sched:sched_switch") != 0)
        return 0;
    if (!find_offset(format, "prev_pid", 4, &type->sched.prev_tid) ||
        !find_offset(format, "prev_comm", GV_COMM_SIZE, &type->sched.prev_comm) ||
        !find_offset(format, "prev_state", 4, &type->sched.prev_state) ||
        !find_offset(format, "next_pid", 4, &type->sched.next_tid) ||
        !find_offset(format, "next_comm", GV_COMM_SIZE, &type->sched.next_comm))
        return gv_fail(error, "the format of %s lacks a task's id, name or state", type->name);
    /* Some of the switches do not tell who ran. */
    if (!*type->message->filter && type->message->period <= 1)
        type->role = GV_ROLE_SWITCH;
    type->sched.encoding = gv_state_encoding_of(type->message);
    type->sched.states = gv_state_bits_of(type->message->format);
    return 0;
}

int gv_event_type_init(struct gv_event_type *type, uint32_t index, const Gv__EventType *message,
                       struct tep_handle *formats, struct gv_arena *arena, struct gv_error *error)
{
    *type = (struct gv_event_type){index, message->name, message, .running_offset = -1,
                                   .sched.encoding = GV__STATE_ENCODING__STATE_FLAGS};
    if (message->kind == GV__EVENT_TYPE__KIND__TRACEPOINT)
        return init_tracepoint(type, formats, arena, error);
    if (message->kind == GV__EVENT_TYPE__KIND__TIMER)
        type->role = GV_ROLE_TIMER;
    if (message->kind == GV__EVENT_TYPE__KIND__CONTEXT_SWITCH)
        type->role = GV_ROLE_SWITCH_RECORD;
    if (message->kind == GV__EVENT_TYPE__KIND__COUNTERS)
        type->role = GV_ROLE_COUNTERS;
    return 0;
}

static bool is_whole(const struct gv_event_type *type, struct gv_bytes raw)
{
    for (const struct tep_format_field *field = type->format->format.fields; field;
         field = field->next)
        if (!gv_field_bytes(field, raw).data)
            return false;
    return raw.size >= GV_MAX(type->least_size, 2) && gv_load_u16(raw.data) == type->format->id;
}

void gv_event_type_print(const struct gv_event_type *type, struct gv_bytes raw,
                         struct gv_buffer *out)
{
    gv_buffer_printf(out, "%s", "");
    if (is_whole(type, raw))
        gv_print_format_apply(type->print, type->format, raw, out);
    else
        gv_buffer_printf(out, "[a malformed record of %zu bytes]", raw.size);
}

bool gv_event_type_matches(const struct gv_event_type *type, const char *pattern)
{
    const char *colon = type->format ? strchr(type->name, ':') : NULL;
    char bare[256];
    snprintf(bare, sizeof(bare), "%.*s", (int)strcspn(pattern, "/"), pattern);
    return !strcasecmp(type->name, pattern) || !fnmatch(bare, type->name, FNM_CASEFOLD) ||
           (colon && !fnmatch(bare, colon + 1, FNM_CASEFOLD)) || gv_are_aliases(type->name, bare);
}
