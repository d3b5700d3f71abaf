#include "protocol/events.h"

#include <ctype.h>
#include <strings.h>

#include "common/clock.h"
#include "common/text.h"
#include "common/units.h"

enum {
    MAX_SPEC_LENGTH = 255,
    MAX_FILTER_LENGTH = 1024,
    MAX_STACK_SIZE = 65528,
    MAX_PRECISE = 3,
};

#define SPELLING "write it as in sched:sched_waking, cycles:u or cpu/event=0x3c,period=100000/"

void gv_event_options_clear(struct gv_event_options *options)
{
    GV_RELEASE(&options->specs);
    GV_RELEASE(&options->pids);
    gv_cpuset_clear(&options->cpus);
    gv_arena_clear(&options->arena);
}

bool gv_event_spec_is_tracepoint(const struct gv_event_spec *spec)
{
    return !spec->pmu_terms && strpbrk(spec->head, ":*?[");
}

static bool is_word(const char *text, const char *punctuation)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(punctuation, *at))
            return false;
    return *text && *text != '.';
}

static int parse_call_graph(const char *text, enum gv_call_graph *mode, struct gv_error *error)
{
    if (!strcasecmp(text, "fp"))
        *mode = GV_CALL_GRAPH_FP;
    else if (!strcasecmp(text, "dwarf"))
        *mode = GV_CALL_GRAPH_DWARF;
    else if (!strcasecmp(text, "no"))
        *mode = GV_CALL_GRAPH_NONE;
    else
        return gv_fail_usage(error, "'%s' is none of fp, dwarf and no", text);
    return 0;
}

/* Takes the terms that any event may have, and leaves the rest for its PMU. */
static int parse_terms(struct gv_event_spec *spec, char *terms, struct gv_buffer *others,
                       struct gv_error *error)
{
    for (char *term; (term = strsep(&terms, ","));) {
        term = gv_text_trim(term);
        const char *value = term + strcspn(term, "=");
        value += *value == '=';
        int result = 0;
        if (!strncasecmp(term, "call-graph=", strlen("call-graph=")))
            result = parse_call_graph(value, &spec->call_graph, error);
        else if (!strncasecmp(term, "period=", strlen("period=")))
            result = gv_parse_number(value, 1, INT64_MAX, &spec->period, error);
        else if (!strcasecmp(term, "count"))
            spec->count = true;
        else if (!strncasecmp(term, "name=", strlen("name=")) && is_word(value, "_-.:"))
            spec->name = value;
        else if (is_word(term, "_-.="))
            gv_buffer_printf(others, "%s%s", others->size ? "," : "", term);
        else if (*term)
            result = gv_fail_usage(error, "'%s' is not a term", term);
        if (result < 0)
            return -1;
    }
    return others->failed ? gv_fail_memory(error) : 0;
}

static bool is_modifiers(const char *text)
{
    return *text && !text[strspn(text, "ukp")];
}

static int parse_modifiers(struct gv_event_spec *spec, const char *text, struct gv_error *error)
{
    if (*text && !is_modifiers(text))
        return gv_fail_usage(error, "'%s' is not made of the modifiers u, k and p", text);
    spec->user = strchr(text, 'u');
    spec->kernel = strchr(text, 'k');
    for (; *text; text++)
        spec->precise += *text == 'p' && spec->precise < MAX_PRECISE;
    return 0;
}

static int check_spec(const struct gv_event_spec *spec, struct gv_error *error)
{
    if (!is_word(spec->head, "_-.:*?[]!^"))
        return gv_fail_usage(error, "that is not the name of an event");
    if (spec->pmu_terms && strchr(spec->head, ':'))
        return gv_fail_usage(error, "a tracepoint's terms are call-graph, period and count");
    if (spec->count && (spec->period || spec->call_graph > GV_CALL_GRAPH_NONE))
        return gv_fail_usage(error, "a counter has neither a period nor stacks");
    if (gv_event_spec_is_tracepoint(spec) && (spec->name || spec->user || spec->precise))
        return gv_fail_usage(error, "a tracepoint takes neither a name nor modifiers");
    return 0;
}

