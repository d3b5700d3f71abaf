#include "protocol/options.h"

#include "common/clock.h"
#include "common/typed.h"
#include "common/units.h"
#include "protocol/message.h"
#include "protocol/times.h"

enum {
    MAX_RING_PAGES = 1 << 18,
    MAX_GIVEN = 512,
};

#define DEFAULT_RATE (100 * GV_MILLISECOND)
#define DEFAULT_BUFFER (16 * GV_MIB)
#define MAX_GRACE (GV_SECOND * 3600 * 24 * 30)
#define MAX_BUFFER (1024 * GV_MIB)

static int set_duration(void *field, const char *value, struct gv_error *error)
{
    if (gv_parse_time(value, field, error) < 0)
        return -1;
    return *(uint64_t *)field ? 0 : gv_fail_usage(error, "a capture must last longer than 0");
}

static int set_frequency(void *field, const char *value, struct gv_error *error)
{
    uint64_t hertz;
    if (gv_parse_number(value, 0, GV_MAX_FREQUENCY, &hertz, error) < 0)
        return -1;
    *(uint32_t *)field = (uint32_t)hertz;
    return 0;
}

static int parse_size_within(const char *value, uint64_t least, uint64_t most, uint64_t *size,
                             struct gv_error *error)
{
    if (gv_parse_size(value, size, error) < 0)
        return -1;
    if (*size < least || *size > most)
        return gv_fail_usage(error, "'%s' is not a size from %s to %s", value,
                             gv_format_size(least).text, gv_format_size(most).text);
    return 0;
}

/* As perf has it: a bare number is pages, and one with a unit is bytes. */
static int set_ring(void *field, const char *value, struct gv_error *error)
{
    struct gv_options *options = field;
    uint64_t pages = 0;
    options->ring_size = 0;
    int result = strpbrk(value, "bBkKmMgG")
                     ? parse_size_within(value, 1, MAX_BUFFER, &options->ring_size, error)
                     : gv_parse_number(value, 1, MAX_RING_PAGES, &pages, error);
    options->ring_pages = (uint32_t)pages;
    return result;
}

static int set_buffer(void *field, const char *value, struct gv_error *error)
{
    uint64_t size;
    if (parse_size_within(value, GV_MIN_BUFFER, MAX_BUFFER, &size, error) < 0)
        return -1;
    *(size_t *)field = (size_t)size;
    return 0;
}

static int set_grace(void *field, const char *value, struct gv_error *error)
{
    if (gv_parse_time(value, field, error) < 0)
        return -1;
    return *(uint64_t *)field <= MAX_GRACE ? 0
                                           : gv_fail_usage(error, "'%s' is over 30 days", value);
}

static int set_live_rate(void *field, const char *value, struct gv_error *error)
{
    uint64_t *rate = field;
    if (gv_parse_time(value, rate, error) < 0)
        return -1;
    if (*rate && *rate < GV_MILLISECOND)
        return gv_fail_usage(error, "'%s' is neither 0 nor at least 1ms", value);
    return 0;
}

static int set_poll_rate(void *field, const char *value, struct gv_error *error)
{
    uint64_t *rate = field;
    if (gv_parse_time(value, rate, error) < 0)
        return -1;
    if (*rate && (*rate < 10 * GV_MILLISECOND || *rate > 3600 * GV_SECOND))
        return gv_fail_usage(error, "'%s' is neither 0 nor from 10ms to 1h", value);
    return 0;
}

static int set_resolution(void *field, const char *value, struct gv_error *error)
{
    uint64_t resolution;
    if (gv_parse_time(value, &resolution, error) < 0)
        return -1;
    if (!resolution || resolution > GV_MAX_RESOLUTION)
        return gv_fail_usage(error, "'%s' is not from 1ns to 1us", value);
    *(uint32_t *)field = (uint32_t)resolution;
    return 0;
}

/* In flight no timer may keep an idle board awake, unless it is asked for, as the preset does. */
static int settle_rates(struct gv_options *options)
{
    bool quiet = options->flight && !options->events.latency;
    if (!gv_options_has(options, "frequency"))
        options->frequency = quiet ? 0 : GV_DEFAULT_FREQUENCY;
    if (!gv_options_has(options, "live-rate"))
        options->live_rate = options->flight ? 0 : DEFAULT_RATE;
    if (!gv_options_has(options, "poll-rate"))
        options->poll_rate = quiet ? 0 : DEFAULT_RATE;
    return 0;
}

static int set_flight(void *field, const char *value, struct gv_error *error)
{
    struct gv_options *options = field;
    return gv_set_flag(&options->flight, value, error) < 0 ? -1 : settle_rates(options);
}

static int set_preset(void *field, const char *value, struct gv_error *error)
{
    struct gv_options *options = field;
    return gv_set_preset(&options->events, value, error) < 0 ? -1 : settle_rates(options);
}

static int set_trigger(void *field, const char *value, struct gv_error *error)
{
    struct gv_options *options = field;
    int result = gv_set_trigger(&options->triggers, value, error);
    options->events.wakeups |= gv_triggers_on_threads(&options->triggers);
    return result;
}

