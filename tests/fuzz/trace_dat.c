/* A trace.dat of version 6, and of version 7 with and without compression. */
#include <zlib.h>
#include <zstd.h>

#include "tests/fuzz/harness.h"
#include "tools/ftrace/dat_header.h"

#define FIELD(what, offset, size) "field:" what ";offset:" #offset ";size:" #size ";\n"
#define FORMAT(name, id, fields)                                              \
    "name: " name "\nID: " #id "\nformat:\n" FIELD("short common_type", 0, 2) \
        FIELD("int common_pid", 4, 4) "\n" fields "\nprint fmt: \"%d\", REC->common_pid\n"

enum {
    PAGE = 256,
    FIRST_PART = 16,
    PARTS = 6,
};

static void put(struct gv_buffer *out, uint64_t number, size_t size)
{
    gv_buffer_append(out, &number, size);
}

static void put_string(struct gv_buffer *out, const char *text)
{
    gv_buffer_append(out, text, strlen(text) + 1);
}

static void put_sized(struct gv_buffer *out, const char *text, size_t size)
{
    put(out, strlen(text), size);
    gv_buffer_append(out, text, strlen(text));
}

static void put_part(struct gv_buffer *out, size_t part)
{
    static const char *const tables[] = {"1000 T outer\n2000 t inner\t[module]\n",
                                         "0x3000 : \"%d %s %*hx %ps\\n\"\n", "7 app\n"};
    if (part == 0) {
        put_string(out, "header_page");
        put_sized(out, FIELD("local_t commit", 8, 4), 8);
        put_string(out, "header_event");
        put_sized(out, "", 8);
    } else if (part == 1) {
        put(out, 4, 4);
        put_sized(out, FORMAT("print", 1, FIELD("char buf", 8, 0)), 8);
        put_sized(out, FORMAT("bprint", 2, FIELD("char * fmt", 8, 4) FIELD("u32 buf", 12, 0)), 8);
        put_sized(out, FORMAT("funcgraph_entry", 3, FIELD("long func", 8, 4)), 8);
        put_sized(out, FORMAT("funcgraph_exit", 4, FIELD("long func", 8, 4)), 8);
    } else if (part == 2) {
        put(out, 1, 4);
        put_string(out, "sched");
        put(out, 1, 4);
        put_sized(out,
                  FORMAT("sched_switch", 5,
                         FIELD("char prev_comm[16]", 8, 16) FIELD("int prev_pid", 24, 4)
                             FIELD("long prev_state", 28, 4) FIELD("char next_comm[16]", 32, 16)
                                 FIELD("int next_pid", 48, 4)),
                  8);
    } else {
        put_sized(out, tables[part - 3], part == PARTS - 1 ? 8 : 4);
    }
}

/* Each event has a head, which is its length in words and the time since the last. */
static void put_page(struct gv_buffer *out)
{
    static const uint32_t events[][14] = {
        {4 | 32, 1, 7, 0x7c377c42, 'x'},                /* "B|7|x" */
        {7 | 32, 2, 7, 0x3000, 5, 'a', 2, 9},           /* a trace_printk */
        {30 | 32, 1},                                   /* a long time */
        {3 | 32, 3, 7, 0x1004},                         /* a call */
        {3 | 32, 4, 7, 0x1004},                         /* its return */
        {3 | 32, 1, 7, 'E'},                            /* the end of "x" */
        {13 | 32, 5, 7, 'a', [7] = 7, 1, 'b', [13] = 8} /* a switch */
    };
    GV_SCOPED(gv_buffer_clear) struct gv_buffer data = {0};
    for (size_t i = 0; i < GV_LENGTH(events); i++)
        gv_buffer_append(&data, events[i],
                         4 + 4 * (size_t)(events[i][0] == (30 | 32) ? 1 : events[i][0] % 32));
    size_t end = out->size + PAGE;
    put(out, 5000, 8);
    put(out, data.size | 3U << 30, 4); /* with a count of lost events */
    gv_buffer_append(out, data.data, data.size);
    put(out, 3, 4);
    while (out->size < end)
        put(out, 0, 1);
}

