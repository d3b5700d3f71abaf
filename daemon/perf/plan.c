#include "daemon/perf/plan.h"

#include <sys/resource.h>

#include "common/clock.h"
#include "daemon/perf/planner.h"
#include "daemon/system/procfs.h"
#include "daemon/system/topology.h"
#include "daemon/system/tracefs.h"
#include "protocol/message.h"

#define DEFAULT_RING_SIZE GV_MIB
#define CHAINS_RING_SIZE (4 * GV_MIB)
#define USER_STACKS_RING_SIZE (16 * GV_MIB)

static struct gv_planned dummy(const struct gv_planner *planner, const char *name, enum gv_use use)
{
    return (struct gv_planned){
        .attr =
            gv_abilities_attr(&planner->plan->abilities, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY),
        .name = name,
        .use = use,
        .reach = gv_planner_widest(planner),
    };
}

static int add_side_band(struct gv_planner *planner, struct gv_error *error)
{
    struct gv_planned planned = dummy(planner, "the side-band event", GV_USE_SIDE_BAND);
    /* A ring whose owner follows a thread would hang up when that thread exits. */
    struct gv_planned owner = planned;
    owner.reach = GV_REACH_DAEMON;
    if (planned.reach == GV_REACH_TASKS && gv_planner_add(planner, owner, error) < 0)
        return -1;
    planned.attr.comm = planned.attr.comm_exec = planned.attr.task = 1;
    return gv_planner_add(planner, planned, error);
}

static int add_switch_records(struct gv_planner *planner, struct gv_error *error)
{
    struct gv_planned planned = dummy(planner, "context-switch", GV_USE_SAMPLES);
    planned.attr.context_switch = 1;
    planned.attr.sample_type |= PERF_SAMPLE_TID;
    planner->switch_leader = planner->plan->events.count;
    if (gv_planner_add(planner, planned, error) < 0)
        return -1;
    Gv__EventType *type = gv_planner_type(planner, planner->switch_leader, planned.name,
                                          GV__EVENT_TYPE__KIND__CONTEXT_SWITCH, error);
    if (type)
        type->parts = GV_PART_IDS | GV_PART_MISC | GV_PART_RAW;
    return type ? 0 : -1;
}

/* Events that follow a process see its switches out only, so they cannot use the tracepoint. */
static int add_switches(struct gv_planner *planner, const struct gv_wish *wish,
                        struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    struct gv_error note = plan->abilities.limit;
    if (plan->abilities.whole_board && gv_planner_grant(planner, &wish->spec, &note) == 0) {
        planner->successes += wish->asked;
        return 0;
    }
    if (wish->asked) {
        if (gv_planner_failed(planner, &wish->spec, &note, error) < 0)
            return -1;
    } else if (plan->abilities.whole_board) {
        gv_context(&note, "switches are recorded without their states and priorities");
        if (gv_plan_note(planner->plan, &note, error) < 0)
            return -1;
        plan->switch_note = plan->attrs->notes[plan->attrs->n_notes - 1];
    }
    return planner->options->no_sched ? 0 : add_switch_records(planner, error);
}

static int add_timer(struct gv_planner *planner, uint32_t frequency, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    uint32_t most = gv_max_timer_frequency();
    if (frequency > most) {
        struct gv_error note;
        gv_fail(&note, "the timer runs at %u Hz, not %u, since the kernel would throttle it", most,
                frequency);
        gv_cure(&note, "raise kernel.perf_event_max_sample_rate to twice the rate");
        if (gv_plan_note(planner->plan, &note, error) < 0)
            return -1;
        frequency = most;
    }
    struct gv_planned timer = {
        .attr = gv_abilities_attr(&plan->abilities, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK),
        .name = "cpu-clock",
        .use = GV_USE_SAMPLES,
        .reach = gv_planner_scoped(planner),
    };
    timer.attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    timer.attr.sample_period = GV_SECOND / GV_MAX(frequency, 1);
    /* Samples of a tickless idle CPU get the timer throttled, and its whole group with it. */
    timer.attr.exclude_idle = !planner->options->sample_idle;
    if (timer.attr.exclude_idle && timer.reach == GV_REACH_CPU)
        timer.leader = planner->switch_leader;
    if (gv_planner_want_stacks(planner, planner->timer_call_graph, &timer.attr, error) < 0 ||
        gv_planner_add(planner, timer, error) < 0)
        return -1;
    return gv_planner_type(planner, plan->events.count - 1, timer.name, GV__EVENT_TYPE__KIND__TIMER,
                           error)
               ? 0
               : -1;
}

