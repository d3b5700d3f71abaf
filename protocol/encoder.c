#include "protocol/encoder.h"

#include "protocol/codec.h"
#include "protocol/compress.h"
#include "protocol/frame.h"
#include "protocol/user_stack.h"

enum {
    FULL_WEIGHT = 2 << 20,
    WINDOW_LOG = 16,
    WINDOW_LOG_FOR_USER_STACKS = 18,
    /* From this size a column gains more by its own Huffman table than a block costs. */
    OWN_BLOCK_SIZE = 384,
    ROOM_STEP = 512,
};

/* Finds a codec entry's number by its content. */
struct index {
    struct index_slot {
        uint32_t hash;
        uint32_t number; /* 0 in a free slot */
    } * slots;
    uint32_t mask;
    uint32_t count;
};

struct gv_encoder {
    struct gv_codec codec;
    struct gv_buffer columns[GV_COLUMN_COUNT];
    struct gv_buffer directory;
    struct index tasks;
    struct index shapes;
    struct index nodes;
    struct gv_codec_lane *lane; /* of the run being added to, or NULL */
    uint32_t run_cpu;
    size_t run_start;        /* in the heads */
    struct gv_ticker ticker; /* for that run's times */
    uint64_t bits;           /* of times, that do not yet fill a word of their column */
    unsigned bit_count;
    size_t room; /* for this many more samples in the columns that every sample adds to */
    size_t weight;
    ZSTD_CCtx *compressor;
};

static bool index_resize(struct index *index, uint32_t capacity)
{
    struct index_slot *slots = calloc(capacity, sizeof(*slots));
    if (!slots)
        return false;
    for (uint32_t i = 0; index->slots && i <= index->mask; i++) {
        if (!index->slots[i].number)
            continue;
        uint32_t at = index->slots[i].hash & (capacity - 1);
        while (slots[at].number)
            at = (at + 1) & (capacity - 1);
        slots[at] = index->slots[i];
    }
    free(index->slots);
    index->slots = slots;
    index->mask = capacity - 1;
    return true;
}

static void index_empty(struct index *index)
{
    memset(index->slots, 0, ((size_t)index->mask + 1) * sizeof(*index->slots));
    index->count = 0;
}

/* Fills the free slot that a search ended at. */
static void index_fill(struct gv_encoder *encoder, struct index *index, uint32_t at, uint32_t hash,
                       uint32_t number)
{
    if (encoder->codec.failed)
        return;
    index->slots[at] = (struct index_slot){hash, number};
    if (++index->count > index->mask / 2 && !index_resize(index, (index->mask + 1) * 2))
        encoder->codec.failed = true;
}

/* In 32 bits, which is all that some boards multiply quickly. */
static inline uint32_t mix(uint32_t hash, uint32_t word)
{
    hash = (hash ^ word) * 0x9e3779b1U;
    return hash ^ hash >> 15;
}

static inline struct gv_codec_key read_key(const uint8_t *raw, const struct gv_codec_slot *slot)
{
    struct gv_codec_key key;
    memcpy(key.comm, raw + slot->comm, sizeof(key.comm));
    key.tid = gv_load_u32(raw + slot->tid);
    key.priority = gv_load_u32(raw + slot->priority);
    return key;
}

static inline bool is_task(const struct gv_encoder *encoder, uint32_t number, const uint8_t *raw,
                           const struct gv_codec_slot *slot)
{
    const struct gv_codec_key *key = &encoder->codec.tasks.items[number].key;
    return key->tid == gv_load_u32(raw + slot->tid) &&
           key->priority == gv_load_u32(raw + slot->priority) &&
           gv_load_u64(key->comm) == gv_load_u64(raw + slot->comm) &&
           gv_load_u64(key->comm + 8) == gv_load_u64(raw + slot->comm + 8);
}

