#include "daemon/server/limits.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <strings.h>

#include "common/units.h"

static int set_buffer(void *field, const char *value, struct gv_error *error)
{
    if (gv_parse_size(value, field, error) < 0)
        return -1;
    return *(uint64_t *)field >= GV_MIN_BUFFER ? 0
                                               : gv_fail_usage(error, "'%s' is less than %s", value,
                                                               gv_format_size(GV_MIN_BUFFER).text);
}

static int set_frequency(void *field, const char *value, struct gv_error *error)
{
    return gv_parse_number(value, 0, GV_MAX_FREQUENCY, field, error);
}

static int set_stack_copy(void *field, const char *value, struct gv_error *error)
{
    return gv_parse_size(value, field, error);
}

static int set_event(void *field, const char *value, struct gv_error *error)
{
    struct gv_limits *limits = field;
    if (!*value || strpbrk(value, ", "))
        return gv_fail_usage(error, "'%s' is not one glob; give the option once for each", value);
    return GV_PUSH(&limits->events, value) ? 0 : gv_fail_memory(error);
}

static int set_probe(void *field, const char *value, struct gv_error *error)
{
    return GV_PUSH(&((struct gv_limits *)field)->probes, value) ? 0 : gv_fail_memory(error);
}

static int set_probe_rate(void *field, const char *value, struct gv_error *error)
{
    return gv_parse_number(value, 0, UINT32_MAX, field, error);
}

#define FIELD(name) offsetof(struct gv_limits, name)

static const struct gv_option table[] = {
    {"max-buffer", 0, "SIZE", "the most for --buffer, and for all rings (256M)", set_buffer,
     FIELD(buffer)},
    {"max-frequency", 0, "HZ", "the most for -F (100000)", set_frequency, FIELD(frequency)},
    {"max-stack-copy", 0, "SIZE", "the most for --call-graph dwarf; 0 forbids it (64K)",
     set_stack_copy, FIELD(stack_copy)},
    {"allow-event", 0, "GLOB", "allow -e only for these; may repeat (*)", set_event, 0},
    {"allow-probe", 0, "GLOB", "allow --probe only for these files and kinds; may repeat",
     set_probe, 0},
    {"max-probe-rate", 0, "HITS", "the most for --probe-rate (0: no limit)", set_probe_rate,
     FIELD(probe_rate)},
    {"allow-arguments", 0, NULL, "allow --arguments", gv_set_flag, FIELD(arguments)},
    {0},
};

void gv_limits_init(struct gv_limits *limits)
{
    *limits = (struct gv_limits){256 * GV_MIB, GV_MAX_FREQUENCY, 64 * GV_KIB};
}

void gv_limits_clear(struct gv_limits *limits)
{
    GV_RELEASE(&limits->events);
    GV_RELEASE(&limits->probes);
}

struct gv_option_group gv_limits_group(struct gv_limits *limits)
{
    return (struct gv_option_group){table, limits, "Limits on clients", .common = ""};
}

static int refuse(const char *what, const char *most, const char *limit, struct gv_error *error)
{
    gv_fail_usage(error, "%s is over this board's limit of %s", what, most);
    return gv_cure(error, "ask for less, or raise %s in gaviald's configuration", limit);
}

static int lower(struct gv_options *options, const char *name, uint64_t value,
                 struct gv_error *error)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRIu64, value);
    return gv_options_set(options, name, text, error);
}

static int limit_memory(const struct gv_limits *limits, struct gv_options *options,
                        struct gv_error *error)
{
    struct gv_label most = gv_format_size(limits->buffer);
    uint64_t ring = options->ring_size ?: options->ring_pages * (uint64_t)getpagesize();
    if (ring * (uint64_t)sysconf(_SC_NPROCESSORS_CONF) > limits->buffer)
        return refuse("--mmap-pages, for all CPUs together,", most.text, "max-buffer", error);
    if (options->buffer <= limits->buffer)
        return 0;
    return gv_options_has(options, "buffer") ? refuse("--buffer", most.text, "max-buffer", error)
                                             : lower(options, "buffer", limits->buffer, error);
}

