#include "tools/import/block.h"

#include "common/memory.h"
#include "common/search.h"

/* A side with less than this part of what is to be merged is searched into the other. */
#define LOPSIDED 16

void gv_block_scratch_clear(struct gv_block_scratch *scratch)
{
    GV_RELEASE(&scratch->entries);
    GV_RELEASE(&scratch->run_ends);
    GV_RELEASE(&scratch->counts);
    GV_RELEASE(&scratch->counted_forms);
}

struct gv_block *gv_block_recycle(struct gv_block *block)
{
    if (!block)
        return GV_NEW(struct gv_block);
    gv_batch_reset(&block->batch);
    block->entries.list.count = block->entries.tasks.count = block->entries.shapes.count = 0;
    block->shapes.count = block->tally.count = block->tasks.count = block->epoch = 0;
    block->prepared = block->states_examined = block->states_corrected = false;
    return block;
}

void gv_block_free(struct gv_block *block)
{
    if (!block)
        return;
    gv_batch_clear(&block->batch);
    GV_RELEASE(&block->entries.list);
    GV_RELEASE(&block->entries.tasks);
    GV_RELEASE(&block->entries.shapes);
    GV_RELEASE(&block->shapes);
    GV_RELEASE(&block->tasks);
    GV_RELEASE(&block->tally);
    free(block);
}

size_t gv_block_size(const struct gv_block *block)
{
    const struct gv_entries *entries = &block->entries;
    return sizeof(*block) + block->batch.samples.count * sizeof(struct gv_sample) +
           block->batch.arena.size + entries->list.count * sizeof(struct gv_entry) +
           entries->tasks.count * sizeof(struct gv_codec_key) +
           entries->shapes.count * sizeof(struct gv_entry_shape);
}

/* Whether some bytes of a record lie outside the places of its tasks. */
static bool is_in_shape(const Gv__Layout *layout, uint64_t offset, uint64_t size)
{
    const Gv__Slot *subject = layout->subject, *outgoing = layout->outgoing ?: subject;
    const uint32_t taken[][2] = {
        {layout->running, 4},   {subject->comm, GV_COMM_SIZE},  {subject->tid, 4},
        {subject->priority, 4}, {outgoing->comm, GV_COMM_SIZE}, {outgoing->tid, 4},
        {outgoing->priority, 4}};
    for (size_t i = 0; i < GV_LENGTH(taken); i++)
        if (offset < taken[i][0] + taken[i][1] && taken[i][0] < offset + size)
            return false;
    return true;
}

static bool is_plain(const struct tep_format_field *field)
{
    return field && !(field->flags & TEP_FIELD_IS_DYNAMIC);
}

bool gv_block_may_intern(const struct gv_model *model, const struct gv_event_type *type)
{
    const Gv__Layout *layout = type->message->layout;
    if (!layout || layout->mask.len < type->least_size || model->summary->pid_namespace)
        return false;
    if (type->role == GV_ROLE_SWITCH)
        return layout->outgoing && layout->outgoing->tid == type->sched.prev_tid &&
               layout->subject->tid == type->sched.next_tid &&
               is_in_shape(layout, type->sched.prev_state, sizeof(uint32_t)) &&
               type->sched.encoding <= GV__STATE_ENCODING__STATE_FLAGS;
    const struct tep_format_field *tid = type->fields[GV_FIELD_TID];
    const struct tep_format_field *flags = type->fields[GV_FIELD_FLAGS];
    return type->role == GV_ROLE_WAKEUP && !layout->outgoing &&
           (int)layout->running == type->running_offset && is_plain(tid) && tid->size == 4 &&
           tid->offset == (int)layout->subject->tid && is_plain(flags) &&
           is_in_shape(layout, (uint32_t)flags->offset, (uint32_t)flags->size);
}

struct gv_sample *gv_block_own_sample(struct gv_block *block, struct gv_entry *entry)
{
    struct gv_batch *batch = &block->batch;
    if (gv_entry_is_interned(entry)) {
        struct gv_sample_room room;
        struct gv_sample sample = *gv_block_sample(block, entry, &room);
        sample.raw.data = gv_arena_copy(&batch->arena, room.raw, sample.raw.size);
        entry->form = sample.event;
        entry->sample = (uint32_t)batch->samples.count;
        GV_PUSH(&batch->samples, sample);
    }
    return &batch->samples.items[entry->sample];
}

static void read_shapes(struct gv_block *block, const struct gv_model *model)
{
    GV_EACH (shape, &block->entries.shapes) {
        const struct gv_event_type *type = &model->types.items[shape->event];
        struct gv_sample sample = {.raw = {shape->raw, shape->size}};
        struct gv_event event = {.type = type, .is_switch = shape->is_switch, .role = type->role};
        if (event.is_switch)
            event.state =
                gv_event_type_state(type, gv_load_u32(shape->raw + type->sched.prev_state));
        else
            event.context = gv_event_context(&(struct gv_event){.type = type, .sample = &sample});
        GV_PUSH(&block->shapes, event);
    }
}

static void make_entries(struct gv_block *block)
{
    const struct gv_sample *samples = block->batch.samples.items;
    size_t count = block->batch.samples.count;
    GV_RESERVE(&block->entries.list, count);
    for (uint32_t i = 0; i < count; i++)
        block->entries.list.items[i] = (struct gv_entry){
            samples[i].time, (uint16_t)(samples[i].cpu + 1), samples[i].event, .sample = i};
    block->entries.list.count = count;
}

