#include "tools/cli/table.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "common/text.h"
#include "common/units.h"

enum {
    MAX_COLUMNS = 32,
    GUTTER = 2,
    NARROWEST_CUT = 10,
};

size_t gv_terminal_width(int fd)
{
    struct winsize size;
    if (!isatty(fd))
        return 0;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

/* Returns the escaped text, to be freed, or NULL. */
GV_PRINTF(1, 0) static char *format_safely(const char *format, va_list arguments)
{
    char *text;
    int length = vasprintf(&text, format, arguments);
    if (length < 0)
        return NULL;
    size_t size = (size_t)length * 4 + 1;
    char *safe = malloc(size);
    if (safe)
        gv_text_escape(safe, size, text, (size_t)length, GV_TEXT_TERMINAL);
    free(text);
    return safe;
}

void gv_print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    GV_AUTO(free) char *text = format_safely(format, arguments);
    va_end(arguments);
    puts(text ?: "[out of memory]");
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

void gv_table_clear(struct gv_table *table)
{
    GV_RELEASE(&table->cells);
    gv_arena_clear(&table->arena);
}

void gv_table_cell(struct gv_table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    GV_AUTO(free) char *text = format_safely(format, arguments);
    va_end(arguments);
    const char *cell = text ? gv_arena_string(&table->arena, text) : NULL;
    table->failed |= !cell || !GV_PUSH(&table->cells, cell);
}

void gv_table_count(struct gv_table *table, uint64_t count)
{
    gv_table_cell(table, "%s", gv_format_count(count).text);
}

void gv_table_time(struct gv_table *table, uint64_t ns)
{
    /* The units line up. */
    struct gv_label time = gv_format_time(ns);
    const char *unit = strchr(time.text, ' ');
    gv_table_cell(table, "%s%s", time.text, !unit ? "   " : unit[2] ? "" : " ");
}

void gv_table_share(struct gv_table *table, uint64_t part, uint64_t whole)
{
    if (whole)
        gv_table_cell(table, "%.1f%%", 100.0 * (double)part / (double)whole);
    else
        gv_table_cell(table, "-");
}

static void fit_terminal(const struct gv_table *table, size_t *widths, size_t count)
{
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
    if (gv_text_width(text) <= width) {
        fputs(text, stdout);
        return gv_text_width(text);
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

static void print_row(const struct gv_table *table, const char *const *cells, const size_t *widths,
                      size_t count)
{
    size_t owed = 0; /* spaces, which a row does not end in */
    for (size_t i = 0; i < count; i++) {
        bool left = table->columns[i].left;
        owed += left ? 0 : widths[i] - gv_text_width(cells[i]);
        size_t printed = 0;
        if (*cells[i]) {
            printf("%*s", (int)owed, "");
            owed = 0;
            printed = print_within(cells[i], widths[i]);
        }
        owed += GUTTER + (left ? widths[i] - printed : 0);
    }
    putchar('\n');
}

int gv_table_print(const struct gv_table *table, struct gv_error *error)
{
    if (table->failed)
        return gv_fail_memory(error);
    const char *titles[MAX_COLUMNS];
    size_t widths[MAX_COLUMNS], count = 0;
    for (; count < MAX_COLUMNS && table->columns[count].title; count++) {
        titles[count] = table->columns[count].title;
        widths[count] = gv_text_width(titles[count]);
    }
    if (!count)
        return 0;
    for (size_t i = 0; i < table->cells.count; i++)
        widths[i % count] = GV_MAX(widths[i % count], gv_text_width(table->cells.items[i]));
    fit_terminal(table, widths, count);
    print_row(table, titles, widths, count);
    for (size_t i = 0; i + count <= table->cells.count; i += count)
        print_row(table, table->cells.items + i, widths, count);
    return 0;
}
