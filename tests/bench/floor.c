/*
 * floor [FIELDS]: opens the events of a default capture, and discards what they write until it is
 * interrupted. No recorder of them can cost a workload less. FIELDS are bits to flip in the
 * switches' sample_type, to measure what each adds.
 */
#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "daemon/perf/group.h"
#include "daemon/system/topology.h"

struct floor {
    struct gv_plan *plan;
    GV_VECTOR(struct gv_group *) groups;
    GV_VECTOR(struct pollfd) waits;
};

static int open_all(struct floor *floor, uint64_t fields, struct gv_error *error)
{
    GV_SCOPED(gv_options_clear) struct gv_options options;
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset online = {0};
    gv_options_init(&options);
    floor->plan = gv_plan_new(&options, 0, error);
    if (!floor->plan || gv_topology_cpus("online", &online, error) < 0)
        return -1;
    GV_EACH (planned, &floor->plan->events)
        if (planned->type == floor->plan->switch_type)
            planned->attr.sample_type ^= fields;
    GV_EACH_CPU (cpu, &online) {
        struct gv_group *group = gv_group_new(floor->plan, (uint32_t)cpu, true, error);
        if (!group || gv_group_enable(group, GV_ALL_MEMBERS, error) < 0)
            return -1;
        if (!GV_PUSH(&floor->groups, group) ||
            !GV_PUSH(&floor->waits, (struct pollfd){group->members[0].fd, POLLIN}))
            return gv_fail_memory(error);
    }
    return 0;
}

static void on_interrupt(int number)
{
    _exit(0);
}

int main(int argc, char **argv)
{
    static struct floor floor;
    struct gv_error error;
    if (open_all(&floor, argc > 1 ? strtoull(argv[1], NULL, 0) : 0, &error) < 0)
        return gv_error_report(&error);
    signal(SIGINT, on_interrupt);
    fputs("discarding\n", stderr);
    while (poll(floor.waits.items, floor.waits.count, -1) >= 0)
        GV_EACH (group, &floor.groups)
            gv_ring_consume(&(*group)->ring, gv_ring_waiting(&(*group)->ring));
    return 1;
}
