/* Walks a sample's user stack, from its registers and the bytes above its stack pointer. */
#include <linux/perf_event.h>

#include "tools/symbols/private.h"
#include "tools/symbols/registers.h"

/* perf: ax bx cx dx si di bp sp ip, flags and six segments, r8 to r15. */
static const int8_t x86_64_from_perf[] = {0,  3,  2,  1,  4, 5, 6,  7,  16, -1, -1, -1,
                                          -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15};

static const struct gv_architecture x86_64 = {
    EM_X86_64,
    .word = 8,
    .registers = 17,
    .pc = 16,
    .sp = 7,
    .fp = 6,
    .from_perf = x86_64_from_perf,
    .perf_registers = GV_LENGTH(x86_64_from_perf),
};
static const struct gv_architecture arm64 = {
    EM_AARCH64, .word = 8, .registers = 32, .pc = 32, .sp = 31, .fp = 29, .perf_registers = 33,
};
static const struct gv_architecture arm = {
    EM_ARM, .word = 4, .registers = 16, .pc = GV_ARM_PC, .sp = GV_ARM_SP, .perf_registers = 16,
};

struct frame {
    struct gv_registers registers;
    uint64_t pc;      /* with the Thumb bit, if it is a return address */
    bool interrupted; /* so it is no return address */
    const struct gv_region *region;
};

struct walk {
    struct gv_symbols *symbols;
    const struct gv_stack_input *sample;
    const struct gv_architecture *cpu;
    struct gv_stack_bytes stack;
};

static const struct gv_architecture *architecture_of(uint16_t machine, uint64_t abi)
{
    bool wide = abi == PERF_SAMPLE_REGS_ABI_64;
    if (machine == EM_X86_64)
        return wide ? &x86_64 : NULL;
    if (machine == EM_AARCH64 || machine == EM_ARM)
        return wide ? &arm64 : &arm;
    return NULL;
}

static bool read_registers(const struct walk *walk, struct gv_registers *registers)
{
    const struct gv_architecture *cpu = walk->cpu;
    const uint64_t *value = walk->sample->registers;
    *registers = (struct gv_registers){0};
    for (int i = 0; i < cpu->perf_registers; i++) {
        if (!(walk->sample->register_mask >> i & 1))
            continue;
        int number = cpu->from_perf ? cpu->from_perf[i] : i;
        if (number >= 0) {
            registers->values[number] = cpu->word == 8 ? *value : (uint32_t)*value;
            registers->known |= 1ULL << number;
        }
        value++;
    }
    return (registers->known >> cpu->pc & 1) && (registers->known >> cpu->sp & 1);
}

static bool find_region(const struct walk *walk, struct frame *frame)
{
    uint64_t within = frame->pc - !frame->interrupted;
    frame->region =
        gv_spaces_find(&walk->symbols->spaces, walk->sample->pid, walk->sample->time, within);
    return frame->region;
}

/* Pointer authentication signs a return address in the bits that the kernel's layout leaves. */
static bool find_signed_region(const struct walk *walk, struct frame *frame)
{
    static const unsigned address_bits[] = {52, 48, 47, 42, 39, 36};
    for (size_t i = 0; i < GV_LENGTH(address_bits); i++) {
        frame->pc &= (1ULL << address_bits[i]) - 1;
        if (find_region(walk, frame))
            return true;
    }
    return false;
}

static uint64_t offset_of(const struct frame *frame)
{
    return frame->pc - frame->region->start + frame->region->offset;
}

/* A handler returns to a trampoline that nothing called. */
static bool is_plausible(const struct walk *walk, const struct frame *frame)
{
    struct gv_module *module = frame->region->module;
    uint64_t address;
    gv_module_locate(module, &walk->symbols->locator);
    if (walk->cpu != &arm || !module->found.code)
        return true;
    if (gv_module_address(module, offset_of(frame), &address) &&
        gv_arm_follows_call(module->found.code, (uint32_t)address))
        return true;
    const struct gv_rule *rule =
        gv_rules_at(walk->symbols, walk->cpu, module, offset_of(frame), false);
    return rule && rule->signal;
}

