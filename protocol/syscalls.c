#include "protocol/syscalls.h"

#include <fnmatch.h>
#include <linux/perf_event.h>

enum gv_abi gv_abi_of(const char *machine, uint32_t word_size)
{
    static const struct {
        const char *glob;
        enum gv_abi wide, narrow;
    } families[] = {
        {"x86_64", GV_ABI_X86_64, GV_ABI_I386},     {"i?86", GV_ABI_X86_64, GV_ABI_I386},
        {"aarch64", GV_ABI_GENERIC, GV_ABI_ARM},    {"arm*", GV_ABI_GENERIC, GV_ABI_ARM},
        {"riscv*", GV_ABI_GENERIC, GV_ABI_GENERIC}, {"loongarch*", GV_ABI_GENERIC, GV_ABIS},
    };
    for (size_t i = 0; i < GV_LENGTH(families); i++)
        if (fnmatch(families[i].glob, machine, 0) == 0)
            return word_size == 4 ? families[i].narrow : families[i].wide;
    return GV_ABIS;
}

uint32_t gv_sample_word_size(const struct gv_sample *sample, uint32_t kernel_word_size)
{
    bool narrow = sample->extra && sample->extra->registers.count &&
                  gv_word(sample->extra->registers, 0) == PERF_SAMPLE_REGS_ABI_32;
    return narrow || kernel_word_size == 4 ? 4 : 8;
}

void gv_syscall_names_init(struct gv_syscall_names *names, const char *machine)
{
    *names = (struct gv_syscall_names){0};
    for (size_t narrow = 0; narrow < 2; narrow++) {
        enum gv_abi abi = gv_abi_of(machine, narrow ? 4 : 8);
        for (const struct gv_syscall *call = gv_syscalls; abi != GV_ABIS && call->name; call++)
            if (call->numbers[abi] >= 0)
                names->names[narrow][call->numbers[abi]] = call->name;
    }
}
