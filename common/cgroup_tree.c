#include "common/cgroup_tree.h"

#include <mntent.h>

#include "common/file.h"

/* A version 1 tree that has the controller takes it from the unified one. */
int gv_cgroup_tree(const char *controller, char *top, size_t size)
{
    GV_AUTO(fclose) FILE *mounts = fopen("/proc/self/mounts", "re");
    struct mntent entry;
    char strings[4096];
    *top = '\0';
    while (mounts && getmntent_r(mounts, &entry, strings, sizeof(strings))) {
        bool own = !strcmp(entry.mnt_type, "cgroup") && hasmntopt(&entry, controller);
        if (own || (!*top && !strcmp(entry.mnt_type, "cgroup2")))
            snprintf(top, size, "%s", entry.mnt_dir);
        if (own)
            return 1;
    }
    return *top ? 2 : 0;
}
