#include "protocol/decoder.h"

#include "common/cpuset.h"
#include "protocol/codec.h"
#include "protocol/compress.h"
#include "protocol/user_stack.h"

struct gv_decoder {
    struct gv_codec codec;
    struct gv_cursor columns[GV_COLUMN_COUNT];
    struct gv_codec_lane *lane;
    uint32_t resolution; /* of that lane's times */
    uint64_t bits;       /* taken from their column, and not yet used */
    unsigned bit_count;
    struct gv_arena *arena;
    struct gv_buffer plain;
    ZSTD_DCtx *decompressor;
};

void gv_batch_clear(struct gv_batch *batch)
{
    GV_RELEASE(&batch->samples);
    gv_arena_clear(&batch->arena);
}

void gv_batch_reset(struct gv_batch *batch)
{
    batch->samples.count = 0;
    batch->round_time = 0;
    gv_arena_reset(&batch->arena);
}

static inline void *allocate(struct gv_decoder *decoder, size_t size)
{
    void *memory = gv_arena_alloc(decoder->arena, size);
    if (GV_UNLIKELY(!memory))
        decoder->codec.failed = true;
    return memory;
}

static uint32_t take_task(struct gv_decoder *decoder)
{
    size_t known = decoder->codec.tasks.count;
    uint32_t number = gv_cursor_bounded(&decoder->columns[GV_COLUMN_TASKS], known);
    if (GV_LIKELY(number < known))
        return number;
    struct gv_codec_key key;
    gv_cursor_copy(&decoder->columns[GV_COLUMN_NEW], &key, sizeof(key));
    return gv_codec_add_task(&decoder->codec, &key);
}

static uint32_t take_shape(struct gv_decoder *decoder, const struct gv_codec_type *type,
                           const struct gv_sample *sample)
{
    size_t known = decoder->codec.shapes.count;
    uint32_t number = gv_cursor_bounded(&decoder->columns[GV_COLUMN_SHAPES], known);
    if (GV_LIKELY(number < known))
        return number;
    struct gv_codec_shape shape = {.event = sample->event + 1U};
    gv_cursor_copy(&decoder->columns[GV_COLUMN_NEW], shape.words,
                   type->word_count * sizeof(uint32_t));
    return gv_codec_add_shape(&decoder->codec, &shape);
}

static inline void fill_slot(uint8_t *raw, const struct gv_codec_slot *slot,
                             const struct gv_codec_key *key)
{
    memcpy(raw + slot->comm, key->comm, sizeof(key->comm));
    memcpy(raw + slot->tid, &key->tid, sizeof(key->tid));
    memcpy(raw + slot->priority, &key->priority, sizeof(key->priority));
}

static inline void take_interned(struct gv_decoder *decoder, const struct gv_codec_type *type,
                                 uint8_t head, struct gv_sample *sample)
{
    struct gv_codec *codec = &decoder->codec;
    struct gv_codec_lane *lane = decoder->lane;
    uint32_t running = lane->running;
    if (head & GV_HEAD_NEW_RUNNING && type->is_switch)
        running = take_task(decoder);
    uint32_t running_tid = codec->tasks.items[running].key.tid;
    if (head & GV_HEAD_NEW_RUNNING && !type->is_switch)
        running_tid = gv_cursor_bounded(&decoder->columns[GV_COLUMN_SMALL], UINT32_MAX);

    uint32_t subject = head & GV_HEAD_SUBJECT_NAMED ? take_task(decoder)
                       : head & GV_HEAD_SUBJECT_RECENT
                           ? lane->recent
                           : codec->tasks.items[running].usual[type->is_switch];
    uint32_t shape =
        head & GV_HEAD_NEW_SHAPE
            ? take_shape(decoder, type, sample)
            : codec->tasks.items[type->is_switch ? running : subject].shape[type->is_switch];
    gv_codec_learn(codec, lane, type->is_switch, running, subject, shape);

    uint8_t *raw = allocate(decoder, type->size);
    if (!raw)
        return;
    memset(raw, 0, type->size);
    for (uint32_t i = 0; i < type->word_count; i++)
        memcpy(raw + type->words[i].offset, &codec->shapes.items[shape].words[i], sizeof(uint32_t));
    memcpy(raw + type->running, &running_tid, sizeof(running_tid));
    fill_slot(raw, &type->subject, &codec->tasks.items[subject].key);
    if (type->is_switch)
        fill_slot(raw, &type->outgoing, &codec->tasks.items[running].key);
    sample->raw = (struct gv_bytes){raw, type->size};
}

