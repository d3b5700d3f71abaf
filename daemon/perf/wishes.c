/* Expands what the options ask for into one wish for each event. */
#include <strings.h>

#include "common/text.h"
#include "daemon/perf/planner.h"
#include "protocol/generic_events.h"
#include "protocol/name_match.h"
#include "protocol/span_edges.h"
#include "protocol/syscalls.h"

enum {
    MAX_WISHES = 1024,
    SUGGESTIONS = 3,
};

/* How far `name`, or its part after a system or PMU, is from what was wanted; else SIZE_MAX. */
static size_t distance(const char *wanted, const char *name)
{
    char part[128];
    const char *after = strpbrk(name, ":/"), *wanted_part = strchr(wanted, ':');
    after = after ? after + 1 : name;
    snprintf(part, sizeof(part), "%.*s", (int)strcspn(after, "/"), after);
    if (wanted_part && !strcasecmp(wanted_part + 1, part))
        return 0;
    struct gv_nearest nearest = {.wanted = wanted};
    gv_nearest_offer(&nearest, name);
    gv_nearest_offer(&nearest, part);
    return nearest.best ? nearest.distance : SIZE_MAX;
}

int gv_planner_fail_unknown(const struct gv_planner *planner, const struct gv_event_spec *spec,
                            struct gv_error *error)
{
    GV_SCOPED(gv_listing_clear) struct gv_listing names = {0};
    struct gv_generic generic;
    for (size_t position = 0; gv_generic_next(&position, &generic);)
        gv_listing_add(&names, gv_arena_string(&names.arena, generic.name));
    gv_pmu_add_names(GV_PMU_FOLDER, &names);
    if (planner->tracefs >= 0 && planner->failures < GV_MAX_FAILURES_NOTED)
        gv_listing_add_tracepoints(&names, planner->tracefs, "*");

    char wanted[512];
    snprintf(wanted, sizeof(wanted), spec->pmu_terms ? "%s/%s/" : "%s%s", spec->head,
             spec->pmu_terms ?: "");
    size_t least = SIZE_MAX, offered = 0;
    GV_EACH (name, &names.list) {
        size_t found = distance(wanted, *name);
        least = GV_MIN(least, found);
    }
    GV_SCOPED(gv_buffer_clear) struct gv_buffer near = {0};
    for (size_t slack = 0; least != SIZE_MAX && slack < 2; slack++)
        GV_EACH (name, &names.list)
            if (offered < SUGGESTIONS && distance(wanted, *name) == least + slack)
                gv_buffer_printf(&near, "%s%s", offered++ ? " or " : "", *name);
    gv_fail(error, "the board has no event %s", wanted);
    if (near.size)
        return gv_cure(error, "did you mean %s?", (const char *)near.data);
    return gv_cure(error, "gavial list TARGET shows what it has");
}

static bool is_same(const struct gv_event_spec *a, const struct gv_event_spec *b)
{
    return !strcmp(a->name, b->name) && a->count == b->count &&
           (!a->count || !strcmp(a->filter ?: "", b->filter ?: ""));
}

/* An event that is named twice is recorded once, with all that either naming wants. */
static int add_wish(struct gv_planner *planner, struct gv_wish wish, struct gv_error *error)
{
    GV_EACH (earlier, &planner->wishes) {
        struct gv_event_spec *kept = &earlier->spec;
        const char *filter = wish.spec.filter;
        if (!is_same(kept, &wish.spec))
            continue;
        if (kept->filter && filter && strcmp(kept->filter, filter) != 0 &&
            !(filter = gv_filters_join(kept->filter, "||", filter, &planner->plan->arena, error)))
            return -1;
        /* A preset's own filter must not narrow what -e asks for. */
        kept->filter = filter ?: earlier->asked ? kept->filter : NULL;
        kept->period = wish.spec.period ?: kept->period;
        kept->call_graph = GV_MAX(kept->call_graph, wish.spec.call_graph);
        kept->unscoped |= wish.spec.unscoped;
        earlier->asked |= wish.asked;
        earlier->needed |= wish.needed;
        return 0;
    }
    if (planner->wishes.count == MAX_WISHES) {
        gv_fail_usage(error, "that is more than %d events", MAX_WISHES);
        return gv_cure(error, "use narrower globs");
    }
    return GV_PUSH(&planner->wishes, wish) ? 0 : gv_fail_memory(error);
}

