#include "tools/perf_data/reader.h"

#include "common/memory.h"
#include "protocol/message.h"
#include "tools/perf_data/records.h"

#define BATCH_WEIGHT GV_MIB
/* A round is as large as perf's rings. Past this, order gives way to memory. */
#define MAX_WAITING (1024 * GV_MIB)
#define MAX_WAITING_SIDE_BAND ((size_t)1 << 20)

struct gv_perf_reader {
    struct gv_import *import;
    struct gv_perf_stream stream;
    struct gv_perf_header header;
    struct gv_perf_records records;
    int spool;
    uint64_t round_time; /* the latest, as the last round ended */
    uint64_t releasable;
    enum gv_perf_result result; /* of the last record */
    bool fed;
    bool told_of_kernel;
};

static bool may_start(struct gv_bytes start)
{
    static const char *const magics[] = {GV_PERF_MAGIC, "2ELIFREP", "PERFFILE"};
    for (size_t i = 0; start.size && i < GV_LENGTH(magics); i++)
        if (!memcmp(start.data, magics[i], GV_MIN(start.size, strlen(magics[i]))))
            return true;
    return false;
}

static int take_message(struct gv_perf_reader *reader, uint8_t type,
                        const ProtobufCMessage *message, struct gv_error *error)
{
    return gv_import_take(reader->import,
                          &(struct gv_import_message){.type = type, .message = message}, error);
}

static enum gv_perf_result take_own(struct gv_perf_reader *reader, struct gv_perf_record *record,
                                    struct gv_error *error)
{
    if (record->type == GV_PERF_RECORD_AUXTRACE)
        return gv_perf_stream_take(&reader->stream, gv_cursor_u64(&record->body), NULL, error);
    if (record->type == GV_PERF_RECORD_ATTR && reader->records.numbered) {
        gv_fail(error, "another recording begins there");
        return GV_PERF_DAMAGED;
    }
    if (record->type != GV_PERF_RECORD_TRACING_DATA)
        return gv_perf_header_record(&reader->header, record, error);
    struct gv_bytes data;
    uint32_t size = gv_cursor_u32(&record->body);
    if (size > GV_PERF_MAX_SECTION) {
        gv_fail(error, "its tracing data is over the limit");
        return GV_PERF_DAMAGED;
    }
    enum gv_perf_result result = gv_perf_stream_take(&reader->stream, size, &data, error);
    return result != GV_PERF_GOOD
               ? result
               : gv_perf_header_feature(&reader->header, GV_PERF_FEATURE_TRACING_DATA,
                                        gv_cursor_over(data.data, data.size), error);
}

/* One bad record costs the time between its neighbours, which may be of any CPU. */
static void skip_malformed(struct gv_perf_reader *reader, uint64_t offset, uint32_t type)
{
    struct gv_perf_records *records = &reader->records;
    struct gv_error error;
    gv_fail(&error, "a record of type %u is malformed", type);
    gv_import_note_damage(reader->import->model, offset, &error);
    if (!records->gaps.count || GV_LAST(&records->gaps).reason != GV__GAP__REASON__DAMAGED)
        gv_perf_records_gap(records, GV_NO_CPU, GV__GAP__REASON__DAMAGED, records->released, 0,
                            NULL);
    GV_LAST(&records->gaps).to = GV_MAX(records->latest, 1);
}

/* Reads up to the end of a round, or until the batch is full. */
static int read_batch(struct gv_perf_reader *reader, struct gv_batch *batch, struct gv_error *error)
{
    struct gv_perf_records *records = &reader->records;
    for (records->weight = 0; records->weight < BATCH_WEIGHT;) {
        struct gv_perf_record record;
        uint64_t offset = reader->stream.offset;
        reader->result = gv_perf_stream_next(&reader->stream, &record, error);
        if (reader->result == GV_PERF_GOOD && record.type >= GV_PERF_RECORD_FIRST_OWN)
            reader->result = take_own(reader, &record, error);
        if (reader->result == GV_PERF_DAMAGED)
            gv_import_note_damage(reader->import->model, offset, error);
        if (reader->result != GV_PERF_GOOD)
            return reader->result == GV_PERF_ERROR ? -1 : 0;
        if (record.type == GV_PERF_RECORD_FINISHED_ROUND) {
            if (records->start && records->start <= reader->round_time)
                reader->releasable = GV_MAX(reader->releasable, reader->round_time);
            reader->round_time = records->latest;
            break;
        }
        if (record.type < GV_PERF_RECORD_FIRST_OWN &&
            !gv_perf_records_take(records, &record, batch))
            skip_malformed(reader, offset, record.type);
        records->weight += record.type != PERF_RECORD_SAMPLE ? sizeof(Gv__Mapping) : 0;
    }
    return 0;
}

