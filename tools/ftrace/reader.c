#include "tools/ftrace/reader.h"

#include "common/memory.h"
#include "tools/ftrace/markers.h"
#include "tools/ftrace/survey.h"

#define BLOCK_SIZE (256 * GV_KIB)

enum {
    TASKS_IN_MESSAGE = 512,
};

struct reader {
    struct gv_import *import;
    struct gv_ftrace trace;
    const struct gv_ftrace_format *format;
    void *format_state;
    struct gv_ftrace_survey survey;
    size_t changes_given, gaps_given;
    bool begun;
    uint64_t latest;
    struct gv_ftrace_stacks stacks;
    struct gv_buffer marker;
};

static const struct gv_ftrace_format *format_of(struct gv_bytes start)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer plain = {0};
    gv_ftrace_input_start(start, &plain);
    if (gv_ftrace_is_dat(gv_buffer_bytes(&plain)))
        return &gv_ftrace_dat;
    return gv_ftrace_is_text(gv_buffer_bytes(&plain)) ? &gv_ftrace_text : NULL;
}

static bool recognises(struct gv_bytes start)
{
    return format_of(start) != NULL;
}

static int give(struct reader *reader, uint8_t type, const ProtobufCMessage *message,
                struct gv_error *error)
{
    return gv_import_take(reader->import,
                          &(struct gv_import_message){.type = type, .message = message}, error);
}

/* A record is padded as perf pads it, which the codec and the export to perf.data count on. */
static struct gv_bytes copy_padded(struct gv_batch *batch, struct gv_bytes raw)
{
    size_t size = (raw.size + 4 + 7) / 8 * 8 - 4;
    uint8_t *copy = gv_arena_alloc(&batch->arena, size);
    memset(mempcpy(copy, raw.data, raw.size), 0, size - raw.size);
    return (struct gv_bytes){copy, size};
}

static void add_sample(struct reader *reader, const struct gv_ftrace_record *record,
                       struct gv_batch *batch)
{
    struct gv_sample sample = {.time = gv_ftrace_time(record), .cpu = record->cpu};
    if (record->kind == GV_FTRACE_TRACEPOINT) {
        sample.event = (uint16_t)record->type;
        sample.raw = copy_padded(batch, record->data);
    } else {
        const struct gv_ftrace_thread *thread =
            gv_map_get(&reader->survey.threads.by_tid, (uint32_t)record->tid);
        gv_ftrace_marker_write(&reader->stacks, record, &reader->marker);
        sample.event = (uint16_t)reader->survey.marker_types[record->kind];
        sample.pid = thread ? thread->pid : 0;
        sample.tid = record->tid;
        sample.raw.size = reader->marker.size;
        sample.raw.data = gv_arena_copy(&batch->arena, reader->marker.data, reader->marker.size);
    }
    reader->latest = GV_MAX(reader->latest, sample.time);
    GV_PUSH(&batch->samples, sample);
}

/* Returns 1, or 0 at the end, or -1. */
static int read_batch(struct reader *reader, struct gv_batch *batch, struct gv_error *error)
{
    const struct gv_ftrace_survey *survey = &reader->survey;
    struct gv_ftrace_record record;
    for (size_t size = 0; size < BLOCK_SIZE; size += sizeof(struct gv_sample) + record.data.size) {
        int result = reader->format->next(reader->format_state, &record, error);
        if (result <= 0)
            return result;
        if (GV_UNLIKELY(record.kind >= GV_FTRACE_LOSS)) {
            gv_ftrace_stacks_clear(&reader->stacks);
            continue;
        }
        if (record.kind == GV_FTRACE_TRACEPOINT ? record.type >= reader->import->model->types.count
                                                : !survey->has_markers[record.kind]) {
            gv_fail(error, "it changed while it was read");
            return gv_cure(error, "wait until it has been written");
        }
        add_sample(reader, &record, batch);
    }
    return 1;
}

static int give_tasks(struct reader *reader, uint64_t time, struct gv_error *error)
{
    const struct gv_ftrace_threads *threads = &reader->survey.threads;
    Gv__TaskRecord tasks[TASKS_IN_MESSAGE], *list[TASKS_IN_MESSAGE];
    for (bool more = true; more;) {
        Gv__SideBand message = GV__SIDE_BAND__INIT;
        message.tasks = list;
        for (;
             message.n_tasks < TASKS_IN_MESSAGE && reader->changes_given < threads->changes.count &&
             threads->changes.items[reader->changes_given].time <= time;
             message.n_tasks++) {
            list[message.n_tasks] = &tasks[message.n_tasks];
            tasks[message.n_tasks] =
                gv_ftrace_task_record(&threads->changes.items[reader->changes_given++]);
        }
        more = message.n_tasks == TASKS_IN_MESSAGE;
        message.scan_time = more || reader->begun ? 0 : reader->survey.start;
        if ((message.n_tasks || message.scan_time) &&
            give(reader, GV_FRAME_SIDE_BAND, &message.base, error) < 0)
            return -1;
    }
    reader->begun = true;
    return 0;
}