/* Returns a copy that outlives the next frame. */
static struct gv_bytes keep(struct gv_decoder *decoder, const uint8_t *data, size_t size)
{
    uint8_t *copy = data && size ? allocate(decoder, size) : NULL;
    if (!copy)
        return (struct gv_bytes){0};
    memcpy(copy, data, size);
    return (struct gv_bytes){copy, size};
}

static void take_plain(struct gv_decoder *decoder, struct gv_sample *sample)
{
    struct gv_cursor *column = &decoder->columns[GV_COLUMN_RAW];
    size_t size = gv_cursor_bounded(column, GV_MAX_PART_SIZE);
    uint8_t *last = gv_codec_history(&decoder->codec, sample, GV_PART_RAW, (size + 3) / 4 * 4);
    uint8_t flags = 0;
    for (size_t offset = 0; last && offset < size; offset += 4, flags >>= 1) {
        if (offset % 32 == 0)
            flags = gv_cursor_u8(column);
        if (flags & 1) {
            uint32_t word = gv_load_u32(last + offset) + (uint32_t)gv_cursor_delta(column);
            memcpy(last + offset, &word, sizeof(word));
        }
    }
    sample->raw = keep(decoder, last, size);
}

static struct gv_words take_words(struct gv_decoder *decoder, const struct gv_sample *sample,
                                  enum gv_part part)
{
    struct gv_cursor *column = &decoder->columns[GV_COLUMN_WORDS];
    size_t count = gv_cursor_bounded(column, GV_MAX_PART_WORDS);
    uint8_t *last = gv_codec_history(&decoder->codec, sample, part, count * 8);
    for (size_t i = 0; last && i < count; i++) {
        uint64_t word = gv_load_u64(last + i * 8) + gv_cursor_delta(column);
        memcpy(last + i * 8, &word, sizeof(word));
    }
    struct gv_bytes kept = keep(decoder, last, count * 8);
    return (struct gv_words){kept.data, kept.size / 8};
}

static struct gv_words take_stack(struct gv_decoder *decoder)
{
    struct gv_codec *codec = &decoder->codec;
    struct gv_cursor *column = &decoder->columns[GV_COLUMN_STACKS];
    uint32_t node = gv_cursor_bounded(column, codec->nodes.count - 1);
    size_t more = gv_cursor_bounded(column, GV_MAX_PART_WORDS - codec->nodes.items[node].depth);
    for (; more; more--) {
        uint64_t delta = gv_cursor_delta(&decoder->columns[GV_COLUMN_ADDRESSES]);
        node = gv_codec_add_node(codec, node, codec->nodes.items[node].address + delta);
    }
    size_t depth = codec->nodes.items[node].depth;
    uint64_t *stack = allocate(decoder, depth * sizeof(*stack));
    if (!stack)
        return (struct gv_words){0};
    for (size_t i = 0; i < depth; i++, node = codec->nodes.items[node].parent)
        stack[i] = codec->nodes.items[node].address;
    return (struct gv_words){stack, depth};
}

static uint64_t take_ip(struct gv_decoder *decoder, const struct gv_sample *sample, uint32_t parts)
{
    struct gv_codec *codec = &decoder->codec;
    uint32_t way = gv_cursor_bounded(&decoder->columns[GV_COLUMN_SMALL], GV_IP_KNOWN);
    if (way == GV_IP_INNERMOST)
        return gv_codec_innermost(sample, parts);
    if (way == GV_IP_KNOWN)
        return codec->nodes
            .items[gv_cursor_bounded(&decoder->columns[GV_COLUMN_STACKS], codec->nodes.count - 1)]
            .address;
    uint64_t ip = decoder->lane->ip[way] += gv_cursor_delta(&decoder->columns[GV_COLUMN_ADDRESSES]);
    gv_codec_add_node(codec, 0, ip);
    return ip;
}

static struct gv_bytes take_user_stack(struct gv_decoder *decoder, const struct gv_sample *sample)
{
    size_t size = gv_cursor_bounded(&decoder->columns[GV_COLUMN_SMALL], GV_MAX_PART_SIZE);
    uint8_t *stack = size ? allocate(decoder, size) : NULL;
    if (!stack)
        return (struct gv_bytes){0};
    gv_user_stack_take(&decoder->codec, sample, decoder->columns, stack, size);
    return (struct gv_bytes){stack, size};
}

