#include "tests/support/random_capture.h"

#include "protocol/message.h"
#include "protocol/signals.h"
#include "tests/support/builder.h"
#include "tests/support/unit.h"

#define STEP (40 * GV_MICROSECOND)

enum {
    MOST_CPUS = 4,
    MOST_THREADS = 10,
    IN_SOFTIRQ = 0x10,
    IN_IRQ = 0x08,
};

enum state {
    ASLEEP,
    RUNNABLE,
    RUNNING,
    DEAD,
};

struct thread {
    int32_t tid;
    enum state state;
    uint64_t died;
    bool in_span;
};

struct cpu {
    struct thread *running; /* NULL while it is idle */
    uint64_t lost_from;     /* 0 unless its ring is full */
    uint64_t count;
};

struct board {
    uint64_t random;
    struct gv_builder made;
    uint16_t waking, migration, counters, marker;
    uint64_t now;
    uint32_t cpu_count;
    size_t thread_count;
    uint64_t read_odds; /* a CPU's counters are read in one step of so many */
    bool faulty;
    bool partial; /* some tasks have no record */
    struct cpu cpus[MOST_CPUS];
    struct thread threads[MOST_THREADS];
};

static uint64_t below(struct board *board, uint64_t bound)
{
    return gv_random(&board->random) % bound;
}

static bool once_in(struct board *board, uint64_t odds)
{
    return below(board, odds) == 0;
}

/* Whether an event of this CPU reaches the capture. */
static bool is_recorded(struct board *board, uint32_t cpu)
{
    return !board->cpus[cpu].lost_from && !(board->faulty && once_in(board, 400));
}

static int32_t tid_of(const struct thread *thread)
{
    return thread ? thread->tid : 0;
}

static int32_t pid_of(const struct thread *thread)
{
    return tid_of(thread) & ~1;
}

static uint16_t add_type(struct gv_builder *made, char *name, Gv__EventType__Kind kind,
                         uint32_t parts)
{
    Gv__EventType *type =
        GV_MESSAGE_ADD(made->attrs, events, &gv__event_type__descriptor, &made->arena);
    type->name = name;
    type->kind = kind;
    type->parts = parts;
    return (uint16_t)(made->attrs->n_events - 1);
}

static void record_task(struct board *board, Gv__TaskRecord__Kind kind, const struct thread *thread)
{
    char comm[] = {'t', (char)('0' + below(board, 5)), '\0'};
    gv_builder_task(&board->made, kind, board->now, pid_of(thread), thread->tid,
                    kind == GV__TASK_RECORD__KIND__EXIT ? NULL : comm);
}

static void open_board(struct board *board)
{
    struct gv_builder *made = &board->made;
    board->cpu_count = 1 + (uint32_t)below(board, MOST_CPUS);
    board->thread_count = 3 + (size_t)below(board, MOST_THREADS - 2);
    board->read_odds = 20 << below(board, 7);
    board->faulty = !once_in(board, 4);
    gv_builder_init(made, board->cpu_count, 8);
    if (!once_in(board, 5))
        board->waking = gv_builder_tracepoint(made, "sched:sched_waking", gv_made_waking_format);
    board->migration =
        gv_builder_tracepoint(made, "sched:sched_migrate_task", gv_made_migrate_format);
    board->counters = add_type(made, "counters", GV__EVENT_TYPE__KIND__COUNTERS, GV_PART_VALUES);
    board->marker =
        add_type(made, "marker", GV__EVENT_TYPE__KIND__MARKER, GV_PART_IDS | GV_PART_RAW);
    ((Gv__Counter *)GV_MESSAGE_ADD(made->attrs, counters, &gv__counter__descriptor, &made->arena))
        ->name = "page-faults";
    gv_builder_open(made);
    for (size_t i = 0; i < board->thread_count; i++) {
        board->threads[i].tid = GV_RANDOM_FIRST_TID + (int32_t)i;
        if (!(board->partial && once_in(board, 8)))
            record_task(board, GV__TASK_RECORD__KIND__FOUND, &board->threads[i]);
    }
}

/* The threads with higher ids run seldom, so that their sleeps and waits cross many epochs. */
static struct thread *pick_thread(struct board *board)
{
    size_t number = (size_t)below(board, board->thread_count);
    return &board->threads[number > 2 && !once_in(board, 1ULL << number) ? number % 3 : number];
}

static void put_raw(struct board *board, uint32_t cpu, uint16_t type, const void *raw, size_t size)
{
    if (is_recorded(board, cpu))
        gv_builder_sample(&board->made, &(struct gv_sample){.time = GV_MADE_START + board->now,
                                                            .cpu = cpu,
                                                            .event = type,
                                                            .raw = {raw, size}});
}

static void wake(struct board *board, uint32_t cpu)
{
    static const int32_t contexts[] = {0, 0, IN_SOFTIRQ, IN_IRQ};
    struct thread *thread = pick_thread(board);
    if (thread->state != ASLEEP && !(thread->state == RUNNING && once_in(board, 10)))
        return;
    int32_t raw[] = {302 | contexts[below(board, GV_LENGTH(contexts))] << 16,
                     tid_of(board->cpus[cpu].running), thread->tid};
    if (board->waking)
        put_raw(board, cpu, board->waking, raw, sizeof(raw));
    thread->state = thread->state == ASLEEP ? RUNNABLE : RUNNING;
    if (!once_in(board, 6))
        return;
    int32_t moved[11] = {301,
                         raw[1],
                         'm',
                         [6] = thread->tid,
                         120,
                         (int32_t)cpu,
                         (int32_t)below(board, board->cpu_count)};
    put_raw(board, cpu, board->migration, moved, sizeof(moved));
}

