#include "tools/symbols/registers.h"

#include <dwarf.h>

#include "common/cursor.h"

struct evaluation {
    uint64_t values[16];
    size_t depth;
    bool failed;
};

static bool read_word(struct gv_stack_bytes *stack, uint64_t address, uint64_t *value)
{
    uint64_t at = address - stack->start;
    if (at >= stack->bytes.size || stack->bytes.size - at < stack->word) {
        stack->ran_out |= address >= stack->start;
        return false;
    }
    const uint8_t *word = stack->bytes.data + at;
    *value = stack->word == 8 ? gv_load_u64(word) : gv_load_u32(word);
    return true;
}

static void push(struct evaluation *state, uint64_t value)
{
    state->failed |= state->depth == GV_LENGTH(state->values);
    if (!state->failed)
        state->values[state->depth++] = value;
}

static uint64_t pop(struct evaluation *state)
{
    state->failed |= state->depth == 0;
    return state->failed ? 0 : state->values[--state->depth];
}

static void push_register(struct evaluation *state, const struct gv_registers *registers,
                          uint64_t number, uint64_t offset)
{
    state->failed |= number > GV_CFA || !(registers->known >> number & 1);
    if (!state->failed)
        push(state, registers->values[number] + offset);
}

static uint64_t combine(struct evaluation *state, uint8_t atom)
{
    uint64_t right = pop(state), left = pop(state);
    switch (atom) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    default:
        state->failed = true;
        return 0;
    }
}

/* As much of DWARF's language as PLTs, signal frames and realigned stacks use. */
static bool evaluate(const struct gv_step *step, struct gv_stack_bytes *stack,
                     const struct gv_registers *registers, uint64_t *value)
{
    struct evaluation state = {0};
    for (int32_t i = 0; i < step->offset && !state.failed; i++) {
        const Dwarf_Op *operation = &step->operations[i];
        uint8_t atom = operation->atom;
        uint64_t word = 0;
        if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
            push(&state, atom - DW_OP_lit0);
        } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
            push(&state, operation->number);
        } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
            push_register(&state, registers, atom - DW_OP_breg0, operation->number);
        } else if (atom == DW_OP_bregx) {
            push_register(&state, registers, operation->number, operation->number2);
        } else if (atom == DW_OP_call_frame_cfa) {
            push_register(&state, registers, GV_CFA, 0);
        } else if (atom == DW_OP_plus_uconst) {
            push(&state, pop(&state) + operation->number);
        } else if (atom == DW_OP_deref) {
            bool found = read_word(stack, pop(&state), &word);
            state.failed |= !found;
            push(&state, word);
        } else if (atom == DW_OP_drop) {
            pop(&state);
        } else if (atom != DW_OP_stack_value) {
            push(&state, combine(&state, atom));
        }
    }
    *value = pop(&state);
    return !state.failed;
}

static inline bool take_step(const struct gv_step *step, bool is_cfa, struct gv_stack_bytes *stack,
                             const struct gv_registers *registers, uint64_t *value)
{
    uint64_t result;
    bool load = step->kind == GV_STEP_LOAD;
    if (GV_UNLIKELY(step->kind == GV_STEP_EXPRESSION)) {
        if (!evaluate(step, stack, registers, &result))
            return false;
        load = !is_cfa && step->operations[step->offset - 1].atom != DW_OP_stack_value;
    } else if (step->kind != GV_STEP_UNKNOWN && (registers->known >> step->base & 1)) {
        result = registers->values[step->base] + (uint64_t)(int64_t)step->offset;
    } else {
        return false;
    }
    if (!load) {
        *value = result;
        return true;
    }
    /* An epilogue's rules may still point at a slot that was popped: the register has it. */
    if (!is_cfa && result < stack->start && stack->start - result <= 512)
        return registers->known >> step->target & 1;
    return read_word(stack, result, value);
}

bool gv_rule_apply(const struct gv_rule *rule, unsigned sp, struct gv_stack_bytes *stack,
                   struct gv_registers *callee, struct gv_registers *caller)
{
    if (!take_step(&rule->cfa, true, stack, callee, &callee->values[GV_CFA]))
        return false;
    callee->known |= 1ULL << GV_CFA;
    *caller = *callee;
    caller->values[sp] = callee->values[GV_CFA];
    for (const struct gv_step *step = rule->steps; step < rule->steps + rule->count; step++) {
        bool known = take_step(step, false, stack, callee, &caller->values[step->target]);
        caller->known = (caller->known & ~(1ULL << step->target)) | (uint64_t)known << step->target;
    }
    return (caller->known >> rule->return_register & 1) && (caller->known >> sp & 1);
}
