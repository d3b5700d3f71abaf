/* Linkers lay stubs out in many ways, so each is known by the slot of the GOT that it jumps
 * through. */
#include "tools/symbols/plt.h"

#include <string.h>

#include "common/cursor.h"
#include "common/map.h"
#include "tools/symbols/elf_dynamic.h"

static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

static void skip(struct gv_cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    if (gv_cursor_left(code) >= size && !memcmp(code->at, bytes, size))
        gv_cursor_take(code, size);
}

/* Each of these returns the slot of a stub that begins at `address`, or 0. */

static uint64_t x86_slot(struct gv_cursor code, uint64_t address)
{
    skip(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
    skip(&code, "\xf2");             /* bnd */
    bool jumps = gv_cursor_u16(&code) == 0x25ff;
    int32_t distance = (int32_t)gv_cursor_u32(&code);
    return jumps && !code.failed && address % 8 == 0
               ? address + gv_cursor_offset(&code) + (uint64_t)distance
               : 0;
}

static uint64_t arm64_slot(struct gv_cursor code, uint64_t address)
{
    skip(&code, "\x5f\x24\x03\xd5"); /* bti c */
    uint64_t page = (address + gv_cursor_offset(&code)) & ~(uint64_t)0xfff;
    uint32_t adrp = gv_cursor_u32(&code), load = gv_cursor_u32(&code);
    uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), sign = 1 << 20;
    return (adrp & 0x9f00001f) == 0x90000010 && (load & 0xffc003ff) == 0xf9400211
               ? page + (((pages ^ sign) - sign) << 12) + (uint64_t)(load >> 10 & 0xfff) * 8
               : 0;
}

static uint64_t arm_slot(struct gv_cursor code, uint64_t address)
{
    skip(&code, "\x78\x47\xc0\x46"); /* from Thumb: bx pc, and one of two fillers */
    skip(&code, "\x78\x47\xfd\xe7");
    uint32_t slot = (uint32_t)(address + gv_cursor_offset(&code) + 8), word = gv_cursor_u32(&code);
    if (word == 0xe59fc004 && gv_cursor_u64(&code) == 0xe59cf000e08cc00f) /* by a constant */
        return (uint32_t)(slot + 4 + gv_cursor_u32(&code));
    if (word >> 12 != 0xe28fc) /* add ip, pc */
        return 0;
    for (int adds = 0; adds == 0 || (adds < 3 && word >> 12 == 0xe28cc); adds++) {
        unsigned rotation = 2 * (word >> 8 & 15);
        slot += (word & 0xff) >> rotation | (word & 0xff) << (32 - rotation) % 32;
        word = gv_cursor_u32(&code);
    }
    return word >> 12 == 0xe5bcf ? slot + (word & 0xfff) : 0; /* ldr pc, [ip]! */
}

/* A slot of the file's own IFUNC has no symbol, but the address of the function that chooses. */
static void name_slots(const struct gv_elf *file, struct gv_symbol_table *table,
                       struct gv_map *names)
{
    struct gv_elf_dynamic dynamic = gv_elf_dynamic_read(file);
    GElf_Shdr header;
    if (!dynamic.relocations[0])
        dynamic.relocations[0] = elf_getdata(gv_elf_section(file, ".rela.plt", &header), NULL);
    uint32_t of_ifunc = file->machine == EM_X86_64 ? R_X86_64_IRELATIVE : R_AARCH64_IRELATIVE;
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (size_t list = 0; list < GV_LENGTH(dynamic.relocations); list++) {
        for (int i = 0; gv_elf_relocation(dynamic.relocations[list], i, &relocation); i++) {
            const char *name =
                gv_elf_dynamic_symbol(&dynamic, GELF_R_SYM(relocation.r_info), &symbol);
            const struct gv_symbol *chooser =
                GELF_R_TYPE(relocation.r_info) == of_ifunc
                    ? gv_symbol_table_find(table, (uint64_t)relocation.r_addend)
                    : NULL;
            name = chooser ? chooser->name : name;
            if (name && *name)
                gv_map_put(names, relocation.r_offset, (void *)name);
        }
    }
}

static void read_stubs(const struct gv_elf *file, const GElf_Shdr *section,
                       const struct gv_map *names, struct gv_symbol_table *table)
{
    uint64_t (*slot_of)(struct gv_cursor, uint64_t) = file->machine == EM_ARM       ? arm_slot
                                                      : file->machine == EM_AARCH64 ? arm64_slot
                                                                                    : x86_slot;
    struct gv_bytes code = gv_elf_bytes_at(file, section->sh_addr);
    code.size = GV_MIN(code.size, section->sh_size);
    uint64_t end = section->sh_addr + code.size, last_slot = 0;
    struct gv_symbol stub = {.start = section->sh_addr, .name = "@plt", .rank = 1};
    for (size_t at = 0; at < code.size && gv_symbol_table_has_room(table); at += 4) {
        uint64_t slot =
            slot_of(gv_cursor_over(code.data + at, code.size - at), section->sh_addr + at);
        const char *name = slot && slot != last_slot ? gv_map_get(names, slot) : NULL;
        /* The header of arm64's PLT also has a slot, and is no stub. */
        if (!slot || slot == last_slot ||
            (!name && stub.start == section->sh_addr && *stub.name == '@'))
            continue;
        stub.end = section->sh_addr + at;
        if (stub.end > stub.start)
            gv_symbol_table_add(table, stub);
        stub.start = stub.end;
        stub.name = gv_arena_printf(&table->names, "%s@plt", name ?: "");
        last_slot = slot;
    }
    stub.end = end;
    gv_symbol_table_add(table, stub);
}

void gv_plt_read(const struct gv_elf *file, struct gv_symbol_table *table)
{
    GV_SCOPED(gv_map_clear) struct gv_map names = {0};
    GElf_Shdr section;
    bool named = false;
    for (size_t i = 0; i < GV_LENGTH(sections); i++) {
        if (!gv_elf_section(file, sections[i], &section))
            continue;
        if (!named)
            name_slots(file, table, &names);
        named = true;
        read_stubs(file, &section, &names, table);
    }
}

bool gv_plt_holds(const struct gv_elf *file, uint64_t address)
{
    GElf_Shdr section;
    for (size_t i = 0; i < GV_LENGTH(sections); i++)
        if (gv_elf_section(file, sections[i], &section) &&
            address - section.sh_addr < section.sh_size)
            return true;
    return false;
}
