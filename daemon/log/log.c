#include "daemon/log/log.h"

#include "protocol/message.h"

int gv_log_init(struct gv_log *log, struct gv_error *error)
{
    *log = (struct gv_log){.state = gv_state_new()};
    return log->state ? 0 : gv_fail_memory(error);
}

void gv_log_clear(struct gv_log *log)
{
    GV_EACH (epoch, &log->epochs)
        gv_buffer_clear(&epoch->frames);
    GV_RELEASE(&log->epochs);
    gv_buffer_clear(&log->opening);
    gv_state_free(GV_TAKE(log->state));
}

struct gv_log_epoch *gv_log_newest(struct gv_log *log)
{
    return &GV_LAST(&log->epochs);
}

size_t gv_log_size(const struct gv_log *log)
{
    return log->closed_size + (log->epochs.count ? GV_LAST(&log->epochs).frames.size : 0);
}

int gv_log_begin_epoch(struct gv_log *log, uint64_t time, struct gv_error *error)
{
    struct gv_log_epoch epoch = {.time = time, .complete = time, .after = log->sequence};
    size_t size = gv_log_size(log);
    if (log->epochs.count) {
        epoch.complete = gv_log_newest(log)->complete;
        gv_buffer_shrink(&gv_log_newest(log)->frames);
    }
    if (!GV_PUSH(&log->epochs, epoch))
        return gv_fail_memory(error);
    log->closed_size = size;
    return 0;
}

int gv_log_trim(struct gv_log *log, uint64_t unwanted, size_t limit, struct gv_error *error)
{
    while (log->epochs.count > 1 && (log->first_epoch < unwanted || gv_log_size(log) > limit)) {
        struct gv_log_epoch *oldest = log->epochs.items;
        if (gv_state_fold(log->state, gv_buffer_bytes(&oldest->frames), error) < 0)
            return -1;
        log->closed_size -= oldest->frames.size;
        gv_buffer_clear(&oldest->frames);
        memmove(oldest, oldest + 1, --log->epochs.count * sizeof(*oldest));
        log->first_epoch++;
    }
    return 0;
}

void gv_log_seek(const struct gv_log *log, struct gv_log_cursor *cursor, uint64_t sequence)
{
    if (!sequence)
        return;
    cursor->opened = true;
    cursor->joined = false;
    cursor->sequence = sequence;
    size_t index = log->epochs.count;
    while (index && log->epochs.items[index - 1].after > sequence)
        index--;
    if (!index)
        return;
    const struct gv_log_epoch *epoch = &log->epochs.items[index - 1];
    struct gv_bytes rest = gv_buffer_bytes(&epoch->frames);
    for (struct gv_frame frame; gv_frame_parse(rest, GV_MAX_PAYLOAD, &frame) == GV_FRAME_GOOD &&
                                frame.sequence <= sequence;)
        rest = (struct gv_bytes){rest.data + frame.whole.size, rest.size - frame.whole.size};
    cursor->epoch = log->first_epoch + index - 1;
    cursor->offset = epoch->frames.size - rest.size;
}

bool gv_log_has_more(const struct gv_log *log, const struct gv_log_cursor *cursor)
{
    return log->epochs.count && (cursor->epoch < log->first_epoch + log->epochs.count - 1 ||
                                 cursor->offset < GV_LAST(&log->epochs).frames.size);
}

static int catch_up(const struct gv_log *log, struct gv_log_cursor *cursor, struct gv_buffer *out,
                    struct gv_error *error)
{
    Gv__Gap gap = GV__GAP__INIT;
    gap.cpu = -1;
    gap.reason = cursor->joined ? GV__GAP__REASON__JOINED : GV__GAP__REASON__DROPPED;
    gap.from = GV_MAX(cursor->complete, log->start_time);
    gap.to = log->epochs.items[0].time;
    cursor->epoch = log->first_epoch;
    cursor->offset = 0;
    if (gv_message_write(out, GV_FRAME_GAP, 0, &gap.base, error) < 0)
        return -1;
    return gv_state_write(log->state, out, error);
}

int gv_log_read(const struct gv_log *log, struct gv_log_cursor *cursor, struct gv_buffer *out,
                struct gv_error *error)
{
    if (!cursor->opened)
        gv_buffer_append(out, log->opening.data, log->opening.size);
    if (cursor->epoch < log->first_epoch && catch_up(log, cursor, out, error) < 0)
        return -1;
    size_t index = (size_t)(cursor->epoch - log->first_epoch);
    const struct gv_log_epoch *epoch = &log->epochs.items[index];
    gv_buffer_append(out, epoch->frames.data + cursor->offset, epoch->frames.size - cursor->offset);
    bool closed = index + 1 < log->epochs.count;
    *cursor = (struct gv_log_cursor){
        .opened = true,
        .epoch = cursor->epoch + closed,
        .offset = closed ? 0 : epoch->frames.size,
        .complete = epoch->complete,
        .sequence = closed ? epoch[1].after : log->sequence,
    };
    return out->failed ? gv_fail_memory(error) : 0;
}
