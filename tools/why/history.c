#include "tools/why/history.h"

#include "common/memory.h"

/* A cycle that is long enough to begin before the history still has its sleep. */
#define SLEEPS_KEPT 16

struct gv_thread_history *gv_history_thread(struct gv_history *history, const struct gv_task *task)
{
    if (!task || gv_task_is_idle(task))
        return NULL;
    /* For all at once, so that looking up one thread never moves another. */
    size_t count = GV_MAX(history->model->tasks.all.count, (size_t)task->index + 1);
    GV_EXTEND(&history->threads, count);
    return &history->threads.items[task->index];
}

struct gv_cpu_history *gv_history_cpu(struct gv_history *history, uint32_t cpu)
{
    GV_EXTEND(&history->cpus, history->model->cpus.count);
    return cpu < history->cpus.count ? &history->cpus.items[cpu] : NULL;
}

int gv_history_priority(struct gv_history *history, const struct gv_task *task, uint64_t time)
{
    const struct gv_thread_history *thread = gv_history_thread(history, task);
    if (!thread || !thread->priorities.list.count)
        return GV_NO_PRIORITY;
    return (int)(gv_change_at(&thread->priorities, time) ?: thread->priorities.list.items)->value;
}

struct gv_site gv_history_site(struct gv_history *history, const struct gv_stack *stack)
{
    if (!stack)
        return (struct gv_site){0};
    GV_EXTEND(&history->sites, (size_t)stack->id + 1);
    struct gv_site *site = &history->sites.items[stack->id];
    if (site->search != history->search) {
        *site = gv_site_of(stack);
        site->search = history->search;
    }
    return *site;
}

bool gv_history_is_recorder(const struct gv_history *history, const struct gv_task *task)
{
    const char *name = gv_task_comm(gv_task_namer(task), UINT64_MAX);
    return (task && task->process && task->process->pid == history->model->summary->daemon_pid) ||
           !strcmp(name, "gaviald") || !strcmp(name, "gavial");
}

static void take_slice(void *context, const struct gv_slice *slice)
{
    struct gv_history *history = context;
    struct gv_cpu_history *cpu = gv_history_cpu(history, slice->cpu);
    if (cpu && slice->task)
        GV_REMEMBER(history, &cpu->slices.list,
                    (struct gv_turn){slice->from, slice->to, slice->task});
}

static void take_interval(void *context, const struct gv_interval *interval)
{
    struct gv_history *history = context;
    struct gv_thread_history *thread = gv_history_thread(history, interval->task);
    if (!thread)
        return;
    if (interval->state == GV_THREAD_RUNNING && thread->only_cpu != interval->cpu + 1)
        thread->only_cpu = thread->only_cpu ? UINT32_MAX : interval->cpu + 1;
    GV_REMEMBER(history, &thread->stretches,
                (struct gv_stretch){interval->from, interval->to, interval->gap, interval->cpu,
                                    (uint8_t)interval->state});
}

static void take_wait(void *context, const struct gv_wait *wait)
{
    struct gv_history *history = context;
    GV_REMEMBER(history, &history->waits, *wait);
}

void gv_history_init(struct gv_history *history, struct gv_query *query, struct gv_naming *naming)
{
    struct gv_model *model = query->model;
    *history = (struct gv_history){.model = model,
                                   .naming = naming,
                                   .since = model->start_time,
                                   .has_timers = gv_model_role(model, GV_ROLE_HRTIMER_START) &&
                                                 gv_model_role(model, GV_ROLE_HRTIMER_ENTRY)};
    gv_listener_init(history);
    /* A delay can begin and end anywhere, and a thread's period shows only over many cycles. */
    gv_query_subscribe(query,
                       &(struct gv_handlers){.event = gv_listener_take,
                                             .slice = take_slice,
                                             .interval = take_interval,
                                             .wait = take_wait,
                                             .whole = true},
                       history);
}

void gv_history_clear(struct gv_history *history)
{
    GV_EACH (thread, &history->threads) {
        GV_RELEASE(&thread->stretches);
        GV_RELEASE(&thread->sleeps);
        GV_RELEASE(&thread->ticks);
        GV_RELEASE(&thread->outputs);
        GV_RELEASE(&thread->priorities.list);
        GV_RELEASE(&thread->migrations.list);
    }
    GV_EACH (cpu, &history->cpus) {
        GV_RELEASE(&cpu->slices.list);
        GV_RELEASE(&cpu->interrupts.list);
        GV_RELEASE(&cpu->idle.list);
        GV_RELEASE(&cpu->khz.list);
    }
    GV_EACH (throttling, &history->throttlings)
        free(throttling->tids);
    GV_RELEASE(&history->threads);
    GV_RELEASE(&history->cpus);
    GV_RELEASE(&history->waits);
    GV_RELEASE(&history->sites);
    GV_RELEASE(&history->throttlings);
    gv_listener_clear(history);
}

/* Drops `gone` items but for `spared` of them, and returns the size of the rest. */
static size_t drop(void *items, size_t *count, size_t *capacity, size_t item_size, size_t gone,
                   size_t spared)
{
    uint8_t **start = items;
    gone -= GV_MIN(gone, spared);
    if (gone) {
        *count -= gone;
        memmove(*start, *start + gone * item_size, *count * item_size);
        *capacity = *count + 1;
        *start = gv_resize(*start, *capacity, item_size);
    }
    return *count * item_size;
}

#define DROP(vector, field, time, spared)                                               \
    drop(&(vector)->items, &(vector)->count, &(vector)->capacity, GV_ITEM_SIZE(vector), \
         GV_COUNT_UP_TO(vector, field, time), spared)

static size_t trim_changes(struct gv_changes *changes, uint64_t time)
{
    return DROP(&changes->list, from, time, 1);
}

static size_t trim_turns(struct gv_turns *turns, uint64_t time)
{
    return DROP(&turns->list, to, time, 0);
}

/* What is spared does not count, or a board with many threads would always be full. */
static size_t trim_thread(struct gv_thread_history *thread, const struct gv_task *task,
                          uint64_t time)
{
    size_t spared = task->exit && task->exit < time ? 0 : SLEEPS_KEPT;
    size_t sleeps = DROP(&thread->sleeps, from, time, spared);
    trim_changes(&thread->priorities, time);
    trim_changes(&thread->migrations, time);
    return DROP(&thread->stretches, to, time, 0) + DROP(&thread->ticks, from, time, 0) +
           DROP(&thread->outputs, from, time, 0) + sleeps -
           GV_MIN(sleeps, spared * sizeof(struct gv_sleep));
}

void gv_history_trim(struct gv_history *history, uint64_t time)
{
    history->since = GV_MAX(history->since, time);
    history->size = 0;
    for (size_t i = 0; i < history->threads.count; i++)
        history->size +=
            trim_thread(&history->threads.items[i], history->model->tasks.all.items[i], time);
    GV_EACH (cpu, &history->cpus)
        history->size += trim_turns(&cpu->slices, time) + trim_turns(&cpu->interrupts, time) +
                         trim_turns(&cpu->idle, time) + trim_changes(&cpu->khz, time);
    GV_EACH (throttling, &history->throttlings)
        if (throttling->to <= time)
            free(throttling->tids);
    history->size += DROP(&history->throttlings, to, time, 0);
}
