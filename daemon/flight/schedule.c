#include "daemon/flight/schedule.h"

#include "common/clock.h"
#include "common/log.h"
#include "daemon/capture/flight.h"
#include "daemon/system/board.h"
#include "daemon/triggers/judge.h"
#include "protocol/firing.h"

/* Each holds a few megabytes while it runs. */
#define MAX_TAKINGS 4

/* The saves of one cause. It exists while it has a save to make, or its next turn is to come. */
struct lane {
    struct gv_schedule *schedule;
    struct gv_firing_cause cause;
    uint64_t turn; /* the time from which it may save again */
    struct gv_taking *taking;
    bool waiting;
    struct gv_held_firing firing; /* the first that no snapshot holds yet */
    Gv__Clocks noticed;           /* when that came */
};

struct gv_schedule {
    struct gv_schedule_setup setup;
    struct event *timer;
    GV_VECTOR(struct lane *) lanes;
    size_t takings;
};

void gv_unsaved_add(struct gv_unsaved *unsaved, const struct gv_error *error)
{
    unsaved->count++;
    unsaved->last = *error;
}

/* A trigger can fire all day, so only the first loss is logged. The list of snapshots has the last.
 */
static void lose(const struct gv_schedule *schedule, const Gv__Firing *firing,
                 struct gv_error *error)
{
    gv_context(error, "no snapshot was saved when %.200s", gv_firing_describe(firing).text);
    if (!schedule->setup.unsaved->count)
        gv_log_problem(GV_LOG_WARNING, error->cause, error->cure);
    gv_unsaved_add(schedule->setup.unsaved, error);
}

static void on_saved(void *context, struct gv_taken *taken, const struct gv_error *error)
{
    struct lane *lane = context;
    lane->taking = NULL;
    lane->schedule->takings--;
    if (error)
        gv_unsaved_add(lane->schedule->setup.unsaved, error);
    event_active(lane->schedule->timer, EV_TIMEOUT, 0);
}

static void begin_save(struct lane *lane)
{
    struct gv_schedule *schedule = lane->schedule;
    const struct gv_taking_setup setup = {
        .base = schedule->setup.base,
        .workers = schedule->setup.workers,
        .capture = schedule->setup.capture,
        .cause = gv_held_firing(&lane->firing),
        .clocks = lane->noticed,
        .before = gv_capture_options(schedule->setup.capture)->before,
        .shelf = schedule->setup.shelf,
        .done = on_saved,
        .context = lane,
    };
    struct gv_error error;
    lane->waiting = false;
    lane->turn = GV_MAX(lane->turn, gv_now()) + setup.shelf->interval;
    lane->taking = gv_taking_new(&setup, &error);
    if (lane->taking)
        schedule->takings++;
    else
        lose(schedule, setup.cause, &error);
}

/* Whether waiting longer would cost the snapshot much of what came before its firing. */
static bool is_urgent(const struct lane *lane)
{
    const struct gv_capture *capture = lane->schedule->setup.capture;
    const struct gv_options *options = gv_capture_options(capture);
    uint64_t capacity = GV_MIN(options->buffer, lane->schedule->setup.shelf->space);
    uint64_t from = lane->firing.message.from;
    uint64_t start = options->before ? from - GV_MIN(from, options->before) : 0;
    return gv_capture_size_since(capture, lane->noticed.monotonic) >= capacity / 2 &&
           gv_capture_size_since(capture, start) >= capacity / 4 * 3;
}

/* Saves a waiting firing if it is due. Returns the time at which it will be, or UINT64_MAX. */
static uint64_t review_lane(struct lane *lane, uint64_t now)
{
    struct gv_schedule *schedule = lane->schedule;
    const struct gv_capture *capture = schedule->setup.capture;
    uint64_t due = GV_MAX(lane->firing.message.to + gv_capture_options(capture)->after, lane->turn);
    bool has_borrowed = lane->turn > now + schedule->setup.shelf->interval;
    if (has_borrowed && !gv_capture_holds(capture, lane->noticed.monotonic)) {
        struct gv_error error;
        gv_fail(&error, "the history was overwritten before its turn came");
        gv_cure(&error, "lower gaviald's --snapshot-interval, or raise its --buffer");
        lose(schedule, gv_held_firing(&lane->firing), &error);
        lane->waiting = false;
    } else if (now < due && (has_borrowed || !is_urgent(lane))) {
        return due;
    } else if (!lane->taking && schedule->takings < MAX_TAKINGS) {
        begin_save(lane);
    }
    return UINT64_MAX;
}

