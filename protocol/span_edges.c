/* Applies the rules of span_edges.h to samples. */
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "common/cursor.h"
#include "protocol/name_match.h"
#include "protocol/sched_events.h"
#include "protocol/span_rule.h"

enum {
    COMMON_PID_AT = 4,
    TEXT_SIZE = 128,
};

/* Owners that are no thread's id. Every CPU's idle task has the id 0. */
#define IDLE_OWNER(cpu) ((uint64_t)1 << 63 | (cpu))

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ hash >> 31) * 0x9e3779b97f4a7c15ULL + word;
    return (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9ULL;
}

static uint64_t thread_of(const struct gv_sample *sample)
{
    uint32_t tid = gv_load_u32(sample->raw.data + COMMON_PID_AT);
    return tid ?: IDLE_OWNER(sample->cpu);
}

/* In another PID namespace, all of a process's markers have the id of its main thread. */
static uint64_t marker_thread(const struct gv_marker_record *record, int32_t pid, int32_t tid)
{
    return record->thread == tid ? (uint32_t)tid : mix((uint32_t)pid, (uint32_t)record->thread) | 1;
}

bool gv_marker_edge(const struct gv_marker_record *record, int32_t pid, int32_t tid,
                    const char *text, struct gv_edge *edge)
{
    uint64_t key;
    *edge = (struct gv_edge){.of_marker = true, .name = text};
    if (record->kind == GV_MARKER_BEGIN || record->kind == GV_MARKER_END) {
        edge->owner = marker_thread(record, pid, tid);
        key = mix((uint32_t)pid, (uint32_t)record->thread);
    } else if (record->kind == GV_MARKER_SHARED_BEGIN || record->kind == GV_MARKER_SHARED_END) {
        edge->order = GV_ORDER_OLDEST;
        key = GV_MARKER_SHARED_BEGIN;
    } else if (record->kind == GV_MARKER_ID_BEGIN || record->kind == GV_MARKER_ID_END) {
        edge->order = GV_ORDER_ONLY;
        key = mix(UINT64_MAX, record->id);
    } else {
        return false;
    }
    bool begins = record->kind == GV_MARKER_BEGIN || record->kind == GV_MARKER_SHARED_BEGIN ||
                  record->kind == GV_MARKER_ID_BEGIN;
    edge->kind = begins ? GV_EDGE_BEGIN : GV_EDGE_END;
    edge->match = XXH3_64bits_withSeed(text, strlen(text), key);
    return true;
}

static bool read_marker(const struct gv_span_rule *rule, const struct gv_sample *sample,
                        struct gv_edge *edge, char text[TEXT_SIZE])
{
    struct gv_marker_record record;
    if (sample->raw.size < sizeof(record))
        return false;
    memcpy(&record, sample->raw.data, sizeof(record));
    size_t length = GV_MIN(sample->raw.size - sizeof(record), TEXT_SIZE - 1);
    memcpy(text, sample->raw.data + sizeof(record), length);
    text[length] = '\0';
    bool is_edge;
    if (rule->marker) {
        is_edge = (record.kind == GV_MARKER_ID_INSTANT ||
                   (record.kind == GV_MARKER_INSTANT && !rule->field_count)) &&
                  gv_text_matches(rule->marker, text);
        edge->owner = rule->field_count ? 0 : marker_thread(&record, sample->pid, sample->tid);
        edge->order = rule->field_count ? GV_ORDER_ONLY : GV_ORDER_INNERMOST;
        edge->match = mix(rule->seed, edge->owner ?: record.id);
    } else {
        is_edge = gv_marker_edge(&record, sample->pid, sample->tid, text, edge);
    }
    edge->time = sample->time - GV_MIN(record.late, sample->time);
    return is_edge;
}

/*
 * A call in C and its kin is known by its process and its frame, whichever thread it ends on. Go
 * moves its stacks, and the kernel does not promise a stack pointer at a return, so calls there
 * nest on their goroutine or their thread.
 */
static bool read_call(const struct gv_span_rule *rule, const struct gv_sample *sample,
                      struct gv_edge *edge)
{
    struct gv_call_record record;
    if (sample->raw.size < sizeof(record))
        return false;
    memcpy(&record, sample->raw.data, sizeof(record));
    edge->frame = record.frame;
    edge->caller = record.caller;
    edge->fixed_frame = rule->probe->path.len && !record.goroutine;
    if (record.goroutine)
        edge->owner = mix((uint32_t)sample->pid, record.goroutine) | 1;
    edge->order = edge->fixed_frame ? GV_ORDER_ONLY : GV_ORDER_INNERMOST;
    /* A process outside the daemon's PID namespace has the id 0. */
    uint64_t process = sample->pid > 0 ? (uint64_t)sample->pid : edge->owner;
    edge->match = mix(rule->seed, edge->fixed_frame ? mix(process, record.frame) : edge->owner);
    return record.frame || edge->kind != GV_EDGE_LEAVE;
}

static uint64_t number_at(const struct gv_span_rule *rule, size_t index,
                          const struct gv_sample *sample)
{
    const struct tep_format_field *field = rule->fields[index];
    return gv_field_number(gv_field_bytes(field, sample->raw), field->flags & TEP_FIELD_IS_SIGNED);
}

