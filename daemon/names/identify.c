#include "daemon/names/identify.h"

enum {
    MOST_WAITING = 16384,
    /* A process that maps without end loses its own names, and not those of others. */
    MOST_OF_A_PROCESS = 2048,
};

static void batch_clear(struct gv_mapping_batch *batch)
{
    GV_RELEASE(&batch->mappings);
    gv_map_clear(&batch->counts);
    gv_buffer_clear(&batch->others);
    batch->since = 0;
    gv_arena_clear(&batch->arena);
    gv_file_ids_clear(&batch->ids);
}

void gv_identifier_clear(struct gv_identifier *identifier)
{
    batch_clear(&identifier->waiting);
    batch_clear(&identifier->working);
}

static void write_others(struct gv_journal *journal, struct gv_mapping_batch *batch)
{
    struct gv_error error;
    if (batch->others.failed && gv_fail_memory(&error) < 0)
        gv_journal_fail(journal, &error);
    if (batch->others.size)
        gv_journal_packed(journal, GV_FRAME_SIDE_BAND, gv_buffer_bytes(&batch->others));
    batch->others.size = 0;
}

void gv_identifier_release(struct gv_identifier *identifier)
{
    write_others(identifier->errand.owner->journal, &identifier->working);
    write_others(identifier->errand.owner->journal, &identifier->waiting);
}

static void note_added(struct gv_identifier *identifier, uint64_t time)
{
    struct gv_mapping_batch *batch = &identifier->waiting;
    batch->since = GV_MIN(batch->since ?: time, time);
    if (batch->others.size >= GV_SIDE_BAND_FULL)
        gv_identifier_release(identifier);
}

/* Returns whether the batch has room for another mapping of the process, and counts it. */
static bool admit(struct gv_mapping_batch *batch, pid_t pid)
{
    if (batch->mappings.count >= MOST_WAITING)
        return false;
    size_t *count = gv_map_get(&batch->counts, (uint32_t)pid);
    if (!count && (!(count = gv_arena_zeroed(&batch->arena, sizeof(*count))) ||
                   !gv_map_put(&batch->counts, (uint32_t)pid, count)))
        return false;
    return ++*count <= MOST_OF_A_PROCESS;
}

void gv_identifier_add(struct gv_identifier *identifier, const Gv__Mapping *mapping)
{
    struct gv_mapping_batch *batch = &identifier->waiting;
    bool waits = mapping->inode && admit(batch, mapping->pid);
    Gv__Mapping *copy = waits ? gv_message_copy(&mapping->base, &batch->arena) : NULL;
    if (!copy || !GV_PUSH(&batch->mappings, copy))
        gv_side_band_add_mapping(&batch->others, mapping);
    note_added(identifier, mapping->time);
}

void gv_identifier_add_task(struct gv_identifier *identifier, const Gv__TaskRecord *task)
{
    gv_side_band_add_task(&identifier->waiting.others, task);
    note_added(identifier, task->time);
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
    struct gv_journal *journal = identifier->errand.owner->journal;
    write_others(journal, &identifier->working);
    GV_EACH (mapping, &identifier->working.mappings) {
        gv_mapped_files_add(identifier->files, *mapping);
        gv_journal_mapping(journal, *mapping);
    }
    gv_journal_flush_side_band(journal);
    batch_clear(&identifier->working);
    identifier->errand.running = false;
    gv_identifier_flush(identifier);
    gv_errand_deliver(&identifier->errand);
}

void gv_identifier_flush(struct gv_identifier *identifier)
{
    if (identifier->errand.running)
        return;
    if (!identifier->waiting.mappings.count) {
        gv_identifier_release(identifier);
        batch_clear(&identifier->waiting);
        return;
    }
    identifier->working = identifier->waiting;
    identifier->waiting = (struct gv_mapping_batch){0};
    gv_errand_start(&identifier->errand, (struct gv_job){run_identify, on_identified});
}
