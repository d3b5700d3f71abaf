/*
 * Writes a capture anew. Samples are encoded again, into rounds and epochs of their own. Gaps and
 * ledgers are made from the model. Every other frame is copied, known or not. Names are known last
 * and belong first, so where there are any, the body waits in a temporary file.
 */
#include "common/clock.h"
#include "common/file.h"
#include "protocol/codec.h"
#include "protocol/encoder.h"
#include "protocol/message.h"
#include "tools/analysis/ledger.h"
#include "tools/export/gav_ledger.h"
#include "tools/export/gav_samples.h"
#include "tools/formats/carried_names.h"

#define ROUND_WEIGHT (2 * GV_MIB)
#define ROUND_TIME GV_SECOND
#define EPOCH_SIZE (256 * GV_KIB)
#define EPOCH_TIME (5 * GV_SECOND)

struct writer {
    struct gv_export *export;
    struct gv_model *model;
    struct gv_recast recast;
    struct gv_export spool;
    struct gv_export *body; /* `export` or `spool` */
    struct gv_encoder *encoder;
    struct gv_arena scratch;
    struct gv_buffer early; /* frames from before the selected time */
    struct gv_tally tally;
    GV_VECTOR(struct gv_batch) lanes; /* by CPU, plus one: the codec wants those side by side */
    GV_VECTOR(const struct gv_gap *) open_gaps;
    GV_VECTOR(struct gv_gap) own_gaps; /* not the model's, and still to be written */
    size_t gaps_seen;
    uint64_t sequence; /* 0 until the opening is written */
    bool passed;       /* the selected time is over */
    size_t weight;
    uint64_t latest;
    uint64_t round_time;
    uint64_t epoch_time;
    uint64_t epoch_offset;
};

static void clear(struct writer *writer)
{
    GV_EACH (lane, &writer->lanes)
        gv_batch_clear(lane);
    gv_tally_clear(&writer->tally);
    GV_RELEASE(&writer->lanes);
    GV_RELEASE(&writer->open_gaps);
    GV_RELEASE(&writer->own_gaps);
    gv_recast_clear(&writer->recast);
    gv_close(&writer->spool.fd);
    gv_export_clear(&writer->spool);
    gv_encoder_free(writer->encoder);
    gv_arena_clear(&writer->scratch);
    gv_buffer_clear(&writer->early);
}

static int put(struct writer *writer, uint8_t type, const ProtobufCMessage *message,
               struct gv_error *error)
{
    return gv_message_write(&writer->body->out, type, ++writer->sequence, message, error);
}

static int copy_message(struct writer *writer, const struct gv_import_message *message,
                        struct gv_error *error)
{
    const struct gv_frame *frame = message->frame;
    uint8_t type = message->type;
    bool remade = type == GV_FRAME_EPOCH || type == GV_FRAME_GAP || type == GV_FRAME_LEDGER ||
                  type == GV_FRAME_END || type <= GV_FRAME_ATTRS;
    /* A later setting of the wall clock dates the selected time too. */
    bool too_late = writer->passed && type < GV_FRAME_END && type != GV_FRAME_CLOCKS;
    if (remade || too_late || type >= GV_FRAME_FIRST_CONTROL)
        return 0;
    bool ahead = !writer->sequence || (type == GV_FRAME_NAMES && writer->recast.names);
    struct gv_buffer *out = !writer->sequence ? &writer->early
                            : ahead           ? &writer->export->out
                                              : &writer->body->out;
    uint64_t sequence = ahead ? 0 : ++writer->sequence;
    if (!frame)
        return gv_message_write(out, type, sequence, message->message, error);
    size_t begin = gv_frame_begin(out);
    gv_buffer_append(out, frame->payload.data, frame->payload.size);
    return gv_frame_end(out, begin, type, frame->flags, sequence, error);
}

static void take_message(void *context, const struct gv_import_message *message)
{
    struct writer *writer = context;
    struct gv_query *query = &writer->export->query;
    query->failed = query->failed || copy_message(writer, message, &query->error) < 0 ||
                    gv_export_flush(writer->body, GV_EXPORT_PIECE, &query->error) < 0;
}

