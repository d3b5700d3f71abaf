/* How much memory is left, for what this process allocates and for its files. All of it may block.
 */
#pragma once

#include "common/macros.h"

/* Returns a line such as "MemAvailable" of a file such as /proc/meminfo, in bytes; or 0. */
uint64_t gv_memory_line(const char *path, const char *name);

/* Returns what the process can still allocate, on the machine and within its cgroup's limits, or
 * UINT64_MAX if the kernel does not tell. */
uint64_t gv_memory_available(void);

/* Whether `fd` is a file or a folder of a tmpfs or a ramfs, whose pages the kernel cannot drop. */
bool gv_is_in_memory(int fd);

/* Files in memory may take half of what would be free without them. Returns by how much such files
 * may grow, if they hold `size` bytes now. */
uint64_t gv_memory_room_for_files(uint64_t size);
