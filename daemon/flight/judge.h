/* Judges a capture's triggers, and writes their firings. A capture with none has no judge. */
#pragma once

#include "daemon/capture/journal.h"
#include "daemon/perf/plan.h"

/* Anyone can make markers. At one time, this many causes of other users are told apart. */
#define GV_MAX_USER_CAUSES 64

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
/* For each sample that a program's markers gave. `uid` is that program's user. */
void gv_judge_marker(struct gv_judge *judge, const struct gv_sample *sample, uint32_t uid);
void gv_judge_task(struct gv_judge *judge, const Gv__TaskRecord *record);
void gv_judge_gap(struct gv_judge *judge, const Gv__Gap *gap);

/* Call it after a round's draining. It gives `tell` each cause's earliest firing of the round, in
 * the order of their times. */
void gv_judge_round(struct gv_judge *judge, struct gv_journal *journal, uint64_t time,
                    void (*tell)(void *context, const Gv__Firing *firing), void *context);

/* `status` borrows from the judge. */
void gv_judge_describe(const struct gv_judge *judge, Gv__CaptureStatus *status);
