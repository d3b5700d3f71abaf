/* How the events that analyses read are printed, so that their text can become fields again. */
#pragma once

#include "tools/ftrace/text_line.h"

enum {
    GV_TEXT_MAX_FIELDS = 32,
};

enum gv_text_field_kind {
    GV_TEXT_INT,   /* of 32 bits */
    GV_TEXT_LONG,  /* of 64 */
    GV_TEXT_HEX,   /* the same, with or without "0x" */
    GV_TEXT_WORDS, /* a system call's six arguments, in hexadecimal */
    GV_TEXT_COMM,
    GV_TEXT_STRING,
    GV_TEXT_SYMBOL, /* an address that is printed as a name; a hash of that stands in for it */
    GV_TEXT_STATE,  /* of a task, in letters or as a number */
    GV_TEXT_TIMER_MODE,
    GV_TEXT_HANDLED, /* an interrupt handler's result */
};

struct gv_text_field {
    const char *name;
    enum gv_text_field_kind kind;
};

struct gv_text_value {
    uint64_t number;
    struct gv_bytes text;
};

struct gv_text_pattern {
    const char *names;              /* of the events, each between spaces */
    struct gv_text_field fields[8]; /* one without a name ends them */
    const char *forms[4];           /* "%0" is the first field, and "*" any text */
    const char *print;              /* the print format; with none, the text is kept */
};

/* NULL for an event that has none. */
const struct gv_text_pattern *gv_text_pattern_find(const char *name);
/* Fills a value for each of the pattern's fields; one that the text lacks is 0. */
bool gv_text_pattern_match(const struct gv_text_pattern *pattern, const char *text,
                           struct gv_text_value *values);
/* The text does not tell an event's system. Returns the one that its name implies, or NULL. */
const char *gv_text_system(const char *name);
