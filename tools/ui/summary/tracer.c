#include "tools/ui/summary/tracer.h"

static void take_slice(void *context, const struct gv_slice *slice)
{
    struct gv_tracer *tracer = context;
    tracer->take(tracer->context,
                 &(struct gv_piece){slice->from, slice->to, slice->task, slice->cpu});
}

static void take_interval(void *context, const struct gv_interval *interval)
{
    struct gv_tracer *tracer = context;
    bool runnable = interval->state == GV_THREAD_RUNNABLE;
    if (runnable || interval->state == GV_THREAD_UNINTERRUPTIBLE)
        tracer->take(tracer->context,
                     &(struct gv_piece){interval->from, interval->to, interval->task, 0,
                                        runnable ? GV_DOING_RUNNABLE : GV_DOING_BLOCKED});
}

bool gv_tracer_init(struct gv_tracer *tracer, struct gv_model *model, uint64_t from,
                    void (*take)(void *context, const struct gv_piece *piece), void *context)
{
    *tracer = (struct gv_tracer){.take = take, .context = context};
    bool fine = gv_states_init(&tracer->states, model, from);
    tracer->states.take_slice = take_slice;
    tracer->states.take_interval = take_interval;
    tracer->states.context = tracer;
    return fine;
}

void gv_tracer_clear(struct gv_tracer *tracer)
{
    gv_states_clear(&tracer->states);
}

bool gv_tracer_add(struct gv_tracer *tracer, const struct gv_event *event)
{
    return gv_states_add(&tracer->states, event);
}

bool gv_tracer_peek(const struct gv_tracer *tracer, uint64_t time,
                    void (*take)(void *context, const struct gv_piece *piece), void *context)
{
    GV_SCOPED(gv_tracer_clear) struct gv_tracer twin = {.take = take, .context = context};
    if (!gv_states_copy(&twin.states, &tracer->states))
        return false;
    twin.states.context = &twin;
    return gv_states_flush(&twin.states, time);
}
