/*
 * stall-witness PERIOD_NS: tells how long each CPU of this machine stood still.
 *
 * Each CPU gets a kernel timer that notes the time once in every period, from its interrupt. No
 * thread is woken, so the witness adds no context switch, and no thread of any priority can make it
 * late. Only a hypervisor that withholds the CPU can, or a kernel that keeps interrupts off.
 *
 * It prints "watching", and waits until its standard input closes. Then it prints a line of JSON
 * for each CPU, with the longest time between two of its timer's interrupts.
 */
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The ring is never drained. It holds 65,536 periods, and what comes later is not seen. */
enum {
    RING_SIZE = 1 << 20
};

struct watch {
    int fd;
    const struct perf_event_mmap_page *ring; /* NULL for a CPU that is offline. */
};

struct sample {
    struct perf_event_header header;
    uint64_t time;
};

static void must(bool done, const char *what)
{
    if (!done) {
        perror(what);
        _exit(1);
    }
}

static struct watch start_watching(int cpu, uint64_t period)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attr),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period,
        .sample_type = PERF_SAMPLE_TIME,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0UL);
    if (fd < 0 && errno == ENODEV)
        return (struct watch){.fd = -1};
    must(fd >= 0, "perf_event_open");
    size_t size = RING_SIZE + (size_t)sysconf(_SC_PAGESIZE);
    void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    must(ring != MAP_FAILED, "mmap");
    return (struct watch){.fd = fd, .ring = ring};
}

static void print_longest(int cpu, const struct watch *watch)
{
    must(ioctl(watch->fd, PERF_EVENT_IOC_DISABLE, 0) == 0, "ioctl");
    const char *data = (const char *)watch->ring + watch->ring->data_offset;
    uint64_t previous = 0, from = 0, to = 0, interrupts = 0;
    for (uint64_t at = 0; at < watch->ring->data_head;) {
        const struct sample *sample = (const void *)(data + at);
        at += sample->header.size;
        /* The kernel throttles the timer of a CPU that idles for long, which is no stall. */
        if (sample->header.type != PERF_RECORD_SAMPLE) {
            previous = 0;
            continue;
        }
        if (previous && sample->time - previous > to - from) {
            from = previous;
            to = sample->time;
        }
        previous = sample->time;
        interrupts++;
    }
    printf("{\"cpu\": %d, \"from\": %" PRIu64 ", \"to\": %" PRIu64 ", \"interrupts\": %" PRIu64
           "}\n",
           cpu, from, to, interrupts);
}

int main(int argc, char **argv)
{
    errno = EINVAL;
    must(argc == 2, "stall-witness");
    int cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
    struct watch *watches = calloc((size_t)cpus, sizeof(*watches));
    must(watches, "calloc");
    for (int cpu = 0; cpu < cpus; cpu++)
        watches[cpu] = start_watching(cpu, strtoull(argv[1], NULL, 10));
    puts("watching");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    for (int cpu = 0; cpu < cpus; cpu++)
        if (watches[cpu].ring)
            print_longest(cpu, &watches[cpu]);
    free(watches);
    return 0;
}
