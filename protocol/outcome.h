/* Follows a capture that is being saved, by its messages alone, and tells its user how it went. */
#pragma once

#include "common/units.h"
#include "protocol/message.h"

#define GV_TOO_HOT_CURE "probe a function that is called less often, or raise --probe-rate"

/* All zeroes is the start. */
struct gv_outcome {
    uint64_t start_time;
    uint64_t size;
    uint64_t events;
    uint64_t lost;
    uint64_t lost_markers;
    uint64_t gaps;
    uint32_t gap_reasons;
    const Gv__End *end;
    const Gv__Window *window; /* of a snapshot */
    struct gv_arena arena;
    struct gv_arena kept;
};

void gv_outcome_clear(struct gv_outcome *outcome);

/* The attrs and a gap may make it warn of what the capture lacks. */
int gv_outcome_take(struct gv_outcome *outcome, const struct gv_frame *frame,
                    struct gv_error *error);
/* Once it has an end. */
void gv_outcome_conclude(const struct gv_outcome *outcome, const char *path);

/* Warns of what a capture lacks. */
void gv_warn_of_notes(const Gv__Attrs *attrs);
/* Gives `take` a warning for each kind of loss. `gap_reasons` has the bit of each kind of gap. */
void gv_describe_loss(uint64_t lost, uint64_t lost_markers, uint32_t gap_reasons,
                      void (*take)(void *context, const char *cause, const char *cure),
                      void *context);
static inline uint32_t gv_reason_bit(Gv__Gap__Reason reason)
{
    return (uint32_t)reason < 32 ? 1U << reason : 0;
}

/* Such as "exited with status 1". */
struct gv_label gv_describe_result(const Gv__CommandResult *result);
