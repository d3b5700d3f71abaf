#include "tools/ftrace/text_line.h"

#include <ctype.h>
#include <stdio.h>

#include "common/clock.h"
#include "protocol/sample.h"

enum {
    MAX_TASK_COLUMN = 160, /* with an instance's name before it */
    MAX_FLAGS = 8,
};

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static const char *skip_spaces(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

size_t gv_line_name_length(const char *text)
{
    size_t length = 0;
    while (text[length] == '_' || (isascii(text[length]) && isalnum(text[length])))
        length++;
    return is_digit(*text) ? 0 : length;
}

bool gv_line_take_number(const char **at, unsigned base, uint64_t *number)
{
    const char *next = *at;
    bool negative = gv_line_take(&next, "-");
    base = gv_line_take(&next, "0x") ? 16 : base;
    const char *first = next;
    uint64_t value = 0;
    for (; is_digit(*next) || (base == 16 && *next >= 'a' && *next <= 'f'); next++)
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, is_digit(*next) ? *next - '0' : *next - 'a' + 10, &value))
            return false;
    if (next == first)
        return false;
    *number = negative ? -value : value;
    *at = next;
    return true;
}

static bool take_up_to(const char **at, uint64_t most, uint64_t *number)
{
    return is_digit(**at) && gv_line_take_number(at, 10, number) && *number <= most;
}

/* A decimal number of `unit` nanoseconds. */
static bool take_time(const char **at, uint64_t unit, uint64_t *time)
{
    if (!take_up_to(at, INT64_MAX / unit - 1, time))
        return false;
    *time *= unit;
    if (gv_line_take(at, "."))
        for (; is_digit(**at); ++*at)
            *time += (uint64_t)(**at - '0') * (unit /= 10);
    return true;
}

static bool take_timestamp(const char **at, struct gv_line *line)
{
    *at = skip_spaces(*at);
    line->in_ticks = (*at)[strspn(*at, "0123456789")] != '.';
    return take_time(at, line->in_ticks ? 1 : GV_SECOND, &line->time);
}

static const char *back_over(const char *start, const char *end, const char *characters)
{
    while (end > start && strchr(characters, end[-1]))
        end--;
    return end;
}

/* trace-cmd puts "INSTANCE: " before a column that is as wide as any thread's name. */
static const char *take_instance(const char *start, const char *end, struct gv_line *line)
{
    const char *name = skip_spaces(start);
    const char *colon =
        end - name > GV_COMM_SIZE ? memmem(name, (size_t)(end - name), ": ", 2) : NULL;
    if (!colon)
        return name;
    line->instance = (struct gv_bytes){(const uint8_t *)name, (size_t)(colon - name)};
    return skip_spaces(colon + 1);
}

/* "COMM-TID", and perhaps "( PID)". A name may hold any character, so this reads from the end. */
static bool take_task(const char *start, const char *end, struct gv_line *line)
{
    uint64_t pid = 0, tid;
    end = back_over(start, end, " \t");
    if (end > start && end[-1] == ')') {
        end = back_over(start, end - 1, "0123456789- ");
        const char *digits = skip_spaces(end);
        if (end == start || *--end != '(')
            return false;
        pid = take_up_to(&digits, INT32_MAX, &pid) ? pid : 0;
        end = back_over(start, end, " \t");
    }
    const char *digits = end = back_over(start, end, "0123456789");
    if (end == start || *--end != '-' || !take_up_to(&digits, INT32_MAX, &tid))
        return false;
    start = take_instance(start, end, line);
    if (start < end && strncmp(start, "<...>", strlen("<...>")) != 0)
        line->comm = (struct gv_bytes){(const uint8_t *)start, (size_t)(end - start)};
    line->tid = (int32_t)tid;
    line->pid = (int32_t)pid;
    return true;
}

