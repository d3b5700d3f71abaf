/* A capture that is cut or spoilt at any byte gives no wrong event, and says what is missing. */
#include "tests/support/unit.h"

#include "tests/support/builder.h"
#include "tools/engine/source.h"

enum {
    EPOCHS = 4,
    ROUNDS = 3,   /* in an epoch */
    SWITCHES = 5, /* in a round */
    STEP = 1000,
    TOTAL = EPOCHS * ROUNDS * SWITCHES,
};

struct original {
    struct gv_builder made;
    bool streamed;
    size_t threads;
    size_t opening_size;
    size_t round_ends[EPOCHS * ROUNDS];
};

/* Switch n comes at time (n + 1) * STEP, and hands over from task n + 1 to task n + 2. */
static int set_up(void **state)
{
    struct original *original = *state = calloc(1, sizeof(*original));
    assert_non_null(original);
    struct gv_builder *made = &original->made;
    gv_builder_init(made, 1, 8);
    gv_builder_open(made);
    struct gv_frame frame;
    original->opening_size = GV_PREAMBLE_SIZE;
    for (int i = 0; i < 2; i++, original->opening_size += frame.whole.size)
        gv_frame_parse((struct gv_bytes){made->out.data + original->opening_size,
                                         made->out.size - original->opening_size},
                       GV_MAX_PAYLOAD, &frame);
    for (int32_t n = 0; n < TOTAL; n++) {
        uint64_t time = (uint64_t)(n + 1) * STEP;
        gv_builder_switch(made, 0, time, n + 1, GV_MADE_SLEEPING, n + 2);
        if ((n + 1) % SWITCHES)
            continue;
        gv_builder_round(made, time + 1);
        original->round_ends[n / SWITCHES] = made->out.size;
        if ((n + 1) % (SWITCHES * ROUNDS) == 0 && n + 1 < TOTAL)
            gv_builder_epoch(made, time + 2);
    }
    gv_builder_end(made, (uint64_t)(TOTAL + 1) * STEP);
    return 0;
}

static int set_up_threads(void **state)
{
    set_up(state);
    ((struct original *)*state)->threads = 3;
    return 0;
}

static int set_up_stream(void **state)
{
    set_up(state);
    ((struct original *)*state)->streamed = true;
    return 0;
}

static struct gv_source *open_as(const struct original *original, const void *data, size_t size)
{
    struct gv_source *source = gv_open_bytes(data, size, &(struct gv_error){0});
    if (source) {
        source->seekable = !original->streamed;
        source->threads = original->threads;
    }
    return source;
}

static int tear_down(void **state)
{
    gv_builder_clear(&((struct original *)*state)->made);
    free(*state);
    return 0;
}

static void see_switch(void *context, const struct gv_event *event)
{
    bool *seen = context;
    size_t n = (size_t)((event->time - GV_MADE_START) / STEP - 1);
    assert_true(n < TOTAL && !seen[n] && event->time == GV_MADE_START + (n + 1) * STEP);
    assert_true(event->task->tid == (int32_t)n + 1 && event->next->tid == (int32_t)n + 2);
    seen[n] = true;
}

/* Returns how many there were. */
static size_t read_switches(struct gv_source *source, bool seen[TOTAL])
{
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_query_init(&query, source, &gv_everything);
    gv_made_run(&query, &(struct gv_handlers){.event = see_switch}, seen);
    return (size_t)query.events;
}

static void a_cut_gives_every_round_before_it(void **state)
{
    const struct original *original = *state;
    for (size_t size = 0; size < original->made.out.size; size++) {
        GV_AUTO(gv_source_free)
        struct gv_source *source = open_as(original, original->made.out.data, size);
        assert_true(!source == (size < original->opening_size));
        if (!source)
            continue;
        size_t rounds = 0;
        while (rounds < GV_LENGTH(original->round_ends) && original->round_ends[rounds] <= size)
            rounds++;
        assert_int_equal(read_switches(source, (bool[TOTAL]){0}), rounds * SWITCHES);
        assert_null(source->model.end);
        assert_int_equal(source->model.gaps.count, 0);
    }
}

static void expect_missing_only_in_gap(const struct gv_model *model, const bool seen[TOTAL])
{
    assert_true(model->gaps.count == 1);
    const struct gv_gap *gap = model->gaps.items[0];
    assert_int_equal(gap->reason, GV__GAP__REASON__DAMAGED);
    for (size_t n = 0; n < TOTAL; n++)
        if (!seen[n])
            assert_in_range(GV_MADE_START + (n + 1) * STEP, gap->from, gap->to);
}