static int limit_rate(const struct gv_limits *limits, struct gv_options *options,
                      struct gv_error *error)
{
    char most[32];
    snprintf(most, sizeof(most), "%" PRIu64 " Hz", limits->frequency);
    /* A clock that is sampled by its period is a timer under another name. */
    GV_EACH (spec, &options->events.specs) {
        uint64_t period = spec->period ?: options->events.period;
        bool is_clock =
            !strcasecmp(spec->head, "cpu-clock") || !strcasecmp(spec->head, "task-clock");
        if (is_clock && period && GV_SECOND / period > limits->frequency)
            return refuse(spec->head, most, "max-frequency", error);
    }
    if (options->frequency <= limits->frequency)
        return 0;
    return gv_options_has(options, "frequency")
               ? refuse("--frequency", most, "max-frequency", error)
               : lower(options, "frequency", limits->frequency, error);
}

static int limit_stacks(const struct gv_limits *limits, const struct gv_event_options *events,
                        struct gv_error *error)
{
    bool copies = events->call_graph == GV_CALL_GRAPH_DWARF;
    GV_EACH (spec, &events->specs)
        copies |= spec->call_graph == GV_CALL_GRAPH_DWARF;
    if (!copies || (events->stack_size ?: GV_DEFAULT_STACK_SIZE) <= limits->stack_copy)
        return 0;
    return refuse("the stack that --call-graph dwarf copies",
                  gv_format_size(limits->stack_copy).text, "max-stack-copy", error);
}

/* A client's own glob is taken as text, so it passes only if a limit is at least as wide. */
static int limit_event(const struct gv_limits *limits, const char *event, struct gv_error *error)
{
    GV_EACH (glob, &limits->events)
        if (fnmatch(*glob, event, FNM_CASEFOLD) == 0)
            return 0;
    if (!limits->events.count)
        return 0;
    gv_fail_usage(error, "this board does not allow the event %s", event);
    return gv_cure(error, "leave it out, or add an allow-event line to gaviald's configuration");
}

/* A client names a function by its address, so the limit is on files. */
int gv_limits_check_probe(const struct gv_limits *limits, const struct gv_probe_spec *probe,
                          struct gv_error *error)
{
    static const char *const kinds[] = {[GV_PROBE_KERNEL] = "kernel:",
                                        [GV_PROBE_SYSCALL] = "syscall:",
                                        [GV_PROBE_BLOCK] = "block",
                                        [GV_PROBE_IRQ] = "irq"};
    if (!limits->probes.count && !limits->events.count && limits->stack_copy)
        return 0;
    char text[PATH_MAX];
    snprintf(text, sizeof(text), "%s%s", probe->path ?: kinds[probe->kind],
             probe->path ? "" : probe->name ?: "");
    GV_EACH (glob, &limits->probes)
        if (fnmatch(*glob, text, 0) == 0 && !strstr(text, "/../"))
            return 0;
    gv_fail_usage(error, "this board does not allow the probe %s", probe->text);
    return gv_cure(error, "add allow-probe = %s to gaviald's configuration", text);
}

static int limit_spans(const struct gv_limits *limits, struct gv_options *options,
                       struct gv_error *error)
{
    const struct gv_span_options *spans = &options->spans;
    GV_EACH (probe, &spans->probes)
        if (gv_limits_check_probe(limits, probe, error) < 0)
            return -1;
    GV_EACH (pair, &spans->pairs)
        for (size_t side = GV_PAIR_BEGIN; side <= GV_PAIR_END; side++)
            if (gv_pair_event_is_tracepoint(spans, pair->events[side]) &&
                limit_event(limits, pair->events[side], error) < 0)
                return -1;
    if (!limits->probe_rate || !spans->probes.count || options->probe_rate - 1 < limits->probe_rate)
        return 0;
    return gv_options_has(options, "probe-rate")
               ? refuse("--probe-rate", gv_format_count(limits->probe_rate).text, "max-probe-rate",
                        error)
               : lower(options, "probe-rate", limits->probe_rate, error);
}

int gv_limits_apply(const struct gv_limits *limits, struct gv_options *options,
                    struct gv_error *error)
{
    if (options->arguments && !limits->arguments) {
        gv_fail_usage(error, "this board does not allow --arguments");
        return gv_cure(error, "leave it out, or set allow-arguments in gaviald's configuration");
    }
    GV_EACH (spec, &options->events.specs)
        if (limit_event(limits, spec->head, error) < 0)
            return -1;
    GV_EACH (trigger, &options->triggers.list)
        if (trigger->kind == GV__FIRING__KIND__EVENT &&
            limit_event(limits, trigger->subject, error) < 0)
            return -1;
    if (limit_stacks(limits, &options->events, error) < 0 ||
        limit_rate(limits, options, error) < 0 || limit_spans(limits, options, error) < 0)
        return -1;
    return limit_memory(limits, options, error);
}
