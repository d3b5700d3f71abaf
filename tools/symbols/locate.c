#include "tools/symbols/locate.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "common/buffer.h"
#include "common/cursor.h"
#include "common/file.h"
#include "common/log.h"

enum {
    DEEPEST_FOLDER = 32,
    MOST_INDEXED_FILES = 200000,
};

/* What it means when a candidate is another build. */
enum place {
    GUESS, /* nothing: the name was only worth a try */
    USUAL, /* worth a word, if nothing else is found */
    GIVEN, /* the user meant this file, and must be told */
};

struct search {
    struct gv_locator *locator;
    const struct gv_file_identity *file;
    struct gv_found *found;
};

struct indexed_file {
    struct indexed_file *next;
    const char *path;
};

void gv_found_clear(struct gv_found *found)
{
    if (found->debug != found->code)
        gv_elf_free(found->debug);
    gv_elf_free(found->code);
    free(found->mismatch);
    *found = (struct gv_found){0};
}

void gv_locator_clear(struct gv_locator *locator)
{
    gv_map_clear(&locator->index);
    gv_arena_clear(&locator->arena);
}

int gv_places_check(const struct gv_places *places, struct gv_error *error)
{
    struct stat status;
    if (places->sysroot && stat(places->sysroot, &status) < 0)
        return gv_fail_errno(error, errno, "--sysroot %s", places->sysroot);
    if (places->sysroot && !S_ISDIR(status.st_mode))
        return gv_fail_usage(error, "--sysroot %s is not a folder", places->sysroot);
    GV_EACH (folder, &places->debug_dirs)
        if (stat(*folder, &status) < 0)
            return gv_fail_errno(error, errno, "--debug-dir %s", *folder);
    if (!places->vmlinux)
        return 0;
    if (access(places->vmlinux, R_OK) < 0)
        return gv_fail_errno(error, errno, "--vmlinux %s", places->vmlinux);
    GV_AUTO(gv_elf_free) struct gv_elf *kernel = gv_elf_open(places->vmlinux);
    if (kernel)
        return 0;
    gv_fail_usage(error, "--vmlinux %s is not an ELF file", places->vmlinux);
    return gv_cure(error, "name the vmlinux of the kernel's build folder, not a boot image");
}

bool gv_cache_path(const struct gv_build_id *id, char *out, size_t size)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool own = cache && cache[0] == '/';
    if (!id->size || (!own && !home))
        return false;
    return (size_t)snprintf(out, size, "%s%s/gavial/binaries/%s", own ? cache : home,
                            own ? "" : "/.cache", gv_build_id_format(id).text) < size;
}

static int wealth(const struct gv_elf *file)
{
    return file ? 2 * file->has_dwarf + file->has_symbols : 0;
}

static bool complete(const struct search *search)
{
    const struct gv_found *found = search->found;
    return found->code && (wealth(found->debug) == 3 || search->locator->places->code_only);
}

/* Takes the file, and frees it if it adds nothing. */
static void keep(struct gv_found *found, struct gv_elf *file)
{
    if (file->has_code && !found->code)
        found->code = file;
    if (wealth(file) > wealth(found->debug)) {
        if (found->debug != found->code)
            gv_elf_free(found->debug);
        found->debug = file;
    }
    if (file != found->code && file != found->debug)
        gv_elf_free(file);
}

static bool matches(struct search *search, const struct gv_elf *candidate, enum place place)
{
    const struct gv_file_identity *file = search->file;
    if (file->build_id.size)
        return gv_build_id_equal(&file->build_id, &candidate->build_id);
    /* The same inode at the same path: the capture is of this machine. */
    if (place == USUAL && file->inode && file->inode == candidate->inode)
        return true;
    if (place == GUESS || !search->locator->places->trust_paths)
        return false;
    search->found->unverified = true;
    return true;
}

GV_PRINTF(3, 4)
static void consider(struct search *search, enum place place, const char *format, ...)
{
    struct gv_found *found = search->found;
    if (complete(search))
        return;
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    struct gv_elf *candidate = gv_elf_open(path);
    if (!candidate)
        return;
    if (matches(search, candidate, place)) {
        keep(found, candidate);
        return;
    }
    if (place != GUESS && search->file->build_id.size && !found->mismatch) {
        found->mismatch = GV_TAKE(candidate->path);
        found->mismatch_given = place == GIVEN;
    }
    gv_elf_free(candidate);
}

