#include "daemon/flight/folder.h"

#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "common/file.h"
#include "daemon/flight/dates.h"
#include "daemon/system/board.h"
#include "protocol/message.h"

#define DRAFT_PREFIX ".draft-"
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
/* A summary lies within this much of a file's start, and usually within the first try. */
#define HEAD_SIZE (128 * GV_KIB)
#define FIRST_TRY (8 * GV_KIB)

struct gv_snapshot_name gv_snapshot_name(uint64_t number, Gv__Firing__Kind kind)
{
    struct gv_snapshot_name name;
    snprintf(name.text, sizeof(name.text), "%06llu-%.10s.gav", number % 1000000000000000ULL,
             gv_enum_name(&gv__firing__kind__descriptor, (int)kind).text);
    return name;
}

struct gv_snapshot_name gv_draft_name(uint64_t number)
{
    struct gv_snapshot_name name;
    snprintf(name.text, sizeof(name.text), DRAFT_PREFIX "%06llu", (unsigned long long)number);
    return name;
}

/* Returns the number in a name that the recorder could have given, or else 0. */
static uint64_t number_of(const char *name)
{
    uint64_t number = strtoull(name, NULL, 10);
    for (unsigned i = 0; i < gv__firing__kind__descriptor.n_values; i++) {
        Gv__Firing__Kind kind = (Gv__Firing__Kind)gv__firing__kind__descriptor.values[i].value;
        if (!strcmp(name, gv_snapshot_name(number, kind).text))
            return number;
    }
    return 0;
}

