#include <dwarf.h>

#include "tools/symbols/rule.h"

static void as_expression(const Dwarf_Op *operations, size_t count, struct gv_arena *arena,
                          struct gv_step *step)
{
    *step = (struct gv_step){
        .kind = GV_STEP_EXPRESSION,
        .offset = (int32_t)count,
        .operations = gv_arena_copy(arena, operations, count * sizeof(*operations)),
    };
}

/* libdw gives every rule as a location expression. Nearly all have one of three plain forms. */
static void compile(const Dwarf_Op *operations, size_t count, struct gv_arena *arena,
                    struct gv_step *step)
{
    if (count == 1 && operations[0].atom == DW_OP_regx) {
        *step = (struct gv_step){0};
        if (operations[0].number < GV_REGISTERS)
            *step = (struct gv_step){GV_STEP_VALUE, .base = (uint8_t)operations[0].number};
        return;
    }
    bool is_value = operations[count - 1].atom == DW_OP_stack_value;
    size_t body = count - is_value;
    if (operations[0].atom != DW_OP_call_frame_cfa || body > 2 ||
        (body == 2 && operations[1].atom != DW_OP_plus_uconst)) {
        as_expression(operations, count, arena, step);
        return;
    }
    *step = (struct gv_step){
        .kind = is_value ? GV_STEP_VALUE : GV_STEP_LOAD,
        .base = GV_CFA,
        .offset = body == 2 ? (int32_t)operations[1].number : 0,
    };
}

static bool compile_cfa(Dwarf_Frame *frame, struct gv_arena *arena, struct gv_step *step)
{
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0)
        return false;
    if (count > 1 || operations[0].atom != DW_OP_bregx) {
        as_expression(operations, count, arena, step);
        return true;
    }
    *step = (struct gv_step){GV_STEP_VALUE, .base = (uint8_t)operations[0].number,
                             .offset = (int32_t)operations[0].number2};
    return operations[0].number < GV_REGISTERS;
}

bool gv_rule_from_cfi(Dwarf_CFI *cfi, uint64_t address, unsigned registers, struct gv_arena *arena,
                      struct gv_rule_draft *draft)
{
    GV_AUTO(free) Dwarf_Frame *frame = NULL;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return false;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &draft->rule.signal);
    if (return_register < 0 || (unsigned)return_register >= registers ||
        !compile_cfa(frame, arena, &draft->rule.cfa))
        return false;
    draft->rule.return_register = (uint8_t)return_register;

    for (int i = 0; i < (int)registers; i++) {
        Dwarf_Op room[3], *operations;
        size_t count;
        struct gv_step step;
        if (dwarf_frame_register(frame, i, room, &operations, &count) != 0)
            return false;
        /*
         * No operations: the same value if the pointer is NULL, else undefined. libdw takes rbx
         * for undefined where the ABI preserves it, so only the return address is believed.
         */
        if (count == 0) {
            draft->rule.outermost |= i == return_register && operations;
            continue;
        }
        compile(operations, count, arena, &step);
        gv_rule_add(draft, (unsigned)i, step);
    }
    return true;
}
