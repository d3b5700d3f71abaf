#include "tools/formats/event_format.h"

#include <inttypes.h>

#include "protocol/perf_record.h"
#include "tools/formats/signals_format.h"
#include "tools/formats/stat_json.h"
#include "tools/model/syscall_events.h"

static const char *mode_name(const struct gv_sample *sample)
{
    static const char *const names[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
        "unknown",      "kernel",     "user",    "hypervisor",
        "guest_kernel", "guest_user", "unknown", "unknown"};
    return names[sample->misc & PERF_RECORD_MISC_CPUMODE_MASK];
}

static const char *direction(const struct gv_sample *sample)
{
    return sample->misc & PERF_RECORD_MISC_SWITCH_OUT ? "out" : "in";
}

static void print_reading(const Gv__Attrs *attrs, const struct gv_sample *sample,
                          struct gv_buffer *out)
{
    for (size_t i = 0; i < attrs->n_counters; i++) {
        struct gv_counter_total total;
        gv_buffer_printf(out, "%s%s=", i ? " " : "", attrs->counters[i]->name);
        if (gv_counter_total(sample, i, &total) == GV_COUNTER_GOOD)
            gv_buffer_printf(out, "%" PRIu64, total.value);
        else
            gv_buffer_printf(out, "-");
    }
}

static const char *error_name(const struct gv_event *event)
{
    int error = gv_syscall_error(event->type, event->sample->raw, gv_event_word_size(event));
    return error ? gv_errno_name(error) : NULL;
}

/* The kernel prints "NR 74 (3, 0, ...)" and "NR 74 = -9", and for one call's own exit, "0x0". */
static void print_tracepoint(const struct gv_event *event, struct gv_buffer *out)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer own = {0};
    const struct gv_event_type *type = event->type;
    const char *name = gv_event_syscall_name(event), *error = error_name(event);
    gv_event_type_print(type, event->sample->raw, name || error ? &own : out);
    if (name)
        gv_buffer_printf(out, "%s ", name);
    if (error)
        gv_buffer_printf(out, "%s%" PRId64 " %s", name ? "= " : "",
                         gv_syscall_result(type, event->sample->raw, gv_event_word_size(event)),
                         error);
    else if (name)
        gv_buffer_printf(out, "%s", strpbrk((const char *)own.data, "(=[") ?: "");
}

void gv_event_print_fields(const struct gv_event *event, struct gv_buffer *out)
{
    const struct gv_sample *sample = event->sample;
    gv_buffer_printf(out, "%s", "");
    if (gv_signal_print(event, out))
        return;
    if (event->type->format) {
        print_tracepoint(event, out);
    } else if (event->type->counters) {
        print_reading(event->type->counters, sample, out);
    } else if (event->type->role == GV_ROLE_SWITCH_RECORD) {
        gv_buffer_printf(out, "%s%s", direction(sample),
                         sample->misc & GV_PERF_MISC_SWITCH_OUT_PREEMPT ? " preempted" : "");
        if (sample->raw.size >= 8)
            gv_buffer_printf(out, " other_tid=%d", (int32_t)gv_load_u32(sample->raw.data + 4));
    } else if (event->type->message->parts & GV_PART_IP) {
        gv_buffer_printf(out, "ip=0x%" PRIx64 " mode=%s", sample->ip, mode_name(sample));
    }
}

static json_t *number(const struct tep_format_field *field, struct gv_bytes bytes)
{
    bool is_signed = field->flags & TEP_FIELD_IS_SIGNED;
    uint64_t value = gv_field_number(bytes, is_signed);
    if (field->flags & TEP_FIELD_IS_POINTER)
        return gv_json_hex(gv_field_number(bytes, false));
    return is_signed ? json_integer((json_int_t)value) : gv_json_u64(value);
}

