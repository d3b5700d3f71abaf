/* Delays and their causes in plain sentences. The text holds the board's, and is not escaped. */
#pragma once

#include "tools/why/why.h"

/* why_text.c */

/* The one sentence that leads an answer: its first fault, or that nothing stands out. */
void gv_question_summarise(const struct gv_question *question, struct gv_buffer *out);
void gv_delay_describe(const struct gv_delay *delay, struct gv_buffer *out);
/* What would prevent it, or NULL. */
const char *gv_cause_cure(const struct gv_cause *cause);
/* The stack that says most about a cause: of whoever ran, or else of the last sleep. Or NULL. */
const struct gv_stack *gv_cause_stack(const struct gv_cause *cause);
/* What one of gv_lack would have told. */
const char *gv_lack_text(enum gv_lack lack);

/* cause_text.c */

/* A thread's name and id. */
struct gv_phrase {
    char text[96];
};
struct gv_phrase gv_thread_phrase(const struct gv_task *task, uint64_t time);

/* Appends a sentence for each hop of the cause's chain and for its end, each followed by a NUL. */
void gv_cause_describe(const struct gv_delay *delay, const struct gv_cause *cause,
                       struct gv_buffer *out);
/* Only the gist, as a clause that can follow "because". */
void gv_cause_summarise(const struct gv_delay *delay, const struct gv_cause *cause,
                        struct gv_buffer *out);

/* `line` points at each of those sentences in turn. */
#define GV_EACH_LINE(line, buffer)                        \
    for (const char *line = (const char *)(buffer)->data; \
         line && line < (const char *)(buffer)->data + (buffer)->size; line += strlen(line) + 1)
