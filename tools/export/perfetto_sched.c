/*
 * Perfetto gives a CPU to whoever was last switched to, and knows no gaps. So the switches are made
 * from the slicer's slices, and time that is unknown goes to a thread called "[unknown]".
 */
#include "protocol/message.h"
#include "tools/export/perfetto.h"

#define BUNDLE_SIZE (32 * GV_KIB)

enum {
    EVENT_FIELD = 2,
    BUNDLE_FIELD = 1,
    UNKNOWN_TID = 0x7fff0000, /* plus the CPU; the kernel's ids end at 2^22 */
    NORMAL_PRIORITY = 120,
};

/* What a recorded switch adds to the slices on its two sides. */
struct edge {
    uint64_t time;
    int64_t state;
    int32_t prev_priority;
    int32_t next_priority;
};

struct gv_perfetto_cpu {
    struct gv_buffer bundle; /* packed */
    struct edge edge;        /* of the last switch */
    bool begun;
    const struct gv_task *task; /* as Perfetto has it */
};

void gv_perfetto_sched_clear(struct gv_perfetto *trace)
{
    GV_EACH (cpu, &trace->cpus)
        gv_buffer_clear(&cpu->bundle);
    GV_RELEASE(&trace->cpus);
}

static struct gv_perfetto_cpu *find_cpu(struct gv_perfetto *trace, uint32_t number)
{
    GV_EXTEND(&trace->cpus, (size_t)number + 1);
    return &trace->cpus.items[number];
}

