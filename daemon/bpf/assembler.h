/* Builds a small BPF program and its maps, with no compiler and no libbpf. */
#pragma once

#include <linux/bpf.h>

#include "common/error.h"

enum {
    GV_BPF_MOST_INSTRUCTIONS = 160,
};

/* All zeroes is an empty program. */
struct gv_bpf_code {
    struct bpf_insn instructions[GV_BPF_MOST_INSTRUCTIONS];
    size_t count;
};

/* Returns the instruction's place. A program that is too long is refused when it is loaded. */
size_t gv_bpf_emit(struct gv_bpf_code *code, int opcode, int to, int from, int offset,
                   int32_t value);
void gv_bpf_load_map(struct gv_bpf_code *code, int to, int map);
/* Makes the jump at that place lead to the next instruction that is emitted. */
void gv_bpf_land(struct gv_bpf_code *code, size_t jump);

/* These return a descriptor, or -1 with errno. */
int gv_bpf(enum bpf_cmd command, union bpf_attr *attr);
int gv_bpf_map_new(enum bpf_map_type type, uint32_t count, uint32_t value_size, uint32_t flags);
/* `target` is the BTF id of a raw tracepoint's type, or 0 for a program of a classic tracepoint. */
int gv_bpf_load(const struct gv_bpf_code *code, const char *name, uint32_t target);

/* An interpreted program costs more than a perf sample. */
bool gv_bpf_is_compiled(int program);
