/* Event names, on a made-up sysfs tree of a big.LITTLE board. */
#include <linux/perf_event.h>
#include <sys/stat.h>

#include "common/file.h"
#include "daemon/perf/pmu.h"
#include "tests/support/unit.h"

static const char *const tree[][2] = {
    {"a53"},
    {"a53/type", "8"},
    {"a53/cpus", "0-3"},
    {"a53/format"},
    {"a53/format/event", "config:0-7,32-35"},
    {"a53/format/long", "config1:0"},
    {"a53/events"},
    {"a53/events/l2_refill", "event=0x17"},
    {"a72"},
    {"a72/type", "9"},
    {"a72/cpus", "4-5"},
    {"a72/format"},
    {"a72/format/event", "config:0-15"},
    {"a72/events"},
    {"a72/events/l2_refill", "event=0x117"},
    {"a72/events/spec", "event=0x1b"},
    {"ddr"},
    {"ddr/type", "10"},
    {"ddr/cpumask", "0"},
    {"ddr/events"},
    {"ddr/events/reads", "config=5"},
    {"ddr/events/reads.scale", "6.25e-2"},
    {"ddr/events/reads.unit", "KiB"},
};

struct board {
    char folder[32];
    struct gv_event_options options;
    struct gv_encodings found;
    struct gv_error error;
};

static int set_up(void **state)
{
    static struct board board = {"/tmp/gavial-pmu-XXXXXX"};
    *state = &board;
    GV_SCOPED(gv_close) int top = open(mkdtemp(board.folder) ?: "", O_PATH);
    for (size_t i = 0; i < GV_LENGTH(tree); i++) {
        GV_SCOPED(gv_close)
        int fd = tree[i][1] ? openat(top, tree[i][0], O_WRONLY | O_CREAT, 0600) : -1;
        if (tree[i][1] ? dprintf(fd, "%s\n", tree[i][1]) < 0 : mkdirat(top, tree[i][0], 0700) < 0)
            return -1;
    }
    return 0;
}

static int tear_down(void **state)
{
    struct board *board = *state;
    GV_SCOPED(gv_close) int top = open(board->folder, O_PATH);
    for (size_t i = GV_LENGTH(tree); i-- > 0;)
        unlinkat(top, tree[i][0], tree[i][1] ? 0 : AT_REMOVEDIR);
    gv_event_options_clear(&board->options);
    gv_encodings_clear(&board->found);
    return rmdir(board->folder);
}

/* Returns the number of PMUs that have it, or -1. */
static int encode(struct board *board, const char *text)
{
    gv_encodings_clear(&board->found);
    board->found = (struct gv_encodings){0};
    assert_int_equal(gv_set_events(&board->options, text, &board->error), 0);
    if (gv_pmu_encode(board->folder, &GV_LAST(&board->options.specs), &board->found,
                      &board->error) < 0)
        return -1;
    return (int)board->found.list.count;
}

static void expect(const struct board *board, size_t index, uint32_t type, uint64_t config,
                   const char *cpus)
{
    const struct gv_encoding *encoding = &board->found.list.items[index];
    assert_int_equal(encoding->type, type);
    assert_int_equal(encoding->config[0], config);
    assert_string_equal(encoding->cpus ?: "all", cpus);
}

static void generic_and_raw_events_are_for_each_kind_of_core(void **state)
{
    struct board *board = *state;
    assert_int_equal(encode(board, "instructions:u"), 2);
    expect(board, 0, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "0-3");
    expect(board, 1, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "4-5");
    assert_int_equal(board->found.list.items[1].pmu_type, 9);
    assert_int_equal(encode(board, "a72/cycles/"), 1);
    expect(board, 0, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "4-5");
    assert_int_equal(encode(board, "LLC-store-misses"), 2);
    expect(board, 0, PERF_TYPE_HW_CACHE,
           PERF_COUNT_HW_CACHE_LL | PERF_COUNT_HW_CACHE_OP_WRITE << 8 |
               PERF_COUNT_HW_CACHE_RESULT_MISS << 16,
           "0-3");
    assert_int_equal(encode(board, "r1a8"), 2);
    expect(board, 0, 8, 0x1a8, "0-3");
    expect(board, 1, 9, 0x1a8, "4-5");
    assert_int_equal(encode(board, "cs"), 1);
    expect(board, 0, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, "all");
}

static void a_sysfs_name_has_each_pmus_own_code(void **state)
{
    struct board *board = *state;
    assert_int_equal(encode(board, "L2_Refill"), 2);
    expect(board, 0, 8, 0x17, "0-3");
    expect(board, 1, 9, 0x117, "4-5");
    assert_int_equal(encode(board, "spec"), 1);
    assert_int_equal(encode(board, "a53/spec/"), 0);
    assert_int_equal(encode(board, "a99/event=1/"), 0);
    assert_int_equal(encode(board, "ddr/reads/"), 1);
    expect(board, 0, 10, 5, "0");
    assert_true(board->found.list.items[0].uncore && board->found.scale == 0.0625);
    assert_string_equal(board->found.unit, "KiB");
}

static void terms_are_spread_over_their_bits(void **state)
{
    struct board *board = *state;
    assert_int_equal(encode(board, "a53/event=0xabc, long, period=7/"), 1);
    expect(board, 0, 8, 0xa000000bc, "0-3");
    assert_int_equal(board->found.list.items[0].config[1], 1);
    assert_int_equal(GV_LAST(&board->options.specs).period, 7);
    assert_int_equal(encode(board, "a53/event=0x1000/"), -1);
    assert_non_null(strstr(board->error.cause, "fits in config:0-7,32-35"));
    assert_int_equal(encode(board, "a53/umask=1/"), -1);
    assert_non_null(strstr(board->error.cure, "event, long"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generic_and_raw_events_are_for_each_kind_of_core),
        cmocka_unit_test(a_sysfs_name_has_each_pmus_own_code),
        cmocka_unit_test(terms_are_spread_over_their_bits),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