/* `text` is in the arena, and is cut up. */
static int parse_spec(struct gv_event_spec *spec, char *text, struct gv_arena *arena,
                      struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer others = {0};
    char *head = strsep(&text, "/"), *terms = strsep(&text, "/"), *colon = strrchr(head, ':');
    const char *modifiers = text ? text + (*text == ':') : "";
    if (terms && !text)
        return gv_fail_usage(error, "its terms lack their closing /");
    if (!*modifiers && colon && is_modifiers(colon + 1)) {
        *colon = '\0';
        modifiers = colon + 1;
    }
    spec->head = head;
    if (parse_terms(spec, terms, &others, error) < 0 || parse_modifiers(spec, modifiers, error) < 0)
        return -1;
    if (others.size && !(spec->pmu_terms = gv_arena_copy(arena, others.data, others.size)))
        return gv_fail_memory(error);
    if (check_spec(spec, error) < 0)
        return -1;
    if (!spec->name)
        spec->name = spec->pmu_terms
                         ? gv_arena_printf(arena, "%s/%s/%s", head, spec->pmu_terms, modifiers)
                         : gv_arena_printf(arena, "%s%s%s", head, *modifiers ? ":" : "", modifiers);
    return spec->name ? 0 : gv_fail_memory(error);
}

/* Commas between slashes part terms, not events. */
static size_t spec_length(const char *list)
{
    size_t length = 0;
    for (bool in_terms = false; list[length] && (in_terms || list[length] != ','); length++)
        in_terms ^= list[length] == '/';
    return length;
}

int gv_set_events(void *field, const char *value, struct gv_error *error)
{
    struct gv_event_options *options = field;
    options->last_list = options->specs.count;
    if (strpbrk(value, "{}")) {
        gv_fail_usage(error, "events cannot be grouped with braces");
        return gv_cure(error, "leave them out; --read-at-switch reads all counters as one group");
    }
    for (const char *at = value;; at++) {
        size_t length = spec_length(at);
        if (length > MAX_SPEC_LENGTH || options->specs.count == GV_MAX_EVENT_SPECS)
            return gv_fail_usage(error, "the limit is %d events, of %d characters each",
                                 GV_MAX_EVENT_SPECS, MAX_SPEC_LENGTH);
        struct gv_event_spec spec = {0};
        char *text = gv_arena_copy(&options->arena, at, length);
        if (text && parse_spec(&spec, gv_text_trim(text), &options->arena, error) < 0) {
            gv_context(error, "'%.*s'", (int)length, at);
            return gv_cure(error, SPELLING);
        }
        if (!text || !GV_PUSH(&options->specs, spec))
            return gv_fail_memory(error);
        at += length;
        if (!*at)
            return 0;
    }
}

const char *gv_filters_join(const char *first, const char *joint, const char *second,
                            struct gv_arena *arena, struct gv_error *error)
{
    if (strlen(second) + (first ? strlen(first) + strlen("() && ()") : 0) > MAX_FILTER_LENGTH) {
        gv_fail_usage(error, "an event's filters are over %d characters", MAX_FILTER_LENGTH);
        return NULL;
    }
    const char *joined = first ? gv_arena_printf(arena, "(%s) %s (%s)", first, joint, second)
                               : gv_arena_string(arena, second);
    if (!joined)
        gv_fail_memory(error);
    return joined;
}

int gv_set_event_filter(void *field, const char *value, struct gv_error *error)
{
    struct gv_event_options *options = field;
    const char *filter = NULL; /* the tracepoints of one list share it */
    if (!value[strspn(value, " \t")])
        return gv_fail_usage(error, "the filter is empty");
    for (size_t i = options->last_list; i < options->specs.count; i++) {
        struct gv_event_spec *spec = &options->specs.items[i];
        if (!gv_event_spec_is_tracepoint(spec))
            continue;
        if (!filter &&
            !(filter = gv_filters_join(spec->filter, "&&", value, &options->arena, error)))
            return -1;
        spec->filter = filter;
    }
    if (filter)
        return 0;
    gv_fail_usage(error, "a filter must follow the -e of a tracepoint");
    return gv_cure(error, "as in -e irq:irq_handler_entry --filter 'irq == 27'");
}

int gv_set_event_period(void *field, const char *value, struct gv_error *error)
{
    return gv_parse_number(value, 1, INT64_MAX, &((struct gv_event_options *)field)->period, error);
}

