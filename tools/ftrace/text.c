/* The records of ftrace's text. */
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "common/map.h"
#include "common/memory.h"
#include "tools/ftrace/text_fields.h"

#define PIECE (256 * GV_KIB)
/* A record holds a line's text twice: whole, and as fields. */
#define MAX_LINE (16 * GV_KIB)

struct event {
    struct gv_text_event fields;
    uint32_t instance;
    int type;        /* or -1 for a trace_printk */
    uint8_t context; /* the flag of the interrupt that it enters or leaves */
    bool enters;
};

struct cpu {
    uint64_t graph_time;
    uint8_t hard_depth, soft_depth; /* of interrupts */
};

struct text {
    struct gv_ftrace *trace;
    struct gv_buffer window;
    size_t used;
    uint64_t offset; /* of the end of the window */
    uint64_t line_offset;
    bool unended; /* the line is the last, and has no line ending */

    bool by_trace_cmd;
    GV_VECTOR(struct gv_bytes) instances;
    GV_VECTOR(struct event *) events;
    struct gv_map by_name;
    GV_VECTOR(struct cpu) cpus;
    struct gv_ftrace_record leaf_return; /* it is due if its kind is GV_FTRACE_RETURN */
    struct gv_buffer data;
};

/* Ends a line, and returns it without what an editor or a terminal has put around it. */
static char *trim(char *start, char *end)
{
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    return strncmp(start, "\xef\xbb\xbf", 3) ? start : start + 3;
}

bool gv_ftrace_is_text(struct gv_bytes start)
{
    GV_AUTO(free) char *copy = gv_strndup(start.data, start.size);
    for (char *rest = copy, *text; (text = strsep(&rest, "\r\n"));) {
        struct gv_line line;
        text = trim(text, text + strlen(text));
        if (!strncmp(text, "# tracer: ", strlen("# tracer: ")))
            return true;
        gv_line_parse(text, &line);
        if (line.kind > GV_LINE_COMMENT)
            return true;
    }
    return false;
}

/* Returns 1, or 0 at the end, or -1. */
static int next_line(struct text *text, char **line, struct gv_error *error)
{
    struct gv_buffer *window = &text->window;
    if (window->size - text->used <= MAX_LINE && text->offset < text->trace->input.size) {
        if (text->used)
            gv_buffer_consume(window, text->used);
        size_t kept = window->size;
        text->used = 0;
        if (gv_ftrace_input_read(&text->trace->input, text->offset, PIECE, window, error) < 0)
            return -1;
        text->offset += window->size - kept;
    }
    size_t left = window->size - text->used;
    if (!left)
        return 0;
    char *start = (char *)window->data + text->used;
    start[left] = '\0';
    size_t size = strcspn(start, "\r\n"); /* a NUL, as a serial line may add, ends it too */
    text->line_offset = text->offset - left;
    if (size > MAX_LINE) {
        gv_fail(error, "the line at byte %" PRIu64 " is longer than 16 KiB", text->line_offset);
        return gv_cure(error, "ftrace prints no such line; take it out, or copy the trace again");
    }
    text->unended = size == left;
    text->used += size + !text->unended + !strncmp(start + size, "\r\n", 2);
    *line = trim(start, start + size);
    return 1;
}

static int find_instance(struct text *text, struct gv_bytes name, struct gv_error *error)
{
    GV_EACH (known, &text->instances)
        if (known->size == name.size && (!name.size || !memcmp(known->data, name.data, name.size)))
            return (int)(known - text->instances.items);
    if (text->instances.count == GV_FTRACE_MAX_INSTANCES) {
        gv_fail(error, "it has more than %d instances", GV_FTRACE_MAX_INSTANCES);
        return gv_cure(error, "open the trace.dat itself");
    }
    name.data =
        gv_arena_copy(&text->trace->arena, name.size ? name.data : (const void *)"", name.size);
    GV_PUSH(&text->instances, name);
    return (int)text->instances.count - 1;
}

static struct event *find_event(struct text *text, const struct gv_line *line, uint32_t instance,
                                struct gv_error *error)
{
    uint64_t key = XXH3_64bits_withSeed(line->name, strlen(line->name), instance);
    struct event *event = gv_map_get(&text->by_name, key);
    if (event)
        return event;
    if (text->events.count == GV_FTRACE_MAX_TYPES) {
        gv_error_set(error, false, 0, "it has more than %d kinds of event", GV_FTRACE_MAX_TYPES);
        gv_error_set_cure(error, "record fewer");
        return NULL;
    }
    event = gv_arena_alloc(&text->trace->arena, sizeof(*event));
    *event =
        (struct event){.instance = instance, .type = -1, .enters = strstr(line->name, "_entry")};
    gv_text_event_init(&event->fields, line->name, &text->trace->arena);
    if (strstr(line->name, "irq_handler_e") || strstr(line->name, "hrtimer_expire_e"))
        event->context = GV_FTRACE_HARDIRQ;
    else if (strstr(line->name, "softirq_e"))
        event->context = GV_FTRACE_SOFTIRQ;
    GV_PUSH(&text->events, event);
    gv_map_put(&text->by_name, key, event);
    return event;
}