/* Such as "dNh2.". Real-time kernels have more columns, but the same letters. */
static void take_flags(const char **at, struct gv_line *line)
{
    const char *flags = skip_spaces(*at);
    size_t length = strcspn(flags, " \t|");
    line->has_flags = !is_digit(*flags) && length >= 3 && length <= MAX_FLAGS;
    if (!line->has_flags)
        return;
    line->flags = *flags == 'd' || *flags == 'D' ? GV_FTRACE_IRQS_OFF : 0;
    line->flags |= flags[1] == 'N' || flags[1] == 'n' ? GV_FTRACE_NEED_RESCHED : 0;
    for (size_t i = 2; i < length; i++) {
        if (flags[i] == 'h' || flags[i] == 'H' || flags[i] == 'Z')
            line->flags |= GV_FTRACE_HARDIRQ;
        if (flags[i] == 's' || flags[i] == 'H')
            line->flags |= GV_FTRACE_SOFTIRQ;
        if (flags[i] == 'z' || flags[i] == 'Z')
            line->flags |= GV_FTRACE_NMI;
        if (is_digit(flags[i]) && i <= 4 && !line->preempt_count && (i == 3 || length > 5))
            line->preempt_count = (uint8_t)(flags[i] - '0');
    }
    *at = flags + length;
}

static void set_event(struct gv_line *line, const char *prefix, const char *name, size_t length,
                      const char *body)
{
    size_t before = strlen(prefix);
    if (before + length >= sizeof(line->name))
        return;
    *(char *)mempcpy(mempcpy(line->name, prefix, before), name, length) = '\0';
    line->kind = GV_LINE_EVENT;
    line->body = body;
}

static void set_print(struct gv_line *line, const char *text)
{
    line->kind = GV_LINE_PRINT;
    line->body = text;
}

/* The text of an event, less the function graph's own. */
static void take_event(const char *at, struct gv_line *line)
{
    size_t length = gv_line_name_length(at);
    const char *rest = at + length, *call = at + strlen("sys_");
    bool is_syscall = !strncmp(at, "sys_", strlen("sys_"));
    if (gv_line_take(&at, "tracing_mark_write:")) {
        set_print(line, at + (*at == ' '));
    } else if (gv_line_take(&at, "print:") || gv_line_take(&at, "bprint:") ||
               gv_line_take(&at, "bputs:")) {
        at = skip_spaces(at);
        const char *end = at + strcspn(at, " "); /* of the function that printed it */
        set_print(line, end > at && end[-1] == ':' ? end + (*end == ' ') : at);
    } else if (length && *rest == ':') {
        set_event(line, "", at, length, skip_spaces(rest + 1));
    } else if (is_syscall && *rest == '(') {
        set_event(line, "sys_enter_", call, (size_t)(rest - call), rest);
    } else if (is_syscall && gv_line_take(&rest, " -> ")) {
        set_event(line, "sys_exit_", call, length - strlen("sys_"), rest);
    } else if (strstr(at, " <-")) {
        set_event(line, "function", "", 0, at);
    } else if (!strcmp(at, "<stack trace>") || !strcmp(at, "<user stack trace>")) {
        set_event(line, at[1] == 'u' ? "user_stack" : "kernel_stack", "", 0, at);
    } else {
        set_print(line, at);
    }
}

/* "DURATION us | function();" and the like. `text` is the whole line. */
static void take_graph(char *text, const char *at, struct gv_line *line)
{
    const char *bar = strchr(at, '|');
    at += strspn(at, " \t+!#*@$");
    bool timed = take_time(&at, GV_MICROSECOND, &line->duration);
    char *body = text + (skip_spaces(bar ? bar + 1 : at) - text);
    char *end = body + strlen(body), *open = strchr(body, '(');
    if (!strncmp(body, "/* ", 3)) {
        if (end - body >= 6 && !strcmp(end - 3, " */"))
            end[-3] = '\0';
        take_event(body + 3, line);
    } else if (*body == '}') {
        /* The function is named where its call is not in the trace. */
        char *name = strstr(body, "/* ");
        name = name && name[3] != '=' ? name + 3 : end;
        name[strcspn(name, " ")] = '\0';
        line->kind = GV_LINE_RETURN;
        line->body = name;
    } else if (open && (strchr(open, '{') || (timed && strchr(open, ';')))) {
        line->kind = strchr(open, '{') ? GV_LINE_CALL : GV_LINE_LEAF;
        line->body = body;
        body[strcspn(body, " (")] = '\0';
    } else if (strstr(at, "=====")) {
        line->kind = GV_LINE_COMMENT; /* an arrow around an interrupt */
    }
}

