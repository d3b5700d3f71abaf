#include "tools/model/loader.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "protocol/message.h"
#include "protocol/window.h"
#include "tools/model/firings.h"
#include "tools/model/prev_state.h"

/* Samples wait for their round, and at the start for the board's reading of /proc and of the
 * kernel's symbols; but no more than this of them, and no longer than this. */
#define MAX_WAITING (256 * GV_MIB)
#define MAX_WAITING_BATCHES 4096
#define MAX_SCAN_WAIT (5 * GV_SECOND)

void gv_loader_clear(struct gv_loader *loader)
{
    gv_ahead_free(GV_TAKE(loader->ahead));
    gv_decoder_free(GV_TAKE(loader->decoder));
    gv_arena_clear(&loader->scratch);
}

void gv_loader_read_ahead(struct gv_loader *loader, int fd, uint64_t position,
                          const struct gv_reader *reader, uint64_t least_size)
{
    struct stat status;
    if (loader->ahead || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size < least_size)
        return;
    struct gv_ahead_start start = {fd, position - gv_reader_rest(reader).size, reader->offset,
                                   loader->sequence};
    loader->ahead = gv_ahead_new(start, loader->decoder);
}

static void release(struct gv_loader *loader)
{
    struct gv_merge *merge = loader->merge;
    if ((loader->scanned || loader->complete > loader->model->start_time + MAX_SCAN_WAIT) &&
        loader->complete >= loader->names_due)
        merge->released = loader->complete;
    if (merge->size > MAX_WAITING || merge->batches.count > MAX_WAITING_BATCHES)
        merge->released = UINT64_MAX;
}

static void pass_time(struct gv_loader *loader, uint64_t time)
{
    loader->model->end_time = GV_MAX(loader->model->end_time, time);
}

/* The frame that would close an open gap may be among those skipped. The next epoch reopens it. */
static void begin_skip(struct gv_loader *loader, uint64_t from)
{
    gv_model_close_gaps(loader->model, from);
    loader->skipping = true;
}

static int take_damage(struct gv_loader *loader, uint64_t offset, struct gv_error *error)
{
    struct gv_model *model = loader->model;
    gv_context(error, "at byte %" PRIu64, offset);
    if (!model->attrs) {
        gv_context(error, "its opening frames are damaged");
        return gv_cure(error, "nothing can be read without them; copy the capture again");
    }
    if (!*loader->first_damage.cause)
        loader->first_damage = *error;
    if (loader->damage)
        return 0;
    Gv__Gap gap = GV__GAP__INIT;
    gap.cpu = -1;
    gap.reason = GV__GAP__REASON__DAMAGED;
    gap.from = GV_MAX(loader->complete, model->start_time);
    begin_skip(loader, gap.from);
    if (gv_model_take_gap(model, &gap, error) < 0)
        return -1;
    loader->damage = GV_LAST(&model->gaps);
    return 0;
}

int gv_loader_damage(struct gv_loader *loader, uint64_t offset, struct gv_error *error)
{
    if (loader->model->end)
        return 0;
    gv_fail(error, "a frame fails its checksum");
    return take_damage(loader, offset, error);
}

static int take_opening(struct gv_loader *loader, const struct gv_frame *frame,
                        struct gv_error *error)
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

static int take_samples(struct gv_loader *loader, const struct gv_frame *frame, uint64_t offset,
                        struct gv_error *error)
{
    if (loader->skipping)
        return 0;
    struct gv_batch *batch = gv_merge_batch(loader->merge);
    if (!batch)
        return gv_fail_memory(error);
    if ((gv_ahead_take(loader->ahead, offset, batch, error)
             ?: gv_decoder_read(loader->decoder, frame, batch, error)) < 0 ||
        gv_model_count(loader->model, batch->samples.items, batch->samples.count, error) < 0)
        return -1;
    if (!gv_merge_add(loader->merge, batch))
        return gv_fail_memory(error);
    gv_prev_state_correct(loader->model, loader->merge);
    if (batch->round_time) {
        loader->complete = GV_MAX(loader->complete, loader->round_time);
        loader->round_time = batch->round_time;
        pass_time(loader, batch->round_time);
    }
    return 0;
}

static int take_epoch(struct gv_loader *loader, const Gv__Epoch *epoch, uint64_t offset,
                      struct gv_error *error)
{
    struct gv_model *model = loader->model;
    bool skipped = loader->skipping;
    if (skipped) {
        gv_model_close_gaps(model, epoch->time);
        loader->complete = loader->round_time = GV_MAX(loader->complete, epoch->time);
        pass_time(loader, epoch->time);
    }
    loader->skipping = loader->told_of_skip = false;
    loader->damage = NULL;
    int taken = gv_ahead_take(loader->ahead, offset, NULL, error);
    if (taken < 0)
        return -1;
    if (!taken)
        gv_decoder_reset(loader->decoder);
    gv_window_rebase(model->summary->window, epoch->ledger);
    if (epoch->ledger && gv_model_take_ledger(model, epoch->ledger, skipped, error) < 0)
        return -1;
    return gv_model_take_epoch(model, epoch, offset, error);
}

