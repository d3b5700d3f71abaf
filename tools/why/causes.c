#include "tools/why/causes.h"

/* Past this many, the pieces of a kind go together. */
#define MOST_CAUSES 256

struct gv_evidence {
    GV_VECTOR(const struct gv_stack *) stacks;
    GV_VECTOR(uint64_t) idle_ns; /* by CPU */
};

void gv_causes_clear(struct gv_causes *causes)
{
    GV_EACH (evidence, &causes->evidence) {
        GV_RELEASE(&evidence->stacks);
        GV_RELEASE(&evidence->idle_ns);
    }
    GV_RELEASE(&causes->evidence);
}

static bool same_chain(const struct gv_hop *a, const struct gv_hop *b)
{
    for (; a && b; a = a->before, b = b->before)
        if (a->task != b->task || a->waker != b->waker || a->waker_task != b->waker_task ||
            a->futex != b->futex || a->interrupt != b->interrupt)
            return false;
    return a == b;
}

static bool is_alike(const struct gv_cause *a, const struct gv_cause *b)
{
    return a->kind == b->kind && a->detail == b->detail && a->task == b->task &&
           a->thread == b->thread && a->name == b->name && a->gap == b->gap &&
           (a->cpu == b->cpu || a->detail == GV_DETAIL_RAN) && same_chain(a->chain, b->chain);
}

size_t gv_causes_add(struct gv_causes *causes, struct gv_cause piece)
{
    struct gv_delay *delay = causes->delay;
    if (!piece.ns)
        return SIZE_MAX;
    if (delay->causes.count >= MOST_CAUSES)
        piece = (struct gv_cause){piece.kind, GV_DETAIL_OTHERS, piece.ns, .cpu = GV_NO_CPU,
                                  .priority = GV_NO_PRIORITY};
    size_t place = 0;
    while (place < delay->causes.count && !is_alike(&delay->causes.items[place], &piece))
        place++;
    if (place < delay->causes.count) {
        delay->causes.items[place].ns += piece.ns;
    } else {
        GV_EXTEND(&causes->evidence, place + 1);
        GV_PUSH(&delay->causes, piece);
    }
    return piece.detail == GV_DETAIL_OTHERS ? SIZE_MAX : place;
}

void gv_causes_sample(struct gv_causes *causes, size_t place, const struct gv_task *task,
                      uint64_t from, uint64_t to)
{
    const struct gv_thread_history *thread = gv_history_thread(causes->history, task);
    if (place == SIZE_MAX || !thread)
        return;
    for (size_t i = GV_COUNT_UP_TO(&thread->ticks, from, from);
         i < thread->ticks.count && thread->ticks.items[i].from < to; i++)
        GV_PUSH(&causes->evidence.items[place].stacks, thread->ticks.items[i].stack);
}

void gv_causes_look_around(struct gv_causes *causes, size_t place, uint64_t from, uint64_t to)
{
    struct gv_history *history = causes->history;
    if (place == SIZE_MAX)
        return;
    struct gv_evidence *evidence = &causes->evidence.items[place];
    GV_EXTEND(&evidence->idle_ns, history->cpus.count);
    for (size_t cpu = 0; cpu < evidence->idle_ns.count; cpu++)
        GV_EACH_WITHIN (slice, &history->cpus.items[cpu].slices.list, from, to)
            if (gv_task_is_idle(slice->task))
                evidence->idle_ns.items[cpu] += GV_OVERLAP(slice, from, to);
}

static uint32_t function_of(const struct gv_stack *stack)
{
    return stack->frames[0].location->function->id;
}

/* Ids follow the order in which a naming met the stacks, so they settle only what nothing else
 * does. */
static int by_function(const void *left, const void *right)
{
    const struct gv_stack *a = *(const struct gv_stack *const *)left;
    const struct gv_stack *b = *(const struct gv_stack *const *)right;
    const struct gv_location *here = a->frames[0].location, *there = b->frames[0].location;
    int order = strcmp(here->function->name, there->function->name)
                    ?: strcmp(here->module->name, there->module->name)
                    ?: GV_COMPARE(function_of(a), function_of(b));
    for (size_t i = 0; !order && i < GV_MIN(a->depth, b->depth); i++)
        order = GV_COMPARE(a->frames[i].address, b->frames[i].address);
    return order ?: GV_COMPARE(a->depth, b->depth) ?: GV_COMPARE(a->id, b->id);
}

static void weigh(struct gv_cause *cause, struct gv_evidence *evidence)
{
    GV_SORT(&evidence->stacks, by_function);
    const struct gv_stack **stacks = evidence->stacks.items;
    cause->samples = (uint32_t)evidence->stacks.count;
    for (uint32_t first = 0, next = 0; first < cause->samples; first = next) {
        while (next < cause->samples && function_of(stacks[next]) == function_of(stacks[first]))
            next++;
        if (next - first > cause->samples_there) {
            cause->samples_there = next - first;
            cause->stack = stacks[(first + next) / 2];
        }
    }
    for (uint32_t cpu = 0; cpu < evidence->idle_ns.count; cpu++) {
        uint64_t idle_ns = GV_MIN(evidence->idle_ns.items[cpu], cause->ns);
        if (cpu != cause->cpu && idle_ns > cause->idle_ns) {
            cause->idle_cpu = cpu;
            cause->idle_ns = idle_ns;
        }
    }
}

static int by_size(const void *left, const void *right)
{
    const struct gv_cause *a = left, *b = right;
    return GV_COMPARE(b->ns, a->ns) ?: GV_COMPARE(a->kind, b->kind);
}

void gv_causes_finish(struct gv_causes *causes)
{
    for (size_t i = 0; i < causes->delay->causes.count; i++)
        weigh(&causes->delay->causes.items[i], &causes->evidence.items[i]);
    GV_SORT(&causes->delay->causes, by_size);
}
