#include "protocol/tracepoint.h"

#include <ctype.h>
#include <pthread.h>

#include "common/cursor.h"
#include "protocol/codec.h"
#include "protocol/message.h"

#define DIGITS "0123456789"
#define BLANKS " \t"

enum {
    MAX_FIELDS = 512,
    MAX_WORD = 255,
    MAX_DIGITS = 9,
};

static bool take(const char **at, const char *text)
{
    const char *next = *at + strspn(*at, BLANKS);
    if (strncmp(next, text, strlen(text)) != 0)
        return false;
    *at = next + strlen(text);
    return true;
}

static bool copy_word(const char **at, struct gv_buffer *out)
{
    const char *word = *at + strspn(*at, BLANKS);
    size_t length = 0;
    while (isascii(word[length]) && (isalnum(word[length]) || word[length] == '_'))
        length++;
    /* The library expands some macros of that kind. */
    if (!length || length > MAX_WORD || memmem(word, length, "_PR_FMT", strlen("_PR_FMT")))
        return false;
    gv_buffer_printf(out, " %.*s", (int)length, word);
    *at = word + length;
    return true;
}

static bool copy_number(const char **at, const char *label, const char *end, struct gv_buffer *out)
{
    if (!take(at, label))
        return false;
    const char *digits = *at + strspn(*at, BLANKS);
    size_t length = strspn(digits, DIGITS);
    *at = digits + length;
    if (!length || length > MAX_DIGITS || !take(at, end))
        return false;
    gv_buffer_printf(out, "%s%lu%s", label, strtoul(digits, NULL, 10), end);
    return true;
}

/* A length that is no plain number is left out, which the library would take for 0 too. */
static void copy_brackets(const char **at, struct gv_buffer *out)
{
    const char *inside = *at;
    size_t length = strcspn(inside, ";\n");
    const char *close = memrchr(inside, ']', length);
    length = close ? (size_t)(close - inside) : 0;
    bool plain = length <= MAX_DIGITS && strspn(inside, DIGITS) == length;
    gv_buffer_printf(out, "[%.*s]", plain ? (int)length : 0, inside);
    *at = close ? close + 1 : "";
}

/* TYPE NAME, TYPE NAME[N] or TYPE[] NAME. */
static bool copy_declaration(const char **at, struct gv_buffer *out)
{
    size_t words = 0;
    bool named = false;
    for (;;) {
        if (take(at, "__attribute__((")) {
            *at += strcspn(*at, ");\n");
            *at += strspn(*at, ")");
        } else if (words && take(at, "*")) {
            gv_buffer_printf(out, " *");
            named = false;
        } else if (copy_word(at, out)) {
            named = words++;
        } else {
            break;
        }
    }
    if (named && take(at, "[")) {
        copy_brackets(at, out);
        copy_word(at, out);
    }
    gv_buffer_printf(out, ";");
    return named && take(at, ";");
}

static bool copy_fields(const char **at, struct gv_buffer *out)
{
    for (size_t count = 0; take(at, "field:") || take(at, "field special:"); count++) {
        gv_buffer_printf(out, "field:");
        if (count == MAX_FIELDS || !copy_declaration(at, out) ||
            !copy_number(at, "offset:", ";", out) || !copy_number(at, "size:", ";", out) ||
            !(take(at, "\n") || (copy_number(at, "signed:", ";", out) && take(at, "\n"))))
            return false;
        gv_buffer_printf(out, "\n");
    }
    gv_buffer_printf(out, "\n");
    return take(at, "\n");
}

/*
 * libtraceevent trusts a format file, and leaks or crashes on one that is malformed. So it is only
 * shown one that was written here, from the name, the id and the fields of the real one.
 */
static bool rewrite(const char *format, struct gv_buffer *out)
{
    const char *at = format;
    gv_buffer_printf(out, "name:");
    if (!take(&at, "name:") || !copy_word(&at, out))
        return false;
    at += strcspn(at, "\n");
    gv_buffer_printf(out, "\n");
    if (!take(&at, "\n") || !copy_number(&at, "ID:", "\n", out) || !take(&at, "format:") ||
        !take(&at, "\n"))
        return false;
    gv_buffer_printf(out, "format:\n");
    /* Those that all events have, and then its own. */
    for (int part = 0; part < 2; part++)
        if (!copy_fields(&at, out))
            return false;
    gv_buffer_printf(out, "print fmt: \"\"\n");
    return !out->failed;
}

struct tep_handle *gv_formats_new(uint32_t kernel_word_size)
{
    struct tep_handle *formats = tep_alloc();
    if (!formats)
        return NULL;
    tep_set_loglevel(TEP_LOG_NONE);
    tep_set_long_size(formats, kernel_word_size == 4 ? 4 : 8);
    tep_set_file_bigendian(formats, TEP_LITTLE_ENDIAN);
    tep_set_local_bigendian(formats, TEP_LITTLE_ENDIAN);
    return formats;
}

