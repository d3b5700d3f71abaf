#include "tools/symbols/disassembly.h"

#include <capstone.h>
#include <inttypes.h>
#include <string.h>

#include "common/buffer.h"
#include "common/memory.h"
#include "tools/symbols/demangle.h"
#include "tools/symbols/private.h"

#define LONGEST_FUNCTION (4 * GV_MIB)

struct decoder {
    struct gv_symbols *symbols;
    struct gv_module *module;
    csh handle;
    cs_insn *found;
    size_t unit; /* what to pass over where there is no instruction */
};

static void close_decoder(struct decoder *decoder)
{
    if (decoder->found)
        cs_free(decoder->found, 1);
    if (decoder->handle)
        cs_close(&decoder->handle);
}

static bool open_decoder(struct decoder *decoder, uint16_t machine, bool thumb)
{
    bool is_x86 = machine == EM_X86_64 || machine == EM_386;
    cs_arch arch = is_x86 ? CS_ARCH_X86 : machine == EM_ARM ? CS_ARCH_ARM : CS_ARCH_ARM64;
    cs_mode mode = is_x86  ? machine == EM_386 ? CS_MODE_32 : CS_MODE_64
                   : thumb ? CS_MODE_THUMB
                           : CS_MODE_ARM;
    if ((!is_x86 && machine != EM_ARM && machine != EM_AARCH64) ||
        cs_open(arch, mode, &decoder->handle) != CS_ERR_OK)
        return false;
    cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
    if (is_x86)
        cs_option(decoder->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    decoder->found = gv_must_exist(cs_malloc(decoder->handle));
    decoder->unit = is_x86 ? 1 : thumb ? 2 : 4;
    return true;
}

/* A direct branch has its target as its last operand, and as nothing but a number. */
static uint64_t target_of(const struct decoder *decoder)
{
    const cs_insn *found = decoder->found;
    const char *last = strrchr(found->op_str, ' ') ?: found->op_str;
    char *end;
    uint64_t target = strtoull(last + strspn(last, " #"), &end, 0);
    bool branches = cs_insn_group(decoder->handle, found, CS_GRP_JUMP) ||
                    cs_insn_group(decoder->handle, found, CS_GRP_CALL) ||
                    cs_insn_group(decoder->handle, found, CS_GRP_BRANCH_RELATIVE);
    return branches && !*end ? target : 0;
}

static const char *spell(const struct decoder *decoder, uint64_t target, uint64_t own_start)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    const cs_insn *found = decoder->found;
    const struct gv_symbol *symbol =
        target ? gv_symbol_table_find(&decoder->module->table, target) : NULL;
    gv_buffer_printf(&text, *found->op_str ? "%-7s %s" : "%s%s", found->mnemonic, found->op_str);
    if (symbol && symbol->start != own_start) {
        GV_AUTO(free) char *plain = gv_demangle(symbol->name, 0);
        gv_buffer_printf(&text, " <%s", plain ?: symbol->name);
        gv_buffer_printf(&text, target > symbol->start ? "+%#" PRIx64 ">" : ">",
                         target - symbol->start);
    } else if (symbol) {
        gv_buffer_printf(&text, " <+%#" PRIx64 ">", target - own_start);
    }
    return gv_arena_string(&decoder->symbols->arena, (const char *)text.data);
}

/* Returns its size. */
static size_t decode(struct decoder *decoder, struct gv_bytes code, const struct gv_map *starts,
                     uint64_t own_start, struct gv_listed_instruction *instruction)
{
    uint64_t address = instruction->address, word = 0;
    struct gv_bytes rest = code;
    bool decoded =
        cs_disasm_iter(decoder->handle, &rest.data, &rest.size, &address, decoder->found);
    for (size_t i = 1; decoded && i < decoder->found->size; i++)
        decoded = !gv_map_get(starts, instruction->location.offset + i);
    if (decoded) {
        instruction->target = target_of(decoder);
        instruction->calls = cs_insn_group(decoder->handle, decoder->found, CS_GRP_CALL) ||
                             !strcmp(decoder->found->mnemonic, "bl");
        instruction->text = spell(decoder, instruction->target, own_start);
        return decoder->found->size;
    }
    size_t size = GV_MIN(decoder->unit, code.size);
    memcpy(&word, code.data, size);
    instruction->text = gv_arena_printf(&decoder->symbols->arena, "(not decoded) %0*" PRIx64,
                                        (int)(2 * size), word);
    return size;
}

static int fail_no_code(const struct gv_location *location, struct gv_error *error)
{
    const struct gv_module *module = location->module;
    gv_fail(error, "this host lacks the code of %s, in %s", location->function->name, module->name);
    if (module->kind == GV_MODULE_FILE)
        return gv_cure(error, "give --sysroot or --debug-dir that build of the file");
    return module->kind == GV_MODULE_KERNEL && !strcmp(module->name, "[kernel]")
               ? gv_cure(error, "give --vmlinux the kernel's ELF file")
               : gv_cure(error, "generated code and the kernel's modules cannot be shown");
}

int gv_disassemble(struct gv_symbols *symbols, const struct gv_location *location,
                   const struct gv_map *starts, gv_disassembly *out, struct gv_error *error)
{
    struct gv_module *module = location->module;
    uint64_t address;
    gv_symbols_lines(symbols, module);
    gv_module_read_symbols(module, &symbols->locator);
    const struct gv_elf *file = module->found.code;
    const struct gv_symbol *found = file && gv_module_address(module, location->offset, &address)
                                        ? gv_symbol_table_find(&module->table, address)
                                        : NULL;
    if (!found)
        return fail_no_code(location, error);
    const struct gv_symbol symbol = *found;
    struct gv_bytes code = gv_elf_bytes_at(file, symbol.start);
    code.size = GV_MIN(code.size, symbol.end - symbol.start);
    if (address - symbol.start >= code.size)
        return fail_no_code(location, error);
    if (code.size > LONGEST_FUNCTION)
        return gv_fail(error, "%s has over 4 MiB of code", location->function->name);
    GV_SCOPED(close_decoder) struct decoder decoder = {.symbols = symbols, .module = module};
    if (!open_decoder(&decoder, file->machine, symbol.thumb))
        return gv_fail(error, "gavial shows the instructions of x86, arm64 and ARM alone");
    for (size_t at = 0; at < code.size;) {
        struct gv_listed_instruction instruction = {
            .address = symbol.start + at,
            .location = {.module = module,
                         .offset = location->offset - address + symbol.start + at,
                         .function = location->function}};
        at += decode(&decoder, (struct gv_bytes){code.data + at, code.size - at}, starts,
                     symbol.start, &instruction);
        gv_symbols_sources(symbols, &instruction.location);
        GV_PUSH(out, instruction);
    }
    return 0;
}
