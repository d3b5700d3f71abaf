#include <lzma.h>
#include <string.h>

#include "common/buffer.h"
#include "tools/symbols/elf_dynamic.h"
#include "tools/symbols/plt.h"

#define LARGEST_MINI_DEBUG_INFO (256 * GV_MIB)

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

static bool is_executable(const struct gv_elf *file, uint64_t address)
{
    GV_EACH (segment, &file->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            address - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

/* One without a size ends at `limit` at the latest. */
static void add_symbol(const struct gv_elf *file, const GElf_Sym *entry, const char *name,
                       uint64_t limit, bool copy_name, struct gv_symbol_table *table)
{
    struct gv_symbol symbol = {
        .name = name,
        .thumb = file->machine == EM_ARM && (entry->st_value & 1),
        .chooses = GELF_ST_TYPE(entry->st_info) == STT_GNU_IFUNC,
        .rank = rank_of(entry, name),
        .open_ended = entry->st_size == 0,
    };
    symbol.start = entry->st_value - symbol.thumb;
    symbol.end = entry->st_size ? symbol.start + entry->st_size : limit;
    size_t length = strcspn(name, "@"); /* memcpy@@GLIBC_2.14 */
    if (copy_name || name[length])
        symbol.name = gv_arena_copy(&table->names, name, length);
    gv_symbol_table_add(table, symbol);
}

static void read_table(const struct gv_elf *file, bool copy_names, struct gv_symbol_table *table)
{
    GElf_Shdr header, home;
    Elf_Scn *section = gv_elf_section(file, ".symtab", &header);
    Elf_Data *data = section && header.sh_type != SHT_NOBITS ? elf_getdata(section, NULL) : NULL;
    GElf_Sym entry;
    for (int i = 0; data && gv_symbol_table_has_room(table) && gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(file->elf, header.sh_link, entry.st_name);
        if (names_code(&entry, name) &&
            gelf_getshdr(elf_getscn(file->elf, entry.st_shndx), &home) &&
            home.sh_flags & SHF_EXECINSTR)
            add_symbol(file, &entry, name, home.sh_addr + home.sh_size, copy_names, table);
    }
}

/* What follows a label in a stripped file is most likely some other, hidden function. */
static void read_dynamic_table(const struct gv_elf *file, struct gv_symbol_table *table)
{
    struct gv_elf_dynamic dynamic = gv_elf_dynamic_read(file);
    GElf_Sym entry;
    const char *name;
    for (size_t i = 0;
         gv_symbol_table_has_room(table) && (name = gv_elf_dynamic_symbol(&dynamic, i, &entry));
         i++)
        if (names_code(&entry, name) && entry.st_size && is_executable(file, entry.st_value))
            add_symbol(file, &entry, name, 0, false, table);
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
        read_table(inner, true, table);
}

void gv_elf_read_symbols(const struct gv_elf *file, struct gv_symbol_table *table)
{
    if (file->has_symbols) {
        read_table(file, false, table);
    } else if (file->has_code) {
        read_dynamic_table(file, table);
        gv_elf_read_go_symbols(file, table);
        read_mini_debug_info(file, table);
    }
    if (file->has_code)
        gv_plt_read(file, table);
}