static void take_parts(struct gv_decoder *decoder, struct gv_codec_type *type, uint8_t head,
                       struct gv_sample *sample)
{
    struct gv_cursor *small = &decoder->columns[GV_COLUMN_SMALL];
    struct gv_sample_extra extra = {0};
    sample->extra = &extra;
    if (type->parts & GV_PART_IDS) {
        struct gv_codec_task *task = &decoder->codec.tasks.items[decoder->lane->running];
        if (head & GV_HEAD_NEW_IDS) {
            task->tid = (int32_t)((uint32_t)task->tid + gv_cursor_delta(small));
            task->pid = (int32_t)((uint32_t)task->tid + gv_cursor_delta(small));
        }
        sample->pid = task->pid;
        sample->tid = task->tid;
    }
    if (type->parts & GV_PART_MISC)
        sample->misc = (uint16_t)gv_cursor_bounded(small, UINT16_MAX);
    if (type->parts & GV_PART_STACK)
        extra.stack = take_stack(decoder);
    if (type->parts & GV_PART_IP)
        sample->ip = take_ip(decoder, sample, type->parts);
    if (type->parts & GV_PART_PERIOD)
        sample->period = type->period += gv_cursor_delta(&decoder->columns[GV_COLUMN_WORDS]);
    if (type->parts & GV_PART_VALUES)
        extra.values = take_words(decoder, sample, GV_PART_VALUES);
    if (type->parts & GV_PART_REGISTERS)
        extra.registers = take_words(decoder, sample, GV_PART_REGISTERS);
    if (type->parts & GV_PART_USER_STACK)
        extra.user_stack = take_user_stack(decoder, sample);
    struct gv_sample_extra *kept =
        type->parts & GV_PARTS_EXTRA ? allocate(decoder, sizeof(extra)) : NULL;
    if (kept)
        *kept = extra;
    sample->extra = kept;
}

/* Up to 32. */
static inline uint32_t take_bits(struct gv_decoder *decoder, unsigned count)
{
    struct gv_cursor *column = &decoder->columns[GV_COLUMN_TIME_BITS];
    if (decoder->bit_count < count && GV_LIKELY(gv_cursor_left(column) >= 4)) {
        decoder->bits |= (uint64_t)gv_cursor_u32(column) << decoder->bit_count;
        decoder->bit_count += 32;
    }
    for (; GV_UNLIKELY(decoder->bit_count < count); decoder->bit_count += 8)
        decoder->bits |= (uint64_t)gv_cursor_u8(column) << decoder->bit_count;
    uint32_t bits = (uint32_t)(decoder->bits & ((1ULL << count) - 1));
    decoder->bits >>= count;
    decoder->bit_count -= count;
    return bits;
}

static inline uint64_t take_time(struct gv_decoder *decoder, const struct gv_codec_type *type)
{
    struct gv_codec_lane *lane = decoder->lane;
    uint8_t size = gv_cursor_u8(&decoder->columns[GV_COLUMN_TIME_SIZES]);
    unsigned count = gv_time_bits_in(size);
    uint64_t distance = (uint64_t)(size - 4 * count) << count;
    if (GV_LIKELY(count <= 32)) {
        distance |= take_bits(decoder, count);
    } else {
        distance |= take_bits(decoder, 32);
        distance |= (uint64_t)take_bits(decoder, count - 32) << 32;
    }
    uint64_t base = gv_codec_time_base(&decoder->codec, lane, type);
    if (base != lane->time)
        distance = distance >> 1 ^ -(distance & 1);
    gv_codec_learn_time(&decoder->codec, lane, type, base + distance);
    return (base + distance) * decoder->resolution;
}

static inline bool take_sample(struct gv_decoder *decoder, uint8_t head, struct gv_sample *sample)
{
    uint32_t event = head >> GV_HEAD_EVENT_SHIFT;
    if (event == GV_HEAD_EVENT_ESCAPE)
        event = gv_cursor_bounded(&decoder->columns[GV_COLUMN_SMALL], GV_MAX_EVENT_TYPES);
    if (event >= decoder->codec.types.count || decoder->codec.crowded)
        return false;
    struct gv_codec_type *type = &decoder->codec.types.items[event];
    sample->event = (uint16_t)event;
    sample->time = take_time(decoder, type);
    if (type->parts != GV_PART_RAW)
        take_parts(decoder, type, head, sample);
    if (!(type->parts & GV_PART_RAW))
        return true;
    if ((head & GV_HEAD_SUBJECT_MASK) == GV_HEAD_PLAIN)
        take_plain(decoder, sample);
    else if (type->size)
        take_interned(decoder, type, head, sample);
    else
        return false;
    return true;
}

