/* Delays and budgets as JSON, with the sentences of why_text.h. `naming` may be NULL. */
#pragma once

#include "tools/formats/json_writer.h"
#include "tools/why/budget.h"

json_t *gv_json_delay(const struct gv_delay *delay, struct gv_naming *naming, bool with_legs);
/* `delays`, `series` and `lacks`. */
void gv_write_why(struct gv_json_writer *out, const struct gv_why *why,
                  const struct gv_question *question, struct gv_naming *naming, bool with_legs);
/* A list, with one for each limit. */
json_t *gv_json_budget(const struct gv_budget *budget, struct gv_naming *naming);
