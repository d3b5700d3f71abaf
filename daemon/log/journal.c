#include "daemon/log/journal.h"

#include "daemon/triggers/judge.h"

int gv_journal_init(struct gv_journal *journal, const Gv__Summary *summary, const Gv__Attrs *attrs,
                    struct gv_error *error)
{
    struct gv_log *log = &journal->log;
    if (gv_log_init(log, error) < 0 ||
        gv_message_write(&log->opening, GV_FRAME_SUMMARY, 0, &summary->base, error) < 0 ||
        gv_message_write(&log->opening, GV_FRAME_ATTRS, 0, &attrs->base, error) < 0)
        return -1;
    log->start_time = journal->round_time = summary->start_time;
    journal->encoder = gv_encoder_new(attrs, error);
    return journal->encoder ? 0 : -1;
}

void gv_journal_clear(struct gv_journal *journal)
{
    gv_log_clear(&journal->log);
    gv_judge_free(GV_TAKE(journal->judge));
    gv_encoder_free(GV_TAKE(journal->encoder));
    gv_buffer_clear(&journal->side_band);
}

void gv_journal_fail(struct gv_journal *journal, const struct gv_error *error)
{
    if (!journal->failed)
        journal->error = *error;
    journal->failed = true;
}

/* Keeps a frame that was written whole, and takes back one that was not. */
static void commit(struct gv_journal *journal, size_t size_before, int result)
{
    struct gv_buffer *frames = &gv_log_newest(&journal->log)->frames;
    if (result == 0) {
        journal->log.sequence++;
        return;
    }
    journal->failed = true;
    frames->size = size_before;
    frames->failed = false;
}

void gv_journal_packed(struct gv_journal *journal, uint8_t type, struct gv_bytes packed)
{
    /* The end frame is tried in any case: it tells readers of the failure. */
    if ((journal->failed && type != GV_FRAME_END) || !journal->log.epochs.count)
        return;
    struct gv_buffer *frames = &gv_log_newest(&journal->log)->frames;
    size_t size = frames->size;
    commit(
        journal, size,
        gv_message_write_packed(frames, type, journal->log.sequence + 1, packed, &journal->error));
}

void gv_journal_buffer(struct gv_journal *journal, uint8_t type, struct gv_buffer *packed)
{
    if (packed->failed)
        journal->failed = gv_fail_memory(&journal->error);
    else
        gv_journal_packed(journal, type, gv_buffer_bytes(packed));
    packed->size = 0;
}

void gv_journal_message(struct gv_journal *journal, uint8_t type, const ProtobufCMessage *message)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer packed = {0};
    if (type == GV_FRAME_GAP && journal->judge)
        gv_judge_gap(journal->judge, (const Gv__Gap *)message);
    gv_message_append(&packed, message);
    gv_journal_buffer(journal, type, &packed);
}

void gv_journal_begin_epoch(struct gv_journal *journal, const Gv__Epoch *epoch)
{
    if (journal->failed)
        return;
    journal->failed = gv_log_begin_epoch(&journal->log, epoch->time, &journal->error) < 0;
    gv_encoder_reset(journal->encoder);
    gv_journal_message(journal, GV_FRAME_EPOCH, &epoch->base);
}

static void flush_side_band(struct gv_journal *journal, size_t from_size)
{
    if (journal->side_band.size >= from_size || journal->side_band.failed)
        gv_journal_buffer(journal, GV_FRAME_SIDE_BAND, &journal->side_band);
}

void gv_journal_task(struct gv_journal *journal, const Gv__TaskRecord *task)
{
    gv_side_band_add_task(&journal->side_band, task);
    flush_side_band(journal, GV_SIDE_BAND_FULL);
}

void gv_journal_mapping(struct gv_journal *journal, const Gv__Mapping *mapping)
{
    gv_side_band_add_mapping(&journal->side_band, mapping);
    flush_side_band(journal, GV_SIDE_BAND_FULL);
}

void gv_journal_flush_side_band(struct gv_journal *journal)
{
    flush_side_band(journal, 1);
}

void gv_journal_flush(struct gv_journal *journal, uint64_t round_time)
{
    gv_journal_flush_side_band(journal);
    if (journal->failed)
        return;
    struct gv_log_epoch *epoch = gv_log_newest(&journal->log);
    size_t size = epoch->frames.size;
    commit(journal, size,
           gv_encoder_write(journal->encoder, round_time, journal->log.sequence + 1, &epoch->frames,
                            &journal->error));
    if (round_time) {
        epoch->complete = journal->round_time;
        journal->round_time = round_time;
    }
}
