/*
 * Reads the build id of each file that a ring says was mapped.
 *
 * A worker does that, so a mapping reaches the log late, often in the next epoch. The other
 * side-band records of its round wait with it. Otherwise the log's state, which takes in one epoch
 * at a time, would see a fork before the mappings that the child inherits.
 */
#pragma once

#include "daemon/names/errand.h"
#include "daemon/system/mapped.h"

struct gv_mapping_batch {
    /* These are the worker's, while it runs. */
    GV_VECTOR(Gv__Mapping *) mappings;
    struct gv_arena arena;
    struct gv_file_ids ids;

    struct gv_map counts;    /* of `mappings` by process, each a size_t */
    struct gv_buffer others; /* a packed SideBand message, of the records that only wait */
    uint64_t since;          /* the time of its oldest record, or 0 */
};

/* Set `errand.owner` and `files`, and leave the rest zero. */
struct gv_identifier {
    struct gv_errand errand;
    struct gv_mapped_files *files;
    struct gv_mapping_batch waiting;
    struct gv_mapping_batch working;
};

void gv_identifier_clear(struct gv_identifier *identifier);
/* Both copy the record, which is written to the journal at a flush or after it. */
void gv_identifier_add(struct gv_identifier *identifier, const Gv__Mapping *mapping);
void gv_identifier_add_task(struct gv_identifier *identifier, const Gv__TaskRecord *task);
/* Hands what is waiting to a worker, or writes it if there is no file to read. */
void gv_identifier_flush(struct gv_identifier *identifier);
/* Writes the records that only wait, for when readers can wait no longer. */
void gv_identifier_release(struct gv_identifier *identifier);
