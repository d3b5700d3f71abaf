#include "tools/analysis/profile.h"

#include <xxhash.h>

#include "protocol/events.h"
#include "protocol/generic_events.h"
#include "tools/model/dates.h"

struct gv_profile_task {
    struct gv_profile_thread *thread; /* under its latest name */
    /* While it is blocked. */
    const struct gv_stack *stack;
    uint64_t since;
    size_t first_gap; /* of the model's, that had not ended then */
    bool counted;     /* an earlier finish took in the start of this wait */
};

void gv_profile_clear(struct gv_profile *profile)
{
    GV_RELEASE(&profile->entries);
    GV_RELEASE(&profile->wanted);
    GV_RELEASE(&profile->tasks);
    GV_RELEASE(&profile->threads);
    gv_map_clear(&profile->places);
    gv_arena_clear(&profile->arena);
}

/* "sched_switch" and "sched:sched_switch/call-graph=fp/" both mean sched:sched_switch. */
static bool is_called(const struct gv_event_type *type, const char *name)
{
    const char *colon = strchr(type->name, ':');
    const char *forms[] = {type->name, type->format && colon ? colon + 1 : type->name};
    for (size_t i = 0; i < GV_LENGTH(forms); i++) {
        size_t length = GV_MIN(strlen(forms[i]), strlen(name));
        if (strncasecmp(forms[i], name, length) == 0 && strchr("/", name[length]) &&
            strchr(type->format ? "/" : "/:", forms[i][length]))
            return true;
    }
    return false;
}

/* How well an event answers to what was typed, whose name without terms is `name`; 0 if not. */
static int likeness(const struct gv_event_type *type, const char *typed, const char *name)
{
    if (!strcasecmp(type->name, typed) || !strcasecmp(type->name, name))
        return 3;
    return gv_are_aliases(type->name, name) ? 2 : is_called(type, name);
}

static const struct gv_event_type *choose_named(const struct gv_model *model, const char *typed,
                                                struct gv_error *error)
{
    /* A name from a perf.data need not be one that gavial could record. */
    GV_SCOPED(gv_event_options_clear) struct gv_event_options parsed = {0};
    bool is_spec =
        gv_set_events(&parsed, typed, &(struct gv_error){0}) == 0 && parsed.specs.count == 1;
    const char *name = is_spec ? parsed.specs.items->name : typed;
    const struct gv_event_type *found = NULL, *best = NULL;
    int best_merit = 0;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer others = {0};
    GV_EACH (type, &model->types) {
        int merit = likeness(type, typed, name);
        if (!gv_event_type_has_addresses(type)) {
            found = merit ? type : found;
        } else if (merit > best_merit) {
            best = type;
            best_merit = merit;
        } else {
            gv_buffer_printf(&others, "%s%s", others.size ? ", " : "", type->name);
        }
    }
    if (best)
        return best;
    if (found) {
        gv_fail(error, "%s was recorded without stacks", found->name);
        gv_cure(error, "record it with -e %s/call-graph=fp/", found->name);
    } else {
        gv_fail(error, "the capture has no event %s", name);
        if (others.size)
            gv_cure(error, "those with addresses are %s", (const char *)others.data);
    }
    return NULL;
}

static const struct gv_event_type *choose(const struct gv_model *model,
                                          struct gv_profile_options options, struct gv_error *error)
{
    if (options.event && !options.off_cpu)
        return choose_named(model, options.event, error);
    const struct gv_event_type *best = NULL;
    int best_merit = 0;
    GV_EACH (type, &model->types) {
        int merit = options.off_cpu ? type->role == GV_ROLE_SWITCH && gv_event_type_has_stacks(type)
                                    : gv_event_type_has_addresses(type) *
                                          (1 + !type->format + (type->role == GV_ROLE_TIMER));
        if (merit > best_merit) {
            best = type;
            best_merit = merit;
        }
    }
    if (!best && options.off_cpu) {
        gv_fail(error, "the capture has no stacks of switches, which --off-cpu needs");
        gv_cure(error, "record with -e sched:sched_switch/call-graph=fp/ (or =dwarf)");
    } else if (!best) {
        gv_fail(error, "the capture has no samples with addresses");
        gv_cure(error, "record with the timer on (no -F 0), and with -g for stacks");
    }
    return best;
}

