#include "common/outfile.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"

enum {
    PRIVATE = 0600,
    MOST_LINKS = 40, /* as in the kernel */
    COPY_SIZE = 1 << 24,
};

struct path {
    char text[PATH_MAX + 32];
};

/* The path of `name` in the folder of `path`. */
static struct path beside(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    struct path other;
    snprintf(other.text, sizeof(other.text), "%.*s%s", slash ? (int)(slash - path) + 1 : 0, path,
             name);
    return other;
}

static struct path backup_of(const char *path)
{
    struct path backup;
    snprintf(backup.text, sizeof(backup.text), "%s.old", path);
    return backup;
}

/* False sets errno. `out` has PATH_MAX bytes. */
static bool set_path(char *out, const char *path)
{
    if (strlen(path) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(out, path, strlen(path) + 1);
    return true;
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool leads_to(const char *path, const struct stat *wanted)
{
    struct stat status;
    return stat(path, &status) == 0 && is_same(&status, wanted);
}

static bool is_in_proc(const char *path)
{
    struct statfs system;
    return statfs(beside(path, ".").text, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/*
 * Follows the symbolic links of `path` into `place`, also to a file that does not exist yet.
 * Returns 1 for a file, 0 for a stream, or -1 and sets errno.
 */
static int resolve(const char *path, char *place)
{
    errno = ENOENT;
    if (!*path || !set_path(place, path))
        return -1;
    if (gv_file_is_stdout(path))
        return 0;
    for (int links = 0; links <= MOST_LINKS; links++) {
        char target[PATH_MAX];
        ssize_t length = readlink(place, target, sizeof(target) - 1);
        /* This stat also lets the kernel refuse a link that fs.protected_symlinks forbids. */
        struct stat status = {.st_mode = S_IFREG};
        if (stat(place, &status) < 0 && errno != ENOENT)
            return -1;
        errno = EISDIR;
        if (S_ISDIR(status.st_mode))
            return -1;
        if (!S_ISREG(status.st_mode) || (length >= 0 && is_in_proc(place)))
            return 0;
        if (length < 0)
            return 1;
        target[length] = '\0';
        if (!set_path(place, *target == '/' ? target : beside(place, target).text))
            return -1;
    }
    errno = ELOOP;
    return -1;
}

static bool needs_backup(const struct gv_outfile *file, const char *place)
{
    struct stat status;
    return !file->no_backup && lstat(place, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_size > 0;
}

static const char *title(const struct gv_outfile *file)
{
    return strcmp(file->path, "-") ? gv_outfile_name(file) : "standard output";
}

const char *gv_outfile_name(const struct gv_outfile *file)
{
    return file->displaced ? file->place : file->path;
}

void gv_outfile_clear(struct gv_outfile *file)
{
    if (file->open)
        gv_close(&file->fd);
    file->open = false;
    if (*file->draft)
        unlink(file->draft);
    *file->draft = '\0';
}

int gv_outfile_check(const struct gv_outfile *file, struct gv_error *error)
{
    if (!file->text && !strcmp(file->path, "-") && isatty(STDOUT_FILENO)) {
        gv_fail_usage(error, "standard output is a terminal, and the output is not text");
        return gv_cure(error, "name a file, or pipe it into another command");
    }
    char place[PATH_MAX];
    int is_file = resolve(file->path, place);
    /* This call ignores the capabilities of a user who is not root, so EACCES proves nothing. */
    if (is_file < 0 ||
        (is_file && faccessat(AT_FDCWD, beside(place, ".").text, W_OK, AT_EACCESS) < 0 &&
         errno != EACCES))
        return gv_fail_errno(error, errno, "cannot create %s", file->path);
    struct stat status;
    if (is_file && needs_backup(file, place) && lstat(backup_of(place).text, &status) == 0 &&
        S_ISDIR(status.st_mode)) {
        gv_fail(error, "cannot keep %s as %s, which is a folder", place, backup_of(place).text);
        return gv_cure(error, "name another output");
    }
    return 0;
}

int gv_outfile_check_source(const struct gv_outfile *file, const char *source,
                            struct gv_error *error)
{
    struct stat input, standard;
    if ((strcmp(source, "-") ? stat(source, &input) : fstat(STDIN_FILENO, &input)) < 0 ||
        !S_ISREG(input.st_mode))
        return 0;
    char place[PATH_MAX];
    if (strcmp(file->path, "-")
            ? leads_to(file->path, &input)
            : fstat(STDOUT_FILENO, &standard) == 0 && is_same(&standard, &input))
        gv_fail_usage(error, "%s is the source itself", title(file));
    else if (resolve(file->path, place) > 0 && needs_backup(file, place) &&
             leads_to(backup_of(place).text, &input))
        gv_fail_usage(error, "%s would be kept as %s, which is the source itself", file->path,
                      backup_of(place).text);
    else
        return 0;
    return gv_cure(error, "name another output");
}

bool gv_outfile_is_stream(const struct gv_outfile *file)
{
    char place[PATH_MAX];
    return resolve(file->path, place) == 0;
}

/* Sets `draft` to a name that no other writer has. False sets errno. */
static bool choose_draft_name(struct gv_outfile *file)
{
    char name[64];
    snprintf(name, sizeof(name), "gavial-%d-%llx.part", (int)getpid(),
             (unsigned long long)(gv_now() ^ (uintptr_t)file));
    return set_path(file->draft, beside(file->place, name).text);
}

static int open_draft(struct gv_outfile *file)
{
    /* Not every file system can make a file without a name, and only /proc can name one. */
    int fd = open(beside(file->place, ".").text, O_RDWR | O_TMPFILE | O_CLOEXEC, PRIVATE);
    if (fd >= 0 && access(gv_fd_path(fd).text, F_OK) == 0)
        return fd;
    gv_close(&fd);
    if (choose_draft_name(file))
        fd = open(file->draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE);
    if (fd < 0)
        *file->draft = '\0';
    return fd;
}

/* A file behind /dev/fd/N keeps what it holds: whoever opened it chose whether to empty it. */
static int open_stream(const char *path)
{
    struct stat status;
    bool has_bytes = stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
    return open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | (has_bytes ? O_APPEND : 0));
}

int gv_outfile_open(struct gv_outfile *file, struct gv_error *error)
{
    if (gv_outfile_check(file, error) < 0)
        return -1;
    int is_file = resolve(file->path, file->place);
    file->stream = !is_file;
    if (is_file)
        file->fd = is_file > 0 ? open_draft(file) : -1;
    else if (gv_file_is_stdout(file->path))
        file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    else
        file->fd = open_stream(file->path);
    file->open = file->fd >= 0;
    return file->open ? 0 : gv_fail_errno(error, errno, "cannot create %s", file->path);
}

int gv_outfile_write(struct gv_outfile *file, struct gv_bytes bytes, struct gv_error *error)
{
    int result = gv_file_write(file->fd, bytes.data, bytes.size);
    return result < 0 ? gv_fail_errno(error, -result, "cannot write %s", title(file)) : 0;
}

/* A name takes room too, so the draft gets one of its own before anything is moved. */
static int take_name(struct gv_outfile *file, struct gv_error *error)
{
    if (!*file->draft &&
        (!choose_draft_name(file) || linkat(AT_FDCWD, gv_fd_path(file->fd).text, AT_FDCWD,
                                            file->draft, AT_SYMLINK_FOLLOW) < 0)) {
        *file->draft = '\0';
        return gv_fail_errno(error, errno, "cannot create %s", file->path);
    }
    struct path backup = backup_of(file->place);
    bool backed_up = needs_backup(file, file->place);
    if (backed_up && rename(file->place, backup.text) < 0)
        return gv_fail_errno(error, errno, "cannot keep %s as %s", file->path, backup.text);
    if (rename(file->draft, file->place) < 0) {
        gv_fail_errno(error, errno, "cannot create %s", file->path);
        if (backed_up)
            rename(backup.text, file->place);
        return -1;
    }
    *file->draft = '\0';
    file->published = true;
    return 0;
}

/* Takes `fd` over, and goes on at its end. The descriptor keeps its number, which others borrow. */
static void switch_to(struct gv_outfile *file, int fd)
{
    lseek(fd, 0, SEEK_END);
    dup3(fd, file->fd, O_CLOEXEC);
    close(fd);
}

/* Copies the file into a new one, which is open as `fd`, and goes on there. False sets errno. */
static bool move_into(struct gv_outfile *file, int fd, const char *path)
{
    if (fd < 0)
        return false;
    ssize_t copied;
    off_t offset = 0;
    do
        copied = sendfile(fd, file->fd, &offset, COPY_SIZE);
    while (copied > 0 || (copied < 0 && errno == EINTR));
    if (copied == 0 && fdatasync(fd) == 0 && set_path(file->place, path)) {
        switch_to(file, fd);
        return true;
    }
    int code = errno;
    unlink(path);
    close(fd);
    errno = code;
    return false;
}

/* Saves the bytes under a new name: beside their own, or else in $TMPDIR. False sets errno. */
static bool displace(struct gv_outfile *file)
{
    struct path near, far;
    snprintf(near.text, sizeof(near.text), "%s.saved-XXXXXX", file->place);
    snprintf(far.text, sizeof(far.text), "%s/gavial-saved-XXXXXX", gv_temporary_folder());
    if (!move_into(file, mkostemp(near.text, O_CLOEXEC), near.text) &&
        !move_into(file, mkostemp(far.text, O_CLOEXEC), far.text))
        return false;
    file->displaced = file->published = true;
    return true;
}

int gv_outfile_publish(struct gv_outfile *file, struct gv_error *error)
{
    if (file->stream || file->published)
        return 0;
    ssize_t got = pread(file->fd, file->head, sizeof(file->head), 0);
    file->head_size = (size_t)GV_MAX(got, 0);
    if (take_name(file, error) < 0) {
        if (!displace(file))
            return -1;
        gv_log(GV_LOG_WARNING, "%s; writing %s instead", error->cause, file->place);
        return 0;
    }
    /* /proc follows a file that is moved only if the file was opened by its name. */
    struct stat own, named;
    GV_SCOPED(gv_close) int fd = open(file->place, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0 && fstat(fd, &named) == 0 && fstat(file->fd, &own) == 0 && is_same(&own, &named))
        switch_to(file, gv_take_fd(&fd));
    return 0;
}

/* A file that was emptied behind our back grows to its old size again, but with a hole. */
static bool is_intact(const struct gv_outfile *file, const struct stat *status)
{
    uint8_t head[sizeof(file->head)];
    return status->st_size == lseek(file->fd, 0, SEEK_CUR) &&
           pread(file->fd, head, file->head_size, 0) == (ssize_t)file->head_size &&
           !memcmp(head, file->head, file->head_size);
}

int gv_outfile_recover(struct gv_outfile *file, struct gv_error *error)
{
    struct stat own;
    if (!file->open || !file->published || fstat(file->fd, &own) < 0)
        return 0;
    if (!is_intact(file, &own)) {
        gv_fail(error, "another program wrote into %s, which no longer holds what was recorded",
                title(file));
        return gv_cure(error, "record it again, under a name that nothing else writes to");
    }
    if (leads_to(file->place, &own))
        return 0;
    char moved[PATH_MAX] = "";
    if (readlink(gv_fd_path(file->fd).text, moved, sizeof(moved) - 1) > 0 &&
        leads_to(moved, &own)) {
        file->displaced = set_path(file->place, moved);
        return 0;
    }
    struct path place = beside("", file->place);
    if (move_into(file, open(place.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE),
                  place.text))
        gv_log(GV_LOG_WARNING, "%s was removed while it was written, and is back", title(file));
    else if (!displace(file))
        return gv_fail_errno(error, errno, "%s was removed or replaced, and no copy can be saved",
                             title(file));
    return 0;
}

int gv_outfile_check_name(const struct gv_outfile *file, struct gv_error *error)
{
    if (!file->displaced)
        return 0;
    gv_fail(error,
            "%s does not hold what was recorded, since another program moved it or has that "
            "name",
            file->path);
    return gv_cure(error, "the recording is in %s", file->place);
}

int gv_outfile_finish(struct gv_outfile *file, struct gv_error *error)
{
    if (file->published) {
        if (gv_outfile_recover(file, error) < 0)
            return -1;
    } else if (!file->stream) {
        /* Some file systems report a full disk only now. */
        if (fdatasync(file->fd) < 0 && errno != EINVAL)
            return gv_fail_errno(error, errno, "cannot write %s", file->path);
        if (take_name(file, error) < 0)
            return -1;
        gv_file_sync_name(file->place);
    }
    file->open = false;
    if (close(gv_take_fd(&file->fd)) < 0 && errno != EINTR)
        return gv_fail_errno(error, errno, "cannot write %s", title(file));
    return 0;
}

int gv_outfile_save(struct gv_outfile *file, struct gv_bytes content, struct gv_error *error)
{
    bool saved = gv_outfile_open(file, error) == 0 && gv_outfile_write(file, content, error) == 0 &&
                 gv_outfile_finish(file, error) == 0;
    gv_outfile_clear(file);
    return saved ? 0 : -1;
}
