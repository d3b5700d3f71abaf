#include "tools/export/gav_samples.h"

#include "protocol/message.h"
#include "protocol/reading.h"
#include "tools/model/batch.h"

void gv_recast_clear(struct gv_recast *recast)
{
    gv_arena_clear(&recast->arena);
    gv_map_clear(&recast->baselines);
    GV_RELEASE(&recast->words);
}

static bool has_counters(const Gv__EventType *type)
{
    return type->kind == GV__EVENT_TYPE__KIND__COUNTERS && type->parts & GV_PART_VALUES;
}

void gv_recast_begin(struct gv_recast *recast)
{
    const struct gv_export *export = recast->export;
    const struct gv_model *model = &export->source->model;
    bool some_tasks = export->selection->pids.count || export->selection->comms.count;
    Gv__Attrs *attrs = recast->attrs = gv_message_copy(&model->attrs->base, &recast->arena);
    GV_EACH (type, &model->types) {
        uint32_t *parts = &attrs->events[type->index]->parts;
        /* The samples have their states corrected by now. */
        if (type->sched.encoding > GV__STATE_ENCODING__STATE_FLAGS)
            attrs->events[type->index]->state_encoding = GV__STATE_ENCODING__STATE_FLAGS;
        recast->names |= export->naming && gv_event_type_has_addresses(type);
        /* Stack bytes need the binaries, which a capture that carries its names must not. */
        if (export->naming && *parts & GV_PART_USER_STACK)
            *parts = (*parts & ~(uint32_t)(GV_PART_REGISTERS | GV_PART_USER_STACK)) | GV_PART_STACK;
        /* An audit would take the samples of the other tasks for lost. */
        if (some_tasks && !has_counters(type->message))
            *parts &= ~(uint32_t)GV_PART_VALUES;
    }
    if (!some_tasks)
        return;
    /* The copy's array has no room to grow in. */
    Gv__Problem **notes = gv_arena_alloc(&recast->arena, (attrs->n_notes + 1) * sizeof(void *));
    Gv__Problem *note = gv_message_new(&gv__problem__descriptor, &recast->arena);
    for (size_t i = 0; i < attrs->n_notes; i++)
        notes[i] = attrs->notes[i];
    note->cause = "this capture was exported for some tasks; of the others it has only the "
                  "scheduler's events";
    notes[attrs->n_notes++] = note;
    attrs->notes = notes;
}

static size_t counter_words(const struct gv_recast *recast, const struct gv_event *event)
{
    if (!has_counters(event->type->message))
        return 0;
    return GV_MIN(event->sample->extra->values.count, recast->attrs->n_counters * GV_COUNTER_WORDS);
}

void gv_recast_skip(struct gv_recast *recast, const struct gv_event *event)
{
    size_t count = counter_words(recast, event) / GV_COUNTER_WORDS;
    struct gv_counter_total *baseline = count ? gv_map_get(&recast->baselines, event->cpu) : NULL;
    if (count && !baseline) {
        baseline = gv_arena_zeroed(&recast->arena, recast->attrs->n_counters * sizeof(*baseline));
        gv_map_put(&recast->baselines, event->cpu, baseline);
        recast->counters = event->type;
    }
    struct gv_counter_total total;
    for (size_t i = 0; i < count; i++)
        if (gv_counter_total(event->sample, i, &total) != GV_COUNTER_UNREAD)
            baseline[i] = total;
}

bool gv_recast_first_reading(const struct gv_recast *recast, struct gv_sample *sample,
                             struct gv_sample_extra *extra)
{
    const void *baseline = gv_map_get(&recast->baselines, sample->cpu);
    if (!baseline)
        return false;
    *extra = (struct gv_sample_extra){
        .values = {baseline, recast->attrs->n_counters * GV_COUNTER_WORDS}};
    sample->event = (uint16_t)recast->counters->index;
    sample->pid = sample->tid = -1;
    sample->extra = extra;
    return true;
}

/* Counters count from the start of their capture, which has moved. */
static void rebase(struct gv_recast *recast, const struct gv_event *event, struct gv_words *values)
{
    size_t count = counter_words(recast, event);
    const uint64_t *baseline = count ? gv_map_get(&recast->baselines, event->cpu) : NULL;
    if (!baseline)
        return;
    GV_RESERVE(&recast->words, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t word = gv_word(*values, i);
        recast->words.items[i] = word >= GV_VALUE_ABSENT ? word : word - GV_MIN(word, baseline[i]);
    }
    *values = (struct gv_words){recast->words.items, count};
}

void gv_recast_keep(struct gv_recast *recast, const struct gv_event *event, struct gv_batch *batch)
{
    struct gv_naming *naming = recast->export->naming;
    struct gv_sample sample = *event->sample;
    struct gv_sample_extra extra;
    if (sample.extra) {
        extra = *sample.extra;
        sample.extra = &extra;
        rebase(recast, event, &extra.values);
        if (naming && event->type->message->parts & GV_PART_USER_STACK) {
            struct gv_chain chain = gv_naming_chain(naming, event);
            extra = (struct gv_sample_extra){{chain.entries, chain.count}, extra.values};
        }
    }
    gv_batch_keep(batch, &sample);
    struct gv_event kept = *event;
    kept.sample = &GV_LAST(&batch->samples);
    if (naming && gv_event_type_has_addresses(event->type))
        gv_naming_stack(naming, &kept);
}
