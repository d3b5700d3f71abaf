#include "tools/import/loader.h"

#include <inttypes.h>
#include <xxhash.h>

#include "common/clock.h"
#include "common/memory.h"
#include "protocol/message.h"
#include "protocol/window.h"
#include "tools/import/epoch_reader.h"

/* A stream's first samples wait for the board to read /proc and the kernel's symbols, for this
 * long. */
#define MAX_SCAN_WAIT (5 * GV_SECOND)
/* How long a pipe that stays open after a capture's end is watched for another capture. */
#define NEXT_CAPTURE_MS 1000
#define SKIM_SIZE (4 * GV_KIB)

struct loader {
    struct gv_import *import;
    struct gv_model *model;
    const Gv__Summary *summary;
    struct gv_decoder *decoder;
    struct gv_arena scratch;
    uint64_t sequence; /* of the last frame that had one */
    struct gv_rounds rounds;
    uint64_t names_due; /* samples wait for the kernel's symbols until then */
    bool has_epoch;
    bool has_tasks;    /* the tasks from before the capture are known */
    bool told_of_skip; /* a gap explains why the next epoch is not the next in number */
    bool skipping;     /* samples are of no use until the next epoch */
    bool damaged;      /* a gap is open because of that */
};

static void loader_free(void *state)
{
    struct loader *loader = state;
    gv_decoder_free(loader->decoder);
    gv_arena_clear(&loader->scratch);
    free(loader);
}

static void release(struct loader *loader)
{
    struct gv_import *import = loader->import;
    uint64_t complete = import->complete = loader->rounds.complete;
    if ((loader->has_tasks || complete > loader->model->start_time + MAX_SCAN_WAIT) &&
        complete >= loader->names_due)
        import->merge.released = gv_rounds_release(&loader->rounds);
    if (gv_merge_is_full(&import->merge))
        import->merge.released = UINT64_MAX;
}

static void pass_time(struct loader *loader, uint64_t time)
{
    loader->model->end_time = GV_MAX(loader->model->end_time, time);
}

/* Returns how many rounds the epochs from `first` on have. */
static size_t read_rounds(struct loader *loader, size_t first)
{
    const struct gv_import *import = loader->import;
    struct gv_epoch_reader_setup setup = {
        .model = loader->model, .fd = import->file->fd, .base = import->base, .first = first};
    GV_AUTO(gv_epoch_reader_free) struct gv_epoch_reader *reader = gv_epoch_reader_new(&setup);
    GV_SCOPED(gv_merge_clear) struct gv_merge merge = {0};
    loader->rounds =
        (struct gv_rounds){.last = first ? loader->model->epochs.items[first].time : 0};
    size_t count = 0;
    for (;;) {
        struct gv_epoch_piece piece = gv_epoch_reader_next(reader, &merge, &(struct gv_error){0});
        const struct gv_epoch *epoch = &loader->model->epochs.items[piece.epoch];
        if (piece.kind == GV_PIECE_NONE || piece.kind == GV_PIECE_ERROR)
            return count;
        if (piece.kind == GV_PIECE_EPOCH && epoch->after_skip)
            gv_rounds_resume(&loader->rounds, epoch->time);
        if (piece.kind != GV_PIECE_BLOCK)
            continue;
        count += piece.block->batch.round_time != 0;
        gv_rounds_add(&loader->rounds, piece.block->batch.round_time);
        pass_time(loader, piece.block->batch.round_time);
        gv_block_free(piece.block);
    }
}

/* A scan decodes no samples, which hold the rounds' times. So it looks back where it needs the last
 * two. */
static void recall_rounds(struct loader *loader)
{
    size_t count = loader->model->epochs.count;
    if (loader->import->scanning && count && read_rounds(loader, count - 1) < 2 && count > 1)
        read_rounds(loader, count - 2);
}

/* The frame that would close an open gap may be among those skipped. The next epoch reopens it. */
static void begin_skip(struct loader *loader, uint64_t from)
{
    gv_model_close_gaps(loader->model, from);
    loader->skipping = loader->model->skipped = true;
}

/* `error` says what is wrong. Fails only if the capture cannot be read on. */
static int take_damage(struct loader *loader, uint64_t offset, struct gv_error *error)
{
    struct gv_model *model = loader->model;
    gv_import_note_damage(model, offset, error);
    if (!model->attrs) {
        gv_context(error, "its opening frames are damaged");
        return gv_cure(error, "nothing can be read without them; copy the capture again");
    }
    if (loader->damaged)
        return 0;
    recall_rounds(loader);
    begin_skip(loader, GV_MAX(loader->rounds.complete, model->start_time));
    gv_import_damage_gap(model, loader->rounds.complete, 0);
    loader->damaged = true;
    return 0;
}

