#include "daemon/system/time_namespace.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/file.h"
#include "daemon/system/procfs.h"

/* The kernel gives the outermost namespace this inode. */
#define OUTERMOST 0xeffffffa

static struct gv_time_offsets own;

/* Returns the inode of one of a process's namespaces, or 0. */
static ino_t namespace_of(const char *process, const char *name)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof(path), "/proc/%s/ns/%s", process, name);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static int64_t nanoseconds(int64_t seconds, int64_t fraction)
{
    return (int64_t)((uint64_t)seconds * GV_SECOND + (uint64_t)fraction);
}

static bool read_offsets(const char *process, struct gv_time_offsets *offsets)
{
    *offsets = (struct gv_time_offsets){0};
    /* The file is of the namespace for children, which differs after unshare(2). */
    ino_t current = namespace_of(process, "time");
    if (current == OUTERMOST)
        return true;
    char text[128];
    int64_t numbers[4];
    /* A line has a clock's name, seconds that may be negative, and nanoseconds that are not. */
    if (current != namespace_of(process, "time_for_children") ||
        !gv_file_text(text, sizeof(text), "/proc/%s/timens_offsets", process) ||
        sscanf(text, "%*s %" SCNd64 " %" SCNd64 " %*s %" SCNd64 " %" SCNd64, &numbers[0],
               &numbers[1], &numbers[2], &numbers[3]) != 4)
        return false;
    offsets->monotonic = nanoseconds(numbers[0], numbers[1]);
    offsets->boottime = nanoseconds(numbers[2], numbers[3]);
    return true;
}

void gv_time_namespace_init(void)
{
    read_offsets("self", &own);
    gv_monotonic_offset = own.monotonic;
}

struct gv_time_offsets gv_time_namespace_own(void)
{
    return own;
}

bool gv_time_namespace_of(pid_t pid, struct gv_time_offsets *offsets)
{
    *offsets = (struct gv_time_offsets){0};
    /* This kernel has no time namespaces. */
    if (!namespace_of("self", "time"))
        return true;
    char process[16];
    snprintf(process, sizeof(process), "%d", pid);
    return pid > 0 && gv_procfs_shows_our_ids() && read_offsets(process, offsets);
}
