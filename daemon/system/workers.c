#include "daemon/system/workers.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/thread.h"
#include "daemon/system/tuning.h"

enum {
    MAX_THREADS = 64,
    STACK_SIZE = 512 * 1024,
    GUARD_SECONDS = 2,
};

/* A worker that gets less CPU time than this in GUARD_SECONDS is starved. It is well below the
 * twentieth that the kernel keeps from real-time threads by default. */
#define LEAST_PROGRESS (40 * GV_MILLISECOND)

struct queue {
    struct gv_job *first;
    struct gv_job **end;
    size_t count;
};

struct worker {
    struct pool *pool;
    pthread_t thread;
    pid_t tid;           /* 0 until it has started */
    bool busy;           /* with a job */
    bool was_busy;       /* when the guard last looked */
    uint64_t cpu_before; /* its CPU time then */
};

/* The threads of one priority. */
struct pool {
    struct gv_workers *workers;
    struct worker threads[MAX_THREADS];
    size_t thread_count;
    /* Posted for each job. Signalling a condition variable can wait for a starved thread. */
    sem_t wanted;
    struct queue waiting;
    size_t idle;
};

struct gv_workers {
    int finished_fd;
    struct event *finished_event;
    size_t unfinished;
    struct gv_priority priority; /* the daemon's own */
    pthread_t guard;
    bool has_guard;

    pthread_mutex_t lock; /* guards what follows */
    struct pool urgent;
    struct pool bulk;
    struct queue finished;
    pthread_cond_t guard_wanted;
    bool guard_parked; /* it has no timeout, since there is no bulk work */
    bool closing;
};

static void push(struct queue *queue, struct gv_job *job)
{
    job->next = NULL;
    *(queue->count++ ? queue->end : &queue->first) = job;
    queue->end = &job->next;
}

static struct gv_job *pop(struct queue *queue)
{
    if (!queue->count)
        return NULL;
    struct gv_job *job = queue->first;
    queue->first = job->next;
    queue->count--;
    return job;
}

/* The loop is woken without the lock, or it would go straight back to sleep on that. */
static void run(struct gv_workers *workers, struct gv_job *job, struct worker *worker)
{
    job->run(job);
    pthread_mutex_lock(&workers->lock);
    push(&workers->finished, job);
    if (worker) {
        worker->pool->idle++;
        worker->busy = worker->was_busy = false;
    }
    pthread_mutex_unlock(&workers->lock);
    eventfd_write(workers->finished_fd, 1);
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct pool *pool = worker->pool;
    struct gv_workers *workers = pool->workers;
    pthread_mutex_lock(&workers->lock);
    worker->tid = (pid_t)syscall(SYS_gettid);
    if (pool == &workers->bulk && !workers->closing)
        gv_priority_set(worker->tid, gv_priority_for_bulk(workers->priority));
    pthread_mutex_unlock(&workers->lock);
    for (;;) {
        while (sem_wait(&pool->wanted) < 0)
            continue;
        pthread_mutex_lock(&workers->lock);
        struct gv_job *job = pop(&pool->waiting);
        worker->busy = job;
        pool->idle -= worker->busy;
        pthread_mutex_unlock(&workers->lock);
        if (!job)
            return NULL; /* only closing posts without a job */
        run(workers, job, worker);
    }
}

static bool is_runnable(pid_t tid)
{
    char text[128];
    gv_file_text(text, sizeof(text), "/proc/self/task/%d/stat", tid);
    const char *name_end = strrchr(text, ')');
    return !name_end || !strncmp(name_end, ") R", 3);
}

/* Notes where each bulk worker stands. Returns whether one has had next to no CPU since the last
 * call, though it wanted some. */
static bool look_for_starvation(struct pool *pool)
{
    bool starved = false;
    for (struct worker *worker = pool->threads; worker < pool->threads + pool->thread_count;
         worker++) {
        clockid_t clock;
        if (pthread_getcpuclockid(worker->thread, &clock) != 0)
            continue;
        uint64_t cpu = gv_clock_read(clock);
        starved |= worker->was_busy && cpu - worker->cpu_before < LEAST_PROGRESS &&
                   is_runnable(worker->tid);
        /* A worker that was woken for a job may not even get as far as taking it. */
        worker->was_busy = worker->busy || pool->waiting.count;
        worker->cpu_before = cpu;
    }
    return starved;
}

static void set_priorities(const struct pool *pool, struct gv_priority priority)
{
    for (size_t i = 0; i < pool->thread_count; i++)
        if (pool->threads[i].tid)
            gv_priority_set(pool->threads[i].tid, priority);
}

static void wait_one_period(struct gv_workers *workers)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += GUARD_SECONDS;
    while (!workers->closing &&
           pthread_cond_timedwait(&workers->guard_wanted, &workers->lock, &until) == 0)
        continue;
}

/*
 * Lends starved bulk workers the daemon's priority for one period. The guard is a thread of its
 * own and allocates nothing, since the loop may be waiting for a lock of malloc's that a starved
 * worker holds.
 */
