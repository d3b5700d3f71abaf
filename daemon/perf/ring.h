/*
 * A perf ring, from the reader's side. These always hold:
 *
 * - The kernel owns `data_head` and we own `data_tail`. Both only grow; a place in the ring is
 *   one of them modulo its size.
 * - The bytes from tail to head are whole records, and the kernel leaves them alone.
 * - The head is loaded with acquire order before those bytes are read, and the tail is stored with
 *   release order after. x86 forgives anything less; ARM does not.
 * - The kernel counts in its own `long`, and a 32-bit reader cannot load 64 bits at once, so only
 *   the low 32 bits of the head are read. A ring is smaller than 2^31 bytes, so they suffice.
 * - A record may wrap around the end. That one alone is copied; all others are read in place.
 * - When the ring is full the kernel drops new records, and says so once there is room again.
 */
#pragma once

#include "common/buffer.h"
#include "protocol/perf_record.h"

/* All zeroes is a ring that is not mapped. */
struct gv_ring {
    struct perf_event_mmap_page *control;
    size_t mapped;
    const uint8_t *data;
    size_t size;
    uint64_t tail;
    struct gv_buffer wrapped;
};

/* Returns 0 or -errno. */
int gv_ring_map(struct gv_ring *ring, int fd, size_t size);
void gv_ring_unmap(struct gv_ring *ring);

/* The number of bytes that wait to be read. */
size_t gv_ring_waiting(const struct gv_ring *ring);

/*
 * Returns the next stretch of at most `most` waiting bytes. It begins with a whole record, and
 * may end within one. It is empty if memory ran out.
 */
struct gv_bytes gv_ring_peek(struct gv_ring *ring, size_t most);
/* Gives bytes back to the kernel. */
void gv_ring_consume(struct gv_ring *ring, size_t size);
