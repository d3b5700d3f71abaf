/* A block of samples, as an importer hands them over, with what can be worked out on any thread. */
#pragma once

#include "protocol/decoder.h"
#include "tools/model/model.h"

/*
 * A sample's place in time order. Nearly every sample is a plain switch, which has its fields and
 * no ids. The entry of one holds all that scheduling needs, so the sample itself is seldom read.
 */
struct gv_entry {
    uint64_t time;
    const struct gv_sample *sample;
    int32_t prev_tid; /* of a plain switch, like the next two */
    int32_t next_tid;
    uint8_t state; /* a gv_task_state */
    bool plain_switch;
    uint16_t type;
    uint32_t cpu;
};

struct gv_block_count {
    uint32_t cpu;
    uint32_t type;
    uint64_t count;
};

/* An importer fills `batch`, with each CPU's samples in the order of its ring. */
struct gv_block {
    struct gv_batch batch;
    size_t epoch; /* that its samples belong to */

    /* Made by gv_block_prepare. */
    bool prepared;
    GV_VECTOR(struct gv_entry) entries; /* by time; those of one time in the order of the batch */
    GV_VECTOR(struct gv_block_count) tally;

    bool states_examined, states_corrected; /* by gv_prev_state_correct */
};

/* Room that one thread reuses for each block. All zeroes is empty. */
struct gv_block_scratch {
    GV_VECTOR(struct gv_entry) entries;
    GV_VECTOR(size_t) run_ends;
    GV_VECTOR(uint32_t) tally_places; /* by type */
};

void gv_block_scratch_clear(struct gv_block_scratch *scratch);

/* Empties a block and keeps its memory; or makes one, for NULL. */
struct gv_block *gv_block_recycle(struct gv_block *block);
void gv_block_free(struct gv_block *block);
size_t gv_block_size(const struct gv_block *block);

/*
 * Makes the entries and the tally. It reads only the model's opening, so any thread may call it.
 * Fails if a sample's CPU is over the limit.
 */
int gv_block_prepare(struct gv_block *block, const struct gv_model *model,
                     struct gv_block_scratch *scratch, struct gv_error *error);