/* Writes a task's number, and the task itself if it is new. */
static uint32_t name_task(struct gv_encoder *encoder, const uint8_t *raw,
                          const struct gv_codec_slot *slot)
{
    /* Idle tasks share id 0, and differ in the end of "swapper/N". */
    uint32_t hash = mix(mix(gv_load_u32(raw + slot->tid), gv_load_u32(raw + slot->comm + 8)),
                        gv_load_u32(raw + slot->comm) + gv_load_u32(raw + slot->comm + 4) * 31 +
                            gv_load_u32(raw + slot->comm + 12) + gv_load_u32(raw + slot->priority));
    struct index *index = &encoder->tasks;
    uint32_t at = hash & index->mask, number;
    while ((number = index->slots[at].number) &&
           (index->slots[at].hash != hash || !is_task(encoder, number, raw, slot)))
        at = (at + 1) & index->mask;
    if (GV_UNLIKELY(!number)) {
        struct gv_codec_key key = read_key(raw, slot);
        number = gv_codec_add_task(&encoder->codec, &key);
        index_fill(encoder, index, at, hash, number);
        gv_buffer_append(&encoder->columns[GV_COLUMN_NEW], &key, sizeof(key));
    }
    gv_buffer_varint(&encoder->columns[GV_COLUMN_TASKS], number);
    return number;
}

static inline uint32_t shape_word(const struct gv_codec_type *type, const uint8_t *raw, uint32_t i)
{
    return gv_load_u32(raw + type->words[i].offset) & type->words[i].mask;
}

static inline bool is_shape(const struct gv_encoder *encoder, uint32_t number,
                            const struct gv_codec_type *type, const uint8_t *raw)
{
    /* Most layouts have three words at most, and those past the last are masked to zero. */
    const struct gv_codec_shape *shape = &encoder->codec.shapes.items[number];
    uint32_t difference =
        (shape->event ^ type->shape_event) | (shape->words[0] ^ shape_word(type, raw, 0)) |
        (shape->words[1] ^ shape_word(type, raw, 1)) | (shape->words[2] ^ shape_word(type, raw, 2));
    for (uint32_t i = 3; i < type->word_count; i++)
        difference |= shape->words[i] ^ shape_word(type, raw, i);
    return !difference;
}

static uint32_t name_shape(struct gv_encoder *encoder, const struct gv_codec_type *type,
                           const uint8_t *raw)
{
    uint32_t hash = type->shape_event;
    for (uint32_t i = 0; i < type->word_count; i++)
        hash = mix(hash, shape_word(type, raw, i));
    struct index *index = &encoder->shapes;
    uint32_t at = hash & index->mask, number;
    while ((number = index->slots[at].number) && !is_shape(encoder, number, type, raw))
        at = (at + 1) & index->mask;
    if (GV_UNLIKELY(!number)) {
        struct gv_codec_shape shape = {.event = type->shape_event};
        for (uint32_t i = 0; i < type->word_count; i++)
            shape.words[i] = shape_word(type, raw, i);
        number = gv_codec_add_shape(&encoder->codec, &shape);
        index_fill(encoder, index, at, hash, number);
        gv_buffer_append(&encoder->columns[GV_COLUMN_NEW], shape.words,
                         type->word_count * sizeof(uint32_t));
    }
    gv_buffer_varint(&encoder->columns[GV_COLUMN_SHAPES], number);
    return number;
}

