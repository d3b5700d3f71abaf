#include "common/syncer.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/thread.h"

#define STACK_SIZE (512 * GV_KIB)

struct gv_syncer {
    int fd;
    const char *path;
    uint64_t interval; /* from the start of one sync to that of the next */
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool dirty;
    bool closing;
    int failure;
};

/*
 * Returns false once there is nothing more to sync. The deadline is on this process's own clock,
 * which a time namespace may shift from gv_now's.
 */
static bool wait_for_turn(struct gv_syncer *syncer, uint64_t due)
{
    struct timespec until = {(time_t)(due / GV_SECOND), (long)(due % GV_SECOND)};
    pthread_mutex_lock(&syncer->lock);
    while (!syncer->closing && (!syncer->dirty || gv_clock_read(CLOCK_MONOTONIC) < due)) {
        if (syncer->dirty)
            pthread_cond_timedwait(&syncer->changed, &syncer->lock, &until);
        else
            pthread_cond_wait(&syncer->changed, &syncer->lock);
    }
    bool dirty = syncer->dirty;
    syncer->dirty = false;
    pthread_mutex_unlock(&syncer->lock);
    return dirty;
}

static void *run(void *context)
{
    struct gv_syncer *syncer = context;
    uint64_t due = gv_clock_read(CLOCK_MONOTONIC) + syncer->interval;
    gv_file_sync_name(syncer->path);
    while (wait_for_turn(syncer, due)) {
        due = gv_clock_read(CLOCK_MONOTONIC) + syncer->interval;
        if (fdatasync(syncer->fd) < 0)
            __atomic_store_n(&syncer->failure, errno, __ATOMIC_RELAXED);
    }
    return NULL;
}

static int start(struct gv_syncer *syncer)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&syncer->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return gv_thread_start(&syncer->thread, STACK_SIZE, run, syncer);
}

struct gv_syncer *gv_syncer_new(int fd, const char *path, uint64_t interval, struct gv_error *error)
{
    GV_AUTO(free) struct gv_syncer *syncer = malloc(sizeof(*syncer));
    if (syncer)
        *syncer = (struct gv_syncer){fd, path, interval, .lock = PTHREAD_MUTEX_INITIALIZER};
    int code = syncer ? start(syncer) : ENOMEM;
    if (code == 0)
        return GV_TAKE(syncer);
    gv_fail_errno(error, code, "cannot start a thread to sync %s", path);
    return NULL;
}

static void tell(struct gv_syncer *syncer, bool *flag)
{
    pthread_mutex_lock(&syncer->lock);
    if (!*flag)
        pthread_cond_signal(&syncer->changed);
    *flag = true;
    pthread_mutex_unlock(&syncer->lock);
}

static int check(const struct gv_syncer *syncer, struct gv_error *error)
{
    int failure = __atomic_load_n(&syncer->failure, __ATOMIC_RELAXED);
    return failure ? gv_fail_errno(error, failure, "cannot sync %s", syncer->path) : 0;
}

int gv_syncer_wrote(struct gv_syncer *syncer, struct gv_error *error)
{
    if (!syncer)
        return 0;
    tell(syncer, &syncer->dirty);
    return check(syncer, error);
}

int gv_syncer_finish(struct gv_syncer **syncer, struct gv_error *error)
{
    GV_AUTO(free) struct gv_syncer *ending = GV_TAKE(*syncer);
    if (!ending)
        return 0;
    tell(ending, &ending->closing);
    pthread_join(ending->thread, NULL);
    pthread_cond_destroy(&ending->changed);
    return check(ending, error);
}

void gv_syncer_free(struct gv_syncer *syncer)
{
    gv_syncer_finish(&syncer, &(struct gv_error){0});
}
