/*
 * Applies a filter in the kernel's syntax to recorded tracepoints, so that it means the same for a
 * file as for a board: comparisons of fields, joined by &&, || and !, with parentheses.
 */
#pragma once

#include "tools/model/event.h"

struct gv_filter_test {
    const struct tep_format_field *field; /* NULL for the CPU */
    char operation[3];
    uint64_t number;
    const char *text; /* NULL for a number */
};

struct gv_filter_step {
    char kind; /* 't' pushes a test's result; '&', '|' and '!' combine those on top */
    struct gv_filter_test test;
};

/* All zeroes lets everything pass. */
struct gv_filter {
    GV_VECTOR(struct gv_filter_step) steps;
    struct gv_arena arena;
};

/* `type` is a tracepoint. Clear the filter whatever the result. */
int gv_filter_parse(struct gv_filter *filter, const struct gv_event_type *type, const char *text,
                    struct gv_error *error);
void gv_filter_clear(struct gv_filter *filter);

/* For an event of that type. */
bool gv_filter_passes(const struct gv_filter *filter, const struct gv_event *event);
