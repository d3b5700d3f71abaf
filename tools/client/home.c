#include "tools/client/home.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

struct gv_path gv_home_path(const char *variable, const char *usual, const char *name)
{
    struct gv_path path = {""};
    const char *base = getenv(variable), *home = getenv("HOME");
    if (base && *base == '/')
        snprintf(path.text, sizeof(path.text), "%s/gavial/%s", base, name);
    else if (home && *home)
        snprintf(path.text, sizeof(path.text), "%s/%s/gavial/%s", home, usual, name);
    return path;
}

bool gv_home_make_folders(struct gv_path path)
{
    errno = ENOENT;
    const char *last = strrchr(path.text, '/');
    for (char *slash = path.text; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path.text, 0700) < 0 && errno != EEXIST)
            return false;
        if (slash == last)
            chmod(path.text, 0700);
        *slash = '/';
    }
    return *path.text;
}
