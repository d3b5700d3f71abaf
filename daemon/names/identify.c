#include "daemon/names/identify.h"

enum {
    MOST_WAITING = 4096,
};

static void batch_clear(struct gv_mapping_batch *batch)
{
    GV_RELEASE(&batch->mappings);
    gv_arena_clear(&batch->arena);
    gv_file_ids_clear(&batch->ids);
}

void gv_identifier_clear(struct gv_identifier *identifier)
{
    batch_clear(&identifier->waiting);
    batch_clear(&identifier->working);
}

static void record(struct gv_identifier *identifier, const Gv__Mapping *mapping)
{
    gv_mapped_files_add(identifier->files, mapping);
    gv_journal_mapping(identifier->errand.owner->journal, mapping);
}

void gv_identifier_add(struct gv_identifier *identifier, const Gv__Mapping *mapping)
{
    struct gv_mapping_batch *batch = &identifier->waiting;
    bool waits = !mapping->build_id.len && mapping->inode && batch->mappings.count < MOST_WAITING;
    Gv__Mapping *copy = waits ? gv_message_copy(&mapping->base, &batch->arena) : NULL;
    if (!copy || !GV_PUSH(&batch->mappings, copy))
        record(identifier, mapping);
}

static void run_identify(struct gv_job *job)
{
    struct gv_mapping_batch *batch = &GV_CONTAINER(job, struct gv_identifier, errand.job)->working;
    GV_EACH (mapping, &batch->mappings)
        gv_file_ids_fill(&batch->ids, *mapping);
}

static void on_identified(struct gv_job *job)
{
    struct gv_identifier *identifier = GV_CONTAINER(job, struct gv_identifier, errand.job);
    GV_EACH (mapping, &identifier->working.mappings)
        record(identifier, *mapping);
    gv_journal_flush_side_band(identifier->errand.owner->journal);
    batch_clear(&identifier->working);
    identifier->errand.running = false;
    gv_identifier_flush(identifier);
    gv_errand_report(&identifier->errand);
}

void gv_identifier_flush(struct gv_identifier *identifier)
{
    if (identifier->errand.running || !identifier->waiting.mappings.count)
        return;
    identifier->working = identifier->waiting;
    identifier->waiting = (struct gv_mapping_batch){0};
    gv_errand_start(&identifier->errand, (struct gv_job){run_identify, on_identified});
}
