#include "tools/analysis/report.h"

#include "common/memory.h"
#include "common/search.h"

/* What the handlers need of a report, in a copy that can stay in registers. */
struct rows {
    struct gv_thread_row *threads; /* by a task's index */
    struct gv_cpu_row *cpus;       /* by number */
    uint64_t from;
    uint64_t to;
    const struct gv_cpuset *cpuset; /* NULL for all */
};

static inline struct rows rows_of(struct gv_report *report)
{
    const struct gv_model *model = report->query->model;
    const struct gv_selection *selection = report->selection;
    GV_EXTEND(&report->threads, model->tasks.all.count);
    GV_EXTEND(&report->cpus, model->cpus.count);
    return (struct rows){report->threads.items, report->cpus.items, selection->from, selection->to,
                         selection->cpus.words.count ? &selection->cpus : NULL};
}

static inline bool has_cpu(const struct rows *rows, uint32_t cpu)
{
    return GV_LIKELY(!rows->cpuset) || gv_cpuset_has(rows->cpuset, cpu);
}

/* Returns the place of a CPU that the thread has not run on before. */
static GV_APART uint32_t add_cpu(struct gv_report *report, struct gv_thread_row *thread,
                                 uint32_t cpu)
{
    struct gv_thread_cpu *old = thread->cpus.items;
    uint32_t at = (uint32_t)GV_COUNT_UP_TO(&thread->cpus, cpu, cpu), count = thread->cpus.count++;
    if (count != 1 && !(count & (count - 1)))
        thread->cpus.items = gv_arena_alloc(&report->arena, GV_MAX(2 * count, 2) * sizeof(*old));
    for (uint32_t i = count; i--;)
        thread->cpus.items[i + (i >= at)] = old[i];
    thread->cpus.items[at] = (struct gv_thread_cpu){cpu};
    return at;
}

static inline void add_run(struct gv_report *report, struct gv_thread_row *thread, uint32_t cpu,
                           uint64_t length)
{
    if (GV_UNLIKELY(!thread->cpus.count || thread->cpus.items[thread->cpus.last].cpu != cpu)) {
        uint32_t after = (uint32_t)GV_COUNT_UP_TO(&thread->cpus, cpu, cpu);
        bool known = after && thread->cpus.items[after - 1].cpu == cpu;
        thread->cpus.last = known ? after - 1 : add_cpu(report, thread, cpu);
    }
    thread->cpus.items[thread->cpus.last].run_ns += length;
    thread->usage.run_ns += length;
}

static GV_ALWAYS_INLINE void add_slices(struct gv_report *report, struct rows rows,
                                        const struct gv_slice *slices, size_t count)
{
    for (const struct gv_slice *slice = slices; slice < slices + count; slice++) {
        uint64_t from = GV_MAX(slice->from, rows.from), to = GV_MIN(slice->to, rows.to);
        if (from >= to || !has_cpu(&rows, slice->cpu))
            continue;
        struct gv_cpu_row *cpu = &rows.cpus[slice->cpu];
        if (GV_UNLIKELY(!slice->task)) {
            cpu->unknown_ns += to - from;
            report->broken_chains += slice->broken;
        } else if (gv_task_is_idle(slice->task)) {
            cpu->idle_ns += to - from;
        } else {
            cpu->busy.run_ns += to - from;
            add_run(report, &rows.threads[slice->task->index], slice->cpu, to - from);
        }
    }
}

static GV_ALWAYS_INLINE void add_intervals(struct gv_report *report, struct rows rows,
                                           const struct gv_interval *intervals, size_t count)
{
    for (const struct gv_interval *interval = intervals; interval < intervals + count; interval++) {
        uint64_t from = GV_MAX(interval->from, rows.from), to = GV_MIN(interval->to, rows.to);
        if (from >= to)
            continue;
        struct gv_thread_row *thread = &rows.threads[interval->task->index];
        thread->state_ns[interval->state] += to - from;
        if (GV_UNLIKELY(!thread->usage.run_ns) && has_cpu(&rows, interval->cpu) &&
            (interval->state == GV_THREAD_RUNNABLE || interval->state == GV_THREAD_UNINTERRUPTIBLE))
            thread->task = interval->task;
    }
}

