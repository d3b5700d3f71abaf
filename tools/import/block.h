/* A block of samples, as an importer hands them over, with what can be worked out on any thread. */
#pragma once

#include "protocol/decoder.h"
#include "tools/model/event.h"

struct gv_block_count {
    uint32_t cpu;
    uint32_t type;
    uint64_t count;
};

/*
 * An importer fills `batch`, with each CPU's samples in the order of its ring. One that has
 * interned samples fills `entries` too, with one for each sample of either kind.
 */
struct gv_block {
    struct gv_batch batch;
    struct gv_entries entries;
    size_t epoch; /* that its samples belong to */

    /* Made by gv_block_prepare, which sorts the entries by time. Those of one time keep their
     * order. */
    bool prepared;
    GV_VECTOR(struct gv_event) shapes; /* the event of each, without time, CPU, tasks or sample */
    GV_VECTOR(struct gv_block_count) tally;

    size_t waiting_size;                    /* the merge's */
    bool states_examined, states_corrected; /* by gv_prev_state_correct */
    /* The query's: who the tasks of the entries were when the model had that size. */
    GV_VECTOR(struct gv_known_task) tasks;
    uint64_t model_size;
};

/* Room that one thread reuses for each block. All zeroes is empty. */
struct gv_block_scratch {
    GV_VECTOR(struct gv_entry) entries;
    GV_VECTOR(size_t) run_ends;
    GV_VECTOR(uint32_t) counts; /* by form */
    GV_VECTOR(uint16_t) counted_forms;
};

void gv_block_scratch_clear(struct gv_block_scratch *scratch);

/* Empties a block and keeps its memory; or makes one, for NULL. */
struct gv_block *gv_block_recycle(struct gv_block *block);
void gv_block_free(struct gv_block *block);
/* Roughly the bytes that it has filled. */
size_t gv_block_size(const struct gv_block *block);

/* Whether the interned samples of a type tell all that gv_resolve would read in their records. */
bool gv_block_may_intern(const struct gv_model *model, const struct gv_event_type *type);

/* Fails if the CPU of a sample in the batch is over the limit. */
int gv_block_check(const struct gv_block *block, const struct gv_model *model,
                   struct gv_error *error);
/*
 * Makes what is missing of the entries, their order and the tally. No CPU may be over the limit. It
 * reads only the model's opening, so any thread may call it.
 */
void gv_block_prepare(struct gv_block *block, const struct gv_model *model,
                      struct gv_block_scratch *scratch);

/* Room for the sample of an interned entry. */
struct gv_sample_room {
    struct gv_sample sample;
    uint8_t raw[GV_MAX_LAYOUT_SIZE];
};

static inline const struct gv_sample *gv_block_sample(const struct gv_block *block,
                                                      const struct gv_entry *entry,
                                                      struct gv_sample_room *room)
{
    if (!gv_entry_is_interned(entry))
        return &block->batch.samples.items[entry->sample];
    gv_entry_expand(&block->entries, entry, &room->sample, room->raw);
    return &room->sample;
}

static inline uint32_t gv_block_type(const struct gv_block *block, uint16_t form)
{
    return form < GV_FIRST_SHAPE ? form : block->entries.shapes.items[form - GV_FIRST_SHAPE].event;
}

/* Returns an entry's sample in the batch, where it can be changed; an interned one is put there. */
struct gv_sample *gv_block_own_sample(struct gv_block *block, struct gv_entry *entry);
