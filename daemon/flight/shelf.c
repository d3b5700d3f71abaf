#include "daemon/flight/shelf.h"

#include <sys/file.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/vector.h"
#include "protocol/message.h"

#define DRAFT_PREFIX ".draft-"
/* A summary lies within this much of a file's start. */
#define HEAD_SIZE (128 * GV_KIB)

struct entry {
    uint64_t number;
    uint64_t size;
    char name[32];
};

/* The folder, locked against other threads and daemons, with what it holds. */
struct visit {
    DIR *folder;
    GV_VECTOR(struct entry) entries; /* oldest first */
};

static void leave(struct visit *visit)
{
    if (visit->folder)
        closedir(visit->folder);
    GV_RELEASE(&visit->entries);
}

/* Returns 0 unless it is a snapshot's name. */
static uint64_t number_of(const char *name)
{
    size_t digits = strspn(name, "0123456789");
    if (digits < 6 || digits > 15 || name[digits] != '-')
        return 0;
    size_t letters = strspn(name + digits + 1, "abcdefghijklmnopqrstuvwxyz");
    if (!letters || letters > 10 || strcmp(name + digits + 1 + letters, ".gav") != 0)
        return 0;
    return strtoull(name, NULL, 10);
}

static int open_within(int folder, const char *name)
{
    return openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
}

/* A draft is locked for as long as its writer lives. */
static void remove_if_abandoned(int folder, const char *name)
{
    GV_SCOPED(gv_close) int fd = open_within(folder, name);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        unlinkat(folder, name, 0);
}

static int by_number(const void *left, const void *right)
{
    return GV_COMPARE(((const struct entry *)left)->number, ((const struct entry *)right)->number);
}

static int enter(struct visit *visit, const struct gv_shelf *shelf, struct gv_error *error)
{
    visit->folder = opendir(shelf->folder);
    if (!visit->folder)
        return gv_fail_errno(error, errno, "cannot open the folder %s", shelf->folder);
    int folder = dirfd(visit->folder);
    flock(folder, LOCK_EX);
    for (const struct dirent *found; (found = readdir(visit->folder));) {
        struct entry entry = {number_of(found->d_name)};
        struct stat status;
        if (!strncmp(found->d_name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)))
            remove_if_abandoned(folder, found->d_name);
        if (!entry.number || fstatat(folder, found->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(status.st_mode))
            continue;
        entry.size = (uint64_t)status.st_size;
        memcpy(entry.name, found->d_name, strlen(found->d_name));
        if (!GV_PUSH(&visit->entries, entry))
            return gv_fail_memory(error);
    }
    GV_SORT(&visit->entries, by_number);
    return 0;
}

/* Leaves at most `count` of them, and room for `size` bytes. */
static void make_room(const struct visit *visit, const struct gv_shelf *shelf, size_t count,
                      uint64_t size)
{
    size_t left = visit->entries.count;
    GV_EACH (entry, &visit->entries)
        size += entry->size;
    GV_EACH (entry, &visit->entries) {
        if (left-- <= count && size <= shelf->space)
            break;
        unlinkat(dirfd(visit->folder), entry->name, 0);
        size -= entry->size;
    }
}

int gv_shelf_prepare(const struct gv_shelf *shelf, struct gv_error *error)
{
    struct stat status;
    if (mkdir(shelf->folder, 0750) < 0 && errno != EEXIST) {
        gv_fail_errno(error, errno, "cannot create the folder %s", shelf->folder);
        return gv_cure(error, "name another with gaviald's --snapshots");
    }
    if (stat(shelf->folder, &status) == 0 && !S_ISDIR(status.st_mode))
        return gv_fail_errno(error, ENOTDIR, "cannot save snapshots in %s", shelf->folder);
    if (faccessat(AT_FDCWD, shelf->folder, W_OK, AT_EACCESS) < 0)
        return gv_fail_errno(error, errno, "cannot save snapshots in %s", shelf->folder);
    return 0;
}

int gv_shelf_begin(const struct gv_shelf *shelf, uint64_t size, struct gv_draft *draft,
                   struct gv_error *error)
{
    GV_SCOPED(leave) struct visit visit = {0};
    if (gv_shelf_prepare(shelf, error) < 0 || enter(&visit, shelf, error) < 0)
        return -1;
    /* The newest stays until its successor is whole, and keeps the count going. */
    visit.entries.count -= visit.entries.count > 0;
    uint64_t newest = visit.entries.items ? visit.entries.items[visit.entries.count].size : 0;
    make_room(&visit, shelf, SIZE_MAX, size + newest);
    snprintf(draft->path, sizeof(draft->path), "%s/" DRAFT_PREFIX "XXXXXX", shelf->folder);
    draft->fd = mkostemp(draft->path, O_CLOEXEC);
    if (draft->fd < 0) {
        *draft->path = '\0';
        return gv_fail_errno(error, errno, "cannot create a file in %s", shelf->folder);
    }
    flock(draft->fd, LOCK_EX);
    fchmod(draft->fd, 0640);
    return 0;
}

