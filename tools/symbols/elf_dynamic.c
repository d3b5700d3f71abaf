#include "tools/symbols/elf_dynamic.h"

#include <limits.h>
#include <string.h>

#include "common/cursor.h"

static Elf_Data *data_at(const struct gv_elf *file, uint64_t address, uint64_t size, Elf_Type type)
{
    struct gv_bytes bytes = gv_elf_bytes_at(file, address);
    const uint8_t *raw = (const uint8_t *)elf_rawfile(file->elf, NULL);
    return address && size && size <= bytes.size
               ? elf_getdata_rawchunk(file->elf, bytes.data - raw, size, type)
               : NULL;
}

/* No entry tells it. The last symbol is at the end of the chain of the highest bucket. */
static uint64_t count_by_gnu_hash(const struct gv_elf *file, uint64_t address)
{
    struct gv_bytes bytes = gv_elf_bytes_at(file, address);
    struct gv_cursor table = gv_cursor_over(bytes.data, bytes.size);
    uint32_t buckets = gv_cursor_u32(&table), first = gv_cursor_u32(&table), last = 0;
    uint64_t filter =
        (uint64_t)gv_cursor_u32(&table) * gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT);
    gv_cursor_take(&table, sizeof(uint32_t) + filter);
    for (uint32_t i = 0; i < buckets && !table.failed; i++) {
        uint32_t start = gv_cursor_u32(&table);
        last = GV_MAX(last, start);
    }
    if (last < first)
        return first;
    gv_cursor_take(&table, (uint64_t)(last - first) * sizeof(uint32_t));
    while (!(gv_cursor_u32(&table) & 1) && !table.failed)
        last++;
    return table.failed ? 0 : (uint64_t)last + 1;
}

struct gv_elf_dynamic gv_elf_dynamic_read(const struct gv_elf *file)
{
    uint64_t values[DT_NUM] = {0}, count = 0;
    const GElf_Phdr *segment = gv_elf_segment(file, PT_DYNAMIC);
    Elf_Data *entries =
        segment ? data_at(file, segment->p_vaddr, segment->p_filesz, ELF_T_DYN) : NULL;
    GElf_Dyn entry;
    uint64_t gnu_hash = 0;
    for (int i = 0; entries && gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag > 0 && entry.d_tag < DT_NUM)
            values[entry.d_tag] = entry.d_un.d_val;
        gnu_hash = entry.d_tag == DT_GNU_HASH ? entry.d_un.d_ptr : gnu_hash;
    }
    struct gv_bytes hash = gv_elf_bytes_at(file, values[DT_HASH]);
    if (values[DT_HASH] && hash.size >= 2 * sizeof(uint32_t))
        count = gv_load_u32(hash.data + sizeof(uint32_t));
    else if (gnu_hash)
        count = count_by_gnu_hash(file, gnu_hash);
    GElf_Shdr section;
    uint64_t size = gv_elf_section(file, ".dynsym", &section)
                        ? section.sh_size
                        : count * gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);
    struct gv_elf_dynamic dynamic = {
        .symbols = data_at(file, values[DT_SYMTAB], size, ELF_T_SYM),
        .strings = gv_elf_bytes_at(file, values[DT_STRTAB]),
        .relocations = {data_at(file, values[DT_JMPREL], values[DT_PLTRELSZ],
                                values[DT_PLTREL] == DT_RELA ? ELF_T_RELA : ELF_T_REL),
                        data_at(file, values[DT_RELA], values[DT_RELASZ], ELF_T_RELA),
                        data_at(file, values[DT_REL], values[DT_RELSZ], ELF_T_REL)},
    };
    dynamic.strings.size = GV_MIN(dynamic.strings.size, values[DT_STRSZ]);
    while (dynamic.strings.size && dynamic.strings.data[dynamic.strings.size - 1])
        dynamic.strings.size--;
    return dynamic;
}

const char *gv_elf_dynamic_symbol(const struct gv_elf_dynamic *dynamic, size_t index,
                                  GElf_Sym *symbol)
{
    if (!dynamic->symbols || index > INT_MAX || !gelf_getsym(dynamic->symbols, (int)index, symbol))
        return NULL;
    return symbol->st_name < dynamic->strings.size
               ? (const char *)dynamic->strings.data + symbol->st_name
               : "";
}

bool gv_elf_relocation(Elf_Data *data, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (data && data->d_type == ELF_T_RELA)
        return gelf_getrela(data, index, relocation);
    if (!data || !gelf_getrel(data, index, &plain))
        return false;
    *relocation = (GElf_Rela){.r_offset = plain.r_offset, .r_info = plain.r_info};
    return true;
}