static void *guard(void *context)
{
    struct gv_workers *workers = context;
    struct pool *pool = &workers->bulk;
    pthread_mutex_lock(&workers->lock);
    while (!workers->closing) {
        bool starved = look_for_starvation(pool);
        workers->guard_parked = pool->idle == pool->thread_count && !pool->waiting.count;
        if (starved)
            set_priorities(pool, workers->priority);
        if (workers->guard_parked && !starved)
            pthread_cond_wait(&workers->guard_wanted, &workers->lock);
        else
            wait_one_period(workers);
        if (starved)
            set_priorities(pool, gv_priority_for_bulk(workers->priority));
    }
    /* They must get a CPU once more, to exit. */
    set_priorities(pool, workers->priority);
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static void start_thread(struct pool *pool)
{
    struct worker *worker = &pool->threads[pool->thread_count];
    *worker = (struct worker){.pool = pool};
    if (gv_thread_start(&worker->thread, STACK_SIZE, work, worker) == 0) {
        pool->thread_count++;
        pool->idle++;
    }
}

static void submit(struct pool *pool, struct gv_job *job)
{
    struct gv_workers *workers = pool->workers;
    workers->unfinished++;
    pthread_mutex_lock(&workers->lock);
    if (pool->waiting.count >= pool->idle && pool->thread_count < MAX_THREADS)
        start_thread(pool);
    if (pool->thread_count)
        push(&pool->waiting, job);
    bool wake_guard = pool == &workers->bulk && workers->guard_parked;
    pthread_mutex_unlock(&workers->lock);
    if (wake_guard)
        pthread_cond_signal(&workers->guard_wanted);
    if (pool->thread_count)
        sem_post(&pool->wanted);
    else
        run(workers, job, NULL); /* late is better than never */
}

void gv_workers_submit(struct gv_workers *workers, struct gv_job *job)
{
    submit(&workers->urgent, job);
}

void gv_workers_submit_bulk(struct gv_workers *workers, struct gv_job *job)
{
    if (!workers->has_guard)
        workers->has_guard = gv_thread_start(&workers->guard, STACK_SIZE, guard, workers) == 0;
    submit(&workers->bulk, job);
}

static void on_finished(evutil_socket_t fd, short what, void *context)
{
    struct gv_workers *workers = context;
    eventfd_t ignored;
    eventfd_read(fd, &ignored);
    pthread_mutex_lock(&workers->lock);
    struct queue finished = workers->finished;
    workers->finished.count = 0;
    pthread_mutex_unlock(&workers->lock);
    for (struct gv_job *job; (job = pop(&finished));) {
        workers->unfinished--;
        job->done(job);
    }
}

static void init_locks(struct gv_workers *workers)
{
    pthread_mutexattr_t inheriting;
    pthread_mutexattr_init(&inheriting);
    pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
    /* A kernel without CONFIG_FUTEX_PI has only the plain kind. */
    if (pthread_mutex_init(&workers->lock, &inheriting) != 0)
        pthread_mutex_init(&workers->lock, NULL);
    pthread_mutexattr_destroy(&inheriting);

    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&workers->guard_wanted, &monotonic);
    pthread_condattr_destroy(&monotonic);
    sem_init(&workers->urgent.wanted, 0, 0);
    sem_init(&workers->bulk.wanted, 0, 0);
}

static void end_pool(struct pool *pool)
{
    for (size_t i = 0; i < pool->thread_count; i++)
        sem_post(&pool->wanted);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i].thread, NULL);
    sem_destroy(&pool->wanted);
}

struct gv_workers *gv_workers_new(struct event_base *base, struct gv_error *error)
{
    struct gv_workers *workers = calloc(1, sizeof(*workers));
    if (!workers) {
        gv_fail_memory(error);
        return NULL;
    }
    init_locks(workers);
    workers->urgent.workers = workers->bulk.workers = workers;
    workers->priority = gv_priority_get();
    workers->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (workers->finished_fd >= 0)
        workers->finished_event =
            event_new(base, workers->finished_fd, EV_READ | EV_PERSIST, on_finished, workers);
    if (workers->finished_event && event_add(workers->finished_event, NULL) == 0)
        return workers;
    gv_fail_errno(error, errno, "cannot set up the worker threads");
    gv_workers_free(workers);
    return NULL;
}

void gv_workers_free(struct gv_workers *workers)
{
    if (!workers)
        return;
    while (workers->unfinished) {
        poll(&(struct pollfd){.fd = workers->finished_fd, .events = POLLIN}, 1, -1);
        on_finished(workers->finished_fd, EV_READ, workers);
    }
    pthread_mutex_lock(&workers->lock);
    workers->closing = true;
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->guard_wanted);
    if (workers->has_guard)
        pthread_join(workers->guard, NULL);
    end_pool(&workers->urgent);
    end_pool(&workers->bulk);
    gv_event_free(workers->finished_event);
    gv_close(&workers->finished_fd);
    pthread_cond_destroy(&workers->guard_wanted);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}

void gv_event_free(struct event *event)
{
    if (event)
        event_free(event);
}
