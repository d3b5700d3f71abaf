/* Delays in words and as JSON. The words hold a board's text, and are not escaped. */
#pragma once

#include "tools/analysis/why.h"
#include "tools/formats/json.h"

/* These append whole sentences, with no newline: what the delay was, and one of its causes. */
void gv_delay_say(const struct gv_delay *delay, struct gv_buffer *out);
void gv_cause_say(const struct gv_delay *delay, const struct gv_cause *cause,
                  struct gv_buffer *out);
/* What more a capture with these lacks could tell; nothing if it has none. */
void gv_lacks_say(unsigned lacks, struct gv_buffer *out);

/* With `text` in the delay and in each of its `causes`, and with its `legs`. */
json_t *gv_json_delay(const struct gv_delay *delay);
/* `delays`, `cycles`, `spans`, `lacks` and `advice`. */
json_t *gv_json_why(const struct gv_why *why, const struct gv_question *question);
