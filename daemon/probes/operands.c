#include "daemon/probes/operands.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* How much of the stack is copied at most; also for a value that a frame pointer leads to. */
#define MOST_STACK 1024

/* Registers by their DWARF numbers. A list of arguments ends at a negative one. */
static const struct convention {
    uint16_t machine;
    uint8_t word, sp, pc, fp, link, goroutine;
    int8_t arguments[2][10]; /* in C, and in Go */
} conventions[] = {
    {EM_X86_64, 8, 7, 16, 6, 0, 14, {{5, 4, 1, 2, 8, 9, -1}, {0, 3, 2, 5, 4, 8, 9, 10, 11, -1}}},
    {EM_AARCH64,
     8,
     31,
     32,
     29,
     30,
     28,
     {{0, 1, 2, 3, 4, 5, 6, 7, -1}, {0, 1, 2, 3, 4, 5, 6, 7, -1}}},
    {EM_ARM, 4, 13, 15, 11, 14, 10, {{0, 1, 2, 3, -1}, {-1}}},
};

static const struct convention *convention_of(uint16_t machine)
{
    return &conventions[machine == EM_X86_64 ? 0 : machine == EM_AARCH64 ? 1 : 2];
}

static unsigned perf_number(uint16_t machine, uint8_t reg)
{
    static const uint8_t x86[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8};
    return machine == EM_X86_64 ? x86[reg] : reg;
}

/* A sample has the ABI, and then its registers in perf's order. */
static uint8_t slot_of(const struct gv_operands *operands, uint8_t reg)
{
    uint64_t below = ((uint64_t)1 << perf_number(operands->machine, reg)) - 1;
    return (uint8_t)(1 + __builtin_popcountll(operands->registers & below));
}

static struct gv_operands with_slots(struct gv_operands operands)
{
    uint8_t sp = convention_of(operands.machine)->sp;
    struct gv_operand *end = operands.items + operands.count;
    operands.registers = (uint64_t)1 << perf_number(operands.machine, sp);
    for (const struct gv_operand *at = operands.items; at < end; at++)
        if (at->kind == GV_OPERAND_REGISTER || at->kind == GV_OPERAND_MEMORY)
            operands.registers |= (uint64_t)1 << perf_number(operands.machine, at->reg);
    for (struct gv_operand *at = operands.items; at < end; at++)
        at->slot = slot_of(&operands, at->reg);
    operands.sp_slot = slot_of(&operands, sp);
    return operands;
}

struct gv_operands gv_operands_of_call(uint16_t machine, enum gv_convention convention,
                                       const struct gv_site *site)
{
    const struct convention *cpu = convention_of(machine);
    struct gv_operands operands = {.machine = machine, .count = GV_FIRST_VALUE};
#define REGISTER(number)                                                        \
    (struct gv_operand)                                                         \
    {                                                                           \
        .kind = GV_OPERAND_REGISTER, .reg = (number), .size = (int8_t)cpu->word \
    }
    struct gv_operand *frame = &operands.items[GV_OPERAND_FRAME];
    struct gv_operand *caller = &operands.items[GV_OPERAND_CALLER];
    Gv__Probe__Place place = site->place;
    bool returned = place == GV__PROBE__PLACE__CALLER ||
                    (convention == GV_CONVENTION_KERNEL && place == GV__PROBE__PLACE__RETURN);
    *frame = REGISTER(cpu->sp);
    frame->offset = returned && !cpu->link ? -cpu->word : site->popped;

    bool needs_caller = convention != GV_CONVENTION_KERNEL && place != GV__PROBE__PLACE__RETURN &&
                        place != GV__PROBE__PLACE__REPEAT;
    if (needs_caller && (returned || (cpu->link && !site->popped))) {
        *caller = REGISTER(returned ? cpu->pc : cpu->link);
        caller->size = cpu->word == 8 ? 6 : 4; /* without a signature in its top bits */
    } else if (needs_caller) {
        *caller = (struct gv_operand){.kind = GV_OPERAND_MEMORY,
                                      .reg = cpu->sp,
                                      .size = cpu->word == 8 ? 6 : 4,
                                      .offset = site->popped ? site->popped - cpu->word : 0};
    }
    if (convention == GV_CONVENTION_GO)
        operands.items[GV_OPERAND_GOROUTINE] = REGISTER(cpu->goroutine);

    const int8_t *arguments = cpu->arguments[convention == GV_CONVENTION_GO];
    if (place == GV__PROBE__PLACE__ENTRY) {
        for (; *arguments >= 0; arguments++)
            operands.items[operands.count++] = REGISTER((uint8_t)*arguments);
    } else if (place == GV__PROBE__PLACE__LEAVE) {
        operands.items[operands.count++] = REGISTER(cpu->pc);
    } else if (place != GV__PROBE__PLACE__REPEAT && *arguments >= 0) {
        /* On 32 bits a result may take two. */
        for (uint8_t reg = 0; reg < 8 / cpu->word; reg++)
            operands.items[operands.count++] = REGISTER(reg);
    }
    return with_slots(operands);
}

