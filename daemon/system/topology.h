/* What sysfs and /proc/cpuinfo say about the CPUs. */
#pragma once

#include "common/arena.h"
#include "common/cpuset.h"
#include "protocol/capture.pb-c.h"

#define GV_SYSFS_CPU "/sys/devices/system/cpu"

/* `which` is "online", "present" or "possible". It does not block. */
int gv_topology_cpus(const char *which, struct gv_cpuset *set, struct gv_error *error);

/* Adds every present CPU to `summary->cpus`. It may block. */
int gv_topology_read(Gv__Summary *summary, struct gv_arena *arena, struct gv_error *error);
