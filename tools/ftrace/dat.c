/* The records of a trace.dat: the events of all its buffers, in one time order. */
#include <inttypes.h>
#include <stdio.h>

#include "common/memory.h"
#include "tools/ftrace/pages.h"
#include "tools/ftrace/printk.h"

#define MAX_FORMAT (64 * GV_KIB)

enum {
    COMMON_SIZE = 8,
    COMMON_PID_AT = 4,
};

/* The events that become markers. */
static const struct special {
    const char *name;
    enum gv_ftrace_kind kind;
    const char *address; /* of a function, or of a format */
    const char *rest;    /* a text, or packed arguments */
} specials[] = {
    {"ftrace:print", GV_FTRACE_PRINT, .rest = "buf"},
    {"ftrace:bprint", GV_FTRACE_PRINT, .address = "fmt", .rest = "buf"},
    {"ftrace:bputs", GV_FTRACE_PRINT, .address = "str"},
    {"ftrace:funcgraph_entry", GV_FTRACE_CALL, .address = "func"},
    {"ftrace:funcgraph_exit", GV_FTRACE_RETURN, .address = "func"},
};

/* What an event's id means in one instance. */
struct meaning {
    enum gv_ftrace_kind kind;
    uint32_t type;
    size_t least_size; /* that a record is filled up to */
    struct tep_event *format;
    const struct tep_format_field *address, *rest;
};

struct dat {
    struct gv_dat_header header;
    struct gv_dat_table kallsyms, printk_formats, cmdlines;
    struct tep_handle *special_formats;
    struct gv_map meanings;
    GV_VECTOR(struct gv_dat_pages) buffers;
    GV_VECTOR(struct gv_dat_pages *) heap; /* by the time of their records */
    bool first_given;                      /* the record of the heap's first */
    struct gv_buffer text;
};

static int describe(struct dat *dat, const struct gv_dat_format *known, uint32_t instance,
                    struct meaning *meaning, struct gv_error *error)
{
    struct gv_ftrace *trace = dat->header.trace;
    GV_AUTO(free) char *format = gv_strndup(known->text.data, GV_MIN(known->text.size, MAX_FORMAT));
    char name[256], own[128] = "";
    sscanf(format, "name: %127s", own);
    snprintf(name, sizeof(name), "%.100s:%s", known->system, own);
    for (const struct special *special = specials; special < specials + GV_LENGTH(specials);
         special++) {
        if (strcmp(name, special->name) != 0)
            continue;
        if (!(meaning->format = gv_formats_add(dat->special_formats, name, format, error)))
            return gv_cure(error, "it is probably damaged; copy or record it again");
        meaning->kind = special->kind;
        meaning->address = tep_find_field(meaning->format, special->address ?: "");
        meaning->rest = tep_find_field(meaning->format, special->rest ?: "");
        return 0;
    }
    int type =
        gv_ftrace_add_tracepoint(trace, name, format, dat->header.instances.items[instance], error);
    if (type < 0)
        return -1;
    meaning->kind = GV_FTRACE_TRACEPOINT;
    meaning->type = (uint32_t)type;
    /* A short stack does not fill the array that its format declares. */
    const struct tep_format_field *callers =
        tep_find_field(trace->types.items[type].format, "caller");
    if (callers && !strcmp(known->system, "ftrace"))
        meaning->least_size = GV_MIN((size_t)callers->offset + (size_t)callers->size, GV_KIB);
    return 0;
}

static const struct meaning *find_meaning(struct dat *dat, const struct gv_ftrace_record *record,
                                          struct gv_error *error)
{
    static const struct meaning unknown = {.kind = GV_FTRACE_DAMAGE};
    if (record->data.size < COMMON_SIZE || record->data.size > GV_FTRACE_MAX_RECORD)
        return &unknown;
    uint64_t id = gv_load_u16(record->data.data),
             key = id * GV_FTRACE_MAX_INSTANCES + record->instance;
    struct meaning *meaning = gv_map_get(&dat->meanings, key);
    if (GV_LIKELY(meaning))
        return meaning;
    const struct gv_dat_format *format = gv_map_get(&dat->header.formats, id);
    if (!format || dat->meanings.count > 2 * (size_t)GV_FTRACE_MAX_TYPES)
        return &unknown;
    meaning = gv_arena_zeroed(&dat->header.trace->arena, sizeof(*meaning));
    gv_map_put(&dat->meanings, key, meaning);
    return describe(dat, format, record->instance, meaning, error) < 0 ? NULL : meaning;
}

static struct gv_bytes text_of(struct dat *dat, const struct meaning *meaning, struct gv_bytes raw)
{
    uint64_t address = gv_ftrace_number(meaning->address, raw);
    struct gv_cursor rest = gv_cursor_over(raw.data, raw.size);
    gv_cursor_take(&rest, meaning->rest ? (uint64_t)meaning->rest->offset : raw.size);
    if (!meaning->address)
        return (struct gv_bytes){rest.at, strnlen((const char *)rest.at, gv_cursor_left(&rest))};
    const char *format = NULL;
    dat->text.size = 0;
    if (meaning->kind != GV_FTRACE_PRINT)
        gv_dat_print_symbol(&dat->kallsyms, address, &dat->text);
    else if (!(format = gv_dat_table_find(&dat->printk_formats, address)))
        gv_buffer_printf(&dat->text, "(the trace lacks the format at 0x%" PRIx64 ")", address);
    else if (meaning->rest)
        gv_dat_print_packed(format, gv_cursor_bytes(&rest, gv_cursor_left(&rest)), meaning->format,
                            &dat->kallsyms, &dat->text);
    else
        return gv_ftrace_bytes(format);
    return gv_buffer_bytes(&dat->text);
}

