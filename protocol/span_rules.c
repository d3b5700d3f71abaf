/* Makes the rules of span_edges.h from a capture's event types and options. */
#include <strings.h>
#include <xxhash.h>

#include "common/buffer.h"
#include "common/text.h"
#include "protocol/name_match.h"
#include "protocol/sched_events.h"
#include "protocol/span_rule.h"

static int add_rule(struct gv_span_rules *rules, size_t type, struct gv_span_rule rule,
                    struct gv_error *error)
{
    struct gv_span_rule **place = &rules->by_type[type];
    for (; *place; place = &(*place)->next)
        if ((*place)->seed == rule.seed && (*place)->edge == rule.edge)
            return 0;
    place = rule.edge == GV_EDGE_BEGIN ? place : &rules->by_type[type];
    rule.next = *place;
    struct gv_span_rule *kept = gv_arena_copy(&rules->arena, &rule, sizeof(rule));
    *place = kept ?: *place;
    return kept ? 0 : gv_fail_memory(error);
}

static int add_own_rule(struct gv_span_rules *rules, size_t index, struct gv_error *error)
{
    static const enum gv_edge_kind edges[] = {
        [GV__PROBE__PLACE__ENTRY] = GV_EDGE_BEGIN,
        [GV__PROBE__PLACE__RETURN] = GV_EDGE_END,
        [GV__PROBE__PLACE__TAIL_RETURN] = GV_EDGE_POSSIBLE_END,
        [GV__PROBE__PLACE__CALLER] = GV_EDGE_POSSIBLE_END,
        [GV__PROBE__PLACE__REPEAT] = GV_EDGE_REPEAT,
        [GV__PROBE__PLACE__LEAVE] = GV_EDGE_LEAVE,
    };
    const Gv__EventType *type = rules->attrs->events[index];
    const Gv__Probe *probe = type->probe;
    if (type->kind == GV__EVENT_TYPE__KIND__MARKER)
        return add_rule(rules, index, (struct gv_span_rule){.kind = GV_RULE_MARKER}, error);
    if (!probe || !probe->place || (size_t)probe->place >= GV_LENGTH(edges))
        return 0;
    return add_rule(rules, index,
                    (struct gv_span_rule){.kind = GV_RULE_CALL,
                                          .edge = edges[probe->place],
                                          .seed = (uint64_t)GV_RULE_CALL << 32 | probe->number,
                                          .name = probe->function,
                                          .probe = probe},
                    error);
}

struct gv_span_rules *gv_span_rules_new(const Gv__Attrs *attrs, const char *machine)
{
    GV_AUTO(gv_span_rules_free) struct gv_span_rules *rules = calloc(1, sizeof(*rules));
    if (!rules)
        return NULL;
    rules->attrs = attrs;
    rules->by_type = gv_arena_zeroed(&rules->arena, (attrs->n_events + 1) * sizeof(void *));
    rules->formats = gv_formats_new(attrs->kernel_word_size);
    if (!rules->by_type || !rules->formats)
        return NULL;
    gv_syscall_names_init(&rules->all_syscalls, machine);
    for (size_t i = 0; i < attrs->n_events; i++)
        if (add_own_rule(rules, i, &(struct gv_error){0}) < 0)
            return NULL;
    return GV_TAKE(rules);
}

void gv_span_rules_free(struct gv_span_rules *rules)
{
    if (!rules)
        return;
    if (rules->formats)
        tep_free(rules->formats);
    gv_arena_clear(&rules->arena);
    free(rules);
}

bool gv_span_rules_use(const struct gv_span_rules *rules, uint32_t type)
{
    return type < rules->attrs->n_events && rules->by_type[type];
}

static int fail_no_field(const struct tep_event *event, const char *name, struct gv_error *error)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer names = {0};
    for (const struct tep_format_field *field = event->format.fields; field; field = field->next)
        gv_buffer_printf(&names, "%s%s", names.size ? ", " : "", field->name);
    gv_fail_usage(error, "%s has no field %s", event->name, name);
    return gv_cure(error, "its fields are %s", names.size ? (const char *)names.data : "none");
}

