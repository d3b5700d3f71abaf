/*
 * Has a plan take its switches from a BPF program, where that gives the same events for less.
 *
 * The tracepoint's place in each group goes to a dummy event, which is the program's gate: so
 * switches start, pause and die with their group. The program counts them for the ledger, as perf
 * would.
 */
#include "common/free_memory.h"
#include "daemon/perf/planner.h"
#include "daemon/system/topology.h"
#include "protocol/message.h"

/* Each slot stands for this much of --mmap-pages, so that both kinds of ring last about as long. */
#define BYTES_FOR_A_SLOT 128
#define FEWEST_SLOTS 32
#define LARGEST_RING (32 * GV_MIB)

static int check_need(const struct gv_planner *planner, const struct gv_planned *switches,
                      struct gv_error *error)
{
    uint64_t plain = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;
    if (planner->switch_trial >= planner->plan->trials.count)
        return gv_fail(error, "none of its CPUs is online");
    if (planner->plan->attrs->kernel_word_size != sizeof(uint64_t))
        return gv_fail(error, "a 32-bit kernel has no atomic operations for BPF");
    if (planner->plan->attrs->events[switches->type]->state_encoding >
        GV__STATE_ENCODING__STATE_FLAGS)
        return gv_fail(error, "this kernel records states in a way of its own");
    if (switches->attr.sample_type & PERF_SAMPLE_TID)
        return gv_fail(error, "only a perf sample has the ids of a PID namespace");
    if (switches->attr.sample_type != plain || switches->stack_event)
        return gv_fail(error, "only a perf sample has a stack, or a count to audit");
    return 0;
}

/* The program's rings are made at once, for every CPU that may ever come. */
static int count_rings(const struct gv_plan *plan, uint32_t *count, struct gv_error *error)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset possible = {0};
    if (gv_topology_cpus("possible", &possible, error) < 0)
        return -1;
    GV_EACH_CPU (cpu, &possible)
        *count = (uint32_t)cpu + 1;
    if (plan->ring_size > LARGEST_RING ||
        (uint64_t)plan->ring_size * *count > gv_memory_available() / 32)
        return gv_fail(error, "rings for %u possible CPUs would take too much memory", *count);
    return 0;
}

static int attach(struct gv_planner *planner, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    const Gv__EventType *type = plan->attrs->events[plan->switch_type];
    uint32_t count = 0;
    if (check_need(planner, &plan->events.items[planner->switch_leader], error) < 0 ||
        count_rings(plan, &count, error) < 0)
        return -1;
    GV_AUTO(tep_free) struct tep_handle *formats = gv_formats_new(plan->attrs->kernel_word_size);
    if (!formats)
        return gv_fail_memory(error);
    struct tep_event *format = gv_formats_add(formats, type->name, type->format, error);
    uint32_t slots = (uint32_t)GV_MAX(plan->ring_size / BYTES_FOR_A_SLOT, FEWEST_SLOTS);
    int *trial = &plan->trials.items[planner->switch_trial];
    plan->switch_rings = format ? gv_switch_rings_new(format, *trial, count, slots, error) : NULL;
    *trial = plan->switch_rings ? -1 : *trial;
    return plan->switch_rings ? 0 : -1;
}

int gv_planner_take_switches_by_bpf(struct gv_planner *planner, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    if (plan->switch_type == GV_NO_TYPE || attach(planner, &plan->why_not_bpf) < 0)
        return 0;
    plan->attrs->switches_by_bpf = true;
    struct gv_planned *gate = &plan->events.items[planner->switch_leader];
    gate->use = GV_USE_SWITCH_GATE;
    gate->attr.type = PERF_TYPE_SOFTWARE;
    gate->attr.config = PERF_COUNT_SW_DUMMY;
    gate->attr.sample_period = 0;

    struct gv_planned bell = {
        .attr = gv_abilities_attr(&plan->abilities, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT),
        .name = "the BPF program's output",
        .use = GV_USE_SWITCH_BELL,
        .reach = GV_REACH_CPU,
    };
    bell.attr.wakeup_events = 1;
    return gv_planner_add(planner, bell, error);
}
