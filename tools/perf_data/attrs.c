/* Turns perf's events into a capture's, and says what the way they were recorded cannot show. */
#include <inttypes.h>

#include "common/clock.h"
#include "common/memory.h"
#include "protocol/generic_events.h"
#include "protocol/tracepoint.h"
#include "tools/perf_data/header.h"

static bool is_software(const struct perf_event_attr *attr, uint64_t config)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

static bool is_sampled(const struct gv_perf_event *event)
{
    return event->attr.sample_period && !event->rides &&
           !is_software(&event->attr, PERF_COUNT_SW_DUMMY);
}

/* perf gives such an event no period, and simpleperf one that never ends. */
static bool rides(const struct perf_event_attr *attr)
{
    return gv_perf_reads_group(attr) && !is_software(attr, PERF_COUNT_SW_DUMMY) &&
           (!attr->sample_period || (!attr->freq && attr->sample_period >= (uint64_t)1 << 62));
}

static const struct gv_perf_event *find_sched_switch(const struct gv_perf_header *header)
{
    GV_EACH (event, &header->events)
        if ((*event)->format && is_sampled(*event) && !strcmp((*event)->name, "sched:sched_switch"))
            return *event;
    return NULL;
}

int gv_perf_header_number(struct gv_perf_header *header)
{
    int count = 0;
    bool switch_records = false;
    GV_EACH (event, &header->events) {
        (*event)->rides = rides(&(*event)->attr);
        header->has_riders |= (*event)->rides;
        (*event)->type = is_sampled(*event) || (*event)->rides ? count++ : GV_PERF_NO_TYPE;
        switch_records |= (*event)->attr.context_switch;
    }
    /* With both, each switch would count twice. */
    return switch_records && !find_sched_switch(header) ? count : GV_PERF_NO_TYPE;
}

static bool follows_tasks(const struct gv_perf_header *header)
{
    if (header->by_cgroup || header->scope != GV_PERF_SCOPE_UNKNOWN)
        return header->by_cgroup || header->scope == GV_PERF_SCOPE_TASKS;
    /* An old perf does not say. It asks for the CPU when it watches CPUs, and enables at once. */
    GV_EACH (event, &header->events)
        if ((*event)->attr.enable_on_exec || !((*event)->attr.sample_type & PERF_SAMPLE_CPU))
            return true;
    return false;
}

/* With PERF_SAMPLE_PERIOD and a fixed period, a tracepoint samples every hit. */
static bool skips_hits(const struct perf_event_attr *attr)
{
    return attr->freq || (attr->sample_period > 1 && !(attr->sample_type & PERF_SAMPLE_PERIOD));
}

const struct gv_perf_event *gv_perf_header_partial_switches(const struct gv_perf_header *header)
{
    const struct gv_perf_event *event = find_sched_switch(header);
    return event && (follows_tasks(header) || skips_hits(&event->attr)) ? event : NULL;
}

/* Of two clocks, only one is the timer. 0 for an event that is none. */
static int timer_rank(const struct gv_perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (!is_sampled(event))
        return 0;
    if (is_software(attr, PERF_COUNT_SW_CPU_CLOCK))
        return 2;
    if (is_software(attr, PERF_COUNT_SW_TASK_CLOCK))
        return 1;
    return 0;
}

/* Less the modifiers that perf adds by itself, as in "cpu-clock:pppH". */
static char *name_of(struct gv_perf_header *header, const struct gv_perf_event *event)
{
    const char *name = event->name;
    struct gv_generic generic;
    for (size_t position = 0; !name && gv_generic_next(&position, &generic);)
        if (generic.type == event->attr.type && generic.config == event->attr.config)
            name = generic.name;
    if (!name && event->attr.type == PERF_TYPE_TRACEPOINT)
        return gv_arena_printf(&header->arena, "tracepoint-%" PRIu64, (uint64_t)event->attr.config);
    if (!name)
        return gv_arena_printf(&header->arena, "event-%u-%#" PRIx64, event->attr.type,
                               (uint64_t)event->attr.config);
    const char *colon = event->format ? NULL : strrchr(name, ':');
    bool added = colon && !colon[1 + strspn(colon + 1, "pPHG")];
    return gv_arena_copy(&header->arena, name, added ? (size_t)(colon - name) : strlen(name));
}

static Gv__EventType *add_type(struct gv_perf_header *header, Gv__Attrs *attrs, char *name,
                               const struct perf_event_attr *attr)
{
    Gv__EventType *type =
        GV_MESSAGE_ADD(attrs, events, &gv__event_type__descriptor, &header->arena);
    type->name = name;
    type->attr = (ProtobufCBinaryData){sizeof(*attr), (uint8_t *)attr};
    return type;
}

