/*
 * Markers for gavial: instants, spans and values, on the clock of the capture. Include this file;
 * there is nothing to link. It needs Linux 3.17, and gcc or clang in a GNU mode of C or in C++.
 *
 *     gavial_mark("underrun");
 *     gavial_mark_begin("mix");  mix();  gavial_mark_end("mix");
 *     gavial_mark_value("queue", depth);
 *
 * Any thread may call these, and none waits for another thread or for a daemon. errno is kept.
 * Each returns 1 if a capture is listening, 0 if none is, and -1 if one may miss the marker and
 * not know. Text is cut at GAVIAL_MARK_TEXT bytes.
 *
 * The first call in a process sets up a ring, which takes one descriptor. Call gavial_mark_init
 * beforehand to keep that out of a real-time thread or a signal handler.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef GAVIAL_MARK_H
#define GAVIAL_MARK_H

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

/* How many markers may wait for a daemon, which comes ten times a second, and a hundred when the
 * ring is busy. A power of two up to 65536; each takes 128 bytes, once it has been used. */
#ifndef GAVIAL_MARK_SLOTS
#define GAVIAL_MARK_SLOTS 4096
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum gavial_mark_kind {
    GAVIAL_MARK_INSTANT = 1,
    GAVIAL_MARK_BEGIN,
    GAVIAL_MARK_END,
    GAVIAL_MARK_VALUE,
    GAVIAL_MARK_SHARED_BEGIN, /* of a span that another thread or process may end */
    GAVIAL_MARK_SHARED_END,
    GAVIAL_MARK_ID_INSTANT = 8, /* these are for gavial_mark_with_id */
    GAVIAL_MARK_ID_BEGIN,
    GAVIAL_MARK_ID_END
};

/*
 * What follows, down to gavial_mark_init, is between this file and gaviald.
 *
 * A process writes to its own ring, a sealed memfd, and overwrites the oldest marker. Markers are
 * numbered, so each reader knows just how many it missed. A capture that starts later finds the
 * ring by a lock in /proc/locks. To one that is running the ring is sent, through its door: one of
 * a few abstract sockets. Each side shows itself before it looks, so one of them sees the other.
 */
enum {
    GAVIAL_MARK_TEXT = 100,
    GAVIAL_MARK_MAGIC = 0x316b6d67,
    GAVIAL_MARK_LOCK = 0x67760000, /* plus the descriptor: the byte that is locked */
    GAVIAL_MARK_DOORS = 32,
    GAVIAL_MARK_BUSY = 1
};

/* gcc's ThreadSanitizer refuses fences, and cannot see the other process in any case. */
#ifdef __SANITIZE_THREAD__
#define GAVIAL_MARK_FENCE __atomic_signal_fence
#else
#define GAVIAL_MARK_FENCE __atomic_thread_fence
#endif

#define GAVIAL_MARK_STAMP(number) ((uint32_t)(number) << 2 | 2)

struct gavial_mark_slot {
    uint32_t stamp; /* of its marker's number, or GAVIAL_MARK_BUSY */
    int32_t tid;
    uint64_t time;
    double value;
    uint16_t kind;
    uint16_t length;
    char text[GAVIAL_MARK_TEXT];
};

/* The slots follow. */
struct gavial_mark_ring {
    uint32_t magic;
    uint32_t slots;
    int32_t pid;
    int32_t fd;
    uint32_t readers;     /* whoever sends the ring adds one for the receiver */
    uint32_t owed;        /* a bit for each door that was full */
    uint32_t head;        /* the next marker's number */
    uint32_t inode;       /* of the memfd */
    int64_t clock_offset; /* what the process's time namespace adds to the times in the slots */
    uint32_t knows_clock; /* if 0, the daemon has to find that offset out */
    uint32_t unused[21];
};

/* Weak, so that all files of a program share them. */
__attribute__((weak)) struct gavial_mark_ring *gavial_mark_ring_1;
__attribute__((weak)) int gavial_mark_follows_forks_1;

