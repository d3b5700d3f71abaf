/* Go's runtime needs the names of its functions, so a stripped program still has them. */
#include <string.h>

#include "common/cursor.h"
#include "tools/symbols/elf_file.h"

#define SINCE_1_18 0xfffffff0
#define SINCE_1_20 0xfffffff1

enum header_word {
    FUNCTIONS,
    TEXT_START = 2,
    NAMES_AT,
    TABLE_AT = 7,
    HEADER_WORDS,
};

static struct gv_cursor cursor_at(struct gv_bytes bytes, uint64_t offset)
{
    struct gv_cursor cursor = gv_cursor_over(bytes.data, bytes.size);
    gv_cursor_take(&cursor, offset);
    return cursor;
}

void gv_elf_read_go_symbols(const struct gv_elf *file, struct gv_symbol_table *table)
{
    GElf_Shdr section, text;
    if (!(gv_elf_section(file, ".gopclntab", &section) ||
          gv_elf_section(file, ".data.rel.ro.gopclntab", &section)) ||
        !gv_elf_section(file, ".text", &text))
        return;
    struct gv_bytes bytes = gv_elf_bytes_at(file, section.sh_addr);
    bytes.size = GV_MIN(bytes.size, section.sh_size);
    struct gv_cursor head = cursor_at(bytes, 0);
    uint32_t magic = gv_cursor_u32(&head), word_size = gv_cursor_u32(&head) >> 24;
    uint64_t header[HEADER_WORDS];
    for (size_t i = 0; i < HEADER_WORDS; i++)
        header[i] = word_size == 8 ? gv_cursor_u64(&head) : gv_cursor_u32(&head);
    if (head.failed || (magic != SINCE_1_18 && magic != SINCE_1_20))
        return;
    uint64_t base = header[TEXT_START] ?: text.sh_addr;
    /* Each function has its start and the place of its record. One more start ends the last. */
    struct gv_cursor entries = cursor_at(bytes, header[TABLE_AT]);
    struct gv_symbol symbol = {.end = base + gv_cursor_u32(&entries), .rank = 1};
    for (uint64_t i = 0; i < header[FUNCTIONS]; i++) {
        struct gv_cursor record = cursor_at(bytes, header[TABLE_AT] + gv_cursor_u32(&entries) + 4);
        struct gv_cursor name = cursor_at(bytes, header[NAMES_AT] + gv_cursor_u32(&record));
        symbol.start = symbol.end;
        symbol.end = base + gv_cursor_u32(&entries);
        symbol.name = (const char *)name.at;
        if (entries.failed || record.failed || name.failed ||
            !memchr(name.at, 0, GV_MIN(gv_cursor_left(&name), 64 * GV_KIB)))
            return;
        if (*symbol.name && symbol.start < symbol.end)
            gv_symbol_table_add(table, symbol);
    }
}
