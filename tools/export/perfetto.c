/*
 * A Perfetto trace is packets, which its reader sorts by time. Only interned data must come before
 * its use; since names can follow their samples, the samples wait in a temporary file.
 */
#include "tools/export/perfetto.h"

#include "common/file.h"
#include "common/text.h"
#include "protocol/message.h"
#include "protocol/perf_record.h"
#include "tools/model/dates.h"

enum {
    PACKET_FIELD = 1,
    STATE_CLEARED = 1,
    NEEDS_STATE = 2,
    REALTIME_CLOCK = 1,
    BOOTTIME_CLOCK = 6,
    /* Ids start at 1, and the first frame, function and mapping stand for a cut. */
    CUT_ID = 1,
    FIRST_ID = 2,
};

void gv_perfetto_put(struct gv_buffer *out, uint64_t time, Pf__TracePacket *packet)
{
    packet->timestamp = time;
    packet->trusted_packet_sequence_id =
        packet->trusted_packet_sequence_id ?: GV_PERFETTO_MAIN_SEQUENCE;
    gv_message_append_field(out, PACKET_FIELD, &packet->base);
}

char *gv_perfetto_text(struct gv_perfetto *trace, const void *text, size_t size)
{
    char *room = gv_arena_alloc(&trace->scratch, size * 4 + 1);
    return size ? gv_text_escape(room, size * 4 + 1, text, size, GV_TEXT_TERMINAL) : "";
}

char *gv_perfetto_string(struct gv_perfetto *trace, const char *text)
{
    return text ? gv_perfetto_text(trace, text, strlen(text)) : NULL;
}

static void clear(struct gv_perfetto *trace)
{
    gv_perfetto_sched_clear(trace);
    gv_map_clear(&trace->tracks);
    gv_span_values_clear(&trace->values);
    gv_arena_clear(&trace->track_arena);
    gv_arena_clear(&trace->scratch);
    GV_EACH (stacks, &trace->stacks)
        gv_map_clear(stacks);
    GV_RELEASE(&trace->stacks);
    gv_close(&trace->samples.fd);
    gv_export_clear(&trace->samples);
}

/* The kernel's release tells Perfetto what the bits of a task's state mean. */
static void put_system(struct gv_perfetto *trace)
{
    const struct gv_model *model = trace->model;
    Pf__SystemInfo__Utsname names = PF__SYSTEM_INFO__UTSNAME__INIT;
    names.sysname = "Linux";
    names.release = gv_perfetto_string(trace, model->summary->kernel);
    names.machine = gv_perfetto_string(trace, model->summary->machine);
    Pf__SystemInfo system = PF__SYSTEM_INFO__INIT;
    system.utsname = &names;
    Pf__TracePacket packet = PF__TRACE_PACKET__INIT;
    packet.system_info = &system;
    packet.has_sequence_flags = true;
    packet.sequence_flags = STATE_CLEARED;
    gv_perfetto_put(&trace->export->out, gv_export_from(trace->export), &packet);
}

/* It comes last, since the wall clock may have been set at any time. */
static void put_date(struct gv_perfetto *trace)
{
    uint64_t from = gv_export_from(trace->export), realtime = gv_model_realtime(trace->model, from);
    if (!realtime)
        return;

    /* Perfetto's own clock stands for ours, so that a time is the same number in both. */
    Pf__ClockSnapshot__Clock own = PF__CLOCK_SNAPSHOT__CLOCK__INIT, wall = own;
    own.clock_id = BOOTTIME_CLOCK;
    own.timestamp = from;
    wall.clock_id = REALTIME_CLOCK;
    wall.timestamp = realtime;
    Pf__ClockSnapshot snapshot = PF__CLOCK_SNAPSHOT__INIT;
    snapshot.clocks = (Pf__ClockSnapshot__Clock *[]){&own, &wall};
    snapshot.n_clocks = 2;
    Pf__TracePacket packet = PF__TRACE_PACKET__INIT;
    packet.clock_snapshot = &snapshot;
    gv_perfetto_put(&trace->export->out, from, &packet);
}

static void put_task(struct gv_perfetto *trace, const struct gv_task *task)
{
    uint64_t from = gv_export_from(trace->export), to = gv_export_to(trace->export);
    if (task->tid <= 0 || !task->process || task->birth > to || (task->exit && task->exit < from))
        return;
    Pf__ProcessTree__Thread thread = PF__PROCESS_TREE__THREAD__INIT, *threads[] = {&thread};
    thread.tid = task->tid;
    thread.tgid = task->process->pid;
    thread.name = gv_perfetto_text(trace, gv_task_comm(task, to), GV_COMM_SIZE);
    Pf__ProcessTree__Process process = PF__PROCESS_TREE__PROCESS__INIT, *processes[] = {&process};
    process.pid = thread.tgid;
    process.ppid = task->process->parent ? task->process->parent->pid : 0;
    process.cmdline = &thread.name;
    process.n_cmdline = 1;
    Pf__ProcessTree tree = PF__PROCESS_TREE__INIT;
    tree.threads = threads;
    tree.n_threads = 1;
    tree.processes = processes;
    tree.n_processes = thread.tid == thread.tgid;
    Pf__TracePacket packet = PF__TRACE_PACKET__INIT;
    packet.process_tree = &tree;
    gv_perfetto_put(&trace->export->out, GV_MAX(from, task->birth), &packet);
}

