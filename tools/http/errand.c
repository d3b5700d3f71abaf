#include "tools/http/errand.h"

#include <sys/eventfd.h>

static void *run(void *context)
{
    struct gv_errand *errand = context;
    errand->run(errand);
    errand->finished = true;
    eventfd_write(errand->news_fd, 1);
    return NULL;
}

int gv_errand_start(struct gv_errands *errands, struct gv_errand *errand, struct gv_error *error)
{
    errand->news_fd = errands->news_fd;
    errand->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int failure = errand->wake_fd < 0 ? errno : pthread_create(&errand->thread, NULL, run, errand);
    if (failure) {
        gv_close(&errand->wake_fd);
        return gv_fail_errno(error, failure, "cannot start a thread");
    }
    GV_PUSH(&errands->running, errand);
    return 0;
}

void gv_errand_stop(struct gv_errand *errand)
{
    eventfd_write(errand->wake_fd, 1);
}

void gv_errand_abandon(struct gv_errand *errand)
{
    if (!atomic_exchange(&errand->abandoned, true))
        gv_errand_stop(errand);
}

static void conclude(struct gv_errands *errands, size_t place)
{
    struct gv_errand *errand = errands->running.items[place];
    errands->running.items[place] = errands->running.items[--errands->running.count];
    pthread_join(errand->thread, NULL);
    gv_close(&errand->wake_fd);
    errand->done(errand);
}

void gv_errands_reap(struct gv_errands *errands)
{
    for (size_t i = errands->running.count; i--;)
        if (errands->running.items[i]->finished)
            conclude(errands, i);
}

void gv_errands_clear(struct gv_errands *errands)
{
    GV_EACH (errand, &errands->running)
        gv_errand_abandon(*errand);
    while (errands->running.count)
        conclude(errands, 0);
    GV_RELEASE(&errands->running);
}
