#include "tools/formats/span_values.h"

#include "common/memory.h"
#include "common/text.h"
#include "protocol/span_edges.h"
#include "tools/formats/event_format.h"
#include "tools/model/signals.h"
#include "tools/model/syscall_events.h"

struct known_signature {
    bool found;
    struct gv_signature signature;
};

void gv_span_values_clear(struct gv_span_values *values)
{
    size_t position = 0;
    for (void *known; (known = gv_map_next(&values->signatures, &position));)
        free(known);
    gv_map_clear(&values->signatures);
}

/* NULL without DWARF, and for a type that is no function's entry. */
static const struct gv_signature *signature_of(struct gv_span_values *values,
                                               const struct gv_event_type *entry)
{
    const Gv__Probe *probe = entry->message->probe;
    if (!values->naming || !probe || probe->place != GV__PROBE__PLACE__ENTRY)
        return NULL;
    struct known_signature *known = gv_map_get(&values->signatures, entry->index);
    if (!known) {
        GV_AUTO(free)
        char *path = gv_strndup(probe->path.data, probe->path.len);
        struct gv_file_identity file = {
            .path = path,
            .build_id = gv_build_id_from(probe->build_id.data, probe->build_id.len),
            .inode = probe->inode};
        known = GV_NEW(struct known_signature);
        gv_naming_settle(values->naming);
        known->found = gv_symbols_signature(values->naming->symbols, *path ? &file : NULL,
                                            probe->address, &known->signature);
        gv_map_put(&values->signatures, entry->index, known);
    }
    return known->found ? &known->signature : NULL;
}

/* False if the record does not have that register. */
static bool read_register(const struct gv_span_record *record, uint32_t reg, uint64_t *value)
{
    const Gv__Probe *probe = record->type->message->probe;
    for (size_t i = 0; probe && i < probe->n_registers; i++) {
        size_t offset = sizeof(struct gv_call_record) + i * sizeof(*value);
        if (probe->registers[i] == reg && offset + sizeof(*value) <= record->raw.size) {
            *value = gv_load_u64(record->raw.data + offset);
            return true;
        }
    }
    return false;
}

/* null for what no integer register holds. */
static json_t *typed_value(const struct gv_parameter *parameter,
                           const struct gv_span_record *record)
{
    uint64_t value, upper = 0;
    if (parameter->reg < 0 || !read_register(record, (uint32_t)parameter->reg, &value) ||
        (parameter->size > record->word_size &&
         !read_register(record, (uint32_t)parameter->reg + 1, &upper)))
        return json_null();
    value |= upper << 32;
    value = gv_field_number((struct gv_bytes){(const uint8_t *)&value, parameter->size},
                            parameter->kind == GV_VALUE_SIGNED);
    const char *enumerator = gv_parameter_enumerator(parameter, value);
    if (enumerator)
        return gv_json_text(enumerator);
    if (parameter->kind == GV_VALUE_BOOLEAN)
        return json_boolean(value);
    if (parameter->kind == GV_VALUE_POINTER)
        return gv_json_hex(value);
    return parameter->kind == GV_VALUE_SIGNED ? json_integer((json_int_t)value)
                                              : gv_json_u64(value);
}

static json_t *set_argument(json_t *args, const char *name, size_t place, json_t *value)
{
    char key[128];
    snprintf(key, sizeof(key), "arg%zu", place);
    if (name)
        gv_text_escape(key, sizeof(key), name, SIZE_MAX, GV_TEXT_UTF8);
    return gv_json_set(args, key, value);
}

static json_t *syscall_arguments(const struct gv_span_record *record)
{
    struct gv_bytes words = gv_field_bytes(record->type->fields[GV_FIELD_ARGUMENTS], record->raw);
    size_t step = record->type->kernel_word_size == 4 ? 4 : 8;
    json_t *args = json_object();
    for (size_t i = 0; (i + 1) * step <= words.size; i++)
        args =
            set_argument(args, NULL, i,
                         json_integer((json_int_t)gv_field_number(
                             (struct gv_bytes){words.data + i * step, record->word_size}, true)));
    return args;
}

