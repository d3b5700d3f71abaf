/* One line of ftrace's text, as tracefs or trace-cmd report prints it, cut into its columns. */
#pragma once

#include "tools/ftrace/trace.h"

/* Bits of a record's common_flags. */
enum {
    GV_FTRACE_IRQS_OFF = 0x01,
    GV_FTRACE_NEED_RESCHED = 0x04,
    GV_FTRACE_HARDIRQ = 0x08,
    GV_FTRACE_SOFTIRQ = 0x10,
    GV_FTRACE_NMI = 0x40,
};

enum gv_line_kind {
    GV_LINE_UNKNOWN,
    GV_LINE_COMMENT, /* or another part of the text that is no event */
    GV_LINE_EVENT,
    GV_LINE_PRINT,
    GV_LINE_CALL,
    GV_LINE_RETURN,
    GV_LINE_LEAF, /* a call and its return */
    GV_LINE_LOSS,
};

struct gv_line {
    enum gv_line_kind kind;
    struct gv_bytes instance; /* empty for the top one */
    struct gv_bytes comm;     /* empty if the kernel had forgotten it */
    int32_t tid;
    int32_t pid; /* or 0 */
    uint32_t cpu;
    bool has_flags;
    uint8_t flags, preempt_count;
    uint64_t time;
    bool in_ticks;
    uint64_t duration; /* of a leaf */
    uint64_t lost;
    char name[80];    /* of an event */
    const char *body; /* an event's fields, a print's text, or a function's name */
};

/* `text` has no line ending. It is changed, and the result points into it. */
void gv_line_parse(char *text, struct gv_line *line);

/* Each steps over what it takes, and only then returns true. */
static inline bool gv_line_take(const char **at, const char *literal)
{
    size_t size = strlen(literal);
    bool found = !strncmp(*at, literal, size);
    *at += found ? size : 0;
    return found;
}

/* `base` is 10 or 16. The number may have a sign, and "0x" makes it hexadecimal. */
bool gv_line_take_number(const char **at, unsigned base, uint64_t *number);

/* How many of the first characters could be a name in C. */
size_t gv_line_name_length(const char *text);