/* A span's time is split by what its thread did, which takes wakeups. */
static int set_probe(void *field, const char *value, struct gv_error *error)
{
    struct gv_options *options = field;
    options->events.wakeups = true;
    return gv_set_probe(&options->spans, value, error);
}

static int set_pair(void *field, const char *value, struct gv_error *error)
{
    struct gv_options *options = field;
    options->events.wakeups = true;
    return gv_set_pair(&options->spans, value, error);
}

static int set_probe_rate(void *field, const char *value, struct gv_error *error)
{
    return gv_parse_number(value, 0, UINT32_MAX, field, error);
}

#define FIELD(name) offsetof(struct gv_options, name)

static const struct gv_option table[] = {
    {"duration", 'd', "TIME", "stop after TIME, such as 10s", set_duration, FIELD(duration)},
    {"frequency", 'F', "HZ", "timer samples a second (997; 0 for none)", set_frequency,
     FIELD(frequency)},
    {"event", 'e', "EVENTS", "also record these; gavial list shows them", gv_set_events,
     FIELD(events)},
    {"filter", 0, "TEST", "a kernel filter for the tracepoints of the last -e", gv_set_event_filter,
     FIELD(events)},
    {"count", 'c', "N", "sample every Nth of the -e events, in place of the timer",
     gv_set_event_period, FIELD(events)},
    {"wakeups", 0, NULL, "also record wakeups and migrations", gv_set_flag, FIELD(events.wakeups)},
    {"preset", 0, "latency", "also record all that gavial why can use", set_preset, 0},
    {"probe", 0, "WHAT", "time PATH:FUNCTION, kernel:FUNCTION, syscall:NAME, block or irq",
     set_probe, 0},
    {"pair", 0, "NAME=A..B", "time from event A to event B; A..B/FIELD matches them by a field",
     set_pair, 0},
    {"probe-rate", 0, "HITS", "remove a probe with more hits a second (50000; 0: never)",
     set_probe_rate, FIELD(probe_rate)},
    {"no-sched", 0, NULL, "leave sched_switch out", gv_set_flag, FIELD(events.no_sched)},
    {"stacks", 'g', NULL, "record call stacks, by frame pointers", gv_set_stacks, FIELD(events)},
    {"call-graph", 0, "MODE", "record call stacks by fp, or by dwarf[,BYTES] (8192)",
     gv_set_call_graph, FIELD(events)},
    {"sample-idle", 0, NULL, "let the timer sample idle CPUs too", gv_set_flag,
     FIELD(events.sample_idle)},
    {"audit", 0, NULL, "put the kernel's count in each sample, for gavial check", gv_set_flag,
     FIELD(events.audit)},
    {"count-only", 0, NULL, "count the -e tracepoints, and do not sample them", gv_set_flag,
     FIELD(events.count_only)},
    {"read-every", 0, "TIME", "read the counters this often (100ms)", gv_set_read_every,
     FIELD(events)},
    {"read-at-switch", 0, NULL, "also read them at each switch, to charge threads", gv_set_flag,
     FIELD(events.read_at_switch)},
    {"cpu", 'C', "CPUS", "only these CPUs, such as 0-3,6", gv_set_cpus, FIELD(events.cpus)},
    {"pid", 'p', "PIDS", "only these processes, and what they start", gv_set_scope_pids,
     FIELD(events)},
    {"cgroup", 'G', "NAME", "only this cgroup", gv_set_scope_cgroup, FIELD(events)},
    {"command-only", 0, NULL, "only the command, and what it starts", gv_set_flag,
     FIELD(events.command_only)},
    {"poll-rate", 0, "TIME", "read sensors, memory and pressure this often (100ms; 0: never)",
     set_poll_rate, FIELD(poll_rate)},
    {"no-bpf", 0, NULL, "record switches as perf samples, which cost more", gv_set_flag,
     FIELD(no_bpf)},
    {"no-markers", 0, NULL, "leave the markers of applications out", gv_set_flag,
     FIELD(no_markers)},
    {"command-line", 0, NULL, "record the command's arguments too", gv_set_flag,
     FIELD(command_line)},
    {"arguments", 0, NULL, "record the arguments of every process in the scope", gv_set_flag,
     FIELD(arguments)},
    {"mmap-pages", 'm', "PAGES", "each CPU's ring, in pages or as a size (1M)", set_ring, 0},
    {"buffer", 0, "SIZE", "what the board may hold for its readers (16M)", set_buffer,
     FIELD(buffer)},
    {"live-rate", 0, "TIME", "drain this often (100ms; 0: only when rings fill)", set_live_rate,
     FIELD(live_rate)},
    {"resolution", 0, "TIME", "round times down to this, for fewer bytes (1ns; up to 1us)",
     set_resolution, FIELD(resolution)},
    {"grace", 0, "TIME", "wait this long for a link that drops (1m)", set_grace, FIELD(grace)},
    {"one-shot", 0, NULL, "send nothing until the buffer is full or time is up", gv_set_flag,
     FIELD(one_shot)},
    {"flight", 0, NULL, "keep the last --buffer on the board, for snapshots (-F 0)", set_flight, 0},
    {"trigger", 0, "WHAT", "marker:GLOB, event:SYS:NAME, or wait:, cycle: or span:NAME:TIME",
     set_trigger, 0},
    {"before", 0, "TIME", "what a snapshot holds before its trigger (all)", gv_set_before,
     FIELD(before)},
    {"after", 0, "TIME", "what it holds after it (1s)", gv_set_after, FIELD(after)},
    {0},
};

