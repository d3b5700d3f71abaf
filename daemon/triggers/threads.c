#include "daemon/triggers/threads.h"

#include <string.h>

#include "common/clock.h"
#include "common/period.h"
#include "common/vector.h"

/* Of its last 16 sleeps, interrupts must have ended this many for a thread to be paced by them. */
#define PACED 4
/* A wakeup that overtakes its thread's switch does so by less than this. */
#define OVERTAKING GV_MILLISECOND
/* A thread that has not been seen for this long after a gap may have ended in it. */
#define DORMANT (10 * GV_SECOND)

/* Returns 0 if the thread's last cycles show no steady period. */
static uint64_t period_of(const struct gv_watched *thread)
{
    uint64_t intervals[GV_INTERVALS_KEPT];
    size_t count = GV_MIN(thread->cycles, GV_LENGTH(intervals));
    for (size_t i = 0; i < count; i++)
        intervals[i] = thread->intervals[(thread->cycles - count + i) % GV_INTERVALS_KEPT];
    struct gv_period period =
        gv_period_find(intervals, count, __builtin_popcount(thread->wakers) >= PACED);
    return period.steady ? period.median : 0;
}

struct stretch {
    Gv__Firing__Kind kind;
    uint64_t from;
    uint64_t to;
    bool ongoing;
    bool asleep; /* so only a missed period shows that it is not over */
};

static void judge(struct gv_threads *threads, struct gv_watched *thread, struct stretch stretch)
{
    uint64_t length = stretch.from && stretch.to > stretch.from ? stretch.to - stretch.from : 0;
    for (uint64_t left = thread->triggers & ~thread->fired; left; left &= left - 1) {
        uint32_t index = (uint32_t)__builtin_ctzll(left);
        const struct gv_trigger *trigger = &threads->triggers->list.items[index];
        if (trigger->kind != stretch.kind || length <= trigger->limit)
            continue;
        uint64_t period = stretch.kind == GV__FIRING__KIND__CYCLE ? period_of(thread) : 0;
        if (stretch.asleep &&
            (!period || !gv_period_is_slept_through(length - trigger->limit, period)))
            continue;
        thread->fired |= (uint64_t)1 << index;
        Gv__Firing firing = GV__FIRING__INIT;
        firing.kind = stretch.kind;
        firing.index = index;
        firing.time = stretch.from + trigger->limit;
        firing.tid = thread->tid;
        firing.comm =
            (ProtobufCBinaryData){strnlen(thread->comm, GV_COMM_SIZE), (uint8_t *)thread->comm};
        firing.from = stretch.from;
        firing.to = stretch.to;
        firing.ongoing = stretch.ongoing;
        firing.limit_ns = trigger->limit;
        firing.period_ns = period;
        threads->fire(threads->context, &firing);
    }
}

static void judge_wait(struct gv_threads *threads, struct gv_watched *thread, uint64_t time,
                       bool ongoing)
{
    judge(threads, thread, (struct stretch){GV__FIRING__KIND__WAIT, thread->since, time, ongoing});
}

static void judge_cycle(struct gv_threads *threads, struct gv_watched *thread, uint64_t time,
                        bool ongoing)
{
    judge(threads, thread,
          (struct stretch){GV__FIRING__KIND__CYCLE, thread->cycle, time, ongoing,
                           ongoing && thread->standing == GV_WATCHED_ASLEEP});
}

static void rearm(const struct gv_threads *threads, struct gv_watched *thread,
                  Gv__Firing__Kind kind)
{
    for (uint64_t left = thread->fired; left; left &= left - 1)
        if (threads->triggers->list.items[__builtin_ctzll(left)].kind == kind)
            thread->fired &= ~(left & -left);
}

static void begin_wait(const struct gv_threads *threads, struct gv_watched *thread, uint64_t time)
{
    rearm(threads, thread, GV__FIRING__KIND__WAIT);
    thread->standing = GV_WATCHED_WAITING;
    thread->since = time;
}

static void begin_cycle(struct gv_threads *threads, struct gv_watched *thread, uint64_t time)
{
    judge_cycle(threads, thread, time, true);
    if (thread->cycle && time > thread->cycle)
        thread->intervals[thread->cycles++ % GV_INTERVALS_KEPT] = time - thread->cycle;
    rearm(threads, thread, GV__FIRING__KIND__CYCLE);
    thread->cycle = time;
    thread->resumed = 0;
}

/* A task that takes the pacer's place keeps its beat. */
static bool lies_within_cycle(const struct gv_watched *thread, const struct gv_move *move)
{
    if (move->by_interrupt || __builtin_popcount(thread->wakers) >= PACED)
        return !move->by_interrupt;
    uint64_t period = thread->paced > GV_PERIOD_LEAST_INTERVALS && move->waker != thread->pacer
                          ? period_of(thread)
                          : 0;
    return period && thread->cycle &&
           move->time - thread->cycle - period + period / 16 > period / 8;
}

static void take_wakeup(struct gv_threads *threads, struct gv_watched *thread,
                        const struct gv_move *move)
{
    /* It may be about to leave its CPU, or stay. What follows will show. */
    if (thread->standing == GV_WATCHED_RUNNING) {
        thread->woken_running = move->time;
        thread->woken_by_interrupt = move->by_interrupt;
        thread->woken_by = move->waker;
    }
    if (thread->standing == GV_WATCHED_RUNNING || thread->standing == GV_WATCHED_WAITING)
        return;
    if (thread->standing != GV_WATCHED_BLOCKED) {
        thread->wakers = (uint16_t)(thread->wakers << 1 | move->by_interrupt);
        if (lies_within_cycle(thread, move)) {
            thread->resumed = move->time;
            /* If strangers go on waking it, the pacer has gone. */
            thread->paced -= thread->paced > 0;
        } else {
            begin_cycle(threads, thread, move->time);
            thread->paced = !move->by_interrupt && move->waker == thread->pacer
                                ? GV_MIN(thread->paced + 1, GV_PERIOD_LEAST_INTERVALS + 2)
                                : 0;
            thread->pacer = move->waker;
        }
    }
    begin_wait(threads, thread, move->time);
}

