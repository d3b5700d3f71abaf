#include "daemon/perf/ring.h"

#include <errno.h>
#include <sys/mman.h>

int gv_ring_map(struct gv_ring *ring, int fd, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    *ring = (struct gv_ring){memory, page + size, (const uint8_t *)memory + page, size};
    return 0;
}

void gv_ring_unmap(struct gv_ring *ring)
{
    if (ring->control)
        munmap(ring->control, ring->mapped);
    gv_buffer_clear(&ring->wrapped);
    *ring = (struct gv_ring){0};
}

size_t gv_ring_waiting(const struct gv_ring *ring)
{
    uint32_t head = __atomic_load_n((const uint32_t *)&ring->control->data_head, __ATOMIC_ACQUIRE);
    return (uint32_t)(head - (uint32_t)ring->tail);
}

struct gv_bytes gv_ring_peek(struct gv_ring *ring, size_t most)
{
    size_t offset = (size_t)ring->tail & (ring->size - 1), to_end = ring->size - offset;
    /* Records are multiples of 8 bytes, so a header never wraps. */
    size_t first = gv_load_u16(ring->data + offset + offsetof(struct perf_event_header, size));
    if (first <= to_end || first > most)
        return (struct gv_bytes){ring->data + offset, GV_MIN(most, to_end)};
    ring->wrapped.size = 0;
    gv_buffer_append(&ring->wrapped, ring->data + offset, to_end);
    gv_buffer_append(&ring->wrapped, ring->data, first - to_end);
    return ring->wrapped.failed ? (struct gv_bytes){0} : gv_buffer_bytes(&ring->wrapped);
}

void gv_ring_consume(struct gv_ring *ring, size_t size)
{
    ring->tail += size;
#if UINTPTR_MAX == UINT64_MAX
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
#else
    /* A 64-bit kernel may see one half new and the other old. It masks the difference from its
     * head with the ring's size, so only the low half matters. */
    uint32_t *halves = (uint32_t *)&ring->control->data_tail;
    __atomic_store_n(&halves[1], (uint32_t)(ring->tail >> 32), __ATOMIC_RELAXED);
    __atomic_store_n(&halves[0], (uint32_t)ring->tail, __ATOMIC_RELEASE);
#endif
}