static int take_gap(struct gv_loader *loader, const struct gv_frame *frame, const Gv__Gap *gap,
                    struct gv_error *error)
{
    if (!frame->sequence &&
        (gap->reason == GV__GAP__REASON__DROPPED || gap->reason == GV__GAP__REASON__JOINED)) {
        begin_skip(loader, gap->from);
        loader->told_of_skip = true;
    }
    return gv_model_take_gap(loader->model, gap, error);
}

static int take_end(struct gv_loader *loader, const Gv__End *end, struct gv_error *error)
{
    struct gv_model *model = loader->model;
    model->end = gv_message_copy(&end->base, &model->arena);
    pass_time(loader, end->time);
    return model->end ? 0 : gv_fail_memory(error);
}

static int take_clocks(struct gv_model *model, const Gv__Clocks *message, struct gv_error *error)
{
    const Gv__Clocks *clocks = gv_message_copy(&message->base, &model->arena);
    return clocks && GV_PUSH(&model->clocks, *clocks) ? 0 : gv_fail_memory(error);
}

static int take_names(struct gv_loader *loader, const Gv__Names *names, struct gv_error *error)
{
    if (names->kernel_pending || names->kernel)
        loader->names_due = names->kernel ? 0 : loader->model->end_time + MAX_SCAN_WAIT;
    return gv_model_take_names(loader->model, names, error);
}

static int take_message(struct gv_loader *loader, const struct gv_frame *frame, uint64_t offset,
                        struct gv_error *error)
{
    const ProtobufCMessageDescriptor *descriptor = gv_frame_descriptor(frame->type);
    if (!descriptor)
        return 0;
    gv_arena_reset(&loader->scratch);
    void *message = gv_message_read(frame, descriptor, &loader->scratch, error);
    if (!message)
        return -1;
    struct gv_model *model = loader->model;
    const Gv__Hotplug *hotplug = message;
    switch (frame->type) {
    case GV_FRAME_EPOCH:
        return take_epoch(loader, message, offset, error);
    case GV_FRAME_SIDE_BAND:
        loader->scanned |= ((const Gv__SideBand *)message)->scan_time != 0;
        return gv_model_take_side_band(model, message, error);
    case GV_FRAME_GAP:
        return take_gap(loader, frame, message, error);
    case GV_FRAME_HOTPLUG:
        return hotplug->cpu ? gv_model_take_cpu(model, hotplug->cpu, hotplug->time, error) : 0;
    case GV_FRAME_LEDGER:
        gv_window_rebase(model->summary->window, message);
        return gv_model_take_ledger(model, message, loader->skipping, error);
    case GV_FRAME_CLOCKS:
        return take_clocks(model, message, error);
    case GV_FRAME_NAMES:
        return take_names(loader, message, error);
    case GV_FRAME_FIRING:
        return gv_model_take_firing(model, message, error);
    case GV_FRAME_END:
        return take_end(loader, message, error);
    default:
        return 0;
    }
}

/* A capture that is cut short may be followed by the whole of itself, which is no other. */
static bool begins_another_capture(struct gv_loader *loader, const struct gv_frame *frame)
{
    if (loader->model->end || frame->type != GV_FRAME_SUMMARY)
        return loader->model->end;
    gv_arena_reset(&loader->scratch);
    const Gv__Summary *other =
        gv_message_read(frame, &gv__summary__descriptor, &loader->scratch, &(struct gv_error){0});
    return other && (other->start_time != loader->summary->start_time ||
                     other->capture_id != loader->summary->capture_id);
}

int gv_loader_frame(struct gv_loader *loader, const struct gv_frame *frame, uint64_t offset,
                    struct gv_error *error)
{
    struct gv_model *model = loader->model;
    if (model->attrs && !model->next_capture && begins_another_capture(loader, frame))
        model->next_capture = GV_MAX(offset - GV_PREAMBLE_SIZE, model->size);
    if (model->next_capture)
        return 0;
    model->size = offset + frame->whole.size;
    if (!model->attrs)
        return take_opening(loader, frame, error);
    if (frame->sequence && frame->sequence != loader->sequence + 1 && !loader->told_of_skip) {
        gv_fail(error, "frame %" PRIu64 " follows frame %" PRIu64, frame->sequence,
                loader->sequence);
        if (take_damage(loader, offset, error) < 0)
            return -1;
    }
    /* A stretch that stands twice must not be counted twice. */
    if (frame->sequence && frame->sequence <= loader->sequence)
        return 0;
    loader->sequence = frame->sequence ?: loader->sequence;
    int result = frame->type == GV_FRAME_SAMPLES ? take_samples(loader, frame, offset, error)
                                                 : take_message(loader, frame, offset, error);
    if (result < 0 && (error->code == ENOMEM || take_damage(loader, offset, error) < 0))
        return -1;
    if (result >= 0 && loader->tap && frame->type != GV_FRAME_SAMPLES &&
        loader->tap(loader->tap_context, frame, error) < 0)
        return -1;
    release(loader);
    return 0;
}

void gv_loader_finish(struct gv_loader *loader)
{
    gv_model_close_gaps(loader->model, loader->model->end_time);
    loader->merge->released = UINT64_MAX;
    loader->model->finished = true;
}