static int take_opening(struct loader *loader, const struct gv_frame *frame, struct gv_error *error)
{
    struct gv_arena *arena = &loader->model->arena;
    if (frame->type == GV_FRAME_SUMMARY) {
        loader->summary = gv_message_read(frame, &gv__summary__descriptor, arena, error);
        if (loader->summary && loader->summary->window)
            loader->sequence = GV_MAX(loader->summary->window->first_sequence, 1) - 1;
        return loader->summary ? 0 : -1;
    }
    if (frame->type > GV_FRAME_END)
        return 0;
    if (frame->type != GV_FRAME_ATTRS || !loader->summary)
        return gv_fail(error, "it does not open with a summary and attrs");
    const Gv__Attrs *attrs = gv_message_read(frame, &gv__attrs__descriptor, arena, error);
    loader->decoder = attrs ? gv_decoder_new(attrs, error) : NULL;
    return loader->decoder ? gv_model_open(loader->model, loader->summary, attrs, error) : -1;
}

static int take_samples(struct loader *loader, const struct gv_frame *frame, struct gv_error *error)
{
    struct gv_model *model = loader->model;
    if (loader->skipping)
        return 0;
    if (!loader->has_epoch)
        return gv_fail(error, "samples come before any epoch");
    if (loader->import->scanning) {
        GV_LAST(&model->epochs).end = model->size;
        return 0;
    }
    struct gv_block *block = gv_merge_block(&loader->import->merge);
    if (gv_decoder_read(loader->decoder, frame, &block->batch, error) < 0 ||
        gv_block_check(block, model, error) < 0) {
        gv_block_free(block);
        return -1;
    }
    gv_rounds_add(&loader->rounds, block->batch.round_time);
    pass_time(loader, block->batch.round_time);
    gv_merge_add(&loader->import->merge, block);
    return 0;
}

static int take_epoch(struct loader *loader, const struct gv_import_message *message,
                      uint64_t offset, struct gv_error *error)
{
    struct gv_model *model = loader->model;
    const Gv__Epoch *epoch = (const Gv__Epoch *)message->message;
    bool after_skip = loader->skipping;
    if (after_skip) {
        gv_model_close_gaps(model, epoch->time);
        gv_rounds_resume(&loader->rounds, epoch->time);
        pass_time(loader, epoch->time);
    }
    loader->skipping = loader->told_of_skip = loader->damaged = false;
    gv_decoder_reset(loader->decoder);
    gv_window_rebase(model->summary->window, epoch->ledger);
    if (gv_import_take(loader->import, message, error) < 0)
        return -1;
    struct gv_epoch *taken = &GV_LAST(&model->epochs);
    taken->offset = taken->end = offset;
    taken->after_skip = after_skip;
    loader->has_epoch = true;
    return 0;
}

static void take_gap(struct loader *loader, const struct gv_frame *frame, const Gv__Gap *gap)
{
    if (frame->sequence ||
        (gap->reason != GV__GAP__REASON__DROPPED && gap->reason != GV__GAP__REASON__JOINED))
        return;
    begin_skip(loader, gap->from);
    loader->told_of_skip = true;
}

static int take_message(struct loader *loader, const struct gv_frame *frame, uint64_t offset,
                        struct gv_error *error)
{
    const ProtobufCMessageDescriptor *descriptor = gv_frame_descriptor(frame->type);
    gv_arena_reset(&loader->scratch);
    void *read = descriptor ? gv_message_read(frame, descriptor, &loader->scratch, error) : NULL;
    if (descriptor && !read)
        return -1;
    struct gv_import_message message = {.type = frame->type, .message = read, .frame = frame};
    const Gv__Names *names = read;
    if (!read)
        return gv_import_take(loader->import, &message, error);
    if (frame->type == GV_FRAME_EPOCH)
        return take_epoch(loader, &message, offset, error);
    if (frame->type == GV_FRAME_SIDE_BAND)
        loader->has_tasks |= ((const Gv__SideBand *)read)->scan_time != 0;
    else if (frame->type == GV_FRAME_GAP)
        take_gap(loader, frame, read);
    else if (frame->type == GV_FRAME_LEDGER)
        gv_window_rebase(loader->model->summary->window, read);
    else if (frame->type == GV_FRAME_NAMES && (names->kernel_pending || names->kernel))
        loader->names_due = names->kernel ? 0 : loader->model->end_time + MAX_SCAN_WAIT;
    return gv_import_take(loader->import, &message, error);
}

/* A capture that is cut short may be followed by the whole of itself, which is no other. */
static bool begins_another_capture(struct loader *loader, const struct gv_frame *frame)
{
    if (loader->model->end || frame->type != GV_FRAME_SUMMARY)
        return loader->model->end;
    gv_arena_reset(&loader->scratch);
    const Gv__Summary *other =
        gv_message_read(frame, &gv__summary__descriptor, &loader->scratch, &(struct gv_error){0});
    return other && (other->start_time != loader->summary->start_time ||
                     other->capture_id != loader->summary->capture_id);
}