static int take_runs(struct gv_decoder *decoder, struct gv_batch *batch, struct gv_error *error)
{
    struct gv_cursor *runs = &decoder->columns[GV_COLUMN_RUNS];
    struct gv_cursor *heads = &decoder->columns[GV_COLUMN_HEADS];
    size_t weight = 0, most = GV_MAX_FRAME_WEIGHT / GV_SAMPLE_WEIGHT + 1;
    if (!GV_RESERVE(&batch->samples, GV_MIN(gv_cursor_left(heads), most)))
        return gv_fail_memory(error);
    while (gv_cursor_left(runs)) {
        uint32_t lane = gv_cursor_bounded(runs, GV_HIGHEST_CPU + 1);
        struct gv_bytes run = gv_cursor_bytes(heads, gv_cursor_varint(runs));
        if (!GV_EXTEND(&decoder->codec.lanes, (size_t)lane + 1))
            return gv_fail_memory(error);
        decoder->lane = &decoder->codec.lanes.items[lane];
        decoder->resolution = lane ? decoder->codec.resolution : 1;
        for (size_t i = 0; i < run.size; i++) {
            if (GV_UNLIKELY(run.data[i] == GV_HEAD_RESET && decoder->codec.crowded)) {
                gv_codec_reset(&decoder->codec);
                continue;
            }
            struct gv_sample *sample = &batch->samples.items[batch->samples.count++];
            *sample = (struct gv_sample){.cpu = lane - 1};
            if (!take_sample(decoder, run.data[i], sample))
                return gv_fail(error, "sample %zu of a frame is malformed", batch->samples.count);
            weight += gv_sample_weight(sample);
            if (weight > GV_MAX_FRAME_WEIGHT)
                return gv_fail(error, "the samples of a frame are over the limit of %d bytes",
                               GV_MAX_FRAME_WEIGHT);
        }
    }
    return decoder->codec.failed ? gv_fail_memory(error) : 0;
}

static int find_columns(struct gv_decoder *decoder, struct gv_batch *batch, struct gv_error *error)
{
    struct gv_cursor cursor = gv_cursor_over(decoder->plain.data, decoder->plain.size);
    batch->round_time = gv_cursor_varint(&cursor);
    uint64_t present = gv_cursor_varint(&cursor), sizes[64];
    for (size_t i = 0; i < GV_LENGTH(sizes); i++)
        sizes[i] = present >> i & 1 ? gv_cursor_varint(&cursor) : 0;
    for (size_t i = 0; i < GV_COLUMN_COUNT; i++) {
        struct gv_bytes column = gv_cursor_bytes(&cursor, sizes[i]);
        decoder->columns[i] = gv_cursor_over(column.data, column.size);
    }
    return gv_cursor_check(&cursor, "a samples frame", error);
}

static int decode(struct gv_decoder *decoder, const struct gv_frame *frame, struct gv_batch *batch,
                  struct gv_error *error)
{
    decoder->arena = &batch->arena;
    decoder->bits = decoder->bit_count = 0;
    if (gv_decompress(decoder->decompressor, frame->payload, &decoder->plain, error) < 0 ||
        find_columns(decoder, batch, error) < 0 || take_runs(decoder, batch, error) < 0)
        return -1;
    for (size_t i = 0; i < GV_COLUMN_COUNT; i++) {
        const struct gv_cursor *column = &decoder->columns[i];
        if (column->failed || gv_cursor_left(column))
            return gv_fail(error, "column %zu of a samples frame is malformed at byte %zu", i,
                           gv_cursor_offset(column));
    }
    return 0;
}

int gv_decoder_read(struct gv_decoder *decoder, const struct gv_frame *frame,
                    struct gv_batch *batch, struct gv_error *error)
{
    gv_batch_reset(batch);
    if (decode(decoder, frame, batch, error) == 0)
        return 0;
    gv_batch_reset(batch);
    return -1;
}

void gv_decoder_reset(struct gv_decoder *decoder)
{
    gv_codec_reset(&decoder->codec);
    ZSTD_DCtx_reset(decoder->decompressor, ZSTD_reset_session_only);
}

struct gv_decoder *gv_decoder_new(const Gv__Attrs *attrs, struct gv_error *error)
{
    GV_AUTO(gv_decoder_free) struct gv_decoder *decoder = calloc(1, sizeof(*decoder));
    if (decoder)
        decoder->decompressor = gv_decompressor_new();
    if (!decoder || !decoder->decompressor) {
        gv_fail_memory(error);
        return NULL;
    }
    return gv_codec_init(&decoder->codec, attrs, error) < 0 ? NULL : GV_TAKE(decoder);
}

void gv_decoder_free(struct gv_decoder *decoder)
{
    if (!decoder)
        return;
    gv_codec_clear(&decoder->codec);
    gv_buffer_clear(&decoder->plain);
    ZSTD_freeDCtx(decoder->decompressor);
    free(decoder);
}
