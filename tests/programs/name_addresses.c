/* Prints a file's symbols as gavial has them: each one's start, end and name. */
#include <inttypes.h>
#include <stdio.h>

#include "tools/symbols/elf_file.h"

int main(int argc, char **argv)
{
    GV_AUTO(gv_elf_free) struct gv_elf *file = gv_elf_open(argv[1]);
    GV_SCOPED(gv_symbol_table_clear) struct gv_symbol_table table = {0};
    if (!file)
        return 1;
    gv_elf_read_symbols(file, &table);
    GV_EACH (symbol, &table.symbols)
        printf("%" PRIx64 " %" PRIx64 " %s\n", symbol->start, symbol->end, symbol->name);
    return 0;
}
