/* The markers of one capture, from every process that makes them. */
#pragma once

#include "daemon/signals/outlet.h"
#include "daemon/system/workers.h"

struct gv_markers;

/* Adds their types to `attrs`, and a note if any cannot be had. It may block. */
struct gv_markers *gv_markers_new(Gv__Attrs *attrs, bool flight, struct gv_arena *arena,
                                  struct gv_error *error);
void gv_markers_free(struct gv_markers *markers);

/* Markers from `start_time` on count. `wake` asks for a round. False when out of memory. */
bool gv_markers_begin(struct gv_markers *markers, struct event_base *base,
                      struct gv_workers *workers, struct gv_outlet *outlet, uint64_t start_time,
                      struct event *wake);
/* Writes those that are ready. `end_time` is 0 while the capture goes on. */
void gv_markers_drain(struct gv_markers *markers, uint64_t end_time);
/* Adds a flight recorder's open spans to an epoch that begins now. False when out of memory. */
bool gv_markers_list_spans(struct gv_markers *markers, Gv__Epoch *epoch, struct gv_arena *arena);