static uint64_t nanoseconds(const struct gv_dat_header *header, uint64_t time)
{
    if (GV_UNLIKELY(header->multiplier)) {
        uint32_t shift = GV_MIN(header->shift, 32);
        time = ((time >> 32) * header->multiplier << (32 - shift)) +
               ((time & UINT32_MAX) * header->multiplier >> shift);
    }
    return time + header->time_offset;
}

static int interpret(struct dat *dat, struct gv_ftrace_record *record, struct gv_error *error)
{
    const struct meaning *meaning = find_meaning(dat, record, error);
    if (!meaning)
        return -1;
    record->kind = meaning->kind;
    if (meaning->kind == GV_FTRACE_DAMAGE) {
        record->damage = "an event has no format";
        return 1;
    }
    record->time = nanoseconds(&dat->header, record->time);
    record->type = meaning->type;
    record->tid = (int32_t)gv_load_u32(record->data.data + COMMON_PID_AT);
    if (meaning->kind != GV_FTRACE_TRACEPOINT) {
        record->data = text_of(dat, meaning, record->data);
    } else if (record->data.size < meaning->least_size) {
        dat->text.size = 0;
        gv_buffer_append(&dat->text, record->data.data, record->data.size);
        while (dat->text.size < meaning->least_size)
            gv_buffer_byte(&dat->text, 0);
        record->data = gv_buffer_bytes(&dat->text);
    }
    return 1;
}

static bool is_earlier(const struct gv_dat_pages *a, const struct gv_dat_pages *b)
{
    return a->record.time != b->record.time ? a->record.time < b->record.time : a < b;
}

static void sink(struct dat *dat, size_t at)
{
    struct gv_dat_pages **heap = dat->heap.items, *moved = heap[at];
    for (size_t child = 2 * at + 1; child < dat->heap.count; child = 2 * at + 1) {
        if (child + 1 < dat->heap.count && is_earlier(heap[child + 1], heap[child]))
            child++;
        if (is_earlier(moved, heap[child]))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = moved;
}

static int dat_next(void *state, struct gv_ftrace_record *record, struct gv_error *error)
{
    struct dat *dat = state;
    if (dat->first_given && dat->heap.count) {
        int result = gv_dat_pages_next(dat->heap.items[0], &dat->header, error);
        if (result < 0)
            return -1;
        if (!result)
            dat->heap.items[0] = dat->heap.items[--dat->heap.count];
        sink(dat, 0);
    }
    if (!dat->heap.count)
        return 0;
    dat->first_given = true;
    *record = dat->heap.items[0]->record;
    return record->kind == GV_FTRACE_TRACEPOINT ? interpret(dat, record, error) : 1;
}

static int dat_rewind(void *state, struct gv_error *error)
{
    struct dat *dat = state;
    dat->heap.count = dat->header.unpacked = 0;
    dat->first_given = false;
    for (size_t i = 0; i < dat->buffers.count; i++) {
        struct gv_dat_pages *pages = &dat->buffers.items[i];
        gv_buffer_clear(&pages->chunk);
        *pages = (struct gv_dat_pages){.buffer = &dat->header.buffers.items[i]};
        int result = gv_dat_pages_next(pages, &dat->header, error);
        if (result < 0)
            return -1;
        if (result)
            GV_PUSH(&dat->heap, pages);
    }
    for (size_t at = dat->heap.count / 2; at--;)
        sink(dat, at);
    return 0;
}

static const char *dat_saved_name(void *state, int32_t tid)
{
    return gv_dat_table_find(&((struct dat *)state)->cmdlines, (uint32_t)tid);
}

static void dat_free(void *state)
{
    struct dat *dat = state;
    GV_EACH (pages, &dat->buffers)
        gv_buffer_clear(&pages->chunk);
    GV_RELEASE(&dat->buffers);
    GV_RELEASE(&dat->heap);
    gv_dat_table_clear(&dat->kallsyms);
    gv_dat_table_clear(&dat->printk_formats);
    gv_dat_table_clear(&dat->cmdlines);
    if (dat->special_formats)
        tep_free(dat->special_formats);
    gv_map_clear(&dat->meanings);
    gv_buffer_clear(&dat->text);
    gv_dat_header_clear(&dat->header);
    free(dat);
}

static void *dat_open(struct gv_ftrace *trace, struct gv_error *error)
{
    struct dat *dat = GV_NEW(struct dat);
    struct gv_dat_header *header = &dat->header;
    header->trace = trace;
    if (gv_dat_header_read(header, error) < 0) {
        dat_free(dat);
        return NULL;
    }
    dat->kallsyms = (struct gv_dat_table){.kind = GV_DAT_KALLSYMS, .source = header->kallsyms};
    dat->cmdlines = (struct gv_dat_table){.kind = GV_DAT_CMDLINES, .source = header->cmdlines};
    dat->printk_formats =
        (struct gv_dat_table){.kind = GV_DAT_PRINTK_FORMATS, .source = header->printk_formats};
    dat->special_formats = gv_must_exist(gv_formats_new(trace->attrs.kernel_word_size));
    GV_EXTEND(&dat->buffers, header->buffers.count);
    return dat;
}

const struct gv_ftrace_format gv_ftrace_dat = {
    .open = dat_open,
    .rewind = dat_rewind,
    .next = dat_next,
    .saved_name = dat_saved_name,
    .free = dat_free,
};
