/* Address spaces over time, and the names that a capture carries. */
#include <linux/perf_event.h>
#include <string.h>

#include "tests/symbols/workshop.h"
#include "tools/symbols/private.h"

#define TEXT(text) ((struct gv_bytes){(const uint8_t *)(text), sizeof(text) - 1})
#define KERNEL 0xffffffff81000000

static int create(void **state)
{
    static const struct gv_places places;
    *state = gv_symbols_new(&places, "x86_64");
    return !*state;
}

static int destroy(void **state)
{
    gv_symbols_free(*state);
    return 0;
}

static void map(struct gv_symbols *symbols, uint32_t pid, uint64_t time, uint64_t start,
                uint64_t length, const char *path)
{
    struct gv_symbols_mapping mapping = {time, pid, start, length, 0x1000, {path}};
    gv_symbols_map(symbols, &mapping);
}

#define assert_name(pid, time, address, expected) \
    assert_string_equal(location_at(*state, pid, time, address)->function->name, expected)

static void test_a_newer_mapping_covers_an_older(void **state)
{
    map(*state, 1, 20, 0x5000, 0x1000, "/no/new.so");
    map(*state, 1, 10, 0x4000, 0x4000, "/no/old.so");
    assert_name(1, 25, 0x5010, "new.so+0x1010");
    assert_name(1, 15, 0x5010, "old.so+0x2010");
    assert_name(1, 25, 0x4fff, "old.so+0x1fff");
    assert_name(1, 25, 0x6000, "old.so+0x3000");
    assert_name(1, 25, 0x8000, "[unknown]+0x8000");
    assert_name(2, 25, 0x5010, "[unknown]+0x5010");
    /* Before anything was known, the first word on the address serves. */
    assert_name(1, 5, 0x5010, "old.so+0x2010");
    map(*state, 1, 22, 0x1000, 0x9000, "/no/late.so");
    assert_name(1, 25, 0x5010, "late.so+0x5010");
}

/* The newest that covers the address at that time, or else the first that will. */
static uint64_t search_all(const struct gv_region *regions, size_t count, uint64_t time,
                           uint64_t address)
{
    uint64_t before = 0, after = 0;
    for (size_t i = 0; i < count; i++) {
        if (address < regions[i].start || address >= regions[i].end)
            continue;
        if (regions[i].time <= time)
            before = GV_MAX(before, regions[i].time);
        else
            after = after ? GV_MIN(after, regions[i].time) : regions[i].time;
    }
    return before ?: after;
}

static void test_the_index_agrees_with_a_search_of_all_regions(void **state)
{
    GV_SCOPED(gv_spaces_clear) struct gv_spaces spaces = {0};
    struct gv_region regions[500];
    uint64_t seed = 1;
    for (size_t i = 0; i < GV_LENGTH(regions); i++) {
        uint64_t start = gv_random_below(&seed, 50000);
        regions[i] = (struct gv_region){
            .time = 1 + i * 7 % GV_LENGTH(regions),
            .start = start,
            .end = start + gv_random_below(&seed, i % 50 ? 300 : 10000),
        };
        gv_spaces_map(&spaces, 1, regions[i]);
    }
    for (int i = 0; i < 20000; i++) {
        uint64_t time = gv_random_below(&seed, 600), address = gv_random_below(&seed, 60000);
        const struct gv_region *found = gv_spaces_find(&spaces, 1, time, address);
        assert_int_equal(found ? found->time : 0,
                         search_all(regions, GV_LENGTH(regions), time, address));
    }
}

static void test_fork_inherits_and_exec_forgets(void **state)
{
    map(*state, 1, 10, 0x4000, 0x1000, "/no/shell");
    gv_symbols_fork(*state, 20, 2, 1);
    gv_symbols_fork(*state, 21, 2, 2);
    map(*state, 1, 30, 0x4000, 0x1000, "/no/after-fork");
    gv_symbols_fork(*state, 35, 3, 2);
    gv_symbols_exec(*state, 40, 2);
    map(*state, 2, 41, 0x8000, 0x1000, "/no/ls");
    assert_name(2, 39, 0x4000, "shell+0x1000");
    assert_name(2, 39, 0x8000, "[unknown]+0x8000");
    assert_name(2, 45, 0x4000, "[unknown]+0x4000");
    assert_name(2, 45, 0x8000, "ls+0x1000");
    assert_name(3, 45, 0x4000, "shell+0x1000");

    /* The id is used again, by a child of its former child. */
    gv_symbols_fork(*state, 50, 2, 3);
    assert_name(2, 55, 0x8000, "[unknown]+0x8000");
    assert_name(2, 55, 0x4000, "shell+0x1000");
    gv_symbols_fork(*state, 60, 8, 9);
    gv_symbols_fork(*state, 60, 9, 8);
    assert_name(8, 65, 0x4000, "[unknown]+0x4000");
}