/* Returns its bits of the head. `is_switch` is the type's, and a constant where it is hot. */
static GV_ALWAYS_INLINE uint8_t put_interned(struct gv_encoder *encoder,
                                             const struct gv_codec_type *type, bool is_switch,
                                             const uint8_t *raw)
{
    struct gv_codec *codec = &encoder->codec;
    struct gv_codec_lane *lane = encoder->lane;
    uint32_t running = lane->running, running_tid = gv_load_u32(raw + type->running);
    uint8_t head = 0;

    if (is_switch && GV_UNLIKELY(!is_task(encoder, running, raw, &type->outgoing))) {
        head |= GV_HEAD_NEW_RUNNING;
        running = name_task(encoder, raw, &type->outgoing);
    } else if (!is_switch && running_tid != codec->tasks.items[running].key.tid) {
        head |= GV_HEAD_NEW_RUNNING;
        gv_buffer_varint(&encoder->columns[GV_COLUMN_SMALL], running_tid);
    }

    uint32_t subject = codec->tasks.items[running].usual[is_switch];
    if (!is_task(encoder, subject, raw, &type->subject)) {
        subject = lane->recent;
        if (is_task(encoder, subject, raw, &type->subject)) {
            head |= GV_HEAD_SUBJECT_RECENT;
        } else {
            head |= GV_HEAD_SUBJECT_NAMED;
            subject = name_task(encoder, raw, &type->subject);
        }
    }

    uint32_t shape = codec->tasks.items[is_switch ? running : subject].shape[is_switch];
    if (!is_shape(encoder, shape, type, raw)) {
        head |= GV_HEAD_NEW_SHAPE;
        shape = name_shape(encoder, type, raw);
    }
    gv_codec_learn(codec, lane, is_switch, running, subject, shape);
    return head;
}

static inline bool names_its_outgoing(const struct gv_codec_type *type, const uint8_t *raw)
{
    return gv_load_u32(raw + type->running) == gv_load_u32(raw + type->outgoing.tid);
}

static inline bool fits_layout(const struct gv_codec_type *type, struct gv_bytes raw)
{
    return type->size && raw.size == type->size &&
           (!type->is_switch || names_its_outgoing(type, raw.data));
}

/* Gives each 32-bit word that differs from the event's last record; a byte flags eight of them. */
static void put_plain(struct gv_encoder *encoder, const struct gv_sample *sample)
{
    struct gv_buffer *column = &encoder->columns[GV_COLUMN_RAW];
    size_t size = sample->raw.size;
    uint8_t *last = gv_codec_history(&encoder->codec, sample, GV_PART_RAW, (size + 3) / 4 * 4);
    gv_buffer_varint(column, size);
    if (!last || !gv_buffer_reserve(column, size * 2 + 2 * (size_t)GV_VARINT_MAX))
        return;
    const uint8_t *raw = sample->raw.data;
    for (size_t group = 0; group < size; group += 32) {
        size_t flags_at = column->size++, end = GV_MIN(group + 32, size);
        unsigned flags = 0;
        for (size_t offset = group; offset < end; offset += 4) {
            uint32_t word = 0;
            if (GV_LIKELY(end - offset >= 4))
                word = gv_load_u32(raw + offset);
            else
                memcpy(&word, raw + offset, end - offset);
            int32_t difference = (int32_t)(word - gv_load_u32(last + offset));
            if (GV_LIKELY(!difference))
                continue;
            flags |= 1U << offset / 4 % 8;
            gv_buffer_delta(column, (uint64_t)(int64_t)difference);
            memcpy(last + offset, &word, sizeof(word));
        }
        column->data[flags_at] = (uint8_t)flags;
    }
}

static void put_words(struct gv_encoder *encoder, const struct gv_sample *sample, enum gv_part part,
                      struct gv_words words)
{
    struct gv_buffer *column = &encoder->columns[GV_COLUMN_WORDS];
    uint8_t *last = gv_codec_history(&encoder->codec, sample, part, words.count * 8);
    gv_buffer_varint(column, words.count);
    if (!last || !words.count)
        return;
    for (size_t i = 0; i < words.count; i++)
        gv_buffer_delta(column, gv_word(words, i) - gv_load_u64(last + i * 8));
    memcpy(last, words.data, words.count * 8);
}

/* Returns the slot that holds the child of `parent` at `address`, or is free for it. */
static inline uint32_t find_node(const struct gv_encoder *encoder, uint32_t parent,
                                 uint64_t address, uint32_t *hash)
{
    const struct index *index = &encoder->nodes;
    *hash = mix(mix(parent, (uint32_t)(address >> 32)), (uint32_t)address);
    uint32_t at = *hash & index->mask;
    for (; index->slots[at].number; at = (at + 1) & index->mask) {
        const struct gv_codec_node *node = &encoder->codec.nodes.items[index->slots[at].number];
        if (index->slots[at].hash == *hash && node->address == address && node->parent == parent)
            break;
    }
    return at;
}

