#include "tools/ftrace/dat_header.h"

#include <stdio.h>
#include <zlib.h>

#include "common/cursor.h"
#include "common/memory.h"

#define MAX_DESCRIPTION (128 * GV_MIB)
#define FIRST_READ GV_MIB
#define MAX_PAGE (16 * GV_MIB)

enum {
    MAX_BUFFERS = 16384,
    MAX_SECTIONS = 4096,
    MIN_PAGE = 64,
    LABEL_SIZE = 10,
    SECTION_HEAD = 16,
    SECTION_COMPRESSED = 1,
};

/* In version 7, a section has the id of the option that points to it. */
enum option {
    OPTION_DONE = 0,
    OPTION_DATE = 1,
    OPTION_BUFFER = 3,
    OPTION_CLOCK = 4,
    OPTION_UNAME = 5,
    OPTION_OFFSET = 7,
    OPTION_CPU_COUNT = 8,
    OPTION_TSC = 14,
    OPTION_PAGE_LAYOUT = 16,
    OPTION_FTRACE_FORMATS,
    OPTION_EVENT_FORMATS,
    OPTION_KALLSYMS,
    OPTION_PRINTK,
    OPTION_CMDLINES,
    OPTION_LATENCY,
};

bool gv_ftrace_is_dat(struct gv_bytes start)
{
    return start.size >= strlen(GV_DAT_MAGIC) &&
           !memcmp(start.data, GV_DAT_MAGIC, strlen(GV_DAT_MAGIC));
}

void gv_dat_header_clear(struct gv_dat_header *header)
{
    GV_EACH (section, &header->sections)
        gv_buffer_clear(section);
    GV_RELEASE(&header->sections);
    GV_RELEASE(&header->instances);
    GV_RELEASE(&header->buffers);
    gv_map_clear(&header->formats);
    ZSTD_freeDCtx(GV_TAKE(header->decompressor));
}

static int fail_damaged(struct gv_error *error)
{
    gv_fail(error, "this trace.dat is cut short or damaged in its description of the events");
    return gv_cure(error, "copy it again, in binary mode, or record it again");
}

static int fail_limit(const char *what, struct gv_error *error)
{
    gv_fail(error, "this trace.dat has more than %s", what);
    return gv_cure(error, "it is probably damaged; copy or record it again");
}

static int fail_latency(struct gv_error *error)
{
    gv_fail(error, "this trace.dat holds the report of a latency tracer, and no events");
    return gv_cure(error, "trace-cmd report prints it");
}

int gv_dat_unpack(struct gv_dat_header *header, uint64_t *offset, size_t limit,
                  struct gv_buffer *plain, struct gv_error *error)
{
    const struct gv_ftrace_input *input = &header->trace->input;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer packed = {0};
    if (gv_ftrace_input_read(input, *offset, 8, &packed, error) < 0)
        return -1;
    struct gv_cursor sizes = gv_cursor_over(packed.data, packed.size);
    size_t packed_size = gv_cursor_u32(&sizes), size = gv_cursor_u32(&sizes);
    plain->size = packed.size = 0;
    if (sizes.failed || size > limit || packed_size > 2 * limit)
        return 0;
    header->unpacked += size + packed_size;
    if (gv_ftrace_check_unpacked(input->size, header->unpacked, error) < 0 ||
        gv_ftrace_input_read(input, *offset + 8, packed_size, &packed, error) < 0)
        return -1;
    *offset += 8 + packed_size;
    gv_buffer_reserve(plain, size);
    uLongf got = size;
    if (header->compression == GV_DAT_ZSTD)
        got =
            ZSTD_decompressDCtx(header->decompressor, plain->data, size, packed.data, packed.size);
    else if (uncompress(plain->data, &got, packed.data, packed.size) != Z_OK)
        return 0;
    plain->size = got == size ? size : 0;
    return got == size;
}

/* The caller frees it. */
static char *text_of(struct gv_bytes bytes)
{
    return gv_strndup(bytes.data, GV_MIN(bytes.size, 1024));
}

/* The page's "commit" is a word of the kernel, which may be wider than trace-cmd's. */
static void take_page_layout(struct gv_dat_header *header, struct gv_cursor *body)
{
    gv_cursor_string(body);
    GV_AUTO(free) char *page = text_of(gv_cursor_bytes(body, gv_cursor_u64(body)));
    const char *field = strstr(page, "commit;");
    if (field && (field = strstr(field, "size:")))
        header->trace->attrs.kernel_word_size = field[strlen("size:")] == '4' ? 4 : 8;
    gv_cursor_string(body);
    gv_cursor_take(body, gv_cursor_u64(body));
}

