#include "daemon/system/tracefs.h"

#include <errno.h>
#include <limits.h>
#include <mntent.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/utsname.h>

#include "common/file.h"

#define CURE_CONFIG "build the kernel with CONFIG_FTRACE and CONFIG_ENABLE_DEFAULT_TRACERS"

/* Returns the descriptor or -errno. */
static int open_top(const char *mount_point, const char *below)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", mount_point, below);
    GV_SCOPED(gv_close) int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    GV_SCOPED(gv_close) int events = openat(fd, "events", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return events < 0 ? -errno : gv_take_fd(&fd);
}

static int open_mounted(void)
{
    GV_AUTO(fclose) FILE *mounts = fopen("/proc/self/mounts", "re");
    struct mntent entry;
    char strings[4096];
    int result = -ENOENT;
    while (mounts && result < 0 && getmntent_r(mounts, &entry, strings, sizeof(strings))) {
        bool debugfs = !strcmp(entry.mnt_type, "debugfs");
        if (!debugfs && strcmp(entry.mnt_type, "tracefs") != 0)
            continue;
        int fd = open_top(entry.mnt_dir, debugfs ? "tracing/." : ".");
        if (fd != -ENOENT)
            result = fd;
    }
    return result;
}

/* A mount namespace belongs to a thread, so this one goes with it and changes nothing else. */
static void *mount_privately(void *result)
{
    bool mounted = unshare(CLONE_NEWNS) == 0 && mount(NULL, "/sys", NULL, MS_PRIVATE, NULL) == 0 &&
                   mount("tracefs", "/sys", "tracefs", 0, NULL) == 0;
    *(int *)result = mounted ? open_top("/sys", ".") : -errno;
    return NULL;
}

int gv_tracefs_open(struct gv_error *error)
{
    int found = open_mounted(), own = -EAGAIN;
    if (found >= 0)
        return found;
    pthread_t thread;
    if (pthread_create(&thread, NULL, mount_privately, &own) == 0)
        pthread_join(thread, NULL);
    if (own >= 0)
        return own;

    if (own == -ENODEV || own == -ENOENT) {
        gv_fail(error, "this kernel has no tracepoints");
        return gv_cure(error, CURE_CONFIG);
    }
    if (found == -EACCES) {
        gv_fail_errno(error, EACCES, "cannot read tracefs");
        return gv_cure(error, "run gaviald as root, or with CAP_DAC_READ_SEARCH");
    }
    gv_fail_errno(error, -own, "tracefs is not mounted, and mounting it failed");
    return own == -EMFILE ? -1
                          : gv_cure(error, "run gaviald as root, or mount it first: "
                                           "mount -t tracefs tracefs /sys/kernel/tracing");
}

int gv_tracefs_format(int tracefs, const char *name, struct gv_buffer *format,
                      struct gv_error *error)
{
    const char *colon = strchr(name, ':');
    if (!colon || strpbrk(name, "/."))
        return gv_fail_usage(error, "'%s' is not the name of a tracepoint", name);
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "events/%.*s/%s/format", (int)(colon - name), name, colon + 1);
    int result = gv_file_read(tracefs, path, GV_MIB, format);
    if (result == 0)
        return 0;
    gv_fail_errno(error, -result, "cannot read the format of %s", name);
    if (result == -ENOENT)
        return gv_cure(error, CURE_CONFIG);
    return result == -EACCES ? gv_cure(error, "run gaviald as root, or with CAP_DAC_READ_SEARCH")
                             : -1;
}

uint32_t gv_kernel_word_size(int tracefs)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer header = {0};
    if (tracefs >= 0 && gv_file_read(tracefs, "events/header_page", GV_MIB, &header) == 0) {
        const char *commit = strstr((const char *)header.data, " commit;");
        const char *size = commit ? strstr(commit, "size:") : NULL;
        if (size)
            return size[strlen("size:")] == '4' ? 4 : 8;
    }
    struct utsname system;
    bool wide =
        uname(&system) == 0 && (strstr(system.machine, "64") || !strcmp(system.machine, "armv8l"));
    return wide ? 8 : sizeof(long);
}