/* Gives the node of the longest known run of callers, and then the frames within it. */
static void put_stack(struct gv_encoder *encoder, struct gv_words stack)
{
    uint32_t node = 0, hash;
    size_t left = stack.count;
    for (; left; left--) {
        uint32_t at = find_node(encoder, node, gv_word(stack, left - 1), &hash);
        if (!encoder->nodes.slots[at].number)
            break;
        node = encoder->nodes.slots[at].number;
    }
    gv_buffer_varint(&encoder->columns[GV_COLUMN_STACKS], node);
    gv_buffer_varint(&encoder->columns[GV_COLUMN_STACKS], left);
    for (; left; left--) {
        uint64_t address = gv_word(stack, left - 1);
        gv_buffer_delta(&encoder->columns[GV_COLUMN_ADDRESSES],
                        address - encoder->codec.nodes.items[node].address);
        uint32_t at = find_node(encoder, node, address, &hash);
        node = gv_codec_add_node(&encoder->codec, node, address);
        index_fill(encoder, &encoder->nodes, at, hash, node);
    }
}

static void put_ip(struct gv_encoder *encoder, const struct gv_sample *sample, uint32_t parts)
{
    struct gv_buffer *small = &encoder->columns[GV_COLUMN_SMALL];
    if (sample->ip == gv_codec_innermost(sample, parts)) {
        gv_buffer_byte(small, GV_IP_INNERMOST);
        return;
    }
    uint32_t hash, at = find_node(encoder, 0, sample->ip, &hash);
    if (encoder->nodes.slots[at].number) {
        gv_buffer_byte(small, GV_IP_KNOWN);
        gv_buffer_varint(&encoder->columns[GV_COLUMN_STACKS], encoder->nodes.slots[at].number);
        return;
    }
    uint64_t half = sample->ip >> 63, *last = &encoder->lane->ip[half];
    gv_buffer_byte(small, (uint8_t)half);
    gv_buffer_delta(&encoder->columns[GV_COLUMN_ADDRESSES], sample->ip - *last);
    *last = sample->ip;
    index_fill(encoder, &encoder->nodes, at, hash,
               gv_codec_add_node(&encoder->codec, 0, sample->ip));
}

/* All parts but the raw record. Returns their bits of the head. */
static uint8_t put_parts(struct gv_encoder *encoder, struct gv_codec_type *type,
                         const struct gv_sample *sample)
{
    struct gv_buffer *small = &encoder->columns[GV_COLUMN_SMALL];
    struct gv_codec_task *task = &encoder->codec.tasks.items[encoder->lane->running];
    uint8_t head = 0;
    if (type->parts & GV_PART_IDS && (task->pid != sample->pid || task->tid != sample->tid)) {
        head = GV_HEAD_NEW_IDS;
        gv_buffer_delta(small, (uint64_t)((int64_t)sample->tid - task->tid));
        gv_buffer_delta(small, (uint64_t)((int64_t)sample->pid - sample->tid));
        task->pid = sample->pid;
        task->tid = sample->tid;
    }
    if (type->parts & GV_PART_MISC)
        gv_buffer_varint(small, sample->misc);
    if (type->parts & GV_PART_STACK)
        put_stack(encoder, sample->extra->stack);
    if (type->parts & GV_PART_IP)
        put_ip(encoder, sample, type->parts);
    if (type->parts & GV_PART_PERIOD) {
        gv_buffer_delta(&encoder->columns[GV_COLUMN_WORDS], sample->period - type->period);
        type->period = sample->period;
    }
    if (type->parts & GV_PART_VALUES)
        put_words(encoder, sample, GV_PART_VALUES, sample->extra->values);
    if (type->parts & GV_PART_REGISTERS)
        put_words(encoder, sample, GV_PART_REGISTERS, sample->extra->registers);
    if (type->parts & GV_PART_USER_STACK) {
        gv_buffer_varint(small, sample->extra->user_stack.size);
        if (sample->extra->user_stack.size)
            gv_user_stack_put(&encoder->codec, sample, encoder->columns);
    }
    return head;
}

