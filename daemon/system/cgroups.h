/* The board's cgroups that have CPU quotas, in either version of the tree. All of it may block. */
#pragma once

#include "common/buffer.h"
#include "common/vector.h"

/* A cgroup that has a CPU quota. */
struct gv_quota {
    char *path; /* from the top of the tree */
    uint32_t quota_us;
    uint32_t period_us;
    uint64_t throttled_ns; /* as last read, and summed over its CPUs */
    uint64_t read_at;
};

/* All zeroes is an empty list. */
struct gv_quotas {
    char top[256];
    int version;
    GV_VECTOR(struct gv_quota) list;
    uint64_t listed_at; /* or 0 */
};

void gv_quotas_clear(struct gv_quotas *quotas);
/* Lists them anew. What throttling the first listing finds is from before, and is not told. */
void gv_quotas_list(struct gv_quotas *quotas);
/* Reads a cgroup's cpu.stat. If it was throttled meanwhile, appends a gv_throttle_record. */
bool gv_quotas_poll(const struct gv_quotas *quotas, struct gv_quota *quota, struct gv_buffer *out);
