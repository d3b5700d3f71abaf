/*
 * Chooses the events that report stacks and mappings. Under a scope these keep to it, though the
 * scheduler's events and the task records are those of whole CPUs.
 */
#include "daemon/perf/planner.h"

#define STACK_FIELDS (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/* Moves the stacks of a CPU-wide tracepoint to a second event; see daemon/capture/stacks.h. */
static int split_off_stacks(struct gv_planner *planner, size_t index, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    struct gv_planned *wide = &plan->events.items[index];
    struct gv_planned scoped = {
        .attr = wide->attr,
        .name = wide->name,
        .use = GV_USE_STACKS,
        .reach = gv_planner_scoped(planner),
        .filter = wide->filter,
    };
    /* Two events would not agree on which hit is the Nth, so this one samples every hit. */
    scoped.attr.sample_period = 1;
    scoped.attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                              PERF_SAMPLE_RAW | (wide->attr.sample_type & STACK_FIELDS);
    scoped.serves_target =
        scoped.reach == GV_REACH_TASKS && strcmp(wide->name, GV_SWITCH_NAME) != 0;
    scoped.attr.exclude_callchain_user &= !scoped.serves_target;

    wide->attr.sample_type &= ~(uint64_t)STACK_FIELDS;
    wide->attr.sample_regs_user = wide->attr.sample_stack_user = 0;
    wide->stack_event = plan->events.count;
    return gv_planner_add(planner, scoped, error);
}

int gv_planner_confine_stacks(struct gv_planner *planner, struct gv_error *error)
{
    const struct gv_plan *plan = planner->plan;
    for (size_t i = 0; gv_scope_narrows(&plan->scope) && i < plan->events.count; i++) {
        const struct gv_planned *planned = &plan->events.items[i];
        if (planned->reach == GV_REACH_CPU && !planned->breakpoint &&
            planned->attr.sample_type & STACK_FIELDS && split_off_stacks(planner, i, error) < 0)
            return -1;
    }
    return 0;
}

/*
 * No event asks for build ids. The kernel would leave that flag set in the records that it writes
 * next for other users of perf, and perf record aborts on those.
 */
int gv_planner_add_mappings(struct gv_planner *planner, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    GV_EACH (planned, &plan->events)
        plan->mappings |= !!(planned->attr.sample_type & (PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN));
    if (!plan->mappings)
        return 0;
    enum gv_reach reach = gv_planner_scoped(planner);
    /* Under a cgroup, the CPU-wide records show that a process mapped something while outside. */
    GV_EACH (planned, &plan->events)
        if (planned->attr.task && (planned->reach == reach || reach == GV_REACH_CGROUP))
            planned->attr.mmap = planned->attr.mmap2 = 1;
    if (reach == gv_planner_widest(planner))
        return 0;
    struct gv_planned scoped = {
        .attr = gv_abilities_attr(&plan->abilities, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY),
        .name = "the scope's side-band event",
        .use = GV_USE_SIDE_BAND,
        .reach = reach,
        .mappings_only = true,
    };
    scoped.attr.mmap = scoped.attr.mmap2 = 1;
    return gv_planner_add(planner, scoped, error);
}