static void test_kernel_symbols(void **state)
{
    assert_name(0, 1, KERNEL + 0x10, "[kernel]+0xffffffff81000010");
    struct gv_symbols *symbols = *state;
    gv_symbols_note_news(symbols, symbols->kernel);
    gv_symbol_table_add_kallsyms(&symbols->kernel_symbols,
                                 TEXT("0000000000000000 T hidden\n"
                                      "ffffffff81000000 T __do_read\n"
                                      "ffffffff81000000 T do_read\n"
                                      "ffffffff81000100 D data\n"
                                      "nonsense\n"
                                      "ffffffff81000200 t helper\n"
                                      "ffffffffc0000000 t ext4_read\t[ext4]"));
    assert_name(0, 1, KERNEL + 0x10, "do_read");
    assert_name(0, 1, KERNEL + 0x200, "helper");
    assert_name(0, 1, 0x10, "[kernel]+0x10");
    assert_name(0, 1, 0xffffffffc0000004, "ext4_read");
    assert_string_equal(location_at(*state, 0, 1, 0xffffffffc0000004)->module->name, "[ext4]");
}

static void test_jit_maps(void **state)
{
    map(*state, 1, 0, 0x4000, 0x4000, "//anon");
    map(*state, 2, 0, 0x4000, 0x4000, "//anon");
    assert_name(1, 1, 0x4010, "[jit]+0x4010");
    gv_symbols_add_jit_map(*state, 1,
                           TEXT("\xef\xbb\xbf"
                                "4000 100 JS:*first a.js:1\r\n\r\n"
                                "0x4080 0X10 replacement \r\n5000 zz bad\n"));
    assert_name(1, 1, 0x4010, "JS:*first a.js:1");
    assert_name(1, 1, 0x4085, "replacement");
    assert_name(1, 1, 0x4090, "JS:*first a.js:1");
    assert_name(1, 1, 0x5000, "[jit]+0x5000");
    assert_name(2, 1, 0x4010, "[jit]+0x4010");
}

static void test_carried_names(void **state)
{
    map(*state, 1, 0, 0x4000, 0x1000, "/no/app");
    const struct gv_carried_source sources[] = {{"inner", "a.h", 3}, {"outer", "a.c", 9}};
    gv_symbols_add_names(*state, &(struct gv_file_identity){"/no/app"}, 0x1010, sources, 2);
    struct gv_location *location = location_at(*state, 1, 1, 0x4010);
    gv_symbols_sources(*state, location);
    assert_string_equal(location->function->name, "outer");
    assert_int_equal(location->source_count, 2);
    assert_string_equal(location->sources[0].file, "a.h");
}

static void test_chains(void **state)
{
    map(*state, 1, 0, 0x4000, 0x1000, "/no/app");
    uint64_t chain[] = {
        PERF_CONTEXT_KERNEL, KERNEL, KERNEL + 8, PERF_CONTEXT_USER, 0x4100, 0x4200, 0x9999};
    struct gv_stack_input sample = {1, 1, true, KERNEL, {chain, 6}};
    const struct gv_stack *stack = gv_symbols_stack(*state, &sample);
    const uint64_t within[] = {KERNEL, KERNEL + 7, 0x4100, 0x41ff};
    assert_int_equal(stack->depth, 4);
    assert_int_equal(stack->cut, GV_CUT_NONE);
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(stack->frames[i].address, within[i]);
        assert_string_equal(stack->frames[i].location->module->name, i < 2 ? "[kernel]" : "app");
    }
    assert_ptr_equal(gv_symbols_stack(*state, &sample), stack);

    sample.chain.count = 7;
    assert_int_equal(gv_symbols_stack(*state, &sample)->cut, GV_CUT_UNMAPPED);
    sample.chain.count = 5;
    gv_symbols_set_depth_limit(*state, 3);
    assert_int_equal(gv_symbols_stack(*state, &sample)->cut, GV_CUT_DEPTH);
    sample.chain.count = 0;
    assert_int_equal(gv_symbols_stack(*state, &sample)->frames[0].address, KERNEL);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, create, destroy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(test_a_newer_mapping_covers_an_older),
        CASE(test_the_index_agrees_with_a_search_of_all_regions),
        CASE(test_fork_inherits_and_exec_forgets),
        CASE(test_kernel_symbols),
        CASE(test_jit_maps),
        CASE(test_carried_names),
        CASE(test_chains),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
