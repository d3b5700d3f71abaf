#include "daemon/system/mapped.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "common/file.h"

#define MOST_BYTES (2 * GV_MIB)

struct mapped_file {
    Gv__Mapping mapping;
    uint8_t text[]; /* its build id and its path */
};

struct gv_mapped_files {
    size_t references;
    size_t size;
    struct gv_map files; /* by the hash of the build id */
};

static bool same_id(ProtobufCBinaryData a, struct gv_bytes b)
{
    return a.len == b.size && b.size && memcmp(a.data, b.data, b.size) == 0;
}

/* The kernel's record has either the build id or the inode; one from /proc has both. */
static int open_if_same(const char *path, const Gv__Mapping *mapping, struct gv_file_id *id)
{
    /* Opening a device has effects, and a user may have put one where the file was. */
    GV_SCOPED(gv_close) int handle = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0 || !S_ISREG(status.st_mode) ||
        (mapping->inode && status.st_ino != mapping->inode))
        return -1;
    char link[32];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
    GV_SCOPED(gv_close) int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || !gv_file_id_read(fd, id))
        return -1;
    bool same = mapping->build_id.len
                    ? same_id(mapping->build_id, (struct gv_bytes){id->bytes, id->size})
                    : mapping->inode != 0;
    return same ? gv_take_fd(&fd) : -1;
}

static int open_mapped(const Gv__Mapping *mapping, struct gv_file_id *id)
{
    int length = (int)mapping->path.len, pid = mapping->pid;
    const char *name = (const char *)mapping->path.data;
    if (length < 2 || name[0] != '/' || name[1] == '/')
        return -1;
    /* While the process lives we see the file as it does; a deleted one needs CAP_SYS_ADMIN. */
    char path[PATH_MAX + 32];
    snprintf(path, sizeof(path), "/proc/%d/root%.*s", pid, length, name);
    int fd = open_if_same(path, mapping, id);
    snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
             mapping->start + mapping->length);
    fd = fd < 0 ? open_if_same(path, mapping, id) : fd;
    snprintf(path, sizeof(path), "/proc/%d/exe", pid);
    fd = fd < 0 ? open_if_same(path, mapping, id) : fd;
    snprintf(path, sizeof(path), "%.*s", length, name);
    return fd < 0 ? open_if_same(path, mapping, id) : fd;
}

void gv_file_ids_clear(struct gv_file_ids *ids)
{
    gv_map_clear(&ids->ids);
    gv_arena_clear(&ids->arena);
}

void gv_file_ids_fill(struct gv_file_ids *ids, Gv__Mapping *mapping)
{
    /* With the path, since one device may hold an inode's number twice, as btrfs does. */
    const uint64_t file[] = {mapping->device_major, mapping->device_minor, mapping->inode,
                             XXH3_64bits(mapping->path.data, mapping->path.len)};
    uint64_t key = XXH3_64bits(file, sizeof(file));
    struct gv_file_id *id = gv_map_get(&ids->ids, key), fresh;
    mapping->build_id = (ProtobufCBinaryData){0};
    GV_SCOPED(gv_close) int fd = id ? -1 : open_mapped(mapping, &fresh);
    if (fd >= 0) {
        id = gv_arena_copy(&ids->arena, &fresh, sizeof(fresh));
        if (id)
            gv_map_put(&ids->ids, key, id);
    }
    if (id)
        mapping->build_id = (ProtobufCBinaryData){id->size, id->bytes};
}

int gv_mapped_file_open(const Gv__Mapping *mapping, struct gv_error *error)
{
    struct gv_file_id id;
    int fd = open_mapped(mapping, &id);
    if (fd >= 0)
        return fd;
    return gv_fail(error, "the file is gone, was replaced, or may not be read by gaviald");
}

struct gv_mapped_files *gv_mapped_files_new(void)
{
    return gv_mapped_files_share(calloc(1, sizeof(struct gv_mapped_files)));
}

struct gv_mapped_files *gv_mapped_files_share(struct gv_mapped_files *files)
{
    if (files)
        files->references++;
    return files;
}

void gv_mapped_files_release(struct gv_mapped_files *files)
{
    if (!files || --files->references)
        return;
    size_t position = 0;
    for (struct mapped_file *file; (file = gv_map_next(&files->files, &position));)
        free(file);
    gv_map_clear(&files->files);
    free(files);
}

static size_t size_of(const Gv__Mapping *mapping)
{
    return sizeof(struct mapped_file) + mapping->build_id.len + mapping->path.len;
}

void gv_mapped_files_add(struct gv_mapped_files *files, const Gv__Mapping *mapping)
{
    if (!mapping->build_id.len || !mapping->path.len)
        return;
    uint64_t key = XXH3_64bits(mapping->build_id.data, mapping->build_id.len);
    struct mapped_file *old = gv_map_get(&files->files, key);
    size_t size = files->size + size_of(mapping) - (old ? size_of(&old->mapping) : 0);
    struct mapped_file *file = size <= MOST_BYTES ? malloc(size_of(mapping)) : NULL;
    if (!file)
        return;
    file->mapping = *mapping;
    file->mapping.build_id.data = memcpy(file->text, mapping->build_id.data, mapping->build_id.len);
    file->mapping.path.data =
        memcpy(file->text + mapping->build_id.len, mapping->path.data, mapping->path.len);
    bool kept = gv_map_put(&files->files, key, file);
    files->size = kept ? size : files->size;
    free(kept ? old : file);
}

const Gv__Mapping *gv_mapped_files_find(const struct gv_mapped_files *files, struct gv_bytes id)
{
    const struct mapped_file *file =
        files && id.size ? gv_map_get(&files->files, XXH3_64bits(id.data, id.size)) : NULL;
    return file && same_id(file->mapping.build_id, id) ? &file->mapping : NULL;
}
