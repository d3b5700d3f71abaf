/* What the dynamic linker reads of a file. It is there even if the section headers are gone. */
#pragma once

#include "tools/symbols/elf_file.h"

/* Each part may be missing. They last as long as the file. */
struct gv_elf_dynamic {
    Elf_Data *symbols;
    struct gv_bytes strings;
    Elf_Data *relocations[3];
};

struct gv_elf_dynamic gv_elf_dynamic_read(const struct gv_elf *file);
/* Returns its name, or NULL if there is no such symbol. */
const char *gv_elf_dynamic_symbol(const struct gv_elf_dynamic *dynamic, size_t index,
                                  GElf_Sym *symbol);
/* Of either kind. False past the last. */
bool gv_elf_relocation(Elf_Data *data, int index, GElf_Rela *relocation);
