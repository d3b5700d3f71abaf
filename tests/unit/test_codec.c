/* Any sequence of samples survives the codec exactly, and no damage to a frame crashes the decoder.
 */
#include "tests/support/unit.h"

#include "common/cpuset.h"
#include "protocol/codec.h"
#include "protocol/compress.h"
#include "protocol/decoder.h"
#include "tests/support/builder.h"

#define WAKING_FORMAT                                                      \
    "name: sched_waking\nID: 301\nformat:\n"                               \
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n" \
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n" \
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"           \
    "\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;\n"             \
    "\tfield:pid_t pid;\toffset:24;\tsize:4;\tsigned:1;\n"                 \
    "\tfield:int prio;\toffset:28;\tsize:4;\tsigned:1;\n"                  \
    "\tfield:int target_cpu;\toffset:32;\tsize:4;\tsigned:1;\n\n"          \
    "print fmt: \"%d\", REC->pid\n"

enum {
    TYPES = 12,
    LANES = 5,
};

/* How wild a sequence is: each is the number of different values that something takes. */
struct temper {
    uint32_t tasks;
    uint32_t states;
    uint32_t addresses;
    uint32_t longest_part;
};

struct trial {
    uint64_t random;
    struct temper temper;
    struct gv_builder builder;
    struct gv_encoder *encoder;
    struct gv_decoder *decoder;
    struct gv_batch sent;
    struct gv_batch received;
    struct gv_buffer frame;
    uint64_t times[LANES];
    uint32_t running[LANES];
};

/* Again after a change to the attrs. */
static void make_codecs(struct trial *trial)
{
    struct gv_error error;
    gv_encoder_free(trial->encoder);
    gv_decoder_free(trial->decoder);
    trial->encoder = gv_encoder_new(trial->builder.attrs, &error);
    trial->decoder = gv_decoder_new(trial->builder.attrs, &error);
    assert_true(trial->encoder && trial->decoder);
}

static void begin(struct trial *trial, uint64_t seed, struct temper temper)
{
    *trial = (struct trial){seed, temper};
    gv_builder_init(&trial->builder, 1, seed % 2 ? 4 : 8);
    gv_builder_tracepoint(&trial->builder, "sched:sched_waking", WAKING_FORMAT);
    Gv__Attrs *attrs = trial->builder.attrs;
    attrs->events[GV_MADE_SWITCH]->parts |= seed % 3 ? 0 : GV_PART_IDS | GV_PART_STACK;
    while (attrs->n_events < TYPES) {
        Gv__EventType *type =
            GV_MESSAGE_ADD(attrs, events, &gv__event_type__descriptor, &trial->builder.arena);
        assert_non_null(type);
        type->parts = gv_random_below(&trial->random, GV_PARTS_KNOWN + 1);
        type->stack_pointer = attrs->n_events % 3;
    }
    make_codecs(trial);
}

static void end(struct trial *trial)
{
    gv_encoder_free(trial->encoder);
    gv_decoder_free(trial->decoder);
    gv_batch_clear(&trial->sent);
    gv_batch_clear(&trial->received);
    gv_buffer_clear(&trial->frame);
    gv_builder_clear(&trial->builder);
}

static bool one_in(struct trial *trial, uint32_t count)
{
    return gv_random_below(&trial->random, count) == 0;
}

/* A number of any magnitude. */
static uint64_t any_number(struct trial *trial)
{
    uint64_t value = gv_random(&trial->random) >> gv_random_below(&trial->random, 64);
    return one_in(trial, 8) ? -value : value;
}

static uint64_t one_of(struct trial *trial, uint32_t count)
{
    uint64_t which = gv_random_below(&trial->random, count);
    return gv_random(&which);
}