static int add_tracepoints(struct gv_planner *planner, struct gv_event_spec spec,
                           struct gv_error *error)
{
    GV_SCOPED(gv_listing_clear) struct gv_listing names = {0};
    bool is_glob = strpbrk(spec.head, "*?[");
    if (planner->tracefs >= 0)
        gv_listing_add_tracepoints(&names, planner->tracefs, spec.head);
    if (names.failed)
        return gv_fail_memory(error);
    /* One that matches nothing fails in its turn. */
    if (!names.list.count)
        return add_wish(planner, (struct gv_wish){spec, true}, error);
    GV_EACH (name, &names.list) {
        if (is_glob && planner->options->no_sched && !spec.count && !strcmp(*name, GV_SWITCH_NAME))
            continue;
        spec.name = spec.head = gv_arena_string(&planner->plan->arena, *name);
        if (!spec.name)
            return gv_fail_memory(error);
        if (add_wish(planner, (struct gv_wish){spec, true}, error) < 0)
            return -1;
    }
    return 0;
}

static int add_spec(struct gv_planner *planner, struct gv_event_spec spec, struct gv_error *error)
{
    const struct gv_event_options *options = planner->options;
    bool is_tracepoint = gv_event_spec_is_tracepoint(&spec);
    bool has_stacks = spec.call_graph > GV_CALL_GRAPH_NONE;
    spec.period = spec.period ?: options->period;
    if (planner->has_timer && has_stacks && !spec.period && !strcasecmp(spec.name, "cpu-clock")) {
        planner->timer_call_graph = spec.call_graph;
        planner->successes++;
        return 0;
    }
    spec.count |= options->count_only || (!is_tracepoint && !spec.period && !has_stacks);
    /* -g is for whatever drives the sampling. */
    if (!spec.call_graph && (!planner->has_timer || !is_tracepoint))
        spec.call_graph = options->call_graph;
    return is_tracepoint ? add_tracepoints(planner, spec, error)
                         : add_wish(planner, (struct gv_wish){spec, true}, error);
}

static int add_default(struct gv_planner *planner, const char *name, struct gv_error *error)
{
    return add_wish(planner, (struct gv_wish){{.name = name, .head = name}}, error);
}

/* What the board lacks is left out in silence: gavial why says what it would have told. */
static int add_if_present(struct gv_planner *planner, const char *name, const char *filter,
                          struct gv_error *error)
{
    GV_SCOPED(gv_listing_clear) struct gv_listing found = {0};
    if (planner->tracefs >= 0)
        gv_listing_add_tracepoints(&found, planner->tracefs, name);
    struct gv_wish wish = {{.name = name, .head = name, .filter = filter}};
    return found.list.count ? add_wish(planner, wish, error) : 0;
}

static int add_latency(struct gv_planner *planner, struct gv_error *error)
{
    static const char *const names[] = {
        "irq:irq_handler_entry",
        "irq:irq_handler_exit",
        "irq:softirq_entry",
        "irq:softirq_exit",
        "timer:hrtimer_start",
        "timer:hrtimer_expire_entry",
        "timer:hrtimer_expire_exit",
        "syscalls:sys_enter_futex",
        "syscalls:sys_exit_futex",
        "syscalls:sys_enter_futex_time32",
        "syscalls:sys_exit_futex_time32",
        "signal:signal_deliver",
        "power:cpu_idle",
        "power:cpu_frequency",
    };
    struct gv_event_spec switches = {.name = GV_SWITCH_NAME, .head = GV_SWITCH_NAME};
    /* A copy of the stack at each switch would be too dear, so dwarf is left to the timer. */
    if (planner->options->call_graph != GV_CALL_GRAPH_NONE)
        switches.call_graph = GV_CALL_GRAPH_FP;
    if (add_wish(planner, (struct gv_wish){switches}, error) < 0)
        return -1;
    for (size_t i = 0; i < GV_LENGTH(names); i++)
        if (add_if_present(planner, names[i], NULL, error) < 0)
            return -1;
    /* A 32-bit program on a 64-bit kernel hits no tracepoint of `syscalls`. */
    if (planner->plan->attrs->kernel_word_size < sizeof(uint64_t))
        return 0;
    return add_if_present(planner, GV_SYSCALL_ENTRY_NAME, GV_FUTEX_32_FILTER, error) < 0
               ? -1
               : add_if_present(planner, GV_SYSCALL_EXIT_NAME, GV_FUTEX_32_FILTER, error);
}

