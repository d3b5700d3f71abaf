#include "tools/formats/event_format.h"

#include <inttypes.h>

#include "protocol/perf_record.h"
#include "tools/formats/signals_format.h"
#include "tools/formats/stat_json.h"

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

void gv_event_print_fields(const struct gv_event *event, struct gv_buffer *out)
{
    const struct gv_sample *sample = event->sample;
    gv_buffer_printf(out, "%s", "");
    if (gv_signal_print(event, out))
        return;
    if (event->type->format) {
        gv_event_type_print(event->type, sample->raw, out);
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

static json_t *fields_of(const struct gv_event *event)
{
    const struct gv_sample *sample = event->sample;
    const struct tep_event *format = event->type->format;
    uint32_t parts = event->type->message->parts;
    json_t *fields;
    if (gv_signal_json(event, &fields))
        return fields;
    if (event->type->counters)
        return gv_json_reading(event->type->counters, sample);
    fields = json_object();
    if (format)
        return add_fields(add_fields(fields, format->format.fields, sample->raw),
                          format->format.common_fields, sample->raw);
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
