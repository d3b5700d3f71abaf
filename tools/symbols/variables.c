/* From an address of data to its name. Only code's mappings are recorded, and data lies with it. */
#include <inttypes.h>
#include <libiberty/demangle.h>
#include <string.h>

#include "tools/symbols/private.h"

static const char *find_in(struct gv_symbols *symbols, const struct gv_elf *file, uint64_t address)
{
    GElf_Shdr header;
    GElf_Sym entry;
    Elf_Scn *section =
        file ? gv_elf_section(file, file->has_symbols ? ".symtab" : ".dynsym", &header) : NULL;
    Elf_Data *data = section && header.sh_type != SHT_NOBITS ? elf_getdata(section, NULL) : NULL;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        if (GELF_ST_TYPE(entry.st_info) != STT_OBJECT || entry.st_shndx == SHN_UNDEF ||
            address - entry.st_value >= entry.st_size)
            continue;
        const char *name = elf_strptr(file->elf, header.sh_link, entry.st_name);
        if (!name || !*name)
            continue;
        GV_AUTO(free) char *plain = strncmp(name, "_Z", 2) ? NULL : cplus_demangle(name, DMGL_AUTO);
        return address == entry.st_value ? gv_arena_string(&symbols->arena, plain ?: name)
                                         : gv_arena_printf(&symbols->arena, "%s+0x%" PRIx64,
                                                           plain ?: name, address - entry.st_value);
    }
    return NULL;
}

const char *gv_symbols_variable(struct gv_symbols *symbols, uint32_t pid, uint64_t time,
                                uint64_t code, uint64_t address)
{
    const struct gv_region *region = gv_spaces_find(&symbols->spaces, pid, time, code);
    if (!region || region->module->kind != GV_MODULE_FILE)
        return NULL;
    uint64_t linked;
    gv_module_locate(region->module, &symbols->locator);
    if (!gv_module_address(region->module, code - region->start + region->offset, &linked))
        return NULL;
    const struct gv_found *found = &region->module->found;
    return find_in(symbols, found->debug, address - code + linked)
               ?: find_in(symbols, found->code, address - code + linked);
}
