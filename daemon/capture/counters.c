#include "daemon/capture/counters.h"

#include "common/clock.h"
#include "daemon/capture/drain.h"
#include "protocol/reading.h"

/* One block, whose arrays have an item for each counter. */
struct gv_counters {
    size_t count;
    struct gv_counter_total *closed; /* of the groups that are gone */
    struct gv_counter_total *told;   /* in the newest reading that was good */
    struct gv_counter_total *fresh;  /* of the open group; then, as it is written */
    struct gv_counter_total totals[];
};

bool gv_counters_init(struct gv_watch *watch)
{
    size_t count = watch->plan->attrs->n_counters;
    if (!count || !gv_plan_has_cpu(watch->plan, watch->cpu))
        return true;
    struct gv_counters *counters =
        calloc(1, sizeof(*counters) + 3 * count * sizeof(struct gv_counter_total));
    if (!counters)
        return false;
    *counters = (struct gv_counters){count, counters->totals, counters->totals + count,
                                     counters->totals + 2 * count};
    for (size_t i = 0; i < count; i++)
        counters->told[i].value = GV_VALUE_ABSENT;
    GV_EACH (planned, &watch->plan->events)
        if (planned->use == GV_USE_COUNTER && gv_plan_places(watch->plan, planned, watch->cpu))
            counters->told[planned->counter].value = 0;
    watch->counters = counters;
    return true;
}

static void write_reading(struct gv_watch *watch, const struct gv_counter_total *totals,
                          uint64_t time)
{
    int type = watch->plan->reading_type;
    struct gv_sample_extra extra = {.values = {totals, watch->counters->count * GV_COUNTER_WORDS}};
    struct gv_sample sample = {
        .time = time, .cpu = watch->cpu, .event = (uint16_t)type, .extra = &extra};
    watch->tallies[type].written++;
    gv_journal_sample(watch->journal, &sample);
}

void gv_counters_begin(struct gv_watch *watch, uint64_t time)
{
    if (watch->counters)
        write_reading(watch, watch->counters->told, time);
}

/* The ring may have told of a later moment than read(2) did. Time waited never falls either. */
static void advance(struct gv_counters *counters, size_t index, struct gv_counter_total open)
{
    const struct gv_counter_total *closed = &counters->closed[index];
    struct gv_counter_total *told = &counters->told[index];
    uint64_t waited = closed->enabled - closed->running;
    waited += open.enabled > open.running ? open.enabled - open.running : 0;
    waited = GV_MAX(waited, told->enabled - told->running);
    told->value = GV_MAX(told->value, closed->value + open.value);
    told->running = GV_MAX(told->running, closed->running + open.running);
    told->enabled = told->running + waited;
}

/* First, so that it shows no more time than a counter that never waited. */
static uint64_t read_stopwatch(const struct gv_group *group)
{
    uint64_t time = 0;
    struct gv_count count;
    for (size_t i = 0; i < group->count; i++)
        if (group->members[i].planned->use == GV_USE_STOPWATCH &&
            gv_member_read(&group->members[i], &count))
            time += count.time_running;
    return time;
}

static void read_members(const struct gv_group *group, struct gv_counters *counters)
{
    uint64_t on_this_cpu = read_stopwatch(group);
    memset(counters->fresh, 0, counters->count * sizeof(*counters->fresh));
    for (size_t i = 0; i < group->count; i++) {
        const struct gv_planned *planned = group->members[i].planned;
        struct gv_counter_total *total = &counters->fresh[planned->counter];
        struct gv_count count;
        if (planned->use != GV_USE_COUNTER || total->value == GV_VALUE_UNREAD)
            continue;
        if (!gv_member_read(&group->members[i], &count)) {
            total->value = GV_VALUE_UNREAD;
            continue;
        }
        total->value += count.value;
        total->running += count.time_running;
        /* To the kernel, a task's event is enabled while the task runs on any CPU. */
        if (!gv_counter_takes_turns(&planned->attr))
            total->enabled = total->running;
        else if (planned->reach == GV_REACH_TASKS)
            total->enabled = on_this_cpu;
        else
            total->enabled += count.time_enabled;
    }
    /* Counters whose group found no room on the PMU read as 0; only their leader tells. */
    for (size_t i = 0; i < group->count; i++)
        if (group->members[i].planned->use == GV_USE_SWITCH_READER &&
            gv_member_evicted(&group->members[i]))
            for (size_t counter = 0; counter < counters->count; counter++)
                counters->fresh[counter].value = GV_VALUE_UNREAD;
}

void gv_counters_read(struct gv_watch *watch)
{
    struct gv_counters *counters = watch->counters;
    if (counters)
        read_members(watch->group, counters);
    uint64_t time = gv_now();
    gv_drain(watch);
    if (!counters)
        return;
    for (size_t i = 0; i < counters->count; i++) {
        if (counters->fresh[i].value == GV_VALUE_UNREAD)
            continue;
        advance(counters, i, counters->fresh[i]);
        counters->fresh[i] = counters->told[i];
    }
    write_reading(watch, counters->fresh, GV_MAX(time, watch->last_time));
}

void gv_counters_retire(struct gv_watch *watch)
{
    struct gv_counters *counters = watch->counters;
    if (counters)
        memcpy(counters->closed, counters->told, counters->count * sizeof(*counters->told));
}

void gv_counters_take_switch(struct gv_watch *watch, const struct gv_member *reader,
                             struct gv_sample *sample, struct gv_sample_extra *extra)
{
    enum {
        ENABLED = 1,
        RUNNING,
        FIRST_MEMBER,
    };
    struct gv_counters *counters = watch->counters;
    const struct gv_member *end = watch->group->members + watch->group->count;
    size_t step = reader->planned->attr.read_format & GV_PERF_FORMAT_LOST ? 2 : 1;
    size_t at = FIRST_MEMBER + step;
    for (const struct gv_member *member = reader + 1; member < end && at < extra->values.count;
         member++) {
        if (member->fd < 0)
            continue;
        advance(counters, member->planned->counter,
                (struct gv_counter_total){gv_word(extra->values, at),
                                          gv_word(extra->values, ENABLED),
                                          gv_word(extra->values, RUNNING)});
        at += step;
    }
    extra->values = (struct gv_words){counters->told, counters->count * GV_COUNTER_WORDS};
    /* A thread that is reaped has no ids by its last switch: they are -1, or 0 on Linux 4.9. */
    if (sample->tid <= 0 && watch->exited_tid) {
        sample->pid = watch->exited_pid;
        sample->tid = watch->exited_tid;
    }
    watch->exited_tid = 0;
}