static void take_switch_in(struct gv_threads *threads, struct gv_watched *thread, uint64_t time)
{
    bool slept = thread->standing == GV_WATCHED_ASLEEP || thread->standing == GV_WATCHED_BLOCKED;
    if (slept && thread->woken_running && thread->since - thread->woken_running < OVERTAKING)
        take_wakeup(threads, thread,
                    &(struct gv_move){thread->since, .by_interrupt = thread->woken_by_interrupt,
                                      .waker = thread->woken_by});
    if (thread->standing == GV_WATCHED_WAITING)
        judge_wait(threads, thread, time, false);
    else
        thread->cycle = 0; /* its wakeup or its last switch is missing */
    thread->standing = GV_WATCHED_RUNNING;
    thread->since = time;
    thread->woken_running = 0;
}

static void take_switch_out(struct gv_threads *threads, struct gv_watched *thread,
                            const struct gv_move *move)
{
    /* It cannot have left twice without being woken, so that wakeup is missing. */
    if (thread->standing == GV_WATCHED_ASLEEP)
        thread->cycle = 0;
    if (move->state == GV_STATE_RUNNABLE) {
        begin_wait(threads, thread, move->time);
        return;
    }
    if (move->state == GV_STATE_SLEEPING)
        judge_cycle(threads, thread, move->time, false);
    thread->standing = move->state == GV_STATE_SLEEPING ? GV_WATCHED_ASLEEP : GV_WATCHED_BLOCKED;
    thread->since = move->time;
}

/* The last wakeup by a task may have been the kill, so the thread is judged as it slept then. */
static void take_end(struct gv_threads *threads, struct gv_watched *thread, uint64_t time)
{
    judge(threads, thread,
          (struct stretch){
              .kind = GV__FIRING__KIND__CYCLE,
              .from = thread->cycle,
              .to = thread->resumed ?: time,
              .ongoing = true,
              .asleep = thread->resumed || thread->standing == GV_WATCHED_ASLEEP,
          });
    free(gv_map_remove(&threads->watched, (uint32_t)thread->tid));
}

static struct gv_watched *admit(struct gv_threads *threads, const struct gv_move *move)
{
    struct gv_watched *thread = malloc(sizeof(*thread));
    if (!thread || !gv_map_put(&threads->watched, (uint32_t)move->tid, thread)) {
        free(thread);
        threads->left_out = true;
        return NULL;
    }
    *thread = (struct gv_watched){.tid = move->tid, .since = move->time};
    return thread;
}

void gv_threads_clear(struct gv_threads *threads)
{
    size_t position = 0;
    for (struct gv_watched *thread; (thread = gv_map_next(&threads->watched, &position));)
        free(thread);
    gv_map_clear(&threads->watched);
}

static void forget(struct gv_threads *threads, const struct gv_move *move)
{
    threads->blind += move->kind == GV_MOVE_BLIND;
    threads->blind -= move->kind == GV_MOVE_SIGHT && threads->blind;
    size_t position = 0;
    for (struct gv_watched *thread; (thread = gv_map_next(&threads->watched, &position));) {
        thread->standing = GV_WATCHED_UNKNOWN;
        thread->cycle = thread->woken_running = 0;
    }
}

void gv_threads_take(struct gv_threads *threads, const struct gv_move *move)
{
    if (move->kind >= GV_MOVE_BLIND) {
        forget(threads, move);
        return;
    }
    struct gv_watched *thread = gv_map_get(&threads->watched, (uint32_t)move->tid);
    if (move->kind == GV_MOVE_GONE || (move->kind == GV_MOVE_OUT && move->state == GV_STATE_DEAD)) {
        if (thread)
            take_end(threads, thread, move->time);
        return;
    }
    if (threads->blind || (!thread && !(thread = admit(threads, move))))
        return;
    if (move->kind == GV_MOVE_BORN)
        *thread = (struct gv_watched){move->tid};
    thread->triggers = move->triggers;
    memcpy(thread->comm, move->comm, sizeof(thread->comm));
    if (move->kind == GV_MOVE_BORN)
        begin_wait(threads, thread, move->time);
    else if (move->kind == GV_MOVE_WOKEN)
        take_wakeup(threads, thread, move);
    else if (move->kind == GV_MOVE_IN)
        take_switch_in(threads, thread, move->time);
    else
        take_switch_out(threads, thread, move);
}

void gv_threads_review(struct gv_threads *threads, uint64_t time)
{
    GV_VECTOR(uint32_t) gone = {0};
    size_t position = 0;
    for (struct gv_watched *thread; (thread = gv_map_next(&threads->watched, &position));) {
        if (thread->standing == GV_WATCHED_WAITING)
            judge_wait(threads, thread, time, true);
        judge_cycle(threads, thread, time, true);
        if (thread->standing == GV_WATCHED_UNKNOWN &&
            thread->since + DORMANT + 3 * period_of(thread) < time)
            GV_PUSH(&gone, (uint32_t)thread->tid);
    }
    GV_EACH (tid, &gone)
        free(gv_map_remove(&threads->watched, *tid));
    GV_RELEASE(&gone);
}