/* Only for a column that `room` counts. */
static inline void put_byte(struct gv_encoder *encoder, enum gv_column number, uint8_t byte)
{
    struct gv_buffer *column = &encoder->columns[number];
    size_t size = column->size++;
    column->data[size] = byte;
}

/* Up to 32. A word is stored each time, aligned, and stays once it is full. */
static inline void put_bits(struct gv_encoder *encoder, uint32_t bits, unsigned count)
{
    struct gv_buffer *column = &encoder->columns[GV_COLUMN_TIME_BITS];
    uint64_t all = encoder->bits | (uint64_t)bits << encoder->bit_count;
    count += encoder->bit_count;
    *(uint32_t *)(void *)(column->data + column->size) = (uint32_t)all;
    column->size += (count & 32) / 8;
    encoder->bits = all >> (count & 32);
    encoder->bit_count = count & 31;
}

static GV_ALWAYS_INLINE void put_time(struct gv_encoder *encoder, const struct gv_codec_type *type,
                                      uint64_t time)
{
    struct gv_codec_lane *lane = encoder->lane;
    if (GV_UNLIKELY(encoder->ticker.resolution > 1))
        time = gv_ticks_at(&encoder->ticker, time);
    uint64_t base = gv_codec_time_base(&encoder->codec, lane, type), distance = time - base;
    if (base != lane->time)
        distance = distance << 1 ^ -(distance >> 63);
    gv_codec_learn_time(&encoder->codec, lane, type, time);

    unsigned count = gv_time_bits_of(distance);
    uint8_t size = (uint8_t)(4 * count + (unsigned)(distance >> count));
    if (GV_UNLIKELY(count >= 32)) {
        put_bits(encoder, (uint32_t)distance, 32);
        distance >>= 32;
        count -= 32;
    }
    put_bits(encoder, (uint32_t)distance & ((1U << count) - 1), count);
    put_byte(encoder, GV_COLUMN_TIME_SIZES, size);
}

static void end_run(struct gv_encoder *encoder)
{
    size_t heads = encoder->columns[GV_COLUMN_HEADS].size;
    if (encoder->lane) {
        gv_buffer_varint(&encoder->columns[GV_COLUMN_RUNS], (uint32_t)(encoder->run_cpu + 1));
        gv_buffer_varint(&encoder->columns[GV_COLUMN_RUNS], heads - encoder->run_start);
    }
    encoder->lane = NULL;
    encoder->run_start = heads;
}

static bool begin_run(struct gv_encoder *encoder, uint32_t cpu)
{
    end_run(encoder);
    size_t lane = (uint32_t)(cpu + 1);
    if (!GV_EXTEND(&encoder->codec.lanes, lane + 1)) {
        encoder->codec.failed = true;
        return false;
    }
    encoder->lane = &encoder->codec.lanes.items[lane];
    encoder->run_cpu = cpu;
    encoder->ticker = (struct gv_ticker){lane ? encoder->codec.resolution : 1};
    return true;
}

static void forget(struct gv_encoder *encoder)
{
    gv_codec_reset(&encoder->codec);
    index_empty(&encoder->tasks);
    index_empty(&encoder->shapes);
    index_empty(&encoder->nodes);
}

static bool make_room(struct gv_encoder *encoder)
{
    struct gv_buffer *columns = encoder->columns;
    bool made = gv_buffer_reserve(&columns[GV_COLUMN_HEADS], 2 * (size_t)ROOM_STEP) &&
                gv_buffer_reserve(&columns[GV_COLUMN_TIME_SIZES], ROOM_STEP) &&
                gv_buffer_reserve(&columns[GV_COLUMN_TIME_BITS], 8 * (size_t)(ROOM_STEP + 1));
    encoder->room = made ? ROOM_STEP : 0;
    return made;
}

