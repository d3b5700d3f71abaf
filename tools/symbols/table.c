#include "tools/symbols/table.h"

#include <ctype.h>
#include <string.h>

#include "common/search.h"
#include "common/text.h"

enum {
    LONGEST_LINE = 4096,
    /* The last function of the kernel, or of a module, has nothing after it to end it. */
    LONGEST_KERNEL_FUNCTION = 128 * 1024,
};

void gv_symbol_table_clear(struct gv_symbol_table *table)
{
    GV_RELEASE(&table->symbols);
    gv_arena_clear(&table->names);
}

void gv_symbol_table_add(struct gv_symbol_table *table, struct gv_symbol symbol)
{
    table->sorted = false;
    GV_PUSH(&table->symbols, symbol);
}

/* Moves the next line of `text` into `line`, cut to fit and trimmed. */
static char *next_line(struct gv_bytes *text, char line[LONGEST_LINE])
{
    if (!text->size)
        return NULL;
    const uint8_t *newline = memchr(text->data, '\n', text->size);
    size_t length = newline ? (size_t)(newline - text->data) + 1 : text->size;
    size_t kept = GV_MIN(length, LONGEST_LINE - 1);
    memcpy(line, text->data, kept);
    line[kept] = '\0';
    text->data += length;
    text->size -= length;
    return gv_text_trim(strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line);
}

/* Steps over a hexadecimal number and the spaces that must follow it. */
static bool take_hex(char **at, uint64_t *value)
{
    if (!isxdigit((unsigned char)**at))
        return false;
    *value = strtoull(*at, at, 16);
    size_t spaces = strspn(*at, " \t");
    *at += spaces;
    return spaces > 0;
}

void gv_symbol_table_add_kallsyms(struct gv_symbol_table *table, struct gv_bytes text)
{
    char line[LONGEST_LINE];
    for (char *at; (at = next_line(&text, line));) {
        struct gv_symbol symbol = {.open_ended = true};
        /* kptr_restrict shows every address as zero. */
        if (!take_hex(&at, &symbol.start) || !symbol.start || !strchr("tTwW", at[0]) ||
            at[1] != ' ' || at[2] == '$')
            continue;
        char *name = at + 2, *module = strchr(name, '[');
        symbol.name = gv_arena_copy(&table->names, name, strcspn(name, " \t"));
        if (module)
            symbol.module = gv_arena_copy(&table->names, module + 1, strcspn(module + 1, "]"));
        /* Of the aliases in this list, perf shows the last. */
        symbol.rank = (uint32_t)table->symbols.count;
        symbol.end = symbol.start + GV_MIN(LONGEST_KERNEL_FUNCTION, ~symbol.start);
        gv_symbol_table_add(table, symbol);
    }
}

void gv_symbol_table_add_jit_map(struct gv_symbol_table *table, struct gv_bytes text)
{
    char line[LONGEST_LINE];
    for (char *at; (at = next_line(&text, line));) {
        struct gv_symbol symbol = {.rank = (uint32_t)table->symbols.count};
        uint64_t size;
        if (!take_hex(&at, &symbol.start) || !take_hex(&at, &size) || size > ~symbol.start)
            continue;
        symbol.end = symbol.start + size;
        symbol.name = gv_arena_string(&table->names, at);
        gv_symbol_table_add(table, symbol);
    }
}

static int by_start(const void *left, const void *right)
{
    const struct gv_symbol *a = left, *b = right;
    return a->start != b->start ? GV_COMPARE(a->start, b->start) : strcmp(a->name, b->name);
}

static void sort(struct gv_symbol_table *table)
{
    GV_SORT(&table->symbols, by_start);
    struct gv_symbol *symbols = table->symbols.items;
    uint64_t reach = 0;
    for (size_t i = 0, next = 0; i < table->symbols.count; i++) {
        while (next < table->symbols.count && symbols[next].start <= symbols[i].start)
            next++;
        if (symbols[i].open_ended && next < table->symbols.count)
            symbols[i].end = GV_MIN(symbols[i].end, symbols[next].start);
        symbols[i].reach = reach = GV_MAX(reach, symbols[i].end);
    }
    table->sorted = true;
}

const struct gv_symbol *gv_symbol_table_find(struct gv_symbol_table *table, uint64_t address)
{
    if (!table->sorted)
        sort(table);
    const struct gv_symbol *symbols = table->symbols.items, *best = NULL;
    size_t after = GV_COUNT_UP_TO(&table->symbols, start, address);
    for (; after > 0 && symbols[after - 1].reach > address; after--) {
        const struct gv_symbol *symbol = &symbols[after - 1];
        if (address < symbol->end && (!best || symbol->rank > best->rank))
            best = symbol;
    }
    return best;
}

const struct gv_symbol *gv_symbol_table_named(const struct gv_symbol_table *table, const char *name)
{
    GV_EACH (symbol, &table->symbols)
        if (strcmp(symbol->name, name) == 0)
            return symbol;
    return NULL;
}
