#include "daemon/signals/mark_ring.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "common/clock.h"
#include "protocol/gavial_mark.h"

enum {
    MAX_SLOTS = 65536,
};

_Static_assert(sizeof(struct gavial_mark_slot) == 128 && sizeof(struct gavial_mark_ring) == 128,
               "programs of either word size share these with the daemon");

/* Returns how many slots the file holds, or 0 if it is not safe to map. */
static uint32_t measure(int fd, struct stat *file)
{
    struct statfs system;
    int seals = fcntl(fd, F_GET_SEALS);
    /* A hole in a file of huge pages can fault for good. */
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(fd, &system) < 0 ||
        system.f_type != TMPFS_MAGIC || fstat(fd, file) < 0)
        return 0;
    for (uint32_t slots = 1; slots <= MAX_SLOTS; slots *= 2)
        if (file->st_size == (off_t)gavial_mark_size(slots))
            return slots;
    return 0;
}

static uint32_t head_of(const struct gv_mark_ring *ring)
{
    return __atomic_load_n(&ring->shared->head, __ATOMIC_ACQUIRE);
}

bool gv_mark_ring_open(struct gv_mark_ring *ring, int fd, pid_t pid, bool sent)
{
    struct stat file;
    uint32_t slots = measure(fd, &file);
    if (!slots)
        return false;
    struct gavial_mark_ring *shared =
        mmap(NULL, gavial_mark_size(slots), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED) /* NOLINT(performance-no-int-to-ptr) */
        return false;
    if (shared->magic != GAVIAL_MARK_MAGIC || shared->slots != slots) {
        munmap(shared, gavial_mark_size(slots));
        return false;
    }
    *ring = (struct gv_mark_ring){
        .shared = shared,
        .slots = slots,
        .inode = file.st_ino,
        .pid = pid,
        .foreign = shared->pid != pid,
        .uid = file.st_uid,
        .clock = gv_mark_clock_of(shared, pid, sent),
    };
    if (!sent) {
        ring->next = head_of(ring);
        __atomic_fetch_add(&shared->readers, 1, __ATOMIC_SEQ_CST);
    }
    return true;
}

void gv_mark_ring_close(struct gv_mark_ring *ring)
{
    __atomic_fetch_sub(&ring->shared->readers, 1, __ATOMIC_SEQ_CST);
    munmap(GV_TAKE(ring->shared), gavial_mark_size(ring->slots));
}

uint32_t gv_mark_ring_waiting(const struct gv_mark_ring *ring)
{
    return head_of(ring) - ring->next;
}

void gv_mark_ring_catch_up(struct gv_mark_ring *ring)
{
    uint32_t waiting = gv_mark_ring_waiting(ring);
    ring->next += waiting - GV_MIN(waiting, ring->slots);
}

static bool copy_slot(const struct gv_mark_ring *ring, uint32_t number,
                      struct gavial_mark_slot *copy)
{
    const struct gavial_mark_slot *slot =
        (const struct gavial_mark_slot *)(ring->shared + 1) + (number & (ring->slots - 1));
    if (__atomic_load_n(&slot->stamp, __ATOMIC_ACQUIRE) != GAVIAL_MARK_STAMP(number))
        return false;
    memcpy(copy, slot, sizeof(*copy));
    GAVIAL_MARK_FENCE(__ATOMIC_ACQUIRE);
    copy->time -= ring->clock.offset;
    return __atomic_load_n(&slot->stamp, __ATOMIC_RELAXED) == GAVIAL_MARK_STAMP(number);
}

bool gv_mark_ring_find_clock(struct gv_mark_ring *ring, uint64_t since, uint64_t until)
{
    uint32_t head = head_of(ring), recent = GV_MIN(head - ring->next, GV_MAX_AWAITED);
    /* Only the newest is sure to be no older than the ring's handing over. */
    for (uint32_t back = 1; !ring->clock.known && back <= recent; back++) {
        struct gavial_mark_slot slot;
        if (copy_slot(ring, head - back, &slot))
            ring->clock = gv_mark_clock_estimate(slot.time, since, until ?: gv_now());
    }
    return ring->clock.known;
}

void gv_mark_ring_read(struct gv_mark_ring *ring, uint32_t most, bool last,
                       void (*take)(void *context, struct gv_mark_ring *ring,
                                    const struct gavial_mark_slot *slot),
                       void *context)
{
    uint32_t waiting = gv_mark_ring_waiting(ring), ready = GV_MIN(waiting, ring->slots);
    ring->lost += waiting - ready;
    uint32_t first = ring->next + (waiting - ready);
    uint32_t left = ready - GV_MIN(ready, most);
    ready -= left;
    ring->next = first + ready;
    ring->lost += last ? left : 0;

    size_t awaited = ring->awaited_count;
    ring->awaited_count = 0;
    for (size_t i = 0; i < awaited + ready; i++) {
        uint32_t number = i < awaited ? ring->awaited[i] : first + (uint32_t)(i - awaited);
        struct gavial_mark_slot slot;
        if (copy_slot(ring, number, &slot))
            take(context, ring, &slot);
        else if (last || head_of(ring) - number > ring->slots ||
                 ring->awaited_count == GV_MAX_AWAITED)
            ring->lost++;
        else
            ring->awaited[ring->awaited_count++] = number;
    }
}