static inline bool enter_lane(struct gv_encoder *encoder, uint32_t cpu)
{
    return GV_LIKELY(encoder->lane && encoder->run_cpu == cpu) || begin_run(encoder, cpu);
}

/* Puts what every sample begins with, given room for it. Returns its bits of the head. */
static GV_ALWAYS_INLINE uint8_t begin_sample(struct gv_encoder *encoder,
                                             const struct gv_codec_type *type, uint16_t event,
                                             uint64_t time)
{
    if (GV_UNLIKELY(encoder->codec.crowded)) {
        put_byte(encoder, GV_COLUMN_HEADS, GV_HEAD_RESET);
        forget(encoder);
    }
    if (event >= GV_HEAD_EVENT_ESCAPE)
        gv_buffer_varint(&encoder->columns[GV_COLUMN_SMALL], event);
    put_time(encoder, type, time);
    return (uint8_t)(GV_MIN(event, GV_HEAD_EVENT_ESCAPE) << GV_HEAD_EVENT_SHIFT);
}

bool gv_encoder_add(struct gv_encoder *encoder, const struct gv_sample *sample)
{
    if (!enter_lane(encoder, sample->cpu) || (GV_UNLIKELY(!encoder->room) && !make_room(encoder)))
        return true;
    encoder->room--;
    struct gv_codec_type *type = &encoder->codec.types.items[sample->event];
    uint8_t head = begin_sample(encoder, type, sample->event, sample->time);
    if (type->parts != GV_PART_RAW)
        head |= put_parts(encoder, type, sample);
    if (type->parts & GV_PART_RAW) {
        if (fits_layout(type, sample->raw)) {
            head |= put_interned(encoder, type, type->is_switch, sample->raw.data);
        } else {
            head |= GV_HEAD_PLAIN;
            put_plain(encoder, sample);
        }
    }
    put_byte(encoder, GV_COLUMN_HEADS, head);
    encoder->weight += gv_sample_weight(sample);
    return encoder->weight >= FULL_WEIGHT;
}

static GV_ALWAYS_INLINE size_t put_streak(struct gv_encoder *encoder,
                                          const struct gv_codec_type *type, bool is_switch,
                                          const struct gv_streak *streak, size_t count)
{
    const uint8_t *time = streak->time, *raw = streak->raw.data;
    size_t stride = streak->stride, left = count;
    uint16_t event = streak->event;
    for (; left && (!is_switch || names_its_outgoing(type, raw));
         left--, time += stride, raw += stride) {
        uint8_t head = begin_sample(encoder, type, event, gv_load_u64(time));
        put_byte(encoder, GV_COLUMN_HEADS, head | put_interned(encoder, type, is_switch, raw));
    }
    return count - left;
}

size_t gv_encoder_add_streak(struct gv_encoder *encoder, const struct gv_streak *streak)
{
    const struct gv_codec_type *type = &encoder->codec.types.items[streak->event];
    if (type->parts != GV_PART_RAW || !type->size || streak->raw.size != type->size ||
        encoder->weight >= FULL_WEIGHT || !enter_lane(encoder, streak->cpu) ||
        (!encoder->room && !make_room(encoder)))
        return 0;
    size_t most = GV_MIN(streak->count, encoder->room);
    size_t count = type->is_switch ? put_streak(encoder, type, true, streak, most)
                                   : put_streak(encoder, type, false, streak, most);
    encoder->room -= count;
    encoder->weight += count * (GV_SAMPLE_WEIGHT + type->size);
    return count;
}

bool gv_encoder_nearly_full(const struct gv_encoder *encoder)
{
    return encoder->weight >= FULL_WEIGHT - FULL_WEIGHT / 4;
}

static void end_bits(struct gv_encoder *encoder)
{
    gv_buffer_append(&encoder->columns[GV_COLUMN_TIME_BITS], &encoder->bits,
                     (encoder->bit_count + 7) / 8);
    encoder->bits = encoder->bit_count = 0;
    encoder->room = 0;
}