int gv_shelf_keep(const struct gv_shelf *shelf, struct gv_draft *draft, Gv__Firing__Kind kind,
                  struct gv_error *error)
{
    GV_SCOPED(leave) struct visit visit = {0};
    struct stat status;
    if (fsync(draft->fd) < 0 || fstat(draft->fd, &status) < 0)
        return gv_fail_errno(error, errno, "cannot write to %s", shelf->folder);
    if (enter(&visit, shelf, error) < 0)
        return -1;
    unsigned long long number = visit.entries.count ? GV_LAST(&visit.entries).number + 1 : 1;
    snprintf(draft->name, sizeof(draft->name), "%06llu-%.10s.gav", number % 1000000000000000,
             gv_enum_name(&gv__firing__kind__descriptor, (int)kind).text);
    if (renameat(AT_FDCWD, draft->path, dirfd(visit.folder), draft->name) < 0)
        return gv_fail_errno(error, errno, "cannot create %s/%s", shelf->folder, draft->name);
    *draft->path = '\0';
    make_room(&visit, shelf, shelf->most - 1, (uint64_t)status.st_size);
    fsync(dirfd(visit.folder));
    return 0;
}

void gv_draft_clear(struct gv_draft *draft)
{
    if (*draft->path)
        unlink(draft->path);
    *draft->path = '\0';
    gv_close(&draft->fd);
}

/* A file that cannot be read is listed all the same. */
static void describe(int folder, Gv__SavedSnapshot *saved, uint8_t *head, struct gv_arena *arena)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena scratch = {0};
    GV_SCOPED(gv_close) int fd = open_within(folder, saved->name);
    ssize_t size = fd < 0 ? -1 : pread(fd, head, HEAD_SIZE, GV_PREAMBLE_SIZE);
    struct gv_frame frame;
    if (size <= 0 ||
        gv_frame_parse((struct gv_bytes){head, (size_t)size}, HEAD_SIZE, &frame) != GV_FRAME_GOOD)
        return;
    const Gv__Summary *summary =
        gv_message_read(&frame, &gv__summary__descriptor, &scratch, &(struct gv_error){0});
    if (!summary || !summary->clocks || !summary->window || !summary->window->cause)
        return;
    saved->cause = gv_message_copy(&summary->window->cause->base, arena);
    saved->realtime =
        summary->clocks->realtime + (summary->window->cause->time - summary->clocks->monotonic);
}

int gv_shelf_list(const struct gv_shelf *shelf, Gv__SnapshotReply *reply, struct gv_arena *arena,
                  struct gv_error *error)
{
    GV_SCOPED(leave) struct visit visit = {0};
    GV_AUTO(free) uint8_t *head = malloc(HEAD_SIZE);
    if (!head)
        return gv_fail_memory(error);
    if (enter(&visit, shelf, error) < 0)
        return error->code == ENOENT ? 0 : -1;
    GV_EACH (entry, &visit.entries) {
        Gv__SavedSnapshot *saved =
            GV_MESSAGE_ADD(reply, saved, &gv__saved_snapshot__descriptor, arena);
        if (!saved || !gv_message_set_text(&saved->name, entry->name, arena))
            return gv_fail_memory(error);
        saved->size = entry->size;
        describe(dirfd(visit.folder), saved, head, arena);
    }
    return 0;
}

/* The name only picks among those that were found, and is never a part of a path. */
int gv_shelf_open(const struct gv_shelf *shelf, const char *name, struct gv_snapshot_name *found,
                  struct gv_error *error)
{
    GV_SCOPED(leave) struct visit visit = {0};
    if (enter(&visit, shelf, error) < 0 && error->code != ENOENT)
        return -1;
    uint64_t number = name[strspn(name, "0123456789")] ? 0 : strtoull(name, NULL, 10);
    if (!strcmp(name, "last") && visit.entries.count)
        number = GV_LAST(&visit.entries).number;
    GV_EACH (entry, &visit.entries) {
        if (entry->number != number && strcmp(entry->name, name) != 0)
            continue;
        memcpy(found->text, entry->name, sizeof(found->text));
        int fd = open_within(dirfd(visit.folder), entry->name);
        return fd < 0 ? gv_fail_errno(error, errno, "cannot open %s", entry->name) : fd;
    }
    gv_fail_usage(error, "the board has no snapshot '%.64s'", name);
    return gv_cure(error, "gavial snapshot TARGET --list shows those that it has");
}
