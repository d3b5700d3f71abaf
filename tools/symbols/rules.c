/* Chooses the sources of unwind information for an address, and remembers what they said. */
#include "common/cursor.h"
#include "tools/symbols/plt.h"
#include "tools/symbols/private.h"
#include "tools/symbols/rule.h"

enum {
    /* Enough for the few instructions of _start, which in a stripped file has no size. */
    ENTRY_SIZE = 64,
    /* Data among the code can look like a prologue, so the nearest may not be the one. */
    MOST_PROLOGUES = 2,
    ARM64_LR = 30,
    ARM64_SP = 31,
    ARM64_PC = 32,
    /* x0 in the kernel's signal frame: past siginfo, the head of ucontext, and fault_address. */
    ARM64_SIGNAL_REGISTERS = 128 + 176 + 8,
};

/* mov x8, #__NR_rt_sigreturn; svc #0 */
#define ARM64_SIGRETURN 0xd4000001d2801168ULL

struct request {
    struct gv_symbols *symbols;
    const struct gv_architecture *cpu;
    struct gv_module *module;
    uint64_t address; /* as it was given, but at link time */
    uint64_t within;  /* in the instruction that was running */
    bool interrupted;
    struct gv_rule_draft draft;
    const struct gv_rule **end; /* of the list of rules */
};

/* Puts the draft, if it was `made`, at the end of the list, and starts a fresh one. */
static bool keep(struct request *request, bool made)
{
    struct gv_arena *arena = &request->symbols->arena;
    struct gv_rule_draft *draft = &request->draft;
    struct gv_rule *rule = made ? gv_arena_copy(arena, &draft->rule, sizeof(*rule)) : NULL;
    if (rule)
        rule->steps = gv_arena_copy(arena, draft->steps, rule->count * sizeof(*rule->steps));
    draft->rule = (struct gv_rule){0};
    if (!rule)
        return false;
    *request->end = rule;
    request->end = &rule->other;
    return true;
}

static bool from_cfi(struct request *request, Dwarf_CFI *cfi)
{
    return keep(request, gv_rule_from_cfi(cfi, request->within, request->cpu->registers,
                                          &request->symbols->arena, &request->draft));
}

static bool from_dwarf(struct request *request)
{
    struct gv_module *module = request->module;
    if (from_cfi(request, module->eh_frame))
        return true;
    GElf_Shdr header;
    const struct gv_elf *debug = module->found.debug;
    if (!debug || !gv_elf_section(debug, ".debug_frame", &header))
        return false;
    gv_module_read_dwarf(module, &request->symbols->locator);
    return module->dwarf && from_cfi(request, dwarf_getcfi(module->dwarf));
}

static struct gv_step load(unsigned base, unsigned offset)
{
    return (struct gv_step){GV_STEP_LOAD, .base = (uint8_t)base, .offset = (int32_t)offset};
}

/* The vDSO's trampoline has no unwind information, on purpose: unwinders are to recognise it. */
static bool from_arm64_signal(struct request *request)
{
    struct gv_bytes code = gv_elf_bytes_at(request->module->found.code, request->address);
    if (code.size < 8 || gv_load_u64(code.data) != ARM64_SIGRETURN)
        return false;
    request->draft.rule = (struct gv_rule){
        .cfa = load(ARM64_SP, ARM64_SIGNAL_REGISTERS + 8 * ARM64_SP),
        .return_register = ARM64_PC,
        .signal = true,
    };
    for (unsigned i = 0; i <= ARM64_PC; i++)
        gv_rule_add(&request->draft, i, load(ARM64_SP, ARM64_SIGNAL_REGISTERS + 8 * i));
    return keep(request, true);
}

/* The frame record of x86-64 and arm64: the caller's frame pointer, then the return address. */
static void from_frame_pointer(struct request *request)
{
    const struct gv_architecture *cpu = request->cpu;
    request->draft.rule = (struct gv_rule){
        .cfa = {GV_STEP_VALUE, .base = cpu->fp, .offset = 16},
        .return_register = cpu->pc,
        .guess = true,
    };
    gv_rule_add(&request->draft, cpu->fp, load(cpu->fp, 0));
    gv_rule_add(&request->draft, cpu->pc, load(cpu->fp, 8));
    keep(request, true);
}

/* On arm64 the PLT has no unwind information, and nor have the leaves of some vDSOs. */
static void from_link_register(struct request *request)
{
    request->draft.rule = (struct gv_rule){
        .cfa = {GV_STEP_VALUE, .base = ARM64_SP},
        .return_register = ARM64_LR,
        .guess = true,
    };
    keep(request, true);
}

