/* What the program in sampled.c writes about itself, the same on every architecture. */
#pragma once

#include <stdint.h>

struct snapshot_mapping {
    uint64_t start;
    uint64_t length; /* 0 ends the mappings, and the snapshots follow */
    uint64_t offset;
    char path[256];
};

struct snapshot {
    uint64_t registers[33]; /* by perf's numbers */
    uint64_t register_count;
    uint64_t stack_size; /* that many bytes follow */
    /* The last letters of the functions that said they were running, outermost first. */
    char calls[32];
};
