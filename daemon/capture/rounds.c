/* A capture's rounds, and the epochs that they fall into. */
#include "common/clock.h"
#include "daemon/capture/private.h"

#define EPOCH_TIME (5 * GV_SECOND)
/* A snapshot begins with an epoch. This gives one to each round of a quiet board. */
#define FLIGHT_EPOCH_TIME (GV_SECOND * 3 / 4)
#define EPOCH_SIZE (256 * GV_KIB)
#define EPOCHS_IN_BUFFER 8
/* How long readers are kept waiting for a mapping whose file is slow to read. */
#define LONGEST_HOLD (3 * GV_SECOND)
#define LEDGER_TIME GV_SECOND
/* What a one-shot capture keeps free for its closing frames. */
#define CLOSING_ROOM (4 * GV_KIB)

static void keep_books(struct gv_capture *capture)
{
    const struct gv_log_epoch *epoch = gv_log_newest(&capture->journal.log);
    size_t most = GV_MIN(capture->options.buffer / EPOCHS_IN_BUFFER, EPOCH_SIZE);
    uint64_t now = gv_now();
    capture->ledger.rounds++;
    if (epoch->frames.size >= most ||
        now - epoch->time >= (capture->options.flight ? FLIGHT_EPOCH_TIME : EPOCH_TIME))
        gv_ledger_begin_epoch(&capture->ledger, now);
    else if (now - capture->ledger.written_at >= LEDGER_TIME)
        gv_ledger_write(&capture->ledger, false);
}

void gv_capture_arm_round(struct gv_capture *capture)
{
    struct timeval delay = gv_timeval(capture->options.live_rate);
    if (capture->options.live_rate)
        event_add(capture->round_timer, &delay);
}

/*
 * A round's time lets readers release the samples up to the round before. So it is held back while
 * a worker has mappings that those samples need.
 */
void gv_capture_end_round(struct gv_capture *capture, uint64_t time, bool insist)
{
    struct gv_journal *journal = &capture->journal;
    bool late = gv_names_oldest_pending(&capture->names) <= journal->round_time;
    insist |= late && time - journal->round_time >= LONGEST_HOLD;
    if (insist)
        gv_names_release(&capture->names);
    gv_journal_flush(journal, late && !insist ? 0 : time);
}

bool gv_capture_gather(struct gv_capture *capture, bool count)
{
    gv_survey_clocks(&capture->survey);
    uint64_t time = gv_now();
    gv_cpus_drain(capture->cpus, capture->reading_due || count);
    bool settled = count && gv_cpus_count(capture->cpus);
    capture->reading_due = false;
    gv_signals_drain(capture->signals);
    gv_names_flush(&capture->names, false);
    gv_capture_judge(capture, time);
    gv_capture_end_round(capture, time, count);
    return settled;
}

/* A frame costs as much as a thousand events, so it waits for --live-rate or a full encoder. */
bool gv_capture_relieve(struct gv_capture *capture)
{
    struct gv_journal *journal = &capture->journal;
    if (capture->phase != GV_PHASE_RUNNING || !capture->options.live_rate || journal->judge ||
        capture->options.one_shot || capture->options.buffer < EPOCHS_IN_BUFFER * EPOCH_SIZE)
        return false;
    uint64_t sequence = journal->log.sequence;
    gv_cpus_drain(capture->cpus, false);
    return journal->log.sequence == sequence && !journal->failed &&
           !gv_encoder_nearly_full(journal->encoder);
}

void gv_capture_drain(struct gv_capture *capture)
{
    const struct gv_log *log = &capture->journal.log;
    size_t size_before = gv_log_size(log);
    gv_capture_gather(capture, false);
    keep_books(capture);
    capture->largest_round = GV_MAX(capture->largest_round, gv_log_size(log) - size_before);
    gv_capture_arm_round(capture);
    gv_capture_notify(capture);
    if (!capture->options.one_shot)
        gv_capture_trim(capture);
    else if (gv_log_size(log) + 2 * capture->largest_round + CLOSING_ROOM > capture->options.buffer)
        gv_capture_stop(capture, GV__END__REASON__BUFFER_FULL);
}
