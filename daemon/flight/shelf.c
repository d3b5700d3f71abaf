#include "daemon/flight/shelf.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/file.h"
#include "common/free_memory.h"
#include "common/units.h"
#include "protocol/message.h"

/* What a file may take on a disk beyond its size: its last block, and the file system's own. */
#define DISK_OVERHEAD (16 * GV_KIB)

/* The folder, with its snapshots as the rule of retention sees them. */
struct visit {
    struct gv_folder folder;
    struct gv_retention retention;
    size_t count; /* of those that have not been evicted */
    uint64_t size;
};

static void leave(struct visit *visit)
{
    gv_folder_close(&visit->folder);
    GV_RELEASE(&visit->retention.saved);
}

static int enter(struct visit *visit, const struct gv_shelf *shelf, const struct gv_draft *draft,
                 struct gv_error *error)
{
    if (gv_folder_open(&visit->folder, shelf->folder, error) < 0)
        return -1;
    visit->retention.fresh = (struct gv_retained){.cause = draft->cause, .size = draft->size};
    visit->retention.has_evicted = draft->freed;
    GV_EACH (file, &visit->folder.own) {
        struct gv_retained saved = {
            .cause = gv_firing_cause_of(file->cause), .size = file->size, .name = file->name.text};
        if (!GV_PUSH(&visit->retention.saved, saved))
            return gv_fail_memory(error);
        visit->count++;
        visit->size += file->size;
    }
    return 0;
}

/* Removes the snapshot that is to go next. Returns its size, or 0 if none may go. */
static uint64_t evict(struct visit *visit, enum gv_shortage shortage)
{
    struct gv_retained *victim = gv_retention_victim(&visit->retention, shortage);
    if (!victim ||
        (unlinkat(dirfd(visit->folder.directory), victim->name, 0) < 0 && errno != ENOENT))
        return 0;
    victim->evicted = visit->retention.has_evicted = true;
    visit->count--;
    visit->size -= victim->size;
    return victim->size;
}

/* `size` is that of the snapshots. A file system that reports no size, such as ramfs, has no limit
 * of its own. */
