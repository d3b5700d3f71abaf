/* Finds the build ids that the kernel did not give, as none does before Linux 5.12. */
#pragma once

#include "daemon/names/errand.h"
#include "daemon/system/mapped.h"

struct gv_mapping_batch {
    GV_VECTOR(Gv__Mapping *) mappings;
    struct gv_arena arena;
    struct gv_file_ids ids;
};

/* Set `errand.owner` and `files`, and leave the rest zero. */
struct gv_identifier {
    struct gv_errand errand;
    struct gv_mapped_files *files;
    struct gv_mapping_batch waiting;
    struct gv_mapping_batch working;
};

void gv_identifier_clear(struct gv_identifier *identifier);
/* Writes the mapping to the journal: at once, or when a worker has read its file. */
void gv_identifier_add(struct gv_identifier *identifier, const Gv__Mapping *mapping);
/* Hands what is waiting to a worker. */
void gv_identifier_flush(struct gv_identifier *identifier);
