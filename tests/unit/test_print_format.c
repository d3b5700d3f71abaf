/* Records print as the kernel prints them, and no format or record can harm the reader. */
#include "tests/support/unit.h"

#include "tools/model/types.h"

static const char fields[] =
    "name: event\nID: 9\nformat:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
    "\tfield:int n;\toffset:4;\tsize:4;\tsigned:1;\n"
    "\tfield:unsigned int zero;\toffset:8;\tsize:4;\tsigned:0;\n"
    "\tfield:__u8 ip[4];\toffset:12;\tsize:4;\tsigned:0;\n"
    "\tfield:__data_loc char[] name;\toffset:16;\tsize:4;\tsigned:0;\n\n";
static const uint32_t record[] = {9, (uint32_t)-6, 0, 0x0100007f, 20 | 4 << 16, 0x64636261};

static int parse(const char *format, const char *expected)
{
    struct gv_error error;
    Gv__EventType message = GV__EVENT_TYPE__INIT;
    message.name = "made:event";
    message.kind = GV__EVENT_TYPE__KIND__TRACEPOINT;
    message.format = (char *)format;
    GV_AUTO(tep_free) struct tep_handle *formats = gv_formats_new(4);
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer text = {0};
    struct gv_event_type type;
    if (gv_event_type_init(&type, 0, &message, formats, &arena, &error) < 0)
        return -1;
    gv_event_type_print(&type, (struct gv_bytes){(const uint8_t *)record, sizeof(record)}, &text);
    assert_string_equal(text.data, expected);
    return 0;
}

static void expect(const char *print, const char *expected)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer format = {0};
    gv_buffer_printf(&format, "%sprint fmt: %s\n", fields, print);
    assert_int_equal(parse((char *)format.data, expected), 0);
}

#define LISTED "n=-6 zero=0 ip={0x7f,0x0,0x0,0x1} name=abcd"

static void conversions_are_those_of_printk(void **state)
{
    expect("\"%d %u %#x %lx %hhu|%-4d|%03d%%\", REC->n, REC->n, 255, REC->n, REC->n, 7, 7",
           "-6 4294967290 0xff fffffffa 250|7   |007%");
    expect("\"%s|%6s|%.*s|%c\" \"!\", __get_str(name), __get_str(name), 2, __get_str(name), 'x'",
           "abcd|  abcd|ab|x!");
    expect("\"%pI4 %pS %*phN %s\", REC->ip, (void *)0xc0de, 1, REC->ip, __print_hex(REC->ip, 2)",
           "127.0.0.1 0xc0de 7f 7f 00");
}

static void expressions_are_those_of_c(void **state)
{
    expect("\"%d %d %d %d %d\", 1 + 2 * 3 - 4, 10 - 3 - 2, REC->n / 4, REC->n >> 1, REC->n < 0",
           "3 5 -1 -3 1");
    expect("\"%d %d %s\", (u8)REC->n, REC->ip[3] | 1 << 4, !REC->n ? \"a\" : REC->zero ? \"b\" : "
           "\"c\"",
           "250 17 c");
    expect("\"%s %s %s\", __print_flags(13, \"|\", { 1, \"A\" }, { SECRET, \"B\" }, { 1 << 2, "
           "\"C\" }), "
           "__print_symbolic(REC->n, { -6, \"ENXIO\" }), __print_symbolic(3, { 1, \"one\" }, { })",
           "A|C|0x8 ENXIO 0x3");
}

static void what_cannot_be_known_is_not_made_up(void **state)
{
    expect("\"%p %d %d\", (struct page *)vmemmap_base + REC->zero, 1", "? 1 ?");
    expect("\"%u\", jiffies_to_msecs(REC->n)", LISTED);
    expect("\"%u\", REC->missing", LISTED);
    expect("\"unfinished", LISTED);
}

static void no_record_makes_it_trap_or_read_outside(void **state)
{
    expect("\"%d %d %lld\", 1 / REC->zero, 1 % REC->zero, (1LL << 63) / -1",
           "? ? -9223372036854775808");
    expect("\"%s %s %d\", __print_hex(REC->ip, REC->n), __print_array(REC->ip, REC->n, 4), "
           "REC->ip[REC->n]",
           "7f 00 00 01 {0x100007f} ?");
    expect("\"%pI6 %pU %n\", REC->ip, REC->zero, 1", "7f 00 00 01 0x0 ?");
}

static void depth_is_limited(void **state)
{
    for (const char *const *step = (const char *[]){"(", "-", "1+", "{", NULL}; *step; step++) {
        GV_SCOPED(gv_buffer_clear) struct gv_buffer print = {0};
        gv_buffer_printf(&print, "\"%%d\", ");
        for (int i = 0; i < 1000000; i++)
            gv_buffer_append(&print, *step, strlen(*step));
        gv_buffer_printf(&print, "1");
        expect((char *)print.data, LISTED);
    }
}

static void a_format_cut_within_its_fields_is_refused(void **state)
{
    for (size_t size = 0; size < strlen(fields); size++) {
        GV_AUTO(free) char *cut = strndup(fields, size);
        assert_int_equal(parse(cut, ""), -1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conversions_are_those_of_printk),
        cmocka_unit_test(expressions_are_those_of_c),
        cmocka_unit_test(what_cannot_be_known_is_not_made_up),
        cmocka_unit_test(no_record_makes_it_trap_or_read_outside),
        cmocka_unit_test(depth_is_limited),
        cmocka_unit_test(a_format_cut_within_its_fields_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