/* The lane whose turn came first is served first. */
static int by_turn(const void *left, const void *right)
{
    const struct lane *a = *(struct lane *const *)left, *b = *(struct lane *const *)right;
    return GV_COMPARE(a->turn, b->turn)
               ?: GV_COMPARE(a->firing.message.time, b->firing.message.time);
}

void gv_schedule_review(struct gv_schedule *schedule)
{
    uint64_t now = gv_now(), next = UINT64_MAX;
    size_t kept = 0;
    GV_SORT(&schedule->lanes, by_turn);
    GV_EACH (item, &schedule->lanes) {
        struct lane *lane = *item;
        uint64_t due = lane->waiting ? review_lane(lane, now) : UINT64_MAX;
        next = GV_MIN(next, due);
        if (lane->waiting || lane->taking || lane->turn > now)
            schedule->lanes.items[kept++] = lane;
        else
            free(lane);
    }
    schedule->lanes.count = kept;
    if (next == UINT64_MAX)
        return;
    struct timeval delay = gv_timeval(next - now + GV_MICROSECOND);
    event_base_update_cache_time(schedule->setup.base);
    event_add(schedule->timer, &delay);
}

static struct lane *find_lane(struct gv_schedule *schedule, struct gv_firing_cause cause,
                              struct gv_error *error)
{
    size_t of_users = 0;
    GV_EACH (lane, &schedule->lanes) {
        if ((*lane)->cause.hash == cause.hash)
            return *lane;
        of_users += (*lane)->cause.origin == GV_ORIGIN_USER;
    }
    if (cause.origin == GV_ORIGIN_USER && of_users >= GV_MAX_USER_CAUSES) {
        gv_fail(error, "the markers of too many users fired at once");
        return NULL;
    }
    struct lane *lane = malloc(sizeof(*lane));
    if (!lane || !GV_PUSH(&schedule->lanes, lane)) {
        free(lane);
        gv_fail_memory(error);
        return NULL;
    }
    *lane = (struct lane){.schedule = schedule, .cause = cause};
    return lane;
}

void gv_schedule_add(struct gv_schedule *schedule, const Gv__Firing *firing)
{
    struct gv_error error;
    struct lane *lane = find_lane(schedule, gv_firing_cause_of(firing), &error);
    if (!lane) {
        lose(schedule, firing, &error);
        return;
    }
    if (lane->waiting || (lane->taking && !gv_taking_is_cut(lane->taking)))
        return;
    lane->waiting = true;
    lane->noticed = gv_board_clocks();
    gv_firing_hold(&lane->firing, firing);
    event_active(schedule->timer, EV_TIMEOUT, 0);
}

uint32_t gv_schedule_pending(const struct gv_schedule *schedule)
{
    size_t count = schedule->takings;
    GV_EACH (lane, &schedule->lanes)
        count += (*lane)->waiting;
    return (uint32_t)count;
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    gv_schedule_review(context);
}

struct gv_schedule *gv_schedule_new(const struct gv_schedule_setup *setup, struct gv_error *error)
{
    struct gv_schedule *schedule = calloc(1, sizeof(*schedule));
    if (!schedule || !(schedule->timer = evtimer_new(setup->base, on_timer, schedule))) {
        free(schedule);
        gv_fail_memory(error);
        return NULL;
    }
    schedule->setup = *setup;
    return schedule;
}

void gv_schedule_finish(struct gv_schedule *schedule)
{
    if (!schedule)
        return;
    GV_EACH (item, &schedule->lanes) {
        struct lane *lane = *item;
        gv_taking_abandon(GV_TAKE(lane->taking));
        if (lane->waiting)
            begin_save(lane);
        gv_taking_abandon(lane->taking);
        free(lane);
    }
    GV_RELEASE(&schedule->lanes);
    gv_event_free(schedule->timer);
    free(schedule);
}
