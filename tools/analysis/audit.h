/*
 * Holds the count that each sample of one event on one CPU carries against the sum of their
 * periods. With nothing lost the count is ahead by less than a period, except for a moment:
 *
 * - One hit that counts several periods gives several samples, all with its final count.
 * - An interrupt's hit can be counted and written between another's counting and its writing.
 *
 * In both cases the next sample has the same count. So a lead is only suspected at first, and is a
 * loss once the count has moved on or no sample has followed.
 */
#pragma once

#include "tools/analysis/finding.h"

/* All zeroes is an event that has given no sample. */
struct gv_audit {
    uint64_t count;     /* in the last sample */
    uint64_t explained; /* by periods and by losses that were told */
    struct gv_kept last;
    bool suspected;
    struct gv_finding suspect;
    uint64_t lost; /* samples, at least; for the owner to keep */
};

void gv_audit_clear(struct gv_audit *audit);

/* Whether the samples of a type carry a count that can be audited. */
bool gv_type_is_audited(const struct gv_event_type *type);

/* Whether `sample` settles the suspicion, so that gv_audit_settle must come before it is added. */
bool gv_audit_is_due(const struct gv_audit *audit, const struct gv_sample *sample);
/* Returns whether it was a loss, and then moves that into `finding`. */
bool gv_audit_settle(struct gv_audit *audit, struct gv_finding *finding);
/* With `from_zero`, no sample of the event lies before what was read. */
void gv_audit_add(struct gv_audit *audit, const struct gv_event_type *type,
                  const struct gv_sample *sample, bool from_zero);