static void put_opening(struct gv_buffer *out, const char *version)
{
    gv_buffer_printf(out, "%s", GV_DAT_MAGIC);
    put_string(out, version);
    put(out, 4 << 8, 2);
    put(out, PAGE, 4);
}

static void sow_6(struct gv_buffer *out)
{
    put_opening(out, "6");
    for (size_t part = 0; part < PARTS; part++)
        put_part(out, part);
    put(out, 2, 4);
    put_string(out, "options  ");
    put(out, 5, 2);
    put_sized(out, "Linux board 6.1 armv7l", 4);
    put(out, 0, 2);
    put_string(out, "flyrecord");
    for (size_t cpu = 0, first = out->size + 32; cpu < 2; cpu++) {
        put(out, first + cpu * PAGE, 8);
        put(out, PAGE, 8);
    }
    put_page(out);
    put_page(out);
}

/* Empties `body`, and returns the section's offset. Compressed pages are one chunk. */
static size_t put_section(struct gv_buffer *out, uint16_t id, struct gv_buffer *body,
                          enum gv_dat_compression packs)
{
    uint8_t packed[2048];
    size_t offset = out->size;
    uLongf size = sizeof(packed);
    if (packs == GV_DAT_ZLIB)
        GV_MUST(compress(packed, &size, body->data, body->size) == Z_OK);
    else
        size = ZSTD_compress(packed, sizeof(packed), body->data, body->size, 1);
    GV_MUST(size <= sizeof(packed));
    put(out, id | (packs ? 1U << 16 : 0), 8);
    put(out, packs ? size + 8 : body->size, 8);
    put(out, 1, packs && id == 3 ? 4 : 0);
    put(out, size | (uint64_t)body->size << 32, packs ? 8 : 0);
    gv_buffer_append(out, packs ? packed : body->data, packs ? size : body->size);
    body->size = 0;
    return offset;
}

static void sow_7(struct gv_buffer *out, enum gv_dat_compression packs)
{
    GV_SCOPED(gv_buffer_clear) struct gv_buffer body = {0};
    GV_SCOPED(gv_buffer_clear) struct gv_buffer options = {0};
    put_opening(out, "7");
    put_string(out, packs == GV_DAT_ZLIB ? "zlib" : packs ? "zstd" : "none");
    put_string(out, "");
    size_t link = out->size;
    put(out, 0, 8);
    for (size_t part = 0; part < PARTS; part++) {
        put_part(&body, part);
        put(&options, (FIRST_PART + part) | 8 << 16, 6);
        put(&options, put_section(out, (uint16_t)(FIRST_PART + part), &body, packs), 8);
    }
    put_page(&body);
    size_t pages = put_section(out, 3, &body, packs);
    put(&options, 3 | 38 << 16, 6);
    put(&options, pages, 8);
    put(&options, 0, 2); /* no name, and no clock */
    put(&options, PAGE | 1ULL << 32, 8);
    put(&options, 1, 4);
    put(&options, pages + 16, 8);
    put(&options, out->size - pages - 16, 8);
    put(&options, 8 << 16, 6);
    put(&options, 0, 8);
    uint64_t first = put_section(out, 0, &options, GV_DAT_PLAIN);
    memcpy(out->data + link, &first, sizeof(first));
}

static void sow(struct gv_seeds *seeds)
{
    sow_6(gv_seeds_add(seeds));
    sow_7(gv_seeds_add(seeds), GV_DAT_PLAIN);
    sow_7(gv_seeds_add(seeds), GV_DAT_ZSTD);
    sow_7(gv_seeds_add(seeds), GV_DAT_ZLIB);
    GV_EACH (seed, &seeds->inputs) {
        GV_AUTO(gv_source_free)
        struct gv_source *source = gv_open_bytes(seed->data, seed->size, &(struct gv_error){0});
        GV_MUST(source && source->model.types.count == 4 && !*source->model.first_damage.cause);
    }
}

const struct gv_harness gv_fuzz_trace_dat = {"trace_dat", gv_fuzz_read, sow};
