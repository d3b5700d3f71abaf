/*
 * Debian's static libraries were compiled against glibc and call a few functions that only glibc
 * has. These let them link with musl. A distribution that builds its libraries against musl, as
 * Yocto and Buildroot do, needs none of this.
 */
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/select.h>

/* NOLINTBEGIN: the names are glibc's. */

static void check(int holds)
{
    if (!holds)
        abort();
}

long __fdelt_chk(long fd)
{
    check(fd >= 0 && fd < FD_SETSIZE);
    return fd / (8 * (long)sizeof(long));
}

void *__memcpy_chk(void *to, const void *from, size_t size, size_t room)
{
    check(size <= room);
    return memcpy(to, from, size);
}

int __vsnprintf_chk(char *to, size_t size, int level, size_t room, const char *format, va_list list)
{
    check(size <= room);
    return vsnprintf(to, size, format, list);
}

int __fprintf_chk(FILE *out, int level, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    int result = vfprintf(out, format, list);
    va_end(list);
    return result;
}

int fcntl64(int fd, int request, ...)
{
    va_list list;
    va_start(list, request);
    long argument = va_arg(list, long);
    va_end(list);
    return fcntl(fd, request, argument);
}

void arc4random_buf(void *to, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = getrandom((char *)to + done, size - done, 0);
        check(got > 0);
        done += (size_t)got;
    }
}

uint32_t arc4random(void)
{
    uint32_t value;
    arc4random_buf(&value, sizeof(value));
    return value;
}

/* NOLINTEND */