/* A pair must not take a static probe's argument that could not be read for a 0. */
static int mind_unread(const Gv__Probe *probe, struct tep_event *event, struct gv_span_rule *rule,
                       struct gv_error *error)
{
    rule->unread = probe ? tep_find_field(event, GV_UNREAD_FIELD) : NULL;
    for (size_t i = 0; rule->unread && i < rule->field_count; i++) {
        int place = (rule->fields[i]->offset - (int)offsetof(struct gv_call_record, frame)) / 8;
        rule->needed |= place >= 0 && place < 32 ? 1U << place : 0;
        if (rule->needed & probe->unreadable) {
            gv_fail_usage(
                error,
                "%s of %s cannot be read, since it is neither in a register nor on the stack",
                rule->fields[i]->name, probe->function);
            return gv_cure(error,
                           "pair by another field, or build with -DSTAP_SDT_ARG_CONSTRAINT=r");
        }
    }
    return 0;
}

static int add_to_type(struct gv_span_rules *rules, size_t index, struct gv_span_rule rule,
                       const char *const *fields, struct gv_error *error)
{
    const Gv__EventType *type = rules->attrs->events[index];
    if (rule.marker) {
        if (rule.field_count > 1 || (rule.field_count && strcasecmp(*fields, "id") != 0))
            return gv_fail_usage(error, "a marker's one field is id");
        return add_rule(rules, index, rule, error);
    }
    struct tep_event *event = gv_formats_add(rules->formats, type->name, type->format, error);
    if (!event)
        return -1;
    for (size_t i = 0; i < rule.field_count; i++)
        if (!(rule.fields[i] = tep_find_any_field(event, fields[i])))
            return fail_no_field(event, fields[i], error);
    return mind_unread(type->probe, event, &rule, error) ?: add_rule(rules, index, rule, error);
}

/* Adds a rule to each type that `event` names. `fields` has `rule.field_count` names. */
static int add_to_event(struct gv_span_rules *rules, const char *event, struct gv_span_rule rule,
                        const char *const *fields, struct gv_error *error)
{
    struct gv_nearest nearest = {.wanted = event};
    bool found = false;
    for (size_t i = 0; i < rules->attrs->n_events; i++) {
        const Gv__EventType *type = rules->attrs->events[i];
        bool is_tracepoint = type->kind == GV__EVENT_TYPE__KIND__TRACEPOINT;
        if (is_tracepoint)
            gv_nearest_offer(&nearest, type->name);
        if (rule.marker ? type->kind != GV__EVENT_TYPE__KIND__MARKER
                        : !is_tracepoint || !gv_pair_event_matches(event, type->name))
            continue;
        if (add_to_type(rules, i, rule, fields, error) < 0)
            return -1;
        found = true;
    }
    if (found)
        return 0;
    gv_fail_usage(error, "the capture has no event %s", event);
    if (nearest.best)
        return gv_cure(error, "did you mean %s?", nearest.best);
    return gv_cure(error,
                   "gavial info lists the events of a file, and gavial list those of a board");
}

const struct gv_probe_tracepoint gv_probe_tracepoints[] = {
    {GV_PROBE_SYSCALL, GV_SYSCALL_ENTRY_NAME, GV_RULE_SYSCALL, GV_EDGE_BEGIN, {"id"}},
    {GV_PROBE_SYSCALL, GV_SYSCALL_EXIT_NAME, GV_RULE_SYSCALL, GV_EDGE_END, {"id"}},
#define REQUEST                              \
    {                                        \
        "dev", "sector", "nr_sector", "rwbs" \
    }
    {GV_PROBE_BLOCK, "block:block_rq_issue", GV_RULE_BLOCK, GV_EDGE_BEGIN, REQUEST},
    {GV_PROBE_BLOCK, "block:block_rq_complete", GV_RULE_BLOCK, GV_EDGE_POSSIBLE_END, REQUEST},
    {GV_PROBE_BLOCK, "block:block_rq_requeue", GV_RULE_BLOCK, GV_EDGE_REPEAT, REQUEST},
    {GV_PROBE_IRQ, "irq:irq_handler_entry", GV_RULE_IRQ, GV_EDGE_BEGIN, {"name"}},
    {GV_PROBE_IRQ, "irq:irq_handler_exit", GV_RULE_IRQ, GV_EDGE_POSSIBLE_END},
    {GV_PROBE_IRQ, "irq:softirq_entry", GV_RULE_SOFTIRQ, GV_EDGE_BEGIN, {"vec"}},
    {GV_PROBE_IRQ, "irq:softirq_exit", GV_RULE_SOFTIRQ, GV_EDGE_POSSIBLE_END},
    {0},
};

