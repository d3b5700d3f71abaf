#include "tools/ftrace/printk.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/cursor.h"
#include "common/memory.h"
#include "common/search.h"
#include "tools/model/print_format.h"

enum {
    MAX_ARGUMENTS = 64,
    MAX_TEXT = 1024, /* of a line of a table */
    MAX_LINES = 1 << 22,
};

void gv_dat_table_clear(struct gv_dat_table *table)
{
    free(GV_TAKE(table->texts));
    GV_RELEASE(&table->lines);
}

/* Takes the quotes and the escapes out, in place. */
static char *unquote(char *text)
{
    char *out = text;
    for (const char *at = text + (*text != '\0'); *at && *at != '"'; at++) {
        bool escaped = at[0] == '\\' && at[1] && strchr("nt\"", at[1]);
        at += escaped;
        *out++ = (char)(!escaped || *at == '"' ? *at : *at == 'n' ? '\n' : '\t');
    }
    *out = '\0';
    return text;
}

static void take_line(struct gv_dat_table *table, char *line)
{
    char *text;
    uint64_t key = strtoull(line, &text, table->kind == GV_DAT_CMDLINES ? 10 : 16);
    if (!key || *text++ != ' ')
        return;
    text[strnlen(text, MAX_TEXT)] = '\0';
    if (table->kind == GV_DAT_PRINTK_FORMATS) {
        text = unquote(strchrnul(text, '"'));
    } else if (table->kind == GV_DAT_KALLSYMS) {
        text += strnlen(text, 2);
        *strchrnul(text, '\t') = '\0';
        if (*text == '$') /* ARM's marks of code and data */
            return;
    }
    GV_PUSH(&table->lines, (struct gv_dat_line){key, text});
}

static int by_key(const void *left, const void *right)
{
    const struct gv_dat_line *a = left, *b = right;
    return GV_COMPARE(a->key, b->key) ?: GV_COMPARE(b->text, a->text);
}

const char *gv_dat_table_find(struct gv_dat_table *table, uint64_t key)
{
    if (!table->texts) {
        char *rest = table->texts = gv_strndup(table->source.data, table->source.size);
        while (rest && table->lines.count < MAX_LINES)
            take_line(table, strsep(&rest, "\n"));
        GV_SORT(&table->lines, by_key);
    }
    size_t count = GV_COUNT_UP_TO(&table->lines, key, key);
    const struct gv_dat_line *line = count ? &table->lines.items[count - 1] : NULL;
    return line && (line->key == key || table->kind == GV_DAT_KALLSYMS) ? line->text : NULL;
}

void gv_dat_print_symbol(struct gv_dat_table *kallsyms, uint64_t address, struct gv_buffer *out)
{
    const char *name = gv_dat_table_find(kallsyms, address);
    if (name)
        gv_buffer_append(out, name, strlen(name));
    else
        gv_buffer_printf(out, "0x%" PRIx64, address);
}

/* The packed arguments become constants, for the printer of tracepoints. */
struct unpacking {
    struct gv_cursor packed;
    size_t word_size;
    struct gv_dat_table *kallsyms;
    struct gv_buffer format;
    struct gv_expression list[1 + MAX_ARGUMENTS]; /* the format comes first */
    size_t count;
};

static void add(struct unpacking *unpacking, struct gv_expression argument)
{
    if (unpacking->packed.failed || unpacking->count == MAX_ARGUMENTS)
        return;
    unpacking->list[unpacking->count].next = &unpacking->list[unpacking->count + 1];
    unpacking->list[++unpacking->count] = argument;
}

/* A number is aligned to its size, but to no more than 4 bytes. */
static uint64_t take_number(struct unpacking *unpacking, size_t size)
{
    struct gv_cursor *packed = &unpacking->packed;
    gv_cursor_take(packed, -gv_cursor_offset(packed) % GV_MIN(size, 4));
    return gv_field_number(gv_cursor_bytes(packed, size), false);
}

static void add_number(struct unpacking *unpacking, uint64_t number)
{
    add(unpacking, (struct gv_expression){.kind = GV_EXPRESSION_NUMBER, .number = number});
}

static void add_text(struct unpacking *unpacking, const char *text)
{
    add(unpacking, (struct gv_expression){.kind = GV_EXPRESSION_TEXT, .text = text});
}

/* `form` is the letter after %p. Returns the conversion that prints the argument. */
static char take_pointer(struct unpacking *unpacking, char form)
{
    /* The kernel makes text at once of what it would have to follow the pointer for. */
    if (isalnum((unsigned char)form) && !strchr("SsFfxKe", form)) {
        add_text(unpacking, gv_cursor_string(&unpacking->packed));
        return 's';
    }
    uint64_t address = take_number(unpacking, unpacking->word_size);
    const char *name =
        form && strchr("SsFf", form) ? gv_dat_table_find(unpacking->kallsyms, address) : NULL;
    if (name)
        add_text(unpacking, name);
    else
        add_number(unpacking, address);
    return name ? 's' : 'p';
}

/* `at` follows a percent sign. Returns what follows the conversion. */
static const char *take_conversion(struct unpacking *unpacking, const char *at)
{
    const char *start = at;
    size_t size = 4;
    for (; *at && strchr("-+ #.*0123456789hlLzZtj", *at); at++) {
        if (*at == '*')
            add_number(unpacking, take_number(unpacking, 4));
        else if (*at == 'h')
            size = at[-1] == 'h' ? 1 : 2;
        else if (isalpha((unsigned char)*at))
            size = at[-1] == 'l' || *at == 'L' || *at == 'j' ? 8 : unpacking->word_size;
    }
    gv_buffer_append(&unpacking->format, start, (size_t)(at - start));
    char letter = *at;
    at += letter != '\0';
    if (letter == 'p') {
        letter = take_pointer(unpacking, *at);
        while (isalnum((unsigned char)*at))
            at++;
    } else if (letter == 's') {
        add_text(unpacking, gv_cursor_string(&unpacking->packed));
    } else if (letter != '%') {
        add_number(unpacking, take_number(unpacking, letter == 'c' ? 1 : size));
    }
    gv_buffer_byte(&unpacking->format, (uint8_t)letter);
    return at;
}

void gv_dat_print_packed(const char *format, struct gv_bytes arguments, struct tep_event *event,
                         struct gv_dat_table *kallsyms, struct gv_buffer *out)
{
    struct unpacking unpacking = {.packed = gv_cursor_over(arguments.data, arguments.size),
                                  .word_size = (size_t)tep_get_long_size(event->tep),
                                  .kallsyms = kallsyms};
    for (const char *at = format; *at;) {
        gv_buffer_byte(&unpacking.format, (uint8_t)*at);
        at = *at == '%' ? take_conversion(&unpacking, at + 1) : at + 1;
    }
    gv_buffer_byte(&unpacking.format, 0);
    unpacking.list->kind = GV_EXPRESSION_TEXT;
    unpacking.list->text = (const char *)unpacking.format.data;
    gv_print_format_apply(unpacking.list, event, (struct gv_bytes){0}, out);
    gv_buffer_clear(&unpacking.format);
}