static int give_gaps(struct reader *reader, uint64_t time, struct gv_error *error)
{
    const Gv__Gap *gaps = reader->survey.gaps.items;
    while (reader->gaps_given < reader->survey.gaps.count && gaps[reader->gaps_given].from <= time)
        if (give(reader, GV_FRAME_GAP, &gaps[reader->gaps_given++].base, error) < 0)
            return -1;
    return 0;
}

static int give_end(struct reader *reader, struct gv_error *error)
{
    struct gv_ftrace *trace = &reader->trace;
    Gv__Ledger ledger = GV__LEDGER__INIT;
    for (uint32_t lane = 0; lane <= reader->survey.cpus.count; lane++) {
        uint64_t lost = lane ? reader->survey.cpus.items[lane - 1].lost : trace->overwritten;
        if (!lost)
            continue;
        Gv__RingLoss *loss =
            GV_MESSAGE_ADD(&ledger, ring_losses, &gv__ring_loss__descriptor, &trace->arena);
        loss->cpu = lane - 1;
        loss->records = lost;
    }
    Gv__End end = GV__END__INIT;
    end.time = reader->survey.end;
    if (give(reader, GV_FRAME_LEDGER, &ledger.base, error) < 0)
        return -1;
    return trace->cut || trace->input.cut ? 0 : give(reader, GV_FRAME_END, &end.base, error);
}

static int reader_read(void *state, int timeout_ms, struct gv_error *error)
{
    struct reader *reader = state;
    struct gv_import *import = reader->import;
    struct gv_block *block = gv_merge_block(&import->merge);
    int more = read_batch(reader, &block->batch, error);
    gv_merge_add(&import->merge, block);
    if (more < 0)
        return -1;
    /* Text that is far out of order must not fill the memory. */
    uint64_t held = gv_merge_is_full(&import->merge) ? 0 : reader->survey.disorder + 1;
    uint64_t time = more ? reader->latest - GV_MIN(held, reader->latest) : reader->survey.end;
    time = GV_MAX(time, import->complete);
    import->model->end_time = GV_MAX(import->model->end_time, reader->latest);
    if (give_tasks(reader, GV_MAX(time, reader->survey.start), error) < 0 ||
        give_gaps(reader, time, error) < 0 || (!more && give_end(reader, error) < 0))
        return -1;
    import->merge.released = import->complete = time;
    return more;
}

static int open_model(struct reader *reader, struct gv_error *error)
{
    struct gv_ftrace *trace = &reader->trace;
    struct gv_ftrace_survey *survey = &reader->survey;
    struct gv_model *model = reader->import->model;
    if (gv_ftrace_input_open(&trace->input, reader->import->file, error) < 0 ||
        !(reader->format_state = reader->format->open(trace, error)) ||
        gv_ftrace_survey(survey, reader->format, reader->format_state, error) < 0 ||
        reader->format->rewind(reader->format_state, error) < 0)
        return -1;
    if (survey->damage) {
        struct gv_error damage;
        gv_error_set(&damage, false, 0, "%s", survey->damage);
        gv_import_note_damage(model, survey->damage_offset, &damage);
    }
    model->size = trace->input.size;
    return gv_model_open(model, gv_message_copy(&trace->summary.base, &model->arena),
                         gv_message_copy(&trace->attrs.base, &model->arena), error);
}

static void reader_free(void *state)
{
    struct reader *reader = state;
    if (reader->format_state)
        reader->format->free(reader->format_state);
    gv_ftrace_survey_clear(&reader->survey);
    gv_ftrace_stacks_clear(&reader->stacks);
    gv_buffer_clear(&reader->marker);
    gv_ftrace_clear(&reader->trace);
    free(reader);
}

static void *reader_open(struct gv_import *import, struct gv_error *error)
{
    struct reader *reader = GV_NEW(struct reader);
    reader->import = import;
    reader->format = format_of(gv_reader_rest(&import->file->reader));
    reader->survey.threads.trace = &reader->trace;
    gv_ftrace_init(&reader->trace);
    if (open_model(reader, error) == 0)
        return reader;
    reader_free(reader);
    return NULL;
}

const struct gv_importer gv_ftrace_importer = {
    .recognises = recognises,
    .open = reader_open,
    .read = reader_read,
    .free = reader_free,
    .how_to_record_switches = "record with trace-cmd record -e sched",
};
