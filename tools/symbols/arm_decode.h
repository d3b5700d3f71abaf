/* What one ARM or Thumb instruction does to the stack and to the flow of control. */
#pragma once

#include "common/macros.h"

enum gv_arm_action {
    GV_ARM_NOTHING,
    GV_ARM_DEAD_END,
    GV_ARM_ADD,     /* target = source + amount */
    GV_ARM_CLOBBER, /* target becomes unknown */
    GV_ARM_STORE,   /* `registers` go to sp + amount, and then sp moves by `writeback` */
    GV_ARM_LOAD,    /* they come from there, likewise */
    GV_ARM_BRANCH,  /* by `amount`, from this instruction */
    GV_ARM_JUMP,    /* to the register `source` */
    GV_ARM_CALL,
    GV_ARM_IF_THEN, /* the next `amount` instructions are conditional */
    GV_ARM_SELECT_EXIT,
    GV_ARM_SYSTEM_CALL,
};

struct gv_arm_instruction {
    enum gv_arm_action action;
    uint8_t target;
    uint8_t source;
    uint8_t size;
    bool conditional;
    uint16_t registers;
    int32_t amount;
    int32_t writeback;
};

struct gv_arm_instruction gv_arm_decode(struct gv_bytes code, bool thumb);
