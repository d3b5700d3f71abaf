#include "tools/ftrace/pages.h"

#define PLAIN_CHUNK (32 * GV_KIB)
/* For one chunk of every buffer. */
#define MAX_CHUNKS (512 * GV_MIB)

/* In a page's "commit". */
#define MISSED_EVENTS (1U << 31)
#define MISSED_COUNT_FOLLOWS (1U << 30)

enum {
    TYPE_BITS = 5,
    DELTA_BITS = 27,
    ABSOLUTE_BITS = 59,
    /* Any other type is the length of an event, in 32-bit words. */
    TYPE_LONG = 0,
    TYPE_PADDING = 29,
    TYPE_TIME_EXTEND = 30,
    TYPE_TIME_STAMP = 31,
};

static int give(struct gv_dat_pages *pages, enum gv_ftrace_kind kind)
{
    pages->record.kind = kind;
    pages->record.time = pages->time;
    return 1;
}

static int give_damage(struct gv_dat_pages *pages, const char *what)
{
    pages->record.damage = what;
    pages->page = gv_cursor_over(NULL, 0);
    return give(pages, GV_FTRACE_DAMAGE);
}

static int give_up(struct gv_dat_pages *pages, struct gv_ftrace *trace)
{
    bool cut = pages->buffer->offset + pages->buffer->size > trace->input.size;
    trace->cut |= cut;
    pages->ended = true;
    return give_damage(pages, cut ? NULL : "a chunk of pages cannot be read");
}

/* Returns 1 if it gives a record, which tells of damage. */
static int read_chunk(struct gv_dat_pages *pages, struct gv_dat_header *header,
                      struct gv_error *error)
{
    const struct gv_dat_buffer *buffer = pages->buffer;
    const struct gv_ftrace_input *input = &header->trace->input;
    size_t limit = MAX_CHUNKS / GV_MAX(header->buffers.count, 16);
    pages->record.offset = pages->offset;
    pages->used = pages->chunk.size = 0;
    if (buffer->compressed ? !pages->chunks_left : pages->offset == buffer->offset + buffer->size) {
        pages->ended = true;
        return 0;
    }
    if (buffer->compressed) {
        pages->chunks_left--;
        if (gv_dat_unpack(header, &pages->offset, limit, &pages->chunk, error) < 0)
            return -1;
    } else {
        uint64_t size = GV_MAX(PLAIN_CHUNK / buffer->page_size, 1) * buffer->page_size;
        size = GV_MIN(size, buffer->offset + buffer->size - pages->offset);
        if (size <= limit &&
            gv_ftrace_input_read(input, pages->offset, (size_t)size, &pages->chunk, error) < 0)
            return -1;
        pages->offset += pages->chunk.size;
    }
    return pages->chunk.size ? 0 : give_up(pages, header->trace);
}

/* Returns 1 if it gives a record, which tells of loss or damage. */
static int open_page(struct gv_dat_pages *pages, struct gv_ftrace *trace)
{
    size_t size = GV_MIN(pages->chunk.size - pages->used, pages->buffer->page_size);
    size_t word_size = trace->attrs.kernel_word_size;
    struct gv_cursor page = gv_cursor_over(pages->chunk.data + pages->used, size);
    pages->used += size;
    uint64_t time = gv_cursor_u64(&page);
    uint32_t commit = (uint32_t)gv_field_number(gv_cursor_bytes(&page, word_size), false);
    struct gv_bytes events =
        gv_cursor_bytes(&page, commit & ~(MISSED_EVENTS | MISSED_COUNT_FOLLOWS));
    if (page.failed)
        return size < pages->buffer->page_size ? give_up(pages, trace)
                                               : give_damage(pages, "a page is malformed");
    pages->time = time;
    pages->page = gv_cursor_over(events.data, events.size);
    if (!(commit & MISSED_EVENTS))
        return 0;
    pages->record.lost = commit & MISSED_COUNT_FOLLOWS
                             ? gv_field_number(gv_cursor_bytes(&page, word_size), false)
                             : 0;
    return give(pages, GV_FTRACE_LOSS);
}

/* Returns 1 if it gives a record. */
static int read_event(struct gv_dat_pages *pages)
{
    struct gv_cursor *page = &pages->page;
    uint32_t head = gv_cursor_u32(page), type = head % (1 << TYPE_BITS);
    uint64_t delta = head >> TYPE_BITS, size = type * 4ULL;
    if (type == TYPE_PADDING && !delta) {
        size = gv_cursor_left(page);
    } else if (type == TYPE_LONG || type == TYPE_PADDING) {
        size = (uint32_t)(gv_cursor_u32(page) - 4 + 3) & ~3U; /* the length counts itself */
    } else if (type >= TYPE_TIME_EXTEND) {
        delta += (uint64_t)gv_cursor_u32(page) << DELTA_BITS;
        size = 0;
    }
    if (type == TYPE_TIME_STAMP)
        pages->time = pages->time >> ABSOLUTE_BITS << ABSOLUTE_BITS;
    pages->time += delta;
    pages->record.data = gv_cursor_bytes(page, size);
    if (page->failed)
        return give_damage(pages, "an event runs past the end of its page");
    return type < TYPE_PADDING ? give(pages, GV_FTRACE_TRACEPOINT) : 0;
}

static int begin(struct gv_dat_pages *pages, struct gv_dat_header *header, struct gv_error *error)
{
    const struct gv_dat_buffer *buffer = pages->buffer;
    pages->begun = true;
    pages->offset = buffer->offset;
    pages->record = (struct gv_ftrace_record){.instance = buffer->instance, .cpu = buffer->cpu};
    if (!buffer->compressed)
        return 0;
    if (gv_ftrace_input_read(&header->trace->input, pages->offset, 4, &pages->chunk, error) < 0)
        return -1;
    if (pages->chunk.size < 4)
        return give_up(pages, header->trace);
    pages->chunks_left = gv_load_u32(pages->chunk.data);
    pages->offset += pages->used = 4;
    return 0;
}

int gv_dat_pages_next(struct gv_dat_pages *pages, struct gv_dat_header *header,
                      struct gv_error *error)
{
    int result = pages->begun ? 0 : begin(pages, header, error);
    while (!result && !pages->ended) {
        if (GV_LIKELY(gv_cursor_left(&pages->page)))
            result = read_event(pages);
        else if (pages->used < pages->chunk.size)
            result = open_page(pages, header->trace);
        else
            result = read_chunk(pages, header, error);
    }
    return result;
}
