#include "tools/ui/summary/pieces.h"

#include "common/thread.h"

enum {
    /* A batch for a thread must be worth waking it; any other should stay in the nearest cache. */
    THREADED_BATCH = 16384,
    OWN_BATCH = 512,
};

static void *work(void *context)
{
    struct gv_pieces *pieces = context;
    pthread_mutex_lock(&pieces->lock);
    while (!pieces->stopping) {
        if (!pieces->busy) {
            pthread_cond_wait(&pieces->changed, &pieces->lock);
            continue;
        }
        pthread_mutex_unlock(&pieces->lock);
        pieces->take(pieces->context, pieces->handed.items, pieces->handed.count);
        pthread_mutex_lock(&pieces->lock);
        pieces->busy = false;
        pthread_cond_signal(&pieces->changed);
    }
    pthread_mutex_unlock(&pieces->lock);
    return NULL;
}

static void wait_for_thread(struct gv_pieces *pieces)
{
    if (!pieces->started)
        return;
    pthread_mutex_lock(&pieces->lock);
    while (pieces->busy)
        pthread_cond_wait(&pieces->changed, &pieces->lock);
    pthread_mutex_unlock(&pieces->lock);
}

static void tell_thread(struct gv_pieces *pieces, bool *flag)
{
    pthread_mutex_lock(&pieces->lock);
    *flag = true;
    pthread_mutex_unlock(&pieces->lock);
    pthread_cond_signal(&pieces->changed);
}

void gv_pieces_clear(struct gv_pieces *pieces)
{
    if (pieces->started) {
        tell_thread(pieces, &pieces->stopping);
        pthread_join(pieces->thread, NULL);
    }
    GV_RELEASE(&pieces->filling);
    GV_RELEASE(&pieces->handed);
    *pieces = (struct gv_pieces){0};
}

void gv_pieces_settle(struct gv_pieces *pieces)
{
    wait_for_thread(pieces);
    if (pieces->filling.count)
        pieces->take(pieces->context, pieces->filling.items, pieces->filling.count);
    pieces->filling.count = 0;
}

/* A thread that cannot be started costs only time. */
static GV_APART void hand_on(struct gv_pieces *pieces)
{
    if (pieces->threaded && !pieces->started) {
        pthread_mutex_init(&pieces->lock, NULL);
        pthread_cond_init(&pieces->changed, NULL);
        pieces->threaded = pieces->started = gv_thread_start(&pieces->thread, 0, work, pieces) == 0;
    }
    if (!pieces->started) {
        gv_pieces_settle(pieces);
        return;
    }
    wait_for_thread(pieces);
    __typeof__(pieces->handed) spent = pieces->handed;
    pieces->handed = pieces->filling;
    pieces->filling = spent;
    pieces->filling.count = 0;
    tell_thread(pieces, &pieces->busy);
}

/* Returns where `count` more pieces go. */
static inline struct gv_piece *make_room(struct gv_pieces *pieces, size_t count)
{
    if (pieces->filling.count + count > (pieces->threaded ? THREADED_BATCH : OWN_BATCH))
        hand_on(pieces);
    GV_RESERVE(&pieces->filling, pieces->filling.count + count + 1);
    return pieces->filling.items + pieces->filling.count;
}

/* Which items are drawn cannot be predicted, so each is written, and then kept or not. */
static void on_slices(void *context, const struct gv_slice *slices, size_t count)
{
    static const struct gv_process no_process = {.index = GV_PIECE_NOBODY};
    static const struct gv_task no_task = {.index = GV_PIECE_NOBODY, .tid = -1};
    struct gv_pieces *pieces = context;
    struct gv_piece *next = make_room(pieces, count);
    for (const struct gv_slice *slice = slices; slice < slices + count; slice++) {
        const struct gv_task *task = slice->task ?: &no_task;
        const struct gv_process *const either[] = {task->process, &no_process};
        *next = (struct gv_piece){.from = slice->from,
                                  .to = slice->to,
                                  .task = task->index,
                                  .process = either[!task->process]->index,
                                  .cpu = slice->cpu,
                                  .doing = GV_DOING_RUNNING};
        next += task->tid != 0;
    }
    pieces->filling.count = (size_t)(next - pieces->filling.items);
}

static void on_intervals(void *context, const struct gv_interval *intervals, size_t count)
{
    /* A slice tells of running, so that stands for what is not drawn. */
    static const enum gv_doing doings[GV_THREAD_STATES] = {
        [GV_THREAD_RUNNABLE] = GV_DOING_RUNNABLE,
        [GV_THREAD_UNINTERRUPTIBLE] = GV_DOING_BLOCKED,
    };
    struct gv_pieces *pieces = context;
    struct gv_piece *next = make_room(pieces, count);
    for (const struct gv_interval *item = intervals; item < intervals + count; item++) {
        enum gv_doing doing = doings[item->state];
        *next = (struct gv_piece){.from = item->from,
                                  .to = item->to,
                                  .task = item->task->index,
                                  .process = GV_PIECE_NOBODY,
                                  .doing = doing};
        next += doing != GV_DOING_RUNNING;
    }
    pieces->filling.count = (size_t)(next - pieces->filling.items);
}

const struct gv_handlers gv_pieces_handlers = {.slices = on_slices, .intervals = on_intervals};