static void on_wait(void *context, const struct gv_wait *wait)
{
    struct gv_report *report = context;
    const struct rows rows = rows_of(report);
    if (wait->preempted || wait->to < rows.from || !has_cpu(&rows, wait->cpu))
        return;
    struct gv_thread_row *thread = &rows.threads[wait->task->index];
    if (!thread->latency)
        thread->latency = gv_arena_zeroed(&report->arena, sizeof(*thread->latency));
    gv_histogram_add_wait(thread->latency, wait);
}

static GV_ALWAYS_INLINE void add_events(struct gv_report *report, struct rows rows,
                                        const struct gv_event *events, size_t count)
{
    /* The samples of a perf.data that follows tasks have no CPU. */
    struct gv_usage nowhere = {0};
    for (const struct gv_event *event = events; event < events + count; event++) {
        if (!event->task || event->time < rows.from || event->time >= rows.to ||
            !has_cpu(&rows, event->cpu))
            continue;
        struct gv_usage *cpu =
            GV_LIKELY(event->cpu != GV_NO_CPU) ? &rows.cpus[event->cpu].busy : &nowhere;
        struct gv_usage *thread = &rows.threads[event->task->index].usage;
        if (GV_LIKELY(event->is_switch)) {
            size_t count_at = event->state == GV_STATE_RUNNABLE
                                  ? offsetof(struct gv_usage, involuntary)
                                  : offsetof(struct gv_usage, voluntary);
            ++*(uint64_t *)((char *)cpu + count_at);
            ++*(uint64_t *)((char *)thread + count_at);
        }
        if (GV_UNLIKELY(event->type->drives_sampling)) {
            cpu->samples++;
            thread->samples++;
        }
    }
}

/* Compiles a loop twice, since most reports are of everything, and then need no tests. */
#define ADD_RUN(add, report, items, count)                                                    \
    do {                                                                                      \
        struct rows rows = rows_of(report);                                                   \
        if (!rows.from && rows.to == UINT64_MAX && !rows.cpuset)                              \
            add(report, (struct rows){rows.threads, rows.cpus, 0, UINT64_MAX}, items, count); \
        else                                                                                  \
            add(report, rows, items, count);                                                  \
    } while (0)

static void on_slices(void *report, const struct gv_slice *slices, size_t count)
{
    ADD_RUN(add_slices, report, slices, count);
}

static void on_intervals(void *report, const struct gv_interval *intervals, size_t count)
{
    ADD_RUN(add_intervals, report, intervals, count);
}

static void on_events(void *report, const struct gv_event *events, size_t count)
{
    ADD_RUN(add_events, report, events, count);
}

void gv_report_init(struct gv_report *report, struct gv_query *query)
{
    *report = (struct gv_report){.query = query,
                                 .selection = query->selection,
                                 .has_wakeups = gv_model_has_wakeups(query->model)};
    gv_query_subscribe(query,
                       &(struct gv_handlers){.events = on_events,
                                             .slices = on_slices,
                                             .intervals = on_intervals,
                                             .wait = report->has_wakeups ? on_wait : NULL},
                       report);
}

static void clear_thread(struct gv_thread_row *thread)
{
    if (thread->latency)
        gv_histogram_clear(thread->latency);
}

void gv_report_clear(struct gv_report *report)
{
    GV_EACH (thread, &report->threads)
        clear_thread(thread);
    gv_histogram_clear(&report->latency);
    GV_RELEASE(&report->threads);
    GV_RELEASE(&report->processes);
    GV_RELEASE(&report->cpus);
    gv_arena_clear(&report->arena);
}

static int compare_usage(const struct gv_usage *a, const struct gv_task *a_task,
                         const struct gv_usage *b, const struct gv_task *b_task)
{
    return GV_COMPARE(b->run_ns, a->run_ns) ?: GV_COMPARE(b->samples, a->samples)
           ?: GV_COMPARE(a_task->tid, b_task->tid) ?: GV_COMPARE(a_task->birth, b_task->birth) ?: GV_COMPARE(a_task->outside, b_task->outside);
}

