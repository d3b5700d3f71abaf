#include "protocol/decoder.h"

#include "common/cpuset.h"
#include "common/memory.h"
#include "protocol/compress.h"
#include "protocol/user_stack.h"

enum {
    /* A run is taken in parts of at most this many samples, for which there is room beforehand. */
    PART_LENGTH = 1024
};

/* A copy of a shape among the entries. */
struct shape_copy {
    uint32_t serial; /* or 0 */
    uint32_t event;  /* plus one. The format lets types share a shape, though no encoder does. */
};

struct gv_decoder {
    struct gv_codec codec;
    struct gv_cursor columns[GV_COLUMN_COUNT];
    struct gv_codec_lane *lane;
    uint64_t bits_taken; /* of the times' low bits */
    struct gv_buffer plain;
    ZSTD_DCtx *decompressor;
    uint32_t highest_cpu;
    bool keeps_interned[GV_MAX_EVENT_TYPES];

    /* What the frame at hand goes into. */
    struct gv_batch *batch;
    struct gv_entries *entries; /* or NULL */
    size_t weight;

    /* Each task and shape that is copied into entries gets the next serial number. So one that
     * is above these two tells the place of a copy in the entries at hand. */
    uint32_t tasks_before, shapes_before;
    uint32_t last_task, last_shape;
    GV_VECTOR(struct shape_copy) shape_copies; /* by the codec's numbers */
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
    return gv_arena_alloc(&decoder->batch->arena, size);
}

static GV_APART uint32_t take_new_task(struct gv_decoder *decoder)
{
    struct gv_codec_key key;
    gv_cursor_copy(&decoder->columns[GV_COLUMN_NEW], &key, sizeof(key));
    return gv_codec_add_task(&decoder->codec, &key);
}

static inline uint32_t take_task(struct gv_decoder *decoder)
{
    size_t known = decoder->codec.tasks.count;
    uint32_t number = gv_cursor_bounded(&decoder->columns[GV_COLUMN_TASKS], known);
    return GV_LIKELY(number < known) ? number : take_new_task(decoder);
}

static GV_APART uint32_t take_new_shape(struct gv_decoder *decoder,
                                        const struct gv_codec_type *type)
{
    struct gv_codec_shape shape = {.event = type->shape_event};
    gv_cursor_copy(&decoder->columns[GV_COLUMN_NEW], shape.words,
                   type->word_count * sizeof(uint32_t));
    GV_PUSH(&decoder->shape_copies, (struct shape_copy){0});
    return gv_codec_add_shape(&decoder->codec, &shape);
}

static inline uint32_t take_shape(struct gv_decoder *decoder, const struct gv_codec_type *type)
{
    size_t known = decoder->codec.shapes.count;
    uint32_t number = gv_cursor_bounded(&decoder->columns[GV_COLUMN_SHAPES], known);
    return GV_LIKELY(number < known) ? number : take_new_shape(decoder, type);
}

/* The numbers that a raw record is made of. */
struct interned {
    uint32_t running;
    uint32_t subject;
    uint32_t shape;
};

static inline struct interned take_numbers(struct gv_decoder *decoder, struct gv_codec_lane *lane,
                                           const struct gv_codec_type *type, uint8_t head)
{
    struct gv_codec *codec = &decoder->codec;
    bool is_switch = type->is_switch;
    uint32_t running = lane->running;
    if (GV_UNLIKELY(head & GV_HEAD_NEW_RUNNING) && is_switch)
        running = take_task(decoder);
    uint32_t subject = head & GV_HEAD_SUBJECT_NAMED ? take_task(decoder)
                       : head & GV_HEAD_SUBJECT_RECENT
                           ? lane->recent
                           : codec->tasks.items[running].usual[is_switch];
    uint32_t shape = head & GV_HEAD_NEW_SHAPE
                         ? take_shape(decoder, type)
                         : codec->tasks.items[is_switch ? running : subject].shape[is_switch];
    gv_codec_learn(codec, lane, is_switch, running, subject, shape);
    return (struct interned){running, subject, shape};
}

/* A new raw record that has a shape's words, and zeroes elsewhere. */
static inline uint8_t *new_raw(struct gv_decoder *decoder, const struct gv_codec_type *type,
                               uint32_t shape)
{
    uint8_t *raw = allocate(decoder, GV_MAX(type->size, GV_USUAL_RAW_SIZE));
    memset(raw, 0, GV_USUAL_RAW_SIZE);
    if (type->size > GV_USUAL_RAW_SIZE)
        memset(raw, 0, type->size);
    const uint32_t *words = decoder->codec.shapes.items[shape].words;
    for (uint32_t i = 0; i < type->word_count; i++)
        memcpy(raw + type->words[i].offset, &words[i], sizeof(uint32_t));
    return raw;
}