static void switch_on(struct board *board, uint32_t cpu)
{
    static const uint32_t reasons[] = {GV_MADE_SLEEPING, GV_MADE_SLEEPING, GV_MADE_UNINTERRUPTIBLE,
                                       GV_MADE_PREEMPTED};
    struct thread *prev = board->cpus[cpu].running, *next = pick_thread(board);
    next = next->state == RUNNABLE ? next : NULL;
    if (!prev && !next)
        return;
    uint32_t reason = !prev                 ? GV_MADE_RUNNING
                      : once_in(board, 150) ? GV_MADE_DEAD
                                            : reasons[below(board, GV_LENGTH(reasons))];
    if (reason == GV_MADE_DEAD)
        record_task(board, GV__TASK_RECORD__KIND__EXIT, prev);
    if (is_recorded(board, cpu))
        gv_builder_switch(&board->made, cpu, board->now, tid_of(prev), reason, tid_of(next));
    if (prev)
        *prev = (struct thread){prev->tid,
                                reason == GV_MADE_DEAD        ? DEAD
                                : reason == GV_MADE_PREEMPTED ? RUNNABLE
                                                              : ASLEEP,
                                board->now, prev->in_span};
    if (next)
        next->state = RUNNING;
    board->cpus[cpu].running = next;
}

static void fork_again(struct board *board)
{
    struct thread *thread = &board->threads[below(board, board->thread_count)];
    if (thread->state != DEAD || board->now < thread->died + 2 * GV_MILLISECOND)
        return;
    *thread = (struct thread){.tid = thread->tid, .state = RUNNABLE};
    if (!(board->partial && once_in(board, 10)))
        record_task(board, GV__TASK_RECORD__KIND__FORK, thread);
    if (once_in(board, 2))
        record_task(board, GV__TASK_RECORD__KIND__RENAME, thread);
}

static void read_counters(struct board *board, uint32_t cpu)
{
    board->cpus[cpu].count += below(board, 1000);
    uint64_t values[] = {board->cpus[cpu].count, board->now, board->now};
    struct gv_sample_extra extra = {.values = {values, GV_LENGTH(values)}};
    if (is_recorded(board, cpu))
        gv_builder_sample(&board->made, &(struct gv_sample){.time = GV_MADE_START + board->now,
                                                            .cpu = cpu,
                                                            .event = board->counters,
                                                            .extra = &extra});
}

static void mark(struct board *board, struct thread *thread)
{
    struct {
        struct gv_marker_record record;
        char text[8];
    } raw = {{thread->in_span ? GV_MARKER_END : GV_MARKER_BEGIN, thread->tid}, "frame"};
    thread->in_span = !thread->in_span;
    gv_builder_sample(&board->made, &(struct gv_sample){.time = GV_MADE_START + board->now,
                                                        .pid = pid_of(thread),
                                                        .tid = thread->tid,
                                                        .cpu = GV_NO_CPU,
                                                        .event = board->marker,
                                                        .raw = {(uint8_t *)&raw, sizeof(raw)}});
}

static void tick(struct board *board, uint32_t cpu)
{
    const struct thread *running = board->cpus[cpu].running;
    uint64_t late =
        board->faulty && once_in(board, 100) ? below(board, GV_MIN(board->now, 400 * STEP)) : 0;
    if (running && is_recorded(board, cpu))
        gv_builder_tick(&board->made, cpu, board->now - late, pid_of(running), running->tid);
}

/* A gap is told as it opens and again as it closes. */
static void overflow_or_recover(struct board *board, uint32_t cpu)
{
    uint64_t *from = &board->cpus[cpu].lost_from;
    if (*from ? !once_in(board, 40) : !(board->faulty && once_in(board, 1500)))
        return;
    gv_builder_gap(&board->made, (int32_t)cpu, GV__GAP__REASON__LOST, *from ?: board->now,
                   *from ? board->now : 0);
    *from = *from ? 0 : board->now;
}

static void step(struct board *board)
{
    board->now += once_in(board, 50) ? 0 : 1 + below(board, 2 * STEP);
    uint32_t cpu = (uint32_t)below(board, board->cpu_count);
    uint64_t choice = below(board, 20);
    overflow_or_recover(board, cpu);
    if (once_in(board, board->read_odds))
        read_counters(board, cpu);
    if (choice < 10)
        switch_on(board, cpu);
    else if (choice < 16)
        wake(board, cpu);
    else if (choice < 18)
        tick(board, cpu);
    else if (choice < 19)
        fork_again(board);
    else if (board->cpus[cpu].running)
        mark(board, board->cpus[cpu].running);
    if (once_in(board, 400))
        gv_builder_epoch(&board->made, board->now);
    else if (once_in(board, 60))
        gv_builder_round(&board->made, board->now);
}

void gv_random_capture(uint64_t seed, size_t steps, struct gv_buffer *out)
{
    struct board board = {.random = seed << 32, .partial = seed % 2};
    open_board(&board);
    struct gv_buffer *made = &board.made.out;
    for (size_t i = 0; i < steps; i++)
        step(&board);
    gv_builder_end(&board.made, board.now + 1);
    if (board.faulty && once_in(&board, 5))
        made->data[made->size / 2 + below(&board, made->size / 2)] ^= 1;
    if (board.faulty && once_in(&board, 5))
        made->size -= below(&board, made->size / 4);
    gv_buffer_append(out, made->data, made->size);
    gv_builder_clear(&board.made);
}