static bool is_switches(const struct gv_wish *wish)
{
    return !wish->spec.count && !strcmp(wish->spec.name, GV_SWITCH_NAME);
}

static int grant_wishes(struct gv_planner *planner, bool counters, struct gv_error *error)
{
    GV_EACH (wish, &planner->wishes) {
        if (wish->spec.count != counters || is_switches(wish))
            continue;
        struct gv_error why;
        int result = gv_planner_grant(planner, &wish->spec, &why);
        if (result == 0)
            planner->successes += wish->asked;
        else if (why.code == ENOMEM || wish->needed)
            *error = why;
        else if (wish->asked)
            result = gv_planner_failed(planner, &wish->spec, &why, error);
        else
            result = gv_plan_note(planner->plan, &why, error);
        if (result < 0)
            return -1;
    }
    return 0;
}

static int add_events(struct gv_planner *planner, uint32_t frequency, struct gv_error *error)
{
    bool any_counter = false;
    GV_EACH (wish, &planner->wishes) {
        any_counter |= wish->spec.count;
        if (is_switches(wish) && add_switches(planner, wish, error) < 0)
            return -1;
    }
    if ((planner->has_timer && add_timer(planner, frequency, error) < 0) ||
        grant_wishes(planner, false, error) < 0)
        return -1;
    if (any_counter &&
        (gv_planner_begin_counters(planner, error) < 0 || grant_wishes(planner, true, error) < 0 ||
         gv_planner_end_counters(planner, error) < 0))
        return -1;
    if (planner->failures && !planner->successes) {
        *error = planner->first_failure;
        return planner->failures > 1
                   ? gv_context(error, "none of the %zu events opens", planner->failures)
                   : -1;
    }
    if (!planner->options->audit || gv_planner_scoped(planner) != GV_REACH_TASKS)
        return 0;
    struct gv_error note;
    gv_fail(&note, "events that follow a process carry no count to audit; the scheduler's do");
    return gv_plan_note(planner->plan, &note, error);
}

static int choose_cpus(struct gv_planner *planner, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset present = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer list = {0};
    if (gv_topology_cpus("online", &planner->online, error) < 0 ||
        gv_topology_cpus("present", &present, error) < 0)
        return -1;
    GV_EACH_CPU (cpu, &planner->options->cpus) {
        if (!gv_cpuset_has(&present, (uint32_t)cpu)) {
            gv_cpuset_format(&present, &list);
            gv_fail_usage(error, "the board has no CPU %d", cpu);
            return gv_cure(error, "its CPUs are %s", list.size ? (char *)list.data : "unknown");
        }
        if (!gv_cpuset_add(&plan->cpus, (uint32_t)cpu))
            return gv_fail_memory(error);
    }
    gv_cpuset_format(&plan->cpus, &list);
    return !list.size || gv_message_set_text(&plan->attrs->cpus, (char *)list.data, &plan->arena)
               ? 0
               : gv_fail_memory(error);
}

static int follow(struct gv_planner *planner, pid_t command, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    Gv__Attrs *attrs = plan->attrs;
    if (gv_scope_init(&plan->scope, planner->options, command, error) < 0 ||
        gv_scope_threads(&plan->scope, &planner->threads, error) < 0)
        return -1;
    plan->follows_command = command;
    attrs->n_pids = plan->scope.roots.list.count;
    attrs->pids = plan->scope.roots.list.items;
    if (!gv_message_set_text(&attrs->cgroup, planner->options->cgroup ?: "", &plan->arena))
        return gv_fail_memory(error);
    /* Each event takes a descriptor for each CPU and thread. */
    struct rlimit files;
    if ((planner->options->pids.count || planner->options->specs.count ||
         planner->spans->probes.count) &&
        getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    return 0;
}

static int choose_scope(struct gv_planner *planner, pid_t command, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    const struct gv_event_options *options = planner->options;
    struct gv_error note;
    plan->attrs->user_only = !plan->abilities.kernel;
    if (plan->abilities.whole_board) {
        if (follow(planner, options->command_only ? command : 0, error) < 0)
            return -1;
        return gv_scan_check(&note) < 0 ? gv_plan_note(planner->plan, &note, error) : 0;
    }
    note = plan->abilities.limit;
    if (options->cgroup || (!command && !options->pids.count)) {
        *error = note;
        return gv_cure(error, "%s; or capture a command of your own, after --", note.cure);
    }
    plan->pid = options->pids.count ? -1 : command;
    plan->attrs->command_only = true;
    if (follow(planner, GV_MAX(plan->pid, 0), error) < 0)
        return -1;
    gv_context(&note, "only the %s is captured%s", options->pids.count ? "process" : "command",
               plan->abilities.kernel ? "" : ", and only its user code is sampled");
    return gv_plan_note(planner->plan, &note, error);
}

static size_t wanted_ring_size(const struct gv_plan *plan)
{
    uint64_t fields = 0;
    GV_EACH (planned, &plan->events)
        fields |= planned->breakpoint ? 0 : planned->attr.sample_type;
    if (fields & PERF_SAMPLE_STACK_USER)
        return USER_STACKS_RING_SIZE;
    return plan->targets || fields & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_READ) ? CHAINS_RING_SIZE
                                                                                : DEFAULT_RING_SIZE;
}

