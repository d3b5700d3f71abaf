#include "daemon/system/workers.h"

#include "common/thread.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

enum {
    MAX_THREADS = 64,
    STACK_SIZE = 512 * 1024,
};

struct queue {
    struct gv_job *first;
    struct gv_job **end;
    size_t count;
};

struct gv_workers {
    int finished_fd;
    struct event *finished_event;
    size_t unfinished;
    pthread_t threads[MAX_THREADS];
    size_t thread_count;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t wanted;
    struct queue waiting;
    struct queue finished;
    size_t idle;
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
static void run(struct gv_workers *workers, struct gv_job *job, bool on_worker)
{
    job->run(job);
    pthread_mutex_lock(&workers->lock);
    push(&workers->finished, job);
    workers->idle += on_worker;
    pthread_mutex_unlock(&workers->lock);
    eventfd_write(workers->finished_fd, 1);
}

static void *work(void *context)
{
    struct gv_workers *workers = context;
    pthread_mutex_lock(&workers->lock);
    while (!workers->closing) {
        struct gv_job *job = pop(&workers->waiting);
        if (job) {
            workers->idle--;
            pthread_mutex_unlock(&workers->lock);
            run(workers, job, true);
            pthread_mutex_lock(&workers->lock);
        } else {
            pthread_cond_wait(&workers->wanted, &workers->lock);
        }
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static void start_thread(struct gv_workers *workers)
{
    if (gv_thread_start(&workers->threads[workers->thread_count], STACK_SIZE, work, workers) == 0) {
        workers->thread_count++;
        workers->idle++;
    }
}

void gv_workers_submit(struct gv_workers *workers, struct gv_job *job)
{
    workers->unfinished++;
    pthread_mutex_lock(&workers->lock);
    if (workers->waiting.count >= workers->idle && workers->thread_count < MAX_THREADS)
        start_thread(workers);
    if (workers->thread_count)
        push(&workers->waiting, job);
    pthread_mutex_unlock(&workers->lock);
    if (workers->thread_count)
        pthread_cond_signal(&workers->wanted);
    else
        run(workers, job, false); /* late is better than never */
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

struct gv_workers *gv_workers_new(struct event_base *base, struct gv_error *error)
{
    struct gv_workers *workers = calloc(1, sizeof(*workers));
    if (!workers) {
        gv_fail_memory(error);
        return NULL;
    }
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->wanted, NULL);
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
    pthread_cond_broadcast(&workers->wanted);
    for (size_t i = 0; i < workers->thread_count; i++)
        pthread_join(workers->threads[i], NULL);
    gv_event_free(workers->finished_event);
    gv_close(&workers->finished_fd);
    pthread_cond_destroy(&workers->wanted);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}

void gv_event_free(struct event *event)
{
    if (event)
        event_free(event);
}
