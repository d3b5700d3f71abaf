/*
 * How to get from the registers at one address to those of the caller. Every source of unwind
 * information is compiled to this form once for each address, so that a sample costs only a few
 * loads for each frame. Registers have their DWARF numbers.
 */
#pragma once

#include <elfutils/libdw.h>

#include "tools/symbols/elf_file.h"

enum {
    GV_REGISTERS = 33,
    GV_CFA = GV_REGISTERS, /* as a base: the stack pointer before the call */
    GV_ARM_SP = 13,
    GV_ARM_LR = 14,
    GV_ARM_PC = 15,
};

enum gv_step_kind {
    GV_STEP_UNKNOWN,
    GV_STEP_VALUE,      /* base + offset */
    GV_STEP_LOAD,       /* the word at base + offset */
    GV_STEP_EXPRESSION, /* `offset` operations at `operations` */
};

struct gv_step {
    uint8_t kind;
    uint8_t target;
    uint8_t base;
    int32_t offset;
    const Dwarf_Op *operations;
};

struct gv_rule {
    struct gv_step cfa;
    const struct gv_step *steps; /* a register without a step keeps its value */
    uint8_t count;
    uint8_t return_register;
    bool outermost;              /* the thread began here */
    bool signal;                 /* the caller was interrupted, and made no call */
    bool guess;                  /* to be believed only if it leads to a call */
    const struct gv_rule *other; /* to try if this one fails */
};

/* A rule with room for its steps. Start with all zeroes. */
struct gv_rule_draft {
    struct gv_rule rule;
    struct gv_step steps[GV_REGISTERS];
};

static inline void gv_rule_add(struct gv_rule_draft *draft, unsigned target, struct gv_step step)
{
    step.target = (uint8_t)target;
    draft->steps[draft->rule.count++] = step;
}

/* Each of these is false if it has no rule for the link-time address. */

/* From .eh_frame or .debug_frame. Expressions are copied to the arena. */
bool gv_rule_from_cfi(Dwarf_CFI *cfi, uint64_t address, unsigned registers, struct gv_arena *arena,
                      struct gv_rule_draft *draft);
/* From .ARM.exidx, which is right at calls, and wrong in prologues and epilogues. */
bool gv_rule_from_exidx(const struct gv_elf *file, uint32_t address, struct gv_rule_draft *draft);
/*
 * From 32-bit ARM code itself. The low bit of `address` is set for Thumb. Unless the code was
 * `interrupted` there, the address follows a call, which has overwritten the link register.
 */
bool gv_rule_from_arm_return(const struct gv_elf *file, uint32_t address, bool interrupted,
                             struct gv_rule_draft *draft);
bool gv_rule_from_arm_prologue(const struct gv_elf *file, uint32_t prologue, uint32_t address,
                               struct gv_rule_draft *draft);

/* The nearest code before `address` that looks like a prologue, or 0. Both have a Thumb bit. */
uint32_t gv_arm_prologue_before(const struct gv_elf *file, uint32_t address);
/* Whether the instruction before `address`, with its Thumb bit, is a call. */
bool gv_arm_follows_call(const struct gv_elf *file, uint32_t address);
/* For code that has no symbol to tell. */
bool gv_arm_looks_like_thumb(const struct gv_elf *file, uint32_t address);