/* Programs and daemons meet only if they have the same GAVIAL_MARK_CHANNEL, or none. */
static inline void gavial_mark_name(char name[64])
{
    const char *channel = getenv("GAVIAL_MARK_CHANNEL");
    snprintf(name, 64, "gavial-mark-1:%.40s", channel ? channel : "");
}

static inline socklen_t gavial_mark_door(struct sockaddr_un *address, int door)
{
    char name[64];
    gavial_mark_name(name);
    memset(address, 0, sizeof(*address));
    address->sun_family = AF_UNIX;
    int length =
        snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "%s:%d", name, door);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* Anyone can open a door, so the ring goes only to root, this user and the service's user. */
static inline int gavial_mark_trusts(int link)
{
    uint32_t peer[3]; /* struct ucred, which needs _GNU_SOURCE */
    socklen_t size = sizeof(peer);
    struct stat service;
    return getsockopt(link, SOL_SOCKET, SO_PEERCRED, peer, &size) == 0 &&
           (peer[1] == 0 || peer[1] == geteuid() ||
            (stat("/run/gavial", &service) == 0 && peer[1] == service.st_uid));
}

static inline int gavial_mark_send(int link, int fd)
{
    union {
        char bytes[CMSG_SPACE(sizeof(int))];
        size_t aligned;
    } control;
    char byte = 0;
    struct iovec data = {&byte, 1};
    struct msghdr message;
    memset(&control, 0, sizeof(control));
    memset(&message, 0, sizeof(message));
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    message.msg_control = control.bytes;
    message.msg_controllen = sizeof(control.bytes);
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof(fd));
    memcpy(CMSG_DATA(header), &fd, sizeof(fd));
    return sendmsg(link, &message, MSG_NOSIGNAL) == 1;
}

/* The caller holds one count of `readers`, which stays for as long as any door is owed. */
static inline void gavial_mark_knock(struct gavial_mark_ring *ring, uint32_t doors)
{
    uint32_t owed = 0;
    int link = -1;
    struct stat file;
    /* A program that closes descriptors wholesale may have given this number to another file. */
    if (fstat(ring->fd, &file) < 0 || (uint32_t)file.st_ino != ring->inode)
        doors = 0;
    for (int door = 0; door < GAVIAL_MARK_DOORS; door++) {
        struct sockaddr_un address;
        if (!(doors >> door & 1))
            continue;
        if (link < 0)
            link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        socklen_t size = gavial_mark_door(&address, door);
        if (link < 0 || connect(link, (struct sockaddr *)(void *)&address, size) < 0) {
            owed |= (uint32_t)(link >= 0 && errno == EAGAIN) << door;
            continue;
        }
        __atomic_fetch_add(&ring->readers, 1, __ATOMIC_SEQ_CST);
        int trusted = gavial_mark_trusts(link);
        if (!trusted || !gavial_mark_send(link, ring->fd)) {
            __atomic_fetch_sub(&ring->readers, 1, __ATOMIC_SEQ_CST);
            owed |= (uint32_t)trusted << door;
        }
        close(link);
        link = -1;
    }
    if (link >= 0)
        close(link);
    if (owed)
        __atomic_store_n(&ring->owed, owed, __ATOMIC_SEQ_CST);
    else
        __atomic_fetch_sub(&ring->readers, 1, __ATOMIC_SEQ_CST);
}

static inline size_t gavial_mark_size(uint32_t slots)
{
    return sizeof(struct gavial_mark_ring) + slots * sizeof(struct gavial_mark_slot);
}

/* A child makes its own ring. The descriptor may no longer be ours to close; exec closes it. */
static inline void gavial_mark_forget(void)
{
    struct gavial_mark_ring *ring =
        __atomic_exchange_n(&gavial_mark_ring_1, NULL, __ATOMIC_SEQ_CST);
    if (ring)
        munmap(ring, gavial_mark_size(ring->slots));
}

