/* Generates the BPF program that copies each switch into its CPU's ring. */
#pragma once

#include "daemon/bpf/assembler.h"
#include "daemon/bpf/btf.h"
#include "protocol/tracepoint.h"

/* Each has an entry for each CPU. */
struct gv_switch_maps {
    int rings;
    int gates; /* a pinned perf event; the program records only while that runs */
    int bells; /* a perf event that it writes to whenever a quarter of the ring has been filled */
};

/*
 * With `types` it is for the raw tracepoint, and builds the record as the kernel would; with NULL,
 * for the classic one. `slots` is a power of two. Returns false if the format is not one it knows.
 */
bool gv_switch_program_write(struct gv_bpf_code *code, struct tep_event *format,
                             const struct gv_switch_types *types, struct gv_switch_maps maps,
                             uint32_t slots);