/* Returns its DWARF number, or -1. */
static int find_register(const struct convention *cpu, const char *name)
{
    static const char *const x86[] = {"rax eax ax al",  "rdx edx dx dl",  "rcx ecx cx cl",
                                      "rbx ebx bx bl",  "rsi esi si sil", "rdi edi di dil",
                                      "rbp ebp bp bpl", "rsp esp sp spl"};
    static const char *const arm[] = {"sl", "fp", "ip", "sp", "lr"};
    size_t length = strlen(name);
    if (length > 1 && strchr("rxw", *name) && isdigit((unsigned char)name[1])) {
        unsigned long number = strtoul(name + 1, NULL, 10);
        return number < cpu->pc ? (int)number : -1;
    }
    if (cpu->machine == EM_AARCH64)
        return strcmp(name, "sp") ? -1 : cpu->sp;
    for (size_t i = 0; cpu->machine == EM_ARM && i < GV_LENGTH(arm); i++)
        if (!strcmp(name, arm[i]))
            return 10 + (int)i;
    for (size_t i = 0; cpu->machine == EM_X86_64 && length > 1 && i < GV_LENGTH(x86); i++)
        for (const char *at = x86[i]; at; at = strchr(at + 1, ' '))
            if (!strncmp(at + (*at == ' '), name, length) && strchr(" ", at[(*at == ' ') + length]))
                return (int)i;
    return -1;
}

/* %REG, OFFSET(%REG) and $N on x86; REG, [REG, #OFFSET], #N and N on ARM. */
static void parse_place(const struct convention *cpu, const char *text, struct gv_operand *operand)
{
    char name[8] = "", *end;
    int used = 0;
    operand->offset = strtoll(text + strspn(text, "$#"), &end, 0);
    if (!*end && end > text && (*text == '$' || cpu->link)) {
        operand->kind = GV_OPERAND_CONSTANT;
        return;
    }
    operand->kind = GV_OPERAND_MEMORY;
    if (*end == '(') {
        sscanf(end, "(%%%7[a-z0-9])%n", name, &used);
        text = end;
    } else if (*text == '[') {
        sscanf(text, "[%7[a-z0-9]%n", name, &used);
        operand->offset = strtoll(text + used + strspn(text + used, ", #"), &end, 0);
        used = *end == ']' ? (int)(end + 1 - text) : 0;
    } else {
        sscanf(text += *text == '%', "%7[a-z0-9]%n", name, &used);
        operand->kind = GV_OPERAND_REGISTER;
    }
    int reg = used && !text[used] ? find_register(cpu, name) : -1;
    operand->reg = (uint8_t)GV_MAX(reg, 0);
    bool in_stack =
        reg == cpu->fp || (reg == cpu->sp && (uint64_t)operand->offset <= MOST_STACK - 8);
    if (reg < 0 || (operand->kind == GV_OPERAND_MEMORY && !in_stack))
        operand->kind = GV_OPERAND_UNKNOWN;
}

struct gv_operands gv_operands_parse(uint16_t machine, const char *text)
{
    const struct convention *cpu = convention_of(machine);
    struct gv_operands operands = {.machine = machine};
    while (*(text += strspn(text, " ")) && operands.count < GV_MAX_OPERANDS - 1) {
        size_t length = strcspn(text, " [");
        length += text[length] == '[' ? strcspn(text + length, "]") : 0;
        length += strcspn(text + length, " ");
        char word[64], *place;
        snprintf(word, sizeof(word), "%.*s", (int)GV_MIN(length, sizeof(word)), text);
        text += length;
        struct gv_operand *operand = &operands.items[operands.count++];
        long size = strtol(word, &place, 10);
        bool is_integer = *place == '@' && size && size >= -8 && size <= 8;
        operand->size = (int8_t)(is_integer ? size : cpu->word);
        if (is_integer || !strchr(word, '@'))
            parse_place(cpu, is_integer ? place + 1 : word, operand);
        else
            operand->kind = GV_OPERAND_UNKNOWN;
    }
    return with_slots(operands);
}

uint32_t gv_operands_stack(const struct gv_operands *operands)
{
    uint32_t size = 0;
    for (const struct gv_operand *at = operands->items; at < operands->items + operands->count;
         at++) {
        bool by_sp = at->reg == convention_of(operands->machine)->sp;
        uint32_t end = by_sp ? (uint32_t)(at->offset + abs(at->size) + 7) / 8 * 8 : MOST_STACK;
        if (at->kind == GV_OPERAND_MEMORY)
            size = GV_MAX(size, end);
    }
    return size;
}

uint32_t gv_operands_read(const struct gv_operands *operands, struct gv_words registers,
                          struct gv_bytes stack, uint64_t *values)
{
    size_t count = operands->count;
    /* A kernel thread's sample has no user registers. */
    bool has_registers = registers.count > operands->sp_slot;
    uint32_t unread = 0;
    for (size_t i = 0; i < count; i++) {
        const struct gv_operand *operand = &operands->items[i];
        uint64_t value = (uint64_t)operand->offset;
        if (operand->kind == GV_OPERAND_REGISTER && operand->size == 8 &&
            operand->slot < registers.count) {
            values[i] = value + gv_word(registers, operand->slot);
            continue;
        }
        if (operand->kind != GV_OPERAND_CONSTANT && operand->slot < registers.count)
            value += gv_word(registers, operand->slot);
        if (GV_UNLIKELY(operand->kind >= GV_OPERAND_MEMORY)) {
            uint64_t at =
                has_registers ? value - gv_word(registers, operands->sp_slot) : UINT64_MAX;
            size_t size = (size_t)abs(operand->size);
            value = 0;
            if (operand->kind == GV_OPERAND_MEMORY && at < stack.size && size <= stack.size - at)
                memcpy(&value, stack.data + at, size);
            else
                unread |= 1U << i;
        }
        unsigned spare = (unsigned)(64 - 8 * abs(operand->size)) % 64;
        values[i] = operand->size < 0 ? (uint64_t)((int64_t)(value << spare) >> spare)
                                      : value << spare >> spare;
    }
    return unread;
}
