/* What became of every event, and when nothing could be seen. */
#pragma once

#include "protocol/message.h"
#include "tools/engine/source.h"
#include "tools/model/selection.h"

struct gv_ledger_row {
    const struct gv_event_type *type;
    uint32_t cpu; /* GV_NO_CPU in a total */
    struct gv_account account;
    bool has_count; /* the kernel counted these very samples, and the count was read at the end */
};

/* Accounts are for the whole capture on the selected CPUs; gaps are those that touch the selection.
 */
struct gv_ledger_view {
    GV_VECTOR(struct gv_ledger_row) totals; /* by event type */
    GV_VECTOR(struct gv_ledger_row) rows;   /* by event type, then by CPU */
    GV_VECTOR(struct gv_gap) gaps;          /* by start; an open one ends where the capture does */
    uint64_t ring_lost;                     /* records of any kind, side-band too */
    bool balanced;                          /* in every row that has a count */
};

void gv_ledger_view_init(struct gv_ledger_view *view, const struct gv_model *model,
                         const struct gv_selection *selection);
/* The same for a source that its first query may still be reading. Until that has counted every
 * sample, no row has a count to be held against. */
void gv_ledger_view_of_source(struct gv_ledger_view *view, const struct gv_source *source,
                              const struct gv_selection *selection);
void gv_ledger_view_clear(struct gv_ledger_view *view);

/* The events that the kernel counted, and neither delivered nor reported lost; or their excess. */
static inline int64_t gv_ledger_row_shortfall(const struct gv_ledger_row *row)
{
    const struct gv_account *account = &row->account;
    return row->has_count
               ? (int64_t)(account->counted - account->delivered - account->lost - account->dropped)
               : 0;
}

/*
 * Why a capture did not reach its planned end, as a clause such as "its file or link ends early".
 * NULL if it did, and while it is still being read.
 */
const char *gv_cut_short(const struct gv_model *model);
/* Why a capture stopped, as in "buffer_full"; "truncated" if it has no end. */
struct gv_name gv_stop_reason(const struct gv_model *model);
struct gv_name gv_gap_reason(const struct gv_gap *gap);
