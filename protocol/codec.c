#include "protocol/codec.h"

enum {
    HISTORY_OVERHEAD = 64,
    /* Threads share this many histories, so that thousands of them do not crowd the codec. */
    THREAD_HISTORIES = 256,
};

static bool cut_out(uint8_t *mask, size_t mask_size, uint32_t offset, uint32_t size)
{
    if (offset > mask_size || size > mask_size - offset || memchr(mask + offset, 0, size))
        return false;
    memset(mask + offset, 0, size);
    return true;
}

static bool take_slot(struct gv_codec_slot *slot, const Gv__Slot *from, uint8_t *mask, size_t size)
{
    *slot = (struct gv_codec_slot){from->comm, from->tid, from->priority};
    return cut_out(mask, size, slot->comm, GV_COMM_SIZE) && cut_out(mask, size, slot->tid, 4) &&
           cut_out(mask, size, slot->priority, 4);
}

/* The words of a shape are those that still hold field bytes once the tasks are cut out. */
static bool take_layout(struct gv_codec_type *type, const Gv__Layout *layout)
{
    uint8_t mask[GV_MAX_LAYOUT_SIZE];
    size_t size = layout->mask.len;
    if (!size || size > sizeof(mask) || size % 4 || !layout->subject)
        return false;
    memcpy(mask, layout->mask.data, size);
    type->size = (uint32_t)size;
    type->running = layout->running;
    type->is_switch = layout->outgoing;
    if (!cut_out(mask, size, layout->running, 4) ||
        !take_slot(&type->subject, layout->subject, mask, size) ||
        (layout->outgoing && !take_slot(&type->outgoing, layout->outgoing, mask, size)))
        return false;
    for (uint32_t offset = 0; offset < size; offset += 4) {
        uint32_t bits = gv_load_u32(mask + offset);
        if (!bits)
            continue;
        if (type->word_count == GV_MAX_SHAPE_WORDS)
            return false;
        type->words[type->word_count].offset = offset;
        type->words[type->word_count++].mask = bits;
    }
    return true;
}

bool gv_codec_accepts(const Gv__Layout *layout)
{
    return take_layout(&(struct gv_codec_type){0}, layout);
}

int gv_codec_init(struct gv_codec *codec, const Gv__Attrs *attrs, struct gv_error *error)
{
    if (attrs->n_events > GV_MAX_EVENT_TYPES)
        return gv_fail(error, "%zu event types are over the limit of %d", attrs->n_events,
                       GV_MAX_EVENT_TYPES);
    if (attrs->resolution > GV_MAX_RESOLUTION)
        return gv_fail(error, "a resolution of %u ns is over the limit of %d", attrs->resolution,
                       GV_MAX_RESOLUTION);
    codec->resolution = GV_MAX(attrs->resolution, 1);
    for (size_t i = 0; i < attrs->n_events; i++) {
        const Gv__EventType *event = attrs->events[i];
        struct gv_codec_type type = {.parts = event->parts,
                                     .shape_event = (uint32_t)i + 1,
                                     .stack_pointer = event->stack_pointer};
        if (event->kind == GV__EVENT_TYPE__KIND__TIMER && event->period <= INT32_MAX)
            type.beat = (uint32_t)event->period / codec->resolution;
        if (event->parts & ~(uint32_t)GV_PARTS_KNOWN) {
            gv_fail(error, "the samples of %s have parts that this release cannot read",
                    event->name);
            return gv_cure(error, "upgrade gavial (this is " GV_VERSION ")");
        }
        if (event->layout && !take_layout(&type, event->layout))
            return gv_fail(error, "the layout of %s is malformed", event->name);
        if (!GV_PUSH(&codec->types, type))
            return gv_fail_memory(error);
    }
    if (!GV_EXTEND(&codec->tasks, 1) || !GV_EXTEND(&codec->shapes, 1) ||
        !GV_EXTEND(&codec->nodes, 1))
        return gv_fail_memory(error);
    return 0;
}

