/* Sensors on a made sysfs, a ring of markers at its edges, and the pairing of spans. */
#include "tests/support/unit.h"

#include <ftw.h>

#include "common/file.h"
#include "daemon/signals/mark_ring.h"
#include "daemon/signals/sensors.h"
#include "protocol/gavial_mark.h"
#include "protocol/message.h"
#include "tests/support/builder.h"
#include "tools/engine/source.h"
#include "tools/engine/spans.h"

static void put(const char *root, const char *name, const char *text)
{
    char path[512];
    snprintf(path, sizeof(path), "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        mkdir(path, 0700);
    }
    GV_AUTO(fclose) FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "%s\n", text);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

#define POLICY "sys/devices/system/cpu/cpufreq/policy"
#define ZONE "sys/class/thermal/thermal_zone"
#define HWMON "sys/class/hwmon/hwmon"

static void a_boards_sensors_are_found_once_each(void **state)
{
    static const char *const tree[][2] = {
        {POLICY "0/scaling_cur_freq", "1416000"},
        {POLICY "0/related_cpus", "0 1 2 3"},
        {POLICY "4/scaling_cur_freq", "<unknown>"},
        {ZONE "2/temp", "-5500"},
        {ZONE "2/type", "cpu-thermal"},
        {ZONE "10/temp", "41000"},
        {ZONE "10/type", "cpu-thermal"},
        {HWMON "0/name", "cpu_thermal"},
        {HWMON "0/temp1_input", "-5500"},
        {HWMON "1/name", "ina226"},
        {HWMON "1/power1_input", "2500000"},
        {HWMON "1/power1_average", "2400000"},
        {HWMON "1/power1_label", "VDD_CPU"},
        {HWMON "1/power2_average", "7"},
        {HWMON "1/temp1_input", "30000"},
        {"proc/meminfo", "MemAvailable: 2 kB\nSwapCached: 9 kB\nCached: 3 kB"},
    };
    char root[] = "/tmp/gavial-sensors-XXXXXX";
    assert_non_null(mkdtemp(root));
    for (size_t i = 0; i < GV_LENGTH(tree); i++)
        put(root, tree[i][0], tree[i][1]);
    GV_SCOPED(gv_sensors_clear) struct gv_sensors sensors = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer found = {0};
    assert_true(gv_sensors_find(&sensors, root, &(struct gv_polled_files){0}));
    GV_EACH (sensor, &sensors.list) {
        struct gv_value_record record;
        assert_true(gv_file_read(AT_FDCWD, sensor->path, 4096, &text) == 0);
        assert_true(gv_sensor_parse(sensor, (const char *)text.data, 1, &record));
        if (record.failure)
            gv_buffer_printf(&found, "%s failed\n", sensor->name);
        else
            gv_buffer_printf(&found, "%s %lde%d %s\n", sensor->name, (long)record.digits,
                             record.exponent, sensor->unit);
    }
    nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    assert_string_equal((const char *)found.data, "memory:available 2048e0 B\n"
                                                  "memory:cached 3072e0 B\n"
                                                  "memory:dirty failed\n"
                                                  "temperature:cpu-thermal -5500e-3 °C\n"
                                                  "temperature:cpu-thermal#2 41000e-3 °C\n"
                                                  "power:ina226/VDD_CPU 2500000e-6 W\n"
                                                  "power:ina226/power2 7e-6 W\n"
                                                  "frequency:cpu0-3 1416000e3 Hz\n"
                                                  "frequency:cpu4 failed\n"
                                                  "temperature:ina226/temp1 30000e-3 °C\n");
}

static void numbers_are_exact_or_refused(void **state)
{
    static const struct {
        const char *text;
        struct gv_value_record record;
    } cases[] = {
        {"\xef\xbb\xbf +12.50 volts\r\n", {1250, -2}},
        {"-.5E+3", {-5, 2}},
        {"0x1F\n", {31}},
        {"1234567890123456789012", {123456789012345678, 4}},
        {"", {.failure = EBADMSG}},
        {"-", {.failure = EBADMSG}},
        {"12,5", {.failure = EBADMSG}},
        {"1.2.3", {.failure = EBADMSG}},
        {"1e", {.failure = EBADMSG}},
        {"nan", {.failure = EBADMSG}},
        {"0xffffffffffffffffff", {.failure = EBADMSG}},
    };
    for (size_t i = 0; i < GV_LENGTH(cases); i++) {
        struct gv_value_record record;
        assert_true(gv_sensor_parse(&(struct gv_sensor){0}, cases[i].text, 1, &record));
        assert_memory_equal(&record, &cases[i].record, sizeof(record));
    }
}

static void pressure_is_the_share_since_the_last_reading(void **state)
{
    struct gv_sensor sensor = {.kind = GV__SENSOR__KIND__PRESSURE, .key = "some "};
    struct gv_value_record record;
    assert_false(gv_sensor_parse(&sensor, "some avg10=9.00 total=5000\n", 100000000, &record));
    assert_true(gv_sensor_parse(&sensor, "some avg10=9.00 total=30000\nfull total=1\n", 200000000,
                                &record));
    assert_int_equal(record.digits, 250);
    assert_int_equal(record.exponent, -1);
}

static void count_taken(void *context, struct gv_mark_ring *ring,
                        const struct gavial_mark_slot *slot)
{
    ++*(int *)context;
}