static Gv__Gap message_of(const struct writer *writer, const struct gv_gap *gap)
{
    Gv__Gap message = GV__GAP__INIT;
    message.cpu = gap->cpu;
    message.reason = gap->reason;
    message.from = GV_MAX(gap->from, gv_export_from(writer->export));
    message.to = gap->to == GV_STILL_OPEN ? 0 : GV_MIN(gap->to, writer->export->selection->to);
    message.detail = (char *)gap->detail;
    message.events = (uint32_t *)gap->events;
    message.n_events = gap->event_count;
    message.hides_markers = gap->hides_markers;
    return message;
}

static int put_gaps(struct writer *writer, struct gv_error *error)
{
    for (size_t i = writer->open_gaps.count; i-- > 0;) {
        Gv__Gap gap = message_of(writer, writer->open_gaps.items[i]);
        if (gap.to)
            writer->open_gaps.items[i] = writer->open_gaps.items[--writer->open_gaps.count];
        if (gap.to && put(writer, GV_FRAME_GAP, &gap.base, error) < 0)
            return -1;
    }
    GV_EACH (own, &writer->own_gaps) {
        Gv__Gap gap = message_of(writer, own);
        if (put(writer, GV_FRAME_GAP, &gap.base, error) < 0)
            return -1;
    }
    writer->own_gaps.count = 0;
    while (writer->gaps_seen < writer->model->gaps.count) {
        const struct gv_gap *found = writer->model->gaps.items[writer->gaps_seen++];
        Gv__Gap gap = message_of(writer, found);
        if (!gv_selection_has_gap(writer->export->selection, found))
            continue;
        if (!gap.to)
            GV_PUSH(&writer->open_gaps, found);
        if (put(writer, GV_FRAME_GAP, &gap.base, error) < 0)
            return -1;
    }
    return 0;
}

static void add_standing(struct writer *writer, Gv__Epoch *epoch)
{
    const struct gv_slicer *slicer = &writer->export->query.states.slicer;
    for (uint32_t cpu = 0; cpu < slicer->cpus.count; cpu++) {
        /* An epoch needs the outermost id, which the model has traded for the namespace's. */
        const struct gv_task *task = slicer->cpus.items[cpu].task;
        if (!task || (writer->model->summary->pid_namespace && task->tid && !task->outside) ||
            !gv_selection_has_cpu(writer->export->selection, cpu))
            continue;
        Gv__Running *running =
            GV_MESSAGE_ADD(epoch, running, &gv__running__descriptor, &writer->scratch);
        running->cpu = cpu;
        running->tid = task->tid;
    }
    GV_EACH (open, &writer->open_gaps) {
        Gv__Gap *gap = GV_MESSAGE_ADD(epoch, open_gaps, &gv__gap__descriptor, &writer->scratch);
        *gap = message_of(writer, *open);
    }
}

/* A reader wants these only of the epoch that a capture begins with. */
static void add_open_spans(struct writer *writer, Gv__Epoch *epoch)
{
    struct gv_spans *spans = &writer->export->query.spans;
    gv_spans_pass_gaps(spans, epoch->time);
    GV_EACH_OPEN (const struct gv_open_span, open, &spans->open) {
        const struct gv_span *span = &open->span;
        struct gv_marker_record record;
        if (!span->of_markers || !span->task ||
            !gv_selection_has_task(writer->export->selection, span->task) ||
            gv_span_so_far(open, epoch->time).end == GV_SPAN_THREAD_DIED)
            continue;
        Gv__OpenSpan *message =
            GV_MESSAGE_ADD(epoch, open_spans, &gv__open_span__descriptor, &writer->scratch);
        message->time = span->from;
        message->pid = open->pid;
        message->tid = span->task->tid;
        message->thread = open->thread;
        message->shared = span->shared;
        message->name = gv_binary_of(span->name);
        memcpy(&record, span->begin.raw.data, sizeof(record));
        if (record.kind == GV_MARKER_ID_BEGIN) {
            message->identity_case = GV__OPEN_SPAN__IDENTITY_ID;
            message->id = record.id;
        }
    }
}

/* The query pairs markers only for a subscriber. */
static void take_span(void *context, const struct gv_span *span)
{
}

static int put_epoch(struct writer *writer, uint64_t time, struct gv_error *error)
{
    Gv__Epoch epoch = GV__EPOCH__INIT;
    gv_arena_reset(&writer->scratch);
    epoch.time = writer->epoch_time = time;
    epoch.ledger = gv_tally_ledger(&writer->tally, time, false);
    writer->epoch_offset = writer->body->size + writer->body->out.size;
    gv_encoder_reset(writer->encoder);
    gv_slicer_flush(&writer->export->query.states.slicer, time);
    add_standing(writer, &epoch);
    if (!writer->sequence)
        add_open_spans(writer, &epoch);
    return put(writer, GV_FRAME_EPOCH, &epoch.base, error);
}