int gv_profile_init(struct gv_profile *profile, struct gv_naming *naming,
                    const struct gv_selection *selection, struct gv_profile_options options,
                    struct gv_error *error)
{
    *profile = (struct gv_profile){naming, selection, .off_cpu = options.off_cpu};
    const struct gv_event_type *chosen = choose(naming->model, options, error);
    if (!chosen)
        return -1;
    profile->event = chosen->name;
    profile->has_stacks = gv_event_type_has_stacks(chosen);
    profile->weight_is_time =
        options.off_cpu || chosen->role == GV_ROLE_TIMER || is_called(chosen, "task-clock");
    /* An event has a type for each kind of core. */
    GV_EACH (type, &naming->model->types)
        GV_PUSH(&profile->wanted,
                strcmp(type->name, chosen->name) == 0 && gv_event_type_has_addresses(type));
    return 0;
}

const char *gv_profile_unit(const struct gv_profile *profile)
{
    if (profile->off_cpu)
        return "ns";
    return profile->weight_is_time ? "samples" : "events";
}

/* The first place is for samples of nobody that we know. */
static struct gv_profile_task *state_of(struct gv_profile *profile, const struct gv_task *task)
{
    size_t index = task ? task->index + 1 : 0;
    GV_EXTEND(&profile->tasks, index + 1);
    return &profile->tasks.items[index];
}

static struct gv_profile_task *identify(struct gv_profile *profile, const struct gv_event *event)
{
    struct gv_profile_task *state = state_of(profile, event->task);
    const char *comm = gv_task_comm(event->task, event->time);
    comm = *comm ? comm : "?";
    if (state->thread && state->thread->comm == comm)
        return state;
    struct gv_profile_thread thread = {event->task, comm,
                                       .index = (uint32_t)profile->threads.count};
    state->thread = gv_arena_copy(&profile->arena, &thread, sizeof(thread));
    GV_PUSH(&profile->threads, state->thread);
    return state;
}

static void count(struct gv_profile *profile, const struct gv_profile_thread *thread,
                  const struct gv_stack *stack, struct gv_amount amount)
{
    uint64_t key = (uint64_t)stack->id << 32 | (uint32_t)(thread->index * 0x9e3779b1U);
    size_t *place = gv_map_get(&profile->places, key);
    if (!place) {
        place = gv_arena_copy(&profile->arena, &profile->entries.count, sizeof(*place));
        GV_PUSH(&profile->entries, (struct gv_profile_entry){stack, thread});
        gv_map_put(&profile->places, key, place);
    }
    profile->latest = *place;
    gv_amount_add(&profile->entries.items[*place].amount, amount);
    gv_amount_add(&profile->total, amount);
    profile->cut[stack->cut] += amount.samples;
}

static void add_sample(struct gv_profile *profile, const struct gv_event *event)
{
    if (!gv_selection_covers(profile->selection, event) ||
        !gv_selection_has_task(profile->selection, event->task))
        return;
    const Gv__EventType *type = event->type->message;
    uint64_t period =
        type->parts & GV_PART_PERIOD ? event->sample->period : GV_MAX(type->period, 1);
    const struct gv_profile_task *state = identify(profile, event);
    const struct gv_stack *stack = gv_naming_stack(profile->naming, event);
    count(profile, state->thread, stack, (struct gv_amount){1, period});
}

/* Whether a thread could have run in the gap unseen. */
static bool hides_switches(const struct gv_gap *gap)
{
    return gap->reason != GV__GAP__REASON__OFFLINE && gap->reason != GV__GAP__REASON__SUSPEND;
}

/* Counts a wait up to `until`, or to the first gap in it, after which nothing is sure. */
static void count_wait(struct gv_profile *profile, struct gv_profile_task *state, uint64_t until)
{
    const struct gv_model *model = profile->naming->model;
    uint64_t from = GV_MAX(state->since, profile->selection->from);
    uint64_t to = GV_MIN(until, profile->selection->to);
    for (size_t i = state->first_gap; i < model->gaps.count; i++) {
        const struct gv_gap *gap = model->gaps.items[i];
        if (hides_switches(gap) && gap->to > state->since) {
            to = GV_MIN(to, gap->from);
            break;
        }
    }
    if (from >= to)
        return;
    struct gv_amount amount = {!state->counted, to - from};
    state->since = to;
    state->counted = true;
    count(profile, state->thread, state->stack, amount);
}

