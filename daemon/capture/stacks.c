#include "daemon/capture/stacks.h"

void gv_stacks_hold(struct gv_watch *watch, const struct gv_planned *planned,
                    const struct gv_perf_record *record)
{
    struct gv_buffer *held = &watch->held_stacks[planned - watch->plan->events.items];
    held->size = 0;
    held->failed = false;
    gv_buffer_append(held, record->body.at, gv_cursor_left(&record->body));
    if (held->failed) {
        struct gv_error error;
        gv_fail_memory(&error);
        gv_journal_fail(watch->journal, &error);
    }
}

void gv_stacks_drop(struct gv_watch *watch)
{
    for (size_t i = 0; i < watch->plan->events.count; i++)
        watch->held_stacks[i].size = 0;
}

/* Returns how many entries of a call chain come before its user part. */
static size_t kernel_part(struct gv_words chain)
{
    size_t count = 0;
    while (count < chain.count && gv_word(chain, count) != PERF_CONTEXT_USER)
        count++;
    return count;
}

/* Takes the held record, if it is of the same hit as `sample`. */
static bool take_held(struct gv_watch *watch, size_t index, const struct gv_sample *sample,
                      struct gv_sample_extra *extra)
{
    struct gv_buffer *held = &watch->held_stacks[index];
    if (!held->size)
        return false;
    struct gv_perf_record record = {.body = gv_cursor_over(held->data, held->size)};
    struct gv_sample scoped = {0};
    held->size = 0;
    return gv_perf_read_sample(&record, &watch->plan->events.items[index].attr, &scoped, extra) &&
           scoped.raw.size && scoped.raw.size == sample->raw.size &&
           memcmp(scoped.raw.data, sample->raw.data, scoped.raw.size) == 0;
}

bool gv_stacks_attach(struct gv_watch *watch, const struct gv_planned *planned,
                      struct gv_sample *sample, struct gv_sample_extra *extra)
{
    static const uint64_t no_registers = PERF_SAMPLE_REGS_ABI_NONE;
    const struct gv_planned *source = &watch->plan->events.items[planned->stack_event];
    bool copies = source->attr.sample_type & PERF_SAMPLE_REGS_USER;
    *extra = (struct gv_sample_extra){
        .values = sample->extra ? extra->values : (struct gv_words){0},
        .registers = {.data = &no_registers, .count = copies},
    };
    sample->extra = extra;
    struct gv_sample_extra held = {0};
    if (!take_held(watch, planned->stack_event, sample, &held))
        return false;

    /* A record that the kernel wrote for the woken thread has no user part in its call chain. Nor
     * has that of a kernel thread, or of one that is exiting. */
    size_t in_kernel = kernel_part(held.stack);
    if (source->serves_target && in_kernel == held.stack.count) {
        if (!gv_scoped_mappings_knows(&watch->names->scoped, sample->pid))
            return false;
        extra->stack = held.stack;
        return true;
    }
    held.values = extra->values;
    if (copies)
        held.stack.count = in_kernel; /* the host unwinds the rest */
    *extra = held;
    return true;
}