static bool read_syscall(const struct gv_span_rules *rules, const struct gv_span_rule *rule,
                         const struct gv_sample *sample, struct gv_edge *edge, char text[TEXT_SIZE])
{
    uint64_t number = number_at(rule, 0, sample);
    uint32_t word_size = gv_sample_word_size(sample, rules->attrs->kernel_word_size);
    edge->name = gv_syscall_name(&rules->syscalls, word_size, number);
    /* A return from a signal has lost its number by its exit, and an exec may have another. */
    if (!edge->name && edge->kind == GV_EDGE_END)
        edge->kind = GV_EDGE_POSSIBLE_END;
    if (edge->name || edge->kind != GV_EDGE_BEGIN)
        return true;
    snprintf(text, TEXT_SIZE, "syscall_%" PRId64, (int64_t)number);
    edge->name = text;
    return rules->unnamed_syscalls;
}

/* The first letter of `rwbs` is F also for a write that is preceded by a flush. */
static bool read_request(const struct gv_span_rule *rule, const struct gv_sample *sample,
                         struct gv_edge *edge)
{
    enum {
        DEVICE,
        SECTOR,
        SECTORS,
        FLAGS,
    };
    static const char letters[] = "RWDF";
    static const char *const names[] = {"block:read", "block:write", "block:discard", "block:flush",
                                        "block:other"};
    struct gv_bytes flags = gv_field_bytes(rule->fields[FLAGS], sample->raw);
    if (flags.size < 2)
        return false;
    const char *letter = strchrnul(letters, flags.data[flags.data[0] == 'F' && flags.data[1]]);
    /* A request without data has one sector when it is issued, and another when it completes. */
    uint64_t sector = number_at(rule, SECTORS, sample) ? number_at(rule, SECTOR, sample) : 0;
    edge->name = names[letter - letters];
    edge->owner = 0;
    edge->match =
        mix(mix(mix(rule->seed, number_at(rule, DEVICE, sample)), sector), (uint8_t)*letter);
    return true;
}

static void name_interrupt(const struct gv_span_rule *rule, const struct gv_sample *sample,
                           char text[TEXT_SIZE])
{
    if (rule->kind == GV_RULE_SOFTIRQ) {
        snprintf(text, TEXT_SIZE, "softirq:%s", gv_softirq_name(number_at(rule, 0, sample)));
        return;
    }
    struct gv_bytes name = gv_field_bytes(rule->fields[0], sample->raw);
    snprintf(text, TEXT_SIZE, "irq:%.*s", (int)name.size, name.size ? (const char *)name.data : "");
}

static uint64_t key_of(const struct gv_span_rule *rule, size_t index,
                       const struct gv_sample *sample)
{
    const struct tep_format_field *field = rule->fields[index];
    struct gv_bytes bytes = gv_field_bytes(field, sample->raw);
    if (bytes.size && gv_field_is_text(field))
        return XXH3_64bits(bytes.data, strnlen((const char *)bytes.data, bytes.size));
    return bytes.size > sizeof(uint64_t) ? XXH3_64bits(bytes.data, bytes.size)
                                         : number_at(rule, index, sample);
}

static void read_pair(const struct gv_span_rule *rule, const struct gv_sample *sample,
                      struct gv_edge *edge)
{
    edge->order = rule->field_count ? GV_ORDER_ONLY : GV_ORDER_INNERMOST;
    if (!rule->field_count)
        return;
    edge->owner = 0;
    edge->match = rule->seed;
    for (size_t i = 0; i < rule->field_count; i++)
        edge->match = mix(edge->match, key_of(rule, i, sample));
}

static bool read_edge(const struct gv_span_rules *rules, const struct gv_span_rule *rule,
                      const struct gv_sample *sample, struct gv_edge *edge, char text[TEXT_SIZE])
{
    if (rule->kind == GV_RULE_MARKER || rule->marker)
        return read_marker(rule, sample, edge, text);
    if (sample->raw.size < COMMON_PID_AT + sizeof(uint32_t))
        return false;
    edge->owner = thread_of(sample);
    edge->match = mix(rule->seed, edge->owner);
    edge->order = GV_ORDER_ONLY;
    switch (rule->kind) {
    case GV_RULE_CALL:
        return read_call(rule, sample, edge);
    case GV_RULE_SYSCALL:
        return read_syscall(rules, rule, sample, edge, text);
    case GV_RULE_BLOCK:
        return read_request(rule, sample, edge);
    case GV_RULE_PAIR:
        read_pair(rule, sample, edge);
        return !rule->unread ||
               !(gv_field_number(gv_field_bytes(rule->unread, sample->raw), false) & rule->needed);
    default:
        if (edge->kind == GV_EDGE_BEGIN) {
            name_interrupt(rule, sample, text);
            edge->name = text;
        }
        return true;
    }
}

void gv_span_rules_apply(const struct gv_span_rules *rules, const struct gv_sample *sample,
                         gv_edge_taker *take, void *context)
{
    for (const struct gv_span_rule *rule = rules->by_type[sample->event]; rule; rule = rule->next) {
        char text[TEXT_SIZE];
        struct gv_edge edge = {.time = sample->time, .kind = rule->edge, .name = rule->name};
        if (read_edge(rules, rule, sample, &edge, text))
            take(context, &edge);
    }
}
