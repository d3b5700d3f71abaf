/* Samples that stay interned, and items that come in runs, are the same as the plain ones. */
#include "tests/support/unit.h"

#include <inttypes.h>
#include <xxhash.h>

#include "tests/support/builder.h"
#include "tests/support/random_capture.h"

enum {
    CAPTURES = 6,
    STEPS = 6000,
};

struct lists {
    struct gv_buffer events, records, slices, intervals;
};

static void lists_clear(struct lists *lists)
{
    gv_buffer_clear(&lists->events);
    gv_buffer_clear(&lists->records);
    gv_buffer_clear(&lists->slices);
    gv_buffer_clear(&lists->intervals);
}

static int index_of(const struct gv_task *task)
{
    return task ? (int)task->index : -1;
}

static void list_events(void *lists, const struct gv_event *events, size_t count)
{
    for (const struct gv_event *event = events; event < events + count; event++)
        gv_buffer_printf(&((struct lists *)lists)->events,
                         "%" PRIu64 " %u %u %d %d %d %d %d %d %d\n", event->time, event->cpu,
                         event->type->index, event->role, event->is_switch, event->state,
                         event->context, index_of(event->task), index_of(event->next),
                         index_of(event->target));
}

static void list_slices(void *lists, const struct gv_slice *slices, size_t count)
{
    for (const struct gv_slice *slice = slices; slice < slices + count; slice++)
        gv_buffer_printf(&((struct lists *)lists)->slices, "%u %" PRIu64 " %" PRIu64 " %d\n",
                         slice->cpu, slice->from, slice->to, index_of(slice->task));
}

static void list_intervals(void *lists, const struct gv_interval *intervals, size_t count)
{
    for (const struct gv_interval *interval = intervals; interval < intervals + count; interval++)
        gv_buffer_printf(&((struct lists *)lists)->intervals, "%d %" PRIu64 " %" PRIu64 " %d\n",
                         index_of(interval->task), interval->from, interval->to, interval->state);
}

static void list_event(void *lists, const struct gv_event *event)
{
    const struct gv_sample *sample = event->sample;
    list_events(lists, event, 1);
    gv_buffer_printf(&((struct lists *)lists)->records, "%" PRIu64 " %u %u %" PRIx64 "\n",
                     sample->time, sample->cpu, sample->event,
                     (uint64_t)XXH3_64bits(sample->raw.data, sample->raw.size));
}

static void list_slice(void *lists, const struct gv_slice *slice)
{
    list_slices(lists, slice, 1);
}

static void list_interval(void *lists, const struct gv_interval *interval)
{
    list_intervals(lists, interval, 1);
}

/* A subscriber to batches makes the decoder build every sample. */
static void take_batch(void *lists, const struct gv_batch *batch)
{
}

static void read_into(struct lists *lists, const struct gv_buffer *capture, size_t threads,
                      struct gv_handlers handlers)
{
    GV_AUTO(gv_source_free)
    struct gv_source *source = gv_open_bytes(capture->data, capture->size, &(struct gv_error){0});
    GV_SCOPED(gv_query_clear) struct gv_query query;
    source->threads = threads;
    gv_query_init(&query, source, &gv_everything);
    gv_made_run(&query, &handlers, lists);
}

static void expect_same(const struct gv_buffer *expected, const struct gv_buffer *found)
{
    assert_true(expected->size > 0);
    assert_int_equal(expected->size, found->size);
    assert_true(!memcmp(expected->data, found->data, expected->size));
}

static void try_capture(const struct gv_buffer *capture)
{
    GV_SCOPED(lists_clear) struct lists plain = {0}, interned = {0}, runs = {0};
    struct gv_handlers one_by_one = {
        .event = list_event, .slice = list_slice, .interval = list_interval};
    read_into(&interned, capture, 0, one_by_one);
    one_by_one.batch = take_batch;
    read_into(&plain, capture, 0, one_by_one);
    read_into(&runs, capture, 2,
              (struct gv_handlers){
                  .events = list_events, .slices = list_slices, .intervals = list_intervals});
    expect_same(&plain.records, &interned.records);
    const struct lists *others[] = {&interned, &runs};
    for (size_t i = 0; i < GV_LENGTH(others); i++) {
        expect_same(&plain.events, &others[i]->events);
        expect_same(&plain.slices, &others[i]->slices);
        expect_same(&plain.intervals, &others[i]->intervals);
    }
}

static void random_captures_read_the_same_in_every_way(void **state)
{
    for (uint64_t seed = 1; seed <= CAPTURES; seed++) {
        GV_SCOPED(gv_buffer_clear) struct gv_buffer capture = {0};
        gv_random_capture(seed, STEPS, &capture);
        try_capture(&capture);
    }
}

/* Its frames share blocks, the codec is reset within them, and an entry cannot name every task. */
static void a_round_with_more_tasks_than_the_codec_holds(void **state)
{
    GV_SCOPED(gv_builder_clear) struct gv_builder made;
    uint64_t time = 0;
    gv_builder_init(&made, 2, 8);
    gv_builder_open(&made);
    for (uint32_t cpu = 0; cpu < 2; cpu++)
        for (int32_t i = 0, tid = 1 + (int32_t)cpu; i < GV_CODEC_MAX_TASKS + 2000; i++, tid += 2)
            gv_builder_switch(&made, cpu, time = 1000 + 1000 * (uint64_t)i, tid, GV_MADE_SLEEPING,
                              tid + 2);
    gv_builder_end(&made, time + 1000);
    try_capture(&made.out);
}

static void count_event(void *counts, const struct gv_event *event)
{
    ((size_t *)counts)[event->role]++;
}

static void a_subscriber_is_given_only_its_roles(void **state)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer capture = {0};
    gv_random_capture(2, STEPS, &capture);
    GV_AUTO(gv_source_free)
    struct gv_source *source = gv_open_bytes(capture.data, capture.size, &(struct gv_error){0});
    const uint32_t roles[] = {0, 1U << GV_ROLE_WAKEUP};
    size_t counts[GV_LENGTH(roles)][GV_ROLES] = {0};
    for (size_t i = 0; i < GV_LENGTH(roles); i++) {
        GV_SCOPED(gv_query_clear) struct gv_query query;
        gv_query_init(&query, source, &gv_everything);
        gv_made_run(&query, &(struct gv_handlers){.event = count_event, .roles = roles[i]},
                    counts[i]);
    }
    assert_true(counts[0][GV_ROLE_WAKEUP] && counts[0][GV_ROLE_SWITCH]);
    for (size_t role = 0; role < GV_ROLES; role++)
        assert_int_equal(counts[1][role], role == GV_ROLE_WAKEUP ? counts[0][role] : 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_captures_read_the_same_in_every_way),
        cmocka_unit_test(a_round_with_more_tasks_than_the_codec_holds),
        cmocka_unit_test(a_subscriber_is_given_only_its_roles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