/* Returns the plain size of the frame. */
static size_t make_directory(struct gv_encoder *encoder, uint64_t round_time)
{
    struct gv_buffer *directory = &encoder->directory;
    uint32_t present = 0;
    size_t size = 0;
    for (size_t i = 0; i < GV_COLUMN_COUNT; i++) {
        present |= (uint32_t)(encoder->columns[i].size > 0) << i;
        size += encoder->columns[i].size;
        encoder->codec.failed |= encoder->columns[i].failed;
    }
    directory->size = 0;
    gv_buffer_varint(directory, round_time);
    gv_buffer_varint(directory, present);
    for (size_t i = 0; i < GV_COLUMN_COUNT; i++)
        if (encoder->columns[i].size)
            gv_buffer_varint(directory, encoder->columns[i].size);
    return size + directory->size;
}

int gv_encoder_write(struct gv_encoder *encoder, uint64_t round_time, uint64_t sequence,
                     struct gv_buffer *out, struct gv_error *error)
{
    end_run(encoder);
    end_bits(encoder);
    size_t size = make_directory(encoder, round_time), begin = gv_frame_begin(out);
    if (encoder->codec.failed || encoder->directory.failed)
        return gv_fail_memory(error);
    gv_buffer_varint(out, size);

    struct gv_bytes piece = gv_buffer_bytes(&encoder->directory);
    for (size_t i = 0; i < GV_COLUMN_COUNT; i++) {
        struct gv_buffer *column = &encoder->columns[i];
        if (!column->size)
            continue;
        bool apart = piece.size >= OWN_BLOCK_SIZE;
        if (gv_compress(encoder->compressor, piece, apart ? ZSTD_e_flush : ZSTD_e_continue, out,
                        error) < 0)
            return -1;
        piece = gv_buffer_bytes(column);
        column->size = 0;
    }
    if (gv_compress(encoder->compressor, piece, ZSTD_e_flush, out, error) < 0)
        return -1;
    encoder->run_start = encoder->weight = 0;
    return gv_frame_end(out, begin, GV_FRAME_SAMPLES, GV_FRAME_COMPRESSED, sequence, error);
}

void gv_encoder_reset(struct gv_encoder *encoder)
{
    forget(encoder);
    ZSTD_CCtx_reset(encoder->compressor, ZSTD_reset_session_only);
}

static int set_up(struct gv_encoder *encoder, const Gv__Attrs *attrs, struct gv_error *error)
{
    if (gv_codec_init(&encoder->codec, attrs, error) < 0)
        return -1;
    uint32_t parts = 0;
    GV_EACH (type, &encoder->codec.types)
        parts |= type->parts;
    encoder->compressor =
        gv_compressor_new(parts & GV_PART_USER_STACK ? WINDOW_LOG_FOR_USER_STACKS : WINDOW_LOG);
    if (!encoder->compressor || !index_resize(&encoder->tasks, 256) ||
        !index_resize(&encoder->shapes, 64) || !index_resize(&encoder->nodes, 64))
        return gv_fail_memory(error);
    return 0;
}

struct gv_encoder *gv_encoder_new(const Gv__Attrs *attrs, struct gv_error *error)
{
    GV_AUTO(gv_encoder_free) struct gv_encoder *encoder = calloc(1, sizeof(*encoder));
    if ((encoder ? set_up(encoder, attrs, error) : gv_fail_memory(error)) < 0)
        return NULL;
    return GV_TAKE(encoder);
}

void gv_encoder_free(struct gv_encoder *encoder)
{
    if (!encoder)
        return;
    gv_codec_clear(&encoder->codec);
    for (size_t i = 0; i < GV_COLUMN_COUNT; i++)
        gv_buffer_clear(&encoder->columns[i]);
    gv_buffer_clear(&encoder->directory);
    free(encoder->tasks.slots);
    free(encoder->shapes.slots);
    free(encoder->nodes.slots);
    ZSTD_freeCCtx(encoder->compressor);
    free(encoder);
}
