/* The readers of a capture's log. */
#include "daemon/capture/private.h"

void gv_capture_notify(struct gv_capture *capture)
{
    for (struct gv_consumer *next, *consumer = LIST_FIRST(&capture->consumers); consumer;
         consumer = next) {
        next = LIST_NEXT(consumer, link);
        consumer->notify(consumer);
    }
}

void gv_capture_trim(struct gv_capture *capture)
{
    uint64_t wanted = UINT64_MAX;
    const struct gv_consumer *consumer;
    LIST_FOREACH (consumer, &capture->consumers, link)
        wanted = GV_MIN(wanted, (consumer->fallback ?: &consumer->cursor)->epoch);
    struct gv_error error;
    if (gv_log_trim(&capture->journal.log, wanted, capture->options.buffer, &error) < 0)
        gv_journal_fail(&capture->journal, &error);
}

void gv_consumer_attach(struct gv_consumer *consumer, struct gv_capture *capture, bool owner)
{
    consumer->capture = capture;
    consumer->owner = owner;
    consumer->cursor = (struct gv_log_cursor){.joined = !owner};
    consumer->fallback = NULL;
    LIST_INSERT_HEAD(&capture->consumers, consumer, link);
}

void gv_consumer_detach(struct gv_consumer *consumer)
{
    struct gv_capture *capture = GV_TAKE(consumer->capture);
    if (!capture)
        return;
    LIST_REMOVE(consumer, link);
    if (consumer->owner)
        gv_capture_stop(capture, GV__END__REASON__OWNER_LEFT);
    gv_capture_reap(capture);
}

int gv_consumer_read(struct gv_consumer *consumer, struct gv_buffer *out, struct gv_error *error)
{
    const struct gv_capture *capture = consumer->capture;
    if (gv_capture_withholds(capture) || capture->phase == GV_PHASE_STARTING ||
        capture->phase == GV_PHASE_FAILED ||
        !gv_log_has_more(&capture->journal.log, &consumer->cursor))
        return 0;
    bool window = gv_consumer_takes_window(consumer);
    if (window && capture->phase != GV_PHASE_ENDED)
        return 0;
    if (window && !consumer->cursor.opened && gv_consumer_open_window(consumer, out, error) < 0)
        return -1;
    return gv_log_read(&capture->journal.log, &consumer->cursor, out, error) < 0 ? -1 : 1;
}

void gv_consumer_rewind(struct gv_consumer *consumer, uint64_t sequence)
{
    consumer->cursor = *consumer->fallback;
    gv_log_seek(&consumer->capture->journal.log, &consumer->cursor, sequence);
}

int gv_consumer_part(struct gv_consumer *consumer, struct gv_buffer *out, struct gv_error *error)
{
    const struct gv_journal *journal = &consumer->capture->journal;
    while (gv_log_has_more(&journal->log, &consumer->cursor))
        if (gv_log_read(&journal->log, &consumer->cursor, out, error) < 0)
            return -1;
    Gv__End end = GV__END__INIT;
    end.time = journal->round_time;
    end.reason = GV__END__REASON__READER_LEFT;
    return gv_message_write(out, GV_FRAME_END, 0, &end.base, error);
}

bool gv_consumer_finished(const struct gv_consumer *consumer)
{
    return consumer->capture->phase == GV_PHASE_ENDED &&
           !gv_log_has_more(&consumer->capture->journal.log, &consumer->cursor);
}
