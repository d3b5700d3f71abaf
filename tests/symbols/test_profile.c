/* Made captures in, figures out. */
#include <linux/perf_event.h>

#include "tests/support/builder.h"
#include "tests/support/unit.h"
#include "tools/analysis/hotspots.h"
#include "tools/engine/source.h"
#include "tools/formats/folded.h"

#define KERNEL 0xffffffff81000000

/* Function "a" lies at KERNEL + 'a' * 16, and so on. */
static void add_names(struct gv_builder *builder)
{
    for (int code = 'a'; code <= 'z'; code++) {
        uint8_t letter = (uint8_t)code;
        Gv__KernelSymbol symbol = GV__KERNEL_SYMBOL__INIT, *list[] = {&symbol};
        Gv__Names names = GV__NAMES__INIT;
        symbol.start = KERNEL + (uint64_t)letter * 16;
        symbol.size = 16;
        symbol.name = (ProtobufCBinaryData){1, &letter};
        names.kernel_symbols = list;
        names.n_kernel_symbols = 1;
        gv_builder_message(builder, GV_FRAME_NAMES, &names.base);
    }
}

static void begin(struct gv_builder *builder)
{
    gv_builder_init(builder, 1, 8);
    builder->attrs->events[GV_MADE_TIMER]->parts |= GV_PART_STACK;
    gv_builder_open(builder);
    gv_builder_task(builder, GV__TASK_RECORD__KIND__FOUND, 0, 7, 7, "one;two");
    gv_builder_task(builder, GV__TASK_RECORD__KIND__FOUND, 0, 8, 8, "other");
}

/* `calls` has a letter for each frame, innermost first. */
static void tick(struct gv_builder *builder, uint64_t time, const char *calls)
{
    uint64_t chain[16] = {PERF_CONTEXT_KERNEL};
    for (size_t i = 0; calls[i]; i++)
        chain[i + 1] = KERNEL + (uint64_t)calls[i] * 16 + 8;
    struct gv_sample_extra extra = {.stack = {chain, strlen(calls) + 1}};
    gv_builder_sample(builder, &(struct gv_sample){.time = GV_MADE_START + time,
                                                   .ip = chain[1],
                                                   .pid = 7,
                                                   .tid = 7,
                                                   .event = GV_MADE_TIMER,
                                                   .misc = PERF_RECORD_MISC_KERNEL,
                                                   .extra = &extra});
}

struct result {
    struct gv_source *source;
    struct gv_naming naming;
    struct gv_selection selection;
    struct gv_profile profile;
};

static void result_clear(struct result *result)
{
    gv_profile_clear(&result->profile);
    gv_naming_clear(&result->naming);
    gv_source_free(result->source);
}

static void analyse(struct result *result, const struct gv_builder *builder, bool off_cpu)
{
    struct gv_error error;
    result->source = gv_open_bytes(builder->out.data, builder->out.size, &error);
    assert_non_null(result->source);
    struct gv_model *model = &result->source->model;
    /* The builder's switches have no stacks; each then counts under one unknown frame. */
    Gv__EventType with_stacks = *model->types.items[GV_MADE_SWITCH].message;
    with_stacks.parts |= GV_PART_STACK;
    model->types.items[GV_MADE_SWITCH].message = &with_stacks;
    assert_int_equal(gv_naming_bind(&result->naming, model, &error), 0);
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_made_query(&query, result->source, &result->selection);
    assert_int_equal(gv_profile_init(&result->profile, &result->naming, &result->selection,
                                     (struct gv_profile_options){.off_cpu = off_cpu}, &error),
                     0);
    gv_profile_subscribe(&result->profile, &query);
    gv_made_run(&query, NULL, NULL);
    gv_profile_finish(&result->profile);
    model->types.items[GV_MADE_SWITCH].message = model->attrs->events[GV_MADE_SWITCH];
}

static void assert_folded(const struct result *result, const char *expected)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer out = {0};
    assert_int_equal(gv_folded_write(&out, &result->profile, &(struct gv_error){0}), 0);
    assert_string_equal(out.data, expected);
}

static void test_self_total_and_occurrences(void **state)
{
    GV_SCOPED(gv_builder_clear) struct gv_builder builder;
    begin(&builder);
    tick(&builder, 10, "rrrm");
    tick(&builder, 20, "rrrm");
    tick(&builder, 30, "lrm");
    tick(&builder, 40, "m");
    /* The names come long after the samples were counted. */
    for (uint64_t seconds = 10; seconds <= 30; seconds += 10)
        gv_builder_round(&builder, seconds * 1000000000);
    add_names(&builder);
    gv_builder_end(&builder, 40000000000);

    GV_SCOPED(result_clear) struct result result = {0};
    GV_SCOPED(gv_hotspots_clear) struct gv_hotspots hotspots = {0};
    analyse(&result, &builder, false);
    gv_hotspots_make(&hotspots, &result.profile, &(struct gv_hotspot_options){.function = "r"});
    static const struct {
        const char *name;
        uint64_t self, total, occurrences, as_caller, as_callee;
    } expected[] = {{"r", 2, 3, 7, 2, 2}, {"m", 1, 4, 4, 3, 0}, {"l", 1, 1, 1, 0, 1}};
    assert_int_equal(hotspots.total_frames, 12);
    assert_int_equal(hotspots.rows.count, GV_LENGTH(expected));
    for (size_t i = 0; i < GV_LENGTH(expected); i++) {
        const struct gv_hotspot *row = &hotspots.rows.items[i];
        assert_string_equal(row->name, expected[i].name);
        assert_int_equal(row->self.samples, expected[i].self);
        assert_int_equal(row->self.weight, expected[i].self * GV_MADE_TIMER_PERIOD);
        assert_int_equal(row->total.samples, expected[i].total);
        assert_int_equal(row->occurrences, expected[i].occurrences);
        assert_int_equal(row->as_caller.samples, expected[i].as_caller);
        assert_int_equal(row->as_callee.samples, expected[i].as_callee);
    }
    assert_folded(&result, "one:two;m 1\none:two;m;r;l 1\none:two;m;r;r;r 2\n");
}

static void test_blocked_time(void **state)
{
    GV_SCOPED(gv_builder_clear) struct gv_builder builder;
    begin(&builder);
    gv_builder_switch(&builder, 0, 100, 7, GV_MADE_SLEEPING, 8);
    gv_builder_switch(&builder, 0, 130, 8, GV_MADE_PREEMPTED, 7); /* 30 for 7; 8 is not blocked */
    gv_builder_switch(&builder, 0, 200, 7, GV_MADE_UNINTERRUPTIBLE, 8);
    gv_builder_gap(&builder, 0, GV__GAP__REASON__LOST, 205, 300); /* only 5 of that are sure */
    gv_builder_switch(&builder, 0, 400, 8, GV_MADE_SLEEPING, 7);  /* 8 never wakes */
    gv_builder_switch(&builder, 0, 500, 7, GV_MADE_DEAD, 0);
    gv_builder_end(&builder, 1000);

    GV_SCOPED(result_clear) struct result whole = {0};
    analyse(&whole, &builder, true);
    assert_folded(&whole, "one:two;[unknown]+0x0 35\nother;[unknown]+0x0 600\n");

    GV_SCOPED(result_clear)
    struct result part = {.selection = {{true, true, 120}, {true, true, 450}}};
    analyse(&part, &builder, true);
    assert_folded(&part, "one:two;[unknown]+0x0 15\nother;[unknown]+0x0 50\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_self_total_and_occurrences),
        cmocka_unit_test(test_blocked_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