static int remember(void *target, const char *name, const char *value, struct gv_error *error)
{
    struct gv_options *options = target;
    if (options->given.n_options == MAX_GIVEN)
        return gv_fail_usage(error, "there are more than %d capture options", MAX_GIVEN);
    Gv__Option *option =
        GV_MESSAGE_ADD(&options->given, options, &gv__option__descriptor, &options->arena);
    if (!option || !gv_message_set_text(&option->name, name, &options->arena) ||
        !gv_message_set_text(&option->value, value ? value : "yes", &options->arena))
        return gv_fail_memory(error);
    return 0;
}

void gv_options_init(struct gv_options *options)
{
    *options = (struct gv_options){
        .frequency = GV_DEFAULT_FREQUENCY,
        .buffer = DEFAULT_BUFFER,
        .live_rate = DEFAULT_RATE,
        .grace = 60 * GV_SECOND,
        .poll_rate = DEFAULT_RATE,
        .probe_rate = GV_DEFAULT_PROBE_RATE,
        .after = GV_SECOND,
        .given = GV__START_REQUEST__INIT,
    };
}

void gv_options_clear(struct gv_options *options)
{
    gv_event_options_clear(&options->events);
    gv_span_options_clear(&options->spans);
    gv_triggers_clear(&options->triggers);
    gv_arena_clear(&options->arena);
}

struct gv_option_group gv_options_group(struct gv_options *options)
{
    return (struct gv_option_group){
        table, options, "Capture options", remember,
        "duration frequency event wakeups preset probe stacks cpu pid buffer flight trigger"};
}

int gv_options_set(struct gv_options *options, const char *name, const char *value,
                   struct gv_error *error)
{
    const struct gv_option_group groups[] = {gv_options_group(options), {0}};
    /* A setter may borrow its value. */
    char *kept = value ? gv_arena_string(&options->arena, value) : NULL;
    if (kept)
        gv_typed_clean_value(kept);
    return value && !kept ? gv_fail_memory(error) : gv_args_set(groups, name, kept, error);
}

int gv_options_take(struct gv_options *options, const Gv__StartRequest *request,
                    struct gv_error *error)
{
    for (size_t i = 0; i < request->n_options; i++)
        if (gv_options_set(options, request->options[i]->name, request->options[i]->value, error) <
            0)
            return -1;
    if (request->n_functions > GV_MAX_PROBED_FUNCTIONS)
        return gv_fail_usage(error, "the limit is %d functions", GV_MAX_PROBED_FUNCTIONS);
    if (!request->n_functions)
        return 0;
    const Gv__StartRequest *copy = gv_message_copy(&request->base, &options->arena);
    if (!copy)
        return gv_fail_memory(error);
    options->given.n_functions = copy->n_functions;
    options->given.functions = copy->functions;
    return 0;
}

void gv_span_options_of(struct gv_span_options *spans, Gv__Option *const *given, size_t count)
{
    struct gv_error ignored;
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(given[i]->name, "probe"))
            gv_set_probe(spans, given[i]->value, &ignored);
        else if (!strcmp(given[i]->name, "pair"))
            gv_set_pair(spans, given[i]->value, &ignored);
    }
}

bool gv_options_has(const struct gv_options *options, const char *name)
{
    for (size_t i = 0; i < options->given.n_options; i++)
        if (!strcmp(options->given.options[i]->name, name))
            return true;
    return false;
}

int gv_options_default(struct gv_options *options, const char *name, const char *value,
                       struct gv_error *error)
{
    return gv_options_has(options, name) ? 0 : gv_options_set(options, name, value, error);
}

int gv_options_check(const struct gv_options *options, struct gv_error *error)
{
    if (options->flight && options->one_shot)
        return gv_fail_usage(error, "give only one of --flight and --one-shot");
    if (gv_span_options_any(&options->spans) && options->events.cpus.words.count) {
        gv_fail_usage(error, "a span may begin on one CPU and end on another");
        return gv_cure(error, "leave --cpu out of a capture with --probe or --pair");
    }
    if (options->flight ||
        (!gv_options_has(options, "before") && !gv_options_has(options, "after")))
        return 0;
    gv_fail_usage(error, "--before and --after bound a snapshot, and this capture takes none");
    return gv_cure(error, "add --flight");
}

Gv__Mode gv_options_mode(const struct gv_options *options)
{
    if (options->flight)
        return GV__MODE__FLIGHT;
    return options->one_shot ? GV__MODE__ONE_SHOT : GV__MODE__STREAM;
}