static Pf__TracePacket sample_packet(uint32_t type, uint32_t flags)
{
    Pf__TracePacket packet = PF__TRACE_PACKET__INIT;
    packet.trusted_packet_sequence_id = GV_PERFETTO_FIRST_SAMPLE_SEQUENCE + type;
    packet.has_sequence_flags = true;
    packet.sequence_flags = flags;
    return packet;
}

static int add_sample(struct gv_perfetto *trace, const struct gv_event *event,
                      struct gv_error *error)
{
    if (!gv_export_has_stack(event->type))
        return 0;
    if (trace->samples.fd < 0 && (trace->samples.fd = gv_file_temporary(error)) < 0)
        return -1;
    const struct gv_stack *stack = gv_naming_stack(trace->export->naming, event);
    gv_map_put(&trace->stacks.items[event->type->index], stack->id, (void *)stack);
    bool user = (event->sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
    Pf__PerfSample sample = PF__PERF_SAMPLE__INIT;
    sample.has_cpu = event->cpu != GV_NO_CPU;
    sample.cpu = event->cpu;
    sample.pid = event->task ? (uint32_t)gv_export_pid(event->task) : 0;
    sample.tid = event->task ? (uint32_t)event->task->tid : 0;
    sample.callstack_iid = stack->id + FIRST_ID;
    sample.cpu_mode =
        user ? PF__PERF_SAMPLE__CPU_MODE__MODE_USER : PF__PERF_SAMPLE__CPU_MODE__MODE_KERNEL;
    Pf__TracePacket packet = sample_packet(event->type->index, NEEDS_STATE);
    packet.perf_sample = &sample;
    gv_perfetto_put(&trace->samples.out, event->time, &packet);
    return gv_export_flush(&trace->samples, GV_EXPORT_PIECE, error);
}

/* What one sequence has been told, as it is gathered for one stack. */
struct interning {
    struct gv_perfetto *trace;
    struct gv_map told; /* by kind and id */
    Pf__InternedData data;
};

static void interning_clear(struct interning *interning)
{
    gv_map_clear(&interning->told);
}

static bool is_new(struct interning *interning, uint64_t kind, uint64_t id)
{
    if (gv_map_get(&interning->told, id << 2 | kind))
        return false;
    gv_map_put(&interning->told, id << 2 | kind, interning);
    return true;
}

#define ADD(interning, field, kind)                                                     \
    GV_MESSAGE_ADD(&(interning)->data, field, &pf__interned_data__##kind##__descriptor, \
                   &(interning)->trace->scratch)

static void set_string(Pf__InternedData__String *string, uint64_t id, ProtobufCBinaryData text)
{
    string->iid = id;
    string->str = text;
}

static void add_mapping(struct interning *interning, uint64_t id, const struct gv_module *module)
{
    struct gv_perfetto *trace = interning->trace;
    /* Perfetto puts a slash before each part of a path. */
    const char *path = module ? module->file.path + (*module->file.path == '/') : "";
    ProtobufCBinaryData build_id = {0};
    if (module)
        build_id = (ProtobufCBinaryData){module->file.build_id.size,
                                         (uint8_t *)module->file.build_id.bytes};
    Pf__InternedData__Mapping *mapping = ADD(interning, mappings, mapping);
    mapping->iid = mapping->build_id = id;
    mapping->path_string_ids = &mapping->iid;
    mapping->n_path_string_ids = 1;
    set_string(ADD(interning, build_ids, string), id, build_id);
    set_string(ADD(interning, mapping_paths, string), id,
               gv_binary_of(gv_perfetto_string(trace, path)));
}

/* Returns the frame's id. A NULL location is the cut. */
static uint64_t add_frame(struct interning *interning, const struct gv_location *location)
{
    enum {
        FRAME,
        FUNCTION,
        MAPPING
    };
    uint64_t id = location ? location->id + FIRST_ID : CUT_ID;
    if (!is_new(interning, FRAME, id))
        return id;
    Pf__InternedData__Frame *frame = ADD(interning, frames, frame);
    const char *name = location ? location->function->name : GV_CUT_FRAME;
    frame->iid = id;
    frame->function_name_id = location ? location->function->id + FIRST_ID : CUT_ID;
    frame->mapping_id = location ? location->module->id + FIRST_ID : CUT_ID;
    frame->rel_pc = location ? location->offset : 0;
    if (is_new(interning, FUNCTION, frame->function_name_id))
        set_string(ADD(interning, function_names, string), frame->function_name_id,
                   gv_binary_of(gv_perfetto_string(interning->trace, name)));
    if (is_new(interning, MAPPING, frame->mapping_id))
        add_mapping(interning, frame->mapping_id, location ? location->module : NULL);
    return id;
}

static void add_stack(struct interning *interning, const struct gv_stack *stack)
{
    Pf__InternedData__Callstack *calls = ADD(interning, callstacks, callstack);
    uint64_t *ids = gv_arena_alloc(&interning->trace->scratch, (stack->depth + 1) * sizeof(*ids));
    calls->iid = stack->id + FIRST_ID;
    calls->frame_ids = ids;
    for (size_t i = stack->depth + (stack->cut != GV_CUT_NONE); i-- > 0;)
        ids[calls->n_frame_ids++] =
            add_frame(interning, i < stack->depth ? stack->frames[i].location : NULL);
}

static int put_stacks(struct gv_perfetto *trace, const struct gv_event_type *type,
                      struct gv_error *error)
{
    struct gv_export *export = trace->export;
    Pf__TracePacketDefaults__PerfSampleDefaults__Timebase timebase =
        PF__TRACE_PACKET_DEFAULTS__PERF_SAMPLE_DEFAULTS__TIMEBASE__INIT;
    Pf__TracePacketDefaults__PerfSampleDefaults sampling =
        PF__TRACE_PACKET_DEFAULTS__PERF_SAMPLE_DEFAULTS__INIT;
    Pf__TracePacketDefaults defaults = PF__TRACE_PACKET_DEFAULTS__INIT;
    timebase.name = gv_perfetto_string(trace, type->name);
    sampling.timebase = &timebase;
    defaults.perf_sample_defaults = &sampling;
    Pf__TracePacket packet = sample_packet(type->index, STATE_CLEARED);
    packet.trace_packet_defaults = &defaults;
    gv_perfetto_put(&export->out, gv_export_from(export), &packet);

