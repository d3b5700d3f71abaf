#include "tools/ui/recent.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <time.h>

#include "common/memory.h"
#include "tools/client/home.h"
#include "tools/ui/places.h"

enum {
    MOST_CAPTURES = 9,
    LONGEST_NAME = 40,
};

/* What gv_recent_new_path makes. Any other file in the folder is the user's own. */
#define OWN_NAME "*-[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]-[0-9][0-9][0-9][0-9][0-9][0-9].gav"

static struct gv_path captures_folder(void)
{
    return gv_home_path("XDG_CACHE_HOME", ".cache", "captures/");
}

char *gv_recent_new_path(const char *source)
{
    struct gv_path folder = captures_folder();
    if (!gv_home_make_folders(folder))
        return NULL;
    char name[LONGEST_NAME + 1], moment[32], *path = NULL;
    snprintf(name, sizeof(name), "%s", strcmp(source, "-") != 0 ? basename(source) : "pipe");
    for (char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && (*letter != '.' || letter == name))
            *letter = '-';
    /* Two captures may start within a second, the second before the first has its file. */
    static time_t last;
    do {
        free(path);
        last = GV_MAX(time(NULL), last + 1);
        struct tm parts = {0};
        localtime_r(&last, &parts);
        strftime(moment, sizeof(moment), "%Y%m%d-%H%M%S", &parts);
        if (asprintf(&path, "%s%s-%s.gav", folder.text, name, moment) < 0)
            gv_out_of_memory();
    } while (access(path, F_OK) == 0);
    return path;
}

json_t *gv_recent_list(void)
{
    json_t *list = gv_places_list(captures_folder().text);
    for (size_t i = 0, own = 0; i < json_array_size(list); i++) {
        json_t *entry = json_array_get(list, i);
        if (json_is_false(json_object_get(entry, "folder")) &&
            fnmatch(OWN_NAME, gv_json_text_at(entry, "name"), 0) == 0 && ++own >= MOST_CAPTURES)
            json_object_set_new(entry, "surplus", json_true());
    }
    return list;
}

static bool contains(const json_t *array, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), wanted))
            return true;
    return false;
}

json_t *gv_recent_choose(const json_t *names)
{
    GV_AUTO(json_decref) json_t *list = json_array_size(names) ? gv_recent_list() : NULL;
    json_t *paths = json_array();
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *entry = json_array_get(list, i);
        if (json_object_get(entry, "surplus") && contains(names, json_object_get(entry, "name")))
            paths = gv_json_append(paths, json_incref(json_object_get(entry, "path")));
    }
    return paths;
}

void gv_recent_delete(const json_t *paths)
{
    for (size_t i = 0; i < json_array_size(paths); i++)
        unlink(json_string_value(json_array_get(paths, i)));
}
