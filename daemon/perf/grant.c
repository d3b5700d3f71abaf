/* Makes the events and the type, or the counter, for one wish. */
#include "daemon/perf/planner.h"
#include "daemon/perf/state_trial.h"
#include "daemon/system/board.h"
#include "daemon/system/tracefs.h"
#include "protocol/generic_events.h"
#include "protocol/message.h"

/* The kernel's timers go no faster. */
#define SHORTEST_CLOCK_PERIOD 10000
/* In nanoseconds or cycles, about a millisecond; and prime, so that it locks onto no loop. */
#define DEFAULT_PERIOD 1000003

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

Gv__Counter *gv_planner_counter(struct gv_planner *planner, const struct gv_event_spec *spec)
{
    struct gv_arena *arena = &planner->plan->arena;
    Gv__Counter *counter =
        GV_MESSAGE_ADD(planner->plan->attrs, counters, &gv__counter__descriptor, arena);
    return counter && gv_message_set_text(&counter->name, spec->name, arena) &&
                   gv_message_set_text(&counter->filter, spec->filter ?: "", arena)
               ? counter
               : NULL;
}

static void make_counter(const struct gv_planner *planner, struct gv_planned *planned)
{
    planned->use = GV_USE_COUNTER;
    planned->counter = planner->plan->attrs->n_counters;
    planned->attr.sample_period = planned->attr.sample_type = 0;
    planned->attr.sample_id_all = 0;
    planned->leader = planner->switch_reader;
    if (planned->leader)
        planned->reach = planner->plan->events.items[planned->leader].reach;
}

static bool counts_hits(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_TRACEPOINT ||
           (attr->type == PERF_TYPE_SOFTWARE && !gv_generic_is_clock(attr->type, attr->config));
}

static int make_sampler(struct gv_planner *planner, const struct gv_event_spec *spec,
                        struct gv_planned *planned, struct gv_error *error)
{
    struct perf_event_attr *attr = &planned->attr;
    planned->use = GV_USE_SAMPLES;
    attr->sample_period = spec->period ?: counts_hits(attr) ? 1 : DEFAULT_PERIOD;
    if (gv_generic_is_clock(attr->type, attr->config)) {
        attr->sample_period = GV_MAX(attr->sample_period, SHORTEST_CLOCK_PERIOD);
        attr->exclude_idle = !planner->options->sample_idle;
    }
    /* The count of an inherited event is in as many parts as there are threads. */
    if (planner->options->audit && counts_hits(attr) && planned->reach != GV_REACH_TASKS)
        attr->sample_type |= PERF_SAMPLE_READ;
    return gv_planner_want_stacks(planner, spec->call_graph, attr, error);
}

static Gv__EventType *add_type(struct gv_planner *planner, size_t first, Gv__EventType__Kind kind,
                               struct gv_error *error)
{
    const struct gv_planned *planned = &planner->plan->events.items[first];
    const struct perf_event_attr *attr = &planned->attr;
    Gv__EventType *type = gv_planner_type(planner, first, planned->name, kind, error);
    if (!type)
        return NULL;
    if (counts_hits(attr) && attr->sample_period == 1 && !(attr->sample_type & PERF_SAMPLE_PERIOD))
        type->counting = GV__EVENT_TYPE__COUNTING__HITS;
    /* The drain fills it in. Asking the kernel for it would make every hit a sample. */
    if (attr->sample_type & PERF_SAMPLE_READ)
        type->parts |= GV_PART_PERIOD;
    return type;
}

static int take_as_switches(struct gv_planner *planner, struct tep_event *event,
                            struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    const struct gv_planned *planned = &GV_LAST(&plan->events);
    const struct tep_format_field *next_pid = tep_find_field(event, "next_pid");
    if (!next_pid || planned->filter || planned->attr.sample_period > 1) {
        struct gv_error note;
        gv_fail(&note, "only some switches are recorded, so run times are unknown");
        gv_cure(&note, "record " GV_SWITCH_NAME " without a filter or a period");
        return gv_plan_note(planner->plan, &note, error);
    }
    planner->switch_leader = plan->events.count - 1;
    planner->switch_trial = plan->trials.count - 1;
    plan->switch_type = planned->type;
    plan->next_tid_offset = (uint32_t)next_pid->offset;
    return 0;
}

