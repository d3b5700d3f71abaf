#include "tools/analysis/states_forget.h"

#include "common/clock.h"

/* A wait that is older has an end that was missed. */
#define LONGEST_WAIT (600 * GV_SECOND)

static bool is_waiting(const struct gv_thread_states *thread, const struct gv_task *task,
                       uint64_t time)
{
    return thread->woken && thread->woken + LONGEST_WAIT > time &&
           !(task->exit && task->exit < time);
}

int gv_states_forget(struct gv_states *states, struct gv_forgetter *forgetter,
                     struct gv_source *source, uint64_t time, struct gv_error *error)
{
    /* This also gives up each wait that has a gap in it, while the gap is still known. */
    if (!gv_states_flush(states, time))
        return gv_fail_memory(error);
    gv_forgetter_begin(forgetter, source, time);
    GV_EACH (cpu, &states->slicer.cpus) {
        cpu->task = gv_forgetter_keep(forgetter, cpu->task);
        cpu->gaps.count = 0;
    }
    __typeof__(states->threads) kept = {0};
    for (size_t i = 0; i < states->threads.count && !source->model.tasks.failed; i++) {
        const struct gv_task *old = forgetter->old.all.items[i];
        const struct gv_task *task = is_waiting(&states->threads.items[i], old, time)
                                         ? gv_forgetter_keep(forgetter, old)
                                         : forgetter->kept.items[i];
        if (task && GV_EXTEND(&kept, (size_t)task->index + 1))
            kept.items[task->index] = states->threads.items[i];
        else if (task)
            source->model.tasks.failed = true;
    }
    GV_RELEASE(&states->threads);
    states->threads = kept;

    /* Both take in again the gaps that stay. */
    states->slicer.from = time;
    states->slicer.gaps_seen = states->gaps_seen = 0;
    states->blind.count = states->open_gaps.count = 0;
    states->excluded = NULL;
    states->clear_from = 0;
    return gv_forgetter_end(forgetter, error);
}