/* The summary of a part has the CPUs as they were when it begins. */
static void move_start(struct writer *writer, Gv__Summary *summary, uint64_t time)
{
    const struct gv_model *model = writer->model;
    summary->start_time = time;
    summary->n_cpus = 0;
    summary->cpus = gv_arena_alloc(&writer->scratch, model->cpus.count * sizeof(Gv__Cpu *));
    for (size_t i = 0; i < model->cpus.count; i++) {
        const Gv__Cpu *cpu = NULL;
        GV_EACH (description, &model->cpus.items[i].descriptions)
            cpu = description->time <= time ? description->cpu : cpu;
        if (cpu)
            summary->cpus[summary->n_cpus++] = (Gv__Cpu *)cpu;
    }
}

static void keep(struct writer *writer, const struct gv_event *event)
{
    const struct gv_sample *sample = event->sample;
    size_t place = (uint32_t)(sample->cpu + 1);
    GV_EXTEND(&writer->lanes, place + 1);
    gv_tally_add(&writer->tally, sample);
    writer->weight += gv_sample_weight(sample);
    writer->export->events++;
    gv_recast_keep(&writer->recast, event, &writer->lanes.items[place]);
}

static void open_cpu(struct writer *writer, uint32_t cpu, uint64_t time)
{
    if (!gv_selection_has_cpu(writer->export->selection, cpu)) {
        GV_PUSH(&writer->own_gaps, (struct gv_gap){(int32_t)cpu, GV__GAP__REASON__EXCLUDED, time,
                                                   GV_STILL_OPEN, "not exported"});
        return;
    }
    struct gv_sample sample = {.time = time, .cpu = cpu};
    struct gv_sample_extra extra;
    if (gv_recast_first_reading(&writer->recast, &sample, &extra))
        keep(writer, &(struct gv_event){time, cpu, writer->recast.counters, &sample});
}

static int put_opening(struct writer *writer, struct gv_error *error)
{
    struct gv_export *export = writer->export;
    Gv__Summary summary = *writer->model->summary;
    /* Frames and ledgers are made anew, so only a snapshot's cause and date are left to tell. */
    Gv__Window window = GV__WINDOW__INIT;
    if (summary.window) {
        window.first_sequence = 1;
        window.recording_since = summary.window->recording_since;
        window.cause = summary.window->cause;
        window.cause_clocks = summary.window->cause_clocks;
        summary.window = &window;
    }
    uint64_t from = writer->round_time = writer->latest = gv_export_from(export);
    move_start(writer, &summary, from);
    gv_preamble_write(&export->out);
    if (gv_message_write(&export->out, GV_FRAME_SUMMARY, 0, &summary.base, error) < 0 ||
        gv_message_write(&export->out, GV_FRAME_ATTRS, 0, &writer->recast.attrs->base, error) < 0)
        return -1;
    gv_buffer_append(&export->out, writer->early.data, writer->early.size);
    gv_buffer_clear(&writer->early);
    if (put_epoch(writer, from, error) < 0)
        return -1;
    for (uint32_t cpu = 0; cpu < writer->model->cpus.count; cpu++)
        if (writer->model->cpus.items[cpu].exists)
            open_cpu(writer, cpu, from);
    return 0;
}

static int put_round(struct writer *writer, uint64_t time, struct gv_error *error)
{
    struct gv_buffer *out = &writer->body->out;
    if (put_gaps(writer, error) < 0)
        return -1;
    GV_EACH (lane, &writer->lanes) {
        GV_EACH (sample, &lane->samples)
            if (gv_encoder_add(writer->encoder, sample) &&
                gv_encoder_write(writer->encoder, 0, ++writer->sequence, out, error) < 0)
                return -1;
        gv_batch_reset(lane);
    }
    writer->weight = 0;
    writer->round_time = time;
    if (gv_encoder_write(writer->encoder, time, ++writer->sequence, out, error) < 0)
        return -1;
    return gv_export_flush(writer->body, 0, error);
}

