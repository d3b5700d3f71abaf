/* What a capture records that no perf ring carries: polled values and markers. */
#pragma once

#include "daemon/log/journal.h"
#include "daemon/signals/sensors.h"
#include "daemon/system/workers.h"
#include "protocol/options.h"

struct gv_signals;

/* Adds their types to `attrs`, which lives in `arena`. It may block. */
struct gv_signals *gv_signals_new(const struct gv_options *options,
                                  const struct gv_polled_files *files, Gv__Attrs *attrs,
                                  struct gv_arena *arena, struct gv_error *error);
void gv_signals_free(struct gv_signals *signals);

/* Once the journal has its first epoch. It makes `round` active when one is due. */
int gv_signals_begin(struct gv_signals *signals, struct event_base *base,
                     struct gv_workers *workers, struct gv_journal *journal, struct event *round,
                     struct gv_error *error);
/* In each round, between reading its time and flushing the journal. */
void gv_signals_drain(struct gv_signals *signals);
/* Writes the rest. Only its accounts are of use afterwards. */
void gv_signals_stop(struct gv_signals *signals, uint64_t end_time);

/* Adds its lines to a ledger. False when out of memory. */
bool gv_signals_account(const struct gv_signals *signals, Gv__Ledger *ledger,
                        struct gv_arena *arena);
/* As gv_markers_list_spans. */
bool gv_signals_list_spans(const struct gv_signals *signals, Gv__Epoch *epoch,
                           struct gv_arena *arena);
