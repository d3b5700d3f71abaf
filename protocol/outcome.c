#include "protocol/outcome.h"

#include <stdio.h>

#include "common/log.h"
#include "protocol/firing.h"
#include "protocol/sample.h"
#include "protocol/window.h"

void gv_warn_of_notes(const Gv__Attrs *attrs)
{
    for (size_t i = 0; i < attrs->n_notes; i++)
        gv_log_problem(GV_LOG_WARNING, attrs->notes[i]->cause, attrs->notes[i]->cure);
}

void gv_describe_loss(uint64_t lost, uint64_t lost_markers, uint32_t gap_reasons,
                      void (*take)(void *context, const char *cause, const char *cure),
                      void *context)
{
    char cause[128];
    if (lost_markers) {
        snprintf(cause, sizeof(cause), "%s markers were overwritten before gaviald read them",
                 gv_format_count(lost_markers).text);
        take(context, cause,
             "build the program with a larger GAVIAL_MARK_SLOTS, or run gaviald with --priority");
    }
    if (lost && gap_reasons & gv_reason_bit(GV__GAP__REASON__LOST)) {
        snprintf(cause, sizeof(cause), "%s records were lost in the kernel's rings",
                 gv_format_count(lost).text);
        take(context, cause, "record with a larger --mmap-pages, or run gaviald with --priority");
    } else if (lost) {
        snprintf(cause, sizeof(cause),
                 "the kernel counted %s samples as lost, though no ring overflowed",
                 gv_format_count(lost).text);
        take(context, cause, "");
    }
    if (gap_reasons & gv_reason_bit(GV__GAP__REASON__DROPPED))
        take(context, "events were dropped on the way, since their reader fell behind",
             "record with a larger --buffer, or with --one-shot");
}

static void log_warning(void *context, const char *cause, const char *cure)
{
    gv_log_problem(GV_LOG_WARNING, cause, cure);
}

struct gv_label gv_describe_result(const Gv__CommandResult *result)
{
    struct gv_label label;
    snprintf(label.text, sizeof(label.text),
             result->signal ? "was ended by signal %u" : "exited with status %u",
             result->signal ?: result->exit_status);
    return label;
}

void gv_outcome_clear(struct gv_outcome *outcome)
{
    gv_arena_clear(&outcome->arena);
    gv_arena_clear(&outcome->kept);
}

static void take_ledger(struct gv_outcome *outcome, Gv__Ledger *ledger)
{
    gv_window_rebase(outcome->window, ledger);
    uint64_t lost = 0, ring_lost = 0;
    outcome->events = outcome->lost_markers = 0;
    for (size_t i = 0; i < ledger->n_accounts; i++) {
        outcome->events += ledger->accounts[i]->written;
        /* Of the events that have no CPU, only markers can be lost. */
        *(ledger->accounts[i]->cpu == GV_NO_CPU ? &outcome->lost_markers : &lost) +=
            ledger->accounts[i]->lost;
    }
    for (size_t i = 0; i < ledger->n_ring_losses; i++)
        ring_lost += ledger->ring_losses[i]->records;
    outcome->lost = GV_MAX(lost, ring_lost);
}

static void take_gap(struct gv_outcome *outcome, const Gv__Gap *gap)
{
    outcome->gaps += gap->to != 0;
    outcome->gap_reasons |= gv_reason_bit(gap->reason);
    if (gap->reason == GV__GAP__REASON__FAILED && !gap->to) {
        gv_log(GV_LOG_WARNING, "CPU %d is not captured: %s", gap->cpu, gap->detail);
    }
    if (gap->reason == GV__GAP__REASON__TOO_HOT && !gap->to)
        gv_log_problem(GV_LOG_WARNING, gap->detail, GV_TOO_HOT_CURE);
}

int gv_outcome_take(struct gv_outcome *outcome, const struct gv_frame *frame,
                    struct gv_error *error)
{
    const ProtobufCMessageDescriptor *descriptor = gv_frame_descriptor(frame->type);
    outcome->size += frame->whole.size;
    if (!descriptor || frame->type == GV_FRAME_SIDE_BAND)
        return 0;
    gv_arena_reset(&outcome->arena);
    void *message = gv_message_read(frame, descriptor, &outcome->arena, error);
    if (!message)
        return -1;
    if (frame->type == GV_FRAME_SUMMARY) {
        const Gv__Summary *summary = message;
        outcome->start_time = summary->start_time;
        if (summary->window && !outcome->window)
            outcome->window = gv_message_copy(&summary->window->base, &outcome->kept);
    } else if (frame->type == GV_FRAME_ATTRS) {
        gv_warn_of_notes(message);
    } else if (frame->type == GV_FRAME_LEDGER) {
        take_ledger(outcome, message);
    } else if (frame->type == GV_FRAME_EPOCH && ((const Gv__Epoch *)message)->ledger) {
        take_ledger(outcome, ((const Gv__Epoch *)message)->ledger);
    } else if (frame->type == GV_FRAME_GAP) {
        take_gap(outcome, message);
    } else if (frame->type == GV_FRAME_END) {
        outcome->end = message;
    }
    return 0;
}

void gv_outcome_conclude(const struct gv_outcome *outcome, const char *path)
{
    const Gv__End *end = outcome->end;
    if (end->command && (end->command->exit_status || end->command->signal) && !end->problem)
        gv_log(GV_LOG_INFO, "the command %s", gv_describe_result(end->command).text);
    if (end->reason == GV__END__REASON__BUFFER_FULL)
        gv_log(GV_LOG_INFO, "the board's buffer is full; a larger --buffer holds more");
    if (end->reason == GV__END__REASON__OWNER_LEFT || end->reason == GV__END__REASON__SIGNAL)
        gv_log(GV_LOG_INFO, end->reason == GV__END__REASON__SIGNAL
                                ? "gaviald was told to stop"
                                : "the client that started the capture has left");
    const Gv__Firing *cause = outcome->window ? outcome->window->cause : NULL;
    if (cause && *cause->trigger)
        gv_log(GV_LOG_INFO, "%s fired: %s", cause->trigger, gv_firing_describe(cause).text);
    gv_describe_loss(outcome->lost, outcome->lost_markers, outcome->gap_reasons, log_warning, NULL);
    gv_log(GV_LOG_INFO, "wrote %s to %s: %s, %s events, %s gap%s",
           gv_format_size(outcome->size).text, path,
           gv_format_time(end->time - outcome->start_time).text,
           gv_format_count(outcome->events).text, gv_format_count(outcome->gaps).text,
           outcome->gaps == 1 ? "" : "s");
}
