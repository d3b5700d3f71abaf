#include "daemon/perf/planner.h"

#include <sys/ioctl.h>

#include "protocol/message.h"

bool gv_plan_places(const struct gv_plan *plan, const struct gv_planned *planned, uint32_t cpu)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset cpus = {0};
    if (planned->use != GV_USE_SIDE_BAND && !gv_plan_has_cpu(plan, cpu))
        return false;
    return !planned->cpus || (gv_cpuset_parse(&cpus, planned->cpus, &(struct gv_error){0}) == 0 &&
                              gv_cpuset_has(&cpus, cpu));
}

static int fail_open(const struct gv_planned *planned, int leader, int code, struct gv_error *error)
{
    uint32_t type = planned->attr.type;
    gv_fail_perf_open(error, code, planned->name);
    if (code == EMFILE)
        return gv_cure(error,
                       "ask for fewer events, CPUs or threads, or raise gaviald's ulimit -n");
    if (code == ENOENT && planned->reach == GV_REACH_CGROUP && type == PERF_TYPE_SOFTWARE)
        return gv_cure(error, "the cgroup needs the perf_event controller (CONFIG_CGROUP_PERF)");
    if (planned->breakpoint && code != EACCES && code != EPERM && code != ENODEV) {
        gv_fail(error, "the kernel will not probe %s", planned->name);
        return gv_cure(error, planned->breakpoint->target->program
                                  ? "it cannot step one of its instructions; probe a caller"
                                  : "it keeps some of its functions from probes; probe a caller");
    }
    if (!gv_counter_takes_turns(&planned->attr) ||
        (code != ENOENT && code != EINVAL && code != EOPNOTSUPP))
        return -1;
    if (code == ENOENT) {
        gv_fail(error, "cannot open %s: no PMU of the board counts it", planned->name);
        return gv_cure(error, "gavial list TARGET shows what the board has");
    }
    if (leader >= 0)
        return gv_cure(error, "counters that are read at each switch must fit on one PMU at once");
    return gv_cure(error, planned->attr.sample_period
                              ? "its PMU may only count: leave out -c, the period and modifiers"
                              : "its PMU may take no modifiers, or count only for whole CPUs");
}

int gv_plan_open(const struct gv_plan *plan, const struct gv_planned *planned, pid_t tid, int cpu,
                 int leader, struct gv_error *error)
{
    pid_t pid = planned->reach == GV_REACH_TASKS    ? tid
                : planned->reach == GV_REACH_DAEMON ? getpid()
                                                    : -1;
    GV_SCOPED(gv_close)
    int fd = planned->reach == GV_REACH_CGROUP
                 ? gv_perf_open_cgroup(&planned->attr, plan->scope.cgroup, cpu, leader)
                 : gv_perf_open(&planned->attr, pid, cpu, leader);
    if (fd < 0)
        return fail_open(planned, leader, -fd, error);
    if (!planned->filter || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, planned->filter) == 0)
        return gv_take_fd(&fd);
    gv_fail(error, "the kernel refuses the filter '%s' for %s", planned->filter, planned->name);
    return gv_cure(error,
                   "gavial list TARGET %s shows its fields; compare them with ==, !=, <, >, & or "
                   "~, and join with && or ||",
                   planned->name);
}

int gv_plan_note(struct gv_plan *plan, const struct gv_error *note, struct gv_error *error)
{
    Gv__Problem *problem =
        GV_MESSAGE_ADD(plan->attrs, notes, &gv__problem__descriptor, &plan->arena);
    return gv_problem_set(problem, note, &plan->arena) ? 0 : gv_fail_memory(error);
}

int gv_planner_failed(struct gv_planner *planner, const struct gv_event_spec *spec,
                      const struct gv_error *why, struct gv_error *error)
{
    struct gv_arena *arena = &planner->plan->arena;
    if (!planner->failures++)
        planner->first_failure = *why;
    if (spec->count) {
        Gv__Counter *counter = gv_planner_counter(planner, spec);
        if (counter)
            counter->problem = gv_message_new(&gv__problem__descriptor, arena);
        if (!counter || !gv_problem_set(counter->problem, why, arena))
            return gv_fail_memory(error);
    }
    if (planner->failures <= GV_MAX_FAILURES_NOTED)
        return gv_plan_note(planner->plan, why, error);
    if (planner->failures > GV_MAX_FAILURES_NOTED + 1)
        return 0;
    struct gv_error more;
    gv_fail(&more, "more events failed, from %s on", spec->name);
    return gv_plan_note(planner->plan, &more, error);
}

enum gv_reach gv_planner_scoped(const struct gv_planner *planner)
{
    const struct gv_scope *scope = &planner->plan->scope;
    if (scope->roots.list.count)
        return GV_REACH_TASKS;
    return scope->cgroup >= 0 ? GV_REACH_CGROUP : GV_REACH_CPU;
}

enum gv_reach gv_planner_widest(const struct gv_planner *planner)
{
    return planner->plan->abilities.whole_board ? GV_REACH_CPU : GV_REACH_TASKS;
}