static int compare_threads(const void *left, const void *right)
{
    const struct gv_thread_row *a = left, *b = right;
    return compare_usage(&a->usage, a->task, &b->usage, b->task);
}

static int compare_processes(const void *left, const void *right)
{
    const struct gv_process_row *a = left, *b = right;
    return compare_usage(&a->usage, a->task, &b->usage, b->task);
}

/* Only now are every task's process and names known. */
static void select_threads(struct gv_report *report)
{
    size_t kept = 0;
    GV_EACH (thread, &report->threads) {
        const struct gv_usage *usage = &thread->usage;
        bool waited = thread->task;
        thread->task = report->query->model->tasks.all.items[thread - report->threads.items];
        if ((usage->run_ns || usage->samples || gv_usage_switches(usage) || thread->latency ||
             waited) &&
            !gv_task_is_idle(thread->task) &&
            gv_selection_has_task(report->selection, thread->task))
            report->threads.items[kept++] = *thread;
        else
            clear_thread(thread);
    }
    report->threads.count = kept;
    GV_SORT(&report->threads, compare_threads);
}

static void move_to_running(struct gv_thread_row *thread, enum gv_thread_state state)
{
    uint64_t *times = thread->state_ns;
    uint64_t untold = thread->usage.run_ns - GV_MIN(thread->usage.run_ns, times[GV_THREAD_RUNNING]);
    untold = GV_MIN(untold, times[state]);
    times[GV_THREAD_RUNNING] += untold;
    times[state] -= untold;
}

static void sum_threads(struct gv_report *report)
{
    struct gv_histogram *empty = gv_arena_zeroed(&report->arena, sizeof(*empty));
    GV_EACH (thread, &report->threads) {
        /* The slice before a gap may be told only after its thread was seen on another CPU, and a
         * CPU's first slice only after a wakeup has made its thread look asleep. */
        move_to_running(thread, GV_THREAD_UNKNOWN);
        move_to_running(thread, GV_THREAD_SLEEPING);
        thread->latency = thread->latency ?: empty;
        gv_histogram_merge(&report->latency, thread->latency);
    }
}

static void sum_processes(struct gv_report *report)
{
    /* By a process's index: its row, plus one. */
    GV_AUTO(free)
    uint32_t *places = gv_zalloc(report->query->model->tasks.processes.count, sizeof(*places));
    GV_RESERVE(&report->processes, report->threads.count);
    GV_EACH (thread, &report->threads) {
        const struct gv_process *process = thread->task->process;
        size_t place = process ? places[process->index] : 0;
        if (!place) {
            const struct gv_task *namer = gv_task_namer(thread->task);
            GV_PUSH(&report->processes, (struct gv_process_row){process, namer});
            place = report->processes.count;
        }
        if (process)
            places[process->index] = (uint32_t)place;
        struct gv_process_row *row = &report->processes.items[place - 1];
        row->threads++;
        row->usage.run_ns += thread->usage.run_ns;
        row->usage.voluntary += thread->usage.voluntary;
        row->usage.involuntary += thread->usage.involuntary;
        row->usage.samples += thread->usage.samples;
    }
    GV_SORT(&report->processes, compare_processes);
}

void gv_report_finish(struct gv_report *report)
{
    const struct gv_model *model = report->query->model;
    report->to = GV_MAX(GV_MIN(report->selection->to, report->query->horizon), model->start_time);
    report->from = GV_MIN(GV_MAX(report->selection->from, model->start_time), report->to);
    GV_EXTEND(&report->cpus, model->cpus.count);
    size_t kept = 0;
    for (uint32_t cpu = 0; cpu < model->cpus.count; cpu++) {
        if (!model->cpus.items[cpu].exists || !gv_selection_has_cpu(report->selection, cpu))
            continue;
        report->cpus.items[kept] = report->cpus.items[cpu];
        report->cpus.items[kept++].cpu = cpu;
    }
    report->cpus.count = kept;
    select_threads(report);
    sum_threads(report);
    sum_processes(report);
}
