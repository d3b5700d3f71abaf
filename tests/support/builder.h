/*
 * Makes small captures, so that a test of an analysis can read like its specification. It uses
 * the real encoder, and fails the running test, or aborts, if anything goes wrong.
 */
#pragma once

#include <stdio.h>

#include "common/map.h"
#include "protocol/encoder.h"
#include "protocol/side_band.h"
#include "tools/engine/query.h"

#define GV_MUST(condition)                                                  \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                        \
        }                                                                   \
    } while (0)

/* The event types of a made capture. */
enum {
    GV_MADE_SWITCH,
    GV_MADE_TIMER,
};

/* Values of prev_state. */
enum {
    GV_MADE_RUNNING = 0,
    GV_MADE_SLEEPING = 1,
    GV_MADE_UNINTERRUPTIBLE = 2,
    GV_MADE_DEAD = 0x10,
    GV_MADE_PREEMPTED = 0x100,
};

#define GV_MADE_START 1000000000ULL
#define GV_MADE_TIMER_PERIOD 1000000ULL

/* Of sched:sched_waking and sched:sched_migrate_task, for gv_builder_tracepoint. */
extern const char gv_made_waking_format[];
extern const char gv_made_migrate_format[];

struct gv_builder {
    Gv__Summary *summary;
    Gv__Attrs *attrs;
    struct gv_arena arena;
    struct gv_buffer out; /* the capture so far */
    struct gv_encoder *encoder;
    uint64_t sequence;
    struct gv_buffer side_band;
    struct gv_map names; /* by thread id */
    Gv__Ledger *ledger;
};

/* A board with `cpus` CPUs and the two types above. Change `summary` and `attrs` as you like. */
void gv_builder_init(struct gv_builder *builder, uint32_t cpus, uint32_t word_size);
void gv_builder_clear(struct gv_builder *builder);
/* Adds a tracepoint by its format file, and returns its type. */
uint16_t gv_builder_tracepoint(struct gv_builder *builder, const char *name, const char *format);
/* Writes the opening and the first epoch, at GV_MADE_START. Times below count from there. */
void gv_builder_open(struct gv_builder *builder);

/* `kind` is FOUND, FORK, EXEC, RENAME or EXIT. Switches use the name that was last given. */
void gv_builder_task(struct gv_builder *builder, Gv__TaskRecord__Kind kind, uint64_t time,
                     int32_t pid, int32_t tid, const char *comm);
void gv_builder_switch(struct gv_builder *builder, uint32_t cpu, uint64_t time, int32_t prev,
                       uint32_t prev_state, int32_t next);
void gv_builder_tick(struct gv_builder *builder, uint32_t cpu, uint64_t time, int32_t pid,
                     int32_t tid);
/* Any sample; its time is a whole timestamp. */
void gv_builder_sample(struct gv_builder *builder, const struct gv_sample *sample);
/* `to` is 0 for a gap that stays open. */
void gv_builder_gap(struct gv_builder *builder, int32_t cpu, Gv__Gap__Reason reason, uint64_t from,
                    uint64_t to);
void gv_builder_message(struct gv_builder *builder, uint8_t type, const ProtobufCMessage *message);
/* The ledger's line for an event on a CPU, to add a loss to. What is put in `counted` is
 * counted beyond the samples and the losses. */
Gv__Account *gv_builder_account(struct gv_builder *builder, uint32_t cpu, uint32_t event);

void gv_builder_round(struct gv_builder *builder, uint64_t time);
/* These end a round first. */
void gv_builder_epoch(struct gv_builder *builder, uint64_t time);
void gv_builder_end(struct gv_builder *builder, uint64_t time);

/* Returns the descriptor of a file in memory that holds these bytes. */
int gv_made_file(const void *data, size_t size);
/* Opens the first `size` bytes of a capture as a SOURCE. Returns NULL and fills `error` if that
 * fails. */
struct gv_source *gv_open_bytes(const void *data, size_t size, struct gv_error *error);
/* Binds the selection, and begins a query. */
void gv_made_query(struct gv_query *query, struct gv_source *source,
                   struct gv_selection *selection);
/* Runs a query, with `handlers` as its last subscriber unless that is NULL. A failure ends the test
 * program. */
void gv_made_run(struct gv_query *query, const struct gv_handlers *handlers, void *context);