int gv_folder_read(const struct gv_folder *folder, const char *name)
{
    return openat(dirfd(folder->directory), name,
                  O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
}

int gv_folder_create_draft(const struct gv_folder *folder, uint64_t number)
{
    int fd = openat(dirfd(folder->directory), gv_draft_name(number).text,
                    O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        flock(fd, LOCK_EX);
    return fd;
}

/* A draft is locked for as long as its writer lives. After a power cut it may hold only zeroes. */
static bool is_abandoned_draft(const struct gv_folder *folder, const char *name)
{
    const char *suffix = name + strlen(DRAFT_PREFIX);
    if (suffix[strspn(suffix, strlen(suffix) == 6 ? DIGITS LETTERS : DIGITS)] || strlen(suffix) < 6)
        return false;
    static const uint8_t zeroes[GV_MAGIC_SIZE];
    uint8_t magic[GV_MAGIC_SIZE] = {0};
    GV_SCOPED(gv_close) int fd = gv_folder_read(folder, name);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && read(fd, magic, sizeof(magic)) >= 0 &&
           (gv_preamble_may_start((struct gv_bytes){magic, sizeof(magic)}) ||
            !memcmp(magic, zeroes, sizeof(magic)));
}

static void take_draft(struct gv_folder *folder, const char *name)
{
    char *end;
    uint64_t number = strtoull(name + strlen(DRAFT_PREFIX), &end, 10);
    if (is_abandoned_draft(folder, name) && unlinkat(dirfd(folder->directory), name, 0) == 0)
        return;
    if (!*end && number < 1000000000000000ULL)
        folder->last_number = GV_MAX(folder->last_number, number);
}

/* Returns a file's summary, in `arena`, and where the next frame begins; or NULL. */
static Gv__Summary *read_summary(int fd, struct gv_arena *arena, off_t *end)
{
    struct gv_frame frame;
    enum gv_frame_result result = GV_FRAME_SHORT;
    for (size_t size = FIRST_TRY; result == GV_FRAME_SHORT && size <= HEAD_SIZE; size *= 4) {
        uint8_t *head = gv_arena_alloc(arena, size);
        ssize_t got = head ? pread(fd, head, size, GV_PREAMBLE_SIZE) : -1;
        result = got > 0 ? gv_frame_parse((struct gv_bytes){head, (size_t)got}, HEAD_SIZE, &frame)
                         : GV_FRAME_DAMAGED;
    }
    if (result != GV_FRAME_GOOD || frame.type != GV_FRAME_SUMMARY)
        return NULL;
    *end = GV_PREAMBLE_SIZE + (off_t)frame.whole.size;
    return gv_message_read(&frame, &gv__summary__descriptor, arena, &(struct gv_error){0});
}

static bool is_own(const struct gv_snapshot_file *file, const Gv__Summary *summary)
{
    const Gv__Window *window = summary->window;
    return summary->clocks && window && window->cause &&
           !strcmp(file->name.text,
                   gv_snapshot_name(window->number ?: file->number, window->cause->kind).text);
}

/* False when out of memory. */
static bool take_file(struct gv_folder *folder, const char *name, const char *boot_id)
{
    struct gv_snapshot_file file = {.number = number_of(name)};
    struct stat status;
    if (!file.number)
        return true;
    if (fstatat(dirfd(folder->directory), name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(status.st_mode))
        return GV_PUSH(&folder->foreign_numbers, file.number);
    memcpy(file.name.text, name, strlen(name));
    file.size = (uint64_t)status.st_size;

    GV_SCOPED(gv_arena_clear) struct gv_arena scratch = {0};
    GV_SCOPED(gv_close) int fd = gv_folder_read(folder, name);
    const Gv__Summary *summary = fd < 0 ? NULL : read_summary(fd, &scratch, &(off_t){0});
    if (!summary || !is_own(&file, summary))
        return GV_PUSH(&folder->foreign_numbers, file.number) &&
               (summary || GV_PUSH(&folder->unreadable, file));

    const Gv__Window *window = summary->window;
    /* Snapshots that have no number in them were made readable by the daemon's group. */
    if (!window->number && (status.st_mode & 0777) == 0640)
        fchmod(fd, 0600);
    file.clocks = gv_clocks_at(window->cause_clocks ?: summary->clocks, window->cause->time);
    file.this_boot = *boot_id && !strcmp(summary->boot_id, boot_id);
    file.cause = gv_message_copy(&window->cause->base, &folder->arena);
    folder->last_number = GV_MAX(folder->last_number, file.number);
    return file.cause && GV_PUSH(&folder->own, file);
}

static int by_number(const void *left, const void *right)
{
    const struct gv_snapshot_file *a = left, *b = right;
    return GV_COMPARE(a->number, b->number);
}

static int by_value(const void *left, const void *right)
{
    return GV_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

int gv_folder_open(struct gv_folder *folder, const char *path, struct gv_error *error)
{
    folder->directory = opendir(path);
    if (!folder->directory)
        return gv_fail_errno(error, errno, "cannot open the folder %s", path);
    char boot_id[64];
    gv_file_text(boot_id, sizeof(boot_id), "/proc/sys/kernel/random/boot_id");
    flock(dirfd(folder->directory), LOCK_EX);
    for (const struct dirent *found; (found = readdir(folder->directory));) {
        if (!strncmp(found->d_name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)))
            take_draft(folder, found->d_name);
        else if (!take_file(folder, found->d_name, boot_id))
            return gv_fail_memory(error);
    }
    GV_SORT(&folder->own, by_number);
    GV_SORT(&folder->unreadable, by_number);
    GV_SORT(&folder->foreign_numbers, by_value);
    return 0;
}

void gv_folder_close(struct gv_folder *folder)
{
    if (folder->directory)
        closedir(GV_TAKE(folder->directory));
    GV_RELEASE(&folder->own);
    GV_RELEASE(&folder->unreadable);
    GV_RELEASE(&folder->foreign_numbers);
    gv_arena_clear(&folder->arena);
}

uint64_t gv_folder_next_number(const struct gv_folder *folder)
{
    uint64_t number = folder->last_number + 1;
    GV_EACH (taken, &folder->foreign_numbers)
        number += *taken == number;
    return number;
}

/* Copies a snapshot to `to` with the clocks that `file` has. Returns the copy's size, or -1. */
static off_t copy_redated(const struct gv_folder *folder, struct gv_snapshot_file *file, int to)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer head = {0};
    GV_SCOPED(gv_close) int from = gv_folder_read(folder, file->name.text);
    off_t offset = 0;
    Gv__Summary *summary = from < 0 ? NULL : read_summary(from, &arena, &offset);
    if (!summary || !is_own(file, summary))
        return -1;
    summary->window->cause_clocks = &file->clocks;
    gv_preamble_write(&head);
    if (gv_message_write(&head, GV_FRAME_SUMMARY, 0, &summary->base, &(struct gv_error){0}) < 0 ||
        gv_file_write(to, head.data, head.size) < 0)
        return -1;
    ssize_t sent;
    while ((sent = sendfile(to, from, &offset, GV_MIB)) > 0)
        continue;
    return sent == 0 && fsync(to) == 0 ? lseek(to, 0, SEEK_CUR) : -1;
}

void gv_folder_redate(struct gv_folder *folder)
{
    const Gv__Clocks now = gv_board_clocks();
    GV_EACH (file, &folder->own) {
        Gv__Clocks clocks = file->clocks;
        if (!file->this_boot || !gv_clocks_redate(&clocks, &now))
            continue;
        file->clocks = clocks;
        int at = dirfd(folder->directory);
        struct gv_snapshot_name draft = gv_draft_name(file->number);
        GV_SCOPED(gv_close) int fd = gv_folder_create_draft(folder, file->number);
        off_t size = fd < 0 ? -1 : copy_redated(folder, file, fd);
        if (size >= 0 && renameat(at, draft.text, at, file->name.text) == 0) {
            file->size = (uint64_t)size;
            fsync(at);
        } else if (fd >= 0) {
            unlinkat(at, draft.text, 0);
        }
    }
}