static int add_sampled(struct gv_perf_header *header, Gv__Attrs *attrs,
                       const struct gv_perf_event *event, int best_rank, struct gv_error *error)
{
    const struct perf_event_attr *attr = &event->attr;
    Gv__EventType *type = add_type(header, attrs, name_of(header, event), attr);
    type->parts = gv_perf_parts(attr);
    type->period = attr->freq ? 0 : attr->sample_period;
    if (attr->type == PERF_TYPE_TRACEPOINT && !skips_hits(attr))
        type->period = 1;
    else if (attr->type != PERF_TYPE_TRACEPOINT)
        type->kind = GV__EVENT_TYPE__KIND__SAMPLED;
    if (best_rank && timer_rank(event) == best_rank) {
        type->kind = GV__EVENT_TYPE__KIND__TIMER;
        type->period = attr->freq ? GV_SECOND / attr->sample_freq : attr->sample_period;
        attrs->user_only |= attr->exclude_kernel;
    }
    if (!event->format)
        return 0;
    type->kind = GV__EVENT_TYPE__KIND__TRACEPOINT;
    type->format = (char *)event->format;
    GV_AUTO(tep_free)
    struct tep_handle *formats = gv_must_exist(gv_formats_new(attrs->kernel_word_size));
    struct tep_event *format = gv_formats_add(formats, type->name, type->format, error);
    return format ? gv_tracepoint_layout(format, &header->arena, &type->layout, error) : -1;
}

/* Each gain of its count becomes a sample, where the leader's was taken. */
static void add_rider(struct gv_perf_header *header, Gv__Attrs *attrs,
                      const struct gv_perf_event *event)
{
    struct perf_event_attr *attr = gv_arena_copy(&header->arena, &event->attr, sizeof(*attr));
    attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_READ | PERF_SAMPLE_RAW);
    attr->sample_type |= PERF_SAMPLE_PERIOD;
    attr->sample_period = 1;
    attr->freq = 0;
    Gv__EventType *type = add_type(header, attrs, name_of(header, event), attr);
    type->kind = GV__EVENT_TYPE__KIND__SAMPLED;
    type->parts = gv_perf_parts(attr);
}

static void note(struct gv_perf_header *header, Gv__Attrs *attrs, const char *cause,
                 const char *cure)
{
    Gv__Problem *problem = GV_MESSAGE_ADD(attrs, notes, &gv__problem__descriptor, &header->arena);
    problem->cause = (char *)cause;
    problem->cure = (char *)cure;
}

static void add_notes(struct gv_perf_header *header, Gv__Attrs *attrs, int switch_type)
{
    uint64_t shared = UINT64_MAX;
    bool unformatted = false;
    GV_EACH (event, &header->events) {
        shared &= (*event)->attr.sample_type;
        unformatted |= (*event)->attr.type == PERF_TYPE_TRACEPOINT && !(*event)->format;
    }
    if (gv_perf_header_partial_switches(header))
        note(header, attrs,
             attrs->command_only
                 ? "perf followed tasks, and saw them leave a CPU but not come to one: "
                   "switches are counted, and run times are unknown"
                 : "perf recorded only some of the switches, so run times are unknown",
             "record every switch of every CPU: perf record -a -e sched:sched_switch, with no -F");
    if (switch_type != GV_PERF_NO_TYPE && !(shared & PERF_SAMPLE_CPU))
        note(header, attrs, "perf recorded switches without their CPU, so run times are unknown",
             "add --sample-cpu to perf record");
    if (!(shared & PERF_SAMPLE_TIME))
        note(header, attrs, "perf recorded no times: those shown only keep the order of the file",
             "add -T to perf record");
    if (unformatted)
        note(header, attrs,
             "the formats of its tracepoints are missing, so they have no names and no fields",
             "perf writes them last: stop it with Ctrl-C, or record with -o - into a file");
    if (header->has_auxtrace)
        note(header, attrs, "its hardware trace is left out",
             "perf inject --itrace turns that into samples");
}

static uint32_t word_size(const struct gv_perf_header *header)
{
    const char *machine = header->summary.machine;
    return header->kernel_word_size ?: !*machine || strstr(machine, "64") ? 8 : 4;
}

static int fill(struct gv_perf_header *header, Gv__Attrs *attrs, int switch_type,
                struct gv_error *error)
{
    attrs->kernel_word_size = word_size(header);
    attrs->command_only = follows_tasks(header);
    int best_rank = 0;
    const struct perf_event_attr *switches = NULL;
    GV_EACH (event, &header->events) {
        best_rank = GV_MAX(best_rank, timer_rank(*event));
        switches = (*event)->attr.context_switch ? &(*event)->attr : switches;
    }
    GV_EACH (event, &header->events) {
        if ((*event)->rides)
            add_rider(header, attrs, *event);
        else if ((*event)->type != GV_PERF_NO_TYPE &&
                 add_sampled(header, attrs, *event, best_rank, error) < 0)
            return -1;
    }
    if (switch_type != GV_PERF_NO_TYPE) {
        Gv__EventType *type = add_type(header, attrs, "context-switch", switches);
        type->kind = GV__EVENT_TYPE__KIND__CONTEXT_SWITCH;
        type->parts = GV_PART_IDS | GV_PART_MISC | GV_PART_RAW;
    }
    add_notes(header, attrs, switch_type);
    return 0;
}

Gv__Attrs *gv_perf_header_attrs(struct gv_perf_header *header, int switch_type,
                                struct gv_error *error)
{
    Gv__Attrs *attrs = gv_message_new(&gv__attrs__descriptor, &header->arena);
    return fill(header, attrs, switch_type, error) < 0 ? NULL : attrs;
}
