/* A perf.data in its file form, the only one that every command of perf reads. */
#include <sys/mman.h>

#include "common/file.h"
#include "protocol/side_band.h"
#include "tools/export/perf_header.h"
#include "tools/export/private.h"
#include "tools/formats/event_format.h"

/* Side band comes ahead of the events, and perf wants it in its place among them. */
struct waiting {
    uint64_t time; /* 0 for what was found, as perf itself has it */
    size_t arrival;
    struct gv_buffer record;
};

struct writer {
    struct gv_export *export;
    const struct gv_model *model;
    struct gv_perf_layout layout;
    GV_VECTOR(struct waiting) waiting; /* the earliest last, once they are sorted */
    size_t arrivals;
    bool sorted;
    uint64_t time; /* of the latest record */
    size_t names_seen;
    struct gv_mapping kernel; /* if it has a path */
    struct gv_buffer text;
};

static void clear(struct writer *writer)
{
    GV_EACH (waiting, &writer->waiting)
        gv_buffer_clear(&waiting->record);
    GV_RELEASE(&writer->waiting);
    gv_perf_layout_clear(&writer->layout);
    gv_buffer_clear(&writer->text);
}

struct trailer {
    int32_t pid;
    int32_t tid;
    uint64_t time;
    uint64_t cpu;
    uint64_t id;
};

static void end_with(struct gv_buffer *out, size_t begin, struct trailer trailer)
{
    gv_buffer_append(out, &trailer, sizeof(trailer));
    gv_perf_end_record(out, begin);
}

static void put_task(struct gv_buffer *out, const Gv__TaskRecord *task, uint64_t time)
{
    bool born = task->kind == GV__TASK_RECORD__KIND__FORK;
    size_t begin;
    if (born || task->kind == GV__TASK_RECORD__KIND__EXIT) {
        int32_t ids[] = {task->pid, task->parent_pid, task->tid, task->parent_tid};
        begin = gv_perf_begin_record(out, born ? PERF_RECORD_FORK : PERF_RECORD_EXIT, 0);
        gv_buffer_append(out, ids, sizeof(ids));
        GV_PUT(out, uint64_t, time);
    } else {
        begin = gv_perf_begin_record(
            out, PERF_RECORD_COMM,
            task->kind == GV__TASK_RECORD__KIND__EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0);
        GV_PUT(out, int32_t, task->pid);
        GV_PUT(out, int32_t, task->tid);
        gv_perf_put_padded(
            out, (struct gv_bytes){task->comm.data, GV_MIN(task->comm.len, GV_COMM_SIZE - 1)});
    }
    end_with(out, begin, (struct trailer){task->pid, task->tid, time, GV_NO_CPU, 1});
}

