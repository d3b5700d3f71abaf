#include "daemon/perf/plan.h"

#include "common/clock.h"
#include "common/units.h"
#include "daemon/system/board.h"
#include "daemon/system/procfs.h"
#include "daemon/system/topology.h"
#include "daemon/system/tracefs.h"
#include "protocol/message.h"
#include "protocol/tracepoint.h"

#define DEFAULT_RING_SIZE GV_MIB
#define SMALLEST_DEFAULT_RING (64 * GV_KIB)

static int add_note(struct gv_plan *plan, const struct gv_error *note, struct gv_error *error)
{
    Gv__Problem *problem =
        GV_MESSAGE_ADD(plan->attrs, notes, &gv__problem__descriptor, &plan->arena);
    if (!problem || !gv_message_set_text(&problem->cause, note->cause, &plan->arena) ||
        !gv_message_set_text(&problem->cure, note->cure, &plan->arena))
        return gv_fail_memory(error);
    return 0;
}

/* A `leader` of 0 makes it lead a group of its own. */
static bool add_event(struct gv_plan *plan, const char *name, struct perf_event_attr *attr,
                      size_t leader, int type)
{
    attr->inherit = plan->pid >= 0;
    attr->pinned = attr->disabled = !leader;
    return GV_PUSH(&plan->events,
                   (struct gv_planned){*attr, name, leader ? leader : plan->events.count, type});
}

/* Adds an event whose samples are recorded. Returns its type, or NULL when out of memory. */
static Gv__EventType *add_sampled(struct gv_plan *plan, const char *name, Gv__EventType__Kind kind,
                                  struct perf_event_attr attr, size_t leader)
{
    Gv__EventType *type =
        GV_MESSAGE_ADD(plan->attrs, events, &gv__event_type__descriptor, &plan->arena);
    if (!type || !gv_message_set_text(&type->name, name, &plan->arena) ||
        !add_event(plan, type->name, &attr, leader, (int)plan->attrs->n_events - 1))
        return NULL;
    type->kind = kind;
    type->parts = gv_perf_parts(&attr);
    type->period = attr.sample_period;
    type->attr =
        (ProtobufCBinaryData){sizeof(attr), gv_arena_copy(&plan->arena, &attr, sizeof(attr))};
    return type->attr.data ? type : NULL;
}

