#include "tools/cli/progress.h"

#include "common/clock.h"
#include "common/log.h"
#include "tools/cli/aim.h"
#include "tools/cli/table.h"

#define REDRAW_TIME (200 * GV_MILLISECOND)

void gv_progress_erase(struct gv_progress *progress)
{
    if (progress->drawn)
        fputs("\r\033[K", stderr);
    progress->drawn = 0;
}

void gv_progress_clear(struct gv_progress *progress)
{
    gv_progress_erase(progress);
    gv_arena_clear(&progress->arena);
}

static void take_ledger(struct gv_progress *progress, const Gv__Ledger *ledger)
{
    uint64_t lost = 0, ring_lost = 0;
    progress->events = progress->lost_markers = 0;
    for (size_t i = 0; i < ledger->n_accounts; i++) {
        progress->events += ledger->accounts[i]->written;
        /* Of the events that have no CPU, only markers can be lost. */
        *(ledger->accounts[i]->cpu == GV_NO_CPU ? &progress->lost_markers : &lost) +=
            ledger->accounts[i]->lost;
    }
    for (size_t i = 0; i < ledger->n_ring_losses; i++)
        ring_lost += ledger->ring_losses[i]->records;
    progress->lost = GV_MAX(lost, ring_lost);
}

static void take_gap(struct gv_progress *progress, const Gv__Gap *gap)
{
    progress->gaps += gap->to != 0;
    progress->gap_reasons |= gv_reason_bit(gap->reason);
    if (gap->reason == GV__GAP__REASON__FAILED && !gap->to) {
        gv_progress_erase(progress);
        gv_log(GV_LOG_WARNING, "CPU %d is not captured: %s", gap->cpu, gap->detail);
    }
}

int gv_progress_take(struct gv_progress *progress, const struct gv_frame *frame,
                     struct gv_error *error)
{
    const ProtobufCMessageDescriptor *descriptor = gv_frame_descriptor(frame->type);
    progress->size += frame->whole.size;
    if (!descriptor || frame->type == GV_FRAME_SIDE_BAND)
        return 0;
    gv_arena_reset(&progress->arena);
    const void *message = gv_message_read(frame, descriptor, &progress->arena, error);
    if (!message)
        return -1;
    if (frame->type == GV_FRAME_SUMMARY) {
        progress->start_time = ((const Gv__Summary *)message)->start_time;
    } else if (frame->type == GV_FRAME_ATTRS) {
        gv_progress_erase(progress);
        gv_warn_of_notes(message);
    } else if (frame->type == GV_FRAME_LEDGER) {
        take_ledger(progress, message);
    } else if (frame->type == GV_FRAME_EPOCH && ((const Gv__Epoch *)message)->ledger) {
        take_ledger(progress, ((const Gv__Epoch *)message)->ledger);
    } else if (frame->type == GV_FRAME_GAP) {
        take_gap(progress, message);
    } else if (frame->type == GV_FRAME_END) {
        progress->end = message;
    }
    return 0;
}

void gv_progress_draw(struct gv_progress *progress, bool stopping)
{
    uint64_t now = gv_now();
    progress->began = progress->began ?: now;
    if (progress->drawn && now - progress->drawn < REDRAW_TIME)
        return;
    char line[160];
    double seconds = (double)(now - progress->began) / (double)GV_SECOND;
    const char *hint = stopping ? "stopping; Ctrl-C again gives up" : "Ctrl-C stops";
    if (!progress->start_time)
        snprintf(line, sizeof(line), "%.1f s  filling the board's buffer  (%s)", seconds, hint);
    else
        snprintf(line, sizeof(line), "%.1f s  %s events  %s lost  %s  (%s)", seconds,
                 gv_format_count(progress->events).text, gv_format_count(progress->lost).text,
                 gv_format_size(progress->size).text, hint);
    fprintf(stderr, "\r%.*s\033[K", (int)gv_terminal_width(STDERR_FILENO) - 1, line);
    progress->drawn = now;
}

void gv_progress_conclude(const struct gv_progress *progress, const char *path)
{
    const Gv__End *end = progress->end;
    if (end->command && (end->command->exit_status || end->command->signal) && !end->problem)
        gv_log(GV_LOG_INFO, "the command %s", gv_describe_result(end->command).text);
    if (end->reason == GV__END__REASON__BUFFER_FULL)
        gv_log(GV_LOG_INFO, "the board's buffer is full; a larger --buffer holds more");
    if (end->reason == GV__END__REASON__OWNER_LEFT || end->reason == GV__END__REASON__SIGNAL)
        gv_log(GV_LOG_INFO, end->reason == GV__END__REASON__SIGNAL
                                ? "gaviald was told to stop"
                                : "the client that started the capture has left");
    gv_warn_of_lost_markers(progress->lost_markers);
    gv_warn_of_loss(progress->lost, progress->gap_reasons);
    gv_log(GV_LOG_INFO, "wrote %s to %s: %s, %s events, %s gap%s",
           gv_format_size(progress->size).text, path,
           gv_format_time(end->time - progress->start_time).text,
           gv_format_count(progress->events).text, gv_format_count(progress->gaps).text,
           progress->gaps == 1 ? "" : "s");
}