static void put_mapping(struct gv_buffer *out, const Gv__Mapping *mapping, uint64_t time)
{
    size_t id_size = GV_MIN(mapping->build_id.len, GV_PERF_BUILD_ID_ROOM);
    size_t begin =
        gv_perf_begin_record(out, PERF_RECORD_MMAP2,
                             (mapping->pid < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
                                 (id_size ? GV_PERF_MISC_MMAP_BUILD_ID : 0));
    int32_t ids[] = {mapping->pid, GV_MAX(mapping->pid, 0)};
    uint64_t place[] = {mapping->start, mapping->length, mapping->offset};
    uint64_t file[] = {(uint64_t)mapping->device_minor << 32 | mapping->device_major,
                       mapping->inode, 0};
    if (id_size) {
        file[0] = id_size;
        file[1] = 0;
        memcpy((uint8_t *)file + 4, mapping->build_id.data, id_size);
    }
    gv_buffer_append(out, ids, sizeof(ids));
    gv_buffer_append(out, place, sizeof(place));
    gv_buffer_append(out, file, sizeof(file));
    GV_PUT(out, uint32_t, PROT_READ | PROT_EXEC);
    GV_PUT(out, uint32_t, MAP_PRIVATE);
    gv_perf_put_padded(out, (struct gv_bytes){mapping->path.data, mapping->path.len});
    end_with(out, begin, (struct trailer){ids[0], ids[1], time, GV_NO_CPU, 1});
}

static void take_message(void *context, const struct gv_import_message *message)
{
    struct writer *writer = context;
    if (message->type != GV_FRAME_SIDE_BAND)
        return;
    GV_SCOPED(gv_side_records_clear) struct gv_side_records records = {0};
    gv_side_records_add(&records, (const Gv__SideBand *)message->message);
    GV_RESERVE(&writer->waiting, writer->waiting.count + records.list.count);
    GV_EACH (record, &records.list) {
        bool found = record->task ? record->task->kind == GV__TASK_RECORD__KIND__FOUND
                                  : record->mapping->found;
        /* perf.data has no record for a process's cgroup or arguments. */
        bool details = record->task && record->task->kind >= GV__TASK_RECORD__KIND__DETAILS;
        if (details || (!found && record->time >= writer->export->selection->to))
            continue;
        struct waiting *waiting = &writer->waiting.items[writer->waiting.count++];
        *waiting =
            (struct waiting){found ? 0 : GV_MAX(record->time, writer->time), writer->arrivals++};
        if (record->task)
            put_task(&waiting->record, record->task, waiting->time);
        else
            put_mapping(&waiting->record, record->mapping, waiting->time);
        gv_buffer_shrink(&waiting->record);
    }
    writer->sorted = false;
}

static int latest_first(const void *left, const void *right)
{
    const struct waiting *a = left, *b = right;
    return GV_COMPARE(b->time, a->time) ?: GV_COMPARE(b->arrival, a->arrival);
}

static void put_lost(struct writer *writer, uint32_t cpu, uint64_t time, uint64_t count)
{
    struct gv_buffer *out = &writer->export->out;
    size_t begin = gv_perf_begin_record(out, PERF_RECORD_LOST, 0);
    GV_PUT(out, uint64_t, 1);
    GV_PUT(out, uint64_t, count);
    end_with(out, begin, (struct trailer){-1, -1, time, cpu, 1});
}

/* Given the build id, perf names the kernel only from the right symbols. */
static void put_kernel(struct writer *writer, const Gv__Kernel *kernel)
{
    const struct gv_process *told = gv_tasks_latest_process(&writer->model->tasks, -1);
    if (writer->kernel.path || (told && told->mappings.count))
        return;
    writer->kernel = (struct gv_mapping){.path = GV_PERF_KERNEL "_text",
                                         .build_id = {kernel->build_id.data, kernel->build_id.len}};
    uint64_t end = writer->model->attrs->kernel_word_size == 4 ? UINT32_MAX : UINT64_MAX;
    Gv__Mapping mapping = GV__MAPPING__INIT;
    mapping.pid = -1;
    mapping.start = mapping.offset = kernel->text;
    mapping.length = kernel->text ? end - kernel->text : 0;
    mapping.path = gv_binary_of(writer->kernel.path);
    mapping.build_id = kernel->build_id;
    put_mapping(&writer->export->out, &mapping, 0);
}

static void catch_up(struct writer *writer, uint64_t time)
{
    struct gv_buffer *out = &writer->export->out;
    while (writer->names_seen < writer->model->names.count) {
        const Gv__Kernel *kernel = writer->model->names.items[writer->names_seen++]->kernel;
        if (kernel)
            put_kernel(writer, kernel);
    }
    if (!writer->sorted)
        GV_SORT(&writer->waiting, latest_first);
    writer->sorted = true;
    /* The side band of a truncated capture runs ahead of its events, into time that nobody saw. */
    uint64_t until = time < UINT64_MAX ? time : gv_export_to(writer->export);
    while (writer->waiting.count && GV_LAST(&writer->waiting).time <= until) {
        struct gv_buffer *record = &writer->waiting.items[--writer->waiting.count].record;
        gv_buffer_append(out, record->data, record->size);
        gv_buffer_clear(record);
    }
}

/* A lost record is perf's only word for a gap. Counts are by CPU, and are not known until the end.
 */
static void put_gap(void *context, const struct gv_gap *gap)
{
    struct writer *writer = context;
    catch_up(writer, gap->to);
    for (uint32_t cpu = 0; cpu < writer->model->cpus.count; cpu++)
        if ((gap->cpu < 0 || (uint32_t)gap->cpu == cpu) &&
            gv_gap_hides_switches(gap, writer->model))
            put_lost(writer, cpu, GV_MAX(gap->to, writer->time), 0);
}

static void put_raw(struct gv_buffer *out, struct gv_bytes raw)
{
    size_t padding = (8 - (raw.size + 4) % 8) % 8;
    GV_PUT(out, uint32_t, (uint32_t)(raw.size + padding));
    gv_buffer_append(out, raw.data, raw.size);
    gv_buffer_append(out, &(uint64_t){0}, padding);
}

static struct gv_bytes make_own_record(struct writer *writer, const struct gv_event *event,
                                       int32_t tid)
{
    enum {
        LONGEST = 8192
    };
    struct gv_buffer *raw = &writer->text;
    struct gv_perf_own_record head = {(uint16_t)writer->layout.own->attr.config, .tid = tid};
    raw->size = 0;
    gv_buffer_append(raw, &head, sizeof(head));
    gv_buffer_printf(raw, "%.255s%c", event->type->name, 0);
    size_t text_at = raw->size;
    gv_event_print_fields(event, raw);
    raw->size = GV_MIN(raw->size, LONGEST);
    gv_buffer_byte(raw, 0);
    head.name = (uint32_t)((text_at - sizeof(head)) << 16 | sizeof(head));
    head.text = (uint32_t)((raw->size - text_at) << 16 | text_at);
    memcpy(raw->data, &head, sizeof(head));
    return gv_buffer_bytes(raw);
}

/* For an event without stacks. perf script prints the chain in place of the address. */
static void put_bare_chain(struct gv_buffer *out, const struct gv_event *event)
{
    bool has_address = event->type->message->parts & GV_PART_IP;
    GV_PUT(out, uint64_t, has_address ? 2 : 0);
    if (!has_address)
        return;
    bool user = (event->sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
    GV_PUT(out, uint64_t, user ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL);
    GV_PUT(out, uint64_t, event->sample->ip);
}

static void put_chain(struct writer *writer, const struct gv_event *event)
{
    if (!(event->type->message->parts & (GV_PART_STACK | GV_PART_USER_STACK))) {
        put_bare_chain(&writer->export->out, event);
        return;
    }
    struct gv_words chain = event->sample->extra->stack;
    if (event->type->message->parts & GV_PART_USER_STACK) {
        struct gv_chain unwound = gv_naming_chain(writer->export->naming, event);
        chain = (struct gv_words){unwound.entries, unwound.count};
    }
    /* perf drops a whole chain for a marker that it does not know, as that of a cut is. */
    uint64_t last = chain.count ? gv_word(chain, chain.count - 1) : 0;
    chain.count -= last >= GV_FIRST_STACK_MARKER && last <= GV_CONTEXT_CUT;
    GV_PUT(&writer->export->out, uint64_t, chain.count);
    gv_buffer_append(&writer->export->out, chain.data, chain.count * 8);
}

static void put_event(struct writer *writer, const struct gv_event *event)
{
    struct gv_buffer *out = &writer->export->out;
    const struct gv_sample *sample = event->sample;
    uint32_t parts = event->type->message->parts,
             place = writer->layout.places.items[event->type->index];
    const struct gv_perf_slot *slot = &writer->layout.slots.items[place];
    struct trailer who = {-1, -1, event->time, event->cpu, place + 1};
    if (parts & GV_PART_IDS || event->task) {
        /* perf would take the ids 0, which Linux 4.9 gives a reaped task, for the idle task's. */
        bool recorded =
            parts & GV_PART_IDS && (sample->tid || !event->task || event->task->outside);
        who.pid = recorded ? sample->pid : gv_export_pid(event->task);
        who.tid = recorded ? sample->tid : event->task->tid;
    }
    writer->export->events++;
    if (event->type->role == GV_ROLE_SWITCH_RECORD) {
        bool whole_cpu = sample->raw.size >= 8;
        size_t begin = gv_perf_begin_record(
            out, whole_cpu ? PERF_RECORD_SWITCH_CPU_WIDE : PERF_RECORD_SWITCH, sample->misc);
        gv_buffer_append(out, sample->raw.data, whole_cpu ? 8 : 0);
        end_with(out, begin, who);
        return;
    }
    size_t begin = gv_perf_begin_record(
        out, PERF_RECORD_SAMPLE, parts & GV_PART_IP ? sample->misc : PERF_RECORD_MISC_KERNEL);
    uint64_t fields[] = {
        who.id,
        parts & GV_PART_IP ? sample->ip : 0,
        (uint64_t)(uint32_t)who.tid << 32 | (uint32_t)who.pid,
        who.time,
        who.cpu,
        parts & GV_PART_PERIOD ? sample->period : slot->attr.sample_period,
    };
    gv_buffer_append(out, fields, sizeof(fields));
    if (slot->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
        put_chain(writer, event);
    if (slot->format)
        put_raw(out,
                slot == writer->layout.own ? make_own_record(writer, event, who.tid) : sample->raw);
    gv_perf_end_record(out, begin);
}

/* Says whether whole CPUs were watched. */
static void put_scope(struct writer *writer)
{
    struct gv_buffer *out = &writer->export->out;
    size_t begin = gv_perf_begin_record(out, GV_PERF_RECORD_THREAD_MAP, 0);
    uint64_t pid = (uint32_t)writer->model->summary->command_pid;
    uint64_t fields[] = {1, writer->model->attrs->command_only ? pid : UINT64_MAX, 0, 0};
    gv_buffer_append(out, fields, sizeof(fields));
    gv_perf_end_record(out, begin);
}

static void put_losses(struct writer *writer)
{
    const struct gv_selection *selection = writer->export->selection;
    const struct gv_model *model = writer->model;
    if (!gv_export_is_whole(writer->export))
        return;
    for (uint32_t cpu = 0; cpu < model->cpus.count; cpu++)
        if (model->cpus.items[cpu].ring_lost && gv_selection_has_cpu(selection, cpu))
            put_lost(writer, cpu, 0, model->cpus.items[cpu].ring_lost);
}

static int take_event(void *context, const struct gv_event *event, struct gv_error *error)
{
    struct writer *writer = context;
    struct gv_export *export = writer->export;
    catch_up(writer, event->time);
    if (gv_export_keeps(export, event)) {
        writer->time = GV_MAX(writer->time, event->time);
        put_event(writer, event);
    }
    if (export->out.size < GV_EXPORT_PIECE)
        return 0;
    /* Without rounds, perf would hold the whole file in memory to sort it. */
    gv_perf_end_record(&export->out,
                       gv_perf_begin_record(&export->out, GV_PERF_RECORD_FINISHED_ROUND, 0));
    return gv_export_flush(export, 0, error);
}

static int put_records(struct writer *writer, struct gv_error *error)
{
    static const struct gv_export_handlers handlers = {
        .others.message = take_message, .event = take_event, .gap = put_gap};
    put_scope(writer);
    int result = gv_export_read(writer->export, &handlers, writer, error);
    catch_up(writer, UINT64_MAX);
    put_losses(writer);
    return result;
}

static int write_file(struct gv_export *export, struct gv_error *error)
{
    GV_SCOPED(clear) struct writer writer = {export, &export->source->model};
    gv_perf_layout_begin(&writer.layout, writer.model, &export->out);
    if (put_records(&writer, error) < 0)
        return -1;
    gv_perf_layout_end(&writer.layout, writer.model, export->size + export->out.size,
                       &writer.kernel, &export->out);
    if (gv_export_flush(export, 0, error) < 0)
        return -1;
    return pwrite(export->fd, &writer.layout.header, sizeof(writer.layout.header), 0) < 0
               ? gv_fail_errno(error, errno, "cannot write %s", export->output)
               : 0;
}

/* The header is written last, so a pipe gets the file by way of a temporary one. */
int gv_export_perf(struct gv_export *export, struct gv_error *error)
{
    if (lseek(export->fd, 0, SEEK_CUR) == 0 && !(fcntl(export->fd, F_GETFL) & O_APPEND))
        return write_file(export, error);
    GV_SCOPED(gv_close) int fd = gv_file_temporary(error);
    GV_SCOPED(gv_export_clear) struct gv_export spooled = *export;
    spooled.fd = fd;
    spooled.output = "a temporary file";
    if (fd < 0 || write_file(&spooled, error) < 0)
        return -1;
    export->events = spooled.events;
    return gv_export_copy(export, fd, error);
}
