/* Where a program's functions begin and end, by its symbols and its unwinding tables. */
#include "common/cursor.h"
#include "common/search.h"
#include "daemon/probes/program.h"

enum {
    SYMBOLS_AT_ONCE = 2048,
    LONGEST_SYMBOL = 1024,
    MOST_FUNCTIONS = 1 << 20,
    MOST_SYMBOLS = 1 << 23,
    PIECE = 65536,
};

static Elf64_Sym symbol_at(const struct gv_program *program, const uint8_t *table, size_t index)
{
    if (program->wide)
        return ((const Elf64_Sym *)table)[index];
    const Elf32_Sym *narrow = (const Elf32_Sym *)table + index;
    return (Elf64_Sym){.st_name = narrow->st_name,
                       .st_info = narrow->st_info,
                       .st_shndx = narrow->st_shndx,
                       .st_value = narrow->st_value,
                       .st_size = narrow->st_size};
}

void gv_program_symbols(const struct gv_program *program, bool named,
                        void (*take)(void *context, const struct gv_program_symbol *symbol),
                        void *context)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer table = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer name = {0};
    const Elf64_Shdr *section =
        gv_program_section(program, ".symtab") ?: gv_program_section(program, ".dynsym");
    if (!section || section->sh_link >= program->sections.count)
        return;
    uint64_t names = program->sections.items[section->sh_link].sh_offset;
    size_t size = program->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    size_t total = (size_t)GV_MIN(section->sh_size / size, MOST_SYMBOLS);
    for (size_t first = 0; first < total; first += SYMBOLS_AT_ONCE) {
        size_t count = GV_MIN(total - first, SYMBOLS_AT_ONCE);
        if (!gv_program_read(program, section->sh_offset + first * size, count * size, &table))
            return;
        for (size_t i = 0; i < count; i++) {
            Elf64_Sym entry = symbol_at(program, table.data, i);
            int type = ELF64_ST_TYPE(entry.st_info);
            if ((type != STT_FUNC && type != STT_GNU_IFUNC) || entry.st_shndx == SHN_UNDEF)
                continue;
            if (named)
                gv_program_read(program, names + entry.st_name, LONGEST_SYMBOL, &name);
            if (!named || name.size)
                take(context, &(struct gv_program_symbol){.name = (const char *)name.data,
                                                          .address = entry.st_value,
                                                          .size = entry.st_size,
                                                          .chooses = type == STT_GNU_IFUNC});
        }
    }
}

static void add_function(struct gv_program *program, struct gv_known_function function)
{
    if (function.size && program->functions.count < MOST_FUNCTIONS &&
        function.start + function.size <= gv_program_code_at(program, function.start).end)
        GV_PUSH(&program->functions, function);
}

static void add_symbol(void *context, const struct gv_program_symbol *symbol)
{
    struct gv_program *program = context;
    bool thumb = program->machine == EM_ARM && symbol->address & 1;
    add_function(program, (struct gv_known_function){.start = symbol->address - thumb,
                                                     .size = (uint32_t)symbol->size,
                                                     .has_symbol = true,
                                                     .thumb = thumb});
}

/* The address of .eh_frame, or 0. Without sections, the table that leads to it says so. */
static uint64_t find_unwinding(const struct gv_program *program)
{
    enum {
        RELATIVE_32_BITS = 0x1b,
    };
    GV_SCOPED(gv_buffer_clear) struct gv_buffer head = {0};
    const Elf64_Shdr *section = gv_program_section(program, ".eh_frame");
    GV_EACH (segment, &program->segments)
        if (!section && segment->p_type == PT_GNU_EH_FRAME &&
            gv_program_read(program, segment->p_offset, 8, &head) &&
            head.data[1] == RELATIVE_32_BITS)
            return segment->p_vaddr + 4 + (uint64_t)(int32_t)gv_load_u32(head.data + 4);
    return section ? section->sh_addr : 0;
}

/*
 * Each entry has its length, a word that is 0 unless it is about a function, and then that
 * function's start, counted from there, and its size. Compilers give those last two 32 bits each.
 * With any other encoding they would not lie in the code, and are left out.
 */
static void add_unwinding(struct gv_program *program)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer piece = {0};
    uint64_t address = find_unwinding(program), read_at = 0;
    for (size_t count = 0; count < MOST_FUNCTIONS; count++) {
        uint64_t offset = gv_program_offset(program, address);
        if (offset - read_at + 16 > piece.size)
            gv_program_read(program, read_at = offset, PIECE, &piece);
        struct gv_cursor entry = gv_cursor_over(piece.data, piece.size);
        gv_cursor_take(&entry, offset - read_at);
        uint32_t length = gv_cursor_u32(&entry), is_function = gv_cursor_u32(&entry);
        uint64_t start = address + 8 + (uint64_t)(int32_t)gv_cursor_u32(&entry);
        uint32_t size = gv_cursor_u32(&entry);
        if (!offset || !length || entry.failed)
            return;
        if (is_function)
            add_function(program, (struct gv_known_function){.start = start, .size = size});
        address += 4 + (uint64_t)length;
    }
}

/* Of those with one start, a search finds the last. */
static int by_start(const void *left, const void *right)
{
    const struct gv_known_function *a = left, *b = right;
    return GV_COMPARE(a->start, b->start) ?: GV_COMPARE(a->has_symbol, b->has_symbol) ?: GV_COMPARE(a->size, b->size);
}

void gv_program_find_functions(struct gv_program *program)
{
    if (program->functions.count)
        return;
    gv_program_symbols(program, false, add_symbol, program);
    /* On 32-bit ARM the tables do not say which code is Thumb. */
    if (program->machine != EM_ARM)
        add_unwinding(program);
    GV_SORT(&program->functions, by_start);
}

const struct gv_known_function *gv_program_function_at(const struct gv_program *program,
                                                       uint64_t address)
{
    size_t count = GV_COUNT_UP_TO(&program->functions, start, address);
    const struct gv_known_function *last = count ? &program->functions.items[count - 1] : NULL;
    return last && address - last->start < last->size ? last : NULL;
}

struct gv_range gv_program_unknown_at(const struct gv_program *program, uint64_t address)
{
    struct gv_range range = gv_program_code_at(program, address);
    const struct gv_known_function *functions = program->functions.items;
    size_t count = GV_COUNT_UP_TO(&program->functions, start, address);
    if (count)
        range.start = GV_MAX(range.start, functions[count - 1].start + functions[count - 1].size);
    if (count < program->functions.count)
        range.end = GV_MIN(range.end, functions[count].start);
    return range;
}