/* A last line without an ending may be cut anywhere. It counts only if it has all its fields. */
static bool is_cut(const struct text *text, const struct gv_line *line)
{
    if (!text->unended)
        return false;
    struct gv_text_value values[GV_TEXT_MAX_FIELDS];
    const struct gv_text_pattern *pattern =
        line->kind == GV_LINE_EVENT ? gv_text_pattern_find(line->name) : NULL;
    return !pattern || !gv_text_pattern_match(pattern, line->body, values);
}

static void study_comment(struct text *text, const char *at)
{
    uint64_t kept, written, cpus;
    if (gv_line_take(&at, "# entries-in-buffer/entries-written: ") &&
        gv_line_take_number(&at, 10, &kept) && gv_line_take(&at, "/") &&
        gv_line_take_number(&at, 10, &written))
        text->trace->overwritten = written - GV_MIN(kept, written);
    bool by_trace_cmd = gv_line_take(&at, "cpus=");
    if (by_trace_cmd && gv_line_take_number(&at, 10, &cpus))
        text->trace->cpu_count = (uint32_t)cpus;
    text->by_trace_cmd |= by_trace_cmd;
}

/* What a first reading of all lines finds. */
struct study {
    uint64_t lines, events, unknown, first_unknown;
    bool graph_lacks_columns, flagless_wakeups, in_ticks;
};

static int study_line(struct text *text, char *chars, struct study *study, struct gv_error *error)
{
    struct gv_line line;
    gv_line_parse(chars, &line);
    study->lines++;
    if (line.kind == GV_LINE_COMMENT) {
        study_comment(text, chars);
        return 0;
    }
    bool cut = is_cut(text, &line);
    if (text->unended && (!cut || line.kind != GV_LINE_UNKNOWN || *chars == ' '))
        gv_ftrace_note(text->trace, "",
                       "the last line has no line ending, so it may be cut short; %s",
                       cut ? "it is left out" : "it is read as it stands");
    if (line.kind == GV_LINE_UNKNOWN && !cut) {
        study->graph_lacks_columns |= strstr(chars, "() {") || strstr(chars, "();");
        if (study->events && !study->unknown++)
            study->first_unknown = study->lines;
    }
    if (line.kind == GV_LINE_UNKNOWN || cut)
        return 0;
    study->events += line.kind != GV_LINE_LOSS;
    study->in_ticks |= line.in_ticks;
    int instance = find_instance(text, line.instance, error);
    if (instance < 0 || line.kind != GV_LINE_EVENT)
        return GV_MIN(instance, 0);
    struct event *event = find_event(text, &line, (uint32_t)instance, error);
    if (!event)
        return -1;
    gv_text_event_study(&event->fields, line.body, &text->trace->arena);
    study->flagless_wakeups |= !line.has_flags && !strncmp(line.name, "sched_wak", 9);
    return 0;
}

static int add_type(struct text *text, struct event *event, struct gv_error *error)
{
    const struct gv_text_event *fields = &event->fields;
    /* tracefs prints a trace_printk as "FUNCTION: TEXT", just as it does an event. */
    if (!text->by_trace_cmd && !fields->system && !fields->field_count)
        return 0;
    bool unread = fields->pattern && !fields->matches;
    if (unread)
        gv_ftrace_note(text->trace, "open the trace.dat, or the text of trace-cmd report -N",
                       "%s is printed in an unknown way, so no analysis uses it", fields->name);
    GV_SCOPED(gv_buffer_clear) struct gv_buffer format = {0};
    char name[128];
    snprintf(name, sizeof(name), "%s:%s", fields->system && !unread ? fields->system : "ftrace",
             fields->name);
    gv_text_event_format(fields, (uint32_t)text->trace->types.count + 1, &format);
    event->type =
        gv_ftrace_add_tracepoint(text->trace, name, (const char *)format.data,
                                 (const char *)text->instances.items[event->instance].data, error);
    return GV_MIN(event->type, 0);
}

static int describe(struct text *text, struct gv_error *error)
{
    struct study study = {0};
    char *line;
    for (int result; (result = next_line(text, &line, error));)
        if (result < 0 || study_line(text, line, &study, error) < 0)
            return -1;
    if (!study.events && study.graph_lacks_columns) {
        gv_fail(error, "this function graph lacks the time and the thread of each call");
        return gv_cure(error, "write funcgraph-abstime and funcgraph-proc to trace_options, and "
                              "read the trace again");
    }
    if (study.unknown)
        gv_ftrace_note(text->trace, "",
                       "lines that are no events are left out: %" PRIu64 ", from line %" PRIu64
                       " on",
                       study.unknown, study.first_unknown);
    if (study.flagless_wakeups)
        gv_ftrace_note(text->trace,
                       "open the trace.dat, or tracefs's text with the option irq-info",
                       "the text has no column of flags, so a wakeup by an interrupt that was not "
                       "traced is put down to the interrupted thread");
    if (study.in_ticks)
        gv_ftrace_note_ticks(text->trace);
    GV_EACH (event, &text->events)
        if (add_type(text, *event, error) < 0)
            return -1;
    return 0;
}

