/*
 * What the encoder and the decoder share. These always hold:
 *
 * - After the same samples, both sides have the same gv_codec. Whatever one predicts, so does the
 *   other, and a failed prediction costs bytes, never accuracy.
 * - An epoch starts with an empty gv_codec and a new zstd stream, so it decodes alone.
 * - Tasks, shapes and stack nodes are numbered in order of first use. Number 0 is all zeroes, and
 *   the number after the last announces a new one.
 * - Every table has a limit. Once one is passed the codec is `crowded`, and the next thing in the
 *   columns is a reset; the decoder refuses anything else.
 * - Offsets into raw records are checked once, when the attrs are taken in.
 * - Only padding, the bytes outside every field of a Layout, is not kept: it decodes as zeroes.
 *
 * docs/format.md gives the coding itself.
 */
#pragma once

#include "common/buffer.h"
#include "common/cursor.h"
#include "common/map.h"
#include "common/vector.h"
#include "protocol/capture.pb-c.h"
#include "protocol/sample.h"
#include "protocol/times.h"

enum gv_column {
    GV_COLUMN_RUNS,
    GV_COLUMN_HEADS,
    GV_COLUMN_TIME_SIZES,
    GV_COLUMN_TIME_BITS,
    GV_COLUMN_TASKS,
    GV_COLUMN_SHAPES,
    GV_COLUMN_NEW,
    GV_COLUMN_SMALL,
    GV_COLUMN_STACKS,
    GV_COLUMN_ADDRESSES,
    GV_COLUMN_WORDS,
    GV_COLUMN_RAW,
    GV_COLUMN_USER_RUNS,
    GV_COLUMN_USER_BYTES,
    GV_COLUMN_COUNT,
};

/* The byte that opens each sample. */
enum gv_head {
    GV_HEAD_NEW_IDS = 1 << 0,
    GV_HEAD_NEW_RUNNING = 1 << 1,
    GV_HEAD_NEW_SHAPE = 1 << 2,

    GV_HEAD_SUBJECT_MASK = 3 << 3,
    GV_HEAD_SUBJECT_USUAL = 0 << 3,
    GV_HEAD_SUBJECT_RECENT = 1 << 3,
    GV_HEAD_SUBJECT_NAMED = 2 << 3,
    GV_HEAD_PLAIN = 3 << 3, /* the raw record does not fit its layout */

    GV_HEAD_EVENT_SHIFT = 5,
    GV_HEAD_EVENT_ESCAPE = 7,
    GV_HEAD_RESET = 0xff, /* no sample has a plain record and a new shape */
};

/* How a sample's ip is given, beside 0 and 1 for a delta from the last in that half. */
enum {
    GV_IP_INNERMOST = 2,
    GV_IP_KNOWN = 3,
};

enum {
    GV_MAX_SHAPE_WORDS = 15,
    GV_MAX_LAYOUT_SIZE = 256,
    GV_CODEC_MAX_TASKS = 32768,
    GV_CODEC_MAX_SHAPES = 4096,
    GV_CODEC_MAX_NODES = 65536,
    GV_CODEC_MAX_HISTORY = 4 << 20,
    /* A sample weighs this, plus its parts of varying length. A frame's weight is limited. */
    GV_SAMPLE_WEIGHT = 64,
    GV_MAX_FRAME_WEIGHT = 16 << 20,
};

/* A task as a raw record names it. A new name or priority makes a new one. */
struct gv_codec_key {
    uint8_t comm[GV_COMM_SIZE];
    uint32_t tid;
    uint32_t priority;
};

struct gv_codec_task {
    struct gv_codec_key key;
    /* Each pair is indexed by gv_codec_type.is_switch. */
    uint16_t usual[2]; /* whom it last woke; who last followed it */
    uint16_t shape[2];
    int32_t pid; /* the ids that samples last gave while it ran */
    int32_t tid;
    struct gv_stay stay;
    uint32_t serial; /* the decoder's own, of the last copy that it gave out; or 0 */
};

/* All of a raw record that is not a task: its flags, state and so on. */
struct gv_codec_shape {
    uint32_t event; /* plus one */
    uint32_t words[GV_MAX_SHAPE_WORDS];
};

/* A stack is a path in a tree whose root is the outermost caller. */
struct gv_codec_node {
    uint64_t address;
    uint32_t parent;
    uint32_t depth;
};

