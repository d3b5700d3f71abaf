/*
 * Can a capture be trusted? It sees each sample twice: in its ring's order, as it enters the merge,
 * and in the merged order. Findings appear as soon as they are certain, so it works live.
 */
#pragma once

#include "common/clock.h"
#include "tools/analysis/audit.h"
#include "tools/analysis/ledger.h"
#include "tools/engine/query.h"

/* An interrupt, with the soft interrupts after it, can hold up an event for this long. */
#define GV_CHECK_TOLERANCE (5 * GV_MILLISECOND)

struct gv_check_gap {
    const struct gv_gap *gap;
    bool entered;
    struct gv_kept before;
};

/* One CPU's ring, or the merged order. */
struct gv_check_lane {
    struct gv_kept last;
    struct gv_kept last_switch; /* none after a gap */
    uint32_t breaks_in_row;
    GV_VECTOR(struct gv_check_gap) gaps; /* those that it has not passed */
    GV_VECTOR(struct gv_audit) audits;   /* by event type */
};

struct gv_check {
    struct gv_model *model;
    const struct gv_query *query;
    const struct gv_selection *selection;
    uint64_t tolerance; /* the largest step back in time that passes */
    size_t limit;       /* of each kind, this many are kept that fail, and as many that pass */
    /* Events that the kernel counted and never wrote, with no gap, are named and do not fail. It is
     * for a caller that judges by itself what they could hide. */
    bool bears_shortfall;

    bool from_zero;
    GV_VECTOR(bool) audited; /* by event type */
    GV_VECTOR(struct gv_check_lane) cpus;
    struct gv_check_lane merged;
    bool loss_selected;

    /* The result. Findings come in the order in which they became certain, and are only added. */
    GV_VECTOR(struct gv_finding) findings;
    struct gv_finding_count {
        uint64_t failing;
        uint64_t passing;
    } counts[GV_FINDING_KINDS];
    uint64_t events;
    uint64_t switches;
    uint64_t largest_step; /* back in time */
    uint64_t lost; /* once finished: events, by the ledger or the audit, whichever knows more */
};

/*
 * Subscribes it to a query, so it must stay where it is. `tolerance`, `limit` and `bears_shortfall`
 * may be changed afterwards. It reads the whole capture, since a loss can show long after it
 * happened.
 */
void gv_check_init(struct gv_check *check, struct gv_query *query);
void gv_check_clear(struct gv_check *check);
/* For a live reader, between steps: tells what a CPU that has gone quiet would hold back. */
void gv_check_advance(struct gv_check *check);
void gv_check_finish(struct gv_check *check, const struct gv_ledger_view *ledger);

bool gv_check_passed(const struct gv_check *check);
/* Steps back in time, in a ring or in the merged order, small ones included. */
uint64_t gv_check_out_of_order(const struct gv_check *check);