static int sample_tracepoint(struct gv_planner *planner, const struct gv_event_spec *spec,
                             struct gv_planned planned, struct tep_event *event, const char *format,
                             struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    /* A task's own events miss its switches in, its wakeups, and what goes before those. */
    bool delays_it = starts_with(spec->name, "irq:") || starts_with(spec->name, "timer:") ||
                     starts_with(spec->name, "power:");
    if (starts_with(spec->name, "sched:") || spec->unscoped ||
        (delays_it && planner->options->latency))
        planned.reach = gv_planner_widest(planner);
    /* The raw fields name the task. Only in a PID namespace do the sample's ids add anything. */
    planned.attr.sample_type |=
        PERF_SAMPLE_RAW | (gv_board_in_pid_namespace() ? PERF_SAMPLE_TID : 0);
    /* These count nanoseconds, and would give a sample for each. */
    if (starts_with(spec->name, "sched:sched_stat_") && spec->period <= 1)
        planned.attr.sample_type |= PERF_SAMPLE_PERIOD;
    /* With any register comes the program's word size, on which a system call's name depends. */
    if (starts_with(spec->name, "raw_syscalls:") && plan->attrs->kernel_word_size > 4 &&
        strcmp(spec->filter ?: "", GV_FUTEX_32_FILTER) != 0) {
        planned.attr.sample_regs_user = gv_stack_pointer_register(&plan->abilities);
        planned.attr.sample_type |= planned.attr.sample_regs_user ? PERF_SAMPLE_REGS_USER : 0;
    }
    if (make_sampler(planner, spec, &planned, error) < 0 ||
        gv_planner_try(planner, planned, error) < 0)
        return -1;
    Gv__EventType *type =
        add_type(planner, plan->events.count - 1, GV__EVENT_TYPE__KIND__TRACEPOINT, error);
    if (!type || !gv_message_set_text(&type->format, format, &plan->arena))
        return gv_fail_memory(error);
    if (!strcmp(spec->name, GV_SWITCH_NAME))
        gv_try_state_encoding(&plan->abilities, event, type);
    if (!strcmp(spec->name, GV_SWITCH_NAME) && take_as_switches(planner, event, error) < 0)
        return -1;
    return gv_tracepoint_layout(event, &plan->arena, &type->layout, error);
}

static int grant_tracepoint(struct gv_planner *planner, const struct gv_event_spec *spec,
                            struct gv_error *error)
{
    const struct gv_plan *plan = planner->plan;
    if (planner->tracefs < 0) {
        *error = planner->tracefs_error;
        return strcmp(spec->name, GV_SWITCH_NAME) ? gv_context(error, "%s", spec->name) : -1;
    }
    GV_SCOPED(gv_buffer_clear) struct gv_buffer format = {0};
    if (gv_tracefs_format(planner->tracefs, spec->name, &format, error) < 0)
        return (error->usage || error->code == ENOENT || error->code == ENOTDIR) &&
                       strcmp(spec->name, GV_SWITCH_NAME) != 0
                   ? gv_planner_fail_unknown(planner, spec, error)
                   : -1;
    GV_AUTO(tep_free) struct tep_handle *formats = gv_formats_new(plan->attrs->kernel_word_size);
    if (!formats)
        return gv_fail_memory(error);
    struct tep_event *event = gv_formats_add(formats, spec->name, (char *)format.data, error);
    if (!event)
        return -1;
    struct gv_planned planned = {
        .attr = gv_abilities_attr(&plan->abilities, PERF_TYPE_TRACEPOINT, (uint64_t)event->id),
        .name = spec->name,
        .reach = gv_planner_scoped(planner),
        .filter = spec->filter,
    };
    /* Leaving the kernel out would silence it, so it is better refused. */
    planned.attr.exclude_kernel = 0;
    if (!spec->count)
        return sample_tracepoint(planner, spec, planned, event, (char *)format.data, error);
    make_counter(planner, &planned);
    if (gv_planner_try(planner, planned, error) < 0)
        return -1;
    return gv_planner_counter(planner, spec) ? 0 : gv_fail_memory(error);
}

static bool is_kernel_only(const struct gv_encoding *encoding)
{
    return encoding->type == PERF_TYPE_SOFTWARE &&
           (encoding->config[0] == PERF_COUNT_SW_CONTEXT_SWITCHES ||
            encoding->config[0] == PERF_COUNT_SW_CPU_MIGRATIONS);
}

static int add_encoding(struct gv_planner *planner, const struct gv_event_spec *spec,
                        const struct gv_encoding *encoding, struct gv_error *error)
{
    struct gv_planned planned = {
        .attr = gv_abilities_attr(&planner->plan->abilities, encoding->type, encoding->config[0]),
        .name = spec->name,
        .reach = gv_planner_scoped(planner),
        .cpus = encoding->cpus,
    };
    struct perf_event_attr *attr = &planned.attr;
    attr->config1 = encoding->config[1];
    attr->config2 = encoding->config[2];
    attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    attr->precise_ip = spec->count ? 0 : spec->precise;
    if (spec->user || spec->kernel) {
        attr->exclude_user = !spec->user;
        attr->exclude_kernel = !spec->kernel;
        attr->exclude_hv = 1;
    } else if (is_kernel_only(encoding)) {
        attr->exclude_kernel = 0; /* better refused than always 0 */
    }
    if (encoding->uncore && (planned.reach != GV_REACH_CPU || planner->switch_reader)) {
        gv_fail(error, "%s counts for a part of the chip, and not for tasks", spec->name);
        return gv_cure(error, "count it for the whole board, at intervals");
    }
    if (spec->count)
        make_counter(planner, &planned);
    else if (make_sampler(planner, spec, &planned, error) < 0)
        return -1;
    /* Newer kernels take the PMU in the top half. Older ones find it by the CPU. */
    struct gv_planned extended = planned;
    extended.attr.config |= (uint64_t)encoding->pmu_type << 32;
    if (encoding->pmu_type && gv_planner_try(planner, extended, error) == 0)
        return 0;
    return gv_planner_try(planner, planned, error);
}

