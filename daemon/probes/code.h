/*
 * Reads a program's instructions, and decides where a breakpoint may go. One in the middle of an
 * instruction, in a constant or in Thumb code would corrupt every process that maps the file, and
 * the kernel checks none of that.
 */
#pragma once

#include "daemon/probes/instructions.h"
#include "daemon/probes/program.h"

/* Some of one range of code. */
struct gv_code {
    const struct gv_program *program;
    uint64_t start;
    struct gv_buffer bytes;
};

/* Set `program` first. It reads as much from `from` to `to` as lies in the code around `within`. */
bool gv_code_read(struct gv_code *code, uint64_t within, uint64_t from, uint64_t to);
void gv_code_clear(struct gv_code *code);
/* It is invalid outside what was read. */
struct gv_instruction gv_code_decode(const struct gv_code *code, uint64_t address);

/* Whether an instruction that can be probed begins there, by the program's own evidence. */
bool gv_is_instruction(const struct gv_program *program, uint64_t address);