/* Ends the round, and the epoch with it, if they are due before an event of this time. */
static int pass_time(struct writer *writer, uint64_t time, struct gv_error *error)
{
    /* Events of one time stay in one round, unless there is no end to them. */
    bool due = time > writer->latest
                   ? writer->weight >= ROUND_WEIGHT || time - writer->round_time >= ROUND_TIME
                   : writer->weight >= 2 * ROUND_WEIGHT;
    uint64_t end =
        GV_MIN(time > writer->latest ? time - 1 : writer->latest, gv_export_to(writer->export));
    writer->latest = GV_MAX(writer->latest, time);
    if (!due)
        return 0;
    if (put_round(writer, end, error) < 0)
        return -1;
    return writer->body->size - writer->epoch_offset >= EPOCH_SIZE ||
                   end - writer->epoch_time >= EPOCH_TIME
               ? put_epoch(writer, end, error)
               : 0;
}

static int put_end(struct writer *writer, struct gv_error *error)
{
    uint64_t time = gv_export_to(writer->export);
    if (put_round(writer, time, error) < 0)
        return -1;
    const Gv__Ledger *ledger = gv_tally_ledger(&writer->tally, time, true);
    if (put(writer, GV_FRAME_LEDGER, &ledger->base, error) < 0)
        return -1;
    /* What was cut short stays so, whichever part of it this is. */
    const struct gv_model *model = writer->model;
    if (!model->end)
        return 0;
    Gv__End end = GV__END__INIT;
    end.reason = GV__END__REASON__REQUESTED;
    if (time >= model->end_time || gv_cut_short(model))
        end = *model->end;
    end.time = time;
    end.cut_short = gv_cut_short(model) != NULL;
    return put(writer, GV_FRAME_END, &end.base, error);
}

/* A switch that the kernel skipped shows only from both sides, and a part may hold just one. */
static void take_slice(void *context, const struct gv_slice *slice)
{
    struct writer *writer = context;
    const struct gv_selection *selection = writer->export->selection;
    struct gv_gap gap = {(int32_t)slice->cpu, GV__GAP__REASON__OTHER, slice->from, slice->to,
                         "a switch is missing"};
    bool at_start = slice->from <= selection->from && selection->from < slice->to,
         at_end = slice->from < selection->to && selection->to <= slice->to;
    if (!slice->task && !slice->gap && !writer->export->query.done && (at_start || at_end) &&
        gv_model_has_switches(writer->model) && gv_selection_has_cpu(selection, slice->cpu))
        GV_PUSH(&writer->own_gaps, gap);
}

static int take_event(void *context, const struct gv_event *event, struct gv_error *error)
{
    struct writer *writer = context;
    const struct gv_selection *selection = writer->export->selection;
    bool before = event->time < selection->from, kept = gv_export_keeps(writer->export, event);
    writer->passed |= event->time >= selection->to;
    if ((!before && !writer->sequence && put_opening(writer, error) < 0) ||
        (kept && pass_time(writer, event->time, error) < 0))
        return -1;
    if (before)
        gv_recast_skip(&writer->recast, event);
    if (kept)
        keep(writer, event);
    return 0;
}

static int put_names(void *context, struct gv_bytes packed, struct gv_error *error)
{
    struct gv_export *export = context;
    if (gv_message_write_packed(&export->out, GV_FRAME_NAMES, 0, packed, error) < 0)
        return -1;
    return gv_export_flush(export, 0, error);
}

int gv_export_gav(struct gv_export *export, struct gv_error *error)
{
    struct gv_model *model = &export->source->model;
    GV_SCOPED(clear)
    struct writer writer = {export,   model,
                            {export}, {.fd = -1, .output = "a temporary file"},
                            export,   .tally = {export}};
    gv_recast_begin(&writer.recast);
    writer.encoder = gv_encoder_new(writer.recast.attrs, error);
    if (!writer.encoder ||
        (writer.recast.names && (writer.spool.fd = gv_file_temporary(error)) < 0))
        return -1;
    writer.body = writer.recast.names ? &writer.spool : export;
    static const struct gv_export_handlers handlers = {
        .others = {.slice = take_slice, .span = take_span, .message = take_message},
        .event = take_event,
        .events_first = true};
    if (gv_export_read(export, &handlers, &writer, error) < 0 ||
        (!writer.sequence && put_opening(&writer, error) < 0) || put_end(&writer, error) < 0 ||
        gv_export_flush(writer.body, 0, error) < 0)
        return -1;
    if (!writer.recast.names)
        return 0;
    if (gv_carried_names_write(export->naming, put_names, export, error) < 0)
        return -1;
    return gv_export_copy(export, writer.spool.fd, error);
}