/* Without a column of flags, the entries and exits of interrupts tell where an event happened. */
static uint8_t follow_context(struct cpu *cpu, const struct event *event)
{
    uint8_t *depth = event->context == GV_FTRACE_HARDIRQ ? &cpu->hard_depth : &cpu->soft_depth;
    if (event->context && event->enters)
        ++*depth;
    if (!strcmp(event->fields.name, "sched_switch"))
        cpu->hard_depth = cpu->soft_depth = 0;
    uint8_t flags =
        (cpu->hard_depth ? GV_FTRACE_HARDIRQ : 0) | (cpu->soft_depth ? GV_FTRACE_SOFTIRQ : 0);
    if (event->context && !event->enters && *depth)
        --*depth;
    return flags;
}

static int take_event(struct text *text, struct gv_line *line, struct gv_ftrace_record *record,
                      struct gv_error *error)
{
    const struct event *event = find_event(text, line, record->instance, error);
    if (!event)
        return -1;
    if (!line->has_flags)
        line->flags = follow_context(&text->cpus.items[line->cpu], event);
    record->type = (uint32_t)event->type;
    if (event->type < 0) {
        record->kind = GV_FTRACE_PRINT;
        if (line->body[0] && line->body[1] == '|')
            return 1;
        text->data.size = 0;
        gv_buffer_printf(&text->data, "%s: %s", line->name, line->body);
    } else if (gv_text_event_record(&event->fields, record->type + 1, line, &text->data)) {
        record->kind = GV_FTRACE_TRACEPOINT;
    } else {
        record->kind = GV_FTRACE_DAMAGE;
        record->damage = "the fields of an event cannot be read";
    }
    record->data = gv_buffer_bytes(&text->data);
    return 1;
}

/* A leaf's length has more digits than the times, so its end may seem to follow the next line. */
static void take_graph(struct text *text, const struct gv_line *line,
                       struct gv_ftrace_record *record)
{
    uint64_t *latest = &text->cpus.items[line->cpu].graph_time;
    record->kind = line->kind == GV_LINE_RETURN ? GV_FTRACE_RETURN : GV_FTRACE_CALL;
    *latest = record->time = GV_MAX(record->time, *latest);
    if (line->kind != GV_LINE_LEAF)
        return;
    text->leaf_return = *record;
    text->leaf_return.kind = GV_FTRACE_RETURN;
    *latest = text->leaf_return.time += line->duration;
}

static int text_next(void *state, struct gv_ftrace_record *record, struct gv_error *error)
{
    struct text *text = state;
    if (text->leaf_return.kind == GV_FTRACE_RETURN) {
        *record = text->leaf_return;
        text->leaf_return = (struct gv_ftrace_record){0};
        return 1;
    }
    struct gv_line line;
    do {
        char *chars;
        int result = next_line(text, &chars, error);
        if (result <= 0)
            return result;
        gv_line_parse(chars, &line);
    } while (line.kind <= GV_LINE_COMMENT || is_cut(text, &line));
    int instance = find_instance(text, line.instance, error);
    if (instance < 0)
        return -1;
    *record = (struct gv_ftrace_record){
        .kind = line.kind == GV_LINE_LOSS ? GV_FTRACE_LOSS : GV_FTRACE_PRINT,
        .time = line.time,
        .instance = (uint32_t)instance,
        .cpu = line.cpu,
        .tid = line.tid,
        .pid = line.pid,
        .comm = line.comm,
        .data = gv_ftrace_bytes(line.body),
        .lost = line.lost,
        .offset = text->line_offset,
    };
    GV_EXTEND(&text->cpus, (size_t)line.cpu + 1);
    if (line.kind == GV_LINE_EVENT)
        return take_event(text, &line, record, error);
    if (line.kind != GV_LINE_LOSS && line.kind != GV_LINE_PRINT)
        take_graph(text, &line, record);
    return 1;
}

static int text_rewind(void *state, struct gv_error *error)
{
    struct text *text = state;
    text->offset = text->used = text->window.size = 0;
    GV_RELEASE(&text->cpus);
    return 0;
}

static void text_free(void *state)
{
    struct text *text = state;
    gv_buffer_clear(&text->window);
    gv_buffer_clear(&text->data);
    GV_RELEASE(&text->instances);
    GV_RELEASE(&text->events);
    GV_RELEASE(&text->cpus);
    gv_map_clear(&text->by_name);
    free(text);
}

static void *text_open(struct gv_ftrace *trace, struct gv_error *error)
{
    struct text *text = GV_NEW(struct text);
    text->trace = trace;
    if (describe(text, error) == 0)
        return text;
    text_free(text);
    return NULL;
}

const struct gv_ftrace_format gv_ftrace_text = {
    .open = text_open,
    .rewind = text_rewind,
    .next = text_next,
    .free = text_free,
};
