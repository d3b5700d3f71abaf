#include "tools/ui/analyst.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/memory.h"
#include "tools/ui/inquiry.h"

/* A request is told of its progress after this long, since a browser has only a few connections. */
#define LONGEST_WAIT (100 * GV_MILLISECOND)
/* After it was last asked for, a job is worked on for this long, and kept for this long. */
#define WORKED_ON_FOR (500 * GV_MILLISECOND)
#define KEPT_FOR (5 * GV_SECOND)
/* Between looks at whether the analyst was abandoned. */
#define READING_TURN (50 * GV_MILLISECOND)

struct job {
    json_t *wanted;
    uint64_t asked; /* when, by gv_now */
    GV_VECTOR(struct evhttp_request *) waiting;

    bool running;
    bool finished;
    bool failed;
    struct gv_turn turn; /* its last */
    struct gv_error error;
};

struct gv_analyst {
    struct gv_errand errand;
    struct gv_session *twin; /* only the thread uses it */

    /* Only the loop uses these, but that the thread writes to the eventfd. */
    int news_fd;
    struct event *news;
    struct event *timer;
    uint64_t last_round;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* Under the lock. */
    GV_VECTOR(uint64_t) rounds; /* of the session, as gv_session_round gave them */
    size_t rounds_taken;
    GV_VECTOR(struct job *) jobs; /* oldest first */
};

static void job_free(struct job *job)
{
    json_decref(job->wanted);
    gv_buffer_clear(&job->turn.answer);
    GV_RELEASE(&job->waiting);
    free(job);
}

/* The newest is what the user is looking at. */
static struct job *next_job(const struct gv_analyst *analyst)
{
    for (size_t i = analyst->rounds.count ? analyst->jobs.count : 0; i--;) {
        struct job *job = analyst->jobs.items[i];
        if (!job->finished && gv_now() - job->asked < WORKED_ON_FOR)
            return job;
    }
    return NULL;
}

/* These two are called with the lock held, and work without it. */
static void catch_up(struct gv_analyst *analyst)
{
    for (size_t end = analyst->rounds.count; analyst->rounds_taken < end;) {
        uint64_t round = analyst->rounds.items[analyst->rounds_taken++];
        pthread_mutex_unlock(&analyst->lock);
        while (!analyst->errand.abandoned &&
               gv_session_repeat(analyst->twin, round, gv_now() + READING_TURN))
            continue;
        pthread_mutex_lock(&analyst->lock);
    }
}

/* SQL cannot be left and taken up again, so it is ended once the page wants something else. */
static bool is_overtaken(void *context)
{
    struct gv_analyst *analyst = context;
    pthread_mutex_lock(&analyst->lock);
    const struct job *next = next_job(analyst);
    bool overtaken = analyst->errand.abandoned || !next || !next->running;
    pthread_mutex_unlock(&analyst->lock);
    return overtaken;
}

static void take_turn(struct gv_analyst *analyst, struct job *job)
{
    GV_AUTO(json_decref) json_t *wanted = json_deep_copy(job->wanted);
    pthread_mutex_unlock(&analyst->lock);
    struct gv_error error = analyst->twin->error;
    struct gv_turn turn = {.interrupter = {is_overtaken, analyst}};
    int result = analyst->twin->failed ? -1 : gv_inquire(analyst->twin, wanted, &turn, &error);
    pthread_mutex_lock(&analyst->lock);
    job->turn = turn;
    if (result > 0)
        return;
    job->finished = true;
    job->failed = result < 0;
    job->error = error;
    eventfd_write(analyst->news_fd, 1);
}

static void run(struct gv_errand *errand)
{
    struct gv_analyst *analyst = GV_CONTAINER(errand, struct gv_analyst, errand);
    pthread_mutex_lock(&analyst->lock);
    while (!errand->abandoned) {
        struct job *job = next_job(analyst);
        if (!job) {
            pthread_cond_wait(&analyst->changed, &analyst->lock);
            continue;
        }
        job->running = true;
        catch_up(analyst);
        if (!errand->abandoned)
            take_turn(analyst, job);
        job->running = false;
    }
    pthread_mutex_unlock(&analyst->lock);
    gv_session_free(GV_TAKE(analyst->twin));
}

static void done(struct gv_errand *errand)
{
    struct gv_analyst *analyst = GV_CONTAINER(errand, struct gv_analyst, errand);
    gv_session_free(analyst->twin);
    GV_EACH (job, &analyst->jobs)
        job_free(*job);
    GV_RELEASE(&analyst->jobs);
    GV_RELEASE(&analyst->rounds);
    gv_close(&analyst->news_fd);
    free(analyst);
}

