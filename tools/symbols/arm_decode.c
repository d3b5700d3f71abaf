#include "tools/symbols/arm_decode.h"

#include "common/cursor.h"
#include "tools/symbols/rule.h"

typedef struct gv_arm_instruction instruction;

static uint32_t field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1U << width) - 1);
}

static int32_t signed_value(uint32_t value, unsigned width)
{
    uint32_t sign = 1U << (width - 1);
    return (int32_t)((value ^ sign) - sign);
}

static uint32_t rotate_right(uint32_t value, unsigned by)
{
    return by ? value >> by | value << (32 - by) : value;
}

static instruction add(uint32_t target, uint32_t source, uint32_t amount)
{
    return (instruction){GV_ARM_ADD, (uint8_t)target, (uint8_t)source, .amount = (int32_t)amount};
}

static instruction move(uint32_t target, uint32_t source)
{
    return target == GV_ARM_PC ? (instruction){GV_ARM_JUMP, .source = (uint8_t)source}
                               : add(target, source, 0);
}

static instruction transfer(bool load, uint32_t registers, uint32_t offset, uint32_t writeback)
{
    return (instruction){load ? GV_ARM_LOAD : GV_ARM_STORE, .registers = (uint16_t)registers,
                         .amount = (int32_t)offset, .writeback = (int32_t)writeback};
}

static instruction push_or_pop(bool load, uint32_t registers)
{
    uint32_t size = 4 * (uint32_t)__builtin_popcount(registers);
    return load ? transfer(true, registers, 0, size) : transfer(false, registers, -size, -size);
}

/* The P, U and W bits of a load or store with an immediate offset. */
static instruction indexed(bool load, uint32_t registers, uint32_t offset, bool before, bool up,
                           bool write)
{
    offset = up ? offset : -offset;
    return transfer(load, registers, before ? offset : 0, write || !before ? offset : 0);
}

static instruction branch(int32_t distance, bool conditional)
{
    return (instruction){GV_ARM_BRANCH, .amount = distance, .conditional = conditional};
}

static instruction decode_narrow(uint32_t half)
{
    uint32_t byte = field(half, 0, 8), high = field(half, 7, 1) << 3 | field(half, 0, 3);
    if ((half & 0xf600) == 0xb400) {
        bool load = half & 0x800;
        return push_or_pop(load, byte | field(half, 8, 1) << (load ? GV_ARM_PC : GV_ARM_LR));
    }
    if ((half & 0xff00) == 0xb000)
        return add(GV_ARM_SP, GV_ARM_SP, 4 * (half & 0x80 ? -field(half, 0, 7) : byte));
    if ((half & 0xf800) == 0xa800)
        return add(field(half, 8, 3), GV_ARM_SP, 4 * byte);
    if ((half & 0xf000) == 0x9000)
        return transfer(half & 0x800, 1U << field(half, 8, 3), 4 * byte, 0);
    if ((half & 0xf700) == 0x3700)
        return add(7, 7, half & 0x800 ? -byte : byte);
    if ((half & 0xff00) == 0x4600)
        return move(high, field(half, 3, 4));
    if ((half & 0xff00) == 0x4400)
        return (instruction){GV_ARM_CLOBBER, (uint8_t)high};
    if ((half & 0xff07) == 0x4700)
        return half & 0x80 ? (instruction){GV_ARM_CALL} : move(GV_ARM_PC, field(half, 3, 4));
    if ((half & 0xfe00) == 0xde00)
        return (instruction){half & 0x100 ? GV_ARM_SYSTEM_CALL : GV_ARM_DEAD_END};
    if ((half & 0xf000) == 0xd000)
        return branch(4 + 2 * signed_value(byte, 8), true);
    if ((half & 0xf800) == 0xe000)
        return branch(4 + 2 * signed_value(field(half, 0, 11), 11), false);
    if ((half & 0xf500) == 0xb100) /* cbz, cbnz */
        return branch(4 + 2 * (int32_t)(field(half, 9, 1) << 5 | field(half, 3, 5)), true);
    if ((half & 0xff00) == 0xbf00 && field(half, 0, 4))
        return (instruction){GV_ARM_IF_THEN, .amount = 4 - __builtin_ctz(half)};
    return (instruction){half == 0x2701 ? GV_ARM_SELECT_EXIT : GV_ARM_NOTHING};
}