static json_t *field_value(const struct tep_format_field *field, struct gv_bytes raw)
{
    struct gv_bytes bytes = gv_field_bytes(field, raw);
    if (!bytes.data)
        return json_null();
    if (gv_field_is_text(field))
        return gv_json_bytes(bytes.data, bytes.size);
    if (!(field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC)) && bytes.size <= 8)
        return number(field, bytes);
    size_t step = field->elementsize >= 1 && field->elementsize <= 8 ? field->elementsize : 1;
    json_t *array = json_array();
    for (size_t at = 0; at + step <= bytes.size; at += step)
        array = gv_json_append(array, number(field, (struct gv_bytes){bytes.data + at, step}));
    return array;
}

static json_t *add_fields(json_t *fields, const struct tep_format_field *field, struct gv_bytes raw)
{
    for (; field; field = field->next)
        if (strcmp(field->name, "common_type") != 0)
            fields = gv_json_set(fields, field->name, field_value(field, raw));
    return fields;
}

json_t *gv_json_own_fields(const struct gv_event_type *type, struct gv_bytes raw)
{
    json_t *fields = add_fields(json_object(), type->format->format.fields, raw);
    if (!type->message->probe)
        return fields;
    json_int_t unread = json_integer_value(json_object_get(fields, GV_UNREAD_FIELD));
    json_object_del(fields, GV_UNREAD_FIELD);
    for (const struct tep_format_field *field = type->format->format.fields; field && unread > 0;
         field = field->next, unread >>= 1)
        if (unread & 1)
            fields = gv_json_set(fields, field->name, json_null());
    return fields;
}

static json_t *tracepoint_fields(const struct gv_event *event)
{
    const struct gv_event_type *type = event->type;
    json_t *fields = add_fields(gv_json_own_fields(type, event->sample->raw),
                                type->format->format.common_fields, event->sample->raw);
    if (type->syscall_names)
        fields = gv_json_merge(fields, json_pack("{s:s?}", "name", gv_event_syscall_name(event)));
    if (type->fields[GV_FIELD_RESULT])
        fields = gv_json_merge(fields, json_pack("{s:s?}", "error", error_name(event)));
    return fields;
}

static json_t *fields_of(const struct gv_event *event)
{
    const struct gv_sample *sample = event->sample;
    uint32_t parts = event->type->message->parts;
    json_t *fields;
    if (gv_signal_json(event, &fields))
        return fields;
    if (event->type->counters)
        return gv_json_reading(event->type->counters, sample);
    if (event->type->format)
        return tracepoint_fields(event);
    fields = json_object();
    if (event->type->role == GV_ROLE_SWITCH_RECORD) {
        fields = gv_json_set(fields, "direction", json_string(direction(sample)));
        fields = gv_json_set(fields, "preempted",
                             json_boolean(sample->misc & GV_PERF_MISC_SWITCH_OUT_PREEMPT));
        if (sample->raw.size >= 8)
            fields = gv_json_merge(
                fields, json_pack("{s:i,s:i}", "other_pid", (int32_t)gv_load_u32(sample->raw.data),
                                  "other_tid", (int32_t)gv_load_u32(sample->raw.data + 4)));
    }
    if (parts & GV_PART_IP)
        fields = gv_json_merge(fields, json_pack("{s:o,s:s}", "ip", gv_json_hex(sample->ip), "mode",
                                                 mode_name(sample)));
    return fields;
}

static json_t *stack_of(const struct gv_sample *sample)
{
    json_t *stack = json_array();
    for (size_t i = 0; sample->extra && i < sample->extra->stack.count; i++) {
        uint64_t address = gv_word(sample->extra->stack, i);
        if (address < GV_FIRST_STACK_MARKER)
            stack = gv_json_append(stack, json_pack("{s:o}", "address", gv_json_hex(address)));
    }
    return stack;
}

json_t *gv_json_event(const struct gv_event *event)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    gv_event_print_fields(event, &text);
    json_t *object = json_pack("{s:o,s:o,s:o}", "time", gv_json_u64(event->time), "cpu",
                               gv_json_cpu(event->cpu), "event", gv_json_text(event->type->name));
    object =
        gv_json_merge(object, gv_json_task(gv_event_subject(event), gv_event_comm(event).text));
    return gv_json_merge(object, json_pack("{s:o,s:o,s:o}", "fields", fields_of(event), "text",
                                           gv_json_bytes(text.data, text.size), "stack",
                                           stack_of(event->sample)));
}
