/* What the files that make up a capture share. */
#pragma once

#include "daemon/capture/capture.h"
#include "daemon/capture/ledger.h"
#include "daemon/capture/survey.h"
#include "daemon/names/names.h"
#include "daemon/system/hotplug.h"
#include "daemon/triggers/judge.h"

struct gv_capture {
    struct gv_capture_setup setup;
    struct gv_options options;
    enum gv_phase phase;
    LIST_HEAD(, gv_consumer) consumers;

    struct gv_job job; /* makes the plan at the start, and frees it at the end */
    bool job_running;
    struct gv_plan *plan;
    struct gv_span_rules *span_rules; /* only for triggers on spans */
    uint64_t memory_available;        /* as the job found it */
    uint64_t rings_size;              /* of all CPUs; 0 until the capture is fitted to the memory */
    Gv__Summary summary;
    struct gv_arena arena;

    struct gv_command *command;
    struct gv_cpus *cpus;
    struct gv_hotplug *hotplug;
    struct gv_journal journal;
    struct gv_ledger ledger;
    struct gv_survey survey;
    struct gv_names names;
    struct gv_signals *signals;
    struct event *round_timer;
    struct event *duration_timer;
    struct event *reading_timer;
    bool reading_due; /* of the counters */
    size_t largest_round;

    const Gv__Firing *cause; /* of the snapshot that its owner waits for, or NULL */
    struct gv_held_firing held_cause;
    struct event *after_timer;

    Gv__End end; /* its reason is set once it is told to stop */
    bool has_error;
    struct gv_error error;
};

/* capture.c */

/* Has the loop free it, if it is spent. */
void gv_capture_reap(const struct gv_capture *capture);

/* rounds.c */

/* The next round is due a whole --live-rate from now. */
void gv_capture_arm_round(struct gv_capture *capture);
/* Drains everything into the log. With `count`, returns whether the ledger is settled for now. */
bool gv_capture_gather(struct gv_capture *capture, bool count);
/* Writes the samples so far: as the round of `time` with `insist`, or if readers can name them. */
void gv_capture_end_round(struct gv_capture *capture, uint64_t time, bool insist);
/* Only empties the rings into the encoder. False if a whole round is needed, or now due. */
bool gv_capture_relieve(struct gv_capture *capture);
/* A whole round: gathers, keeps the books, and tells the consumers. */
void gv_capture_drain(struct gv_capture *capture);

/* consumer.c */

void gv_capture_notify(struct gv_capture *capture);
/* Lets go of the epochs that every consumer has read, and of those that do not fit. */
void gv_capture_trim(struct gv_capture *capture);

/* flight.c */

/* After a round's draining: writes the firings, and acts on them. */
void gv_capture_judge(struct gv_capture *capture, uint64_t time);
/* Whether it is the owner of a flight capture that ends in one snapshot. */
bool gv_consumer_takes_window(const struct gv_consumer *consumer);
/* At the end: lets go of the epochs before that snapshot, unless others have yet to read them. */
void gv_capture_keep_window(struct gv_capture *capture);
/* Appends that snapshot's opening, and sets the cursor to its first epoch. */
int gv_consumer_open_window(struct gv_consumer *consumer, struct gv_buffer *out,
                            struct gv_error *error);