int gv_planner_add(struct gv_planner *planner, struct gv_planned planned, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    planned.type = GV_NO_TYPE;
    planned.attr.inherit = planned.reach == GV_REACH_TASKS;
    planned.attr.disabled = !planned.leader;
    /* Counters take turns on a PMU that has too few; samples must not. */
    planned.attr.pinned = !planned.leader && planned.use != GV_USE_COUNTER;
    planned.leader = planned.leader ?: plan->events.count;
    const char **texts[] = {&planned.name, &planned.filter, &planned.cpus};
    for (size_t i = 0; i < GV_LENGTH(texts); i++)
        if (*texts[i] && !(*texts[i] = gv_arena_string(&plan->arena, *texts[i])))
            return gv_fail_memory(error);
    return GV_PUSH(&plan->events, planned) ? 0 : gv_fail_memory(error);
}

static int keep_trial(struct gv_plan *plan, int fd, struct gv_error *error)
{
    if (fd < 0 || GV_PUSH(&plan->trials, fd))
        return fd;
    close(fd);
    return gv_fail_memory(error);
}

/* A member is tried with the rest of its group, since a PMU has room for only so many. */
static int try_in_group(struct gv_plan *plan, const struct gv_planned *planned, int cpu,
                        struct gv_error *error)
{
    size_t kept = plan->trials.count;
    int leader = -1, fd = 0;
    for (const struct gv_planned *member = &plan->events.items[planned->leader];
         fd >= 0 && member <= planned; member++) {
        if (member->leader != planned->leader || !gv_plan_places(plan, member, (uint32_t)cpu))
            continue;
        fd = keep_trial(plan, gv_plan_open(plan, member, 0, cpu, leader, error), error);
        leader = leader < 0 ? fd : leader;
    }
    while (plan->trials.count > kept)
        close(plan->trials.items[--plan->trials.count]);
    return fd;
}

static int try_on(struct gv_planner *planner, const struct gv_planned *planned, int cpu,
                  struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    int fd = planned->reach == GV_REACH_TASKS ? gv_fail(error, "the process has exited")
                                              : gv_plan_open(plan, planned, 0, cpu, -1, error);
    for (size_t i = 0; planned->reach == GV_REACH_TASKS && i < planner->threads.list.count; i++) {
        fd = gv_plan_open(plan, planned, planner->threads.list.items[i], cpu, -1, error);
        if (fd >= 0 || error->code != ESRCH)
            break;
    }
    if (keep_trial(plan, fd, error) < 0)
        return -1;
    return gv_counter_takes_turns(&planned->attr) && planned->leader != plan->events.count - 1
               ? try_in_group(plan, planned, cpu, error)
               : 0;
}

int gv_planner_try(struct gv_planner *planner, struct gv_planned planned, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    if (gv_planner_add(planner, planned, error) < 0)
        return -1;
    /* With none of its CPUs online, it is taken on trust. A CPU may fail for its own reasons. */
    int result = 0;
    GV_EACH_CPU (cpu, &planner->online) {
        if (!gv_plan_places(plan, &planned, (uint32_t)cpu))
            continue;
        result = try_on(planner, &GV_LAST(&plan->events), cpu, error);
        if (result >= 0 || (error->code != ENODEV && error->code != EBUSY))
            break;
    }
    plan->events.count -= result < 0;
    return result < 0 ? -1 : 0;
}

Gv__EventType *gv_planner_type(struct gv_planner *planner, size_t first, const char *name,
                               Gv__EventType__Kind kind, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    Gv__EventType *type =
        GV_MESSAGE_ADD(plan->attrs, events, &gv__event_type__descriptor, &plan->arena);
    bool made = type && gv_message_set_text(&type->name, name, &plan->arena);
    if (made && first < plan->events.count) {
        const struct gv_planned *planned = &plan->events.items[first];
        type->parts = gv_perf_parts(&planned->attr);
        type->period = planned->attr.sample_period;
        type->stack_pointer = gv_stack_pointer_among(planned->attr.sample_regs_user);
        type->attr.len = sizeof(planned->attr);
        type->attr.data = gv_arena_copy(&plan->arena, &planned->attr, sizeof(planned->attr));
        made = type->attr.data &&
               gv_message_set_text(&type->filter, planned->filter ?: "", &plan->arena);
    }
    if (!made) {
        gv_fail_memory(error);
        return NULL;
    }
    type->kind = kind;
    for (size_t i = first; i < plan->events.count; i++)
        plan->events.items[i].type = (int)plan->attrs->n_events - 1;
    return type;
}

int gv_planner_want_stacks(struct gv_planner *planner, enum gv_call_graph mode,
                           struct perf_event_attr *attr, struct gv_error *error)
{
    if (mode <= GV_CALL_GRAPH_NONE)
        return 0;
    const struct gv_abilities *abilities = &planner->plan->abilities;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_TID;
    attr->exclude_callchain_kernel = !abilities->kernel;
    if (mode == GV_CALL_GRAPH_FP)
        return 0;
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->exclude_callchain_user = 1;
    attr->sample_stack_user = planner->options->stack_size ?: GV_DEFAULT_STACK_SIZE;
    attr->sample_regs_user = gv_unwinding_registers(abilities);
    if (attr->sample_regs_user)
        return 0;
    gv_fail(error, "this board cannot sample user registers, which --call-graph dwarf needs");
    return gv_cure(error, "use --call-graph fp");
}
