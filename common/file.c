#include "common/file.h"

#include <errno.h>
#include <libgen.h>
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

void gv_file_sync_name(const char *path)
{
    GV_AUTO(free) char *real = realpath(strcmp(path, "-") ? path : "/dev/stdout", NULL);
    GV_SCOPED(gv_close) int folder = real ? open(dirname(real), O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder >= 0)
        fsync(folder);
}

struct gv_fd_path gv_fd_path(int fd)
{
    struct gv_fd_path path;
    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

const char *gv_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

int gv_file_named_temporary(char path[PATH_MAX], struct gv_error *error)
{
    const char *folder = gv_temporary_folder();
    snprintf(path, PATH_MAX, "%s/gavial-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        gv_fail_errno(error, errno, "cannot make a temporary file in %s", folder);
        return gv_cure(error, "set TMPDIR to a folder that you may write to");
    }
    return fd;
}

int gv_file_temporary(struct gv_error *error)
{
    char path[PATH_MAX];
    int fd = gv_file_named_temporary(path, error);
    if (fd >= 0)
        unlink(path);
    return fd;
}
