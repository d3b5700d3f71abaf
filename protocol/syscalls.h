/* The names of system calls, whose numbers depend on the architecture and on a program's word size.
 */
#pragma once

#include "protocol/sample.h"

enum gv_abi {
    GV_ABI_X86_64,
    GV_ABI_I386,
    GV_ABI_GENERIC, /* arm64, RISC-V and LoongArch */
    GV_ABI_ARM,
    GV_ABIS, /* also stands for an architecture that is not known */
};

enum {
    GV_SYSCALL_NUMBERS = 512, /* every named one is below this */
};

struct gv_syscall {
    const char *name;
    int16_t numbers[GV_ABIS]; /* -1 where there is no such call */
};

/* A row without a name ends it. */
extern const struct gv_syscall gv_syscalls[];

/* `machine` is as uname has it, and `word_size` is the program's. */
enum gv_abi gv_abi_of(const char *machine, uint32_t word_size);

/* The word size of the program that a sample of raw_syscalls came from. Its registers tell that. */
uint32_t gv_sample_word_size(const struct gv_sample *sample, uint32_t kernel_word_size);

/* The names for one board, by number: first for 64-bit programs, and then for 32-bit ones. */
struct gv_syscall_names {
    const char *names[2][GV_SYSCALL_NUMBERS];
};

void gv_syscall_names_init(struct gv_syscall_names *names, const char *machine);

/* NULL if that number has no name. */
static inline const char *gv_syscall_name(const struct gv_syscall_names *names, uint32_t word_size,
                                          uint64_t number)
{
    return number < GV_SYSCALL_NUMBERS ? names->names[word_size == 4][number] : NULL;
}
