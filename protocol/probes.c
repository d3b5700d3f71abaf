#include "protocol/probes.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"
#include "common/typed.h"
#include "protocol/name_match.h"

#define MAX_LENGTH 1024
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define PROBE_SPELLING \
    "write PATH:FUNCTION, kernel:FUNCTION, syscall:NAME, usdt:PATH:PROVIDER:NAME, block or irq"
#define PAIR_SPELLING \
    "write NAME=BEGIN..END[/FIELD], as in timer=timer:hrtimer_start..timer:hrtimer_cancel/hrtimer"

void gv_span_options_clear(struct gv_span_options *options)
{
    GV_RELEASE(&options->probes);
    GV_RELEASE(&options->pairs);
    gv_arena_clear(&options->arena);
}

/* Cuts the next part off `rest`. It is empty if there is none. */
static char *take_part(char **rest, const char *separators)
{
    char *part = strsep(rest, separators);
    return part ? gv_typed_unquote(gv_text_trim(part)) : "";
}

static int parse_probe(struct gv_probe_spec *probe, char *rest, struct gv_error *error)
{
    static const char *const words[] = {
        [GV_PROBE_USDT] = "usdt",   [GV_PROBE_KERNEL] = "kernel", [GV_PROBE_SYSCALL] = "syscall",
        [GV_PROBE_BLOCK] = "block", [GV_PROBE_IRQ] = "irq",
    };
    char *first = take_part(&rest, ":");
    for (size_t kind = GV_PROBE_USDT; kind < GV_LENGTH(words); kind++)
        probe->kind = strcasecmp(first, words[kind]) ? probe->kind : kind;
    if (probe->kind >= GV_PROBE_BLOCK)
        return rest ? gv_fail_usage(error, "nothing may follow %s", first) : 0;
    if (probe->kind <= GV_PROBE_USDT)
        probe->path = probe->kind == GV_PROBE_USDT ? take_part(&rest, ":") : first;
    char *name = take_part(&rest, "");
    for (char *at = name; probe->kind == GV_PROBE_SYSCALL && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    probe->name = name;
    if (probe->path && !*probe->path)
        return gv_fail_usage(error, "it names no file");
    return *name ? 0 : gv_fail_usage(error, "it does not say what to probe");
}

/* Returns a copy of `value` to cut up, and sets `text` to another. */
static char *copy_value(struct gv_span_options *options, const char *value, const char **text,
                        struct gv_error *error)
{
    if (strlen(value) > MAX_LENGTH || options->probes.count == GV_MAX_PROBES ||
        options->pairs.count == GV_MAX_PAIRS) {
        gv_fail_usage(error, "the limit is %d probes and %d pairs, of %d characters each",
                      GV_MAX_PROBES, GV_MAX_PAIRS, MAX_LENGTH);
        return NULL;
    }
    char *parts = gv_arena_string(&options->arena, value);
    *text = gv_arena_string(&options->arena, value);
    if (parts && *text)
        return parts;
    gv_fail_memory(error);
    return NULL;
}

int gv_set_probe(void *field, const char *value, struct gv_error *error)
{
    struct gv_span_options *options = field;
    struct gv_probe_spec probe = {0};
    char *parts = copy_value(options, value, &probe.text, error);
    if (!parts)
        return -1;
    if (parse_probe(&probe, parts, error) < 0) {
        gv_context(error, "'%s'", value);
        return gv_cure(error, PROBE_SPELLING);
    }
    return GV_PUSH(&options->probes, probe) ? 0 : gv_fail_memory(error);
}

/* FIELD, or BEGIN_FIELD=END_FIELD; and more of either after commas. */
static int parse_fields(struct gv_pair_spec *pair, char *rest, struct gv_error *error)
{
    while (rest) {
        char *both = strsep(&rest, ",");
        const char *begin = take_part(&both, "="), *end = both ? take_part(&both, "") : begin;
        if (pair->field_count == GV_MAX_PAIR_FIELDS)
            return gv_fail_usage(error, "the limit is %d fields", GV_MAX_PAIR_FIELDS);
        if (!*begin || !*end || begin[strspn(begin, WORD)] || end[strspn(end, WORD)])
            return gv_fail_usage(error, "a field's name must follow the /");
        pair->fields[GV_PAIR_BEGIN][pair->field_count] = begin;
        pair->fields[GV_PAIR_END][pair->field_count++] = end;
    }
    return 0;
}

/* An event that is spelled as a static probe's --probe is probed too. */
static int parse_event(struct gv_span_options *options, const char **event, char *text,
                       struct gv_error *error)
{
    *event = take_part(&text, "");
    if (!**event)
        return gv_fail_usage(error, "it needs an event on each side of the ..");
    if (strncasecmp(*event, "usdt:", strlen("usdt:")) != 0 || !strchr(*event, '/'))
        return 0;
    if (gv_set_probe(options, *event, error) < 0)
        return -1;
    *event = GV_LAST(&options->probes).name;
    return 0;
}

static int parse_pair(struct gv_span_options *options, struct gv_pair_spec *pair, char *rest,
                      struct gv_error *error)
{
    pair->name = take_part(&rest, "=");
    char *dots = rest ? strstr(rest, "..") : NULL;
    /* These dots may be a path's. */
    while (dots && dots[2] == '/')
        dots = strstr(dots + 2, "..");
    if (!*pair->name || !dots)
        return gv_fail_usage(error, rest && *pair->name ? "it has no .." : "it has no NAME=");
    *dots = '\0';
    char *end = dots + 2, *slash = strrchr(end, '/');
    if (slash && !strchr(slash, ':')) {
        *slash = '\0';
        if (parse_fields(pair, slash + 1, error) < 0)
            return -1;
    }
    return parse_event(options, &pair->events[GV_PAIR_BEGIN], rest, error) < 0
               ? -1
               : parse_event(options, &pair->events[GV_PAIR_END], end, error);
}

int gv_set_pair(void *field, const char *value, struct gv_error *error)
{
    struct gv_span_options *options = field;
    struct gv_pair_spec pair = {0};
    char *parts = copy_value(options, value, &pair.text, error);
    if (!parts)
        return -1;
    if (parse_pair(options, &pair, parts, error) < 0) {
        gv_context(error, "'%s'", value);
        return gv_cure(error, PAIR_SPELLING);
    }
    return GV_PUSH(&options->pairs, pair) ? 0 : gv_fail_memory(error);
}

void gv_span_options_copy(struct gv_span_options *options, const struct gv_span_options *from)
{
    struct gv_error ignored;
    GV_EACH (probe, &from->probes)
        gv_set_probe(options, probe->text, &ignored);
    GV_EACH (pair, &from->pairs)
        gv_set_pair(options, pair->text, &ignored);
}

bool gv_pair_event_is_tracepoint(const struct gv_span_options *options, const char *event)
{
    static const char *const others[] = {GV_MARKER_PREFIX, "probe:", "kprobe:", "usdt:"};
    for (size_t i = 0; i < GV_LENGTH(others); i++)
        if (!strncasecmp(event, others[i], strlen(others[i])))
            return false;
    GV_EACH (probe, &options->probes) {
        const char *colon = probe->kind == GV_PROBE_USDT ? strchr(probe->name, ':') : NULL;
        if (probe->kind == GV_PROBE_USDT &&
            gv_text_matches(colon && !strchr(event, ':') ? colon + 1 : probe->name, event))
            return false;
    }
    return true;
}

bool gv_pair_event_matches(const char *event, const char *type)
{
    for (const char *part = type; part; part = strchr(part, ':')) {
        part += *part == ':';
        if (!strcasecmp(event, part))
            return true;
    }
    return false;
}

/* Rust ends each path with a hash of 16 digits. */
static bool is_rust_hash(const char *part, size_t length)
{
    return length == 17 && *part == 'h' && strspn(part + 1, "0123456789abcdef") >= 16;
}

/* _Z3fooi and _ZN2ns3fooEi. Templates, operators and the like are left to the host's demangler. */
static bool spell_path(const char *symbol, char name[GV_FUNCTION_NAME_SIZE])
{
    if (strncmp(symbol, "_Z", 2) != 0)
        return false;
    bool nested = symbol[2] == 'N';
    char *at = (char *)symbol + 2 + nested;
    size_t size = 0;
    do {
        at += strspn(at, "KL");
        size_t length = isdigit((unsigned char)*at) ? strtoul(at, &at, 10) : 0;
        if (!length || strnlen(at, length) < length || size + length + 3 > GV_FUNCTION_NAME_SIZE)
            return false;
        if (!is_rust_hash(at, length))
            size += (size_t)sprintf(name + size, "%s%.*s", size ? "::" : "", (int)length, at);
        at += length;
    } while (nested && *at != 'E');
    return size && *at != 'I';
}

bool gv_function_name(const char *symbol, char name[GV_FUNCTION_NAME_SIZE])
{
    static const char *const clones[] = {".isra.", ".constprop.", ".lto_priv.",
                                         ".llvm.", ".__uniq.",    "@"};
    const char *cold = strstr(symbol, ".cold");
    if (strstr(symbol, ".part.") || (cold && (!cold[5] || cold[5] == '.')) ||
        strstr(symbol, "@plt"))
        return false;
    if (spell_path(symbol, name))
        return true;
    snprintf(name, GV_FUNCTION_NAME_SIZE, "%s", symbol);
    for (size_t i = 0; i < GV_LENGTH(clones); i++) {
        char *suffix = strstr(name, clones[i]);
        if (suffix)
            *suffix = '\0';
    }
    return *name;
}
