#include "tools/perf_data/stream.h"

#include <poll.h>

#include "common/memory.h"

/* Small enough to stay in a cache, and more than the longest record. */
#define STEP (256 * GV_KIB)
/* Types are numbered from 1, and far fewer than this. */
#define TYPE_LIMIT 256

void gv_perf_stream_clear(struct gv_perf_stream *stream)
{
    gv_buffer_clear(&stream->file.bytes);
    gv_buffer_clear(&stream->plain.bytes);
    ZSTD_freeDCtx(GV_TAKE(stream->decompressor));
}

static inline size_t waiting(const struct gv_perf_window *window)
{
    return window->bytes.size - window->used;
}

static void make_room(struct gv_perf_window *window)
{
    if (window->used)
        gv_buffer_consume(&window->bytes, window->used);
    window->used = 0;
    gv_buffer_reserve(&window->bytes, STEP);
}

static enum gv_perf_result fill(struct gv_perf_stream *stream, size_t size, struct gv_error *error)
{
    struct gv_buffer *bytes = &stream->file.bytes;
    while (waiting(&stream->file) < size) {
        make_room(&stream->file);
        ssize_t got = read(stream->fd, bytes->data + bytes->size, STEP);
        if (got == 0)
            return GV_PERF_CUT;
        if (got > 0)
            bytes->size += (size_t)got;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){stream->fd, POLLIN}, 1, -1);
        else if (errno != EINTR)
            return gv_fail_errno(error, errno, "cannot read it");
    }
    return GV_PERF_GOOD;
}

enum gv_perf_result gv_perf_stream_take(struct gv_perf_stream *stream, uint64_t size,
                                        struct gv_bytes *bytes, struct gv_error *error)
{
    if (size > stream->end - stream->offset) {
        gv_fail(error, "a record runs past the end of the data");
        return GV_PERF_DAMAGED;
    }
    do {
        size_t step = bytes ? size : GV_MIN(size, STEP);
        enum gv_perf_result result = fill(stream, step, error);
        if (result != GV_PERF_GOOD)
            return result;
        if (bytes)
            *bytes = (struct gv_bytes){stream->file.bytes.data + stream->file.used, step};
        stream->file.used += step;
        stream->offset += step;
        size -= step;
    } while (size);
    return GV_PERF_GOOD;
}

static inline bool is_simpleperf_type(uint32_t type)
{
    return type - GV_PERF_RECORD_FIRST_SIMPLEPERF < TYPE_LIMIT;
}

/* The size of the record that comes next, or of a header until that is there. */
static inline size_t next_size(const struct gv_perf_window *window)
{
    if (waiting(window) < sizeof(struct perf_event_header))
        return sizeof(struct perf_event_header);
    return gv_load_u16(window->bytes.data + window->used +
                       offsetof(struct perf_event_header, size));
}

static inline enum gv_perf_result parse(struct gv_bytes bytes, struct gv_perf_record *record,
                                        struct gv_error *error)
{
    struct gv_cursor cursor = gv_cursor_over(bytes.data, bytes.size);
    if (gv_perf_record_next(&cursor, record) && record->type &&
        (record->type < TYPE_LIMIT || is_simpleperf_type(record->type)))
        return GV_PERF_GOOD;
    gv_fail(error, "no record begins there");
    return GV_PERF_DAMAGED;
}

static enum gv_perf_result next_of_file(struct gv_perf_stream *stream,
                                        struct gv_perf_record *record, struct gv_error *error)
{
    enum gv_perf_result result = stream->offset == stream->end
                                     ? GV_PERF_END
                                     : fill(stream, sizeof(struct perf_event_header), error);
    if (result == GV_PERF_CUT && stream->end == UINT64_MAX && !waiting(&stream->file))
        result = GV_PERF_END;
    if (result == GV_PERF_END && waiting(&stream->plain))
        return GV_PERF_CUT;
    struct gv_bytes bytes = {0};
    if (result == GV_PERF_GOOD)
        result = gv_perf_stream_take(stream, next_size(&stream->file), &bytes, error);
    return result == GV_PERF_GOOD ? parse(bytes, record, error) : result;
}

static enum gv_perf_result unpack(struct gv_perf_stream *stream, struct gv_error *error)
{
    /* perf's higher levels use larger windows than gv_decompressor_new allows. */
    stream->decompressor = stream->decompressor ?: gv_must_exist(ZSTD_createDCtx());
    make_room(&stream->plain);
    ZSTD_outBuffer out = {stream->plain.bytes.data + stream->plain.bytes.size, STEP};
    size_t result = ZSTD_decompressStream(stream->decompressor, &out, &stream->packed);
    if (ZSTD_isError(result)) {
        gv_fail(error, "a compressed record does not unpack (%s)", ZSTD_getErrorName(result));
        return GV_PERF_DAMAGED;
    }
    stream->plain.bytes.size += out.pos;
    stream->unpacking = stream->packed.pos < stream->packed.size || out.pos == out.size;
    return GV_PERF_GOOD;
}

enum gv_perf_result gv_perf_stream_next(struct gv_perf_stream *stream,
                                        struct gv_perf_record *record, struct gv_error *error)
{
    for (;;) {
        struct gv_perf_window *plain = &stream->plain;
        size_t size = next_size(plain);
        if (size <= waiting(plain)) {
            plain->used += size;
            return parse((struct gv_bytes){plain->bytes.data + plain->used - size, size}, record,
                         error);
        }
        bool unpacking = stream->unpacking;
        enum gv_perf_result result =
            unpacking ? unpack(stream, error) : next_of_file(stream, record, error);
        if (result != GV_PERF_GOOD)
            return result;
        if (unpacking)
            continue;
        if (record->type != GV_PERF_RECORD_COMPRESSED && record->type != GV_PERF_RECORD_COMPRESSED2)
            return GV_PERF_GOOD;
        /* The second kind is padded, so it states its size. */
        struct gv_cursor *body = &record->body;
        struct gv_bytes packed =
            gv_cursor_bytes(body, record->type == GV_PERF_RECORD_COMPRESSED ? gv_cursor_left(body)
                                                                            : gv_cursor_u64(body));
        stream->packed = (ZSTD_inBuffer){packed.data, packed.size};
        stream->unpacking = packed.size;
    }
}