static int add_side_band(struct gv_plan *plan, struct gv_error *error)
{
    struct perf_event_attr attr =
        gv_probe_attr(&plan->abilities, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.comm = attr.comm_exec = attr.task = 1;
    if (plan->mappings)
        gv_probe_want_mappings(&plan->abilities, &attr);
    return add_event(plan, "the side-band event", &attr, 0, GV_NO_TYPE) ? 0 : gv_fail_memory(error);
}

static int try_event(struct gv_plan *plan, const struct perf_event_attr *attr, const char *name,
                     struct gv_error *error)
{
    GV_SCOPED(gv_close) int fd = gv_perf_open(attr, plan->pid, plan->abilities.cpu, -1);
    if (fd < 0)
        return gv_fail_perf_open(error, -fd, name);
    if (!GV_RESERVE(&plan->trials, plan->trials.count + 1))
        return gv_fail_memory(error);
    plan->trials.items[plan->trials.count++] = gv_take_fd(&fd);
    return 0;
}

static int add_sched_switch(struct gv_plan *plan, int tracefs, struct gv_error *error)
{
    static const char name[] = "sched:sched_switch";
    GV_SCOPED(gv_buffer_clear) struct gv_buffer format = {0};
    GV_AUTO(tep_free) struct tep_handle *formats = gv_formats_new(plan->attrs->kernel_word_size);
    if (!formats)
        return gv_fail_memory(error);
    if (gv_tracefs_format(tracefs, name, &format, error) < 0)
        return -1;
    struct tep_event *event = gv_formats_add(formats, name, (const char *)format.data, error);
    if (!event)
        return -1;
    const struct tep_format_field *next_pid = tep_find_field(event, "next_pid");
    if (!next_pid)
        return gv_fail(error, "%s has no field next_pid", name);

    /* The raw fields name both tasks. Only in a PID namespace do the sample's ids add anything. */
    struct perf_event_attr attr =
        gv_probe_attr(&plan->abilities, PERF_TYPE_TRACEPOINT, (uint64_t)event->id);
    attr.sample_type |= PERF_SAMPLE_RAW | (gv_board_in_pid_namespace() ? PERF_SAMPLE_TID : 0);
    if (try_event(plan, &attr, name, error) < 0)
        return -1;
    Gv__EventType *type = add_sampled(plan, name, GV__EVENT_TYPE__KIND__TRACEPOINT, attr, 0);
    if (!type || !gv_message_set_text(&type->format, (const char *)format.data, &plan->arena))
        return gv_fail_memory(error);
    type->counting = GV__EVENT_TYPE__COUNTING__HITS;
    plan->switch_type = GV_LAST(&plan->events).type;
    plan->next_tid_offset = (uint32_t)next_pid->offset;
    return gv_tracepoint_layout(event, &plan->arena, &type->layout, error);
}

static int add_switch_records(struct gv_plan *plan, struct gv_error *error)
{
    struct perf_event_attr attr =
        gv_probe_attr(&plan->abilities, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.context_switch = 1;
    attr.sample_type |= PERF_SAMPLE_TID;
    Gv__EventType *type =
        add_sampled(plan, "context-switch", GV__EVENT_TYPE__KIND__CONTEXT_SWITCH, attr, 0);
    if (!type)
        return gv_fail_memory(error);
    type->parts = GV_PART_IDS | GV_PART_MISC | GV_PART_RAW;
    return 0;
}

/* Events that follow a process see its switches out only, so they cannot use the tracepoint. */
static int add_switches(struct gv_plan *plan, struct gv_error *error)
{
    struct gv_error note;
    GV_SCOPED(gv_close) int tracefs = plan->pid < 0 ? gv_tracefs_open(&note) : -1;
    plan->attrs->kernel_word_size = gv_kernel_word_size(tracefs);
    if (tracefs >= 0 && add_sched_switch(plan, tracefs, &note) == 0)
        return 0;
    if (plan->pid < 0) {
        gv_context(&note, "switches are recorded without their states and priorities");
        if (add_note(plan, &note, error) < 0)
            return -1;
        plan->switch_note = plan->attrs->notes[plan->attrs->n_notes - 1];
    }
    return add_switch_records(plan, error);
}

static int add_timer(struct gv_plan *plan, uint32_t frequency, size_t leader,
                     struct gv_error *error)
{
    uint32_t most = gv_probe_max_frequency();
    if (frequency > most) {
        struct gv_error note;
        gv_fail(&note, "the timer runs at %u Hz, not %u, since the kernel would throttle it", most,
                frequency);
        gv_cure(&note, "raise kernel.perf_event_max_sample_rate to twice the rate");
        if (add_note(plan, &note, error) < 0)
            return -1;
        frequency = most;
    }
    struct perf_event_attr attr =
        gv_probe_attr(&plan->abilities, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    attr.sample_period = GV_SECOND / frequency;
    /* Samples of a tickless idle CPU get the timer throttled, and its whole group with it. */
    attr.exclude_idle = 1;
    return add_sampled(plan, "cpu-clock", GV__EVENT_TYPE__KIND__TIMER, attr, leader)
               ? 0
               : gv_fail_memory(error);
}

static int choose_scope(struct gv_plan *plan, pid_t command, struct gv_error *error)
{
    struct gv_error note;
    plan->attrs->user_only = !plan->abilities.kernel;
    if (plan->abilities.whole_board)
        return gv_scan_check(&note) < 0 ? add_note(plan, &note, error) : 0;
    note = plan->abilities.limit;
    if (!command) {
        *error = note;
        return gv_cure(error, "%s; or capture a command of your own, after --", note.cure);
    }
    plan->pid = command;
    plan->attrs->command_only = true;
    gv_context(&note, "only the command is captured%s",
               plan->abilities.kernel ? "" : ", and only its user code is sampled");
    return add_note(plan, &note, error);
}

static int choose_ring(struct gv_plan *plan, const struct gv_options *options,
                       struct gv_error *error)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset online = {0};
    if (gv_topology_cpus("online", &online, error) < 0)
        return -1;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), cpus = GV_MAX(gv_cpuset_count(&online), 1);
    uint64_t available = gv_board_memory("/proc/meminfo", "MemAvailable") ?: UINT64_MAX;
    uint64_t chosen = options->ring_size ?: (uint64_t)options->ring_pages * page;
    plan->ring_chosen = chosen;
    if (chosen) {
        for (plan->ring_size = page; plan->ring_size < GV_MIN(chosen, 1024 * GV_MIB);)
            plan->ring_size *= 2;
        if (plan->ring_size <= available / 2 / cpus)
            return 0;
        gv_fail(error, "%zu rings of %s would take over half of the board's free memory (%s)", cpus,
                gv_format_size(plan->ring_size).text, gv_format_size(available).text);
        return gv_cure(error, "lower --mmap-pages");
    }
    uint64_t share = GV_MAX(available / 16 / cpus, SMALLEST_DEFAULT_RING),
             lockable = gv_probe_lockable(cpus);
    plan->ring_size = DEFAULT_RING_SIZE;
    while (plan->ring_size > page && (plan->ring_size > share || plan->ring_size + page > lockable))
        plan->ring_size /= 2;
    return 0;
}

static int make(struct gv_plan *plan, const struct gv_options *options, pid_t command,
                struct gv_error *error)
{
    plan->pid = -1;
    plan->switch_type = GV_NO_TYPE;
    plan->mappings = options->frequency;
    plan->attrs = gv_message_new(&gv__attrs__descriptor, &plan->arena);
    if (!plan->attrs)
        return gv_fail_memory(error);
    if (gv_probe(&plan->abilities, error) < 0 || choose_scope(plan, command, error) < 0 ||
        choose_ring(plan, options, error) < 0 || add_side_band(plan, error) < 0 ||
        add_switches(plan, error) < 0)
        return -1;
    return options->frequency ? add_timer(plan, options->frequency, plan->events.count - 1, error)
                              : 0;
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
    GV_EACH (fd, &plan->trials)
        gv_close(fd);
    GV_RELEASE(&plan->trials);
    GV_RELEASE(&plan->events);
    gv_arena_clear(&plan->arena);
    free(plan);
}
