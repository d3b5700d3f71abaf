#include <lzma.h>
#include <string.h>

#include "common/buffer.h"
#include "tools/symbols/elf_file.h"

#define LARGEST_MINI_DEBUG_INFO (256 * GV_MIB)
/* Any number of symbols can share one long name, and each may need a copy. The rest go unnamed. */
#define MOST_COPIED_NAMES (128 * GV_MIB)

static bool has_room(const struct gv_symbol_table *table)
{
    return table->names.size < MOST_COPIED_NAMES;
}

/* Chooses among the aliases of one function as perf does, so that reports can be compared. */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
    int binding = GELF_ST_BIND(symbol->st_info);
    uint32_t strength = (binding != STB_WEAK) + (binding == STB_GLOBAL);
    size_t underscores = strspn(name, "_"), length = strcspn(name, "@");
    return (uint32_t)(symbol->st_size > 0) << 24 | strength << 20 |
           (uint32_t)(15 - GV_MIN(underscores, 15)) << 16 | (uint32_t)GV_MIN(length, 0xffff);
}

/* Assembly often leaves its labels untyped. ARM marks kinds of code with labels such as $t. */
static bool names_code(const GElf_Sym *symbol, const char *name)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (!name || !name[0] || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
        return false;
    return type == STT_FUNC || type == STT_GNU_IFUNC ||
           (type == STT_NOTYPE && name[0] != '$' && name[0] != '.');
}

static void read_table(const struct gv_elf *file, const char *section_name, bool copy_names,
                       struct gv_symbol_table *table)
{
    GElf_Shdr header, home;
    Elf_Scn *section = gv_elf_section(file, section_name, &header);
    Elf_Data *data = section && header.sh_type != SHT_NOBITS ? elf_getdata(section, NULL) : NULL;
    GElf_Sym entry;
    for (int i = 0; data && has_room(table) && gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(file->elf, header.sh_link, entry.st_name);
        if (!names_code(&entry, name) ||
            !gelf_getshdr(elf_getscn(file->elf, entry.st_shndx), &home) ||
            !(home.sh_flags & SHF_EXECINSTR))
            continue;
        struct gv_symbol symbol = {
            .name = name,
            .thumb = file->machine == EM_ARM && (entry.st_value & 1),
            .chooses = GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC,
            .rank = rank_of(&entry, name),
            .open_ended = entry.st_size == 0,
        };
        symbol.start = entry.st_value - symbol.thumb;
        symbol.end = entry.st_size ? symbol.start + entry.st_size : home.sh_addr + home.sh_size;
        /* What follows a label in a stripped file is most likely some other, hidden function. */
        if (symbol.open_ended && header.sh_type == SHT_DYNSYM)
            continue;
        size_t length = strcspn(name, "@"); /* memcpy@@GLIBC_2.14 */
        if (copy_names || name[length])
            symbol.name = gv_arena_copy(&table->names, name, length);
        gv_symbol_table_add(table, symbol);
    }
}

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (data->d_type == ELF_T_RELA)
        return gelf_getrela(data, index, relocation);
    if (!gelf_getrel(data, index, &plain))
        return false;
    *relocation = (GElf_Rela){.r_offset = plain.r_offset, .r_info = plain.r_info};
    return true;
}

/* The PLT has a header and then one stub for each slot of the GOT, in the order of the slots. */
static void read_plt(const struct gv_elf *file, struct gv_symbol_table *table)
{
    bool arm = file->machine == EM_ARM;
    GElf_Shdr plt, relocations, symbols;
    uint64_t header = 0;
    if (!gv_elf_section(file, ".plt.sec", &plt)) {
        if (!gv_elf_section(file, ".plt", &plt))
            return;
        header = file->machine == EM_AARCH64 ? 32 : 16 + 4 * arm;
    }
    struct gv_symbol whole = {plt.sh_addr, plt.sh_addr + plt.sh_size, .name = "@plt"};
    gv_symbol_table_add(table, whole);

    Elf_Data *data =
        elf_getdata(gv_elf_section(file, arm ? ".rel.plt" : ".rela.plt", &relocations), NULL);
    Elf_Data *dynamic = elf_getdata(gv_elf_section(file, ".dynsym", &symbols), NULL);
    if (!data || !dynamic || !data->d_buf || !dynamic->d_buf)
        return;
    GElf_Rela relocation;
    uint64_t first = UINT64_MAX, count = 0;
    for (; read_relocation(data, (int)count, &relocation); count++)
        first = GV_MIN(first, relocation.r_offset);
    /* Stubs of uneven size, as Thumb can make them, stay nameless. */
    if (!count || plt.sh_size < header || (plt.sh_size - header) % (4 * count))
        return;
    uint64_t size = (plt.sh_size - header) / count;
    for (int i = 0; has_room(table) && read_relocation(data, i, &relocation); i++) {
        GElf_Sym target;
        uint64_t slot = (relocation.r_offset - first) / (arm ? 4 : 8);
        const char *name = gelf_getsym(dynamic, (int)GELF_R_SYM(relocation.r_info), &target)
                               ? elf_strptr(file->elf, symbols.sh_link, target.st_name)
                               : NULL;
        if (!name || !name[0] || slot >= count)
            continue;
        struct gv_symbol stub = {.start = plt.sh_addr + header + slot * size, .rank = 1};
        stub.end = stub.start + size;
        stub.name = gv_arena_printf(&table->names, "%s@plt", name);
        gv_symbol_table_add(table, stub);
    }
}

/* MiniDebugInfo is a small ELF file, packed with xz, with the symbols that .dynsym lacks. */
static void read_mini_debug_info(const struct gv_elf *file, struct gv_symbol_table *table)
{
    GElf_Shdr header;
    Elf_Data *packed = elf_getdata(gv_elf_section(file, ".gnu_debugdata", &header), NULL);
    GV_SCOPED(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed || !packed->d_buf ||
        lzma_stream_decoder(&stream, LARGEST_MINI_DEBUG_INFO, 0) != LZMA_OK)
        return;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer image = {0};
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && image.size < LARGEST_MINI_DEBUG_INFO) {
        gv_buffer_reserve(&image, 64 * GV_KIB);
        stream.next_out = image.data + image.size;
        stream.avail_out = image.capacity - image.size;
        result = lzma_code(&stream, LZMA_FINISH);
        image.size = stream.total_out;
    }
    if (result != LZMA_STREAM_END)
        return;
    GV_AUTO(gv_elf_free)
    struct gv_elf *inner = gv_elf_from_memory(file->path, gv_buffer_bytes(&image));
    if (inner)
        read_table(inner, ".symtab", true, table);
}

void gv_elf_read_symbols(const struct gv_elf *file, struct gv_symbol_table *table)
{
    if (file->has_code)
        read_plt(file, table);
    read_table(file, file->has_symbols ? ".symtab" : ".dynsym", false, table);
    if (!file->has_symbols)
        read_mini_debug_info(file, table);
}