static void a_spoilt_byte_costs_at_most_its_epoch(void **state)
{
    const struct original *original = *state;
    const struct gv_buffer *bytes = &original->made.out;
    for (size_t at = 0; at < bytes->size; at++) {
        bytes->data[at] ^= (uint8_t)(1 << at % 8);
        GV_AUTO(gv_source_free)
        struct gv_source *source = open_as(original, bytes->data, bytes->size);
        bool seen[TOTAL] = {0};
        size_t count = source ? read_switches(source, seen) : 0;
        bytes->data[at] ^= (uint8_t)(1 << at % 8);
        assert_true(!source == (at < original->opening_size));
        if (!source)
            continue;
        assert_true(count >= TOTAL - SWITCHES * ROUNDS);
        expect_missing_only_in_gap(&source->model, seen);
        const struct gv_account *account =
            &source->model.cpus.items[0].accounts.items[GV_MADE_SWITCH];
        assert_int_equal(account->delivered, count);
        assert_int_equal(account->dropped, TOTAL - count);
    }
}

static void a_missing_frame_is_noticed(void **state)
{
    const struct original *original = *state;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer bytes = {0};
    gv_buffer_append(&bytes, original->made.out.data, original->round_ends[0]);
    gv_buffer_append(&bytes, original->made.out.data + original->round_ends[1],
                     original->made.out.size - original->round_ends[1]);
    GV_AUTO(gv_source_free)
    struct gv_source *source = open_as(original, bytes.data, bytes.size);
    assert_non_null(source);
    bool seen[TOTAL] = {0};
    assert_int_equal(read_switches(source, seen), TOTAL - SWITCHES * (ROUNDS - 1));
    expect_missing_only_in_gap(&source->model, seen);
}

static void a_stretch_that_stands_twice_is_read_once(void **state)
{
    const struct original *original = *state;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer bytes = {0};
    gv_buffer_append(&bytes, original->made.out.data, original->round_ends[4]);
    gv_buffer_append(&bytes, original->made.out.data + original->round_ends[1],
                     original->made.out.size - original->round_ends[1]);
    GV_AUTO(gv_source_free) struct gv_source *source = open_as(original, bytes.data, bytes.size);
    assert_non_null(source);
    assert_int_equal(read_switches(source, (bool[TOTAL]){0}), TOTAL - SWITCHES);
}

/* Its checksum holds, so only its decoder can tell. */
static void a_malformed_frame_costs_the_rest_of_its_epoch(void **state)
{
    const struct original *original = *state;
    struct gv_bytes rest = {original->made.out.data + GV_PREAMBLE_SIZE,
                            original->made.out.size - GV_PREAMBLE_SIZE};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer bytes = {0};
    gv_preamble_write(&bytes);
    for (struct gv_frame frame; gv_frame_take(&rest, &frame);) {
        size_t begin = gv_frame_begin(&bytes);
        bool spoilt = rest.data == original->made.out.data + original->round_ends[ROUNDS + 1];
        gv_buffer_append(&bytes, frame.payload.data, frame.payload.size / (spoilt ? 2 : 1));
        assert_int_equal(gv_frame_end(&bytes, begin, frame.type, frame.flags, frame.sequence,
                                      &(struct gv_error){0}),
                         0);
    }
    GV_AUTO(gv_source_free) struct gv_source *source = open_as(original, bytes.data, bytes.size);
    assert_non_null(source);
    bool seen[TOTAL] = {0};
    assert_int_equal(read_switches(source, seen), TOTAL - SWITCHES * (ROUNDS - 1));
    expect_missing_only_in_gap(&source->model, seen);
    assert_int_equal(gv_model_account(&source->model, 0, GV_MADE_SWITCH)->dropped,
                     SWITCHES * (ROUNDS - 1));
}

#define ALONE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
#define THREADS(test) ((struct CMUnitTest){#test "_on_threads", test, set_up_threads, tear_down})
#define STREAM(test) ((struct CMUnitTest){#test "_in_a_stream", test, set_up_stream, tear_down})
#define EACH_WAY(test) ALONE(test), THREADS(test), STREAM(test)

int main(void)
{
    const struct CMUnitTest tests[] = {
        EACH_WAY(a_cut_gives_every_round_before_it),
        EACH_WAY(a_spoilt_byte_costs_at_most_its_epoch),
        EACH_WAY(a_missing_frame_is_noticed),
        EACH_WAY(a_stretch_that_stands_twice_is_read_once),
        EACH_WAY(a_malformed_frame_costs_the_rest_of_its_epoch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
