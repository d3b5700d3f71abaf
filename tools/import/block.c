#include "tools/import/block.h"

#include "common/memory.h"

void gv_block_scratch_clear(struct gv_block_scratch *scratch)
{
    GV_RELEASE(&scratch->entries);
    GV_RELEASE(&scratch->run_ends);
    GV_RELEASE(&scratch->tally_places);
}

struct gv_block *gv_block_recycle(struct gv_block *block)
{
    if (!block)
        return GV_NEW(struct gv_block);
    gv_batch_reset(&block->batch);
    block->entries.count = block->tally.count = block->epoch = 0;
    block->prepared = block->states_examined = block->states_corrected = false;
    return block;
}

void gv_block_free(struct gv_block *block)
{
    if (!block)
        return;
    gv_batch_clear(&block->batch);
    GV_RELEASE(&block->entries);
    GV_RELEASE(&block->tally);
    free(block);
}

size_t gv_block_size(const struct gv_block *block)
{
    return sizeof(*block) + gv_batch_size(&block->batch) +
           block->entries.capacity * sizeof(struct gv_entry);
}

static inline struct gv_entry entry_of(const struct gv_event_type *type, bool plain,
                                       const struct gv_sample *sample)
{
    struct gv_entry entry = {
        .time = sample->time, .sample = sample, .type = sample->event, .cpu = sample->cpu};
    if (!plain || sample->raw.size < type->least_size)
        return entry;
    const uint8_t *raw = sample->raw.data;
    entry.plain_switch = true;
    entry.prev_tid = (int32_t)gv_load_u32(raw + type->sched.prev_tid);
    entry.next_tid = (int32_t)gv_load_u32(raw + type->sched.next_tid);
    entry.state = (uint8_t)gv_event_type_state(type, gv_load_u32(raw + type->sched.prev_state));
    return entry;
}

static struct gv_block_count *tally_line(struct gv_block *block, struct gv_block_scratch *scratch,
                                         const struct gv_sample *sample)
{
    uint32_t *place = &scratch->tally_places.items[sample->event];
    if (*place >= block->tally.count || block->tally.items[*place].cpu != sample->cpu ||
        block->tally.items[*place].type != sample->event) {
        *place = (uint32_t)block->tally.count;
        GV_PUSH(&block->tally, (struct gv_block_count){.cpu = sample->cpu, .type = sample->event});
    }
    return &block->tally.items[*place];
}

/* Takes the samples from `first` on that are of its CPU and its type, and returns where those end.
 */
static size_t take_streak(struct gv_block *block, const struct gv_model *model,
                          struct gv_block_scratch *scratch, size_t first)
{
    const struct gv_sample *samples = block->batch.samples.items;
    const struct gv_event_type *type = &model->types.items[samples[first].event];
    bool plain = type->role == GV_ROLE_SWITCH && !(type->message->parts & GV_PART_IDS) &&
                 !model->summary->pid_namespace;
    struct gv_entry *entries = block->entries.items;
    size_t end = first, count = block->batch.samples.count;
    uint64_t last = first ? samples[first - 1].time : 0;
    for (; end < count && samples[end].event == samples[first].event &&
           samples[end].cpu == samples[first].cpu;
         end++) {
        if (GV_UNLIKELY(samples[end].time < last))
            GV_PUSH(&scratch->run_ends, end);
        last = samples[end].time;
        entries[end] = entry_of(type, plain, &samples[end]);
    }
    tally_line(block, scratch, &samples[first])->count += end - first;
    return end;
}

/* CPUs take turns at random, so this chooses by arithmetic where a branch would be mispredicted. */
static void merge_pair(const struct gv_entry *left, const struct gv_entry *right,
                       const struct gv_entry *end, struct gv_entry *out)
{
    const struct gv_entry *middle = right;
    while (left < middle && right < end) {
        bool from_right = right->time < left->time;
        const struct gv_entry *sides[] = {left, right};
        *out++ = *sides[from_right];
        right += from_right;
        left += !from_right;
    }
    memcpy(out, left, (size_t)(middle - left) * sizeof(*out));
    memcpy(out + (middle - left), right, (size_t)(end - right) * sizeof(*out));
}

/* A natural merge sort, of the runs in which time does not go back. */
static void sort(struct gv_block *block, struct gv_block_scratch *scratch)
{
    size_t *ends = scratch->run_ends.items, runs = scratch->run_ends.count;
    if (runs > 1)
        GV_RESERVE(&scratch->entries, block->entries.count);
    struct gv_entry *from = block->entries.items, *to = scratch->entries.items;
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
    if (from == block->entries.items)
        return;
    size_t capacity = block->entries.capacity;
    block->entries.items = from;
    block->entries.capacity = scratch->entries.capacity;
    scratch->entries.items = to;
    scratch->entries.capacity = capacity;
}

int gv_block_prepare(struct gv_block *block, const struct gv_model *model,
                     struct gv_block_scratch *scratch, struct gv_error *error)
{
    size_t count = block->batch.samples.count;
    GV_RESERVE(&block->entries, count);
    GV_EXTEND(&scratch->tally_places, model->types.count);
    scratch->run_ends.count = 0;
    for (size_t first = 0; first < count;)
        first = take_streak(block, model, scratch, first);
    GV_EACH (line, &block->tally)
        if (gv_model_check_cpu(model, line->cpu, error) < 0)
            return -1;
    block->entries.count = count;
    GV_PUSH(&scratch->run_ends, count);
    sort(block, scratch);
    block->prepared = true;
    return 0;
}
