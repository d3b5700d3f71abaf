#include "daemon/perf/state_trial.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "daemon/perf/ring.h"
#include "protocol/task_state.h"

#define FIRST_NAP (20 * GV_MICROSECOND)

enum {
    ATTEMPTS = 8,
    SLEEPING = 1,
};

/* Sleeps with the event enabled. Returns whether that was the thread's one and only switch. */
static bool nap_alone(int fd, uint64_t length)
{
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    nanosleep(&(struct timespec){.tv_nsec = (long)length}, NULL);
    ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_nvcsw == before.ru_nvcsw + 1 && after.ru_nivcsw == before.ru_nivcsw;
}

/* Returns the state in the calling thread's switch, or 0 if the ring does not have that. */
static uint32_t find_own_state(struct gv_ring *ring, const struct perf_event_attr *attr,
                               size_t offset)
{
    pid_t self = (pid_t)syscall(SYS_gettid);
    struct gv_bytes bytes = gv_ring_peek(ring, gv_ring_waiting(ring));
    struct gv_cursor records = gv_cursor_over(bytes.data, bytes.size);
    for (struct gv_perf_record record; gv_perf_record_next(&records, &record);) {
        struct gv_sample sample = {0};
        struct gv_sample_extra extra;
        if (record.type == PERF_RECORD_SAMPLE &&
            gv_perf_read_sample(&record, attr, &sample, &extra) && sample.tid == self &&
            sample.raw.size >= offset + sizeof(uint32_t))
            return gv_load_u32(sample.raw.data + offset);
    }
    return 0;
}

/* The event watches a CPU, since the first event that follows a task waits for an RCU period. */
static uint32_t state_in_nap(const struct perf_event_attr *attr, size_t offset, uint64_t length)
{
    GV_SCOPED(gv_close) int fd = gv_perf_open(attr, -1, sched_getcpu(), -1);
    GV_SCOPED(gv_ring_unmap) struct gv_ring ring = {0};
    if (fd < 0 || gv_ring_map(&ring, fd, (size_t)sysconf(_SC_PAGESIZE)) < 0 ||
        !nap_alone(fd, length))
        return 0;
    return find_own_state(&ring, attr, offset);
}

void gv_try_state_encoding(const struct gv_abilities *abilities, struct tep_event *event,
                           Gv__EventType *type)
{
    const struct tep_format_field *field = tep_find_field(event, "prev_state");
    struct perf_event_attr attr =
        gv_abilities_attr(abilities, PERF_TYPE_TRACEPOINT, (uint64_t)event->id);
    attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_RAW;
    type->state_encoding = gv_state_encoding_of(type);
    /* A slow board needs a longer nap, which would otherwise be over before the thread leaves. */
    for (int attempt = 0; field && !type->state_encoding && attempt < ATTEMPTS; attempt++) {
        uint32_t state = state_in_nap(&attr, (size_t)field->offset, FIRST_NAP << attempt);
        if (state == SLEEPING)
            type->state_encoding = GV__STATE_ENCODING__STATE_FLAGS;
        else if (state == SLEEPING << 1)
            type->state_encoding = GV__STATE_ENCODING__STATE_SHIFTED;
    }
}
