/*
 * Preloaded, it refuses what Linux 4.9 would refuse: newer perf attributes, and newer system calls.
 * For x86-64.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common/macros.h"

/* How far each part of perf_event_attr had got. */
enum {
    FLAG_COUNT = 28,        /* up to write_backward */
    SAMPLE_TYPE_COUNT = 19, /* up to PERF_SAMPLE_REGS_INTR */
    READ_FORMAT_COUNT = 4,  /* up to PERF_FORMAT_GROUP */
};

static int objection(const struct perf_event_attr *attr)
{
    for (size_t i = PERF_ATTR_SIZE_VER5; i < attr->size; i++)
        if (((const char *)attr)[i])
            return E2BIG;
    uint64_t flags;
    memcpy(&flags, &attr->read_format + 1, sizeof(flags));
    bool newer = flags >> FLAG_COUNT || attr->sample_type >> SAMPLE_TYPE_COUNT ||
                 attr->read_format >> READ_FORMAT_COUNT ||
                 (attr->inherit && attr->sample_type & PERF_SAMPLE_READ);
    return newer ? EINVAL : 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
long syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    void *first = va_arg(list, void *);
    long rest[5];
    for (size_t i = 0; i < GV_LENGTH(rest); i++)
        rest[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_perf_event_open && objection(first)) {
        errno = objection(first);
        return -1;
    }
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}

/* Calls are numbered in the order of their coming, and statx was the first after 4.9. */
__attribute__((constructor)) static void refuse_newer_calls(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        /* glibc has already found this one, and would abort if it went. */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rseq, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, SYS_statx, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){GV_LENGTH(rules), rules}))
        abort();
}
