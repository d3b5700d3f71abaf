/*
 * Linked into gaviald-faulty, around gv_perf_open and gv_ring_peek. The environment says how the
 * kernel misbehaves:
 *
 *   FAULT_SLOW_MS   opening a CPU's ring takes this long, and prints when it began and ended
 *   FAULT_CPUS      events do not open on these CPUs
 *   FAULT_OLD       the attributes of Linux 5.12 and later are refused
 *   FAULT_NO_TRACE  tracepoints are refused
 *   FAULT_BIRTHS    opening a CPU's ring first writes a byte to this socket, and waits for one back
 *   FAULT_SHIFTED   `prev_state` is one bit too high, as in Linux 4.19.0. The value is the id of
 *                   sched_switch and the offset of that field, with a space between them
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/cpuset.h"
#include "daemon/perf/ring.h"
#include "daemon/perf/syscall.h"

int real_open(const struct perf_event_attr *attr, pid_t pid, int cpu,
              int group) __asm__("__real_gv_perf_open");
int faulty_open(const struct perf_event_attr *attr, pid_t pid, int cpu,
                int group) __asm__("__wrap_gv_perf_open");
struct gv_bytes real_peek(struct gv_ring *ring, size_t most) __asm__("__real_gv_ring_peek");
struct gv_bytes faulty_peek(struct gv_ring *ring, size_t most) __asm__("__wrap_gv_ring_peek");

static bool is_broken(int cpu)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset broken = {0};
    gv_cpuset_parse(&broken, getenv("FAULT_CPUS") ?: "", &(struct gv_error){0});
    return gv_cpuset_has(&broken, (uint32_t)cpu);
}

/* CPUs are opened side by side, and each must get the answer to its own byte. */
static bool await_birth(int fd)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    char byte = 0;
    pthread_mutex_lock(&lock);
    bool answered = write(fd, &byte, 1) == 1 && read(fd, &byte, 1) == 1;
    pthread_mutex_unlock(&lock);
    return answered;
}

int faulty_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group)
{
    const char *slow = getenv("FAULT_SLOW_MS");
    if (slow && attr->watermark) {
        uint64_t start = gv_now();
        usleep((useconds_t)strtoul(slow, NULL, 10) * 1000);
        fprintf(stderr, "slow open %d %" PRIu64 " %" PRIu64 "\n", cpu, start, gv_now());
    }
    const char *births = getenv("FAULT_BIRTHS");
    if (births && attr->watermark && !await_birth((int)strtol(births, NULL, 10)))
        return -EIO;
    if (is_broken(cpu))
        return -EBUSY;
    if (getenv("FAULT_OLD") && (attr->read_format & GV_PERF_FORMAT_LOST || attr->build_id))
        return -EINVAL;
    if (getenv("FAULT_NO_TRACE") && attr->type == PERF_TYPE_TRACEPOINT)
        return -ENOENT;
    return real_open(attr, pid, cpu, group);
}

/* A record is a switch if it has a raw part, which is a size and then the tracepoint's id. */
static void shift_state(uint8_t *record, size_t size, uint16_t id, size_t offset)
{
    enum {
        PREEMPTED = 0x100
    };
    for (size_t raw = 12; raw + offset + sizeof(uint32_t) <= size; raw += 8) {
        if (gv_load_u32(record + raw - 4) != size - raw || gv_load_u16(record + raw) != id)
            continue;
        uint32_t state = gv_load_u32(record + raw + offset);
        state = state == PREEMPTED ? state : state ? state << 1 : 1;
        memcpy(record + raw + offset, &state, sizeof(state));
    }
}

struct gv_bytes faulty_peek(struct gv_ring *ring, size_t most)
{
    struct gv_bytes bytes = real_peek(ring, most);
    const char *shifted = getenv("FAULT_SHIFTED");
    if (!shifted)
        return bytes;
    char *rest;
    uint16_t id = (uint16_t)strtoul(shifted, &rest, 10);
    size_t offset = strtoul(rest, NULL, 10);
    /* The kernel's pages are read-only. */
    if (bytes.data != ring->wrapped.data) {
        ring->wrapped.size = 0;
        gv_buffer_append(&ring->wrapped, bytes.data, bytes.size);
    }
    for (size_t at = 0; at + sizeof(struct perf_event_header) <= ring->wrapped.size;) {
        struct perf_event_header header;
        memcpy(&header, ring->wrapped.data + at, sizeof(header));
        if (header.type == PERF_RECORD_SAMPLE && at + header.size <= ring->wrapped.size)
            shift_state(ring->wrapped.data + at, header.size, id, offset);
        at += header.size;
    }
    return gv_buffer_bytes(&ring->wrapped);
}
