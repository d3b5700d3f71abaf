#include "tools/ui/places.h"
#include "tools/formats/json_writer.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/outfile.h"
#include "tools/client/home.h"

enum {
    MOST_BOARDS = 12,
    MOST_ENTRIES = 2000,
};

static struct gv_path boards_file(void)
{
    return gv_home_path("XDG_STATE_HOME", ".local/state", "boards.json");
}

struct entry {
    char name[NAME_MAX + 1];
    struct stat status;
};

struct entries {
    GV_VECTOR(struct entry) list;
};

static void clear_entries(struct entries *entries)
{
    GV_RELEASE(&entries->list);
}

static bool looks_like_capture(const char *name)
{
    static const char *const patterns[] = {"*.gav", "*.gav.*",  "*.data",      "*.data.*",
                                           "*.dat", "*.dat.gz", "*trace*.txt", "*trace*.txt.gz"};
    for (size_t i = 0; i < GV_LENGTH(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* Captures, the newest first, and then folders by name. */
static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    bool a_folder = S_ISDIR(a->status.st_mode), b_folder = S_ISDIR(b->status.st_mode);
    if (a_folder || b_folder)
        return GV_COMPARE(a_folder, b_folder) ?: strcasecmp(a->name, b->name);
    return GV_COMPARE(b->status.st_mtim.tv_sec, a->status.st_mtim.tv_sec)
               ?: GV_COMPARE(b->status.st_mtim.tv_nsec, a->status.st_mtim.tv_nsec);
}

/* False sets errno. */
static bool read_folder(const char *path, struct entries *entries)
{
    GV_AUTO(closedir) DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *item; (item = readdir(folder));) {
        struct entry entry;
        snprintf(entry.name, sizeof(entry.name), "%s", item->d_name);
        if (*entry.name != '.' && fstatat(dirfd(folder), entry.name, &entry.status, 0) == 0 &&
            (S_ISDIR(entry.status.st_mode) || looks_like_capture(entry.name)) &&
            !GV_PUSH(&entries->list, entry))
            return false;
    }
    GV_SORT(&entries->list, compare_entries);
    return true;
}

static struct gv_path join(const char *folder, const char *name)
{
    struct gv_path path;
    bool slashed = *folder && folder[strlen(folder) - 1] == '/';
    snprintf(path.text, sizeof(path.text), "%s%s%s", folder, slashed ? "" : "/", name);
    return path;
}

static json_t *list_entries(const char *folder, const struct entries *entries)
{
    json_t *list = json_array();
    for (size_t i = 0; i < GV_MIN(entries->list.count, MOST_ENTRIES); i++) {
        const struct entry *entry = &entries->list.items[i];
        list = gv_json_append(list,
                              json_pack("{s:o,s:o,s:b,s:I,s:I}", "name", gv_json_text(entry->name),
                                        "path", gv_json_text(join(folder, entry->name).text),
                                        "folder", S_ISDIR(entry->status.st_mode), "size",
                                        (json_int_t)entry->status.st_size, "time",
                                        (json_int_t)entry->status.st_mtime));
    }
    return list;
}

json_t *gv_places_browse(const char *path, struct gv_error *error)
{
    const char *home = getenv("HOME");
    bool at_home = home && *path == '~' && (!path[1] || path[1] == '/');
    GV_AUTO(free) char *real = realpath(at_home ? join(home, path + 1).text : path, NULL);
    GV_SCOPED(clear_entries) struct entries entries = {0};
    if (!real || !read_folder(real, &entries)) {
        if (real && errno == ENOTDIR)
            return json_pack("{s:o}", "path", gv_json_text(real));
        gv_fail_errno(error, errno, "cannot open %s", path);
        return NULL;
    }
    return json_pack("{s:o,s:o}", "path", gv_json_text(real), "entries",
                     list_entries(real, &entries));
}

json_t *gv_places_list(const char *folder)
{
    GV_SCOPED(clear_entries) struct entries entries = {0};
    return read_folder(folder, &entries) ? list_entries(folder, &entries) : json_array();
}

/* All but `left_out`, which may be NULL. */
static json_t *add_boards(json_t *boards, const char *left_out)
{
    GV_AUTO(json_decref) json_t *saved = json_load_file(boards_file().text, 0, NULL);
    for (size_t i = 0; i < json_array_size(saved) && json_array_size(boards) < MOST_BOARDS; i++) {
        json_t *board = json_array_get(saved, i);
        const char *target = json_string_value(json_object_get(board, "target"));
        if (target && json_is_array(json_object_get(board, "options")) &&
            (!left_out || strcmp(target, left_out) != 0))
            boards = gv_json_append(boards, json_incref(board));
    }
    return boards;
}

json_t *gv_places_boards(void)
{
    return add_boards(json_array(), NULL);
}

void gv_places_remember(const char *target, json_t *options)
{
    GV_AUTO(json_decref)
    json_t *boards = add_boards(
        options ? json_pack("[{s:s,s:O}]", "target", target, "options", options) : json_array(),
        target);
    GV_AUTO(free) char *text = gv_json_dump(boards, JSON_INDENT(2));
    struct gv_path path = boards_file();
    if (gv_home_make_folders(path))
        gv_outfile_save(&(struct gv_outfile){.path = path.text, .no_backup = true},
                        (struct gv_bytes){(const uint8_t *)text, strlen(text)},
                        &(struct gv_error){0});
}
