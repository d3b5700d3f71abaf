/* The flow of arm64 instructions, and of those of 32-bit ARM outside Thumb. */
#include "daemon/probes/instructions.h"

/* A signed field of a word, times four. */
static uint64_t distance(uint32_t word, unsigned lowest, unsigned bits)
{
    uint64_t value = word >> lowest & ((1U << bits) - 1), sign = (uint64_t)1 << (bits - 1);
    return ((value ^ sign) - sign) * 4;
}

#define IS(mask, value) ((word & (mask)) == (value))

struct gv_instruction gv_decode_arm64(uint32_t word, uint64_t address)
{
    struct gv_instruction found = {.size = 4, .flow = GV_FLOW_NEXT, .is_nop = word == 0xd503201f};
    unsigned group = word >> 25 & 15;
    if (group == 1 || group == 3 || (group == 0 && word >> 31 == 0)) {
        found.flow = GV_FLOW_INVALID;
    } else if (IS(0x7c000000, 0x14000000)) { /* B, BL */
        found.flow = word >> 31 ? GV_FLOW_CALL : GV_FLOW_JUMP;
        found.target = address + distance(word, 0, 26);
    } else if (IS(0xff000000, 0x54000000) || IS(0x7c000000, 0x34000000)) { /* B.cond, CBZ, TBZ */
        found.flow = GV_FLOW_JUMP;
        found.conditional = true;
        found.target = address + distance(word, 5, IS(0x7e000000, 0x36000000) ? 14 : 19);
    } else if (IS(0xfffffc1f, 0xd65f0000) || IS(0xfffffbff, 0xd65f0bff)) { /* RET, RETAA, RETAB */
        found.flow = GV_FLOW_RETURN;
    } else if (IS(0xfffffc1f, 0xd61f0000)) { /* BR */
        found.flow = GV_FLOW_INDIRECT_JUMP;
    } else if (IS(0x3b000000, 0x18000000)) { /* LDR of a literal */
        found.target = address + distance(word, 5, 19);
        found.literal_size = (uint8_t)(word >> 31 && !(word >> 26 & 1) ? 4 : 4 << (word >> 30));
    }
    found.adds = IS(0xff000000, 0x8b000000);
    return found;
}

/* Notes the constant that an instruction reads, or takes the address of, through the pc. */
static void find_literal(uint32_t word, uint64_t pc, struct gv_instruction *found)
{
    uint32_t offset, rotation = 2 * (word >> 8 & 15);
    if (IS(0x0f3f0000, 0x051f0000)) /* LDR, LDRB */
        offset = word & 0xfff;
    else if (IS(0x0f6f0090, 0x014f0090)) /* LDRD, LDRH */
        offset = (word >> 4 & 0xf0) | (word & 15);
    else if (IS(0x0f3f0e00, 0x0d1f0a00)) /* VLDR */
        offset = (word & 0xff) * 4;
    else if (IS(0x0fff0000, 0x028f0000) || IS(0x0fff0000, 0x024f0000)) /* ADR */
        offset = (word & 0xff) >> rotation | (word & 0xff) << (32 - rotation) % 32;
    else
        return;
    bool single = IS(0x0f000000, 0x05000000) || IS(0x0f000f00, 0x0d000a00);
    found->target = word >> 23 & 1 ? pc + offset : pc - offset;
    found->literal_size = single ? 4 : 8;
}

struct gv_instruction gv_decode_arm(uint32_t word, uint64_t address)
{
    enum {
        ALWAYS = 14,
        SP = 1 << 13,
    };
    struct gv_instruction found = {.size = 4,
                                   .flow = GV_FLOW_NEXT,
                                   .conditional = word >> 28 < ALWAYS,
                                   .is_nop = word == 0xe320f000 || word == 0xe1a00000};
    uint8_t list_size = (uint8_t)(4 * __builtin_popcount(word & 0xffff));
    if (word >> 28 > ALWAYS)
        return found;
    if (IS(0x0e000000, 0x0a000000)) { /* B, BL */
        found.flow = word >> 24 & 1 ? GV_FLOW_CALL : GV_FLOW_JUMP;
        found.target = address + 8 + distance(word, 0, 24);
    } else if (IS(0x0fffffff, 0x012fff1e) || IS(0x0fffffff, 0x01a0f00e)) { /* BX LR; MOV PC, LR */
        found.flow = GV_FLOW_RETURN;
    } else if (IS(0x0fff8000, 0x08bd8000) || IS(0x0fffffff, 0x049df004)) { /* POP with the pc */
        found.flow = GV_FLOW_RETURN;
        found.popped = IS(0x0f000000, 0x04000000) ? 4 : list_size;
    } else if (IS(0x0fff8000 | SP, 0x089d8000 | SP)) { /* of an APCS frame, which has a pc above */
        found.flow = GV_FLOW_RETURN;
        found.popped = list_size + 4;
    } else if (IS(0x0ffffff0, 0x012fff10) || IS(0x0e108000, 0x08108000) ||
               (IS(0x0c50f000, 0x0410f000) && !IS(0x020f0000, 0x020f0000))) { /* BX, LDM, LDR */
        found.flow = GV_FLOW_INDIRECT_JUMP;
    }
    if (found.flow != GV_FLOW_CALL && found.flow != GV_FLOW_JUMP)
        find_literal(word, address + 8, &found);
    return found;
}