/* Returns GV_CUT_NONE if the rule gives a caller, which has no region if the stack ends here. */
static enum gv_cut follow(struct walk *walk, const struct gv_rule *rule, struct frame *callee,
                          struct frame *caller)
{
    const struct gv_architecture *cpu = walk->cpu;
    caller->region = NULL;
    if (rule->outermost)
        return GV_CUT_NONE;
    walk->stack.ran_out = false;
    if (!gv_rule_apply(rule, cpu->sp, &walk->stack, &callee->registers, &caller->registers))
        return walk->stack.ran_out ? GV_CUT_STACK : GV_CUT_NO_RULE;
    caller->pc = caller->registers.values[rule->return_register];
    caller->registers.values[cpu->pc] = caller->pc;
    caller->interrupted = rule->signal;
    if (!caller->pc && !rule->guess)
        return GV_CUT_NONE;

    /* Only a function that has not yet made its frame shares the stack pointer with its caller. */
    uint64_t before = callee->registers.values[cpu->sp], after = caller->registers.values[cpu->sp];
    if (!rule->signal && (after < before || (after == before && !callee->interrupted)))
        return GV_CUT_NO_RULE;
    if (!find_region(walk, caller) && !(cpu == &arm64 && find_signed_region(walk, caller)))
        return rule->guess ? GV_CUT_NO_RULE : GV_CUT_UNMAPPED;
    return !rule->guess || is_plausible(walk, caller) ? GV_CUT_NONE : GV_CUT_NO_RULE;
}

static enum gv_cut find_caller(struct walk *walk, struct frame *callee, struct frame *caller)
{
    struct gv_module *module = callee->region->module;
    const struct gv_rule *rule =
        gv_rules_at(walk->symbols, walk->cpu, module, offset_of(callee), callee->interrupted);
    enum gv_cut cut =
        module->kind == GV_MODULE_FILE && !module->found.code ? GV_CUT_NO_FILE : GV_CUT_NO_RULE;
    for (; rule; rule = rule->other) {
        enum gv_cut outcome = follow(walk, rule, callee, caller);
        if (outcome == GV_CUT_NONE)
            return outcome;
        cut = cut == GV_CUT_STACK ? cut : outcome;
    }
    module->stopped_unwinder |= cut == GV_CUT_NO_FILE || cut == GV_CUT_NO_RULE;
    return cut;
}

size_t gv_unwind(struct gv_symbols *symbols, const struct gv_stack_input *sample, uint64_t *out)
{
    struct walk walk = {symbols, sample, architecture_of(symbols->machine, sample->abi)};
    struct frame frames[2], *frame = &frames[0];
    if (!walk.cpu || !read_registers(&walk, &frame->registers))
        return 0;
    const uint64_t *values = frame->registers.values;
    uint64_t no_thumb_bit = walk.cpu == &arm ? ~1ULL : ~0ULL;
    walk.stack = (struct gv_stack_bytes){values[walk.cpu->sp], sample->stack, walk.cpu->word};
    frame->pc = values[walk.cpu->pc] & no_thumb_bit;
    frame->interrupted = true;

    size_t used = 0;
    enum gv_cut cut = find_region(&walk, frame) ? GV_CUT_NONE : GV_CUT_UNMAPPED;
    for (size_t depth = 1;; depth++) {
        if (frame->interrupted)
            out[used++] = PERF_CONTEXT_USER;
        out[used++] = frame->pc & no_thumb_bit;
        struct frame *caller = &frames[depth % 2];
        if (!cut)
            cut = depth < GV_DEEPEST_STACK ? find_caller(&walk, frame, caller) : GV_CUT_DEPTH;
        if (cut || !caller->region)
            break;
        frame = caller;
    }
    if (cut)
        out[used++] = GV_CONTEXT_CUT - cut;
    return used;
}
