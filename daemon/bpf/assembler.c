#include "daemon/bpf/assembler.h"

#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel keeps the helpers that we call from a program that may not be used under the GPL. */
#define LICENCE "Dual MIT/GPL"

size_t gv_bpf_emit(struct gv_bpf_code *code, int opcode, int to, int from, int offset,
                   int32_t value)
{
    if (code->count < GV_BPF_MOST_INSTRUCTIONS)
        code->instructions[code->count] = (struct bpf_insn){.code = (uint8_t)opcode,
                                                            .dst_reg = to & 15,
                                                            .src_reg = from & 15,
                                                            .off = (int16_t)offset,
                                                            .imm = value};
    return code->count++;
}

void gv_bpf_load_map(struct gv_bpf_code *code, int to, int map)
{
    gv_bpf_emit(code, BPF_LD | BPF_DW, to, BPF_PSEUDO_MAP_FD, 0, map);
    gv_bpf_emit(code, 0, 0, 0, 0, 0);
}

void gv_bpf_land(struct gv_bpf_code *code, size_t jump)
{
    if (jump < GV_BPF_MOST_INSTRUCTIONS)
        code->instructions[jump].off = (int16_t)(code->count - jump - 1);
}

int gv_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

int gv_bpf_map_new(enum bpf_map_type type, uint32_t count, uint32_t value_size, uint32_t flags)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.map_type = type;
    attr.key_size = sizeof(uint32_t);
    attr.value_size = value_size;
    attr.max_entries = count;
    attr.map_flags = flags;
    return gv_bpf(BPF_MAP_CREATE, &attr);
}

int gv_bpf_load(const struct gv_bpf_code *code, const char *name, uint32_t target)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.prog_type = target ? BPF_PROG_TYPE_TRACING : BPF_PROG_TYPE_TRACEPOINT;
    attr.expected_attach_type = target ? BPF_TRACE_RAW_TP : 0;
    attr.attach_btf_id = target;
    attr.insns = (uintptr_t)code->instructions;
    attr.insn_cnt = code->count <= GV_BPF_MOST_INSTRUCTIONS ? (uint32_t)code->count : 0;
    attr.license = (uintptr_t)LICENCE;
    snprintf(attr.prog_name, sizeof(attr.prog_name), "%s", name);
    return gv_bpf(BPF_PROG_LOAD, &attr);
}

bool gv_bpf_is_compiled(int program)
{
    struct bpf_prog_info info;
    union bpf_attr attr;
    memset(&info, 0, sizeof(info));
    memset(&attr, 0, sizeof(attr));
    attr.info.bpf_fd = (uint32_t)program;
    attr.info.info_len = sizeof(info);
    attr.info.info = (uintptr_t)&info;
    return gv_bpf(BPF_OBJ_GET_INFO_BY_FD, &attr) == 0 && info.jited_prog_len;
}