static void add_switch(struct gv_profile *profile, const struct gv_event *event)
{
    struct gv_profile_task *next = event->next ? state_of(profile, event->next) : NULL;
    if (next && next->stack) {
        count_wait(profile, next, event->time);
        next->stack = NULL;
    }
    if (!event->task || gv_task_is_idle(event->task))
        return;
    struct gv_profile_task *state = identify(profile, event);
    state->stack = NULL;
    const struct gv_selection *selection = profile->selection;
    if (event->state == GV_STATE_RUNNABLE || event->state == GV_STATE_DEAD ||
        event->time >= selection->to || !gv_selection_has_cpu(selection, event->cpu) ||
        !gv_selection_has_task(selection, event->task))
        return;

    const struct gv_model *model = profile->naming->model;
    while (profile->next_gap < model->gaps.count &&
           (model->gaps.items[profile->next_gap]->to <= event->time ||
            !hides_switches(model->gaps.items[profile->next_gap])))
        profile->next_gap++;
    *state = (struct gv_profile_task){state->thread, gv_naming_stack(profile->naming, event),
                                      event->time, profile->next_gap};
}

void gv_profile_add(struct gv_profile *profile, const struct gv_event *event)
{
    if (!profile->wanted.items[event->type->index])
        return;
    if (!profile->off_cpu)
        add_sample(profile, event);
    else if (event->is_switch)
        add_switch(profile, event);
}

static void on_event(void *profile, const struct gv_event *event)
{
    gv_profile_add(profile, event);
}

void gv_profile_subscribe(struct gv_profile *profile, struct gv_query *query)
{
    /* A wait has the stack of the switch that began it, however long ago that was. */
    gv_query_subscribe(
        query, &(struct gv_handlers){.event = on_event, .from_start = profile->off_cpu}, profile);
}

static const char *last_name(const struct gv_task *task)
{
    const char *comm = gv_task_comm(task, UINT64_MAX);
    return *comm ? comm : "?";
}

static void describe_threads(struct gv_profile *profile)
{
    GV_SCOPED(gv_map_clear) struct gv_map by_comm = {0};
    GV_EACH (item, &profile->threads) {
        struct gv_profile_thread *thread = *item;
        const struct gv_task *task = thread->task;
        const struct gv_process *process = task ? task->process : NULL;
        thread->tid = task ? task->tid : -1;
        thread->pid = process ? process->pid : -!gv_task_is_idle(task);
        thread->id = task ? task->index + 1 : 0;
        thread->process_id = process ? 2 * process->index + 1 : 2 * thread->id;
        thread->last_comm = last_name(task);
        thread->process_comm = last_name(gv_task_namer(task));

        uint64_t key = XXH3_64bits(thread->comm, strlen(thread->comm));
        const struct gv_profile_thread *first = gv_map_get(&by_comm, key);
        thread->comm_id = first ? first->index : thread->index;
        if (!first)
            gv_map_put(&by_comm, key, thread);
    }
}

void gv_profile_finish(struct gv_profile *profile)
{
    const struct gv_model *model = profile->naming->model;
    profile->from = GV_MAX(profile->selection->from, model->start_time);
    profile->to = GV_MAX(GV_MIN(profile->selection->to, model->end_time), profile->from);
    profile->wall_time = gv_model_realtime(model, profile->from);
    /* A thread that hangs is the one that must not be missing. */
    GV_EACH (state, &profile->tasks)
        if (state->stack)
            count_wait(profile, state, profile->to);
    describe_threads(profile);
    gv_naming_settle(profile->naming);
}

struct gv_sources gv_profile_sources(const struct gv_profile *profile, struct gv_location *location,
                                     bool inlined, struct gv_source_line *own)
{
    if (inlined) {
        gv_symbols_sources(profile->naming->symbols, location);
        return (struct gv_sources){location->sources, location->source_count};
    }
    *own = (struct gv_source_line){location->function};
    return (struct gv_sources){own, 1};
}