static void take_formats(struct gv_dat_header *header, const char *system, struct gv_cursor *body)
{
    for (uint32_t left = gv_cursor_u32(body); left && !body->failed; left--) {
        struct gv_dat_format format = {system, gv_cursor_bytes(body, gv_cursor_u64(body))};
        GV_AUTO(free) char *start = text_of(format.text);
        const char *line = strstr(start, "\nID: ");
        uint64_t id = line ? strtoull(line + strlen("\nID: "), NULL, 10) : UINT64_MAX;
        if (id <= UINT16_MAX && !gv_map_get(&header->formats, id))
            gv_map_put(&header->formats, id,
                       gv_arena_copy(&header->trace->arena, &format, sizeof(format)));
    }
}

static void take_part(struct gv_dat_header *header, enum option part, struct gv_cursor *body)
{
    if (part == OPTION_PAGE_LAYOUT)
        take_page_layout(header, body);
    else if (part == OPTION_FTRACE_FORMATS)
        take_formats(header, "ftrace", body);
    else if (part == OPTION_KALLSYMS)
        header->kallsyms = gv_cursor_bytes(body, gv_cursor_u32(body));
    else if (part == OPTION_PRINTK)
        header->printk_formats = gv_cursor_bytes(body, gv_cursor_u32(body));
    else if (part == OPTION_CMDLINES)
        header->cmdlines = gv_cursor_bytes(body, gv_cursor_u64(body));
    else
        for (uint32_t left = gv_cursor_u32(body); left && !body->failed; left--)
            take_formats(header, gv_cursor_string(body), body);
}

/* `clocks` is one name, or the kernel's list with the chosen one in brackets. */
static void take_clock(struct gv_dat_header *header, const char *clocks)
{
    static const char *const ticking[] = {"counter", "uptime", "x86-tsc", "ppc-tb"};
    const char *chosen = strchr(clocks, '[');
    chosen = chosen ? chosen + 1 : clocks;
    for (size_t i = 0; i < GV_LENGTH(ticking); i++)
        header->counts_ticks |= !strncmp(chosen, ticking[i], strlen(ticking[i]));
}

static void take_uname(struct gv_ftrace *trace, char *text)
{
    char *system, **fields[] = {&system, &trace->summary.hostname, &trace->summary.kernel,
                                &trace->summary.machine};
    for (size_t i = 0; text && i < GV_LENGTH(fields); i++)
        gv_message_set_text(fields[i], strsep(&text, " "), &trace->arena);
}

/* The options that are alike in both versions. */
static void take_option(struct gv_dat_header *header, enum option id, struct gv_bytes data)
{
    struct gv_cursor body = gv_cursor_over(data.data, data.size);
    GV_AUTO(free) char *text = text_of(data);
    if (id == OPTION_DATE || id == OPTION_OFFSET) {
        header->time_offset += (uint64_t)strtoll(text, NULL, 0) * (id == OPTION_DATE ? 1000 : 1);
    } else if (id == OPTION_UNAME && !*header->trace->summary.kernel) {
        take_uname(header->trace, text);
    } else if (id == OPTION_CLOCK) {
        take_clock(header, text);
    } else if (id == OPTION_CPU_COUNT) {
        header->trace->cpu_count = gv_cursor_u32(&body);
    } else if (id == OPTION_TSC) {
        header->multiplier = gv_cursor_u32(&body);
        header->shift = gv_cursor_u32(&body);
    }
}

/* Takes an instance's table of `count` CPUs. Only version 7 gives their numbers. */
static int take_instance(struct gv_dat_header *header, const char *name,
                         struct gv_dat_buffer buffer, uint32_t count, bool numbered,
                         struct gv_cursor *table, struct gv_error *error)
{
    if (header->instances.count == GV_FTRACE_MAX_INSTANCES)
        return fail_limit("256 instances", error);
    buffer.instance = (uint32_t)header->instances.count;
    GV_PUSH(&header->instances, name);
    for (uint32_t i = 0; i < count; i++) {
        buffer.cpu = numbered ? gv_cursor_u32(table) : i;
        buffer.offset = gv_cursor_u64(table);
        buffer.size = gv_cursor_u64(table);
        if (table->failed || buffer.cpu > GV_HIGHEST_CPU || buffer.page_size < MIN_PAGE ||
            buffer.page_size > MAX_PAGE || (buffer.offset | buffer.size) > INT64_MAX)
            return fail_damaged(error);
        if (header->buffers.count == MAX_BUFFERS)
            return fail_limit("16,384 buffers", error);
        if (buffer.size)
            GV_PUSH(&header->buffers, buffer);
    }
    return 0;
}