    GV_SCOPED(interning_clear) struct interning interning = {trace};
    size_t position = 0;
    for (const struct gv_stack *stack;
         (stack = gv_map_next(&trace->stacks.items[type->index], &position));) {
        gv_arena_reset(&trace->scratch);
        pf__interned_data__init(&interning.data);
        add_stack(&interning, stack);
        packet = sample_packet(type->index, NEEDS_STATE);
        packet.interned_data = &interning.data;
        gv_perfetto_put(&export->out, gv_export_from(export), &packet);
        if (gv_export_flush(export, GV_EXPORT_PIECE, error) < 0)
            return -1;
    }
    return 0;
}

static int finish(struct gv_perfetto *trace, struct gv_error *error)
{
    struct gv_export *export = trace->export;
    gv_perfetto_sched_finish(trace);
    put_date(trace);
    GV_EACH (task, &trace->model->tasks.all)
        put_task(trace, *task);
    if (trace->samples.fd < 0)
        return gv_export_flush(export, 0, error);
    gv_naming_settle(export->naming);
    GV_EACH (type, &trace->model->types)
        if (trace->stacks.items[type->index].count && put_stacks(trace, type, error) < 0)
            return -1;
    if (gv_export_flush(&trace->samples, 0, error) < 0)
        return -1;
    return gv_export_copy(export, trace->samples.fd, error);
}

static int take_event(void *context, const struct gv_event *event, struct gv_error *error)
{
    struct gv_perfetto *trace = context;
    bool kept = gv_export_keeps(trace->export, event);
    trace->export->events += kept;
    gv_arena_reset(&trace->scratch);
    gv_perfetto_sched_add(trace, event);
    gv_perfetto_tracks_add(trace, event);
    if (kept && add_sample(trace, event, error) < 0)
        return -1;
    return gv_export_flush(trace->export, GV_EXPORT_PIECE, error);
}

int gv_export_perfetto(struct gv_export *export, struct gv_error *error)
{
    GV_SCOPED(clear)
    struct gv_perfetto trace = {export, &export->source->model,
                                .samples = {.fd = -1, .output = "a temporary file"}};
    GV_EXTEND(&trace.stacks, trace.model->types.count);
    put_system(&trace);
    const struct gv_export_handlers handlers = {
        .others = {.slice = gv_model_has_switches(trace.model) ? gv_perfetto_sched_slice : NULL,
                   .span = gv_perfetto_tracks_span},
        .event = take_event,
        .gap = gv_perfetto_tracks_gap,
    };
    return gv_export_read(export, &handlers, &trace, error) < 0 ? -1 : finish(&trace, error);
}