static void try_id_tree(struct search *search, const char *root, const char *folder)
{
    struct gv_build_id_text id = gv_build_id_format(&search->file->build_id);
    if (!id.text[0])
        return;
    consider(search, GUESS, "%s%s/.build-id/%.2s/%s.debug", root, folder, id.text, id.text + 2);
    consider(search, GUESS, "%s%s/.build-id/%.2s/%s", root, folder, id.text, id.text + 2);
}

/* The places where Debian, Fedora, Yocto and Buildroot put a binary and its debug file. */
static void try_root(struct search *search, const char *root, enum place place)
{
    const char *path = search->file->path, *name = strrchr(path, '/');
    if (name && *path == '/') {
        consider(search, place, "%s%s", root, path);
        /* A board may have /lib merged into /usr where its sysroot has not, or the reverse. */
        if (strncmp(path, "/usr/", 5) == 0)
            consider(search, GUESS, "%s%s", root, path + 4);
        else
            consider(search, GUESS, "%s/usr%s", root, path);
        GElf_Word checksum;
        const struct gv_elf *code = search->found->code;
        const char *link = code ? dwelf_elf_gnu_debuglink(code->elf, &checksum) : NULL;
        int folder = (int)(name - path);
        link = link ? link : name + 1;
        consider(search, GUESS, "%s%.*s/%s", root, folder, path, link);
        consider(search, GUESS, "%s%.*s/.debug/%s", root, folder, path, link);
        consider(search, GUESS, "%s/usr/lib/debug%.*s/%s", root, folder, path, link);
        consider(search, GUESS, "%s%s.debug", root, path);
        consider(search, GUESS, "%s/usr/lib/debug%s.debug", root, path);
    }
    try_id_tree(search, root, "/usr/lib/debug");
}

static void index_file(struct gv_locator *locator, const char *path)
{
    GV_AUTO(gv_elf_free) struct gv_elf *file = gv_elf_open(path);
    if (!file || !file->build_id.size)
        return;
    uint64_t key = gv_load_u64(file->build_id.bytes);
    struct indexed_file *entry = gv_arena_alloc(&locator->arena, sizeof(*entry));
    *entry = (struct indexed_file){gv_map_get(&locator->index, key),
                                   gv_arena_string(&locator->arena, path)};
    gv_map_put(&locator->index, key, entry);
}

/* Links to folders are not followed, so there are no loops. */
static void index_tree(struct gv_locator *locator, const char *path, int depth, size_t *budget)
{
    GV_AUTO(closedir) DIR *folder = opendir(path);
    if (!folder) {
        index_file(locator, path);
        return;
    }
    for (struct dirent *entry; *budget && (entry = readdir(folder)); *budget -= *budget > 0) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            strcmp(entry->d_name, ".build-id") == 0 || strcmp(entry->d_name, ".git") == 0)
            continue;
        GV_SCOPED(gv_buffer_clear) struct gv_buffer joined = {0};
        gv_buffer_printf(&joined, "%s/%s", path, entry->d_name);
        const char *inner = (const char *)joined.data;
        if (entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN)
            index_file(locator, inner);
        else if (depth < DEEPEST_FOLDER)
            index_tree(locator, inner, depth + 1, budget);
    }
}

/* An unstripped twin may have any name, anywhere under a --debug-dir. */
static void try_index(struct search *search)
{
    struct gv_locator *locator = search->locator;
    if (complete(search) || !search->file->build_id.size)
        return;
    if (!locator->indexed) {
        GV_EACH (folder, &locator->places->debug_dirs) {
            size_t budget = MOST_INDEXED_FILES;
            index_tree(locator, *folder, 0, &budget);
            if (!budget)
                gv_log(GV_LOG_WARNING, "only the first %d files of --debug-dir %s were searched",
                       MOST_INDEXED_FILES, *folder);
        }
        locator->indexed = true;
    }
    const struct indexed_file *entry =
        gv_map_get(&locator->index, gv_load_u64(search->file->build_id.bytes));
    for (; entry; entry = entry->next)
        consider(search, GUESS, "%s", entry->path);
}

