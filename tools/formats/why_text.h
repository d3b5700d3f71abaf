/* Delays and their causes in plain sentences. The text holds the board's, and is not escaped. */
#pragma once

#include "tools/why/why.h"

void gv_delay_describe(const struct gv_delay *delay, struct gv_buffer *out);
void gv_cause_describe(const struct gv_delay *delay, const struct gv_cause *cause,
                       struct gv_buffer *out);
/* What would prevent it, or NULL. */
const char *gv_cause_cure(const struct gv_cause *cause);

/* The stack that says most about a cause: of whoever ran, or else of the last sleep. Or NULL. */
const struct gv_stack *gv_cause_stack(const struct gv_cause *cause);
/* Whether a frame is the scheduler's own, and so the same in every sleep. */
bool gv_frame_is_scheduler(const struct gv_stack_frame *frame);

/* What one of gv_lack would have told. */
const char *gv_lack_text(enum gv_lack lack);