static instruction decode_wide_branch(uint32_t word)
{
    uint32_t sign = field(word, 26, 1), j1 = field(word, 13, 1), j2 = field(word, 11, 1);
    uint32_t low = field(word, 0, 11);
    if (word & 0x4000)
        return (instruction){GV_ARM_CALL};
    if (word & 0x1000) {
        uint32_t top = sign << 2 | (j1 ^ sign ^ 1) << 1 | (j2 ^ sign ^ 1);
        return branch(4 + 2 * signed_value(top << 21 | field(word, 16, 10) << 11 | low, 24), false);
    }
    if (field(word, 23, 3) == 7) /* hints and barriers */
        return (instruction){0};
    uint32_t top = sign << 2 | j2 << 1 | j1;
    return branch(4 + 2 * signed_value(top << 17 | field(word, 16, 6) << 11 | low, 20), true);
}

static instruction decode_wide_arithmetic(uint32_t word)
{
    uint32_t target = field(word, 8, 4), source = field(word, 16, 4);
    uint32_t plain = field(word, 26, 1) << 11 | field(word, 12, 3) << 8 | field(word, 0, 8);
    /* The forms that repeat a byte are no size of a stack frame. */
    uint32_t shifted = plain >> 10 ? rotate_right(0x80 | field(plain, 0, 7), plain >> 7) : plain;
    if (word == 0xf04f0701)
        return (instruction){GV_ARM_SELECT_EXIT};
    if (target == GV_ARM_PC) /* a comparison */
        return (instruction){0};
    if ((word & 0xfbe00000) == 0xf1000000)
        return add(target, source, shifted);
    if ((word & 0xfbe00000) == 0xf1a00000)
        return add(target, source, -shifted);
    if ((word & 0xfbf00000) == 0xf2000000)
        return add(target, source, plain);
    if ((word & 0xfbf00000) == 0xf2a00000)
        return add(target, source, -plain);
    return (instruction){GV_ARM_CLOBBER, (uint8_t)target};
}

/* vpush and vpop are the same in both instruction sets. */
static instruction decode_vector(uint32_t word)
{
    if ((word & 0x0fbf0e00) == 0x0d2d0a00)
        return add(GV_ARM_SP, GV_ARM_SP, -4 * field(word, 0, 8));
    if ((word & 0x0fbf0e00) == 0x0cbd0a00)
        return add(GV_ARM_SP, GV_ARM_SP, 4 * field(word, 0, 8));
    return (instruction){0};
}

static instruction decode_wide(uint32_t word, struct gv_cursor *rest)
{
    bool load = word & 1U << 20;
    uint32_t first = 1U << field(word, 12, 4), byte = field(word, 0, 8);
    if (word >> 16 == 0xe92d || word >> 16 == 0xe8bd)
        return push_or_pop(load, field(word, 0, 16));
    if ((word & 0xffffffe0) == 0xe8dff000) { /* tbb, tbh: any case will do */
        int32_t entry = word & 0x10 ? gv_cursor_u16(rest) : gv_cursor_u8(rest);
        return branch(4 + 2 * entry, false);
    }
    if ((word & 0xfe4f0000) == 0xe84d0000 && (word & 0x01200000)) /* ldrd, strd */
        return indexed(load, first | 1U << field(word, 8, 4), 4 * byte, word & 1U << 24,
                       word & 1U << 23, word & 1U << 21);
    if ((word & 0xffef0800) == 0xf84d0800)
        return indexed(load, first, byte, word & 0x400, word & 0x200, word & 0x100);
    if ((word & 0xffef0000) == 0xf8cd0000)
        return transfer(load, first, field(word, 0, 12), 0);
    if ((word & 0xff70f000) == 0xf850f000) /* some other load of the program counter */
        return (instruction){GV_ARM_JUMP};
    if ((word & 0xf8008000) == 0xf0008000)
        return decode_wide_branch(word);
    if ((word & 0xf8008000) == 0xf0000000 || (word & 0xfe000000) == 0xea000000)
        return decode_wide_arithmetic(word);
    return word >> 28 == 0xe ? decode_vector(word) : (instruction){0};
}

