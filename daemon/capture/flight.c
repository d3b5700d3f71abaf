#include "daemon/capture/flight.h"

#include "common/clock.h"
#include "daemon/capture/private.h"
#include "daemon/log/window.h"

bool gv_consumer_takes_window(const struct gv_consumer *consumer)
{
    return consumer->owner && !consumer->fired && consumer->capture->options.flight;
}

static void end_after(struct gv_capture *capture, const Gv__Firing *firing)
{
    if (capture->cause)
        return;
    gv_firing_hold(&capture->held_cause, firing);
    capture->cause = gv_held_firing(&capture->held_cause);
    uint64_t now = gv_now(), due = GV_MAX(firing->to + capture->options.after, now);
    struct timeval delay = gv_timeval(due - now);
    event_base_update_cache_time(capture->setup.base);
    if (capture->phase == GV_PHASE_RUNNING)
        event_add(capture->after_timer, &delay);
}

static void tell(void *context, const Gv__Firing *firing)
{
    struct gv_capture *capture = context;
    struct gv_consumer *consumer;
    LIST_FOREACH (consumer, &capture->consumers, link) {
        if (gv_consumer_takes_window(consumer))
            end_after(capture, firing);
        else if (consumer->fired)
            consumer->fired(consumer, firing);
    }
}

static void record(void *context, const Gv__Firing *firing)
{
    struct gv_capture *capture = context;
    gv_journal_message(&capture->journal, GV_FRAME_FIRING, &firing->base);
}

void gv_capture_judge(struct gv_capture *capture, uint64_t time)
{
    if (capture->journal.judge)
        gv_judge_round(capture->journal.judge, time,
                       (struct gv_firing_sink){.record = record, .tell = tell, .context = capture});
}

void gv_capture_fire(struct gv_capture *capture, Gv__Firing__Kind kind, Gv__Firing *firing)
{
    gv__firing__init(firing);
    firing->kind = kind;
    firing->time = firing->from = firing->to = gv_now();
    record(capture, firing);
    /* Whoever made a request takes the snapshot. */
    if (kind != GV__FIRING__KIND__REQUEST)
        tell(capture, firing);
}

/* The place in the log of the last epoch that begins `before` ahead of `time`, or of the oldest. */
static size_t reach_back(const struct gv_log *log, uint64_t time, uint64_t before)
{
    size_t index = 0;
    while (before && index + 1 < log->epochs.count &&
           log->epochs.items[index + 1].time + before <= time)
        index++;
    return index;
}

void gv_capture_catch_up(struct gv_capture *capture)
{
    if (capture->phase == GV_PHASE_RUNNING)
        gv_capture_gather(capture, false);
}

bool gv_capture_holds(const struct gv_capture *capture, uint64_t time)
{
    return capture->journal.log.epochs.items[0].time <= time;
}

uint64_t gv_capture_size_since(const struct gv_capture *capture, uint64_t time)
{
    const struct gv_log *log = &capture->journal.log;
    uint64_t size = 0;
    for (size_t index = log->epochs.count; index--;) {
        size += log->epochs.items[index].frames.size;
        if (log->epochs.items[index].time <= time)
            break;
    }
    return size;
}

bool gv_capture_cut(struct gv_capture *capture, const Gv__Firing *cause, uint64_t before,
                    bool insist, struct gv_cut *cut)
{
    const struct gv_log *log = &capture->journal.log;
    cut->end_time = capture->end.time;
    cut->ledger.size = 0;
    if (capture->phase == GV_PHASE_RUNNING) {
        bool settled = gv_capture_gather(capture, true);
        if (!insist && (gv_survey_busy(&capture->survey) || gv_names_busy(&capture->names)))
            return false;
        gv_ledger_write_apart(&capture->ledger, settled, &cut->ledger);
        cut->end_time = capture->journal.round_time;
    }
    size_t index = reach_back(log, cause->from, before);
    cut->first = log->epochs.items[index].after + 1;
    cut->last = log->sequence;
    cut->cause_first = log->epochs.items[reach_back(log, cause->to, 1)].after + 1;
    for (cut->size = 0; index < log->epochs.count; index++)
        cut->size += log->epochs.items[index].frames.size;
    return true;
}

void gv_capture_keep_window(struct gv_capture *capture)
{
    const struct gv_log *log = &capture->journal.log;
    uint64_t time = capture->cause ? capture->cause->from : capture->end.time;
    uint64_t wanted = log->first_epoch + reach_back(log, time, capture->options.before);
    const struct gv_consumer *consumer;
    LIST_FOREACH (consumer, &capture->consumers, link)
        if (!gv_consumer_takes_window(consumer))
            wanted = GV_MIN(wanted, consumer->cursor.epoch);
    struct gv_error error;
    if (gv_log_trim(&capture->journal.log, wanted, SIZE_MAX, &error) < 0)
        gv_journal_fail(&capture->journal, &error);
}

int gv_consumer_open_window(struct gv_consumer *consumer, struct gv_buffer *out,
                            struct gv_error *error)
{
    const struct gv_capture *capture = consumer->capture;
    const struct gv_log *log = &capture->journal.log;
    struct gv_bytes frames = gv_buffer_bytes(&log->epochs.items[0].frames);
    struct gv_frame first;
    if (!gv_frame_take(&frames, &first))
        return gv_fail(error, "the log has no epoch");
    consumer->cursor = (struct gv_log_cursor){.opened = true, .epoch = log->first_epoch};
    return gv_window_write_opening(gv_buffer_bytes(&log->opening), log->state, &first,
                                   (struct gv_window_label){.cause = capture->cause}, out, error);
}