static int read_on(struct gv_perf_reader *reader, struct gv_error *error)
{
    struct gv_merge *merge = &reader->import->merge;
    struct gv_block *block = gv_merge_block(merge);
    int result = read_batch(reader, &block->batch, error);
    gv_merge_add(merge, block);
    if (result < 0)
        return -1;
    if (reader->result != GV_PERF_GOOD || merge->size > MAX_WAITING ||
        reader->records.side_band.list.count > MAX_WAITING_SIDE_BAND)
        reader->releasable = GV_MAX(reader->records.latest, 1);
    return 0;
}

/* Time that perf did not watch must not pass for idle. */
static void add_standing_gaps(struct gv_perf_reader *reader)
{
    struct gv_perf_header *header = &reader->header;
    const struct gv_perf_event *switches = gv_perf_header_partial_switches(header);
    if (switches) {
        gv_perf_records_gap(&reader->records, GV_NO_CPU, GV__GAP__REASON__OTHER, 0, 0,
                            "not every switch was recorded");
        gv_perf_records_narrow(&reader->records, switches);
    }
    for (uint32_t cpu = 0; cpu < header->summary.n_cpus; cpu++) {
        if (!header->summary.cpus[cpu]->online)
            gv_perf_records_gap(&reader->records, cpu, GV__GAP__REASON__OFFLINE, 0, 0, NULL);
        else if (header->watched.words.count && !gv_cpuset_has(&header->watched, cpu))
            gv_perf_records_gap(&reader->records, cpu, GV__GAP__REASON__EXCLUDED, 0, 0, NULL);
    }
}

static int open_model(struct gv_perf_reader *reader, struct gv_error *error)
{
    struct gv_perf_header *header = &reader->header;
    struct gv_perf_records *records = &reader->records;
    if (gv_perf_header_read(header, &reader->stream, &reader->spool, error) < 0)
        return -1;
    while (!reader->releasable)
        if (read_on(reader, error) < 0)
            return -1;
    if (!header->events.count) {
        gv_fail(error, "this perf.data is cut short or damaged before its list of events");
        return gv_cure(error, "copy or record it again");
    }
    gv_perf_records_number(records);
    const Gv__Attrs *attrs = gv_perf_header_attrs(header, records->switch_type, error);
    if (!attrs)
        return -1;
    records->earliest = records->earliest ?: 1;
    records->latest = GV_MAX(records->latest, records->earliest);
    header->summary.start_time = records->start = records->start ?: records->earliest;
    header->summary.pid_namespace = records->pid_namespace;
    for (size_t cpu = 0; header->cpu_model && cpu < header->summary.n_cpus; cpu++)
        header->summary.cpus[cpu]->model = (char *)header->cpu_model;
    add_standing_gaps(reader);
    struct gv_model *model = reader->import->model;
    return gv_model_open(model, gv_message_copy(&header->summary.base, &model->arena),
                         gv_message_copy(&attrs->base, &model->arena), error);
}

static int import_side_band(struct gv_perf_reader *reader, struct gv_error *error)
{
    gv_side_records_sort(&reader->records.side_band);
    for (bool more = true; more;) {
        GV_SCOPED(gv_perf_side_band_clear) struct gv_perf_side_band part = {0};
        more = gv_perf_records_take_side_band(&reader->records, reader->releasable, &part);
        Gv__SideBand message = GV__SIDE_BAND__INIT;
        message.tasks = part.tasks.items;
        message.n_tasks = part.tasks.count;
        message.mappings = part.mappings.items;
        message.n_mappings = part.mappings.count;
        message.scan_time = more || reader->fed ? 0 : reader->records.start;
        if ((message.n_tasks || message.n_mappings || message.scan_time) &&
            take_message(reader, GV_FRAME_SIDE_BAND, &message.base, error) < 0)
            return -1;
    }
    return 0;
}

/* perf maps the kernel into a process -1, under the name of the symbol that is at its offset. */
static int import_kernel(struct gv_perf_reader *reader, struct gv_error *error)
{
    const struct gv_process *process = gv_tasks_latest_process(&reader->import->model->tasks, -1);
    if (!process || reader->told_of_kernel)
        return 0;
    GV_EACH (mapping, &process->mappings) {
        if (strncmp(mapping->path, GV_PERF_KERNEL, strlen(GV_PERF_KERNEL)) != 0)
            continue;
        Gv__Kernel kernel = GV__KERNEL__INIT;
        Gv__Names names = GV__NAMES__INIT;
        kernel.build_id =
            (ProtobufCBinaryData){mapping->build_id.size, (uint8_t *)mapping->build_id.data};
        kernel.text = strcmp(mapping->path, GV_PERF_KERNEL "_text") ? 0 : mapping->offset;
        GV_EACH (event, &reader->header.events)
            kernel.max_frames = GV_MAX(kernel.max_frames, (*event)->attr.sample_max_stack);
        names.kernel = &kernel;
        reader->told_of_kernel = true;
        return take_message(reader, GV_FRAME_NAMES, &names.base, error);
    }
    return 0;
}