static instruction decode_arm(uint32_t word)
{
    bool load = word & 1U << 20, before = word & 1U << 24, up = word & 1U << 23;
    bool write = word & 1U << 21;
    uint32_t target = field(word, 12, 4), source = field(word, 16, 4);
    uint32_t constant = rotate_right(field(word, 0, 8), 2 * field(word, 8, 4));
    if (word >> 28 == 0xf)
        return (instruction){field(word, 25, 3) == 5 ? GV_ARM_CALL : GV_ARM_NOTHING};
    if (field(word, 24, 4) == 0xb || (word & 0x0ffffff0) == 0x012fff30)
        return (instruction){GV_ARM_CALL};
    if (field(word, 24, 4) == 0xa)
        return branch(8 + 4 * signed_value(field(word, 0, 24), 24), false);
    if (field(word, 24, 4) == 0xf)
        return (instruction){GV_ARM_SYSTEM_CALL};
    if ((word & 0x0ffffff0) == 0x012fff10)
        return move(GV_ARM_PC, field(word, 0, 4));
    if ((word & 0x0fef0ff0) == 0x01a00000)
        return move(target, field(word, 0, 4));
    if (field(word, 16, 12) == 0x92d || field(word, 16, 12) == 0x8bd)
        return push_or_pop(load, field(word, 0, 16));
    if ((word & 0x0e4f0000) == 0x040d0000)
        return indexed(load, 1U << target, field(word, 0, 12), before, up, write);
    if ((word & 0x0e5f00d0) == 0x004d00d0) /* ldrd, strd */
        return indexed(!(word & 0x20), 3U << target, field(word, 8, 4) << 4 | field(word, 0, 4),
                       before, up, write);
    if ((word & 0x0ffff000) == 0x05bcf000) /* the end of a stub in the PLT */
        return move(GV_ARM_PC, 12);
    if ((word & 0x0c50f000) == 0x0410f000 && (word & 0x02000010) != 0x02000010)
        return (instruction){GV_ARM_JUMP};
    if (word == 0xe3a07001)
        return (instruction){GV_ARM_SELECT_EXIT};
    if ((word & 0x0fe00000) == 0x02800000)
        return add(target, source, constant);
    if ((word & 0x0fe00000) == 0x02400000)
        return add(target, source, -constant);
    if (field(word, 26, 2) == 0 && target == GV_ARM_SP)
        return (instruction){GV_ARM_CLOBBER, GV_ARM_SP};
    return decode_vector(word);
}

struct gv_arm_instruction gv_arm_decode(struct gv_bytes code, bool thumb)
{
    struct gv_cursor cursor = gv_cursor_over(code.data, code.size);
    uint32_t word = thumb ? gv_cursor_u16(&cursor) : gv_cursor_u32(&cursor);
    bool wide = thumb && word >= 0xe800;
    if (wide)
        word = word << 16 | gv_cursor_u16(&cursor);
    uint8_t size = (uint8_t)gv_cursor_offset(&cursor);
    instruction decoded;
    if (thumb) {
        decoded = wide ? decode_wide(word, &cursor) : decode_narrow(word);
    } else {
        decoded = decode_arm(word);
        decoded.conditional = word >> 28 < 0xe;
    }
    decoded.size = size;
    return cursor.failed ? (instruction){GV_ARM_DEAD_END} : decoded;
}