/* Counts the entries from `first` on that are of its CPU, and notes where time goes back among
 * them. Returns where they end. */
static size_t count_lane(struct gv_block *block, struct gv_block_scratch *scratch, size_t first)
{
    const struct gv_entry *entries = block->entries.list.items;
    uint32_t *counts = scratch->counts.items;
    uint16_t lane = entries[first].lane;
    uint64_t last = first ? entries[first - 1].time : 0;
    size_t end = first, count = block->entries.list.count;
    for (; end < count && entries[end].lane == lane; end++) {
        if (GV_UNLIKELY(entries[end].time < last))
            GV_PUSH(&scratch->run_ends, end);
        last = entries[end].time;
        if (GV_UNLIKELY(!counts[entries[end].form]++))
            GV_PUSH(&scratch->counted_forms, entries[end].form);
    }
    GV_EACH (form, &scratch->counted_forms) {
        GV_PUSH(&block->tally,
                (struct gv_block_count){lane - 1U, gv_block_type(block, *form), counts[*form]});
        counts[*form] = 0;
    }
    scratch->counted_forms.count = 0;
    return end;
}

/* For a side that is much the shorter, as that of polled values: copies what lies between its
 * entries. `wins_ties` is true if it is the left side. */
static void merge_few(const struct gv_entry *few, const struct gv_entry *few_end,
                      const struct gv_entry *many, const struct gv_entry *many_end, bool wins_ties,
                      struct gv_entry *out)
{
    for (; few < few_end; few++) {
        struct {
            const struct gv_entry *items;
            size_t count;
        } rest = {many, (size_t)(many_end - many)};
        size_t before =
            wins_ties && !few->time ? 0 : GV_COUNT_UP_TO(&rest, time, few->time - wins_ties);
        out = mempcpy(out, many, before * sizeof(*out));
        many += before;
        *out++ = *few;
    }
    memcpy(out, many, (size_t)(many_end - many) * sizeof(*out));
}

/*
 * CPUs take turns at random, so this chooses by arithmetic where a branch would be mispredicted.
 * Each choice then waits for the one before, so it works from both ends at once.
 */
static void merge_pair(const struct gv_entry *left, const struct gv_entry *right,
                       const struct gv_entry *right_end, struct gv_entry *out)
{
    const struct gv_entry *left_end = right;
    struct gv_entry *out_end = out + (right_end - left);
    for (ptrdiff_t steps;
         (steps = GV_MIN(left_end - left, right_end - right)) > (out_end - out) / LOPSIDED;) {
        for (const struct gv_entry *stop = out + steps; out < stop;) {
            size_t right_first = right->time < left->time;
            size_t left_last = right_end[-1].time < left_end[-1].time;
            const struct gv_entry *firsts[] = {left, right}, *ends[] = {right_end, left_end};
            *out++ = *firsts[right_first];
            *--out_end = ends[left_last][-1];
            right += right_first;
            left += right_first ^ 1;
            left_end -= left_last;
            right_end -= left_last ^ 1;
        }
    }
    if (left_end - left < right_end - right)
        merge_few(left, left_end, right, right_end, true, out);
    else
        merge_few(right, right_end, left, left_end, false, out);
}

/* A natural merge sort, of the runs in which time does not go back. */
static void sort(struct gv_block *block, struct gv_block_scratch *scratch)
{
    size_t *ends = scratch->run_ends.items, runs = scratch->run_ends.count;
    if (runs > 1)
        GV_RESERVE(&scratch->entries, block->entries.list.count);
    struct gv_entry *from = block->entries.list.items, *to = scratch->entries.items;
    for (; runs > 1; runs = (runs + 1) / 2) {
        for (size_t run = 0, first = 0; run < runs; run += 2) {
            size_t middle = ends[run], end = ends[GV_MIN(run + 1, runs - 1)];
            merge_pair(from + first, from + middle, from + end, to + first);
            first = ends[run / 2] = end;
        }
        struct gv_entry *sorted = to;
        to = from;
        from = sorted;
    }
    if (from == block->entries.list.items)
        return;
    size_t capacity = block->entries.list.capacity;
    block->entries.list.items = from;
    block->entries.list.capacity = scratch->entries.capacity;
    scratch->entries.items = to;
    scratch->entries.capacity = capacity;
}

int gv_block_check(const struct gv_block *block, const struct gv_model *model,
                   struct gv_error *error)
{
    uint32_t highest = 0;
    GV_EACH (sample, &block->batch.samples)
        highest = GV_MAX(highest, sample->cpu + 1);
    return gv_model_check_cpu(model, highest - 1, error);
}

void gv_block_prepare(struct gv_block *block, const struct gv_model *model,
                      struct gv_block_scratch *scratch)
{
    if (!block->entries.list.count)
        make_entries(block);
    read_shapes(block, model);
    GV_EXTEND(&scratch->counts, GV_FIRST_SHAPE + block->shapes.count);
    scratch->run_ends.count = 0;
    for (size_t first = 0; first < block->entries.list.count;)
        first = count_lane(block, scratch, first);
    GV_PUSH(&scratch->run_ends, block->entries.list.count);
    sort(block, scratch);
    block->prepared = true;
}
