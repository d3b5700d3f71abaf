#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "gavial supports little-endian machines only"
#endif

#define GV_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define GV_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GV_MAX(a, b) ((a) > (b) ? (a) : (b))
#define GV_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define GV_LIKELY(x) __builtin_expect(!!(x), 1)
#define GV_UNLIKELY(x) __builtin_expect(!!(x), 0)
#define GV_ALWAYS_INLINE inline __attribute__((always_inline))
/* Keeps a rare path's registers out of a hot caller. */
#define GV_APART __attribute__((noinline))
#define GV_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define GV_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define GV_KIB ((size_t)1024)
#define GV_MIB (1024 * GV_KIB)

/* `GV_AUTO(gv_x_free) struct gv_x *x` frees x at the end of its scope, given GV_DEFINE_AUTO. */
#define GV_AUTO(release) __attribute__((cleanup(release##_auto)))
#define GV_DEFINE_AUTO(type, release)                  \
    static inline void release##_auto(type **variable) \
    {                                                  \
        if (*variable)                                 \
            release(*variable);                        \
    }

/* `GV_SCOPED(gv_x_clear) struct gv_x x` clears a value that lives on the stack. */
#define GV_SCOPED(clear) __attribute__((cleanup(clear)))

/* Moves a pointer out of a variable, so that the variable's cleanup leaves it alone. */
#define GV_TAKE(variable)                      \
    ({                                         \
        __typeof__(variable) taken = variable; \
        (variable) = NULL;                     \
        taken;                                 \
    })

static inline void free_auto(void *variable)
{
    free(*(void **)variable);
}

static inline void gv_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static inline int gv_take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Bytes that belong to someone else. */
struct gv_bytes {
    const uint8_t *data;
    size_t size;
};
