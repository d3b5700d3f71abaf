#include "daemon/system/mapped.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <xxhash.h>

#include "common/clock.h"
#include "common/file.h"

#define MOST_BYTES (2 * GV_MIB)
#define MOST_ROOTS 256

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

/* What was read of a file. */
struct identity {
    struct gv_file_id id;
    struct timespec changed;
};

/* A file that is built anew often gets the inode of the old one. A date in the future says nothing,
 * since a board's clock may be years behind its files. */
static bool changed_since(struct timespec changed, const Gv__Mapping *mapping)
{
    uint64_t now = gv_clock_read(CLOCK_REALTIME);
    uint64_t time = (uint64_t)changed.tv_sec * GV_SECOND + (uint64_t)changed.tv_nsec;
    return time <= now && now - time < gv_now() - mapping->time;
}

/* overlayfs may add high bits to an inode's number. It and btrfs make up devices, of major 0. */
static bool same_inode(const struct stat *status, const Gv__Mapping *mapping)
{
    return (uint32_t)status->st_ino == (uint32_t)mapping->inode &&
           (!major(status->st_dev) || !mapping->device_major ||
            status->st_dev == makedev(mapping->device_major, mapping->device_minor));
}

/*
 * Opens `path` if it is the mapping's file: by its build id if it has one, and else by its inode.
 * `held` says that the path is a link to what the process has mapped, which may have been renamed
 * or deleted since without becoming another file.
 */
static int open_if_same(const char *path, bool held, const Gv__Mapping *mapping,
                        struct identity *identity)
{
    /* Opening a device has effects, and a user may have put one where the file was. */
    GV_SCOPED(gv_close) int handle = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0 || !S_ISREG(status.st_mode) ||
        (!mapping->build_id.len && !same_inode(&status, mapping)))
        return -1;
    GV_SCOPED(gv_close) int fd = open(gv_fd_path(handle).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return -1;
    gv_file_id_read(fd, &identity->id);
    if (fstat(fd, &status) < 0)
        return -1;
    identity->changed = held ? status.st_mtim : status.st_ctim;
    bool same =
        mapping->build_id.len
            ? same_id(mapping->build_id, (struct gv_bytes){identity->id.bytes, identity->id.size})
            : !changed_since(identity->changed, mapping);
    return same ? gv_take_fd(&fd) : -1;
}

static void add_root(struct gv_file_ids *ids, pid_t pid)
{
    char path[48];
    struct stat root, mounts = {0};
    snprintf(path, sizeof(path), "/proc/%d/ns/mnt", pid);
    stat(path, &mounts);
    snprintf(path, sizeof(path), "/proc/%d/root", pid);
    if (stat(path, &root) < 0)
        return;
    GV_EACH (known, &ids->roots)
        if (known->device == root.st_dev && known->inode == root.st_ino &&
            known->mount_namespace == mounts.st_ino)
            return;
    GV_PUSH(&ids->roots, (struct gv_root){.pid = pid,
                                          .device = root.st_dev,
                                          .inode = root.st_ino,
                                          .mount_namespace = mounts.st_ino});
}

static void list_roots(struct gv_file_ids *ids)
{
    GV_AUTO(closedir) DIR *processes = opendir("/proc");
    ids->has_roots = true;
    for (const struct dirent *entry;
         processes && ids->roots.count < MOST_ROOTS && (entry = readdir(processes));)
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
            add_root(ids, (pid_t)strtol(entry->d_name, NULL, 10));
}

static int open_under_root(pid_t pid, const Gv__Mapping *mapping, struct identity *identity)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof(path), "/proc/%d/root%.*s", pid, (int)mapping->path.len,
             (const char *)mapping->path.data);
    return open_if_same(path, false, mapping, identity);
}

static int open_mapped(struct gv_file_ids *ids, const Gv__Mapping *mapping,
                       struct identity *identity)
{
    int length = (int)mapping->path.len, pid = mapping->pid;
    const char *name = (const char *)mapping->path.data;
    if (!mapping->inode || length < 2 || name[0] != '/' || name[1] == '/')
        return -1;
    /* While the process lives we see the file as it does; a deleted one needs CAP_SYS_ADMIN. */
    int fd = open_under_root(pid, mapping, identity);
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
             mapping->start + mapping->length);
    fd = fd < 0 ? open_if_same(path, true, mapping, identity) : fd;
    snprintf(path, sizeof(path), "/proc/%d/exe", pid);
    fd = fd < 0 ? open_if_same(path, true, mapping, identity) : fd;
    snprintf(path, sizeof(path), "%.*s", length, name);
    fd = fd < 0 ? open_if_same(path, false, mapping, identity) : fd;
    /* A program that has exited in a container is seen through any process that is left there. */
    if (fd < 0 && !ids->has_roots)
        list_roots(ids);
    for (size_t i = 0; fd < 0 && i < ids->roots.count; i++)
        fd = open_under_root(ids->roots.items[i].pid, mapping, identity);
    return fd;
}

void gv_file_ids_clear(struct gv_file_ids *ids)
{
    gv_map_clear(&ids->ids);
    GV_RELEASE(&ids->roots);
    ids->has_roots = false;
    gv_arena_clear(&ids->arena);
}

void gv_file_ids_fill(struct gv_file_ids *ids, Gv__Mapping *mapping)
{
    /* With the path, since one device may hold an inode's number twice, as btrfs does. */
    const uint64_t file[] = {mapping->device_major, mapping->device_minor, mapping->inode,
                             XXH3_64bits(mapping->path.data, mapping->path.len)};
    uint64_t key = XXH3_64bits(file, sizeof(file));
    struct identity *known = gv_map_get(&ids->ids, key), fresh;
    if (known && changed_since(known->changed, mapping))
        known = NULL;
    mapping->build_id = (ProtobufCBinaryData){0};
    GV_SCOPED(gv_close) int fd = known ? -1 : open_mapped(ids, mapping, &fresh);
    if (fd >= 0) {
        known = gv_arena_copy(&ids->arena, &fresh, sizeof(fresh));
        if (known)
            gv_map_put(&ids->ids, key, known);
    }
    if (known)
        mapping->build_id = (ProtobufCBinaryData){known->id.size, known->id.bytes};
}

int gv_mapped_file_open(const Gv__Mapping *mapping, struct gv_error *error)
{
    GV_SCOPED(gv_file_ids_clear) struct gv_file_ids ids = {0};
    struct identity identity;
    int fd = open_mapped(&ids, mapping, &identity);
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
