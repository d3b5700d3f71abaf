/* Judges a capture's triggers, and writes their firings. A capture with none has no judge. */
#pragma once

#include "daemon/capture/journal.h"
#include "daemon/perf/plan.h"

/* A firing with room for its texts. The message is whole only as gv_held_firing returns it. */
struct gv_held_firing {
    Gv__Firing message;
    uint8_t comm[GV_COMM_SIZE];
    uint8_t text[128];
};

/* The trigger's text is borrowed. */
void gv_firing_hold(struct gv_held_firing *held, const Gv__Firing *firing);
Gv__Firing *gv_held_firing(struct gv_held_firing *held);

struct gv_judge;

/* After the markers have their types. `triggers` must outlive it. */
struct gv_judge *gv_judge_new(const struct gv_triggers *triggers, const struct gv_plan *plan,
                              struct gv_error *error);
void gv_judge_free(struct gv_judge *judge);

/* For each sample of an event that is `judged`. */
void gv_judge_sample(struct gv_judge *judge, const struct gv_planned *planned,
                     const struct gv_sample *sample);
/* For each sample that has no CPU. */
void gv_judge_signal(struct gv_judge *judge, const struct gv_sample *sample);
void gv_judge_task(struct gv_judge *judge, const Gv__TaskRecord *record);
void gv_judge_gap(struct gv_judge *judge, const Gv__Gap *gap);

/* After a round's draining. Returns its earliest firing, which lasts until the next, or NULL. */
const Gv__Firing *gv_judge_round(struct gv_judge *judge, struct gv_journal *journal, uint64_t time);

/* `status` borrows from the judge. */
void gv_judge_describe(const struct gv_judge *judge, Gv__CaptureStatus *status);