struct tep_event *gv_formats_add(struct tep_handle *formats, const char *name, const char *format,
                                 struct gv_error *error)
{
    char system[128];
    snprintf(system, sizeof(system), "%.*s", (int)strcspn(name, ":"), name);
    /* The parser keeps its place in globals. */
    static pthread_mutex_t parser = PTHREAD_MUTEX_INITIALIZER;
    struct tep_event *event = NULL;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer fields = {0};
    bool good = rewrite(format, &fields);
    pthread_mutex_lock(&parser);
    good = good && tep_parse_format(formats, &event, (char *)fields.data, fields.size, system) == 0;
    pthread_mutex_unlock(&parser);
    if (!good || !event) {
        gv_fail(error, "cannot parse the format of %s", name);
        return NULL;
    }
    return event;
}

static bool find_field(struct tep_event *event, const char *prefix, const char *name, int size,
                       uint32_t *offset)
{
    char full[32];
    snprintf(full, sizeof(full), "%s%s", prefix, name);
    const struct tep_format_field *field = tep_find_any_field(event, full);
    if (!field || field->size != size || field->flags & TEP_FIELD_IS_DYNAMIC)
        return false;
    *offset = (uint32_t)field->offset;
    return true;
}

static bool find_slot(struct tep_event *event, const char *prefix, Gv__Slot *slot)
{
    return find_field(event, prefix, "comm", GV_COMM_SIZE, &slot->comm) &&
           find_field(event, prefix, "pid", 4, &slot->tid) &&
           find_field(event, prefix, "prio", 4, &slot->priority);
}

static bool mark_fields(const struct tep_format_field *field, uint8_t *mask, size_t *end)
{
    for (; field; field = field->next) {
        if (field->flags & TEP_FIELD_IS_DYNAMIC || field->offset < 0 || field->size <= 0 ||
            (int64_t)field->offset + field->size > GV_MAX_LAYOUT_SIZE - 8)
            return false;
        memset(mask + field->offset, 0xff, (size_t)field->size);
        *end = GV_MAX(*end, (size_t)(field->offset + field->size));
    }
    return true;
}

int gv_tracepoint_layout(struct tep_event *event, struct gv_arena *arena, Gv__Layout **layout,
                         struct gv_error *error)
{
    uint8_t mask[GV_MAX_LAYOUT_SIZE] = {0};
    Gv__Slot subject = GV__SLOT__INIT, outgoing = GV__SLOT__INIT;
    Gv__Layout found = GV__LAYOUT__INIT;
    size_t end = 0;
    *layout = NULL;
    if (find_slot(event, "prev_", &outgoing))
        found.outgoing = &outgoing;
    if (!find_slot(event, found.outgoing ? "next_" : "", &subject) ||
        !find_field(event, "common_", "pid", 4, &found.running) ||
        !mark_fields(event->format.common_fields, mask, &end) ||
        !mark_fields(event->format.fields, mask, &end))
        return 0;

    /* The record is a C struct, as aligned as its widest number. Perf then pads it, so that it
     * and its 4-byte size come to a multiple of 8. */
    for (const struct tep_format_field *field = event->format.fields; field; field = field->next)
        if (field->elementsize == 8)
            end = (end + 7) / 8 * 8;
    found.subject = &subject;
    found.mask = (ProtobufCBinaryData){(end + 4 + 7) / 8 * 8 - 4, mask};
    if (!gv_codec_accepts(&found))
        return 0;
    *layout = gv_message_copy(&found.base, arena);
    return *layout ? 0 : gv_fail_memory(error);
}

struct gv_bytes gv_field_bytes(const struct tep_format_field *field, struct gv_bytes raw)
{
    struct gv_cursor cursor = gv_cursor_over(raw.data, raw.size);
    size_t size = (size_t)field->size;
    gv_cursor_take(&cursor, (size_t)field->offset);
    if (field->flags & TEP_FIELD_IS_DYNAMIC) {
        uint32_t place = gv_cursor_u32(&cursor);
        if (cursor.failed)
            return (struct gv_bytes){0};
        if (!(field->flags & TEP_FIELD_IS_RELATIVE))
            cursor = gv_cursor_over(raw.data, raw.size);
        gv_cursor_take(&cursor, place & 0xffff);
        size = place >> 16;
    } else if (!size) {
        size = gv_cursor_left(&cursor); /* an array that runs to the end */
    }
    struct gv_bytes bytes = gv_cursor_bytes(&cursor, size);
    return cursor.failed ? (struct gv_bytes){0} : bytes;
}

uint64_t gv_field_number(struct gv_bytes bytes, bool is_signed)
{
    uint64_t value = 0;
    if (!bytes.size || bytes.size > sizeof(value))
        return 0;
    memcpy(&value, bytes.data, bytes.size);
    uint64_t sign = is_signed ? 1ULL << (bytes.size * 8 - 1) : 0;
    return (value ^ sign) - sign;
}