/* The process may be gone before a daemon can look at its time namespace. */
static inline void gavial_mark_note_clock(struct gavial_mark_ring *ring)
{
    struct stat own, children;
    /* The offsets are those for children, which differ after unshare(2). */
    if (stat("/proc/self/ns/time", &own) < 0 ||
        stat("/proc/self/ns/time_for_children", &children) < 0 || own.st_ino != children.st_ino)
        return;
    int fd = open("/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    char text[64] = "";
    long long seconds, nanoseconds;
    if (read(fd, text, sizeof(text) - 1) > 0 &&
        sscanf(text, "%*s %lld %lld", &seconds, &nanoseconds) == 2) {
        ring->clock_offset = seconds * 1000000000 + nanoseconds;
        ring->knows_clock = 1;
    }
    close(fd);
}

static inline struct gavial_mark_ring *gavial_mark_create(void)
{
    /* These need _GNU_SOURCE by name: MFD_CLOEXEC and MFD_ALLOW_SEALING; F_ADD_SEALS; and the
     * seals against seals, shrinking and growing. */
    const int flags = 3, add_seals = 1033, seals = 7;
    char name[64];
    struct stat file;
    gavial_mark_name(name);
    size_t size = gavial_mark_size(GAVIAL_MARK_SLOTS);
    int fd = (int)syscall(SYS_memfd_create, name, flags);
    if (fd < 0)
        return NULL;
    struct gavial_mark_ring *ring = NULL;
    if (ftruncate(fd, (off_t)size) == 0 && fcntl(fd, add_seals, seals) == 0 &&
        fstat(fd, &file) == 0)
        ring =
            (struct gavial_mark_ring *)mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (!ring || ring == MAP_FAILED) { /* NOLINT(performance-no-int-to-ptr) */
        close(fd);
        return NULL;
    }
    ring->magic = GAVIAL_MARK_MAGIC;
    ring->slots = GAVIAL_MARK_SLOTS;
    ring->pid = getpid();
    ring->fd = fd;
    ring->inode = (uint32_t)file.st_ino;
    ring->readers = 1; /* other threads write until it is known that nobody listens */
    gavial_mark_note_clock(ring);
    return ring;
}

static inline struct gavial_mark_ring *gavial_mark_open(void)
{
    struct gavial_mark_ring *ring = __atomic_load_n(&gavial_mark_ring_1, __ATOMIC_ACQUIRE);
    if (ring)
        return ring;
    if (!__atomic_exchange_n(&gavial_mark_follows_forks_1, 1, __ATOMIC_SEQ_CST))
        pthread_atfork(NULL, NULL, gavial_mark_forget);
    struct gavial_mark_ring *own = gavial_mark_create();
    if (!own)
        return NULL;
    if (!__atomic_compare_exchange_n(&gavial_mark_ring_1, &ring, own, 0, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST)) {
        close(own->fd);
        munmap(own, gavial_mark_size(own->slots));
        return ring;
    }
    struct flock lock;
    memset(&lock, 0, sizeof(lock));
    lock.l_type = F_RDLCK;
    lock.l_start = GAVIAL_MARK_LOCK + own->fd;
    lock.l_len = 1;
    fcntl(own->fd, F_SETLK, &lock);
    gavial_mark_knock(own, UINT32_MAX);
    return own;
}

static inline void gavial_mark_put(struct gavial_mark_ring *ring, enum gavial_mark_kind kind,
                                   const char *text, double value)
{
    int32_t tid = (int32_t)syscall(SYS_gettid);
    size_t length = 0;
    while (text && length < GAVIAL_MARK_TEXT && text[length])
        length++;
    while (length && (text[length] & 0xc0) == 0x80) /* not within a character of UTF-8 */
        length--;
    struct timespec now = {0, 0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint32_t number = __atomic_fetch_add(&ring->head, 1, __ATOMIC_RELAXED);
    struct gavial_mark_slot *slot =
        (struct gavial_mark_slot *)(void *)(ring + 1) + (number & (ring->slots - 1));
    /* A thread that was preempted a whole lap ago still has this slot. Readers count the loss. */
    if (__atomic_exchange_n(&slot->stamp, GAVIAL_MARK_BUSY, __ATOMIC_ACQUIRE) == GAVIAL_MARK_BUSY)
        return;
    GAVIAL_MARK_FENCE(__ATOMIC_RELEASE);
    slot->tid = tid;
    slot->time = (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
    slot->value = value;
    slot->kind = (uint16_t)kind;
    slot->length = (uint16_t)length;
    if (length)
        memcpy(slot->text, text, length);
    __atomic_store_n(&slot->stamp, GAVIAL_MARK_STAMP(number), __ATOMIC_RELEASE);
}

/* A `kind` of 0 writes nothing. */
__attribute__((noinline, unused)) static int gavial_mark_slowly(int kind, const char *text,
                                                                double value)
{
    int saved = errno, result = -1;
    struct gavial_mark_ring *ring = gavial_mark_open();
    if (ring) {
        uint32_t owed = __atomic_load_n(&ring->owed, __ATOMIC_RELAXED);
        if (owed && (owed = __atomic_exchange_n(&ring->owed, 0, __ATOMIC_SEQ_CST)))
            gavial_mark_knock(ring, owed);
        result = __atomic_load_n(&ring->readers, __ATOMIC_RELAXED) != 0;
        if (result && kind)
            gavial_mark_put(ring, (enum gavial_mark_kind)kind, text, value);
        if (__atomic_load_n(&ring->owed, __ATOMIC_RELAXED))
            result = -1;
    }
    errno = saved;
    return result;
}

/* Sets up this process's ring, if that is still to do. Returns what a marker would. */
static inline int gavial_mark_init(void)
{
    return gavial_mark_slowly(0, NULL, 0);
}

/* Whether a marker is worth making; for text that takes time to put together. */
static inline int gavial_mark_wanted(void)
{
    const struct gavial_mark_ring *ring = __atomic_load_n(&gavial_mark_ring_1, __ATOMIC_ACQUIRE);
    return !ring || __atomic_load_n(&ring->readers, __ATOMIC_RELAXED);
}

static inline int gavial_mark_any(enum gavial_mark_kind kind, const char *text, double value)
{
    return __builtin_expect(gavial_mark_wanted(), 0) ? gavial_mark_slowly((int)kind, text, value)
                                                     : 0;
}

static inline int gavial_mark(const char *text)
{
    return gavial_mark_any(GAVIAL_MARK_INSTANT, text, 0);
}

static inline int gavial_mark_begin(const char *name)
{
    return gavial_mark_any(GAVIAL_MARK_BEGIN, name, 0);
}

/* Ends this thread's innermost span of that name. */
static inline int gavial_mark_end(const char *name)
{
    return gavial_mark_any(GAVIAL_MARK_END, name, 0);
}

static inline int gavial_mark_value(const char *name, double value)
{
    return gavial_mark_any(GAVIAL_MARK_VALUE, name, value);
}

/* The id takes the place of the value, bit for bit. */
static inline int gavial_mark_with_id(enum gavial_mark_kind kind, const char *text, uint64_t id)
{
    double bits;
    memcpy(&bits, &id, sizeof(bits));
    return gavial_mark_any(kind, text, bits);
}

/* An instant that --pair can match by its id. */
static inline int gavial_mark_id(const char *text, uint64_t id)
{
    return gavial_mark_with_id(GAVIAL_MARK_ID_INSTANT, text, id);
}

static inline int gavial_mark_begin_id(const char *name, uint64_t id)
{
    return gavial_mark_with_id(GAVIAL_MARK_ID_BEGIN, name, id);
}

/* Ends the span of that name and id, whichever thread or process began it. */
static inline int gavial_mark_end_id(const char *name, uint64_t id)
{
    return gavial_mark_with_id(GAVIAL_MARK_ID_END, name, id);
}

#ifdef __cplusplus
}
#endif

#endif