static int take_frame(struct loader *loader, const struct gv_frame *frame, uint64_t offset,
                      struct gv_error *error)
{
    struct gv_model *model = loader->model;
    struct gv_import *import = loader->import;
    /* A header holds the checksum of its payload. */
    import->fingerprint =
        XXH3_64bits_withSeed(frame->whole.data, GV_FRAME_HEADER_SIZE, import->fingerprint + offset);
    if (model->attrs && begins_another_capture(loader, frame)) {
        model->next_capture = GV_MAX(offset - GV_PREAMBLE_SIZE, model->size);
        return 0;
    }
    model->size = offset + frame->whole.size;
    if (!model->attrs)
        return take_opening(loader, frame, error);
    if (frame->sequence && frame->sequence != loader->sequence + 1 && !loader->told_of_skip) {
        gv_fail(error, "frame %" PRIu64 " follows frame %" PRIu64, frame->sequence,
                loader->sequence);
        take_damage(loader, offset, error);
    }
    /* A stretch that stands twice must not be counted twice. */
    if (frame->sequence && frame->sequence <= loader->sequence)
        return 0;
    loader->sequence = frame->sequence ?: loader->sequence;
    if ((frame->type == GV_FRAME_SAMPLES ? take_samples(loader, frame, error)
                                         : take_message(loader, frame, offset, error)) < 0)
        take_damage(loader, offset, error);
    if (!import->scanning) {
        gv_model_count_drops(model, SIZE_MAX);
        release(loader);
    }
    return 0;
}

/* Does as gv_input_next, but reads only the header of a frame of samples. */
static enum gv_input_result skim(struct gv_import *import, struct gv_frame *frame,
                                 struct gv_error *error)
{
    struct gv_reader *reader = &import->file->reader;
    for (;;) {
        struct gv_bytes rest = gv_reader_rest(reader);
        bool has_header = !reader->searching && gv_frame_peek(rest, frame);
        if (has_header && frame->type == GV_FRAME_SAMPLES &&
            reader->offset + frame->whole.size <= import->undamaged) {
            gv_reader_skip(reader, frame->whole.size);
            return GV_INPUT_FRAME;
        }
        size_t size = SKIM_SIZE + (has_header ? frame->whole.size : 0);
        enum gv_read_result result = gv_reader_next(reader, frame, error);
        if (result != GV_READ_MORE)
            return result == GV_READ_FRAME ? GV_INPUT_FRAME : GV_INPUT_DAMAGE;
        off_t position = (off_t)(import->base + reader->offset + gv_reader_rest(reader).size);
        ssize_t got = pread(import->file->fd, gv_reader_room(reader, size), size, position);
        if (got <= 0)
            return got ? gv_fail_errno(error, errno, "cannot read it") : GV_INPUT_END;
        gv_reader_filled(reader, (size_t)got);
    }
}

static int loader_read(void *state, int timeout_ms, struct gv_error *error)
{
    struct loader *loader = state;
    struct gv_import *import = loader->import;
    const struct gv_model *model = loader->model;
    const struct gv_reader *reader =
        import->link ? &import->link->input.reader : &import->file->reader;
    bool ended = model->end;
    struct gv_frame frame;
    enum gv_input_result result =
        import->undamaged ? skim(import, &frame, error)
        : import->link
            ? gv_link_next(import->link, &frame, timeout_ms, error)
            : gv_input_next(import->file, &frame, ended ? NEXT_CAPTURE_MS : timeout_ms, error);
    if (result == GV_INPUT_DAMAGE && !ended) {
        gv_fail(error, "a frame fails its checksum");
        return take_damage(loader, reader->offset, error) < 0 ? -1 : 1;
    }
    if (result == GV_INPUT_ERROR ||
        (result == GV_INPUT_FRAME &&
         take_frame(loader, &frame, reader->offset - frame.whole.size, error) < 0))
        return -1;
    import->starved = result == GV_INPUT_END && import->growing;
    if (result == GV_INPUT_END && !import->growing && !ended)
        recall_rounds(loader);
    bool drained = (result == GV_INPUT_END && !import->growing) || model->next_capture ||
                   (import->link ? model->end != NULL : ended && result == GV_INPUT_TIMEOUT);
    return !drained;
}

static void *loader_open(struct gv_import *import, struct gv_error *error)
{
    struct loader *loader = GV_NEW(struct loader);
    *loader = (struct loader){.import = import, .model = import->model};
    int result = 1;
    while (!import->model->attrs && result > 0)
        result = loader_read(loader, -1, error);
    if (import->model->attrs)
        return loader;
    if (result == 0) {
        gv_fail(error, "it is cut short within its opening frames, and holds no event");
        gv_cure(error, "record it again");
    }
    loader_free(loader);
    return NULL;
}

const struct gv_importer gv_capture_importer = {
    .recognises = gv_preamble_may_start,
    .open = loader_open,
    .read = loader_read,
    .free = loader_free,
    .can_scan = true,
    .how_to_record_switches = "record without --no-sched",
};