static uint64_t disk_free(const struct gv_folder *folder, uint64_t size)
{
    int fd = dirfd(folder->directory);
    uint64_t room = gv_is_in_memory(fd) ? gv_memory_room_for_files(size) : INT64_MAX;
    struct statvfs disk;
    if (fstatvfs(fd, &disk) < 0 || !disk.f_blocks)
        return room;
    uint64_t unused = (uint64_t)(geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
    return GV_MIN(room, unused);
}

static bool means_disk_full(int code)
{
    return code == ENOSPC || code == EDQUOT;
}

int gv_shelf_prepare(const struct gv_shelf *shelf, struct gv_error *error)
{
    struct stat status;
    if (mkdir(shelf->folder, 0700) < 0 && errno != EEXIST) {
        gv_fail_errno(error, errno, "cannot create the folder %s", shelf->folder);
        return gv_cure(error, "name another with gaviald's --snapshots");
    }
    if (stat(shelf->folder, &status) == 0 && !S_ISDIR(status.st_mode))
        return gv_fail_errno(error, ENOTDIR, "cannot save snapshots in %s", shelf->folder);
    if (faccessat(AT_FDCWD, shelf->folder, W_OK, AT_EACCESS) < 0)
        return gv_fail_errno(error, errno, "cannot save snapshots in %s", shelf->folder);
    return 0;
}

int gv_draft_fail_room(const struct gv_shelf *shelf, const struct gv_draft *draft,
                       struct gv_error *error)
{
    if (draft->disk_full) {
        gv_fail(error, "the disk of %s is full, and older snapshots can make room for only %s",
                shelf->folder, gv_format_size(draft->room).text);
        return gv_cure(error, "free some space there, or name another folder with --snapshots");
    }
    gv_fail(error, "it does not fit in the %s that there is for it",
            gv_format_size(draft->room).text);
    return gv_cure(error, "raise gaviald's --snapshot-space");
}

int gv_shelf_begin(const struct gv_shelf *shelf, const Gv__Firing *cause, struct gv_draft *draft,
                   struct gv_error *error)
{
    GV_SCOPED(leave) struct visit visit = {0};
    draft->cause = gv_firing_cause_of(cause);
    if (gv_shelf_prepare(shelf, error) < 0 || enter(&visit, shelf, draft, error) < 0)
        return -1;
    if (visit.count >= shelf->most && !gv_retention_victim(&visit.retention, GV_SHORT_OF_PLACES)) {
        gv_fail(error, "it may displace none of the %zu saved ones", visit.count);
        return gv_cure(error, "raise gaviald's --max-snapshots");
    }
    uint64_t disk = disk_free(&visit.folder, visit.size) + visit.size;
    disk -= GV_MIN(disk, DISK_OVERHEAD);
    draft->disk_full = disk < shelf->space;
    draft->room = gv_retention_room(&visit.retention, GV_MIN(disk, shelf->space));
    draft->number = gv_folder_next_number(&visit.folder);
    draft->name = gv_snapshot_name(draft->number, cause->kind);
    draft->fd = gv_folder_create_draft(&visit.folder, draft->number);
    int code = draft->fd < 0 ? errno : 0;
    if (means_disk_full(code) && (draft->freed = evict(&visit, GV_SHORT_OF_PLACES))) {
        draft->fd = gv_folder_create_draft(&visit.folder, draft->number);
        code = errno;
    }
    if (draft->fd < 0)
        return gv_fail_errno(error, code, "cannot create a file in %s", shelf->folder);
    snprintf(draft->path, sizeof(draft->path), "%s/%s", shelf->folder,
             gv_draft_name(draft->number).text);
    return 0;
}

/* Once more has been freed than the draft needs, another program is taking the room, and would
 * take that of every snapshot. */
static bool free_some_disk(const struct gv_shelf *shelf, struct gv_draft *draft)
{
    GV_SCOPED(leave) struct visit visit = {0};
    if (draft->freed >= draft->size + DISK_OVERHEAD ||
        enter(&visit, shelf, draft, &(struct gv_error){0}) < 0)
        return false;
    uint64_t freed = evict(&visit, GV_SHORT_OF_BYTES);
    draft->freed += freed;
    return freed;
}

int gv_shelf_write(const struct gv_shelf *shelf, struct gv_draft *draft, struct gv_bytes bytes,
                   struct gv_error *error)
{
    off_t offset = (off_t)draft->size;
    draft->size += bytes.size;
    int result;
    do
        result = lseek(draft->fd, offset, SEEK_SET) < 0
                     ? -errno
                     : gv_file_write(draft->fd, bytes.data, bytes.size);
    while (means_disk_full(-result) && free_some_disk(shelf, draft));
    return result < 0 ? gv_fail_errno(error, -result, "cannot write to %s", shelf->folder) : 0;
}

int gv_shelf_keep(const struct gv_shelf *shelf, struct gv_draft *draft, struct gv_error *error)
{
    GV_SCOPED(leave) struct visit visit = {0};
    if (fsync(draft->fd) < 0)
        return gv_fail_errno(error, errno, "cannot write to %s", shelf->folder);
    if (enter(&visit, shelf, draft, error) < 0)
        return -1;
    int at = dirfd(visit.folder.directory);
    if (renameat(AT_FDCWD, draft->path, at, draft->name.text) < 0)
        return gv_fail_errno(error, errno, "cannot create %s/%s", shelf->folder, draft->name.text);
    *draft->path = '\0';
    fsync(at);
    while (visit.size + draft->size > shelf->space && evict(&visit, GV_SHORT_OF_BYTES))
        continue;
    while (visit.count >= shelf->most && evict(&visit, GV_SHORT_OF_PLACES))
        continue;
    /* The clock may have been stepped while the draft was being written. */
    leave(&visit);
    gv_shelf_redate(shelf);
    return 0;
}

void gv_draft_clear(struct gv_draft *draft)
{
    if (*draft->path)
        unlink(draft->path);
    *draft->path = '\0';
    gv_close(&draft->fd);
}

/* A folder that does not exist is opened as an empty one. */
static int open_redated(struct gv_folder *folder, const struct gv_shelf *shelf,
                        struct gv_error *error)
{
    if (gv_folder_open(folder, shelf->folder, error) < 0)
        return error->code == ENOENT ? 0 : -1;
    gv_folder_redate(folder);
    return 0;
}

void gv_shelf_redate(const struct gv_shelf *shelf)
{
    GV_SCOPED(gv_folder_close) struct gv_folder folder = {0};
    open_redated(&folder, shelf, &(struct gv_error){0});
}

static bool add_to_list(Gv__SnapshotReply *reply, const struct gv_snapshot_file *file,
                        struct gv_arena *arena)
{
    Gv__SavedSnapshot *saved = GV_MESSAGE_ADD(reply, saved, &gv__saved_snapshot__descriptor, arena);
    if (!saved || !gv_message_set_text(&saved->name, file->name.text, arena))
        return false;
    saved->size = file->size;
    saved->realtime = file->clocks.realtime;
    return !file->cause || (saved->cause = gv_message_copy(&file->cause->base, arena));
}

int gv_shelf_list(const struct gv_shelf *shelf, Gv__SnapshotReply *reply, struct gv_arena *arena,
                  struct gv_error *error)
{
    GV_SCOPED(gv_folder_close) struct gv_folder folder = {0};
    if (open_redated(&folder, shelf, error) < 0)
        return -1;
    bool listed = true;
    uint64_t largest = 0, size = 0;
    GV_EACH (file, &folder.unreadable)
        listed = listed && add_to_list(reply, file, arena);
    GV_EACH (file, &folder.own) {
        listed = listed && add_to_list(reply, file, arena);
        largest = GV_MAX(largest, file->size);
        size += file->size;
    }
    reply->disk_full = folder.directory && disk_free(&folder, size) < largest + DISK_OVERHEAD;
    return listed ? 0 : gv_fail_memory(error);
}

/* The name only picks among those that were found, and is never a part of a path. */
int gv_shelf_open(const struct gv_shelf *shelf, const char *name, struct gv_snapshot_name *found,
                  struct gv_error *error)
{
    GV_SCOPED(gv_folder_close) struct gv_folder folder = {0};
    if (open_redated(&folder, shelf, error) < 0)
        return -1;
    uint64_t number = name[strspn(name, "0123456789")] ? 0 : strtoull(name, NULL, 10);
    if (!strcmp(name, "last") && folder.own.count)
        number = GV_LAST(&folder.own).number;
    const struct gv_snapshot_file *chosen = NULL;
    GV_EACH (file, &folder.unreadable)
        chosen = file->number == number || !strcmp(file->name.text, name) ? file : chosen;
    GV_EACH (file, &folder.own)
        chosen = file->number == number || !strcmp(file->name.text, name) ? file : chosen;
    if (!chosen) {
        gv_fail_usage(error, "the board has no snapshot '%.64s'", name);
        return gv_cure(error, "gavial snapshot TARGET --list shows those that it has");
    }
    *found = chosen->name;
    int fd = gv_folder_read(&folder, found->text);
    return fd < 0 ? gv_fail_errno(error, errno, "cannot open %s", found->text) : fd;
}
