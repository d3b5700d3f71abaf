/* Judges a capture's triggers, and reports their firings. A capture with none has no judge. */
#pragma once

#include "daemon/perf/plan.h"
#include "daemon/triggers/firing.h"
#include "protocol/span_edges.h"

struct gv_judge;

/* After the markers have their types. `triggers` must outlive it, as must `rules`, which is NULL
 * unless a trigger is on spans. */
struct gv_judge *gv_judge_new(const struct gv_triggers *triggers, const struct gv_plan *plan,
                              const struct gv_span_rules *rules, struct gv_error *error);
void gv_judge_free(struct gv_judge *judge);

/* For each sample of an event that is `judged`. */
void gv_judge_sample(struct gv_judge *judge, const struct gv_planned *planned,
                     const struct gv_sample *sample);
/* For each sample that a program's markers gave, or their loss. `uid` is that program's user. */
void gv_judge_marker(struct gv_judge *judge, const struct gv_sample *sample, uint32_t uid);
void gv_judge_task(struct gv_judge *judge, const Gv__TaskRecord *record);
void gv_judge_gap(struct gv_judge *judge, const Gv__Gap *gap);

/* Each firing is only lent. */
struct gv_firing_sink {
    void (*record)(void *context, const Gv__Firing *firing); /* for those that the capture keeps */
    /* Afterwards, for each cause's earliest firing of the round, in the order of their times. */
    void (*tell)(void *context, const Gv__Firing *firing);
    void *context;
};

/* Call it after a round's draining. */
void gv_judge_round(struct gv_judge *judge, uint64_t time, struct gv_firing_sink sink);

/* `status` borrows from the judge. */
void gv_judge_describe(const struct gv_judge *judge, Gv__CaptureStatus *status);