static void take_interned(struct gv_decoder *decoder, const struct gv_codec_type *type,
                          uint8_t head, struct gv_sample *sample)
{
    struct interned numbers = take_numbers(decoder, decoder->lane, type, head);
    const struct gv_codec_task *tasks = decoder->codec.tasks.items;
    uint32_t running_tid = head & GV_HEAD_NEW_RUNNING && !type->is_switch
                               ? gv_cursor_bounded(&decoder->columns[GV_COLUMN_SMALL], UINT32_MAX)
                               : tasks[numbers.running].key.tid;
    uint8_t *raw = new_raw(decoder, type, numbers.shape);
    memcpy(raw + type->running, &running_tid, sizeof(running_tid));
    gv_fill_slot(raw, &type->subject, &tasks[numbers.subject].key);
    if (type->is_switch)
        gv_fill_slot(raw, &type->outgoing, &tasks[numbers.running].key);
    sample->raw = (struct gv_bytes){raw, type->size};
}

static GV_APART uint32_t copy_task(struct gv_decoder *decoder, struct gv_codec_task *task)
{
    task->serial = ++decoder->last_task;
    GV_PUSH(&decoder->entries->tasks, task->key);
    return (uint32_t)decoder->entries->tasks.count - 1;
}

/* Returns where the entries have a task. */
static inline uint16_t place_task(struct gv_decoder *decoder, uint32_t number)
{
    struct gv_codec_task *task = &decoder->codec.tasks.items[number];
    return (uint16_t)(GV_LIKELY(task->serial > decoder->tasks_before)
                          ? task->serial - decoder->tasks_before - 1
                          : copy_task(decoder, task));
}

static GV_APART uint32_t copy_shape(struct gv_decoder *decoder, const struct gv_codec_type *type,
                                    uint32_t number)
{
    decoder->shape_copies.items[number] =
        (struct shape_copy){++decoder->last_shape, type->shape_event};
    GV_PUSH(&decoder->entries->shapes,
            (struct gv_entry_shape){.raw = new_raw(decoder, type, number),
                                    .size = type->size,
                                    .event = (uint16_t)(type->shape_event - 1),
                                    .is_switch = type->is_switch,
                                    .running = type->running,
                                    .subject = type->subject,
                                    .outgoing = type->outgoing});
    return (uint32_t)decoder->entries->shapes.count - 1;
}

static inline uint16_t place_shape(struct gv_decoder *decoder, const struct gv_codec_type *type,
                                   uint32_t number)
{
    struct shape_copy copy = decoder->shape_copies.items[number];
    return (
        uint16_t)(GV_LIKELY(copy.serial > decoder->shapes_before && copy.event == type->shape_event)
                      ? copy.serial - decoder->shapes_before - 1
                      : copy_shape(decoder, type, number));
}

/* Returns a copy that outlives the next frame. */
static struct gv_bytes keep(struct gv_decoder *decoder, const uint8_t *data, size_t size)
{
    return (struct gv_bytes){size ? memcpy(allocate(decoder, size), data, size) : NULL, size};
}

