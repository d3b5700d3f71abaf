#include "protocol/user_stack.h"

enum {
    WORD = 4,
    LEAST_RING = 8192,
    /* In words: those compared at once, and the most that are cheaper sent than skipped. */
    STRIDE = 16,
    SMALL_GAP = 3,
};

struct ring {
    uint8_t *data; /* NULL if out of memory */
    size_t count;  /* of words: a power of two */
    size_t first;  /* the word at the stack pointer */
};

static struct ring ring_of(struct gv_codec *codec, const struct gv_sample *sample, size_t size)
{
    size_t capacity = LEAST_RING;
    while (capacity < size)
        capacity *= 2;
    struct gv_words registers = sample->extra->registers;
    uint32_t place = codec->types.items[sample->event].stack_pointer;
    uint64_t address = place < registers.count ? gv_word(registers, place) : 0;
    return (struct ring){gv_codec_history(codec, sample, GV_PART_USER_STACK, capacity),
                         capacity / WORD, (size_t)(address / WORD)};
}

static inline size_t place_of(struct ring ring, size_t index)
{
    return (ring.first + index) & (ring.count - 1);
}

static inline uint8_t *word_of(struct ring ring, size_t index)
{
    return ring.data + place_of(ring, index) * WORD;
}

static void remember(struct ring ring, size_t index, const uint8_t *words, size_t count)
{
    size_t before_end = GV_MIN(count, ring.count - place_of(ring, index));
    memcpy(word_of(ring, index), words, before_end * WORD);
    memcpy(ring.data, words + before_end * WORD, (count - before_end) * WORD);
}

static inline bool is_same(struct ring ring, const uint8_t *stack, size_t index)
{
    return gv_load_u32(word_of(ring, index)) == gv_load_u32(stack + index * WORD);
}

/* Returns the first word from `at` that has changed, or `count`. */
static size_t skip_same(struct ring ring, const uint8_t *stack, size_t at, size_t count)
{
    while (at < count) {
        if (count - at >= STRIDE && ring.count - place_of(ring, at) >= STRIDE &&
            !memcmp(word_of(ring, at), stack + at * WORD, (size_t)STRIDE * WORD)) {
            at += STRIDE;
            continue;
        }
        for (size_t end = GV_MIN(at + STRIDE, count); at < end; at++)
            if (!is_same(ring, stack, at))
                return at;
    }
    return at;
}

/* Returns the word after the changes that begin at `at`. */
static size_t skip_changed(struct ring ring, const uint8_t *stack, size_t at, size_t count)
{
    size_t end = at;
    for (; at < count && at - end <= SMALL_GAP; at++)
        if (!is_same(ring, stack, at))
            end = at + 1;
    return end;
}

void gv_user_stack_put(struct gv_codec *codec, const struct gv_sample *sample,
                       struct gv_buffer *columns)
{
    struct gv_buffer *runs = &columns[GV_COLUMN_USER_RUNS], *bytes = &columns[GV_COLUMN_USER_BYTES];
    struct gv_bytes stack = sample->extra->user_stack;
    struct ring ring = ring_of(codec, sample, stack.size);
    size_t count = stack.size / WORD;
    for (size_t at = 0; ring.data && at < count;) {
        size_t first = skip_same(ring, stack.data, at, count);
        gv_buffer_varint(runs, first - at);
        if (first == count)
            break;
        at = skip_changed(ring, stack.data, first, count);
        gv_buffer_varint(runs, at - first - 1);
        gv_buffer_append(bytes, stack.data + first * WORD, (at - first) * WORD);
        remember(ring, first, stack.data + first * WORD, at - first);
    }
    gv_buffer_append(bytes, stack.data + count * WORD, stack.size % WORD);
}

void gv_user_stack_take(struct gv_codec *codec, const struct gv_sample *sample,
                        struct gv_cursor *columns, uint8_t *stack, size_t size)
{
    struct gv_cursor *runs = &columns[GV_COLUMN_USER_RUNS], *bytes = &columns[GV_COLUMN_USER_BYTES];
    struct ring ring = ring_of(codec, sample, size);
    size_t count = size / WORD;
    if (!ring.data)
        return;
    for (size_t at = 0; at < count && (at += gv_cursor_bounded(runs, count - at)) < count;) {
        size_t changed = 1 + (size_t)gv_cursor_bounded(runs, count - at - 1);
        const uint8_t *words = gv_cursor_take(bytes, changed * WORD);
        if (!words)
            break;
        remember(ring, at, words, changed);
        at += changed;
    }
    size_t before_end = GV_MIN(count, ring.count - place_of(ring, 0));
    memcpy(stack, word_of(ring, 0), before_end * WORD);
    memcpy(stack + before_end * WORD, ring.data, (count - before_end) * WORD);
    gv_cursor_copy(bytes, stack + count * WORD, size % WORD);
}
