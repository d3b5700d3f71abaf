#include "tools/formats/table.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/text.h"
#include "common/units.h"

enum {
    GUTTER = 2,
    NARROWEST_CUT = 10,
    SHORT_CELL = 64,
};

enum pass {
    MEASURING = 1,
    PRINTING,
};

size_t gv_terminal_width(int fd)
{
    struct winsize size;
    if (!isatty(fd))
        return 0;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

/* Returns the escaped text, to be freed. */
GV_PRINTF(1, 0) static char *format_safely(const char *format, va_list arguments)
{
    char *formatted;
    int length = vasprintf(&formatted, format, arguments);
    GV_AUTO(free) char *text = gv_must_exist(length < 0 ? NULL : formatted);
    size_t size = (size_t)length * 4 + 1;
    return gv_text_escape(gv_zalloc(size, 1), size, text, (size_t)length, GV_TEXT_TERMINAL);
}

void gv_print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    GV_AUTO(free) char *text = format_safely(format, arguments);
    va_end(arguments);
    puts(text);
}

void gv_print_heading(const char *heading)
{
    const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");
    bool bold = isatty(STDOUT_FILENO) && !(no_color && *no_color) && terminal &&
                strcmp(terminal, "dumb") != 0;
    char safe[1024];
    printf(bold ? "\n\033[1m%s\033[0m\n" : "\n%s\n",
           gv_text_escape(safe, sizeof(safe), heading, SIZE_MAX, GV_TEXT_TERMINAL));
}

void gv_print_rest(size_t count, size_t limit)
{
    if (count > limit)
        printf("and %s more; --limit 0 shows all\n", gv_format_count(count - limit).text);
}

void gv_table_share(struct gv_table *table, uint64_t part, uint64_t whole)
{
    if (whole)
        gv_table_cell(table, "%.1f%%", 100.0 * (double)part / (double)whole);
    else
        gv_table_cell(table, "-");
}

static void fit_terminal(struct gv_table *table)
{
    size_t *widths = table->widths, count = table->count;
    size_t room = gv_terminal_width(STDOUT_FILENO), total = 0;
    for (size_t i = 0; i < count; i++)
        total += widths[i] + (i ? GUTTER : 0);
    for (; room && total > room; total--) {
        size_t *widest = NULL;
        for (size_t i = 0; i < count; i++)
            if (table->columns[i].left && widths[i] > (widest ? *widest : NARROWEST_CUT))
                widest = &widths[i];
        if (!widest)
            return;
        --*widest;
    }
}

/* Prints as much of `text` as fits, and returns its width. */
static size_t print_within(const char *text, size_t width)
{
    size_t whole = gv_text_width(text);
    if (whole <= width) {
        fputs(text, stdout);
        return whole;
    }
    size_t used = 0;
    for (char character[5]; *text; text += strlen(character)) {
        size_t size = 1;
        while (size < 4 && (text[size] & 0xc0) == 0x80)
            size++;
        snprintf(character, sizeof(character), "%.*s", (int)size, text);
        if (used + gv_text_width(character) >= width)
            break;
        used += gv_text_width(character);
        fputs(character, stdout);
    }
    putchar('~');
    return used + 1;
}

static void print_cell(struct gv_table *table, const char *text)
{
    bool left = table->columns[table->column].left;
    size_t width = table->widths[table->column], printed = 0;
    table->owed += left ? 0 : width - GV_MIN(gv_text_width(text), width);
    if (*text) {
        flockfile(stdout);
        for (; table->owed; table->owed--)
            putchar_unlocked(' ');
        funlockfile(stdout);
        printed = print_within(text, width);
    }
    table->owed += GUTTER + (left ? width - printed : 0);
    if (table->column + 1 == table->count) {
        putchar('\n');
        table->owed = 0;
    }
}

static void add_cell(struct gv_table *table, const char *text)
{
    size_t *width = &table->widths[table->column];
    if (table->pass == MEASURING)
        *width = GV_MAX(*width, gv_text_width(text));
    else
        print_cell(table, text);
    if (++table->column == table->count)
        table->column = 0;
}

void gv_table_cell(struct gv_table *table, const char *format, ...)
{
    char text[SHORT_CELL], safe[4 * SHORT_CELL];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (length >= 0 && length < SHORT_CELL) {
        add_cell(table, gv_text_escape(safe, sizeof(safe), text, SIZE_MAX, GV_TEXT_TERMINAL));
        return;
    }
    va_start(arguments, format);
    GV_AUTO(free) char *long_text = format_safely(format, arguments);
    va_end(arguments);
    add_cell(table, long_text);
}

void gv_table_count(struct gv_table *table, uint64_t count)
{
    add_cell(table, gv_format_count(count).text);
}

void gv_table_time(struct gv_table *table, uint64_t ns)
{
    /* The units line up. */
    struct gv_label time = gv_format_time(ns);
    const char *unit = strchr(time.text, ' '), *padding = !unit ? "   " : unit[2] ? "" : " ";
    memcpy(time.text + strlen(time.text), padding, strlen(padding) + 1);
    add_cell(table, time.text);
}

bool gv_table_next_pass(struct gv_table *table)
{
    if (++table->pass > PRINTING)
        return false;
    while (table->count < GV_TABLE_MOST_COLUMNS && table->columns[table->count].title)
        table->count++;
    if (table->pass == PRINTING)
        fit_terminal(table);
    for (size_t i = 0; i < table->count; i++)
        gv_table_cell(table, "%s", table->columns[i].title);
    return true;
}
