/*
 * A program or library of the board, as far as probing needs it: its code, its functions and its
 * sections. There is no libelf on a board. The file is read in small pieces and never mapped, since
 * a mapping would show the breakpoints of other probes. All of it blocks.
 */
#pragma once

#include <elf.h>

#include "common/buffer.h"
#include "common/error.h"
#include "common/vector.h"
#include "daemon/system/build_id.h"

/* Addresses are those of the file as it was linked. */
struct gv_range {
    uint64_t start;
    uint64_t end;
};

struct gv_known_function {
    uint64_t start;
    uint32_t size;
    bool has_symbol; /* otherwise the unwinding tables tell of it */
    bool thumb;
};

struct gv_program {
    int fd;
    char *path;
    uint64_t inode;
    uint16_t machine; /* EM_ */
    bool wide;        /* of 64 bits */
    struct gv_file_id id;
    GV_VECTOR(Elf64_Phdr) segments;
    GV_VECTOR(Elf64_Shdr) sections;
    struct gv_buffer section_names;
    GV_VECTOR(struct gv_range) code;               /* but for the PLT */
    GV_VECTOR(struct gv_known_function) functions; /* by start; see gv_program_find_functions */
    uint64_t searched;                             /* bytes of code, for callers */
};

struct gv_program *gv_program_open(const char *path, struct gv_error *error);
/* The same for a file that is open. It takes `fd` over. */
struct gv_program *gv_program_of(int fd, const char *path, struct gv_error *error);
void gv_program_free(struct gv_program *program);
GV_DEFINE_AUTO(struct gv_program, gv_program_free)

/* NULL if it has none of that name. */
const Elf64_Shdr *gv_program_section(const struct gv_program *program, const char *name);
/* The place in the file of an address; 0 if it has none. */
uint64_t gv_program_offset(const struct gv_program *program, uint64_t address);
/* Replaces `out` with bytes of the file, and puts a NUL after them. False unless all are there. */
bool gv_program_read(const struct gv_program *program, uint64_t offset, uint64_t size,
                     struct gv_buffer *out);
/* The code around an address. It is empty if the address is not in any. */
struct gv_range gv_program_code_at(const struct gv_program *program, uint64_t address);

/* program_functions.c */

struct gv_program_symbol {
    const char *name; /* valid only during the call */
    uint64_t address; /* odd for Thumb code */
    uint64_t size;
    bool chooses; /* an IFUNC: it only picks the function that is called */
};

/* Gives `take` each function of the symbol tables. Without `named`, their names are NULL. */
void gv_program_symbols(const struct gv_program *program, bool named,
                        void (*take)(void *context, const struct gv_program_symbol *symbol),
                        void *context);
/* Fills `functions` from the symbols and the unwinding tables, once. */
void gv_program_find_functions(struct gv_program *program);
/* The function that holds an address, or NULL. */
const struct gv_known_function *gv_program_function_at(const struct gv_program *program,
                                                       uint64_t address);
/* For an address in no known function: the code between those on either side of it. */
struct gv_range gv_program_unknown_at(const struct gv_program *program, uint64_t address);
