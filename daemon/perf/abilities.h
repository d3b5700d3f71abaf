/* What this kernel and these privileges allow, found by trying. Trying may block. */
#pragma once

#include "common/cpuset.h"
#include "daemon/perf/syscall.h"

struct gv_abilities {
    int cpu;               /* one that events open on */
    bool whole_board;      /* else only our own processes */
    bool kernel;           /* else samples of user code only */
    bool lost_counts;      /* PERF_FORMAT_LOST */
    struct gv_error limit; /* why `whole_board` is false */
};

/* Fails if no event can be opened at all. */
int gv_abilities_find(struct gv_abilities *abilities, struct gv_error *error);

/* What all events of a capture have in common. */
struct perf_event_attr gv_abilities_attr(const struct gv_abilities *abilities, uint32_t type,
                                         uint64_t config);

/* Explains the errno of a failed gv_perf_open. */
int gv_fail_perf_open(struct gv_error *error, int code, const char *what);

/* The user registers that unwinding needs, as the kernel numbers them; 0 if it gives none. */
uint64_t gv_unwinding_registers(const struct gv_abilities *abilities);
/* The stack pointer alone, likewise. */
uint64_t gv_stack_pointer_register(const struct gv_abilities *abilities);
/* Its place in a sample of those registers; or 0. */
uint32_t gv_stack_pointer_among(uint64_t registers);
/* The highest timer rate that is safe from throttling. */
uint32_t gv_max_timer_frequency(void);
/* The bytes of ring that each online CPU may have. */
uint64_t gv_lockable_ring_size(size_t cpu_count);
