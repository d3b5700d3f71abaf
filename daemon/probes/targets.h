/* What a capture's probes name, each with the breakpoints that it needs. Finding them blocks. */
#pragma once

#include "common/map.h"
#include "daemon/probes/operands.h"
#include "protocol/options.h"

struct gv_breakpoint {
    struct gv_target *target;
    struct gv_site site;
    uint64_t semaphore; /* the offset in the file of a static probe's count, or 0 */
    struct gv_operands operands;
    bool opens;       /* it has been tried */
    uint16_t type_id; /* the `common_type` of its records */
};

/* A function of a program or of the kernel, or a static probe. */
struct gv_target {
    const struct gv_probe_spec *spec;
    const char *name;
    struct gv_program *program; /* NULL for the kernel */
    uint64_t address;
    bool inlined;
    GV_VECTOR(struct gv_breakpoint) breakpoints;

    /* The rest is for a running capture's loop. */
    uint64_t hits;       /* since they were last held against the rate */
    uint64_t paid_until; /* when that rate will have made up for the earlier ones */
    Gv__Gap gap;         /* it has a `from` once the probe has been removed */
    uint32_t types[GV__PROBE__PLACE__LEAVE + 1];
    char detail[GV_FUNCTION_NAME_SIZE];
};

struct gv_targets {
    uint16_t machine; /* the kernel's EM_, or 0 if it cannot be probed */
    GV_VECTOR(struct gv_target *) list;
    GV_VECTOR(struct gv_program *) programs;
    GV_VECTOR(struct gv_error) left_out; /* why some that a glob matches cannot be probed */
    struct gv_arena arena;

    /* For a running capture's loop. */
    uint64_t rate;
    uint64_t rated_at;
    bool by_process;       /* only the hits of `members` are recorded */
    struct gv_map members; /* by process id */
};

/* Finds those of every probe that patches code. `machine` is as uname has it. */
struct gv_targets *gv_targets_new(const struct gv_options *options, const char *machine,
                                  uint32_t kernel_word_size, struct gv_error *error);
void gv_targets_free(struct gv_targets *targets);
GV_DEFINE_AUTO(struct gv_targets, gv_targets_free)