/* Reads bytes that the header keeps. A compressed block tells its own size. */
static int load(struct gv_dat_header *header, uint64_t offset, uint64_t size, bool compressed,
                struct gv_cursor *body, struct gv_error *error)
{
    size_t room = MAX_DESCRIPTION - header->sections_size;
    if (size > room || header->sections.count == MAX_SECTIONS)
        return fail_limit("128 MiB or 4,096 pieces of description", error);
    GV_PUSH(&header->sections, (struct gv_buffer){0});
    struct gv_buffer *bytes = &GV_LAST(&header->sections);
    int result = compressed ? gv_dat_unpack(header, &offset, room, bytes, error)
                            : gv_ftrace_input_read(&header->trace->input, offset, (size_t)size,
                                                   bytes, error);
    header->sections_size += bytes->size;
    *body = gv_cursor_over(bytes->data, bytes->size);
    return compressed && !result ? fail_damaged(error) : GV_MIN(result, 0);
}

static bool take_label(struct gv_cursor *body, const char *label)
{
    return gv_cursor_left(body) >= LABEL_SIZE && !memcmp(body->at, label, LABEL_SIZE) &&
           gv_cursor_take(body, LABEL_SIZE);
}

static int take_instance_6(struct gv_dat_header *header, const char *name, uint64_t offset,
                           struct gv_error *error)
{
    const struct gv_ftrace *trace = header->trace;
    uint32_t count = GV_MIN(trace->cpu_count, GV_HIGHEST_CPU + 2);
    struct gv_cursor table;
    if (load(header, offset, LABEL_SIZE + count * 16ULL + 256, false, &table, error) < 0)
        return -1;
    if (take_label(&table, "latency  "))
        return fail_latency(error);
    if (!take_label(&table, "flyrecord"))
        return fail_damaged(error);
    if (take_instance(header, name, (struct gv_dat_buffer){.page_size = trace->summary.page_size},
                      count, false, &table, error) < 0)
        return -1;
    /* The list of clocks may follow. */
    GV_AUTO(free) char *clocks = text_of(gv_cursor_bytes(&table, gv_cursor_u64(&table)));
    take_clock(header, clocks);
    return 0;
}

/* Returns the options, and leaves `body` at the table of the top instance. */
static struct gv_cursor take_description_6(struct gv_dat_header *header, struct gv_cursor *body)
{
    for (enum option part = OPTION_PAGE_LAYOUT; part <= OPTION_CMDLINES; part++)
        take_part(header, part, body);
    header->trace->cpu_count = gv_cursor_u32(body);
    if (gv_cursor_left(body) < LABEL_SIZE)
        gv_cursor_reject(body);
    if (!take_label(body, "options  "))
        return gv_cursor_over(NULL, 0);
    struct gv_cursor options = *body;
    while (gv_cursor_u16(body))
        gv_cursor_take(body, gv_cursor_u32(body));
    return options;
}

/* Nothing tells the size of the description, so ever more is read until it is whole. */
static int read_6(struct gv_dat_header *header, uint64_t offset, struct gv_error *error)
{
    struct gv_cursor body, options;
    for (size_t size = FIRST_READ;; size *= 2) {
        if (load(header, offset, size, false, &body, error) < 0)
            return -1;
        options = take_description_6(header, &body);
        if (!body.failed)
            break;
        if (header->sections_size < size)
            return fail_damaged(error);
        gv_map_clear(&header->formats);
        gv_buffer_clear(&GV_LAST(&header->sections));
        header->sections_size = 0;
    }
    header->sections_size = gv_cursor_offset(&body);
    if (take_instance_6(header, "", offset + gv_cursor_offset(&body), error) < 0)
        return -1;
    for (enum option id; (id = gv_cursor_u16(&options));) {
        struct gv_bytes data = gv_cursor_bytes(&options, gv_cursor_u32(&options));
        struct gv_cursor option = gv_cursor_over(data.data, data.size);
        uint64_t table = gv_cursor_u64(&option);
        if (id != OPTION_BUFFER)
            take_option(header, id, data);
        else if (take_instance_6(header, gv_cursor_string(&option), table, error) < 0)
            return -1;
    }
    return 0;
}

/* Reads the head of a section. Returns whether it is compressed, or -1. */
static int find_section(struct gv_dat_header *header, uint64_t offset, enum option id,
                        uint64_t *size, struct gv_error *error)
{
    struct gv_cursor head;
    if (load(header, offset, SECTION_HEAD, false, &head, error) < 0)
        return -1;
    bool right = gv_cursor_u16(&head) == id, compressed = gv_cursor_u16(&head) & SECTION_COMPRESSED;
    gv_cursor_take(&head, 4);
    *size = gv_cursor_u64(&head);
    return !right || head.failed || (compressed && !header->compression) ? fail_damaged(error)
                                                                         : compressed;
}

