/* A set of CPU numbers, as large as its highest member needs. All zeroes is the empty set. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "common/vector.h"

/* Sizes no table: it only lets absurd input be refused. Linux itself stops at 8192. */
#define GV_HIGHEST_CPU 65534

struct gv_cpuset {
    GV_VECTOR(uint64_t) words;
};

void gv_cpuset_clear(struct gv_cpuset *set);
bool gv_cpuset_add(struct gv_cpuset *set, uint32_t cpu);
bool gv_cpuset_has(const struct gv_cpuset *set, uint32_t cpu);
size_t gv_cpuset_count(const struct gv_cpuset *set);
/* The lowest member that is at least `from`, or -1. */
int gv_cpuset_next(const struct gv_cpuset *set, int from);

/* Replaces the set with a list such as "0-3,6". An empty list is the empty set. */
int gv_cpuset_parse(struct gv_cpuset *set, const char *list, struct gv_error *error);
/* Appends the set as such a list. */
void gv_cpuset_format(const struct gv_cpuset *set, struct gv_buffer *out);

#define GV_EACH_CPU(cpu, set) \
    for (int cpu = gv_cpuset_next(set, 0); cpu >= 0; cpu = gv_cpuset_next(set, cpu + 1))