static bool is_probed_syscall(const struct gv_planner *planner, const char *name)
{
    GV_EACH (probe, &planner->spans->probes)
        if (name && probe->kind == GV_PROBE_SYSCALL && gv_text_matches(probe->name, name))
            return true;
    return false;
}

/* The kernel's filter for the numbers that the probed system calls have in programs of either word
 * size. It is empty if those are too many to list. */
static void write_syscall_filter(const struct gv_planner *planner, struct gv_buffer *filter)
{
    enum {
        MOST_LISTED = 48,
    };
    struct gv_syscall_names names;
    size_t count = 0;
    gv_syscall_names_init(&names, planner->system.machine);
    for (unsigned number = 0; number < GV_SYSCALL_NUMBERS; number++)
        if (is_probed_syscall(planner, gv_syscall_name(&names, 4, number)) ||
            is_probed_syscall(
                planner, gv_syscall_name(&names, planner->plan->attrs->kernel_word_size, number)))
            gv_buffer_printf(filter, "%sid == %u", count++ ? " || " : "", number);
    filter->size = count > MOST_LISTED ? 0 : filter->size;
}

static int add_for_probes(struct gv_planner *planner, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    unsigned kinds = 0;
    GV_EACH (probe, &planner->spans->probes)
        kinds |= 1U << probe->kind;
    if (kinds >> GV_PROBE_SYSCALL & 1)
        write_syscall_filter(planner, &text);
    const char *filter =
        text.size ? gv_arena_copy(&planner->plan->arena, text.data, text.size) : NULL;
    for (const struct gv_probe_tracepoint *known = gv_probe_tracepoints; known->name; known++) {
        bool is_syscall = known->probe == GV_PROBE_SYSCALL;
        struct gv_wish wish = {.spec = {.name = known->name,
                                        .head = known->name,
                                        .filter = is_syscall ? filter : NULL,
                                        .unscoped = !is_syscall},
                               .needed = true};
        if (kinds >> known->probe & 1 && add_wish(planner, wish, error) < 0)
            return -1;
    }
    return 0;
}

static int add_for_pair(struct gv_planner *planner, const char *event, struct gv_error *error)
{
    GV_SCOPED(gv_listing_clear) struct gv_listing found = {0};
    struct gv_wish wish = {.spec = {.name = event, .head = event}, .needed = true};
    if (!gv_pair_event_is_tracepoint(planner->spans, event))
        return 0;
    if (planner->tracefs < 0) {
        *error = planner->tracefs_error;
        return -1;
    }
    gv_listing_add_tracepoints(&found, planner->tracefs, event);
    if (!found.list.count || !gv_pair_event_matches(event, found.list.items[0]))
        return gv_planner_fail_unknown(planner, &wish.spec, error);
    wish.spec.name = wish.spec.head = gv_arena_string(&planner->plan->arena, found.list.items[0]);
    return wish.spec.name ? add_wish(planner, wish, error) : gv_fail_memory(error);
}

static int add_for_spans(struct gv_planner *planner, struct gv_error *error)
{
    if (add_for_probes(planner, error) < 0)
        return -1;
    GV_EACH (pair, &planner->spans->pairs)
        if (add_for_pair(planner, pair->events[GV_PAIR_BEGIN], error) < 0 ||
            add_for_pair(planner, pair->events[GV_PAIR_END], error) < 0)
            return gv_context(error, "--pair %s", pair->name);
    return 0;
}

int gv_planner_gather(struct gv_planner *planner, struct gv_error *error)
{
    static const char *const wakeups[] = {GV_WAKING_NAME, GV_WAKEUP_NEW_NAME, GV_MIGRATE_EVENT};
    const struct gv_event_options *options = planner->options;
    planner->timer_call_graph = options->call_graph;
    if (!options->no_sched && add_default(planner, GV_SWITCH_NAME, error) < 0)
        return -1;
    for (size_t i = 0; options->wakeups && i < GV_LENGTH(wakeups); i++)
        if (add_default(planner, wakeups[i], error) < 0)
            return -1;
    if (options->latency && add_latency(planner, error) < 0)
        return -1;
    if (add_for_spans(planner, error) < 0)
        return -1;
    GV_EACH (spec, &options->specs)
        if (add_spec(planner, *spec, error) < 0)
            return -1;
    return 0;
}
