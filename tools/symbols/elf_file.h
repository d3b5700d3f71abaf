/* One ELF file of any architecture, mapped into memory. It holds no descriptor. */
#pragma once

#include <gelf.h>

#include "tools/symbols/table.h"

enum {
    GV_BUILD_ID_MAX = 20, /* the kernel's limit; a longer one is compared by its start */
};

struct gv_build_id {
    uint8_t size; /* 0 if there is none */
    uint8_t bytes[GV_BUILD_ID_MAX];
};

struct gv_build_id_text {
    char text[2 * GV_BUILD_ID_MAX + 1];
};

struct gv_build_id gv_build_id_from(const void *bytes, size_t size);
bool gv_build_id_equal(const struct gv_build_id *a, const struct gv_build_id *b);
struct gv_build_id_text gv_build_id_format(const struct gv_build_id *id);

struct gv_elf {
    Elf *elf;
    char *path;
    uint64_t inode;
    uint16_t machine;
    uint64_t entry;
    struct gv_build_id build_id;
    GV_VECTOR(GElf_Phdr) segments;
    bool has_code; /* a separate debug file has none */
    bool has_symbols;
    bool has_dwarf;
    void *image;   /* if it was read from memory */
    Elf *unpacked; /* see gv_elf_unpacked */
    void *unpacked_image;
};

/* These return NULL for whatever is not a little-endian ELF file that can be read. */
struct gv_elf *gv_elf_open(const char *path);
struct gv_elf *gv_elf_from_memory(const char *name, struct gv_bytes image);
void gv_elf_free(struct gv_elf *file);
GV_DEFINE_AUTO(struct gv_elf, gv_elf_free)

Elf_Scn *gv_elf_section(const struct gv_elf *file, const char *name, GElf_Shdr *header);
const GElf_Phdr *gv_elf_segment(const struct gv_elf *file, uint32_t type);
/* The bytes from a link-time address to the end of its segment, or none. */
struct gv_bytes gv_elf_bytes_at(const struct gv_elf *file, uint64_t address);

/* The file as libdw can read it. It lasts as long as the file. */
Elf *gv_elf_unpacked(struct gv_elf *file);

/* Adds the functions, the PLT entries and MiniDebugInfo. The table must not outlive the file. */
void gv_elf_read_symbols(const struct gv_elf *file, struct gv_symbol_table *table);
/* That calls this for a file without a symbol table. */
void gv_elf_read_go_symbols(const struct gv_elf *file, struct gv_symbol_table *table);