static void reply(const struct job *job, struct evhttp_request *request)
{
    struct evbuffer *out = evhttp_request_get_output_buffer(request);
    if (job->failed) {
        gv_reply_json(request, NULL, &job->error);
        return;
    }
    if (!job->finished)
        evbuffer_add_printf(out, "{\"progress\":%.4f}", job->turn.progress);
    else if (job->turn.answer.size)
        evbuffer_add(out, job->turn.answer.data, job->turn.answer.size);
    gv_reply(request, job->finished ? HTTP_OK : GV_HTTP_ACCEPTED, "application/json");
}

/* Answers the requests whose jobs have finished, or `all`. Called with the lock held. */
static void answer_waiting(struct gv_analyst *analyst, bool all)
{
    size_t kept = 0;
    GV_EACH (place, &analyst->jobs) {
        struct job *job = *place;
        bool delivered = job->finished && job->waiting.count;
        while ((all || job->finished) && job->waiting.count)
            reply(job, job->waiting.items[--job->waiting.count]);
        if (delivered || (!job->running && !job->waiting.count && gv_now() - job->asked > KEPT_FOR))
            job_free(job);
        else
            analyst->jobs.items[kept++] = job;
    }
    analyst->jobs.count = kept;
}

static void on_news_or_time(evutil_socket_t fd, short what, void *context)
{
    struct gv_analyst *analyst = context;
    eventfd_read(analyst->news_fd, &(eventfd_t){0});
    pthread_mutex_lock(&analyst->lock);
    answer_waiting(analyst, what & EV_TIMEOUT);
    pthread_mutex_unlock(&analyst->lock);
}

struct gv_analyst *gv_analyst_new(const struct gv_session *session, struct event_base *base,
                                  struct gv_error *error)
{
    struct gv_analyst *analyst = GV_NEW(struct gv_analyst);
    *analyst = (struct gv_analyst){.errand = {.run = run, .done = done},
                                   .twin = gv_session_twin(session, error),
                                   .news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .changed = PTHREAD_COND_INITIALIZER};
    if (analyst->news_fd < 0)
        gv_fail_errno(error, errno, "cannot start a thread");
    if (!analyst->twin || analyst->news_fd < 0 ||
        gv_errand_start(session->errands, &analyst->errand, error) < 0) {
        done(&analyst->errand);
        return NULL;
    }
    analyst->news = gv_must_exist(
        event_new(base, analyst->news_fd, EV_READ | EV_PERSIST, on_news_or_time, analyst));
    analyst->timer = gv_must_exist(evtimer_new(base, on_news_or_time, analyst));
    event_add(analyst->news, NULL);
    return analyst;
}

void gv_analyst_abandon(struct gv_analyst *analyst)
{
    if (!analyst)
        return;
    event_free(analyst->news);
    event_free(analyst->timer);
    pthread_mutex_lock(&analyst->lock);
    answer_waiting(analyst, true);
    gv_errand_abandon(&analyst->errand);
    pthread_cond_signal(&analyst->changed);
    pthread_mutex_unlock(&analyst->lock);
}

void gv_analyst_follow(struct gv_analyst *analyst, const struct gv_session *session)
{
    uint64_t round = gv_session_round(session);
    if (round <= analyst->last_round)
        return;
    analyst->last_round = round;
    pthread_mutex_lock(&analyst->lock);
    GV_PUSH(&analyst->rounds, round);
    pthread_cond_signal(&analyst->changed);
    pthread_mutex_unlock(&analyst->lock);
}

static struct job *find_job(struct gv_analyst *analyst, const json_t *wanted)
{
    GV_EACH (job, &analyst->jobs)
        if (json_equal((*job)->wanted, wanted))
            return *job;
    GV_PUSH(&analyst->jobs, GV_NEW(struct job));
    GV_LAST(&analyst->jobs)->wanted = json_deep_copy(wanted);
    return GV_LAST(&analyst->jobs);
}

void gv_analyst_ask(struct gv_analyst *analyst, const json_t *wanted,
                    struct evhttp_request *request)
{
    pthread_mutex_lock(&analyst->lock);
    answer_waiting(analyst, false); /* which drops a result that is too old */
    struct job *job = find_job(analyst, wanted);
    job->asked = gv_now();
    GV_PUSH(&job->waiting, request);
    answer_waiting(analyst, false);
    pthread_cond_signal(&analyst->changed);
    pthread_mutex_unlock(&analyst->lock);
    struct timeval wait = gv_timeval(LONGEST_WAIT);
    if (!evtimer_pending(analyst->timer, NULL))
        evtimer_add(analyst->timer, &wait);
}