struct gv_codec_lane {
    uint64_t time;  /* of its last sample that was not the timer's */
    uint64_t beat;  /* of its last that was */
    uint64_t ip[2]; /* the last with its top bit clear, and set */
    uint16_t running;
    uint16_t recent; /* the task that last left this CPU, or was woken from it */
};

struct gv_codec_slot {
    uint32_t comm;
    uint32_t tid;
    uint32_t priority;
};

struct gv_codec_type {
    uint32_t parts;
    uint32_t size; /* of its layout, or 0 */
    bool is_switch;
    uint32_t running;
    struct gv_codec_slot subject;
    struct gv_codec_slot outgoing;
    uint32_t shape_event; /* what its shapes have as their `event` */
    uint32_t word_count;
    struct {
        uint32_t offset;
        uint32_t mask;
    } words[GV_MAX_SHAPE_WORDS];
    uint32_t stack_pointer; /* its place among the registers */
    uint32_t beat;          /* a timer's period in ticks; else 0 */
    uint64_t period;        /* the last */
};

struct gv_codec {
    GV_VECTOR(struct gv_codec_type) types;
    GV_VECTOR(struct gv_codec_lane) lanes; /* by CPU, plus one */
    GV_VECTOR(struct gv_codec_task) tasks;
    GV_VECTOR(struct gv_codec_shape) shapes;
    GV_VECTOR(struct gv_codec_node) nodes;
    struct gv_map histories;
    size_t history_size;
    uint32_t resolution; /* of the times of CPUs' samples; at least 1 */
    bool crowded;
    bool failed; /* out of memory */
};

int gv_codec_init(struct gv_codec *codec, const Gv__Attrs *attrs, struct gv_error *error);
void gv_codec_reset(struct gv_codec *codec);
void gv_codec_clear(struct gv_codec *codec);

/* Whether the codec can use a layout. */
bool gv_codec_accepts(const Gv__Layout *layout);

/* These return the new entry's number, or set `failed` and return 0. */
uint32_t gv_codec_add_task(struct gv_codec *codec, const struct gv_codec_key *key);
uint32_t gv_codec_add_shape(struct gv_codec *codec, const struct gv_codec_shape *shape);
uint32_t gv_codec_add_node(struct gv_codec *codec, uint32_t parent, uint64_t address);

/*
 * What a part of this event last held on this CPU, or for user registers and stacks in this thread,
 * padded with zeroes to `size`; or NULL.
 */
uint8_t *gv_codec_history(struct gv_codec *codec, const struct gv_sample *sample, enum gv_part part,
                          size_t size);

/* The address that a sample's ip is most likely to be, given its stack; or 0. */
uint64_t gv_codec_innermost(const struct gv_sample *sample, uint32_t parts);

/* What a sample's time is measured from. The distance has a sign if that is not `lane->time`. */
static inline uint64_t gv_codec_time_base(const struct gv_codec *codec,
                                          const struct gv_codec_lane *lane,
                                          const struct gv_codec_type *type)
{
    if (type->is_switch)
        return lane->time + codec->tasks.items[lane->running].stay.expected;
    return type->beat ? gv_next_beat(lane->beat, type->beat, lane->time) : lane->time;
}

static inline void gv_codec_learn_time(struct gv_codec *codec, struct gv_codec_lane *lane,
                                       const struct gv_codec_type *type, uint64_t time)
{
    if (type->is_switch)
        gv_stay_learn(&codec->tasks.items[lane->running].stay, time - lane->time);
    *(!type->is_switch && type->beat ? &lane->beat : &lane->time) = time;
}

/* Takes in that `running` switched to, or woke, `subject`. */
static inline void gv_codec_learn(struct gv_codec *codec, struct gv_codec_lane *lane,
                                  bool is_switch, uint32_t running, uint32_t subject,
                                  uint32_t shape)
{
    codec->tasks.items[running].usual[is_switch] = (uint16_t)subject;
    codec->tasks.items[is_switch ? running : subject].shape[is_switch] = (uint16_t)shape;
    lane->recent = (uint16_t)(is_switch ? running : subject);
    if (is_switch)
        lane->running = (uint16_t)subject;
}

static inline size_t gv_sample_weight(const struct gv_sample *sample)
{
    const struct gv_sample_extra *extra = sample->extra;
    size_t weight = GV_SAMPLE_WEIGHT + sample->raw.size;
    if (extra)
        weight += (extra->stack.count + extra->values.count + extra->registers.count) * 8 +
                  extra->user_stack.size;
    return weight;
}
