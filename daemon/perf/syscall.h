#pragma once

#include <sys/types.h>

#include "protocol/perf_record.h"

/*
 * perf_event_open(2): returns a descriptor or -errno. It has a file to itself so that tests can
 * wrap it at link time, to play a slow or an old kernel.
 */
int gv_perf_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group);
/* The same, for the cgroup whose folder is open as `cgroup`. */
int gv_perf_open_cgroup(const struct perf_event_attr *attr, int cgroup, int cpu, int group);
