/* As much of an instruction as it takes to find a function's exits: its length and where it leads.
 */
#pragma once

#include "common/macros.h"

enum gv_flow {
    GV_FLOW_INVALID,
    GV_FLOW_NEXT, /* also a call through a register, and a jump through a table within a function */
    GV_FLOW_CALL,
    GV_FLOW_JUMP,
    GV_FLOW_INDIRECT_JUMP,
    GV_FLOW_RETURN,
};

struct gv_instruction {
    uint8_t size;
    uint8_t flow;
    bool conditional;
    bool adds;    /* two registers, as code does just before it jumps through a table */
    bool awkward; /* the kernel cannot step it, or has been known to take it for another */
    bool is_nop;
    uint8_t popped;       /* by a return: how far the stack pointer is from where the call had it */
    uint8_t literal_size; /* it loads a constant of this size from `target`, amid the code */
    uint64_t target;      /* of a call or a jump, or of that constant */
};

/* `code` begins at `address`. */
struct gv_instruction gv_decode_x86_64(struct gv_bytes code, uint64_t address);
struct gv_instruction gv_decode_arm64(uint32_t word, uint64_t address);
struct gv_instruction gv_decode_arm(uint32_t word, uint64_t address);
