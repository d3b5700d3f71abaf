/* What the loop of `paced` does in a cycle, and the faults that come from within its process. */
#include <fcntl.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/corpus/programs/paced.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

static pthread_mutex_t settings = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static const volatile char *samples;
static int disk;

static void *map(size_t size, int flags)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    require(memory != MAP_FAILED, "mmap");
    return memory;
}

static void nothing(bool midway)
{
    (void)midway;
}

static void slow_down(bool midway)
{
    if (midway)
        period_ms *= 4;
}

static void compute_once(bool midway, int64_t length)
{
    if (midway) {
        int64_t from = now();
        compute(length);
        tell_fault(from, now());
    }
}

static void spike(bool midway)
{
    compute_once(midway, 120 * MS);
}

static void overrun(bool midway)
{
    compute_once(midway, 30 * MS);
}

static void *save_settings(void *unused)
{
    become("saver", 0);
    pthread_mutex_lock(&settings);
    compute_once(true, 150 * MS);
    pthread_mutex_unlock(&settings);
    return unused;
}

static void read_settings(bool midway)
{
    pthread_mutex_lock(&settings);
    pthread_mutex_unlock(&settings);
    if (midway)
        start_thread(save_settings);
}

static sem_t compress_now;

static void *compress(void *unused)
{
    become("compressor", 30);
    sem_wait(&compress_now);
    compute_once(true, 150 * MS);
    return unused;
}

static void start_compressor(void)
{
    sem_init(&compress_now, 0, 0);
    start_thread(compress);
}

static void *update_table(void *unused)
{
    become("updater", 10);
    pthread_rwlock_wrlock(&table);
    compute(MS);
    sem_post(&compress_now);
    compute(MS);
    pthread_rwlock_unlock(&table);
    return unused;
}

static void read_table(bool midway)
{
    pthread_rwlock_rdlock(&table);
    pthread_rwlock_unlock(&table);
    if (midway)
        start_thread(update_table);
}

static void *log_settings(void *unused)
{
    become("logger", 0);
    pthread_mutex_lock(&journal);
    sleep_until(now() + period_ms * MS * 3 / 2);
    tell_fault(now(), INT64_MAX);
    pthread_mutex_lock(&settings);
    return unused;
}

static void journal_settings(bool midway)
{
    pthread_mutex_lock(&settings);
    pthread_mutex_lock(&journal);
    pthread_mutex_unlock(&journal);
    pthread_mutex_unlock(&settings);
    if (midway)
        start_thread(log_settings);
}

static void use_small_pages(void)
{
    require(!prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L), "prctl");
}

static void *load_model(void *unused)
{
    become("loader", 0);
    int64_t from = now();
    map(256 * MIB, MAP_POPULATE);
    tell_fault(from, now());
    return unused;
}

static void map_buffer(bool midway)
{
    munmap(map(16 * KIB, MAP_POPULATE), 16 * KIB);
    if (midway)
        start_thread(load_model);
}

static void fill_heap(void)
{
    use_small_pages();
    map(16 * MIB, MAP_POPULATE);
}

static void fill_frame(bool midway)
{
    (void)midway;
    munmap(memset(map(512 * KIB, 0), 1, 512 * KIB), 512 * KIB);
}

static void map_samples(void)
{
    void *file = mmap(NULL, MIB, PROT_READ, MAP_SHARED, open("/mnt/samples", O_RDONLY), 0);
    require(file != MAP_FAILED && !madvise(file, MIB, MADV_RANDOM), "/mnt/samples");
    samples = file;
}

static void touch_samples(bool midway)
{
    if (midway) {
        int64_t from = now();
        for (size_t at = 0; at < MIB; at += 128 * KIB)
            (void)samples[at];
        tell_fault(from, now());
    }
}

static void open_disk(void)
{
    disk = open("/dev/vda", O_RDONLY | O_DIRECT);
    require(disk >= 0, "/dev/vda");
}

static void read_disk(bool midway)
{
    static _Alignas(4096) char block[4096];
    (void)midway;
    require(pread(disk, block, sizeof block, 0) == sizeof block, "pread");
}

const struct chore chores[] = {
    {"nothing", NULL, nothing},
    {"slow-down", NULL, slow_down},
    {"spike", NULL, spike},
    {"overrun", NULL, overrun},
    {"mutex", NULL, read_settings},
    {"rwlock", start_compressor, read_table},
    {"deadlock", NULL, journal_settings},
    {"mmap", use_small_pages, map_buffer},
    {"allocate", fill_heap, fill_frame},
    {"cold-pages", map_samples, touch_samples},
    {"read-disk", open_disk, read_disk},
    {0},
};
