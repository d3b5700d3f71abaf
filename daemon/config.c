#include "daemon/config.h"

#include <string.h>

#include "common/ini_file.h"

struct reading {
    const struct gv_option_group *groups;
    struct gv_arena *arena;
};

static int set(void *context, const char *section, char *name, char *value, struct gv_error *error)
{
    const struct reading *reading = context;
    if (*section && strcasecmp(section, "gaviald") != 0) {
        gv_fail(error, "this is in a section, [%s]", section);
        return gv_cure(error, "the file has no sections; remove that heading");
    }
    name = gv_arena_string(reading->arena, gv_ini_fold(name));
    const char *kept = value ? gv_arena_string(reading->arena, value) : NULL;
    if (!name || (value && !kept))
        return gv_fail_memory(error);
    if (!strcmp(name, "config"))
        return gv_fail(error, "one configuration file cannot name another");
    return gv_args_set(reading->groups, name, kept, error);
}

int gv_config_read(const char *path, const struct gv_option_group *groups, struct gv_arena *arena,
                   struct gv_error *error)
{
    struct gv_ini ini = {"configuration", &(struct reading){groups, arena}, set};
    return gv_ini_read(&ini, path, error);
}