/* The events are packed already, so the packet's field for them is put together here. */
static void put_bundle(struct gv_perfetto *trace, uint32_t number)
{
    struct gv_buffer *bundle = &trace->cpus.items[number].bundle;
    if (!bundle->size)
        return;
    Pf__FtraceEventBundle head = PF__FTRACE_EVENT_BUNDLE__INIT;
    head.cpu = number;
    gv_message_append(bundle, &head.base);
    ProtobufCMessageUnknownField field = {BUNDLE_FIELD, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer sized = {0};
    gv_buffer_varint(&sized, bundle->size);
    gv_buffer_append(&sized, bundle->data, bundle->size);
    field.data = sized.data;
    field.len = sized.size;
    Pf__TracePacket packet = PF__TRACE_PACKET__INIT;
    packet.base.unknown_fields = &field;
    packet.base.n_unknown_fields = 1;
    gv_perfetto_put(&trace->export->out, gv_export_from(trace->export), &packet);
    bundle->size = 0;
}

static void put(struct gv_perfetto *trace, uint32_t number, const Pf__FtraceEvent *event)
{
    struct gv_perfetto_cpu *cpu = find_cpu(trace, number);
    gv_message_append_field(&cpu->bundle, EVENT_FIELD, &event->base);
    if (cpu->bundle.size >= BUNDLE_SIZE)
        put_bundle(trace, number);
}

static char *name_of(struct gv_perfetto *trace, const struct gv_task *task, uint64_t time)
{
    return gv_perfetto_text(trace, task ? gv_task_comm(task, time) : "[unknown]", GV_COMM_SIZE);
}

static void put_switch(struct gv_perfetto *trace, uint32_t number, uint64_t time,
                       const struct gv_task *prev, const struct gv_task *next)
{
    struct edge edge = trace->cpus.items[number].edge;
    if (edge.time != time)
        edge = (struct edge){time, 1, NORMAL_PRIORITY, NORMAL_PRIORITY};
    Pf__FtraceEvent__Switch change = PF__FTRACE_EVENT__SWITCH__INIT;
    change.prev_comm = name_of(trace, prev, time);
    change.prev_pid = prev ? prev->tid : UNKNOWN_TID + (int32_t)number;
    change.prev_prio = edge.prev_priority;
    change.prev_state = prev ? edge.state : 1;
    change.next_comm = name_of(trace, next, time);
    change.next_pid = next ? next->tid : UNKNOWN_TID + (int32_t)number;
    change.next_prio = edge.next_priority;
    Pf__FtraceEvent event = PF__FTRACE_EVENT__INIT;
    event.timestamp = time;
    event.pid = (uint32_t)change.prev_pid;
    event.sched_switch = &change;
    put(trace, number, &event);
}

/* Stands before the first slice of a CPU, and after its last. */
static const struct gv_task nobody = {0};

void gv_perfetto_sched_slice(void *context, const struct gv_slice *slice)
{
    struct gv_perfetto *trace = context;
    const struct gv_selection *selection = trace->export->selection;
    uint64_t from = GV_MAX(slice->from, selection->from);
    struct gv_perfetto_cpu *cpu = find_cpu(trace, slice->cpu);
    if (from >= GV_MIN(slice->to, selection->to) || !gv_selection_has_cpu(selection, slice->cpu) ||
        (cpu->begun && cpu->task == slice->task))
        return;
    put_switch(trace, slice->cpu, from, cpu->begun ? cpu->task : &nobody, slice->task);
    cpu->begun = true;
    cpu->task = slice->task;
}

static int32_t number_in(const struct gv_event *event, enum gv_field field)
{
    return (int32_t)gv_event_number(event, field);
}

static struct edge edge_of(const struct gv_event *event)
{
    if (!event->type->format)
        return (struct edge){event->time, event->state != GV_STATE_RUNNABLE, NORMAL_PRIORITY,
                             NORMAL_PRIORITY};
    return (struct edge){event->time, number_in(event, GV_FIELD_VALUE),
                         number_in(event, GV_FIELD_PRIORITY),
                         number_in(event, GV_FIELD_NEXT_PRIORITY)};
}

static void put_generic(struct gv_perfetto *trace, const struct gv_event *event,
                        Pf__FtraceEvent out)
{
    Pf__FtraceEvent__Generic generic = PF__FTRACE_EVENT__GENERIC__INIT;
    generic.event_name = event->type->format->name;
    for (const struct tep_format_field *field = event->type->format->format.fields; field;
         field = field->next) {
        struct gv_bytes bytes = gv_field_bytes(field, event->sample->raw);
        Pf__FtraceEvent__Generic__Field *item = GV_MESSAGE_ADD(
            &generic, field, &pf__ftrace_event__generic__field__descriptor, &trace->scratch);
        char *hex = gv_arena_zeroed(&trace->scratch, bytes.size * 2 + 1);
        item->name = field->name;
        if (gv_field_is_text(field)) {
            item->str_value = gv_perfetto_text(trace, bytes.data, bytes.size);
        } else if (field->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC) || bytes.size > 8) {
            for (size_t i = 0; i < bytes.size; i++)
                snprintf(hex + i * 2, 3, "%02x", bytes.data[i]);
            item->str_value = hex;
        } else {
            item->has_int_value = !!(field->flags & TEP_FIELD_IS_SIGNED);
            item->has_uint_value = !item->has_int_value;
            item->uint_value = gv_field_number(bytes, item->has_int_value);
            item->int_value = (int64_t)item->uint_value;
        }
    }
    out.generic = &generic;
    put(trace, event->cpu, &out);
}

