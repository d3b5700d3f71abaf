/*
 * Reads one process's ring of markers. The process can change any byte at any time, so each is
 * read once and bounded, and the file is sealed against shrinking before it is mapped. Each marker
 * from the first on is taken, counted as lost, or awaited because its thread has yet to finish it.
 */
#pragma once

#include <sys/types.h>

#include "daemon/signals/mark_clock.h"

enum {
    GV_MAX_AWAITED = 32,
};

struct gavial_mark_ring;
struct gavial_mark_slot;

struct gv_mark_ring {
    struct gavial_mark_ring *shared;
    uint32_t slots;
    ino_t inode;
    pid_t pid;    /* as the kernel gave it; 0 outside our PID namespace */
    bool foreign; /* its thread ids are those of another namespace */
    uid_t uid;    /* of whoever made the ring */
    struct gv_mark_clock clock;
    uint32_t next;
    uint32_t awaited[GV_MAX_AWAITED];
    size_t awaited_count;
    uint64_t lost; /* for the owner to take and reset */
};

/* False if `fd` is no ring. It stays the caller's. One that was `sent` is read from its start. */
bool gv_mark_ring_open(struct gv_mark_ring *ring, int fd, pid_t pid, bool sent);
void gv_mark_ring_close(struct gv_mark_ring *ring);

/* How many markers have been made and not read. */
uint32_t gv_mark_ring_waiting(const struct gv_mark_ring *ring);
/* Forgets what has been overwritten so far, with no loss. */
void gv_mark_ring_catch_up(struct gv_mark_ring *ring);
/*
 * Returns whether the ring's clock is known, after estimating it from a waiting marker if need be.
 * `since` is when rings were last read, and `until` is the capture's end, or 0 before that.
 */
bool gv_mark_ring_find_clock(struct gv_mark_ring *ring, uint64_t since, uint64_t until);
/* Gives `take` a copy of each marker that is ready, up to `most`, with its time on the capture's
 * clock. With `last`, the rest is lost. */
void gv_mark_ring_read(struct gv_mark_ring *ring, uint32_t most, bool last,
                       void (*take)(void *context, struct gv_mark_ring *ring,
                                    const struct gavial_mark_slot *slot),
                       void *context);
