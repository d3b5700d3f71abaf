#include "daemon/perf/listing.h"

#include <fnmatch.h>
#include <limits.h>

#include "common/file.h"

void gv_listing_clear(struct gv_listing *names)
{
    GV_RELEASE(&names->list);
    gv_arena_clear(&names->arena);
}

void gv_listing_add(struct gv_listing *names, const char *name)
{
    names->failed |= !name || !GV_PUSH(&names->list, name);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void gv_listing_add_folder(struct gv_listing *names, int at, const char *path, const char *glob)
{
    GV_SCOPED(gv_close) int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    GV_AUTO(closedir) DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (!folder)
        return;
    gv_take_fd(&fd);
    size_t first = names->list.count;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && fnmatch(glob, entry->d_name, FNM_CASEFOLD) == 0)
            gv_listing_add(names, gv_arena_string(&names->arena, entry->d_name));
    if (names->list.count > first)
        qsort(names->list.items + first, names->list.count - first, sizeof(char *), by_name);
}

void gv_listing_add_tracepoints(struct gv_listing *names, int tracefs, const char *glob)
{
    GV_SCOPED(gv_listing_clear) struct gv_listing systems = {0};
    const char *colon = strchr(glob, ':');
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%.*s", colon ? (int)(colon - glob) : 1, colon ? glob : "*");
    gv_listing_add_folder(&systems, tracefs, "events", path);
    names->failed |= systems.failed;
    GV_EACH (system, &systems.list) {
        /* These are ftrace's own records, and its function tracer. */
        if (!strcmp(*system, "ftrace"))
            continue;
        GV_SCOPED(gv_listing_clear) struct gv_listing events = {0};
        snprintf(path, sizeof(path), "events/%s", *system);
        gv_listing_add_folder(&events, tracefs, path, colon ? colon + 1 : glob);
        names->failed |= events.failed;
        GV_EACH (event, &events.list)
            if (strcmp(*event, "enable") != 0 && strcmp(*event, "filter") != 0)
                gv_listing_add(names, gv_arena_printf(&names->arena, "%s:%s", *system, *event));
    }
}
