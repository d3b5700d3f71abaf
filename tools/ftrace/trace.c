#include "tools/ftrace/trace.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/memory.h"
#include "protocol/sample.h"

void gv_ftrace_init(struct gv_ftrace *trace)
{
    *trace =
        (struct gv_ftrace){.input.fd = -1, .summary = GV__SUMMARY__INIT, .attrs = GV__ATTRS__INIT};
    trace->attrs.kernel_word_size = 8;
}

void gv_ftrace_clear(struct gv_ftrace *trace)
{
    gv_close(&trace->input.fd);
    GV_RELEASE(&trace->types);
    if (trace->formats)
        tep_free(GV_TAKE(trace->formats));
    gv_arena_clear(&trace->arena);
}

static Gv__EventType *add_type(struct gv_ftrace *trace, const char *name, struct gv_ftrace_type own)
{
    Gv__EventType *type =
        GV_MESSAGE_ADD(&trace->attrs, events, &gv__event_type__descriptor, &trace->arena);
    gv_message_set_text(&type->name, name, &trace->arena);
    type->period = 1;
    GV_PUSH(&trace->types, own);
    return type;
}

int gv_ftrace_add_tracepoint(struct gv_ftrace *trace, const char *name, const char *format,
                             const char *instance, struct gv_error *error)
{
    if (trace->types.count >= GV_FTRACE_MAX_TYPES) {
        gv_fail(error, "it has more than %d kinds of event", GV_FTRACE_MAX_TYPES);
        return gv_cure(error, "record fewer");
    }
    if (!trace->formats)
        trace->formats = gv_must_exist(gv_formats_new(trace->attrs.kernel_word_size));
    struct tep_event *event = gv_formats_add(trace->formats, name, format, error);
    if (!event)
        return gv_cure(error, "record without that event");
    Gv__EventType *type =
        add_type(trace, name,
                 (struct gv_ftrace_type){.format = event,
                                         .instance = gv_arena_string(&trace->arena, instance)});
    type->kind = GV__EVENT_TYPE__KIND__TRACEPOINT;
    type->parts = GV_PART_RAW;
    gv_message_set_text(&type->format, format, &trace->arena);
    return gv_tracepoint_layout(event, &trace->arena, &type->layout, error) < 0
               ? -1
               : (int)trace->types.count - 1;
}

int gv_ftrace_add_marker(struct gv_ftrace *trace, const char *name)
{
    Gv__EventType *type = add_type(trace, name, (struct gv_ftrace_type){0});
    type->kind = GV__EVENT_TYPE__KIND__MARKER;
    type->parts = GV_PART_IDS | GV_PART_RAW;
    return (int)trace->types.count - 1;
}

void gv_ftrace_name_copies(struct gv_ftrace *trace)
{
    const struct gv_ftrace_type *types = trace->types.items;
    Gv__EventType **events = trace->attrs.events;
    for (size_t i = 0; i < trace->types.count; i++) {
        for (size_t other = 0; types[i].format && other < trace->types.count; other++) {
            if (other == i || types[other].count < types[i].count ||
                (types[other].count == types[i].count && other > i) ||
                strcmp(events[i]->name, events[other]->name) != 0)
                continue;
            const char *instance = *types[i].instance ? types[i].instance : "top";
            gv_message_set_text(&events[i]->name,
                                gv_arena_printf(&trace->arena, "%s@%s", events[i]->name, instance),
                                &trace->arena);
            break;
        }
    }
}

void gv_ftrace_note(struct gv_ftrace *trace, const char *cure, const char *format, ...)
{
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    Gv__Problem *note =
        GV_MESSAGE_ADD(&trace->attrs, notes, &gv__problem__descriptor, &trace->arena);
    note->cause = gv_arena_string(&trace->arena, cause);
    note->cure = (char *)cure;
}

void gv_ftrace_note_ticks(struct gv_ftrace *trace)
{
    gv_ftrace_note(
        trace, "record with the trace_clock local, mono or boot",
        "the trace's clock does not count nanoseconds, so each time shown is in its ticks");
}
