#include "common/free_memory.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/cgroup_tree.h"
#include "common/file.h"

uint64_t gv_memory_line(const char *path, const char *name)
{
    char text[4096];
    gv_file_text(text, sizeof(text), "%s", path);
    const char *line = strstr(text, name);
    return line && line[strlen(name)] == ':' ? strtoull(line + strlen(name) + 1, NULL, 10) * GV_KIB
                                             : 0;
}

/* A line of /proc/self/cgroup reads "ID:CONTROLLERS:PATH", with no controllers in version 2. */
static void find_own(const char *controller, int version, char *path, size_t size)
{
    char text[4096];
    gv_file_text(text, sizeof(text), "/proc/self/cgroup");
    *path = '\0';
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        for (const char *name; line && (name = strsep(&controllers, ","));)
            if (!strcmp(name, version == 1 ? controller : ""))
                snprintf(path, size, "%s", line);
    }
}

static uint64_t stat_line(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

static uint64_t memory_left(const char *top, const char *path, int version)
{
    /* Past memory.high the kernel kills nobody, but it stalls the whole cgroup. */
    static const char *const limits[] = {"memory.limit_in_bytes", "memory.max", "memory.high"};
    uint64_t limit = UINT64_MAX;
    char text[4096];
    for (size_t i = 0; i < GV_LENGTH(limits); i++) {
        char *end;
        gv_file_text(text, sizeof(text), "%s%s/%s", top, path, limits[i]);
        uint64_t value = strtoull(text, &end, 10);
        limit = end == text ? limit : GV_MIN(limit, value);
    }
    if (limit == UINT64_MAX)
        return limit;
    uint64_t used = (uint64_t)gv_file_number(
        0, "%s%s/%s", top, path, version == 1 ? "memory.usage_in_bytes" : "memory.current");
    gv_file_text(text, sizeof(text), "%s%s/memory.stat", top, path);
    uint64_t cache = stat_line(text, version == 1 ? "\ntotal_inactive_file " : "\ninactive_file ") +
                     stat_line(text, version == 1 ? "\ntotal_active_file " : "\nactive_file ");
    used -= GV_MIN(used, cache);
    return limit - GV_MIN(limit, used);
}

/* What is left before the process's cgroup, or one above that, is at its limit with no file cache
 * to drop; UINT64_MAX if none has a limit. */
static uint64_t cgroup_memory_left(void)
{
    char top[256], path[PATH_MAX];
    int version = gv_cgroup_tree("memory", top, sizeof(top));
    if (!version)
        return UINT64_MAX;
    find_own("memory", version, path, sizeof(path));
    for (uint64_t least = UINT64_MAX;;) {
        uint64_t left = memory_left(top, path, version);
        least = GV_MIN(least, left);
        char *slash = strrchr(path, '/');
        if (!slash)
            return least;
        *slash = '\0';
    }
}

uint64_t gv_memory_available(void)
{
    uint64_t machine = gv_memory_line("/proc/meminfo", "MemAvailable") ?: UINT64_MAX;
    uint64_t cgroup = cgroup_memory_left();
    return GV_MIN(machine, cgroup);
}

/* /dev is a tmpfs too, but what is written to a device does not stay there. */
bool gv_is_in_memory(int fd)
{
    struct stat status;
    struct statfs system;
    return fstat(fd, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) &&
           fstatfs(fd, &system) == 0 &&
           ((uint32_t)system.f_type == TMPFS_MAGIC || (uint32_t)system.f_type == RAMFS_MAGIC);
}

uint64_t gv_memory_room_for_files(uint64_t size)
{
    uint64_t available = gv_memory_available();
    return (available - GV_MIN(available, size)) / 2;
}