static void take_plain(struct gv_decoder *decoder, struct gv_sample *sample)
{
    struct gv_cursor *column = &decoder->columns[GV_COLUMN_RAW];
    size_t size = gv_cursor_bounded(column, GV_MAX_PART_SIZE);
    uint8_t *last = gv_codec_history(&decoder->codec, sample, GV_PART_RAW, (size + 3) / 4 * 4);
    uint8_t flags = 0;
    for (size_t offset = 0; offset < size; offset += 4, flags >>= 1) {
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
    for (size_t i = 0; i < count; i++) {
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
    if (!size)
        return (struct gv_bytes){0};
    uint8_t *stack = allocate(decoder, size);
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

/* Up to 32 bits from a place within a column. A word can be read at the end of any column. */
static inline uint64_t bits_at(const uint8_t *column, uint64_t place, unsigned count)
{
    return gv_load_u64(column + place / 8) >> place % 8 & ((1ULL << count) - 1);
}

static inline uint64_t take_bits(struct gv_decoder *decoder, unsigned count)
{
    struct gv_cursor *column = &decoder->columns[GV_COLUMN_TIME_BITS];
    decoder->bits_taken += count;
    if (GV_LIKELY(decoder->bits_taken <= 8 * (uint64_t)gv_cursor_left(column)))
        return bits_at(column->at, decoder->bits_taken - count, count);
    gv_cursor_reject(column);
    return 0;
}

/* A distance from any base but the lane's own time has a sign, in its lowest bit. */
static inline uint64_t add_distance(uint64_t base, uint64_t distance, uint64_t has_sign)
{
    return base + (distance >> has_sign ^ -(distance & has_sign));
}

static inline uint64_t take_distance(struct gv_decoder *decoder, uint8_t size)
{
    unsigned count = gv_time_bits_in(size);
    uint64_t distance =
        (uint64_t)(size - 4 * count) << count | take_bits(decoder, GV_MIN(count, 32));
    if (GV_UNLIKELY(count > 32))
        distance |= take_bits(decoder, count - 32) << 32;
    return distance;
}

/* In ticks. */
static inline uint64_t take_time(struct gv_decoder *decoder, struct gv_codec_lane *lane,
                                 const struct gv_codec_type *type)
{
    uint64_t distance =
        take_distance(decoder, gv_cursor_u8(&decoder->columns[GV_COLUMN_TIME_SIZES]));
    uint64_t base = gv_codec_time_base(&decoder->codec, lane, type);
    uint64_t time = add_distance(base, distance, base != lane->time);
    gv_codec_learn_time(&decoder->codec, lane, type, time);
    return time;
}

/* Takes all but the time of a sample that does not stay interned. False if it is malformed. */
static GV_APART bool take_sample(struct gv_decoder *decoder, uint8_t head, struct gv_entry *entry)
{
    struct gv_codec_type *type = &decoder->codec.types.items[entry->form];
    entry->sample = (uint32_t)decoder->batch->samples.count;
    GV_PUSH(&decoder->batch->samples,
            (struct gv_sample){.time = entry->time, .cpu = entry->lane - 1U, .event = entry->form});
    struct gv_sample *sample = &GV_LAST(&decoder->batch->samples);
    if (type->parts != GV_PART_RAW)
        take_parts(decoder, type, head, sample);
    if (type->parts & GV_PART_RAW) {
        if ((head & GV_HEAD_SUBJECT_MASK) == GV_HEAD_PLAIN)
            take_plain(decoder, sample);
        else if (type->size)
            take_interned(decoder, type, head, sample);
        else
            return false;
    }
    decoder->weight += gv_sample_weight(sample);
    return true;
}

static inline void take_entry(struct gv_decoder *decoder, struct gv_codec_lane *lane,
                              const struct gv_codec_type *type, uint8_t head,
                              struct gv_entry *entry)
{
    struct interned numbers = take_numbers(decoder, lane, type, head);
    entry->running = place_task(decoder, numbers.running);
    entry->subject = place_task(decoder, numbers.subject);
    entry->form = GV_FIRST_SHAPE + place_shape(decoder, type, numbers.shape);
    decoder->weight += GV_SAMPLE_WEIGHT + type->size;
}

/* Reads a number of one or two bytes, and moves `at` past it. Returns UINT32_MAX for any other. */
static inline uint32_t short_number(const uint8_t **at, const struct gv_cursor *column)
{
    uint32_t bytes = gv_load_u16(*at), more = bytes >> 7 & 1, both = bytes & (0x7f | -more << 8);
    *at += 1 + more;
    return GV_LIKELY(both < 0x8000 && *at <= column->end) ? (both & 0x7f) | both >> 8 << 7
                                                          : UINT32_MAX;
}

/*
 * Does the work of take_entry for a streak of switches of one type. `entries` follow that of such a
 * switch. It stops before the first that needs more, as one with a new task does, and returns how
 * many it took. `leavers` gets the number of each task that leaves.
 */
static GV_APART size_t take_switch_entries(struct gv_decoder *decoder, uint32_t shape_event,
                                           struct gv_bytes heads, struct gv_entry *entries,
                                           uint16_t *leavers)
{
    struct gv_cursor *columns = decoder->columns;
    struct gv_codec_task *tasks = decoder->codec.tasks.items;
    uint32_t running = decoder->lane->running, recent = decoder->lane->recent;
    uint32_t usual_head = (shape_event - 1) << GV_HEAD_EVENT_SHIFT;
    struct gv_codec_task *task = &tasks[running];
    size_t taken = 0;
    for (struct gv_entry *entry = entries; taken < heads.size; taken++, entry++) {
        uint32_t head = heads.data[taken] ^ usual_head;
        uint32_t subject = task->usual[true], shape = task->shape[true];
        const uint8_t *task_at = columns[GV_COLUMN_TASKS].at;
        const uint8_t *shape_at = columns[GV_COLUMN_SHAPES].at;
        if (head & GV_HEAD_NEW_SHAPE) {
            shape = short_number(&shape_at, &columns[GV_COLUMN_SHAPES]);
            if (shape >= decoder->codec.shapes.count)
                break;
            head ^= GV_HEAD_NEW_SHAPE;
        }
        if (head == GV_HEAD_SUBJECT_NAMED) {
            subject = short_number(&task_at, &columns[GV_COLUMN_TASKS]);
            if (subject >= decoder->codec.tasks.count)
                break;
        } else if (head == GV_HEAD_SUBJECT_RECENT) {
            subject = recent;
        } else if (head != GV_HEAD_SUBJECT_USUAL) {
            break;
        }
        struct gv_codec_task *next = &tasks[subject];
        struct shape_copy copy = decoder->shape_copies.items[shape];
        if (next->serial <= decoder->tasks_before || copy.serial <= decoder->shapes_before ||
            copy.event != shape_event)
            break;
        entry->form = (uint16_t)(GV_FIRST_SHAPE + copy.serial - decoder->shapes_before - 1);
        entry->subject = (uint16_t)(next->serial - decoder->tasks_before - 1);
        task->usual[true] = (uint16_t)subject;
        task->shape[true] = (uint16_t)shape;
        columns[GV_COLUMN_TASKS].at = task_at;
        columns[GV_COLUMN_SHAPES].at = shape_at;
        leavers[taken] = (uint16_t)running;
        recent = running;
        running = subject;
        task = next;
    }
    decoder->lane->running = (uint16_t)running;
    decoder->lane->recent = (uint16_t)recent;
    return taken;
}

/* Does the work of take_time for those switches, and completes their entries. */
static GV_APART void take_switch_times(struct gv_decoder *decoder, const uint16_t *leavers,
                                       size_t count, uint64_t resolution, struct gv_entry *entries)
{
    const uint8_t *sizes = gv_cursor_take(&decoder->columns[GV_COLUMN_TIME_SIZES], count);
    struct gv_codec_task *tasks = decoder->codec.tasks.items;
    struct gv_cursor bits = decoder->columns[GV_COLUMN_TIME_BITS];
    uint64_t time = decoder->lane->time, bits_taken = decoder->bits_taken;
    uint64_t bit_count = 8 * (uint64_t)gv_cursor_left(&bits);
    for (size_t i = 0; i < count; i++) {
        unsigned length = gv_time_bits_in(sizes[i]);
        uint64_t distance;
        if (GV_LIKELY(length <= 32 && bits_taken + length <= bit_count)) {
            distance =
                (uint64_t)(sizes[i] - 4 * length) << length | bits_at(bits.at, bits_taken, length);
            bits_taken += length;
        } else {
            decoder->bits_taken = bits_taken;
            distance = take_distance(decoder, sizes[i]);
            bits_taken = decoder->bits_taken;
        }
        struct gv_stay *stay = &tasks[leavers[i]].stay;
        uint64_t ticks = add_distance(stay->expected, distance, stay->expected != 0);
        gv_stay_learn(stay, ticks);
        time += ticks;
        entries[i].time = time * resolution;
        entries[i].lane = (entries + i - 1)->lane;
        entries[i].running = (entries + i - 1)->subject;
    }
    decoder->bits_taken = bits_taken;
    decoder->lane->time = time;
}

/* Two short loops keep in registers what one long one could not. Returns how many it took. */
static size_t take_switches(struct gv_decoder *decoder, const struct gv_codec_type *type,
                            struct gv_bytes heads, uint64_t resolution, struct gv_entry *entries)
{
    uint16_t leavers[PART_LENGTH];
    heads.size = GV_MIN(heads.size, gv_cursor_left(&decoder->columns[GV_COLUMN_TIME_SIZES]));
    size_t count = take_switch_entries(decoder, type->shape_event, heads, entries, leavers);
    take_switch_times(decoder, leavers, count, resolution, entries);
    decoder->weight += count * (GV_SAMPLE_WEIGHT + type->size);
    return count;
}

static void reset_codec(struct gv_decoder *decoder)
{
    gv_codec_reset(&decoder->codec);
    decoder->shape_copies.count = 0;
    GV_PUSH(&decoder->shape_copies, (struct shape_copy){0});
}

/* Whether the 16 bits of an entry can name all the tasks and shapes of another part. */
static bool can_intern(const struct gv_entries *entries)
{
    return entries && entries->tasks.count + 2 * (size_t)PART_LENGTH <= UINT16_MAX &&
           GV_FIRST_SHAPE + entries->shapes.count + PART_LENGTH <= UINT16_MAX;
}

/* Returns the end of the entries that it wrote from `entry` on, or NULL if the next is malformed.
 */
static struct gv_entry *take_part(struct gv_decoder *decoder, uint16_t lane_number,
                                  struct gv_bytes heads, struct gv_entry *entry)
{
    struct gv_codec *codec = &decoder->codec;
    struct gv_codec_lane *lane = decoder->lane = &codec->lanes.items[lane_number];
    uint64_t resolution = lane_number ? codec->resolution : 1;
    bool interns = can_intern(decoder->entries);
    for (const uint8_t *at = heads.data, *end = at + heads.size; at < end; at++) {
        uint8_t head = *at;
        if (GV_UNLIKELY(codec->crowded)) {
            if (head != GV_HEAD_RESET)
                return NULL;
            reset_codec(decoder);
            continue;
        }
        uint32_t event = head >> GV_HEAD_EVENT_SHIFT;
        if (GV_UNLIKELY(event == GV_HEAD_EVENT_ESCAPE))
            event = gv_cursor_bounded(&decoder->columns[GV_COLUMN_SMALL], GV_MAX_EVENT_TYPES);
        if (GV_UNLIKELY(event >= codec->types.count))
            return NULL;
        const struct gv_codec_type *type = &codec->types.items[event];
        entry->time = take_time(decoder, lane, type) * resolution;
        entry->lane = lane_number;
        if (interns && decoder->keeps_interned[event] &&
            (head & GV_HEAD_SUBJECT_MASK) != GV_HEAD_PLAIN &&
            (type->is_switch || !(head & GV_HEAD_NEW_RUNNING))) {
            take_entry(decoder, lane, type, head, entry++);
            bool streak = type->is_switch && event < GV_HEAD_EVENT_ESCAPE && !codec->crowded &&
                          at + 1 < end && at[1] >> GV_HEAD_EVENT_SHIFT == event;
            struct gv_bytes rest = {at + 1, (size_t)(end - at - 1)};
            size_t more = streak ? take_switches(decoder, type, rest, resolution, entry) : 0;
            at += more;
            entry += more;
        } else {
            entry->form = (uint16_t)event;
            if (!take_sample(decoder, head, entry++))
                return NULL;
        }
        if (GV_UNLIKELY(decoder->weight > GV_MAX_FRAME_WEIGHT))
            break;
    }
    return entry;
}

static int take_run(struct gv_decoder *decoder, uint16_t lane, struct gv_bytes heads,
                    struct gv_error *error)
{
    struct gv_entries *entries = decoder->entries;
    struct gv_entry unwanted[PART_LENGTH];
    if (heads.size && lane > decoder->highest_cpu + 1)
        return gv_fail(error, "CPU %u is over the limit", lane - 1U);
    GV_EXTEND(&decoder->codec.lanes, (size_t)lane + 1);
    for (size_t done = 0; done < heads.size; done += PART_LENGTH) {
        struct gv_bytes part = {heads.data + done, GV_MIN(heads.size - done, PART_LENGTH)};
        if (entries)
            GV_RESERVE(&entries->list, entries->list.count + part.size);
        struct gv_entry *first = entries ? entries->list.items + entries->list.count : unwanted;
        struct gv_entry *end = take_part(decoder, lane, part, first);
        if (!end)
            return gv_fail(error, "a sample of a frame is malformed");
        if (decoder->weight > GV_MAX_FRAME_WEIGHT)
            return gv_fail(error, "the samples of a frame are over the limit of %d bytes",
                           GV_MAX_FRAME_WEIGHT);
        if (entries)
            entries->list.count += (size_t)(end - first);
    }
    return 0;
}

static int take_runs(struct gv_decoder *decoder, struct gv_error *error)
{
    struct gv_cursor *runs = &decoder->columns[GV_COLUMN_RUNS];
    struct gv_cursor *heads = &decoder->columns[GV_COLUMN_HEADS];
    struct gv_cursor *bits = &decoder->columns[GV_COLUMN_TIME_BITS];
    decoder->bits_taken = decoder->weight = 0;
    while (gv_cursor_left(runs)) {
        uint16_t lane = (uint16_t)gv_cursor_bounded(runs, GV_HIGHEST_CPU + 1);
        if (take_run(decoder, lane, gv_cursor_bytes(heads, gv_cursor_varint(runs)), error) < 0)
            return -1;
    }
    /* That column is padded, by less than a word of 32 bits. */
    if (!bits->failed)
        gv_cursor_take(bits, GV_MIN((decoder->bits_taken + 31) / 8, gv_cursor_left(bits)));
    return 0;
}

static int find_columns(struct gv_decoder *decoder, uint64_t *round_time, struct gv_error *error)
{
    gv_buffer_append(&decoder->plain, &(uint64_t){0}, sizeof(uint64_t)); /* see bits_at */
    struct gv_cursor cursor =
        gv_cursor_over(decoder->plain.data, decoder->plain.size - sizeof(uint64_t));
    *round_time = gv_cursor_varint(&cursor);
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
                  struct gv_entries *entries, struct gv_error *error)
{
    uint64_t round_time;
    decoder->batch = batch;
    decoder->entries = entries;
    if (gv_decompress(decoder->decompressor, frame->payload, &decoder->plain, error) < 0 ||
        find_columns(decoder, &round_time, error) < 0 || take_runs(decoder, error) < 0)
        return -1;
    for (size_t i = 0; i < GV_COLUMN_COUNT; i++) {
        const struct gv_cursor *column = &decoder->columns[i];
        if (column->failed || gv_cursor_left(column))
            return gv_fail(error, "column %zu of a samples frame is malformed at byte %zu", i,
                           gv_cursor_offset(column));
    }
    batch->round_time = round_time;
    return 0;
}

int gv_decoder_read(struct gv_decoder *decoder, const struct gv_frame *frame,
                    struct gv_batch *batch, struct gv_error *error)
{
    gv_batch_reset(batch);
    if (decode(decoder, frame, batch, NULL, error) == 0)
        return 0;
    gv_batch_reset(batch);
    return -1;
}

void gv_decoder_limit_cpus(struct gv_decoder *decoder, uint32_t highest)
{
    decoder->highest_cpu = highest;
}

void gv_decoder_keep_interned(struct gv_decoder *decoder, uint32_t type)
{
    const struct gv_codec_type *known = &decoder->codec.types.items[type];
    decoder->keeps_interned[type] = known->size && known->parts == GV_PART_RAW;
}

int gv_decoder_add(struct gv_decoder *decoder, const struct gv_frame *frame, struct gv_batch *batch,
                   struct gv_entries *entries, struct gv_error *error)
{
    size_t sample_count = batch->samples.count, entry_count = entries->list.count;
    decoder->tasks_before = decoder->last_task - (uint32_t)entries->tasks.count;
    decoder->shapes_before = decoder->last_shape - (uint32_t)entries->shapes.count;
    /* The serial numbers must not wrap, so an epoch that has used half of them interns no more. */
    if (GV_MAX(decoder->last_task, decoder->last_shape) > INT32_MAX)
        memset(decoder->keeps_interned, 0, sizeof(decoder->keeps_interned));
    if (decode(decoder, frame, batch, entries, error) == 0)
        return 0;
    batch->samples.count = sample_count;
    entries->list.count = entry_count;
    return -1;
}

void gv_decoder_reset(struct gv_decoder *decoder)
{
    reset_codec(decoder);
    decoder->last_task = decoder->last_shape = 0;
    ZSTD_DCtx_reset(decoder->decompressor, ZSTD_reset_session_only);
}

struct gv_decoder *gv_decoder_new(const Gv__Attrs *attrs, struct gv_error *error)
{
    GV_AUTO(gv_decoder_free) struct gv_decoder *decoder = GV_NEW(struct gv_decoder);
    decoder->highest_cpu = GV_HIGHEST_CPU;
    decoder->decompressor = gv_must_exist(gv_decompressor_new());
    GV_PUSH(&decoder->shape_copies, (struct shape_copy){0});
    return gv_codec_init(&decoder->codec, attrs, error) < 0 ? NULL : GV_TAKE(decoder);
}

void gv_decoder_free(struct gv_decoder *decoder)
{
    if (!decoder)
        return;
    gv_codec_clear(&decoder->codec);
    gv_buffer_clear(&decoder->plain);
    GV_RELEASE(&decoder->shape_copies);
    ZSTD_freeDCtx(decoder->decompressor);
    free(decoder);
}
