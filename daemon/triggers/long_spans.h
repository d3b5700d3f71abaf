/* Judges the triggers on spans. Each fires once for a span, when that is seen to be over its limit.
 */
#pragma once

#include "protocol/span_edges.h"
#include "protocol/triggers.h"

struct gv_long_spans;

/* It borrows the triggers and the rules. A firing is only lent. NULL when out of memory. */
struct gv_long_spans *gv_long_spans_new(const struct gv_triggers *triggers,
                                        const struct gv_span_rules *rules,
                                        void (*fire)(void *context, const Gv__Firing *firing),
                                        void *context);
void gv_long_spans_free(struct gv_long_spans *spans);

/* Samples may come in any order within a round. `uid` is a marker's user, or -1. */
void gv_long_spans_sample(struct gv_long_spans *spans, const struct gv_sample *sample, int64_t uid);
/* Edges may have been lost between these times, so no span that was open then is judged further. */
void gv_long_spans_blind(struct gv_long_spans *spans, uint64_t from, uint64_t to);
/* Call it once every sample up to `time` has been given. */
void gv_long_spans_round(struct gv_long_spans *spans, uint64_t time);
