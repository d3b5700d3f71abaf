#include "daemon/probes/code.h"

#include "common/cursor.h"

enum {
    LITERAL_REACH = 4096 + 16,
    /* Decoding x86 code from any byte falls into step with its instructions long before this. */
    LEAD_IN = 1024,
    STUMBLING = 128,
    /* Nine ARM instructions in ten have the condition "always", and one Thumb word in twelve. */
    NEIGHBOURS = 16,
    FEWEST_ALWAYS = 10,
};

void gv_code_clear(struct gv_code *code)
{
    gv_buffer_clear(&code->bytes);
}

bool gv_code_read(struct gv_code *code, uint64_t within, uint64_t from, uint64_t to)
{
    struct gv_range range = gv_program_code_at(code->program, within);
    code->start = GV_MAX(from, range.start);
    code->bytes.size = 0;
    to = GV_MIN(to, range.end);
    return code->start < to &&
           gv_program_read(code->program, gv_program_offset(code->program, code->start),
                           to - code->start, &code->bytes);
}

struct gv_instruction gv_code_decode(const struct gv_code *code, uint64_t address)
{
    struct gv_cursor rest = gv_cursor_over(code->bytes.data, code->bytes.size);
    gv_cursor_take(&rest, address - code->start);
    if (code->program->machine == EM_X86_64)
        return gv_decode_x86_64(gv_cursor_bytes(&rest, gv_cursor_left(&rest)), address);
    uint32_t word = gv_cursor_u32(&rest);
    if (rest.failed)
        return (struct gv_instruction){.size = 4};
    return (code->program->machine == EM_ARM ? gv_decode_arm : gv_decode_arm64)(word, address);
}

static uint64_t back_from(uint64_t address, uint64_t distance)
{
    return address - GV_MIN(address, distance);
}

/* Decoding from the start of its function must arrive there. Data seldom decodes for long. */
static bool is_x86_instruction(const struct gv_program *program, uint64_t address)
{
    GV_SCOPED(gv_code_clear) struct gv_code code = {.program = program};
    const struct gv_known_function *function = gv_program_function_at(program, address);
    uint64_t known = function ? function->start : gv_program_unknown_at(program, address).start;
    uint64_t at = function ? known : GV_MAX(known, back_from(address, LEAD_IN));
    uint64_t sure_from = at == known ? at : at + STUMBLING;
    if (!gv_code_read(&code, address, at, address + 16))
        return false;
    for (;;) {
        struct gv_instruction instruction = gv_code_decode(&code, at);
        if (at > address || (instruction.flow == GV_FLOW_INVALID && at >= sure_from))
            return false;
        if (at == address)
            return true;
        at += instruction.size;
    }
}

/* Whether the words from `address` on, in steps of `step`, are plainly ARM and not Thumb. */
static bool looks_like_arm(const struct gv_code *code, uint64_t address, int64_t step)
{
    int always = 0;
    for (int i = 0; i < NEIGHBOURS; i++, address += (uint64_t)step)
        always += address - code->start < code->bytes.size - 3 &&
                  code->bytes.data[address - code->start + 3] >> 4 == 14;
    return always >= FEWEST_ALWAYS;
}

static bool is_arm_instruction(const struct gv_program *program, uint64_t address)
{
    GV_SCOPED(gv_code_clear) struct gv_code code = {.program = program};
    const struct gv_known_function *function = gv_program_function_at(program, address);
    uint64_t from = back_from(address, LITERAL_REACH), to = address + LITERAL_REACH;
    if (function) {
        from = GV_MAX(from, function->start);
        to = GV_MIN(to, function->start + function->size);
    }
    if (address % 4 || (function && function->thumb) || !gv_code_read(&code, address, from, to) ||
        gv_code_decode(&code, address).flow == GV_FLOW_INVALID)
        return false;
    for (uint64_t at = (code.start + 3) / 4 * 4; at < code.start + code.bytes.size; at += 4) {
        struct gv_instruction other = gv_code_decode(&code, at);
        if (address - other.target / 4 * 4 < other.literal_size)
            return false;
    }
    return program->machine != EM_ARM || function || looks_like_arm(&code, address, 4) ||
           looks_like_arm(&code, address, -4);
}

bool gv_is_instruction(const struct gv_program *program, uint64_t address)
{
    return (program->machine == EM_X86_64 ? is_x86_instruction : is_arm_instruction)(program,
                                                                                     address);
}