static json_t *arguments_of(const struct gv_span_record *record,
                            const struct gv_signature *signature)
{
    const struct gv_event_type *type = record->type;
    struct gv_marker_record marker;
    json_t *args = json_object();
    for (size_t i = 0; signature && i < signature->count; i++)
        args = set_argument(args, signature->parameters[i].name, i,
                            typed_value(&signature->parameters[i], record));
    if (type && gv_type_is_marker(type) && record->raw.size >= sizeof(marker)) {
        memcpy(&marker, record->raw.data, sizeof(marker));
        return marker.kind >= GV_MARKER_ID_INSTANT ? gv_json_set(args, "id", gv_json_u64(marker.id))
                                                   : args;
    }
    if (signature || !type || !type->format)
        return args;
    args = gv_json_merge(args, type->syscall_names && type->fields[GV_FIELD_ARGUMENTS]
                                   ? syscall_arguments(record)
                                   : gv_json_own_fields(type, record->raw));
    static const char *const of_pairing[] = {"frame", "caller", "goroutine"};
    for (size_t i = 0; type->message->probe && i < GV_LENGTH(of_pairing); i++)
        json_object_del(args, of_pairing[i]);
    return args;
}

static json_t *result_of(const struct gv_span_record *record, const struct gv_signature *signature)
{
    const struct gv_event_type *type = record->type;
    if (!type || !type->format)
        return json_null();
    if (signature)
        return typed_value(&signature->result, record);
    if (type->fields[GV_FIELD_RESULT])
        return json_integer(gv_syscall_result(type, record->raw, record->word_size));
    GV_AUTO(json_decref) json_t *fields = gv_json_own_fields(type, record->raw);
    return json_incref(json_object_get(fields, "ret") ?: json_object_get(fields, "error") ?: json_null());
}

json_t *gv_json_span_values(struct gv_span_values *values, const struct gv_span *span)
{
    const struct gv_span_record *end = &span->finish;
    const struct gv_signature *signature =
        span->begin.type ? signature_of(values, span->begin.type) : NULL;
    int error = end->type ? gv_syscall_error(end->type, end->raw, end->word_size) : 0;
    return json_pack("{s:o,s:o,s:s?}", "args", arguments_of(&span->begin, signature), "result",
                     result_of(end, signature), "error", error ? gv_errno_name(error) : NULL);
}

/* A number that is too large to be a count is most likely an address. */
static void print_value(json_t *value, struct gv_buffer *out)
{
    GV_AUTO(free) char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    json_int_t number = json_integer_value(value);
    if (number > UINT32_MAX || number < INT32_MIN)
        gv_buffer_printf(out, "%#llx", number);
    else
        gv_buffer_printf(out, "%s", json_string_value(value) ?: json_is_null(value) ? "?" : text);
}

void gv_span_values_print(struct gv_span_values *values, const struct gv_span *span,
                          struct gv_buffer *out)
{
    GV_AUTO(json_decref) json_t *all = gv_json_span_values(values, span);
    json_t *result = json_object_get(all, "result"), *value;
    const char *name, *separator = "(";
    gv_buffer_printf(out, "%s", "");
    json_object_foreach (json_object_get(all, "args"), name, value) {
        gv_buffer_printf(out, "%s%s=", separator, name);
        print_value(value, out);
        separator = ", ";
    }
    gv_buffer_printf(out, "%s", *separator == ',' ? ")" : "");
    if (json_is_null(result))
        return;
    gv_buffer_printf(out, "%s= ", *separator == ',' ? " " : "");
    print_value(result, out);
    if (*gv_json_text_at(all, "error"))
        gv_buffer_printf(out, " %s", gv_json_text_at(all, "error"));
}

static void print_declared(const char *type, const char *name, struct gv_buffer *out)
{
    bool joins = !*name || !*type || strchr("*&", type[strlen(type) - 1]);
    gv_buffer_printf(out, "%s%s%s", type, joins ? "" : " ", name);
}

void gv_span_declaration_print(struct gv_span_values *values, const struct gv_event_type *entry,
                               struct gv_buffer *out)
{
    const struct gv_signature *signature = entry ? signature_of(values, entry) : NULL;
    if (!signature)
        return;
    print_declared(signature->result.type, entry->message->probe->function, out);
    gv_buffer_printf(out, "(");
    for (size_t i = 0; i < signature->count; i++) {
        gv_buffer_printf(out, "%s", i ? ", " : "");
        print_declared(signature->parameters[i].type, signature->parameters[i].name ?: "", out);
    }
    gv_buffer_printf(out, ")");
}
