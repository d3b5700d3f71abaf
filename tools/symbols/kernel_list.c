#include "tools/symbols/kernel_list.h"

#include <limits.h>

#include "common/file.h"

#define LONGEST_LIST (256 * GV_MIB)

static bool runs_here(const struct gv_build_id *id)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer notes = {0};
    return gv_file_read(AT_FDCWD, "/sys/kernel/notes", GV_MIB, &notes) == 0 &&
           memmem(notes.data, notes.size, id->bytes, id->size);
}

/* Returns the address of _text in the list, or 0. */
static uint64_t read_list(struct gv_symbol_table *table, const char *path)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer list = {0};
    if (gv_file_read(AT_FDCWD, path, LONGEST_LIST, &list) == 0)
        gv_symbol_table_add_kallsyms(table, gv_buffer_bytes(&list));
    const struct gv_symbol *text = gv_symbol_table_named(table, "_text");
    return text ? text->start : 0;
}

static void drop_modules(struct gv_symbol_table *table)
{
    size_t kept = 0;
    GV_EACH (symbol, &table->symbols)
        if (!symbol->module)
            table->symbols.items[kept++] = *symbol;
    table->symbols.count = kept;
}

void gv_kernel_list_read(struct gv_symbol_table *table, const struct gv_build_id *id, uint64_t text)
{
    struct gv_build_id_text hex = gv_build_id_format(id);
    const char *home = getenv("HOME");
    uint64_t found = 0;
    if (text && id->size && home) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%s/.debug/.build-id/%.2s/%s/kallsyms", home, hex.text,
                 hex.text + 2);
        found = read_list(table, path);
    }
    if (text && !found && (!id->size || runs_here(id)))
        found = read_list(table, "/proc/kallsyms");
    /* With no build id, only the random place of this boot's kernel vouches for it. */
    if (!found || (found != text && !id->size))
        table->symbols.count = 0;
    else if (found != text)
        drop_modules(table);
}
