/* Three pieces: a tracepoint's format file, a filter on its fields, and one of its raw records. */
#include "tests/fuzz/harness.h"
#include "tools/formats/event_format.h"
#include "tools/model/filter.h"

static void run(struct gv_bytes input)
{
    struct gv_error error;
    struct gv_cursor rest = gv_cursor_over(input.data, input.size);
    GV_AUTO(free) char *format = gv_piece_text(gv_piece_next(&rest));
    GV_AUTO(free) char *test = gv_piece_text(gv_piece_next(&rest));
    Gv__EventType message = GV__EVENT_TYPE__INIT;
    message.name = strstr(format, "sched_switch") ? "sched:sched_switch" : "made:event";
    message.kind = GV__EVENT_TYPE__KIND__TRACEPOINT;
    message.format = format;
    GV_AUTO(tep_free) struct tep_handle *formats = gv_formats_new(input.size % 2 ? 4 : 8);
    GV_SCOPED(gv_arena_clear) struct gv_arena arena = {0};
    struct gv_event_type type;
    if (gv_event_type_init(&type, 0, &message, formats, &arena, &error) < 0)
        return;
    GV_MUST(gv_tracepoint_layout(type.format, &arena, &message.layout, &error) == 0);

    struct gv_sample sample = {.raw = {rest.at, gv_cursor_left(&rest)}};
    struct gv_event event = {.type = &type, .sample = &sample};
    json_decref(gv_json_event(&event));
    GV_SCOPED(gv_filter_clear) struct gv_filter filter = {0};
    if (gv_filter_parse(&filter, &type, test, &error) == 0)
        gv_filter_passes(&filter, &event);
}

static void add(struct gv_seeds *seeds, const char *format, const char *filter, uint32_t id)
{
    struct gv_buffer *seed = gv_seeds_add(seeds);
    gv_buffer_printf(seed, "%s", format);
    gv_piece_end(seed);
    gv_buffer_printf(seed, "%s", filter);
    gv_piece_end(seed);
    uint32_t raw[20] = {id, 7, 64 | 4 << 16, 68 | 8 << 16, 3, [16] = 'a'};
    gv_buffer_append(seed, raw, sizeof(raw));
}

static void sow(struct gv_seeds *seeds)
{
    static const char *const prints[] = {
        "\"%s %-8s %#llx %pS %p %c%%\\n\", __get_str(name), REC->tag, (unsigned long "
        "long)REC->big, "
        "(void *)REC->big, REC->at, REC->n ? 'a' : '.'",
        "\"%d:%u %s\", ((unsigned int) ((REC->n) >> 20)), REC->n & ((1U << 20) - 1), "
        "__print_symbolic(REC->n, { -1, \"none\" }, { (1 << 2) | 1, \"five\" })",
        "\"%s %s %pI4 %pM\", __print_hex(__get_dynamic_array(list), REC->n), "
        "__print_array(REC->ip, 4, 1), REC->ip, REC->ip",
        "\"%lu.%03lu %u %.*s %s\", REC->big / 1000, REC->big % 1000, REC->ip[2], REC->n, REC->tag, "
        "!REC->n && ~REC->big ? __print_flags(REC->n, \"|\", { 1, \"A\" }) : \"b\" \"c\"",
    };
    for (size_t i = 0; i < GV_LENGTH(prints); i++) {
        GV_SCOPED(gv_buffer_clear) struct gv_buffer format = {0};
        gv_buffer_printf(&format,
                         "name: event\nID: 9\nformat:\n"
                         "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
                         "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
                         "\tfield:__data_loc char[] name;\toffset:8;\tsize:4;\tsigned:0;\n"
                         "\tfield:__data_loc u8[] list;\toffset:12;\tsize:4;\tsigned:0;\n"
                         "\tfield:int n;\toffset:16;\tsize:4;\tsigned:1;\n"
                         "\tfield:__u8 ip[4];\toffset:20;\tsize:4;\tsigned:0;\n"
                         "\tfield:u64 big;\toffset:24;\tsize:8;\tsigned:0;\n"
                         "\tfield:const void * at;\toffset:32;\tsize:8;\tsigned:0;\n"
                         "\tfield:char tag[8];\toffset:40;\tsize:8;\tsigned:0;\n\n"
                         "print fmt: %s\n",
                         prints[i]);
        add(seeds, (char *)format.data, "name ~ \"a*\" && !(n & 0x2 || cpu >= 1) || tag != x", 9);
    }
    GV_SCOPED(gv_builder_clear) struct gv_builder made;
    gv_builder_init(&made, 1, 8);
    add(seeds, made.attrs->events[GV_MADE_SWITCH]->format, "prev_pid == -1", 300);
}

const struct gv_harness gv_fuzz_formats = {"formats", run, sow};