static int import_gaps(struct gv_perf_reader *reader, struct gv_error *error)
{
    GV_EACH (gap, &reader->records.gaps) {
        gap->from = GV_MAX(gap->from, reader->records.start);
        if (take_message(reader, GV_FRAME_GAP, &gap->base, error) < 0)
            return -1;
    }
    reader->records.gaps.count = 0;
    return 0;
}

static int import_ledger(struct gv_perf_reader *reader, struct gv_error *error)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    Gv__Ledger ledger = GV__LEDGER__INIT;
    GV_EACH (account, &reader->records.losses)
        *(Gv__Account *)GV_MESSAGE_ADD(&ledger, accounts, &gv__account__descriptor, &arena) =
            *account;
    for (size_t lane = 0; lane < reader->records.lanes.count; lane++) {
        if (!reader->records.lanes.items[lane].ring_lost)
            continue;
        Gv__RingLoss *loss =
            GV_MESSAGE_ADD(&ledger, ring_losses, &gv__ring_loss__descriptor, &arena);
        loss->cpu = (uint32_t)lane - 1;
        loss->records = reader->records.lanes.items[lane].ring_lost;
    }
    return take_message(reader, GV_FRAME_LEDGER, &ledger.base, error);
}

/* The kernel tells of a loss only with the next record, and a cut may fall between two rings. */
static void add_last_gaps(struct gv_perf_reader *reader)
{
    struct gv_perf_records *records = &reader->records;
    uint64_t lost = 0, told = 0;
    GV_EACH (lane, &records->lanes) {
        lost += lane->lost;
        told += lane->ring_lost;
    }
    size_t count = GV_MAX(records->lanes.count, reader->header.summary.n_cpus + 1);
    for (size_t i = 0; i < count; i++) {
        struct gv_perf_lane lane =
            i < records->lanes.count ? records->lanes.items[i] : (struct gv_perf_lane){0};
        uint64_t from = lane.time ?: records->released;
        if (lost > told && lane.lost > lane.ring_lost)
            gv_perf_records_gap(records, (uint32_t)i - 1, GV__GAP__REASON__LOST, from,
                                records->latest, NULL);
        from = GV_MAX(from, reader->round_time);
        if (reader->result != GV_PERF_END && i && from < records->latest)
            gv_perf_records_gap(records, (uint32_t)i - 1, GV__GAP__REASON__DAMAGED, from,
                                records->latest, "the file ends early");
    }
}

static int import_end(struct gv_perf_reader *reader, struct gv_error *error)
{
    Gv__End end = GV__END__INIT;
    end.time = reader->records.latest;
    if (import_ledger(reader, error) < 0)
        return -1;
    return reader->result != GV_PERF_END || reader->header.unfinished
               ? 0
               : take_message(reader, GV_FRAME_END, &end.base, error);
}

static int reader_read(void *state, int timeout_ms, struct gv_error *error)
{
    struct gv_perf_reader *reader = state;
    struct gv_model *model = reader->import->model;
    /* The first release was held back, so that whoever is shown the messages misses none. */
    if (reader->fed && read_on(reader, error) < 0)
        return -1;
    bool last = reader->result != GV_PERF_GOOD;
    model->size = GV_MAX(reader->stream.offset, reader->header.file_size);
    if (last)
        add_last_gaps(reader);
    model->end_time = GV_MAX(model->end_time, reader->records.latest);
    bool releases = last || reader->releasable > reader->records.released;
    if ((releases && (import_side_band(reader, error) < 0 || import_kernel(reader, error) < 0 ||
                      import_gaps(reader, error) < 0)) ||
        (last && import_end(reader, error) < 0))
        return -1;
    reader->fed = true;
    reader->import->merge.released = reader->import->complete = reader->records.released =
        reader->releasable;
    return !last;
}

static void reader_free(void *state)
{
    struct gv_perf_reader *reader = state;
    gv_perf_stream_clear(&reader->stream);
    gv_perf_records_clear(&reader->records);
    gv_perf_header_clear(&reader->header);
    gv_close(&reader->spool);
    free(reader);
}

static void *reader_open(struct gv_import *import, struct gv_error *error)
{
    struct gv_perf_reader *reader = GV_NEW(struct gv_perf_reader);
    *reader = (struct gv_perf_reader){.import = import,
                                      .stream = {import->file->fd, 0, UINT64_MAX},
                                      .records = {&reader->header},
                                      .spool = -1};
    gv_perf_header_init(&reader->header);
    struct gv_bytes start = gv_reader_rest(&import->file->reader);
    gv_buffer_append(&reader->stream.file.bytes, start.data, start.size);
    if (open_model(reader, error) == 0)
        return reader;
    reader_free(reader);
    return NULL;
}

const struct gv_importer gv_perf_data_importer = {
    .recognises = may_start,
    .open = reader_open,
    .read = reader_read,
    .free = reader_free,
    .how_to_record_switches = "record with perf record -a -e sched:sched_switch",
};
