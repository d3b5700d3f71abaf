/* The length and the flow of x86-64 instructions. */
#include "common/cursor.h"
#include "daemon/probes/instructions.h"

/*
 * What follows each opcode:
 *   .  nothing          m  a ModRM byte, with its address    p  it is a prefix
 *   b  one byte         B  that, and one byte                r  it is REX
 *   z  two or four      Z  that, and two or four             V  it begins VEX or EVEX
 *   w  two              T  that, and an operand for TEST     2  a second opcode
 *   e  three            d  four, of a distance               3  a third, and a ModRM byte
 *   v  two, four or 8   o  an address                        4  those, and one byte
 *   x  there is no such instruction
 */
static const char first_map[] = "mmmmbzxxmmmmbzx2"
                                "mmmmbzxxmmmmbzxx"
                                "mmmmbzpxmmmmbzpx"
                                "mmmmbzpxmmmmbzpx"
                                "rrrrrrrrrrrrrrrr"
                                "................"
                                "xxVmppppzZbB...."
                                "bbbbbbbbbbbbbbbb"
                                "BZxBmmmmmmmmmmmm"
                                "..........x....."
                                "oooo....bz......"
                                "bbbbbbbbvvvvvvvv"
                                "BBw.VVBZe.w..bx."
                                "mmmmxxx.mmmmmmmm"
                                "bbbbbbbbddxb...."
                                "p.pp..TT......mm";
static const char second_map[] = "mmmmx.....x.xm.B"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmxxxxmmmmmmmm"
                                 "......x.3x4xxxxx"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm"
                                 "BBBBmmm.mmxxmmmm"
                                 "dddddddddddddddd"
                                 "mmmmmmmmmmmmmmmm"
                                 "...mBmmm...mBmmm"
                                 "mmmmmmmmmmBmmmmm"
                                 "mmBmBBBm........"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm";

enum {
    LONGEST = 15,
    SECOND = 0x100, /* added to an opcode of the second map */
    VECTOR = 0x200, /* stands for any opcode after VEX, EVEX or XOP */
};

struct decoding {
    struct gv_cursor bytes;
    unsigned opcode;
    uint8_t modrm;
    bool short_operand, wide_operand, short_address, no_track, no_base, bad_prefix;
};

/* Returns what follows the opcode. */
static char take_vector_opcode(struct decoding *at, uint8_t first)
{
    uint8_t next = gv_cursor_u8(&at->bytes);
    unsigned map = first == 0xc5 ? 1 : next & (first == 0x62 ? 0x07 : 0x1f);
    gv_cursor_take(&at->bytes, first == 0xc5 ? 0 : first == 0x62 ? 2 : 1);
    uint8_t opcode = gv_cursor_u8(&at->bytes);
    at->opcode = VECTOR;
    if (map == 1)
        return (char)(opcode == 0x77 ? '.' : second_map[opcode] == 'B' ? 'B' : 'm');
    return "xxmBxmmxBmZx"[GV_MIN(map, 11)];
}

static char take_opcode(struct decoding *at)
{
    uint8_t byte;
    while (first_map[byte = gv_cursor_u8(&at->bytes)] == 'p' || first_map[byte] == 'r') {
        at->wide_operand = (byte & 0xf8) == 0x48;
        at->short_operand |= byte == 0x66;
        at->short_address |= byte == 0x67;
        at->no_track |= byte == 0x3e;
        at->bad_prefix |= byte == 0xf0 || (byte & 0xe7) == 0x26;
    }
    at->opcode = byte;
    bool is_xop = byte == 0x8f && gv_cursor_left(&at->bytes) && (*at->bytes.at & 0x1f) >= 8;
    if (first_map[byte] == 'V' || is_xop)
        return take_vector_opcode(at, byte);
    if (first_map[byte] != '2')
        return first_map[byte];
    byte = gv_cursor_u8(&at->bytes);
    at->opcode = SECOND + byte;
    if (second_map[byte] != '3' && second_map[byte] != '4')
        return second_map[byte];
    gv_cursor_take(&at->bytes, 1);
    return second_map[byte] == '3' ? 'm' : 'B';
}

static void take_modrm(struct decoding *at)
{
    at->modrm = gv_cursor_u8(&at->bytes);
    unsigned mode = at->modrm >> 6, base = at->modrm & 7;
    bool has_index = mode != 3 && base == 4;
    base = has_index ? gv_cursor_u8(&at->bytes) & 7 : base;
    at->no_base = has_index && mode == 0 && base == 5;
    gv_cursor_take(&at->bytes, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

static size_t operand_size(const struct decoding *at, char form)
{
    size_t usual = at->short_operand && !at->wide_operand ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return usual;
    case 'v':
        return at->wide_operand ? 8 : usual;
    case 'o':
        return at->short_address ? 4 : 8;
    case 'T':
        return (at->modrm >> 3 & 7) > 1 ? 0 : at->opcode == 0xf6 ? 1 : usual;
    default:
        return 0;
    }
}

static enum gv_flow flow_of(const struct decoding *at)
{
    unsigned opcode = at->opcode;
    if (opcode == 0xc2 || opcode == 0xc3)
        return GV_FLOW_RETURN;
    if (opcode == 0xe8)
        return GV_FLOW_CALL;
    if (opcode == 0xe9 || opcode == 0xeb || (opcode & ~3U) == 0xe0 || (opcode & ~15U) == 0x70 ||
        (opcode & ~15U) == SECOND + 0x80)
        return GV_FLOW_JUMP;
    bool jumps = opcode == 0xff && (at->modrm >> 3 & 7) == 4;
    return jumps && !at->no_track && !at->no_base ? GV_FLOW_INDIRECT_JUMP : GV_FLOW_NEXT;
}

struct gv_instruction gv_decode_x86_64(struct gv_bytes code, uint64_t address)
{
    struct decoding at = {.bytes = gv_cursor_over(code.data, GV_MIN(code.size, LONGEST))};
    char form = take_opcode(&at);
    if (strchr("mBZT", form))
        take_modrm(&at);
    struct gv_bytes operand = gv_cursor_bytes(&at.bytes, operand_size(&at, form));
    if (form == 'x' || at.bytes.failed)
        return (struct gv_instruction){.size = 1};
    struct gv_instruction instruction = {
        .size = (uint8_t)gv_cursor_offset(&at.bytes),
        .flow = flow_of(&at),
        .adds = (at.opcode == 0x01 || at.opcode == 0x03) && at.wide_operand && at.modrm >= 0xc0,
        .awkward = at.opcode == VECTOR || at.bad_prefix,
        .is_nop = at.opcode == 0x90,
    };
    if (instruction.flow == GV_FLOW_CALL || instruction.flow == GV_FLOW_JUMP) {
        int64_t distance =
            operand.size == 1 ? (int8_t)*operand.data : (int32_t)gv_load_u32(operand.data);
        instruction.target = address + instruction.size + (uint64_t)distance;
        instruction.conditional = at.opcode < 0xe8 || at.opcode >= SECOND;
    }
    return instruction;
}
