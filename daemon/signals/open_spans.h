/*
 * The marker spans that have begun and not ended. A flight recorder lists them in each epoch, so a
 * snapshot knows of a span that began before its window. A span that does not fit, or whose end may
 * be lost, is left out.
 */
#pragma once

#include "common/arena.h"
#include "common/vector.h"
#include "protocol/capture.pb-c.h"
#include "protocol/sample.h"

/* All zeroes is an empty list. */
struct gv_open_spans {
    GV_VECTOR(struct gv_begun_span) list; /* oldest first */
};

void gv_open_spans_clear(struct gv_open_spans *spans);

/* Takes the sample of any marker, or of a loss of markers. */
void gv_open_spans_take(struct gv_open_spans *spans, const struct gv_sample *sample);

/* Drops the spans of threads that are gone, and adds the rest to `epoch`, which borrows their
 * names. Returns false when out of memory. */
bool gv_open_spans_list(struct gv_open_spans *spans, Gv__Epoch *epoch, struct gv_arena *arena);