/* The capture then fits the rings to the free memory. */
static void choose_ring(struct gv_planner *planner, const struct gv_options *options)
{
    struct gv_plan *plan = planner->plan;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint64_t chosen = options->ring_size ?: (uint64_t)options->ring_pages * page;
    plan->ring_chosen = chosen;
    if (chosen) {
        for (plan->ring_size = page; plan->ring_size < GV_MIN(chosen, 1024 * GV_MIB);)
            plan->ring_size *= 2;
        return;
    }
    uint64_t lockable = gv_lockable_ring_size(GV_MAX(gv_cpuset_count(&planner->online), 1));
    plan->ring_size = wanted_ring_size(plan);
    while (plan->ring_size > page && plan->ring_size + page > lockable)
        plan->ring_size /= 2;
}

static void clear_planner(struct gv_planner *planner)
{
    gv_cpuset_clear(&planner->online);
    gv_tids_clear(&planner->threads);
    gv_close(&planner->tracefs);
    GV_RELEASE(&planner->wishes);
}

static int make(struct gv_plan *plan, const struct gv_options *options, pid_t command,
                struct gv_error *error)
{
    GV_SCOPED(clear_planner)
    struct gv_planner planner = {plan, &options->events, &options->spans, .tracefs = -1};
    uname(&planner.system);
    *plan = (struct gv_plan){
        .pid = -1, .scope.cgroup = -1, .switch_type = GV_NO_TYPE, .reading_type = GV_NO_TYPE};
    plan->attrs = gv_message_new(&gv__attrs__descriptor, &plan->arena);
    if (!plan->attrs)
        return gv_fail_memory(error);
    plan->attrs->resolution = options->resolution;
    if (gv_event_options_check(&options->events, command, error) < 0 ||
        gv_abilities_find(&plan->abilities, error) < 0 || choose_cpus(&planner, error) < 0 ||
        choose_scope(&planner, command, error) < 0)
        return -1;
    planner.tracefs = gv_tracefs_open(&planner.tracefs_error);
    plan->attrs->kernel_word_size = gv_kernel_word_size(planner.tracefs);
    planner.has_timer =
        options->frequency && (!options->events.period || gv_options_has(options, "frequency"));
    if (gv_planner_gather(&planner, error) < 0 || add_side_band(&planner, error) < 0 ||
        add_events(&planner, options->frequency, error) < 0 ||
        gv_planner_add_probes(&planner, options, error) < 0 ||
        gv_planner_add_triggers(&planner, &options->triggers, error) < 0 ||
        gv_planner_confine_stacks(&planner, error) < 0 ||
        gv_planner_add_mappings(&planner, error) < 0)
        return -1;
    gv_planner_add_process_events(&planner, options->arguments);
    choose_ring(&planner, options);
    return options->no_bpf ? 0 : gv_planner_take_switches_by_bpf(&planner, error);
}

struct gv_plan *gv_plan_new(const struct gv_options *options, pid_t command, struct gv_error *error)
{
    GV_AUTO(gv_plan_free) struct gv_plan *plan = calloc(1, sizeof(*plan));
    if ((plan ? make(plan, options, command, error) : gv_fail_memory(error)) < 0)
        return NULL;
    return GV_TAKE(plan);
}

void gv_plan_free(struct gv_plan *plan)
{
    if (!plan)
        return;
    gv_switch_rings_free(plan->switch_rings);
    GV_EACH (fd, &plan->trials)
        gv_close(fd);
    GV_RELEASE(&plan->trials);
    GV_RELEASE(&plan->events);
    gv_targets_free(plan->targets);
    gv_scope_clear(&plan->scope);
    gv_cpuset_clear(&plan->cpus);
    gv_arena_clear(&plan->arena);
    free(plan);
}
