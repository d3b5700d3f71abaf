#include "tools/engine/cache.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/cursor.h"
#include "common/file.h"
#include "common/vector.h"
#include "tools/client/home.h"

#define MOST_BYTES (512 * GV_MIB)
#define LARGEST_ENTRY (MOST_BYTES / 2)
#define MOST_ENTRIES 256

/* An entry's file is its content, and then a checksum that is seeded with its key. */
struct place {
    uint64_t key;
    struct gv_path path;
};

static struct gv_path path_in_folder(const char *name)
{
    char inner[NAME_MAX];
    snprintf(inner, sizeof(inner), "index/%s", name);
    return gv_home_path("XDG_CACHE_HOME", ".cache", inner);
}

/* Another build may derive other things, under the same version. */
static struct place place_of(const char *kind, uint64_t key)
{
    struct stat self;
    if (stat("/proc/self/exe", &self) < 0)
        return (struct place){0};
    uint64_t build[] = {self.st_ino, (uint64_t)self.st_size, (uint64_t)self.st_ctim.tv_sec,
                        (uint64_t)self.st_ctim.tv_nsec};
    key = XXH3_64bits_withSeed(build, sizeof(build), key);
    char name[64];
    snprintf(name, sizeof(name), "%016" PRIx64 ".%s", key, kind);
    return (struct place){key, path_in_folder(name)};
}

bool gv_cache_load(const char *kind, uint64_t key, struct gv_buffer *content)
{
    struct place place = place_of(kind, key);
    struct stat status;
    if (lstat(place.path.text, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid() ||
        gv_file_read(AT_FDCWD, place.path.text, LARGEST_ENTRY + sizeof(uint64_t), content) < 0 ||
        content->size < sizeof(uint64_t))
        return false;
    content->size -= sizeof(uint64_t);
    utimensat(AT_FDCWD, place.path.text, NULL, 0);
    return gv_load_u64(content->data + content->size) ==
           XXH3_64bits_withSeed(content->data, content->size, place.key);
}

struct entry {
    struct timespec used;
    uint64_t size;
    char name[NAME_MAX + 1];
};

static int latest_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return GV_COMPARE(b->used.tv_sec, a->used.tv_sec)
               ?: GV_COMPARE(b->used.tv_nsec, a->used.tv_nsec);
}

/* Leaves room for one more entry of `size` bytes. */
static void make_room(uint64_t size)
{
    GV_AUTO(closedir) DIR *folder = opendir(path_in_folder("").text);
    GV_VECTOR(struct entry) entries = {0};
    struct stat status;
    for (const struct dirent *found; folder && (found = readdir(folder));) {
        if (fstatat(dirfd(folder), found->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(status.st_mode))
            continue;
        struct entry entry = {.used = status.st_mtim, .size = (uint64_t)status.st_size};
        snprintf(entry.name, sizeof(entry.name), "%s", found->d_name);
        GV_PUSH(&entries, entry);
    }
    GV_SORT(&entries, latest_first);
    for (size_t i = 0; i < entries.count; i++) {
        size += entries.items[i].size;
        if (size > MOST_BYTES || i + 1 >= MOST_ENTRIES)
            unlinkat(dirfd(folder), entries.items[i].name, 0);
    }
    GV_RELEASE(&entries);
}

void gv_cache_store(const char *kind, uint64_t key, struct gv_bytes content)
{
    struct place place = place_of(kind, key);
    struct gv_path draft = path_in_folder("draft-XXXXXX");
    if (content.size > LARGEST_ENTRY || !gv_home_make_folders(place.path))
        return;
    make_room(content.size + sizeof(uint64_t));
    GV_SCOPED(gv_close) int fd = mkostemp(draft.text, O_CLOEXEC);
    uint64_t checksum = XXH3_64bits_withSeed(content.data, content.size, place.key);
    if (fd >= 0 && (gv_file_write(fd, content.data, content.size) < 0 ||
                    gv_file_write(fd, &checksum, sizeof(checksum)) < 0 ||
                    rename(draft.text, place.path.text) < 0))
        unlink(draft.text);
}
