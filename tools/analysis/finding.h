/* Something that `check` found, with the events on both sides of it. */
#pragma once

#include "tools/model/event.h"

/* A copy of a sample, which outlives its batch and may be moved. All zeroes holds none. */
struct gv_kept {
    bool held;
    struct gv_sample sample;
    struct gv_sample_extra extra;
    struct gv_buffer bytes;
};

void gv_kept_clear(struct gv_kept *kept);
void gv_keep(struct gv_kept *kept, const struct gv_sample *sample);
/* The sample, until `kept` moves or changes; or NULL. */
const struct gv_sample *gv_kept_sample(struct gv_kept *kept);
/* The same as an event. False if it holds none. */
bool gv_kept_event(struct gv_kept *kept, struct gv_model *model, struct gv_event *event);

enum gv_finding_kind {
    GV_FINDING_LOST,         /* an event's count ran ahead of its samples */
    GV_FINDING_GAP,          /* a recorded gap, other than throttling */
    GV_FINDING_THROTTLED,    /* the kernel stopped a group */
    GV_FINDING_UNACCOUNTED,  /* the ledger does not balance */
    GV_FINDING_RING_ORDER,   /* time went backwards within a CPU's ring */
    GV_FINDING_MERGED_ORDER, /* an event came after later ones had been given out */
    GV_FINDING_BROKEN_CHAIN, /* a switch is not from the task that the last one was to */
    GV_FINDING_TRUNCATED,    /* the capture did not reach its planned end, or the selected time */
    GV_FINDING_CONCATENATED, /* another capture follows it, and was not checked */
    GV_FINDING_KINDS,
};

struct gv_finding {
    enum gv_finding_kind kind;
    bool fails;   /* a healthy kernel and link would not have given it */
    uint32_t cpu; /* or GV_NO_CPU */
    uint64_t from;
    uint64_t to;
    const struct gv_event_type *type; /* for LOST and UNACCOUNTED */
    const char *reason;               /* for TRUNCATED */
    const struct gv_gap *gap;         /* for GAP and THROTTLED */
    /* LOST: how far the count ran ahead, in the event's own unit. UNACCOUNTED: how many events are
     * missing, or in excess if negative. An order: the step back, in nanoseconds. */
    int64_t amount;
    uint64_t samples;      /* LOST: how many that is; 0 if each hit counts a different amount */
    struct gv_kept before; /* in the order of arrival; either may hold none */
    struct gv_kept after;
};

void gv_finding_clear(struct gv_finding *finding);

/* "lost", "ring_order" and so on. */
const char *gv_finding_kind_name(enum gv_finding_kind kind);
