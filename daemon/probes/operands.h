/* Where a probe's values are at its hit, by the calling convention or by a static probe's note. */
#pragma once

#include "daemon/probes/sites.h"
#include "protocol/sample.h"

enum {
    GV_MAX_OPERANDS = 13,
};

struct gv_operand {
    enum {
        GV_OPERAND_CONSTANT, /* `offset` */
        GV_OPERAND_REGISTER, /* its value plus `offset` */
        GV_OPERAND_MEMORY,   /* at that address, if it lies in the copied part of the stack */
        GV_OPERAND_UNKNOWN,
    } kind;
    uint8_t reg;  /* by its DWARF number */
    int8_t size;  /* in bytes; negative if the value is signed */
    uint8_t slot; /* where a sample has that register */
    int64_t offset;
};

/* All that is read at one site. */
struct gv_operands {
    uint16_t machine;
    uint8_t count;
    uint8_t sp_slot;
    uint64_t registers; /* that a sample must have, as perf numbers them */
    struct gv_operand items[GV_MAX_OPERANDS];
};

/* For a function's site: the three words of a gv_call_record, and then its arguments or result. */
enum {
    GV_OPERAND_FRAME,
    GV_OPERAND_CALLER,
    GV_OPERAND_GOROUTINE,
    GV_FIRST_VALUE,
};

enum gv_convention {
    GV_CONVENTION_C,
    GV_CONVENTION_GO,
    GV_CONVENTION_KERNEL, /* as C, but its return is a kretprobe, and its stack cannot be copied */
};

/* At GV__PROBE__PLACE__LEAVE, the one value is the program counter. */
struct gv_operands gv_operands_of_call(uint16_t machine, enum gv_convention convention,
                                       const struct gv_site *site);
/* `text` is the note's, such as "-4@%eax 8@16(%rsp)". One place is left free. */
struct gv_operands gv_operands_parse(uint16_t machine, const char *text);

/* The bytes of the stack that a sample must have. */
uint32_t gv_operands_stack(const struct gv_operands *operands);

/* `registers` is as in a sample. Returns a bit for each value that could not be read, which is then
 * 0. */
uint32_t gv_operands_read(const struct gv_operands *operands, struct gv_words registers,
                          struct gv_bytes stack, uint64_t *values);
