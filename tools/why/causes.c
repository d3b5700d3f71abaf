#include "tools/why/causes.h"

#include <xxhash.h>

enum {
    MOST_CAUSES = 4096, /* past this many, the pieces of a kind go together */
    /* A function is named if it has this many samples, and one in this many of all. */
    LEAST_SAMPLES = 2,
    RAREST_FUNCTION = 10,
};

struct gv_evidence {
    uint64_t largest_member; /* the time of the threads that stand for the cause */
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
    gv_map_clear(&causes->places);
    gv_map_clear(&causes->members);
    gv_arena_clear(&causes->arena);
}

uint64_t gv_hash_name(const struct gv_task *task, uint64_t time, uint64_t seed)
{
    const char *name = task ? gv_task_comm(task, time) : "";
    return XXH3_64bits_withSeed(name, strlen(name) + (task != NULL), seed);
}

static uint64_t likeness_of(const struct gv_cause *piece, uint64_t time)
{
    uint64_t parts[] = {piece->kind,
                        piece->detail,
                        piece->blocker,
                        (uintptr_t)piece->name,
                        (uintptr_t)piece->gap,
                        piece->detail == GV_DETAIL_RAN ? 0 : piece->cpu,
                        piece->chain ? piece->chain->likeness : 0};
    return gv_hash_name(piece->task, time,
                        gv_hash_name(piece->thread, time, XXH3_64bits(parts, sizeof(parts))));
}

/* Returns the number that `map` holds for a key. A new one is 0. */
static uint64_t *number_at(struct gv_causes *causes, struct gv_map *map, uint64_t key)
{
    uint64_t *number = gv_map_get(map, key);
    if (!number)
        gv_map_put(map, key, number = gv_arena_zeroed(&causes->arena, sizeof(*number)));
    return number;
}

size_t gv_causes_add(struct gv_causes *causes, struct gv_cause piece)
{
    struct gv_delay *delay = causes->delay;
    if (!piece.ns)
        return SIZE_MAX;
    if (delay->causes.count >= MOST_CAUSES &&
        !gv_map_get(&causes->places, likeness_of(&piece, delay->to)))
        piece = (struct gv_cause){.kind = piece.kind,
                                  .detail = GV_DETAIL_OTHERS,
                                  .ns = piece.ns,
                                  .cpu = GV_NO_CPU,
                                  .priority = GV_NO_PRIORITY};
    uint64_t likeness = likeness_of(&piece, delay->to);
    uint64_t *count = number_at(causes, &causes->places, likeness);
    if (!*count) {
        GV_PUSH(&delay->causes, (struct gv_cause){.others = UINT32_MAX});
        GV_EXTEND(&causes->evidence, *count = delay->causes.count);
    }
    size_t place = *count - 1;
    struct gv_cause *cause = &delay->causes.items[place];
    const struct gv_task *who = piece.task ?: piece.thread;
    uint64_t *own = number_at(causes, &causes->members, likeness + (who ? who->index : 0));
    uint32_t others = cause->others + !*own;
    uint64_t ns = cause->ns + piece.ns;
    *own += piece.ns;
    if (*own > causes->evidence.items[place].largest_member) {
        causes->evidence.items[place].largest_member = *own;
        if (who != (cause->task ?: cause->thread) || !cause->ns)
            *cause = piece;
    }
    cause->ns = ns;
    cause->others = others;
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

/* A thread that is short of memory reclaims some itself, and that looks like any other work. */
static void look_for_reclaim(struct gv_history *history, struct gv_cause *cause,
                             const struct gv_evidence *evidence)
{
    size_t reclaiming = 0;
    GV_EACH (stack, &evidence->stacks)
        reclaiming += gv_history_site(history, *stack).blocker == GV_BLOCKER_RECLAIM;
    if (cause->detail == GV_DETAIL_RAN && !cause->blocker && reclaiming >= LEAST_SAMPLES &&
        2 * reclaiming > evidence->stacks.count)
        cause->blocker = GV_BLOCKER_RECLAIM;
}

static void weigh(struct gv_cause *cause, struct gv_evidence *evidence)
{
    GV_SORT(&evidence->stacks, by_function);
    const struct gv_stack **stacks = evidence->stacks.items;
    cause->samples = (uint32_t)evidence->stacks.count;
    for (uint32_t first = 0, next = 0; first < cause->samples; first = next) {
        while (next < cause->samples && function_of(stacks[next]) == function_of(stacks[first]))
            next++;
        if (next - first > cause->samples_there && next - first >= LEAST_SAMPLES &&
            (next - first) * RAREST_FUNCTION >= cause->samples) {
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
    for (size_t i = 0; i < causes->delay->causes.count; i++) {
        weigh(&causes->delay->causes.items[i], &causes->evidence.items[i]);
        look_for_reclaim(causes->history, &causes->delay->causes.items[i],
                         &causes->evidence.items[i]);
    }
    GV_SORT(&causes->delay->causes, by_size);
}
