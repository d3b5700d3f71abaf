#include "tests/support/unit.h"

#include "common/address.h"
#include "common/cpuset.h"
#include "common/cursor.h"
#include "common/map.h"
#include "common/text.h"
#include "common/units.h"

static void times_and_sizes_read_as_people_write_them(void **state)
{
    static const struct {
        int (*parse)(const char *text, uint64_t *value, struct gv_error *error);
        const char *text;
        uint64_t value; /* UINT64_MAX if it is refused */
    } cases[] = {
        {gv_parse_time, "2", 2000000000},
        {gv_parse_time, " 1.5 S\r", 1500000000},
        {gv_parse_time, ".25ms", 250000},
        {gv_parse_time, "3µs", 3000},
        {gv_parse_time, "1.5m", 90000000000},
        {gv_parse_time, "9007199.254740993", 9007199254740993},
        {gv_parse_time, "", UINT64_MAX},
        {gv_parse_time, "-1", UINT64_MAX},
        {gv_parse_time, "1,5s", UINT64_MAX},
        {gv_parse_time, "1e3", UINT64_MAX},
        {gv_parse_time, "99999999999999h", UINT64_MAX},
        {gv_parse_size, "4096", 4096},
        {gv_parse_size, "1.5m", 3 << 19},
        {gv_parse_size, "64 KiB", 64 << 10},
        {gv_parse_size, "K", UINT64_MAX},
    };
    for (size_t i = 0; i < GV_LENGTH(cases); i++) {
        uint64_t value;
        struct gv_error error;
        bool parsed = cases[i].parse(cases[i].text, &value, &error) == 0;
        assert_int_equal(parsed ? value : UINT64_MAX, cases[i].value);
        assert_true(parsed || (error.usage && *error.cure));
    }
}

static void cpu_lists_have_holes_and_no_small_limit(void **state)
{
    GV_SCOPED(gv_cpuset_clear) struct gv_cpuset set = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    struct gv_error error;
    assert_true(gv_cpuset_parse(&set, "8191, 1-3,63-64,2\n", &error) == 0);
    gv_cpuset_format(&set, &text);
    assert_string_equal(text.data, "1-3,63-64,8191");
    assert_int_equal(gv_cpuset_count(&set), 6);
    const char *const refused[] = {"3-1", "a", "1,,2", "-1", "1 2", "0-99999999999"};
    for (size_t i = 0; i < GV_LENGTH(refused); i++)
        assert_true(gv_cpuset_parse(&set, refused[i], &error) < 0);
}

static void addresses_are_taken_apart(void **state)
{
    static const struct {
        const char *text;
        struct gv_address address;
    } cases[] = {
        {"board", {GV_ADDRESS_TCP, "board", "9797"}},
        {" board:1 ", {GV_ADDRESS_TCP, "board", "1"}},
        {"[::1]:80", {GV_ADDRESS_TCP, "::1", "80"}},
        {"fe80::1", {GV_ADDRESS_TCP, "fe80::1", "9797"}},
        {":5", {GV_ADDRESS_TCP, "", "5"}},
        {"unix:/run/a:b", {GV_ADDRESS_UNIX, .path = "/run/a:b"}},
        {"SSH://me@[::1]:22/tmp/gaviald", {GV_ADDRESS_SSH, "::1", "22", "me", "/tmp/gaviald"}},
        {"local", {GV_ADDRESS_LOCAL}},
    };
    struct gv_address address;
    struct gv_error error;
    for (size_t i = 0; i < GV_LENGTH(cases); i++) {
        assert_true(gv_address_parse(&address, cases[i].text, &error) == 0);
        assert_int_equal(address.kind, cases[i].address.kind);
        assert_string_equal(address.host, cases[i].address.host);
        assert_string_equal(address.port, cases[i].address.port);
        assert_string_equal(address.user, cases[i].address.user);
        assert_string_equal(address.path, cases[i].address.path);
    }
    const char *const refused[] = {
        "",       "a:70000",         "a:",        "[::1", "unix:", "http://a",
        "ssh://", "ssh://-oProxy=x", "ssh://-l@a"};
    for (size_t i = 0; i < GV_LENGTH(refused); i++)
        assert_true(gv_address_parse(&address, refused[i], &error) < 0 && error.usage);
}

static void foreign_text_is_made_harmless(void **state)
{
    char out[64];
    const char *name = "\xc3\xa9\x1b[2J\xc2\x9b\xff\xc0\x80\xed\xa0\x80\xe2\x82";
    assert_string_equal(gv_text_escape(out, sizeof(out), name, SIZE_MAX, GV_TEXT_TERMINAL),
                        "\xc3\xa9\\x1b[2J\\xc2\\x9b\\xff\\xc0\\x80\\xed\\xa0\\x80\\xe2\\x82");
    assert_string_equal(gv_text_escape(out, sizeof(out), name, 8, GV_TEXT_UTF8),
                        "\xc3\xa9\x1b[2J\xc2\x9b");
    assert_string_equal(gv_text_escape(out, 3, "a\xc3\xa9", SIZE_MAX, GV_TEXT_UTF8), "a");
}

static void a_cursor_stops_at_the_first_bad_read(void **state)
{
    struct gv_cursor cursor = gv_cursor_over("\x01\x02\x83\x01\x80", 5);
    struct gv_error error;
    assert_int_equal(gv_cursor_u16(&cursor), 0x201);
    assert_int_equal(gv_cursor_varint(&cursor), 131);
    assert_int_equal(gv_cursor_u32(&cursor), 0);
    assert_int_equal(gv_cursor_u8(&cursor), 0);
    assert_true(gv_cursor_check(&cursor, "it", &error) < 0);
    assert_string_equal(error.cause, "it is malformed at byte 4");
}

static void a_map_agrees_with_an_array(void **state)
{
    enum {
        KEYS = 300
    };
    GV_SCOPED(gv_map_clear) struct gv_map map = {0};
    char *values[KEYS] = {0}, places[KEYS];
    uint64_t random = 1;
    for (int step = 0; step < 20000; step++) {
        uint32_t key = gv_random_below(&random, KEYS);
        if (values[key])
            assert_ptr_equal(gv_map_remove(&map, key * 64ULL), GV_TAKE(values[key]));
        else
            assert_true(gv_map_put(&map, key * 64ULL, values[key] = &places[key]));
        key = gv_random_below(&random, KEYS);
        assert_ptr_equal(gv_map_get(&map, key * 64ULL), values[key]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_and_sizes_read_as_people_write_them),
        cmocka_unit_test(cpu_lists_have_holes_and_no_small_limit),
        cmocka_unit_test(addresses_are_taken_apart),
        cmocka_unit_test(foreign_text_is_made_harmless),
        cmocka_unit_test(a_cursor_stops_at_the_first_bad_read),
        cmocka_unit_test(a_map_agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
