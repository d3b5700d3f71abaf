#include "tools/model/print_format.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>

#include "common/cpuset.h"
#include "tools/model/types.h"

enum {
    MAX_WIDTH = 256,
};

#define MAX_TEXT (64 * GV_KIB)

struct printing {
    struct gv_bytes raw;
    size_t word_size;
    const struct gv_expression *next; /* argument */
    struct gv_buffer *out;
};

struct conversion {
    char flags[8];
    int64_t width;
    int64_t precision; /* or -1 */
    size_t size;       /* of the number */
};

const struct gv_expression *gv_print_format_parse(const char *format, struct tep_event *event,
                                                  struct gv_arena *arena)
{
    const char *label = "\nprint fmt:", *text = strstr(format, label);
    const struct gv_expression *print =
        text ? gv_expressions_parse(text + strlen(label), event, arena) : NULL;
    return print && print->kind == GV_EXPRESSION_TEXT ? print : NULL;
}

static void put_text(struct gv_buffer *out, struct gv_bytes text)
{
    gv_buffer_printf(out, "%.*s", (int)text.size, text.data ? (const char *)text.data : "");
}

static void put_hex(struct gv_buffer *out, struct gv_bytes bytes, uint64_t count, const char *joint)
{
    for (size_t i = 0; i < GV_MIN(count, bytes.size); i++)
        gv_buffer_printf(out, "%s%02x", i ? joint : "", bytes.data[i]);
}

static void put_array(struct gv_buffer *out, struct gv_bytes bytes, uint64_t count, uint64_t size)
{
    size = size >= 1 && size <= 8 ? size : 1;
    gv_buffer_printf(out, "{");
    for (size_t i = 0; i < GV_MIN(count, bytes.size / size); i++)
        gv_buffer_printf(out, "%s0x%" PRIx64, i ? "," : "",
                         gv_field_number((struct gv_bytes){bytes.data + i * size, size}, false));
    gv_buffer_printf(out, "}");
}

static void put_mask(struct gv_buffer *out, struct gv_bytes bytes, bool as_list)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset set = {0};
    for (uint32_t bit = 0; as_list && bit < GV_MIN(bytes.size * 8, GV_HIGHEST_CPU); bit++)
        if (bytes.data[bit / 8] >> bit % 8 & 1)
            gv_cpuset_add(&set, bit);
    gv_cpuset_format(&set, out);
    for (size_t i = as_list ? 0 : bytes.size; i--;)
        gv_buffer_printf(out, "%02x%s", bytes.data[i], i && i % 4 == 0 ? "," : "");
}

/* Flags name each of their bits that is set, and a symbol the whole value. */
static void put_names(struct gv_buffer *out, const struct gv_expression *printer, uint64_t value,
                      struct gv_bytes raw)
{
    bool flags = printer->kind == GV_EXPRESSION_FLAGS, any = false;
    struct gv_bytes joint = gv_expression_value(printer->operands[1], raw).bytes;
    for (const struct gv_expression *entry = printer->operands[1]; entry; entry = entry->next) {
        if (entry->kind != GV_EXPRESSION_ENTRY)
            continue;
        struct gv_operand key = gv_expression_value(entry->operands[0], raw);
        if (!key.known ||
            (flags ? !key.number || (value & key.number) != key.number : value != key.number))
            continue;
        struct gv_bytes name = gv_expression_value(entry->operands[1], raw).bytes;
        if (!name.data)
            break;
        put_text(out, any ? joint : (struct gv_bytes){0});
        put_text(out, name);
        if (!flags)
            return;
        any = true;
        value &= ~key.number;
    }
    put_text(out, any && value ? joint : (struct gv_bytes){0});
    if (value || !flags)
        gv_buffer_printf(out, "0x%" PRIx64, value);
}

