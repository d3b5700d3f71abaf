/*
 * The kernel's list of functions, kept small: a board may have little memory, and few of the
 * hundred thousand are ever looked up. It is packed in blocks as it is read, and never sorted.
 */
#pragma once

#include "common/buffer.h"
#include "common/vector.h"

enum {
    GV_KERNEL_NAME_SIZE = 256,
};

struct gv_kallsyms_block {
    uint64_t lowest;
    uint64_t highest;
    uint32_t begin; /* in `packed` */
    uint32_t end;
};

/* All zeroes is an empty list. */
struct gv_kallsyms {
    GV_VECTOR(struct gv_kallsyms_block) blocks;
    struct gv_buffer packed;
    uint64_t text; /* the address of _text, which tells how far the kernel was moved; or 0 */
};

struct gv_kernel_symbol {
    uint64_t start;
    uint64_t end;
    char name[GV_KERNEL_NAME_SIZE];
    char module[GV_KERNEL_NAME_SIZE]; /* or empty */
};

/* It blocks. The list stays empty if the file cannot be read or hides its addresses. */
void gv_kallsyms_read(struct gv_kallsyms *list, const char *path);
void gv_kallsyms_clear(struct gv_kallsyms *list);

bool gv_kallsyms_find(const struct gv_kallsyms *list, uint64_t address,
                      struct gv_kernel_symbol *symbol);
