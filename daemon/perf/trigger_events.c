/* Adds the events that triggers need, and marks those that the judge must see. */
#include "daemon/perf/planner.h"

static struct gv_planned *find_recorded(struct gv_plan *plan, const char *name)
{
    GV_EACH (planned, &plan->events)
        if (planned->use == GV_USE_SAMPLES && planned->type != GV_NO_TYPE &&
            !strcmp(planned->name, name))
            return planned;
    return NULL;
}

static bool has_every_hit(const struct gv_planned *planned)
{
    return planned && !planned->filter && planned->attr.sample_period == 1;
}

/* Where the tracepoint is recorded on other terms, it is opened again, and only judged. */
static int add_twin(struct gv_planner *planner, const struct gv_planned *recorded,
                    const char *filter, struct gv_error *error)
{
    struct gv_planned twin = {
        .attr = gv_abilities_attr(&planner->plan->abilities, PERF_TYPE_TRACEPOINT,
                                  recorded->attr.config),
        .name = recorded->name,
        .use = GV_USE_SAMPLES,
        .reach = recorded->reach,
        .filter = filter,
    };
    twin.attr.exclude_kernel = 0;
    twin.attr.sample_period = 1;
    twin.attr.sample_type |= PERF_SAMPLE_RAW | (recorded->attr.sample_type & PERF_SAMPLE_PERIOD);
    return gv_planner_try(planner, twin, error);
}

static int add_tracepoint(struct gv_planner *planner, const struct gv_trigger *trigger,
                          size_t index, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    struct gv_planned *planned = find_recorded(plan, trigger->subject);
    struct gv_event_spec spec = {.name = trigger->subject,
                                 .head = trigger->subject,
                                 .filter = trigger->filter,
                                 .call_graph = planner->options->call_graph};
    if (!has_every_hit(planned) || trigger->filter) {
        if ((planned ? add_twin(planner, planned, trigger->filter, error)
                     : gv_planner_grant(planner, &spec, error)) < 0)
            return -1;
        planned = &GV_LAST(&plan->events);
    }
    planned->fires |= (uint64_t)1 << index;
    planned->judged = true;
    return 0;
}

static int mark_scheduler(struct gv_planner *planner, struct gv_error *error)
{
    static const char *const names[] = {GV_SWITCH_NAME, GV_WAKING_NAME, GV_WAKEUP_NEW_NAME};
    if (planner->options->cpus.words.count) {
        gv_fail_usage(error, "a thread can only be followed on every CPU");
        return gv_cure(error, "leave out --cpu");
    }
    for (size_t i = 0; i < GV_LENGTH(names); i++) {
        struct gv_planned *planned = find_recorded(planner->plan, names[i]);
        if (!has_every_hit(planned) || planned->reach != GV_REACH_CPU) {
            gv_fail(error, "it needs every %s of the board", names[i]);
            return gv_cure(error, "leave out --no-sched and any filter or period on that event; "
                                  "gaviald --check tells whether the board has tracepoints");
        }
        planned->judged = true;
    }
    return 0;
}

int gv_planner_add_triggers(struct gv_planner *planner, const struct gv_triggers *triggers,
                            struct gv_error *error)
{
    for (size_t i = 0; i < triggers->list.count; i++) {
        const struct gv_trigger *trigger = &triggers->list.items[i];
        if ((trigger->kind == GV__FIRING__KIND__EVENT &&
             add_tracepoint(planner, trigger, i, error) < 0) ||
            (gv_trigger_is_on_threads(trigger) && mark_scheduler(planner, error) < 0))
            return gv_context(error, "--trigger %s", trigger->text);
    }
    return 0;
}