static int load_section(struct gv_dat_header *header, uint64_t offset, enum option id,
                        struct gv_cursor *body, struct gv_error *error)
{
    uint64_t size;
    int compressed = find_section(header, offset, id, &size, error);
    return compressed < 0 ? -1 : load(header, offset + SECTION_HEAD, size, compressed, body, error);
}

static int take_option_7(struct gv_dat_header *header, enum option id, struct gv_bytes data,
                         struct gv_error *error)
{
    struct gv_cursor option = gv_cursor_over(data.data, data.size), body;
    uint64_t offset = gv_cursor_u64(&option), size;
    if (id == OPTION_LATENCY)
        return fail_latency(error);
    if (id >= OPTION_PAGE_LAYOUT && id <= OPTION_CMDLINES) {
        if (load_section(header, offset, id, &body, error) < 0)
            return -1;
        take_part(header, id, &body);
        return body.failed ? fail_damaged(error) : 0;
    }
    if (id != OPTION_BUFFER) {
        take_option(header, id, data);
        return 0;
    }
    int compressed = find_section(header, offset, id, &size, error);
    if (compressed < 0)
        return -1;
    const char *name = gv_cursor_string(&option);
    take_clock(header, gv_cursor_string(&option));
    struct gv_dat_buffer buffer = {.page_size = gv_cursor_u32(&option), .compressed = compressed};
    return take_instance(header, name, buffer, gv_cursor_u32(&option), true, &option, error);
}

static int read_7(struct gv_dat_header *header, struct gv_cursor *opening, struct gv_error *error)
{
    const char *compression = gv_cursor_string(opening);
    gv_cursor_string(opening);
    uint64_t next = gv_cursor_u64(opening);
    if (opening->failed || !next)
        return fail_damaged(error);
    if (!strcmp(compression, "zstd")) {
        header->compression = GV_DAT_ZSTD;
        header->decompressor = gv_must_exist(ZSTD_createDCtx());
    } else if (!strcmp(compression, "zlib")) {
        header->compression = GV_DAT_ZLIB;
    } else if (strcmp(compression, "none") != 0) {
        gv_fail(error, "this trace.dat is compressed with neither zstd nor zlib");
        return gv_cure(error, "trace-cmd convert --compression none unpacks it");
    }
    while (next) {
        struct gv_cursor options;
        if (load_section(header, next, OPTION_DONE, &options, error) < 0)
            return -1;
        for (enum option id; (id = gv_cursor_u16(&options));)
            if (take_option_7(header, id, gv_cursor_bytes(&options, gv_cursor_u32(&options)),
                              error) < 0)
                return -1;
        gv_cursor_take(&options, 4);
        next = gv_cursor_u64(&options);
        if (options.failed)
            return fail_damaged(error);
    }
    return 0;
}

int gv_dat_header_read(struct gv_dat_header *header, struct gv_error *error)
{
    struct gv_ftrace *trace = header->trace;
    GV_SCOPED(gv_buffer_clear) struct gv_buffer start = {0};
    if (gv_ftrace_input_read(&trace->input, 0, 256, &start, error) < 0)
        return -1;
    struct gv_cursor opening = gv_cursor_over(start.data, start.size);
    gv_cursor_take(&opening, strlen(GV_DAT_MAGIC));
    long version = strtol(gv_cursor_string(&opening), NULL, 10);
    bool big_endian = gv_cursor_u8(&opening);
    trace->attrs.kernel_word_size = gv_cursor_u8(&opening) == 4 ? 4 : 8;
    trace->summary.page_size = gv_cursor_u32(&opening);
    if (opening.failed)
        return fail_damaged(error);
    if (big_endian || (version != 6 && version != 7)) {
        gv_fail(error,
                "this is a %s-endian trace.dat of version %ld, and gavial reads little-endian "
                "ones of versions 6 and 7",
                big_endian ? "big" : "little", version);
        return gv_cure(error, "open its text: trace-cmd report -t FILE >trace.txt");
    }
    if ((version == 6 ? read_6(header, gv_cursor_offset(&opening), error)
                      : read_7(header, &opening, error)) < 0)
        return -1;
    /* Buffers that overlap would let a small file take any time. */
    uint64_t room = trace->input.size, total = 0;
    GV_EACH (buffer, &header->buffers)
        total += GV_MIN(buffer->size, room - GV_MIN(room, buffer->offset));
    if (total > room)
        return fail_damaged(error);
    if (header->counts_ticks && !header->multiplier)
        gv_ftrace_note_ticks(trace);
    return 0;
}
