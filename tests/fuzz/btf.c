/* The kernel's description of its types. */
#include <linux/btf.h>

#include "common/file.h"
#include "daemon/bpf/btf.h"
#include "tests/fuzz/harness.h"

static bool find(struct gv_bytes input, struct gv_switch_types *types)
{
    GV_SCOPED(gv_close) int fd = gv_made_file(input.data, input.size);
    return gv_btf_find_switch_types(fd, types);
}

static void run(struct gv_bytes input)
{
    struct gv_switch_types types;
    GV_MUST(!find(input, &types) || types.tracepoint <= input.size / sizeof(struct btf_type));
}

static void sow(struct gv_seeds *seeds)
{
    static const char names[] =
        "\0task_struct\0comm\0pid\0prio\0exit_state\0btf_trace_sched_switch";
    struct {
        struct btf_header header;
        struct btf_type task;
        struct btf_member members[64];
        struct btf_type tracepoint;
    } file = {
        .task = {.name_off = 1, .info = BTF_KIND_STRUCT << 24 | 64},
        .members = {{13, 1, 64}, {18, 1, 256}, {22, 1, 288}, {27, 1, 320}},
        .tracepoint = {.name_off = 38, .info = BTF_KIND_TYPEDEF << 24},
    };
    uint32_t types_size = sizeof(file) - sizeof(file.header);
    file.header = (struct btf_header){.magic = BTF_MAGIC,
                                      .hdr_len = sizeof(file.header),
                                      .type_len = types_size,
                                      .str_off = types_size,
                                      .str_len = sizeof(names)};
    struct gv_buffer *seed = gv_seeds_add(seeds);
    gv_buffer_append(seed, &file, sizeof(file));
    gv_buffer_append(seed, names, sizeof(names));
    struct gv_switch_types types;
    GV_MUST(find(gv_buffer_bytes(seed), &types) && types.tracepoint == 2 && types.prio == 36);
}

const struct gv_harness gv_fuzz_btf = {"btf", run, sow};
