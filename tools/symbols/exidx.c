/*
 * The exception tables of the ARM EHABI. The index is sorted by function, two words an entry. The
 * second word holds a few bytes of unwinding instructions, or points at more of them. They move a
 * virtual stack pointer and pop registers from it.
 */
#include "common/cursor.h"
#include "tools/symbols/rule.h"

enum {
    CANNOT_UNWIND = 1,
    FINISH = 0xb0,
    LONGEST_PROGRAM = 3 + 4 * 255,
};

#define COMPACT 0x80000000U

struct machine {
    uint8_t base; /* the virtual stack pointer is this register plus `offset` */
    uint32_t offset;
    struct gv_step popped[16];
};

/* A signed 31-bit distance from the word's own address. */
static uint32_t follow(uint32_t word, uint32_t address)
{
    return address + ((word & ~COMPACT) | (word << 1 & COMPACT));
}

/* Returns the address of the entry that covers `address`, or 0. */
static uint32_t find_entry(const struct gv_elf *file, uint32_t address)
{
    const GElf_Phdr *segment = gv_elf_segment(file, PT_ARM_EXIDX);
    if (!segment)
        return 0;
    struct gv_bytes index = gv_elf_bytes_at(file, segment->p_vaddr);
    uint32_t first = (uint32_t)segment->p_vaddr;
    size_t low = 0, high = GV_MIN(index.size, segment->p_filesz) / 8;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (follow(gv_load_u32(index.data + 8 * middle), first + 8 * (uint32_t)middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? first + 8 * (uint32_t)(low - 1) : 0;
}

static struct gv_cursor cursor_at(const struct gv_elf *file, uint32_t address)
{
    struct gv_bytes bytes = gv_elf_bytes_at(file, address);
    return gv_cursor_over(bytes.data, bytes.size);
}

/* Returns the length of the entry's instructions, or 0. A word holds them highest byte first. */
static size_t read_program(const struct gv_elf *file, uint32_t entry,
                           uint8_t program[LONGEST_PROGRAM])
{
    struct gv_cursor words = cursor_at(file, entry + 4);
    uint32_t word = gv_cursor_u32(&words);
    if (word == CANNOT_UNWIND)
        return 0;
    if (!(word & COMPACT)) {
        words = cursor_at(file, follow(word, entry + 4));
        word = gv_cursor_u32(&words);
    }
    unsigned bytes = 3, more = 0, personality = word >> 24 & 0x7f;
    if (!(word & COMPACT)) {
        /* The address of a personality routine. Those of gcc and clang share what follows. */
        word = gv_cursor_u32(&words);
        more = word >> 24;
    } else if (personality == 1 || personality == 2) {
        bytes = 2;
        more = word >> 16 & 0xff;
    } else if (personality != 0) {
        return 0;
    }
    size_t length = 0;
    for (unsigned i = 0; i <= more; i++) {
        if (i > 0) {
            word = gv_cursor_u32(&words);
            bytes = 4;
        }
        for (; bytes > 0; bytes--)
            program[length++] = (uint8_t)(word >> 8 * (bytes - 1));
    }
    return words.failed ? 0 : length;
}

static void pop(struct machine *machine, unsigned mask)
{
    for (unsigned i = 0; i < 16; i++) {
        if (mask >> i & 1) {
            machine->popped[i] = (struct gv_step){GV_STEP_LOAD, .base = machine->base,
                                                  .offset = (int32_t)machine->offset};
            machine->offset += 4;
        }
    }
}

/* The instructions from 0xb1 up. Of coprocessor registers only the room they take matters. */
static bool run_extended(struct machine *machine, uint8_t code, struct gv_cursor *program)
{
    if (code == 0xb1 || code == 0xc7) { /* r0-r3, or wCGR0-wCGR3, by mask */
        uint8_t mask = gv_cursor_u8(program);
        if (code == 0xb1)
            pop(machine, mask);
        else
            machine->offset += 4 * (uint32_t)__builtin_popcount(mask);
        return mask > 0 && mask < 16;
    }
    if (code == 0xb2)
        machine->offset += 0x204 + 4 * (uint32_t)gv_cursor_varint(program);
    else if (code == 0xb3) /* FSTMFDX leaves a word of padding */
        machine->offset += 8 * (gv_cursor_u8(program) % 16U + 1) + 4;
    else if (code == 0xc6 || code == 0xc8 || code == 0xc9)
        machine->offset += 8 * (gv_cursor_u8(program) % 16U + 1);
    else if ((code & 0xf8) == 0xb8)
        machine->offset += 8 * (code % 8U + 1) + 4;
    else if ((code & 0xf8) == 0xc0 || (code & 0xf8) == 0xd0)
        machine->offset += 8 * (code % 8U + 1);
    else
        return false;
    return true;
}

static bool run_one(struct machine *machine, uint8_t code, struct gv_cursor *program)
{
    unsigned low = code % 16U;
    if (code > FINISH)
        return run_extended(machine, code, program);
    if (code < 0x40) {
        machine->offset += 4 * code + 4U;
    } else if (code < 0x80) {
        machine->offset -= 4 * (code - 0x40U) + 4;
    } else if (code < 0x90) { /* r4-r15 by mask; none means "refuse to unwind" */
        unsigned mask = low << 8 | gv_cursor_u8(program);
        pop(machine, mask << 4);
        return mask;
    } else if (code < 0xa0) {
        machine->base = (uint8_t)low;
        machine->offset = 0;
        return low != GV_ARM_SP && low != GV_ARM_PC && !machine->popped[low].kind;
    } else { /* a run from r4, and perhaps the link register */
        pop(machine, ((2U << low % 8) - 1) << 4 | (low / 8) << GV_ARM_LR);
    }
    return true;
}

bool gv_rule_from_exidx(const struct gv_elf *file, uint32_t address, struct gv_rule_draft *draft)
{
    uint8_t bytes[LONGEST_PROGRAM];
    uint32_t entry = find_entry(file, address);
    size_t length = entry ? read_program(file, entry, bytes) : 0;
    if (!length)
        return false;
    struct gv_cursor program = gv_cursor_over(bytes, length);
    struct machine machine = {.base = GV_ARM_SP};
    while (gv_cursor_left(&program)) {
        uint8_t code = gv_cursor_u8(&program);
        if (code == FINISH)
            break;
        if (!run_one(&machine, code, &program) || program.failed)
            return false;
    }

    draft->rule.cfa =
        (struct gv_step){GV_STEP_VALUE, .base = machine.base, .offset = (int32_t)machine.offset};
    draft->rule.return_register = machine.popped[GV_ARM_PC].kind ? GV_ARM_PC : GV_ARM_LR;
    /* Only the return from a signal handler restores everything. */
    draft->rule.signal = machine.popped[GV_ARM_PC].kind && machine.popped[GV_ARM_SP].kind;
    for (unsigned i = 0; i < 16; i++)
        if (machine.popped[i].kind)
            gv_rule_add(draft, i, machine.popped[i]);
    return true;
}