/* lld describes no stub. On its way to the dynamic linker, one pushes up to two words. */
static void from_x86_stub(struct request *request)
{
    const struct gv_architecture *cpu = request->cpu;
    for (unsigned pushed = 0; pushed <= 16; pushed += 8) {
        request->draft.rule = (struct gv_rule){
            .cfa = {GV_STEP_VALUE, .base = cpu->sp, .offset = (int32_t)pushed + 8},
            .return_register = cpu->pc,
            .guess = true,
        };
        gv_rule_add(&request->draft, cpu->pc, load(cpu->sp, pushed));
        keep(request, true);
    }
}

static bool is_thumb(struct request *request)
{
    struct gv_module *module = request->module;
    gv_module_read_symbols(module, &request->symbols->locator);
    const struct gv_symbol *symbol = gv_symbol_table_find(&module->table, request->address);
    if (symbol && !symbol->open_ended && request->address % 4 == 0)
        return symbol->thumb;
    return gv_arm_looks_like_thumb(module->found.code, (uint32_t)request->address);
}

static void from_arm_code(struct request *request, uint32_t address)
{
    const struct gv_elf *code = request->module->found.code;
    struct gv_rule_draft *draft = &request->draft;
    keep(request, gv_rule_from_arm_return(code, address, request->interrupted, draft));
    uint32_t prologue = gv_arm_prologue_before(code, address);
    for (int i = 0; prologue && i < MOST_PROLOGUES; i++) {
        keep(request, gv_rule_from_arm_prologue(code, prologue, address, draft));
        prologue = gv_arm_prologue_before(code, prologue);
    }
}

static void from_arm(struct request *request)
{
    const struct gv_elf *code = request->module->found.code;
    struct gv_rule_draft *draft = &request->draft;
    uint32_t address = (uint32_t)request->address, within = (uint32_t)request->within;
    if (!request->interrupted) {
        if (!keep(request, gv_rule_from_exidx(code, within, draft)))
            from_arm_code(request, address);
        return;
    }
    /* perf does not record whether the processor was in Thumb state. */
    bool thumb = is_thumb(request);
    struct gv_rule_draft table = {0};
    bool in_table = gv_rule_from_exidx(code, within, &table);
    if (!table.rule.signal)
        from_arm_code(request, address | thumb);
    *draft = table;
    draft->rule.guess = !table.rule.signal;
    keep(request, in_table);
    if (address % 4 == 0)
        keep(request, gv_rule_from_arm_return(code, address | !thumb, true, draft));
}

static void compile(struct request *request, uint64_t offset)
{
    struct gv_module *module = request->module;
    uint16_t machine = request->cpu->machine;
    if (module->kind == GV_MODULE_JIT && machine != EM_ARM)
        from_frame_pointer(request);
    gv_module_locate(module, &request->symbols->locator);
    if (module->kind != GV_MODULE_FILE || !gv_module_address(module, offset, &request->address))
        return;
    request->within =
        (machine == EM_ARM ? request->address & ~1ULL : request->address) - !request->interrupted;

    const struct gv_elf *code = module->found.code;
    if ((code && machine == EM_AARCH64 && from_arm64_signal(request)) || from_dwarf(request) ||
        !code)
        return;
    /* A library's entry point means nothing, unless it is the dynamic loader. */
    bool program = gv_elf_segment(code, PT_PHDR) || !gv_elf_segment(code, PT_DYNAMIC) ||
                   strncmp(module->name, "ld-", 3) == 0;
    if (program && !request->interrupted && request->within - (code->entry & ~1ULL) < ENTRY_SIZE) {
        request->draft.rule.outermost = true;
        keep(request, true);
    } else if (machine == EM_ARM) {
        from_arm(request);
    } else if (machine == EM_AARCH64 && request->interrupted) {
        from_link_register(request);
    } else if (machine == EM_AARCH64) {
        from_frame_pointer(request);
    } else if (request->interrupted && gv_plt_holds(code, request->address)) {
        from_x86_stub(request);
    }
}

const struct gv_rule *gv_rules_at(struct gv_symbols *symbols, const struct gv_architecture *cpu,
                                  struct gv_module *module, uint64_t offset, bool interrupted)
{
    static const struct gv_rule none;
    uint64_t key = offset << 1 | interrupted;
    const struct gv_rule *rules = gv_map_get(&module->rules, key);
    if (!rules) {
        rules = &none;
        compile(&(struct request){symbols, cpu, module, .interrupted = interrupted, .end = &rules},
                offset);
        gv_map_put(&module->rules, key, (void *)rules);
    }
    return rules == &none ? NULL : rules;
}