static void a_thread_that_stalls_in_a_marker_is_awaited_and_its_slot_is_left_alone(void **state)
{
    struct gavial_mark_ring *shared = gavial_mark_create();
    struct gv_mark_ring ring;
    assert_non_null(shared);
    struct gavial_mark_slot *slots = (struct gavial_mark_slot *)(shared + 1);
    shared->head = UINT32_MAX; /* so that the numbers wrap */
    assert_true(gv_mark_ring_open(&ring, shared->fd, getpid(), false));
    int taken = 0;
    for (int stalled = 0; stalled < 2; stalled++)
        slots[shared->head++ % GAVIAL_MARK_SLOTS].stamp = GAVIAL_MARK_BUSY;
    gavial_mark_put(shared, GAVIAL_MARK_INSTANT, "", 0);
    gv_mark_ring_read(&ring, 9, false, count_taken, &taken);
    assert_int_equal(taken, 1);
    slots[0].stamp = GAVIAL_MARK_STAMP(0);
    gv_mark_ring_read(&ring, 9, false, count_taken, &taken);
    assert_int_equal(taken, 2);
    assert_int_equal(ring.lost, 0);

    for (int i = 0; i < GAVIAL_MARK_SLOTS; i++)
        gavial_mark_put(shared, GAVIAL_MARK_INSTANT, "", 0);
    gv_mark_ring_read(&ring, 9, false, count_taken, &taken);
    assert_int_equal(taken, 2 + 9);
    gv_mark_ring_read(&ring, UINT32_MAX, true, count_taken, &taken);
    assert_int_equal(taken, 2 + GAVIAL_MARK_SLOTS - 1);
    assert_int_equal(ring.lost, 2);
    gv_mark_ring_close(&ring);
    assert_int_equal(shared->readers, 1);
    close(shared->fd);
    munmap(shared, gavial_mark_size(GAVIAL_MARK_SLOTS));
}

static void print_span(void *context, const struct gv_span *span)
{
    gv_buffer_printf(context, "%s %c%d %d%c depth %u\n", span->name, span->has_begin ? '[' : '?',
                     (int)(span->from - GV_MADE_START), (int)(span->to - GV_MADE_START),
                     span->end == GV_SPAN_ENDED ? ']' : '?', span->depth);
}

static void spans_pair_by_thread_and_name_and_never_across_a_loss(void **state)
{
    static const struct {
        int32_t pid, tid;
        enum gv_marker_kind kind;
        char name;
    } script[] = {
        /* 10 */ {1, 1, GV_MARKER_BEGIN, 'a'},
        /* 20 */ {1, 1, GV_MARKER_BEGIN, 'a'},
        /* 30 */ {1, 2, GV_MARKER_END, 'a'},
        /* 40 */ {1, 1, GV_MARKER_END, 'a'},
        /* 50 */ {3, 3, GV_MARKER_SHARED_BEGIN, 's'},
        /* 60 */ {4, 4, GV_MARKER_SHARED_END, 's'},
        /* 70 */ {5, 5, GV_MARKER_BEGIN, 'b'},
        /* 80 */ {1, 1, GV_MARKER_LOST},
        /* 90 */ {1, 1, GV_MARKER_END, 'a'},
    };
    GV_SCOPED(gv_builder_clear) struct gv_builder made;
    gv_builder_init(&made, 1, 8);
    Gv__EventType *type =
        GV_MESSAGE_ADD(made.attrs, events, &gv__event_type__descriptor, &made.arena);
    assert_non_null(type);
    type->kind = GV__EVENT_TYPE__KIND__MARKER;
    type->parts = GV_PART_IDS | GV_PART_RAW;
    gv_builder_open(&made);
    for (size_t i = 0; i < GV_LENGTH(script); i++) {
        struct {
            struct gv_marker_record record;
            char text[8];
        } raw = {{script[i].kind, script[i].tid, .late = i == 3 ? 5 : 0}, {script[i].name}};
        gv_builder_sample(&made, &(struct gv_sample){GV_MADE_START + 10 * (i + 1),
                                                     .pid = script[i].pid, .tid = script[i].tid,
                                                     .cpu = GV_NO_CPU, .event = GV_MADE_TIMER + 1,
                                                     .raw = {(uint8_t *)&raw, sizeof(raw)}});
    }
    gv_builder_end(&made, 100);

    struct gv_error error;
    GV_AUTO(gv_source_free)
    struct gv_source *source = gv_open_bytes(made.out.data, made.out.size, &error);
    assert_non_null(source);
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    GV_SCOPED(gv_query_clear) struct gv_query query;
    gv_query_init(&query, source, &gv_everything);
    gv_made_run(&query, &(struct gv_handlers){.span = print_span}, &text);
    assert_string_equal((const char *)text.data, "a ?30 30] depth 0\n"
                                                 "a [20 35] depth 1\n"
                                                 "s [50 60] depth 0\n"
                                                 "a [10 80? depth 0\n"
                                                 "a ?90 90] depth 0\n"
                                                 "b [70 100? depth 0\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_boards_sensors_are_found_once_each),
        cmocka_unit_test(numbers_are_exact_or_refused),
        cmocka_unit_test(pressure_is_the_share_since_the_last_reading),
        cmocka_unit_test(a_thread_that_stalls_in_a_marker_is_awaited_and_its_slot_is_left_alone),
        cmocka_unit_test(spans_pair_by_thread_and_name_and_never_across_a_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
