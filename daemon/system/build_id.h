/* Build ids and the extent of ELF files, without libelf, which a board need not have. */
#pragma once

#include "common/macros.h"

enum {
    GV_LONGEST_BUILD_ID = 20, /* as in the kernel's records */
};

struct gv_file_id {
    uint8_t size; /* 0 if there is none */
    uint8_t bytes[GV_LONGEST_BUILD_ID];
};

/* Returns whether it is an ELF file. These two block. */
bool gv_file_id_read(int fd, struct gv_file_id *id);
struct gv_file_id gv_file_id_of_kernel(void);

/* This process's vDSO, which is that of every process of its word size; or none. */
struct gv_bytes gv_own_vdso(void);