static void put_string(struct gv_buffer *out, struct gv_operand value, struct gv_bytes raw)
{
    if (!value.printer) {
        if (value.bytes.data)
            put_text(out, value.bytes);
        else /* a pointer into the kernel */
            gv_buffer_printf(out, "%" PRIx64, value.number);
        return;
    }
    enum gv_expression_kind kind = value.printer->kind;
    const struct gv_expression *const *operands = value.printer->operands;
    struct gv_operand first = gv_expression_value(operands[0], raw);
    uint64_t second = gv_expression_value(operands[1], raw).number;
    if (!first.known)
        gv_buffer_printf(out, "?");
    else if (kind == GV_EXPRESSION_FLAGS || kind == GV_EXPRESSION_SYMBOL)
        put_names(out, value.printer, first.number, raw);
    else if (kind == GV_EXPRESSION_HEX || kind == GV_EXPRESSION_HEX_STRING)
        put_hex(out, first.bytes, second, kind == GV_EXPRESSION_HEX ? " " : "");
    else if (kind == GV_EXPRESSION_ARRAY)
        put_array(out, first.bytes, second, gv_expression_value(operands[2], raw).number);
    else if (kind == GV_EXPRESSION_DYNAMIC_ARRAY)
        put_array(out, first.bytes, UINT64_MAX, second);
    else
        put_mask(out, first.bytes, kind == GV_EXPRESSION_CPU_MASK);
}

static void put_address(struct gv_buffer *out, int family, const uint8_t *bytes, bool in_full)
{
    char text[INET6_ADDRSTRLEN];
    for (size_t i = 0; family == AF_INET6 && in_full && i < 16; i += 2)
        gv_buffer_printf(out, "%s%02x%02x", i ? ":" : "", bytes[i], bytes[i + 1]);
    if (family == AF_INET || !in_full)
        gv_buffer_printf(out, "%s", inet_ntop(family, bytes, text, sizeof(text)) ?: "?");
}

static void put_socket_address(struct gv_buffer *out, struct gv_bytes bytes, const char *letters)
{
    int family = bytes.size >= 8 ? gv_load_u16(bytes.data) : 0;
    bool six = family == AF_INET6 && bytes.size >= 24, port = strchr(letters, 'p');
    if (!six && family != AF_INET) {
        gv_buffer_printf(out, "?");
        return;
    }
    gv_buffer_printf(out, "%s", six && port ? "[" : "");
    put_address(out, family, bytes.data + (six ? 8 : 4), !strchr(letters, 'c'));
    if (port)
        gv_buffer_printf(out, "%s:%u", six ? "]" : "", ntohs(gv_load_u16(bytes.data + 2)));
}

