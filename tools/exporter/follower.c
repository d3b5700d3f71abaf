#include "tools/exporter/follower.h"

#include <poll.h>
#include <xxhash.h>

#include "common/clock.h"
#include "common/log.h"
#include "protocol/message.h"
#include "tools/client/snapshots.h"
#include "tools/exporter/meter.h"

/* Beyond three rounds, how long a board may be silent until its link counts as down; and, beyond
 * its grace too, until its capture is given up. */
#define SILENCE (5 * GV_SECOND)
#define LONG_SILENCE (30 * GV_SECOND)

enum {
    TICK_MS = 250,
    FIRST_PAUSE_MS = 500,
    LONGEST_PAUSE_MS = 16000,
    ASKING_PATIENCE_MS = 2000,
};

static uint64_t hash(const char *text)
{
    return XXH3_64bits(text, strlen(text));
}

static void warn(const struct gv_follower *follower, const char *cause, const char *cure)
{
    char text[1024];
    snprintf(text, sizeof(text), "%s: %s", follower->board->name, cause);
    gv_log_problem(GV_LOG_WARNING, text, cure);
}

/* A board that is off for a month is one line. */
static void warn_once(const struct gv_follower *follower, const struct gv_error *error,
                      uint64_t *told)
{
    if (*told != hash(error->cause))
        warn(follower, error->cause, error->cure);
    *told = hash(error->cause);
}

static void greet(struct gv_follower *follower, const struct gv_model *model)
{
    const Gv__Summary *summary = model->summary;
    struct gv_series_table *table = &follower->table;
    gv_series_turn(table);
    *GV_SERIES(table, GV_METRIC_BOARD, "hostname", summary->hostname, "kernel", summary->kernel,
               "machine", summary->machine, "daemon_version", summary->daemon_version) = 1;
    *GV_SERIES(table, GV_METRIC_CAPTURES, NULL) += 1;
    GV_SERIES(table, GV_METRIC_RESUMES, NULL);
    *GV_SERIES(table, GV_METRIC_REBOOTS, NULL) +=
        follower->last_heard && follower->boot != hash(summary->boot_id);
    follower->boot = hash(summary->boot_id);
    follower->told = 0;
    gv_log(GV_LOG_INFO, "%s: following capture %u of %s", follower->board->name,
           summary->capture_id, follower->board->target);
    for (size_t i = 0; i < model->attrs->n_notes; i++)
        warn(follower, model->attrs->notes[i]->cause, model->attrs->notes[i]->cure);
}

/* A link that carries a capture takes no such request, so this has one of its own. */
static void ask_about_recorder(struct gv_follower *follower, struct gv_meter *meter)
{
    const struct gv_board *board = follower->board;
    struct gv_error error;
    struct gv_launch launch = {.key_file = board->key_file, .patience_ms = ASKING_PATIENCE_MS};
    Gv__SnapshotRequest list = GV__SNAPSHOT_REQUEST__INIT;
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    GV_AUTO(gv_link_free) struct gv_link *link = gv_link_new(board->target, launch, -1, &error);
    const Gv__SnapshotReply *reply = link ? gv_snapshot_ask(link, &list, &arena, &error) : NULL;
    if (reply) {
        follower->told_of_recorder = 0;
        gv_totals_take_recorder(&meter->totals, reply->recorder);
        return;
    }
    gv_context(&error, "the flight recorder's triggers are not counted");
    warn_once(follower, &error, &follower->told_of_recorder);
}

static int fail_ended(const struct gv_source *source, struct gv_error *error)
{
    const Gv__End *end = source->model.end;
    if (end && end->problem)
        return gv_fail_problem(error, end->problem);
    if (end)
        return gv_fail(error, "the board ended the capture (%s)",
                       gv_enum_name(&gv__end__reason__descriptor, (int)end->reason).text);
    *error = source->link->trouble;
    return -1;
}

static int measure(struct gv_follower *follower, struct gv_meter *meter, struct gv_error *error)
{
    const struct gv_board *board = follower->board;
    struct gv_source *source = meter->source;
    uint64_t patience = SILENCE + 3 * board->capture.live_rate;
    uint64_t question_due = board->ask_every ? 0 : UINT64_MAX;
    while (!follower->errand.abandoned) {
        uint64_t size = source->model.size;
        int result = gv_meter_update(meter, TICK_MS, error);
        if (result <= 0)
            return result < 0 ? -1 : fail_ended(source, error);
        uint64_t now = gv_now();
        if (source->model.size == size) {
            if (now > follower->last_heard + patience + board->capture.grace + LONG_SILENCE)
                return gv_fail(error, "the board has stopped sending");
            continue;
        }
        follower->last_heard = now;
        gv_series_publish(&follower->table, now + patience);
        if (now < question_due)
            continue;
        ask_about_recorder(follower, meter);
        question_due = gv_now() + board->ask_every;
    }
    return 0;
}

static void on_news(const struct gv_link *link, void *context)
{
    struct gv_follower *follower = context;
    if (link->lost) {
        gv_series_publish(&follower->table, 0);
        warn(follower, link->trouble.cause, link->trouble.cure);
    } else {
        *GV_SERIES(&follower->table, GV_METRIC_RESUMES, NULL) += 1;
        gv_log(GV_LOG_INFO, "%s: the link is back", follower->board->name);
    }
}

static int follow(struct gv_follower *follower, struct gv_error *error)
{
    const struct gv_board *board = follower->board;
    struct gv_source *source =
        gv_board_capture(board, &board->capture, follower->errand.wake_fd, error);
    if (!source)
        return -1;
    source->link->on_news = on_news;
    source->link->context = follower;
    greet(follower, &source->model);
    uint64_t now = gv_now(), outage = follower->last_heard ? now - follower->last_heard : 0;
    follower->last_heard = now;
    GV_SCOPED(gv_meter_clear) struct gv_meter meter;
    gv_meter_init(&meter, board, source, &follower->table, outage);
    int result = measure(follower, &meter, error);
    gv_series_publish(&follower->table, 0);
    return result;
}

static void run(struct gv_errand *errand)
{
    struct gv_follower *follower = GV_CONTAINER(errand, struct gv_follower, errand);
    for (int pause_ms = FIRST_PAUSE_MS;; pause_ms = GV_MIN(2 * pause_ms, LONGEST_PAUSE_MS)) {
        struct gv_error error;
        uint64_t began = gv_now();
        if (follow(follower, &error) == 0 || errand->abandoned)
            return;
        warn_once(follower, &error, &follower->told);
        if (follower->last_heard > began + LONGEST_PAUSE_MS * GV_MILLISECOND)
            pause_ms = FIRST_PAUSE_MS;
        poll(&(struct pollfd){errand->wake_fd, POLLIN}, 1, pause_ms);
        if (errand->abandoned)
            return;
    }
}

static void done(struct gv_errand *errand)
{
}

int gv_follower_start(struct gv_follower *follower, const struct gv_board *board,
                      struct gv_errands *errands, struct gv_error *error)
{
    *follower = (struct gv_follower){{run, done}, board, {board->name, PTHREAD_MUTEX_INITIALIZER}};
    return gv_errand_start(errands, &follower->errand, error);
}

void gv_follower_clear(struct gv_follower *follower)
{
    gv_series_table_clear(&follower->table);
}