static void try_caches(struct search *search)
{
    char path[PATH_MAX];
    if (gv_cache_path(&search->file->build_id, path, sizeof(path)))
        consider(search, GUESS, "%s", path);
    static const char *const perf_names[] = {"elf", "debug", "vdso"};
    struct gv_build_id_text id = gv_build_id_format(&search->file->build_id);
    const char *home = getenv("HOME");
    for (size_t i = 0; home && id.text[0] && i < GV_LENGTH(perf_names); i++)
        consider(search, GUESS, "%s/.debug/.build-id/%.2s/%s/%s", home, id.text, id.text + 2,
                 perf_names[i]);
}

#define LOAD(library, name) ((__typeof__(name) *)dlsym(library, #name))

/* Loaded on demand: it brings thirty libraries along, which would slow every command's start. */
static void try_debuginfod(struct search *search)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    const struct gv_build_id *id = &search->file->build_id;
    if (complete(search) || search->locator->offline || !id->size || !urls || !urls[0])
        return;
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
    if (!library) {
        gv_log_problem(GV_LOG_WARNING, "DEBUGINFOD_URLS is set, but libdebuginfod is missing",
                       "install libdebuginfod1");
        search->locator->offline = true;
        return;
    }
    debuginfod_client *client = LOAD(library, debuginfod_begin)();
    for (int code = 0; client && code <= !search->found->code; code++) {
        GV_AUTO(free) char *path = NULL;
        GV_SCOPED(gv_close)
        int fd =
            (code ? LOAD(library, debuginfod_find_executable)
                  : LOAD(library, debuginfod_find_debuginfo))(client, id->bytes, id->size, &path);
        if (fd >= 0)
            consider(search, GUESS, "%s", path);
    }
    LOAD(library, debuginfod_end)(client);
}

static void try_everywhere(struct search *search)
{
    const struct gv_places *places = search->locator->places;
    const char *path = search->file->path, *name = strrchr(path, '/');
    GV_EACH (folder, &places->debug_dirs) {
        try_id_tree(search, *folder, "");
        if (!name)
            continue;
        const char *given = strrchr(*folder, '/');
        if (strcmp(given ? given + 1 : *folder, name + 1) == 0)
            consider(search, GIVEN, "%s", *folder);
        consider(search, GIVEN, "%s%s", *folder, path);
        consider(search, GIVEN, "%s%s", *folder, name);
        consider(search, GIVEN, "%s%s.debug", *folder, name);
    }
    if (places->sysroot)
        try_root(search, places->sysroot, GIVEN);
    if (!search->found->unverified)
        try_root(search, "", USUAL);
    try_caches(search);
    try_index(search);
    if (!places->code_only)
        try_debuginfod(search);
    if (!search->found->code && places->fetch && search->file->build_id.size) {
        places->fetch(places->fetch_context, search->file);
        try_caches(search);
    }
}

void gv_locate(struct gv_locator *locator, const struct gv_file_identity *file,
               struct gv_found *found)
{
    try_everywhere(&(struct search){locator, file, found});
    /* The capture had no id, but the file that was recognised has one to find its names by. */
    if (!file->build_id.size && found->code && found->code->build_id.size) {
        struct gv_file_identity known = {file->path, found->code->build_id};
        try_everywhere(&(struct search){locator, &known, found});
    }
}

void gv_locate_kernel(struct gv_locator *locator, const struct gv_build_id *id, const char *release,
                      struct gv_found *found)
{
    const struct gv_places *places = locator->places;
    struct gv_file_identity kernel = {"vmlinux", *id};
    struct search search = {locator, &kernel, found};
    if (places->vmlinux)
        consider(&search, GIVEN, "%s", places->vmlinux);
    const char *roots[] = {"", places->sysroot};
    for (size_t i = 0; i < GV_LENGTH(roots) && roots[i] && release; i++) {
        consider(&search, GUESS, "%s/usr/lib/debug/boot/vmlinux-%s", roots[i], release);
        consider(&search, GUESS, "%s/usr/lib/debug/lib/modules/%s/vmlinux", roots[i], release);
        consider(&search, GUESS, "%s/lib/modules/%s/build/vmlinux", roots[i], release);
        consider(&search, GUESS, "%s/boot/vmlinux-%s", roots[i], release);
    }
    /* Not from debuginfod: it is most of a gigabyte, and the capture has the names already. */
    try_id_tree(&search, "", "/usr/lib/debug");
    try_index(&search);
}