/* Perfetto draws these itself. False for any other. */
static bool put_known(struct gv_perfetto *trace, const struct gv_event *event, Pf__FtraceEvent out)
{
    bool wakes = event->role == GV_ROLE_WAKEUP;
    Pf__FtraceEvent__Wakeup wakeup = PF__FTRACE_EVENT__WAKEUP__INIT;
    Pf__FtraceEvent__Migration migration = PF__FTRACE_EVENT__MIGRATION__INIT;
    Pf__FtraceEvent__CpuState state = PF__FTRACE_EVENT__CPU_STATE__INIT;
    out.sched_waking = wakes && event->type->stage == GV_WAKEUP_WAKING ? &wakeup : NULL;
    out.sched_wakeup = wakes && event->type->stage == GV_WAKEUP_QUEUED ? &wakeup : NULL;
    out.sched_wakeup_new = wakes && event->type->stage == GV_WAKEUP_NEW ? &wakeup : NULL;
    out.sched_migrate_task = event->role == GV_ROLE_MIGRATION ? &migration : NULL;
    out.cpu_frequency = event->role == GV_ROLE_CPU_FREQUENCY ? &state : NULL;
    out.cpu_idle = event->role == GV_ROLE_CPU_IDLE ? &state : NULL;
    if (out.cpu_frequency || out.cpu_idle) {
        state.state = (uint32_t)number_in(event, GV_FIELD_VALUE);
        state.cpu_id = (uint32_t)number_in(event, GV_FIELD_CPU);
    } else if (event->target) {
        struct gv_bytes comm = gv_event_bytes(event, GV_FIELD_COMM);
        wakeup.comm = migration.comm = gv_perfetto_text(trace, comm.data, comm.size);
        wakeup.pid = migration.pid = event->target->tid;
        wakeup.prio = migration.prio = number_in(event, GV_FIELD_PRIORITY);
        wakeup.target_cpu = migration.dest_cpu = number_in(event, GV_FIELD_CPU);
        migration.orig_cpu = number_in(event, GV_FIELD_FROM_CPU);
    } else {
        return false;
    }
    put(trace, event->cpu, &out);
    return true;
}

/* Perfetto draws a slice from an entry to its exit. False for any other event. */
static bool put_interrupt(struct gv_perfetto *trace, const struct gv_event *event,
                          Pf__FtraceEvent out)
{
    Pf__FtraceEvent__IrqEntry entry = PF__FTRACE_EVENT__IRQ_ENTRY__INIT;
    Pf__FtraceEvent__IrqExit leave = PF__FTRACE_EVENT__IRQ_EXIT__INIT;
    Pf__FtraceEvent__SoftIrq soft = PF__FTRACE_EVENT__SOFT_IRQ__INIT;
    struct gv_bytes name = gv_event_bytes(event, GV_FIELD_NAME);
    entry.irq = leave.irq = number_in(event, GV_FIELD_VECTOR);
    soft.vec = (uint32_t)entry.irq;
    switch (event->role) {
    case GV_ROLE_IRQ_ENTRY:
        entry.name = gv_perfetto_text(trace, name.data, name.size);
        out.irq_handler_entry = &entry;
        break;
    case GV_ROLE_IRQ_EXIT:
        leave.ret = number_in(event, GV_FIELD_VALUE);
        out.irq_handler_exit = &leave;
        break;
    case GV_ROLE_SOFTIRQ_ENTRY:
        out.softirq_entry = &soft;
        break;
    case GV_ROLE_SOFTIRQ_EXIT:
        out.softirq_exit = &soft;
        break;
    default:
        return false;
    }
    put(trace, event->cpu, &out);
    return true;
}

void gv_perfetto_sched_add(struct gv_perfetto *trace, const struct gv_event *event)
{
    struct gv_perfetto_cpu *cpu = event->cpu == GV_NO_CPU ? NULL : find_cpu(trace, event->cpu);
    if (!cpu)
        return;
    if (event->is_switch) {
        trace->cpus.items[event->cpu].edge = edge_of(event);
    } else if (event->type->format && gv_export_keeps(trace->export, event)) {
        Pf__FtraceEvent out = PF__FTRACE_EVENT__INIT;
        out.timestamp = event->time;
        out.pid = event->task ? (uint32_t)event->task->tid : 0;
        if (!put_known(trace, event, out) && !put_interrupt(trace, event, out))
            put_generic(trace, event, out);
    }
}

void gv_perfetto_sched_finish(struct gv_perfetto *trace)
{
    uint64_t to = gv_export_to(trace->export);
    for (uint32_t number = 0; number < trace->cpus.count; number++) {
        if (trace->cpus.items[number].begun)
            put_switch(trace, number, to, trace->cpus.items[number].task, &nobody);
        put_bundle(trace, number);
    }
}