int gv_set_stacks(void *field, const char *value, struct gv_error *error)
{
    struct gv_event_options *options = field;
    bool wanted;
    if (gv_parse_bool(value, &wanted, error) < 0)
        return -1;
    options->call_graph =
        wanted ? GV_MAX(options->call_graph, GV_CALL_GRAPH_FP) : GV_CALL_GRAPH_NONE;
    return 0;
}

int gv_set_call_graph(void *field, const char *value, struct gv_error *error)
{
    struct gv_event_options *options = field;
    char *size_text = gv_arena_string(&options->arena, value);
    if (!size_text)
        return gv_fail_memory(error);
    if (parse_call_graph(gv_text_trim(strsep(&size_text, ",")), &options->call_graph, error) < 0)
        return -1;
    uint64_t size = 0;
    if (size_text && gv_parse_size(size_text, &size, error) < 0)
        return -1;
    if (size_text && (options->call_graph != GV_CALL_GRAPH_DWARF || !size || size > MAX_STACK_SIZE))
        return gv_fail_usage(error, "only dwarf takes a size, of 1 to %d bytes", MAX_STACK_SIZE);
    options->stack_size = (uint32_t)(size + 7) / 8 * 8;
    return 0;
}

int gv_set_preset(void *field, const char *value, struct gv_error *error)
{
    struct gv_event_options *options = field;
    char *name = gv_arena_string(&options->arena, value);
    if (!name)
        return gv_fail_memory(error);
    if (strcasecmp(gv_text_trim(name), "latency") != 0) {
        gv_fail_usage(error, "there is no preset '%s'", value);
        return gv_cure(error, "the one preset is latency");
    }
    options->latency = options->wakeups = true;
    return 0;
}

int gv_set_read_every(void *field, const char *value, struct gv_error *error)
{
    struct gv_event_options *options = field;
    if (gv_parse_time(value, &options->read_every, error) < 0)
        return -1;
    return options->read_every >= GV_MILLISECOND
               ? 0
               : gv_fail_usage(error, "'%s' is less than 1ms", value);
}

int gv_set_scope_pids(void *field, const char *value, struct gv_error *error)
{
    struct gv_event_options *options = field;
    char *rest = gv_arena_string(&options->arena, value);
    if (!rest)
        return gv_fail_memory(error);
    for (char *word; (word = strsep(&rest, ","));) {
        uint64_t pid;
        if (gv_parse_number(word, 1, INT32_MAX, &pid, error) < 0)
            return -1;
        if (options->pids.count == GV_MAX_SCOPE_PIDS)
            return gv_fail_usage(error, "the limit is %d processes", GV_MAX_SCOPE_PIDS);
        if (!GV_PUSH(&options->pids, (int32_t)pid))
            return gv_fail_memory(error);
    }
    return 0;
}

int gv_set_scope_cgroup(void *field, const char *value, struct gv_error *error)
{
    struct gv_event_options *options = field;
    const char *enclosed = gv_arena_printf(&options->arena, "/%s/", value);
    if (!enclosed || !(options->cgroup = gv_arena_string(&options->arena, value)))
        return gv_fail_memory(error);
    if (*value && !strstr(enclosed, "/../"))
        return 0;
    gv_fail_usage(error, "'%s' is not the name of a cgroup", value);
    return gv_cure(error, "give its path from the top of the tree, such as system.slice/a.service");
}

int gv_event_options_check(const struct gv_event_options *options, bool has_command,
                           struct gv_error *error)
{
    if (!!options->pids.count + !!options->cgroup + options->command_only > 1)
        return gv_fail_usage(error, "the scope is one of --pid, --cgroup and the command");
    if (options->command_only && !has_command)
        return gv_fail_usage(error, "--command-only needs a command, after --");
    if (options->latency && options->no_sched)
        return gv_fail_usage(error,
                             "--preset latency needs the switches that --no-sched leaves out");
    if (options->period && options->count_only)
        return gv_fail_usage(error, "--count makes samples, and only counting was asked for");
    if (options->specs.count || (!options->period && !options->read_at_switch))
        return 0;
    gv_fail_usage(error, "--%s needs an event", options->period ? "count" : "read-at-switch");
    return gv_cure(error, "name one with -e, such as -e page-faults");
}