static struct gv_bytes any_bytes(struct trial *trial)
{
    size_t size =
        gv_random_below(&trial->random, one_in(trial, 50) ? trial->temper.longest_part + 1 : 40);
    uint8_t *bytes = gv_arena_zeroed(&trial->sent.arena, size + 1);
    assert_non_null(bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = one_in(trial, 3) ? (uint8_t)gv_random(&trial->random) : 0;
    return (struct gv_bytes){bytes + one_in(trial, 2), size};
}

static struct gv_words any_words(struct trial *trial)
{
    struct gv_bytes bytes = any_bytes(trial);
    return (struct gv_words){bytes.data, bytes.size / 8};
}

static struct gv_words any_stack(struct trial *trial)
{
    size_t depth = gv_random_below(&trial->random,
                                   one_in(trial, 500) ? trial->temper.longest_part / 8 + 1 : 9);
    uint64_t *stack = gv_arena_alloc(&trial->sent.arena, depth * sizeof(*stack));
    assert_non_null(stack);
    for (size_t i = 0; i < depth; i++)
        stack[i] = one_in(trial, 9) ? (uint64_t)-128 : one_of(trial, trial->temper.addresses);
    return (struct gv_words){stack, depth};
}

/* Tasks share ids and names, as they do across a rename, and names have bytes after their NUL. */
static void put_task(uint8_t *raw, const Gv__Slot *slot, uint32_t task)
{
    uint64_t seed = task / 2, name[] = {gv_random(&seed) & ~0xff00ULL, gv_random(&seed)};
    uint32_t tid = task / 3, priority = task % 5;
    memcpy(raw + slot->comm, name, sizeof(name));
    memcpy(raw + slot->tid, &tid, sizeof(tid));
    memcpy(raw + slot->priority, &priority, sizeof(priority));
}

static struct gv_bytes scheduler_record(struct trial *trial, const Gv__Layout *layout,
                                        uint32_t *running)
{
    uint8_t *raw = gv_arena_zeroed(&trial->sent.arena, layout->mask.len);
    assert_non_null(raw);
    uint32_t state = (uint32_t)one_of(trial, trial->temper.states);
    uint32_t subject = gv_random_below(&trial->random, trial->temper.tasks);
    if (one_in(trial, 20))
        *running = gv_random_below(&trial->random, trial->temper.tasks);
    uint32_t running_tid = one_in(trial, 30) ? (uint32_t)any_number(trial) : *running / 3;
    raw[2] = (uint8_t)state;
    memcpy(raw + 32, &state, sizeof(state));
    memcpy(raw + layout->running, &running_tid, sizeof(running_tid));
    put_task(raw, layout->subject, subject);
    if (layout->outgoing) {
        put_task(raw, layout->outgoing, *running);
        *running = subject;
    }
    return (struct gv_bytes){raw, layout->mask.len};
}

static struct gv_sample any_sample(struct trial *trial, uint32_t lane)
{
    static const uint32_t cpus[LANES] = {0, 1, 63, 5000, GV_NO_CPU};
    uint16_t event = (uint16_t)gv_random_below(&trial->random, one_in(trial, 3) ? TYPES : 3);
    const Gv__EventType *type = trial->builder.attrs->events[event];
    trial->times[lane] +=
        one_in(trial, 10) ? any_number(trial) : gv_random_below(&trial->random, 70000);
    struct gv_sample sample = {.time = trial->times[lane], .cpu = cpus[lane], .event = event};
    struct gv_sample_extra extra = {.stack = {0}};
    if (type->parts & GV_PART_IDS) {
        sample.tid = (int32_t)(one_in(trial, 5) ? any_number(trial) : trial->running[lane] / 3);
        sample.pid = one_in(trial, 5) ? (int32_t)any_number(trial) : sample.tid;
    }
    if (type->parts & GV_PART_MISC)
        sample.misc = (uint16_t)any_number(trial);
    if (type->parts & GV_PART_STACK)
        extra.stack = any_stack(trial);
    if (type->parts & GV_PART_IP)
        sample.ip =
            extra.stack.count && one_in(trial, 2) ? gv_word(extra.stack, 0) : any_number(trial);
    if (type->parts & GV_PART_PERIOD)
        sample.period = any_number(trial);
    if (type->parts & GV_PART_VALUES)
        extra.values = any_words(trial);
    if (type->parts & GV_PART_REGISTERS)
        extra.registers = any_words(trial);
    if (type->parts & GV_PART_USER_STACK)
        extra.user_stack = any_bytes(trial);
    if (type->parts & GV_PART_RAW)
        sample.raw = type->layout && !one_in(trial, 40)
                         ? scheduler_record(trial, type->layout, &trial->running[lane])
                         : any_bytes(trial);
    /* Padding is not kept, so a record that fits its layout by chance has none to keep. */
    for (size_t i = 0;
         type->layout && sample.raw.size == type->layout->mask.len && i < sample.raw.size; i++)
        ((uint8_t *)sample.raw.data)[i] &= type->layout->mask.data[i];
    if (type->parts & GV_PARTS_EXTRA)
        sample.extra = gv_arena_copy(&trial->sent.arena, &extra, sizeof(extra));
    return sample;
}

static void assert_same_bytes(const void *a, size_t a_size, const void *b, size_t b_size)
{
    assert_int_equal(a_size, b_size);
    assert_true(!a_size || !memcmp(a, b, a_size));
}

static void assert_same_words(struct gv_words a, struct gv_words b)
{
    assert_same_bytes(a.data, a.count * 8, b.data, b.count * 8);
}

static void assert_same(const struct gv_sample *a, const struct gv_sample *b)
{
    assert_same_bytes(a, offsetof(struct gv_sample, raw), b, offsetof(struct gv_sample, raw));
    assert_same_bytes(a->raw.data, a->raw.size, b->raw.data, b->raw.size);
    assert_true(!a->extra == !b->extra);
    if (!a->extra)
        return;
    assert_same_words(a->extra->stack, b->extra->stack);
    assert_same_words(a->extra->values, b->extra->values);
    assert_same_words(a->extra->registers, b->extra->registers);
    assert_same_bytes(a->extra->user_stack.data, a->extra->user_stack.size,
                      b->extra->user_stack.data, b->extra->user_stack.size);
}

static struct gv_frame encode_frame(struct trial *trial, uint32_t most_samples, uint64_t round_time)
{
    struct gv_error error;
    gv_batch_reset(&trial->sent);
    bool full = false;
    for (uint32_t lane = 0, left = gv_random_below(&trial->random, most_samples); left && !full;
         left--) {
        lane = one_in(trial, 30) ? gv_random_below(&trial->random, LANES) : lane;
        struct gv_sample sample = any_sample(trial, lane);
        assert_true(GV_PUSH(&trial->sent.samples, sample));
        full = gv_encoder_add(trial->encoder, &sample);
    }
    struct gv_frame frame;
    trial->frame.size = 0;
    assert_true(gv_encoder_write(trial->encoder, round_time, 1, &trial->frame, &error) == 0);
    assert_true(gv_frame_parse(gv_buffer_bytes(&trial->frame), GV_MAX_PAYLOAD, &frame) ==
                GV_FRAME_GOOD);
    return frame;
}

static void survive(struct trial *trial, uint32_t frames, uint32_t most_samples,
                    uint32_t frames_in_epoch)
{
    for (uint32_t i = 1; i <= frames; i++) {
        struct gv_error error;
        uint64_t round_time = any_number(trial);
        struct gv_frame frame = encode_frame(trial, most_samples, round_time);
        if (gv_decoder_read(trial->decoder, &frame, &trial->received, &error) < 0)
            fail_msg("%s", error.cause);
        assert_int_equal(trial->received.round_time, round_time);
        assert_true(trial->received.samples.count == trial->sent.samples.count);
        for (size_t k = 0; k < trial->sent.samples.count; k++)
            assert_same(&trial->sent.samples.items[k], &trial->received.samples.items[k]);
        if (i % frames_in_epoch == 0) {
            /* A decoder that saw nothing before reads the next epoch. */
            gv_encoder_reset(trial->encoder);
            gv_decoder_free(trial->decoder);
            trial->decoder = gv_decoder_new(trial->builder.attrs, &error);
        }
    }
}

static void any_sequence_survives(void **state)
{
    for (uint64_t seed = 0; seed < 120; seed++) {
        GV_SCOPED(end) struct trial trial;
        begin(&trial, seed,
              (struct temper){2 + (uint32_t)seed * 3, 1 + seed % 5, 2 + (uint32_t)seed, 300});
        survive(&trial, 12, 400, 5);
    }
}

/* Each temper takes one table past its limit, within a single epoch. */
static void full_tables_are_reset(void **state)
{
    const struct temper tempers[] = {{1 << 24, 2, 2, 40}, {4, 1 << 24, 2, 40}, {4, 2, 1 << 24, 40}};
    for (size_t i = 0; i < GV_LENGTH(tempers); i++) {
        GV_SCOPED(end) struct trial trial;
        begin(&trial, 3 * i, tempers[i]);
        survive(&trial, 30, 10000, UINT32_MAX);
    }
}

static void the_longest_parts_survive(void **state)
{
    GV_SCOPED(end) struct trial trial;
    begin(&trial, 7, (struct temper){10, 2, 1000, GV_MAX_PART_SIZE});
    survive(&trial, 15, 3000, UINT32_MAX);
}

static void read_back(struct trial *trial)
{
    struct gv_error error;
    struct gv_frame frame;
    trial->frame.size = 0;
    assert_true(gv_encoder_write(trial->encoder, 1, 1, &trial->frame, &error) == 0);
    assert_true(gv_frame_parse(gv_buffer_bytes(&trial->frame), GV_MAX_PAYLOAD, &frame) ==
                GV_FRAME_GOOD);
    assert_true(gv_decoder_read(trial->decoder, &frame, &trial->received, &error) == 0);
}

static void a_resolution_rounds_the_times_of_cpus_down(void **state)
{
    for (uint32_t resolution = 2; resolution <= GV_MAX_RESOLUTION; resolution += 499) {
        GV_SCOPED(end) struct trial trial;
        begin(&trial, resolution, (struct temper){20, 2, 20, 40});
        trial.builder.attrs->resolution = resolution;
        make_codecs(&trial);
        for (uint32_t i = 0; i < 3000; i++) {
            struct gv_sample sample = any_sample(&trial, i / 50 % LANES);
            gv_encoder_add(trial.encoder, &sample);
            sample.time -= sample.cpu == GV_NO_CPU ? 0 : sample.time % resolution;
            assert_true(GV_PUSH(&trial.sent.samples, sample));
        }
        read_back(&trial);
        assert_int_equal(trial.received.samples.count, trial.sent.samples.count);
        for (size_t i = 0; i < trial.sent.samples.count; i++)
            assert_same(&trial.sent.samples.items[i], &trial.received.samples.items[i]);
    }
}

/* Threads take turns at random depths, each with a stack that zstd cannot shrink or find again. */
static void a_stack_copy_costs_what_changed(void **state)
{
    enum {
        THREADS = 100,
        COPY = 8192,
        DEEPEST = 64,
        TURNS = 3000,
    };
    static uint8_t stacks[THREADS][COPY + DEEPEST];
    GV_SCOPED(end) struct trial trial;
    begin(&trial, 1, (struct temper){0});
    Gv__EventType *timer = trial.builder.attrs->events[GV_MADE_TIMER];
    timer->parts = GV_PART_IDS | GV_PART_REGISTERS | GV_PART_USER_STACK;
    timer->stack_pointer = 1;
    make_codecs(&trial);
    for (size_t i = 0; i < sizeof(stacks); i++)
        stacks[i / sizeof(*stacks)][i % sizeof(*stacks)] = (uint8_t)gv_random(&trial.random);
    size_t size = 0;
    for (int32_t turn = 0; turn < TURNS; turn++) {
        uint8_t *stack = stacks[turn % THREADS];
        uint32_t depth = gv_random_below(&trial.random, DEEPEST / 4) * 4;
        stack[gv_random_below(&trial.random, COPY)]++;
        uint64_t registers[] = {2, 0x7ffc1000 + depth};
        struct gv_sample_extra extra = {.registers = {registers, 2},
                                        .user_stack = {stack + depth, COPY}};
        struct gv_sample sample = {.tid = turn % THREADS, .event = GV_MADE_TIMER, .extra = &extra};
        gv_encoder_add(trial.encoder, &sample);
        read_back(&trial);
        assert_same(&sample, trial.received.samples.items);
        size += turn < THREADS ? 0 : trial.frame.size;
    }
    assert_in_range(size / (TURNS - THREADS), 1, 100);
}

static void streaks_give_what_single_samples_would(void **state)
{
    enum {
        COUNT = 3000,
        STRIDE = 80
    };
    static uint8_t ring[COUNT * STRIDE];
    for (uint16_t event = 0; event <= 2; event += 2) {
        GV_SCOPED(end) struct trial trial;
        begin(&trial, 4, (struct temper){30, 3, 2, 40});
        const Gv__Layout *layout = trial.builder.attrs->events[event]->layout;
        for (uint8_t *at = ring; at < ring + sizeof(ring); at += STRIDE) {
            struct gv_sample sample = {trial.times[0] += gv_random_below(&trial.random, 9000),
                                       .event = event, .raw = {at + 8, layout->mask.len}};
            memcpy(at, &sample.time, 8);
            memcpy(at + 8, scheduler_record(&trial, layout, trial.running).data, sample.raw.size);
            assert_true(GV_PUSH(&trial.sent.samples, sample));
        }
        size_t in_streaks = 0;
        for (size_t done = 0, taken; done < COUNT; done += taken ?: 1) {
            const struct gv_sample *next = &trial.sent.samples.items[done];
            taken = gv_encoder_add_streak(trial.encoder,
                                          &(struct gv_streak){0, event, ring + done * STRIDE,
                                                              next->raw, STRIDE, COUNT - done});
            in_streaks += taken;
            if (!taken)
                gv_encoder_add(trial.encoder, next);
        }
        read_back(&trial);
        assert_true(in_streaks > COUNT / 2);
        assert_int_equal(trial.received.samples.count, COUNT);
        for (size_t i = 0; i < COUNT; i++)
            assert_same(&trial.sent.samples.items[i], &trial.received.samples.items[i]);
    }
}

static void padding_comes_back_as_zeroes(void **state)
{
    GV_SCOPED(end) struct trial trial;
    begin(&trial, 2, (struct temper){4, 2, 2, 40});
    const Gv__Layout *layout = trial.builder.attrs->events[2]->layout;
    uint8_t raw[36], expected[36];
    assert_true(layout && layout->mask.len == sizeof(raw));
    memset(raw, 0x5a, sizeof(raw));
    memset(expected, 0x5a, sizeof(expected));
    expected[3] = 0; /* no field of that format holds it */
    gv_encoder_add(trial.encoder, &(struct gv_sample){.event = 2, .raw = {raw, sizeof(raw)}});
    read_back(&trial);
    assert_memory_equal(trial.received.samples.items[0].raw.data, expected, sizeof(expected));
}

/* Behind a good checksum, as only a faulty or hostile writer would have it. */
static void spoilt_columns_are_refused_or_read_within_bounds(void **state)
{
    GV_AUTO(ZSTD_freeCCtx) ZSTD_CCtx *compressor = gv_compressor_new(16);
    GV_AUTO(ZSTD_freeDCtx) ZSTD_DCtx *decompressor = gv_decompressor_new();
    GV_SCOPED(gv_buffer_clear) struct gv_buffer plain = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer payload = {0};
    size_t refused = 0;
    for (uint64_t seed = 0; seed < 1500; seed++) {
        GV_SCOPED(end) struct trial trial;
        struct gv_error error;
        begin(&trial, seed, (struct temper){6, 2, 4, 60});
        struct gv_frame frame = encode_frame(&trial, 40, 1);
        ZSTD_DCtx_reset(decompressor, ZSTD_reset_session_only);
        assert_true(gv_decompress(decompressor, frame.payload, &plain, &error) == 0);
        for (int i = 0; i < 3; i++)
            plain.data[gv_random_below(&trial.random, (uint32_t)plain.size)] =
                (uint8_t)any_number(&trial);
        payload.size = 0;
        gv_buffer_varint(&payload, plain.size);
        assert_true(
            gv_compress(compressor, gv_buffer_bytes(&plain), ZSTD_e_end, &payload, &error) == 0);
        frame.payload = gv_buffer_bytes(&payload);
        refused += gv_decoder_read(trial.decoder, &frame, &trial.received, &error) < 0;
        GV_EACH (sample, &trial.received.samples)
            assert_true(sample->event < TYPES &&
                        (sample->cpu <= GV_HIGHEST_CPU || sample->cpu == GV_NO_CPU));
    }
    assert_true(refused > 500);
}

static void a_frame_that_claims_too_much_is_refused(void **state)
{
    GV_SCOPED(end) struct trial trial;
    struct gv_error error;
    begin(&trial, 1, (struct temper){0});
    gv_buffer_varint(&trial.frame, GV_MAX_PAYLOAD + 1);
    struct gv_frame frame = {.payload = gv_buffer_bytes(&trial.frame)};
    assert_true(gv_decoder_read(trial.decoder, &frame, &trial.received, &error) < 0);
    assert_non_null(strstr(error.cause, "limit"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_sequence_survives),
        cmocka_unit_test(full_tables_are_reset),
        cmocka_unit_test(the_longest_parts_survive),
        cmocka_unit_test(a_resolution_rounds_the_times_of_cpus_down),
        cmocka_unit_test(a_stack_copy_costs_what_changed),
        cmocka_unit_test(streaks_give_what_single_samples_would),
        cmocka_unit_test(padding_comes_back_as_zeroes),
        cmocka_unit_test(spoilt_columns_are_refused_or_read_within_bounds),
        cmocka_unit_test(a_frame_that_claims_too_much_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