static bool has_place(const struct gv_planner *planner, const struct gv_encoding *encoding)
{
    const struct gv_planned planned = {.use = GV_USE_COUNTER, .cpus = encoding->cpus};
    GV_EACH_CPU (cpu, &planner->plan->cpus)
        if (gv_plan_places(planner->plan, &planned, (uint32_t)cpu))
            return true;
    return !planner->plan->cpus.words.count;
}

/* One kind of core may have an event that another lacks. */
static int add_encodings(struct gv_planner *planner, const struct gv_event_spec *spec,
                         const struct gv_encodings *encodings, struct gv_error *error)
{
    size_t first = planner->plan->events.count;
    struct gv_error note = {0};
    gv_fail(error, "%s is counted on CPUs %s, which --cpu leaves out", spec->name,
            encodings->list.items[0].cpus ?: "");
    GV_EACH (encoding, &encodings->list) {
        if (has_place(planner, encoding) && add_encoding(planner, spec, encoding, error) < 0) {
            note = *error;
            gv_context(&note, "CPUs %s are left out", encoding->cpus ?: "");
        }
    }
    if (planner->plan->events.count > first)
        return *note.cause ? gv_plan_note(planner->plan, &note, error) : 0;
    if (*note.cause && encodings->list.count > 1)
        *error = note;
    return -1;
}

int gv_planner_grant(struct gv_planner *planner, const struct gv_event_spec *spec,
                     struct gv_error *error)
{
    if (gv_event_spec_is_tracepoint(spec))
        return grant_tracepoint(planner, spec, error);
    GV_SCOPED(gv_encodings_clear) struct gv_encodings encodings = {0};
    size_t first = planner->plan->events.count;
    if (gv_pmu_encode(GV_PMU_FOLDER, spec, &encodings, error) < 0)
        return gv_context(error, "%s", spec->name);
    if (!encodings.list.count)
        return gv_planner_fail_unknown(planner, spec, error);
    if (add_encodings(planner, spec, &encodings, error) < 0)
        return -1;
    if (!spec->count)
        return add_type(planner, first, GV__EVENT_TYPE__KIND__SAMPLED, error) ? 0 : -1;
    Gv__Counter *counter = gv_planner_counter(planner, spec);
    if (!counter ||
        !gv_message_set_text(&counter->unit, encodings.unit ?: "", &planner->plan->arena))
        return gv_fail_memory(error);
    counter->scale = encodings.scale;
    return 0;
}

static Gv__EventType *add_readings(struct gv_planner *planner, size_t first, const char *name,
                                   struct gv_error *error)
{
    Gv__EventType *type =
        gv_planner_type(planner, first, name, GV__EVENT_TYPE__KIND__COUNTERS, error);
    if (type) {
        /* The daemon makes these samples, so no attr describes them. */
        type->attr = (ProtobufCBinaryData){0};
        type->parts = GV_PART_VALUES | (type->parts & GV_PART_IDS);
    }
    return type;
}

int gv_planner_begin_counters(struct gv_planner *planner, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    if (!planner->options->read_at_switch)
        return 0;
    if (!plan->abilities.whole_board) {
        *error = plan->abilities.limit;
        return gv_context(error, "counters cannot be charged to threads");
    }
    /* Inherited events cannot be read in samples, so the host picks a process's threads out. */
    struct gv_planned reader = {
        .attr =
            gv_abilities_attr(&plan->abilities, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES),
        .name = "counters-at-switch",
        .use = GV_USE_SWITCH_READER,
        .reach = plan->scope.cgroup >= 0 ? GV_REACH_CGROUP : GV_REACH_CPU,
    };
    reader.attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_READ;
    reader.attr.read_format |= PERF_FORMAT_GROUP;
    planner->switch_reader = plan->events.count;
    if (gv_planner_try(planner, reader, error) < 0)
        return -1;
    Gv__EventType *type = add_readings(planner, planner->switch_reader, reader.name, error);
    if (type)
        type->counting = GV__EVENT_TYPE__COUNTING__HITS;
    return type ? 0 : -1;
}

int gv_planner_end_counters(struct gv_planner *planner, struct gv_error *error)
{
    struct gv_plan *plan = planner->plan;
    plan->reading_type = (int)plan->attrs->n_events;
    if (!add_readings(planner, plan->events.count, "counters", error))
        return -1;
    bool takes_turns = false;
    GV_EACH (planned, &plan->events)
        takes_turns |= planned->use == GV_USE_COUNTER && planned->reach == GV_REACH_TASKS &&
                       gv_counter_takes_turns(&planned->attr);
    struct gv_planned stopwatch = {
        .attr = gv_abilities_attr(&plan->abilities, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY),
        .name = "the counters' stopwatch",
        .use = GV_USE_STOPWATCH,
        .reach = GV_REACH_TASKS,
    };
    return takes_turns ? gv_planner_add(planner, stopwatch, error) : 0;
}
