#include "daemon/log/window.h"

/* A reader takes the summary's CPUs for newer than any hotplug before its start. */
static int update_cpus(Gv__Summary *summary, struct gv_bytes state, struct gv_arena *arena,
                       struct gv_error *error)
{
    for (struct gv_frame frame; gv_frame_take(&state, &frame);) {
        if (frame.type != GV_FRAME_HOTPLUG)
            continue;
        const Gv__Hotplug *hotplug =
            gv_message_read(&frame, &gv__hotplug__descriptor, arena, error);
        if (!hotplug)
            return -1;
        for (size_t i = 0; hotplug->cpu && i < summary->n_cpus; i++)
            if (summary->cpus[i]->cpu == hotplug->cpu->cpu)
                summary->cpus[i] = hotplug->cpu;
    }
    return 0;
}

int gv_window_write_opening(struct gv_bytes opening, const struct gv_state *state,
                            const struct gv_frame *first, struct gv_window_label label,
                            struct gv_buffer *out, struct gv_error *error)
{
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer known = {0};
    struct gv_frame head, attrs;
    if (!gv_frame_take(&opening, &head) || head.type != GV_FRAME_SUMMARY ||
        !gv_frame_take(&opening, &attrs))
        return gv_fail(error, "it does not open with a summary and attrs");
    Gv__Summary *summary = gv_message_read(&head, &gv__summary__descriptor, &arena, error);
    const Gv__Epoch *epoch =
        summary ? gv_message_read(first, &gv__epoch__descriptor, &arena, error) : NULL;
    if (!epoch || (state && gv_state_write(state, &known, error) < 0) ||
        update_cpus(summary, gv_buffer_bytes(&known), &arena, error) < 0)
        return -1;

    Gv__Window window = GV__WINDOW__INIT;
    window.first_sequence = first->sequence;
    window.before = epoch->ledger;
    window.recording_since =
        summary->window ? summary->window->recording_since : summary->start_time;
    window.cause = (Gv__Firing *)label.cause;
    window.cause_clocks = (Gv__Clocks *)label.cause_clocks;
    window.number = label.number;
    summary->window = &window;
    summary->start_time = epoch->time;
    summary->clocks = epoch->clocks;
    if (gv_message_write(out, GV_FRAME_SUMMARY, 0, &summary->base, error) < 0)
        return -1;
    gv_buffer_append(out, attrs.whole.data, attrs.whole.size);
    gv_buffer_append(out, known.data, known.size);
    return out->failed || known.failed ? gv_fail_memory(error) : 0;
}

void gv_past_clear(struct gv_past *past)
{
    gv_buffer_clear(&past->opening);
    gv_state_free(GV_TAKE(past->state));
    gv_buffer_clear(&past->unfolded);
}

int gv_past_take(struct gv_past *past, const struct gv_frame *frame, struct gv_error *error)
{
    if (frame->type == GV_FRAME_SUMMARY || frame->type == GV_FRAME_ATTRS) {
        gv_buffer_append(&past->opening, frame->whole.data, frame->whole.size);
        return past->opening.failed ? gv_fail_memory(error) : 0;
    }
    /* After a skip, the whole state is told anew. */
    if (!past->state || (!frame->sequence && frame->type == GV_FRAME_GAP)) {
        gv_state_free(past->state);
        past->state = gv_state_new();
        past->unfolded.size = 0;
    }
    if (!past->state)
        return gv_fail_memory(error);
    if (!frame->sequence)
        return gv_state_restore(past->state, frame, error);
    if (frame->type == GV_FRAME_EPOCH && past->unfolded.size) {
        if (gv_state_fold(past->state, gv_buffer_bytes(&past->unfolded), error) < 0)
            return -1;
        past->unfolded.size = 0;
    }
    if (frame->type != GV_FRAME_SAMPLES)
        gv_buffer_append(&past->unfolded, frame->whole.data, frame->whole.size);
    return past->unfolded.failed ? gv_fail_memory(error) : 0;
}

void gv_window_clear(struct gv_window *window)
{
    gv_past_clear(&window->past);
}

static int begin(struct gv_window *window, const struct gv_frame *frame, struct gv_buffer *out,
                 struct gv_error *error)
{
    struct gv_past *past = &window->past;
    size_t size = out->size;
    gv_preamble_write(out);
    if (gv_window_write_opening(gv_buffer_bytes(&past->opening), past->state, frame, window->label,
                                out, error) < 0)
        return -1;
    if (out->size - size + window->size > window->space) {
        out->size = size;
        return 0;
    }
    gv_past_clear(past);
    window->begun = true;
    return 0;
}

static int fail_too_large(struct gv_window *window, struct gv_error *error)
{
    window->too_large = true;
    return gv_fail(error, "it is too large");
}

int gv_window_take(struct gv_window *window, struct gv_bytes frames, struct gv_buffer *out,
                   struct gv_error *error)
{
    for (struct gv_frame frame; gv_frame_take(&frames, &frame) && frame.sequence <= window->last;) {
        if (!window->begun) {
            if (gv_past_take(&window->past, &frame, error) < 0)
                return -1;
            if (frame.sequence < window->first)
                continue;
            if (frame.type == GV_FRAME_EPOCH && window->size < window->space &&
                begin(window, &frame, out, error) < 0)
                return -1;
            if (frame.type == GV_FRAME_EPOCH && !window->begun &&
                frame.sequence >= window->cause_first)
                return fail_too_large(window, error);
        }
        window->size -= frame.sequence ? GV_MIN(window->size, frame.whole.size) : 0;
        if (!window->begun)
            continue;
        gv_buffer_append(out, frame.whole.data, frame.whole.size);
        window->ended = frame.type == GV_FRAME_END;
    }
    return out->failed ? gv_fail_memory(error) : 0;
}

int gv_window_finish(struct gv_window *window, uint64_t time, Gv__End__Reason reason,
                     struct gv_buffer *out, struct gv_error *error)
{
    if (!window->begun && !window->size)
        return fail_too_large(window, error);
    if (!window->begun) {
        gv_fail(error, "the history was overwritten before it could be saved");
        return gv_cure(error, "record with a larger --buffer");
    }
    Gv__End end = GV__END__INIT;
    end.time = time;
    end.reason = reason;
    return window->ended ? 0 : gv_message_write(out, GV_FRAME_END, 0, &end.base, error);
}