/* "COMM-TID [CPU] FLAGS TIME: EVENT" */
static bool parse_event_line(char *text, struct gv_line *line)
{
    const char *end = text + strnlen(text, MAX_TASK_COLUMN);
    for (const char *open = text; (open = memchr(open, '[', (size_t)(end - open))); open++) {
        const char *at = open + 1;
        uint64_t cpu;
        if (!take_up_to(&at, GV_HIGHEST_CPU, &cpu) || !gv_line_take(&at, "]"))
            continue;
        take_flags(&at, line);
        if (!take_timestamp(&at, line) || !gv_line_take(&at, ":") || !take_task(text, open, line))
            continue;
        line->cpu = (uint32_t)cpu;
        at = skip_spaces(at);
        if (gv_line_take(&at, "funcgraph_entry:") || gv_line_take(&at, "funcgraph_exit:"))
            take_graph(text, at, line);
        else
            take_event(at, line);
        return true;
    }
    return false;
}

/* "TIME | CPU) COMM-TID | FLAGS | DURATION | FUNCTION" */
static bool parse_graph_line(char *text, struct gv_line *line)
{
    const char *at = text, *bar;
    uint64_t cpu;
    if (!take_timestamp(&at, line) || !gv_line_take(&at, " |"))
        return false;
    at = skip_spaces(at);
    if (!take_up_to(&at, GV_HIGHEST_CPU, &cpu) || !gv_line_take(&at, ")") ||
        !(bar = strchr(at, '|')) || !take_task(at, bar, line))
        return false;
    line->cpu = (uint32_t)cpu;
    line->comm = line->instance = (struct gv_bytes){0}; /* the name is cut to 7 characters */
    at = skip_spaces(bar + 1);
    if (*at && strchr("dDbX.", *at) && (bar = strchr(at, '|'))) {
        take_flags(&at, line);
        at = bar + 1;
    }
    take_graph(text, at, line);
    return true;
}

/* "CPU:1 [LOST 5 EVENTS]", "CPU:1 [5 EVENTS DROPPED]" or "##### CPU 1 buffer started ####" */
static bool parse_loss_line(const char *text, struct gv_line *line)
{
    const char *at = skip_spaces(text), *word = strstr(at, "CPU:");
    uint64_t cpu;
    bool started = gv_line_take(&at, "##### CPU ");
    if (!started && !word)
        return false;
    const char *name = at, *name_end = started ? at : back_over(at, word, ": ");
    at = started ? at : word + strlen("CPU:");
    if (!take_up_to(&at, GV_HIGHEST_CPU, &cpu) ||
        !gv_line_take(&at, started ? " buffer started" : " [") ||
        (!started && !strstr(at, "EVENTS")))
        return false;
    gv_line_take(&at, "LOST ");
    *line = (struct gv_line){.kind = GV_LINE_LOSS,
                             .instance = {(const uint8_t *)name, (size_t)(name_end - name)},
                             .cpu = (uint32_t)cpu,
                             .body = ""};
    take_up_to(&at, UINT64_MAX, &line->lost);
    return true;
}

static bool is_comment(const char *text)
{
    static const char *const starts[] = {"#", "=> ", "-----", "cpus=", "version = ", "CPU "};
    text = skip_spaces(text);
    for (size_t i = 0; i < GV_LENGTH(starts); i++)
        if (gv_line_take(&text, starts[i]))
            return true;
    /* The function graph announces each switch. */
    return !*text || (is_digit(*text) && strstr(text, " => "));
}

void gv_line_parse(char *text, struct gv_line *line)
{
    *line = (struct gv_line){.body = ""};
    if (*text == '#' || (!parse_event_line(text, line) && !parse_graph_line(text, line)))
        if (!parse_loss_line(text, line))
            line->kind = is_comment(text) ? GV_LINE_COMMENT : GV_LINE_UNKNOWN;
}
