/* A folder in which a test builds programs and asks other tools about them. */
#pragma once

#include "tests/support/unit.h"
#include "tools/symbols/symbols.h"

/* Enters a new folder, which is also the home and so holds the caches; and removes it. */
int workshop_enter(void **state);
int workshop_leave(void **state);

/* Runs a command, which must succeed. What it printed lasts until the folder is left. */
struct gv_bytes shell(const char *format, ...) GV_PRINTF(1, 2);
#define shell_text(...) ((const char *)shell(__VA_ARGS__).data)
/* Skips the test, with a word on why, if the program is not installed. In CI it fails. */
void require(const char *program);

/* These ask binutils, not the code under test. */
struct gv_build_id build_id_of(const char *file);
uint64_t address_of(const char *file, const char *symbol);
/* Maps the code of `file` at `base` plus its link-time address, under the name `path`. */
void map_file(struct gv_symbols *symbols, uint32_t pid, uint64_t time, uint64_t base,
              const char *file, const char *path);

struct gv_location *location_at(struct gv_symbols *symbols, uint32_t pid, uint64_t time,
                                uint64_t address);