static void forget_histories(struct gv_codec *codec)
{
    size_t position = 0;
    for (struct gv_buffer *history; (history = gv_map_next(&codec->histories, &position));) {
        gv_buffer_clear(history);
        free(history);
    }
    gv_map_clear(&codec->histories);
    codec->history_size = 0;
}

void gv_codec_reset(struct gv_codec *codec)
{
    GV_EACH (type, &codec->types)
        type->period = 0;
    GV_EACH (lane, &codec->lanes)
        *lane = (struct gv_codec_lane){0};
    codec->tasks.count = codec->shapes.count = codec->nodes.count = 1;
    codec->tasks.items[0] = (struct gv_codec_task){0};
    forget_histories(codec);
    codec->crowded = false;
}

void gv_codec_clear(struct gv_codec *codec)
{
    GV_RELEASE(&codec->types);
    GV_RELEASE(&codec->lanes);
    GV_RELEASE(&codec->tasks);
    GV_RELEASE(&codec->shapes);
    GV_RELEASE(&codec->nodes);
    forget_histories(codec);
}

static uint32_t added(struct gv_codec *codec, bool pushed, size_t count, size_t limit)
{
    codec->failed |= !pushed;
    codec->crowded |= count > limit;
    return pushed ? (uint32_t)count - 1 : 0;
}

uint32_t gv_codec_add_task(struct gv_codec *codec, const struct gv_codec_key *key)
{
    struct gv_codec_task task = {.key = *key, .pid = (int32_t)key->tid, .tid = (int32_t)key->tid};
    bool pushed = GV_PUSH(&codec->tasks, task);
    return added(codec, pushed, codec->tasks.count, GV_CODEC_MAX_TASKS);
}

uint32_t gv_codec_add_shape(struct gv_codec *codec, const struct gv_codec_shape *shape)
{
    bool pushed = GV_PUSH(&codec->shapes, *shape);
    return added(codec, pushed, codec->shapes.count, GV_CODEC_MAX_SHAPES);
}

uint32_t gv_codec_add_node(struct gv_codec *codec, uint32_t parent, uint64_t address)
{
    struct gv_codec_node node = {address, parent, codec->nodes.items[parent].depth + 1};
    bool pushed = GV_PUSH(&codec->nodes, node);
    return added(codec, pushed, codec->nodes.count, GV_CODEC_MAX_NODES);
}

static uint64_t history_key(const struct gv_codec *codec, const struct gv_sample *sample,
                            enum gv_part part)
{
    uint32_t owner = sample->cpu, event = part == GV_PART_USER_STACK ? 0 : sample->event;
    if (part & (GV_PART_REGISTERS | GV_PART_USER_STACK)) {
        uint16_t running = codec->lanes.items[(uint32_t)(sample->cpu + 1)].running;
        owner = (uint32_t)codec->tasks.items[running].tid % THREAD_HISTORIES;
    }
    return (uint64_t)owner << 32 | event << 16 | part;
}

uint8_t *gv_codec_history(struct gv_codec *codec, const struct gv_sample *sample, enum gv_part part,
                          size_t size)
{
    uint64_t key = history_key(codec, sample, part);
    struct gv_buffer *history = gv_map_get(&codec->histories, key);
    if (!history) {
        history = calloc(1, sizeof(*history));
        if (!history || !gv_map_put(&codec->histories, key, history)) {
            free(history);
            codec->failed = true;
            return NULL;
        }
        codec->history_size += HISTORY_OVERHEAD;
    }
    if (size > history->size) {
        size_t more = size - history->size;
        if (!gv_buffer_reserve(history, more)) {
            codec->failed = true;
            return NULL;
        }
        memset(history->data + history->size, 0, more);
        history->size = size;
        codec->history_size += more;
    }
    codec->crowded |= codec->history_size > GV_CODEC_MAX_HISTORY;
    return history->data;
}

uint64_t gv_codec_innermost(const struct gv_sample *sample, uint32_t parts)
{
    for (size_t i = 0; parts & GV_PART_STACK && i < sample->extra->stack.count; i++)
        if (gv_word(sample->extra->stack, i) < GV_FIRST_STACK_MARKER)
            return gv_word(sample->extra->stack, i);
    return 0;
}
