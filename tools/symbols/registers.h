/* A thread's registers and stack bytes, and the rules applied to them. */
#pragma once

#include "tools/symbols/rule.h"

struct gv_registers {
    uint64_t values[GV_REGISTERS + 1]; /* the last is the CFA */
    uint64_t known;                    /* a bit for each */
};

struct gv_stack_bytes {
    uint64_t start;
    struct gv_bytes bytes;
    unsigned word;
    bool ran_out; /* a read went past the end */
};

/* Makes `caller` from `callee`. False if the CFA or the return address cannot be had. */
bool gv_rule_apply(const struct gv_rule *rule, unsigned sp, struct gv_stack_bytes *stack,
                   struct gv_registers *callee, struct gv_registers *caller);