static int choose_syscalls(struct gv_span_rules *rules, const char *glob, struct gv_error *error)
{
    struct gv_nearest nearest = {.wanted = glob};
    bool found = !strcmp(glob, "*");
    rules->unnamed_syscalls |= found;
    for (size_t narrow = rules->attrs->kernel_word_size == 4; narrow < 2; narrow++) {
        for (size_t number = 0; number < GV_SYSCALL_NUMBERS; number++) {
            const char *name = rules->all_syscalls.names[narrow][number];
            if (name)
                gv_nearest_offer(&nearest, name);
            if (name && gv_text_matches(glob, name)) {
                rules->syscalls.names[narrow][number] = name;
                found = true;
            }
        }
    }
    if (found)
        return 0;
    gv_fail_usage(error, "the board has no system call %s", glob);
    if (nearest.best)
        return gv_cure(error, "did you mean %s?", nearest.best);
    return gv_cure(error, "gavial list TARGET 'syscall:*' shows what it has");
}

int gv_span_rules_add_probe(struct gv_span_rules *rules, const struct gv_probe_spec *probe,
                            struct gv_error *error)
{
    if (probe->kind == GV_PROBE_SYSCALL && choose_syscalls(rules, probe->name, error) < 0)
        return gv_context(error, "--probe %s", probe->text);
    for (const struct gv_probe_tracepoint *known = gv_probe_tracepoints; known->name; known++) {
        struct gv_span_rule rule = {
            .kind = known->rule, .edge = known->edge, .seed = (uint64_t)known->rule << 32};
        while (rule.field_count < GV_MAX_PAIR_FIELDS && known->fields[rule.field_count])
            rule.field_count++;
        if (known->probe == probe->kind &&
            add_to_event(rules, known->name, rule, known->fields, error) < 0)
            return gv_context(error, "--probe %s", probe->text);
    }
    return 0;
}

int gv_span_rules_add_pair(struct gv_span_rules *rules, const struct gv_pair_spec *pair,
                           struct gv_error *error)
{
    for (size_t side = GV_PAIR_BEGIN; side <= GV_PAIR_END; side++) {
        const char *event = pair->events[side];
        bool is_marker = !strncasecmp(event, GV_MARKER_PREFIX, strlen(GV_MARKER_PREFIX));
        struct gv_span_rule rule = {
            .kind = GV_RULE_PAIR,
            .edge = side == GV_PAIR_BEGIN ? GV_EDGE_BEGIN : GV_EDGE_POSSIBLE_END,
            .seed = XXH3_64bits(pair->text, strlen(pair->text)),
            .name = gv_arena_string(&rules->arena, pair->name),
            .marker =
                is_marker ? gv_arena_string(&rules->arena, event + strlen(GV_MARKER_PREFIX)) : NULL,
            .field_count = pair->field_count,
        };
        if (!rule.name || (is_marker && !rule.marker))
            return gv_fail_memory(error);
        if (add_to_event(rules, event, rule, pair->fields[side], error) < 0)
            return gv_context(error, "--pair %s", pair->name);
    }
    return 0;
}

int gv_span_rules_add(struct gv_span_rules *rules, const struct gv_span_options *options,
                      struct gv_error *error)
{
    GV_EACH (probe, &options->probes)
        if (gv_span_rules_add_probe(rules, probe, error) < 0)
            return -1;
    GV_EACH (pair, &options->pairs)
        if (gv_span_rules_add_pair(rules, pair, error) < 0)
            return -1;
    return 0;
}