static void put_uuid(struct gv_buffer *out, const uint8_t *bytes, char form)
{
    static const uint8_t swapped[] = {3, 2, 1, 0, 5, 4, 7, 6};
    for (size_t i = 0; i < 16; i++) {
        uint8_t byte = bytes[i < 8 && tolower((unsigned char)form) == 'l' ? swapped[i] : i];
        gv_buffer_printf(out, isupper((unsigned char)form) ? "%s%02X" : "%s%02x",
                         i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", byte);
    }
}

/* `letters` follow the %p. */
static void put_pointer(struct gv_buffer *out, struct gv_operand value, const char *letters,
                        int64_t width)
{
    struct gv_bytes bytes = value.bytes;
    int kind = tolower((unsigned char)*letters);
    if (kind == 'i' && letters[1] == 'S')
        put_socket_address(out, bytes, letters);
    else if (kind == 'i' && bytes.size >= (letters[1] == '6' ? 16 : 4))
        put_address(out, letters[1] == '6' ? AF_INET6 : AF_INET, bytes.data, !strchr(letters, 'c'));
    else if (kind == 'u' && bytes.size >= 16)
        put_uuid(out, bytes.data, letters[1]);
    else if (kind == 'm' && bytes.data)
        put_hex(out, bytes, 6, *letters == 'M' ? ":" : "");
    else if (kind == 'b' && bytes.data)
        put_mask(out, bytes, letters[1] == 'l');
    else if (bytes.data)
        put_hex(out, bytes, kind == 'h' ? (uint64_t)GV_MAX(width, 1) : UINT64_MAX, " ");
    else
        gv_buffer_printf(out, "0x%" PRIx64, value.number);
}

static void put_number(struct gv_buffer *out, uint64_t number, const struct conversion *conversion,
                       char letter)
{
    char format[32];
    snprintf(format, sizeof(format), "%%%s*.*ll%c", conversion->flags, letter);
    number = gv_field_number((struct gv_bytes){(const uint8_t *)&number, conversion->size},
                             letter == 'd' || letter == 'i');
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    gv_buffer_printf(out, format, (int)GV_MIN(conversion->width, MAX_WIDTH),
                     (int)GV_MIN(conversion->precision, MAX_WIDTH), (unsigned long long)number);
#pragma GCC diagnostic pop
}

static struct gv_operand take_argument(struct printing *printing)
{
    const struct gv_expression *argument = printing->next;
    printing->next = argument ? argument->next : NULL;
    return gv_expression_value(argument, printing->raw);
}

static int64_t take_amount(struct printing *printing, const char **at)
{
    char *end = (char *)*at + (**at == '*');
    uint64_t amount = **at == '*'                    ? take_argument(printing).number
                      : isdigit((unsigned char)**at) ? strtoull(*at, &end, 10)
                                                     : 0;
    *at = end;
    return (int64_t)GV_MIN(amount, MAX_TEXT);
}

static struct conversion take_conversion(struct printing *printing, const char **at)
{
    struct conversion conversion = {.precision = -1, .size = 4};
    size_t flags = strspn(*at, "-+ #0");
    memcpy(conversion.flags, *at, GV_MIN(flags, sizeof(conversion.flags) - 1));
    *at += flags;
    conversion.width = take_amount(printing, at);
    if (**at == '.') {
        ++*at;
        conversion.precision = take_amount(printing, at);
    }
    size_t length = strspn(*at, "hlLzZtj");
    if (length && **at == 'h')
        conversion.size = length > 1 ? 1 : 2;
    else if (length)
        conversion.size = length > 1 || strchr("Lj", **at) ? 8 : printing->word_size;
    *at += length;
    return conversion;
}

/* Returns what follows the conversion. */
static const char *convert(struct printing *printing, const char *at)
{
    struct conversion conversion = take_conversion(printing, &at);
    char letter = *at, letters[8] = "";
    at += letter != '\0';
    for (size_t i = 0; letter == 'p' && isalnum((unsigned char)*at); at++)
        if (i + 1 < sizeof(letters))
            letters[i++] = *at;
    struct gv_operand value = take_argument(printing);
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    if (!value.known || !letter || !strchr("diuxXocsp", letter))
        gv_buffer_printf(&text, "?");
    else if (letter == 's')
        put_string(&text, value, printing->raw);
    else if (letter == 'p')
        put_pointer(&text, value, letters, conversion.width);
    else if (letter == 'c')
        gv_buffer_printf(&text, "%c", (char)value.number);
    else
        put_number(&text, value.number, &conversion, letter);
    int width = *letters ? 0 : (int)GV_MIN(conversion.width, MAX_WIDTH);
    gv_buffer_printf(printing->out, "%*.*s", strchr(conversion.flags, '-') ? -width : width,
                     letter == 's' ? (int)conversion.precision : -1,
                     text.data ? (const char *)text.data : "");
    return at;
}

static void list_fields(const struct tep_format_field *field, struct gv_bytes raw, size_t most,
                        struct gv_buffer *out)
{
    for (const char *joint = ""; field && out->size < most; field = field->next, joint = " ") {
        struct gv_operand value =
            gv_expression_value(&(struct gv_expression){GV_EXPRESSION_FIELD, .field = field}, raw);
        gv_buffer_printf(out, "%s%s=", joint, field->name);
        if (value.bytes.data && gv_field_is_text(field))
            put_text(out, value.bytes);
        else if (value.bytes.data)
            put_array(out, value.bytes, UINT64_MAX, field->elementsize);
        else if (field->flags & TEP_FIELD_IS_POINTER)
            gv_buffer_printf(out, "0x%" PRIx64, value.number);
        else
            gv_buffer_printf(out, value.is_signed ? "%" PRId64 : "%" PRIu64, value.number);
    }
}

void gv_print_format_apply(const struct gv_expression *print, struct tep_event *event,
                           struct gv_bytes raw, struct gv_buffer *out)
{
    size_t most = out->size + MAX_TEXT;
    if (!print) {
        list_fields(event->format.fields, raw, most, out);
        return;
    }
    struct printing printing = {raw, (size_t)tep_get_long_size(event->tep), print->next, out};
    for (const char *at = print->text; *at && out->size < most;) {
        size_t plain = strcspn(at, "%");
        bool percent = at[plain] && at[plain + 1] == '%';
        put_text(out, (struct gv_bytes){(const uint8_t *)at, plain + percent});
        at += plain + (percent ? 2 : 0);
        if (!percent && *at)
            at = convert(&printing, at + 1);
    }
}
