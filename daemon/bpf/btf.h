/* What a program of the raw tracepoint sched_switch needs to know of the kernel's types. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define GV_KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct gv_switch_types {
    uint32_t tracepoint;                  /* the id of its type */
    uint32_t comm, pid, prio, exit_state; /* their offsets in task_struct */
};

/* Reads BTF in small pieces, since it has megabytes. Returns whether it had them all. */
bool gv_btf_find_switch_types(int fd, struct gv_switch_types *types);
