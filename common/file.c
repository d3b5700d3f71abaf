#include "common/file.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/stat.h>

int gv_file_read(int at, const char *path, size_t limit, struct gv_buffer *content)
{
    content->size = 0;
    GV_SCOPED(gv_close) int fd = openat(at, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return -errno;
    while (content->size <= limit) {
        if (!gv_buffer_reserve(content, 4 * GV_KIB))
            return -ENOMEM;
        ssize_t got =
            read(fd, content->data + content->size, content->capacity - content->size - 1);
        if (got < 0 && errno != EINTR)
            return -errno;
        content->size += (size_t)GV_MAX(got, 0);
        content->data[content->size] = '\0';
        if (got == 0)
            return 0;
    }
    return -EFBIG;
}

GV_PRINTF(3, 0)
static bool read_text(char *out, size_t size, const char *path_format, va_list arguments)
{
    char path[PATH_MAX];
    vsnprintf(path, sizeof(path), path_format, arguments);
    GV_SCOPED(gv_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    ssize_t got = fd < 0 ? -1 : read(fd, out, size - 1);
    size_t length = (size_t)GV_MAX(got, 0);
    out[length - (length && out[length - 1] == '\n')] = '\0';
    return got >= 0;
}

bool gv_file_text(char *out, size_t size, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    bool found = read_text(out, size, path_format, arguments);
    va_end(arguments);
    return found;
}

int64_t gv_file_number(int64_t otherwise, const char *path_format, ...)
{
    char text[32], *end;
    va_list arguments;
    va_start(arguments, path_format);
    read_text(text, sizeof(text), path_format, arguments);
    va_end(arguments);
    int64_t value = strtoll(text, &end, 10);
    return end == text ? otherwise : value;
}

int gv_file_write(int fd, const void *data, size_t size)
{
    for (const uint8_t *at = data; size;) {
        ssize_t written = write(fd, at, size);
        if (written >= 0) {
            at += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return -errno;
        }
    }
    return 0;
}

static int keep_old(const char *path, mode_t *mode, struct gv_error *error)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return 0;
    *mode &= status.st_mode;
    /* Behind a link such as /dev/stdout it is the file that is kept, and the link stays. */
    GV_AUTO(free) char *real = realpath(path, NULL);
    char old[PATH_MAX + 8];
    snprintf(old, sizeof(old), "%s.old", real ? real : path);
    if (rename(real ? real : path, old) < 0)
        return gv_fail_errno(error, errno, "cannot keep %s as %s", path, old);
    return 0;
}

void gv_file_guard_standard(void)
{
    /* Open the wrong way, so that using one still fails. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

bool gv_file_is_stdout(const char *path)
{
    struct stat named, standard;
    return !strcmp(path, "-") || (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
                                  !S_ISCHR(named.st_mode) && named.st_dev == standard.st_dev &&
                                  named.st_ino == standard.st_ino);
}

int gv_file_check_apart(const char *source, const char *output, struct gv_error *error)
{
    struct stat in, out;
    if (!strcmp(output, "-") || stat(output, &out) < 0 ||
        (strcmp(source, "-") ? stat(source, &in) : fstat(STDIN_FILENO, &in)) < 0 ||
        !S_ISREG(in.st_mode) || in.st_dev != out.st_dev || in.st_ino != out.st_ino)
        return 0;
    gv_fail_usage(error, "%s is the source itself", output);
    return gv_cure(error, "name another output");
}

struct folder {
    char text[PATH_MAX];
};

static struct folder folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    struct folder folder;
    snprintf(folder.text, sizeof(folder.text), "%.*s.", slash ? (int)(slash - path) + 1 : 0, path);
    return folder;
}

int gv_file_check_creatable(const char *path, struct gv_error *error)
{
    if (!strcmp(path, "-")) {
        if (!isatty(STDOUT_FILENO))
            return 0;
        gv_fail_usage(error, "standard output is a terminal, and the output is not text");
        return gv_cure(error, "name a file, or pipe it into another command");
    }
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? gv_fail_errno(error, EISDIR, "cannot create %s", path) : 0;
    if (faccessat(AT_FDCWD, folder_of(path).text, W_OK, AT_EACCESS) < 0 && errno != EACCES)
        return gv_fail_errno(error, errno, "cannot create %s", path);
    return 0;
}

struct gv_fd_path gv_fd_path(int fd)
{
    struct gv_fd_path path;
    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

/* Not every file system can make one, and only /proc can name it. */
static int open_unnamed(const char *path, mode_t mode)
{
    if (lstat(path, &(struct stat){0}) == 0 || errno != ENOENT || !*path)
        return -1;
    GV_SCOPED(gv_close) int fd = open(folder_of(path).text, O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
    return fd >= 0 && access(gv_fd_path(fd).text, F_OK) == 0 ? gv_take_fd(&fd) : -1;
}

int gv_file_name(int fd, const char *path, struct gv_error *error)
{
    if (keep_old(path, &(mode_t){0}, error) < 0)
        return -1;
    unlink(path);
    if (linkat(AT_FDCWD, gv_fd_path(fd).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW) < 0)
        return gv_fail_errno(error, errno, "cannot create %s", path);
    return 0;
}

int gv_file_create(const char *path, struct gv_error *error)
{
    return gv_file_create_unnamed(path, NULL, error);
}

int gv_file_create_unnamed(const char *path, bool *unnamed, struct gv_error *error)
{
    bool standard = !strcmp(path, "-");
    mode_t mode = 0666;
    if (gv_file_check_creatable(path, error) < 0 || (!standard && keep_old(path, &mode, error) < 0))
        return -1;
    int fd = unnamed && !standard ? open_unnamed(path, mode) : -1;
    if (unnamed)
        *unnamed = fd >= 0;
    if (fd < 0)
        fd = standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)
                      : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, mode);
    return fd < 0 ? gv_fail_errno(error, errno, "cannot create %s", path) : fd;
}

int gv_file_finish(int *fd, const char *path, struct gv_error *error)
{
    if (close(gv_take_fd(fd)) < 0 && errno != EINTR)
        return gv_fail_errno(error, errno, "cannot write %s", path);
    return 0;
}

int gv_file_temporary(struct gv_error *error)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/gavial-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        gv_fail_errno(error, errno, "cannot make a temporary file in %s", folder);
        return gv_cure(error, "set TMPDIR to a folder that you may write to");
    }
    unlink(path);
    return fd;
}

int gv_file_save(const char *path, struct gv_bytes content, struct gv_error *error)
{
    GV_SCOPED(gv_close) int fd = gv_file_create(path, error);
    if (fd < 0)
        return -1;
    int result = gv_file_write(fd, content.data, content.size);
    return result < 0 ? gv_fail_errno(error, -result, "cannot write %s", path)
                      : gv_file_finish(&fd, path, error);
}
