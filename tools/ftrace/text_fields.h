/*
 * Text has no formats, so one is made for each event. All lines are first studied: an event has the
 * fields of its pattern, or else each NAME=VALUE that it prints. Then each line can become a
 * record.
 */
#pragma once

#include "tools/ftrace/text_patterns.h"

/* The lines of one name, in one instance. */
struct gv_text_event {
    const char *name;
    const char *system; /* or NULL */
    const struct gv_text_pattern *pattern;
    bool matches; /* the pattern fits a line of it, so a line that it does not fit is damaged */
    struct gv_text_field fields[GV_TEXT_MAX_FIELDS];
    size_t field_count;
    /* What its switches show of the kernel, which moved the bits of a task's state in Linux 4.14.
     */
    bool numeric_states, new_states;
};

void gv_text_event_init(struct gv_text_event *event, const char *name, struct gv_arena *arena);
void gv_text_event_study(struct gv_text_event *event, const char *body, struct gv_arena *arena);

/* Appends the format file of the event, which has the id `id`. */
void gv_text_event_format(const struct gv_text_event *event, uint32_t id, struct gv_buffer *out);
/* Replaces `raw` with a line's record. Returns false if the line is damaged. */
bool gv_text_event_record(const struct gv_text_event *event, uint32_t id,
                          const struct gv_line *line, struct gv_buffer *raw);
