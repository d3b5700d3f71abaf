#include "protocol/reader.h"

void gv_reader_clear(struct gv_reader *reader)
{
    gv_buffer_clear(&reader->pending);
}

uint8_t *gv_reader_room(struct gv_reader *reader, size_t size)
{
    gv_buffer_consume(&reader->pending, reader->used);
    reader->used = 0;
    if (!gv_buffer_reserve(&reader->pending, size))
        return NULL;
    return reader->pending.data + reader->pending.size;
}

void gv_reader_filled(struct gv_reader *reader, size_t size)
{
    reader->pending.size += size;
}

struct gv_bytes gv_reader_rest(const struct gv_reader *reader)
{
    size_t size = reader->pending.size - reader->used;
    return (struct gv_bytes){size ? reader->pending.data + reader->used : NULL, size};
}

static void step(struct gv_reader *reader, size_t size)
{
    reader->used += size;
    reader->offset += size;
}

void gv_reader_skip(struct gv_reader *reader, size_t size)
{
    reader->used += GV_MIN(size, gv_reader_rest(reader).size);
    reader->offset += size;
}

static int read_preamble(struct gv_reader *reader, struct gv_error *error)
{
    struct gv_bytes rest = gv_reader_rest(reader);
    if (!gv_preamble_may_start(rest))
        return gv_fail(error, "it does not begin with gavial's magic number");
    if (rest.size < GV_PREAMBLE_SIZE)
        return 0;
    uint32_t version = gv_preamble_version(rest.data);
    if (version == 0)
        return gv_fail(error, "its format version is damaged");
    if (version > GV_FORMAT_VERSION) {
        gv_fail(error,
                "it has format version %u, newer than the version %d that this release reads",
                version, GV_FORMAT_VERSION);
        return gv_cure(error, "upgrade gavial (this is " GV_VERSION ")");
    }
    step(reader, GV_PREAMBLE_SIZE);
    reader->opened = true;
    return 0;
}

enum gv_read_result gv_reader_next(struct gv_reader *reader, struct gv_frame *frame,
                                   struct gv_error *error)
{
    if (!reader->opened && read_preamble(reader, error) < 0)
        return GV_READ_ERROR;
    size_t limit = reader->payload_limit ? reader->payload_limit : GV_MAX_PAYLOAD;
    while (reader->opened) {
        enum gv_frame_result result = gv_frame_parse(gv_reader_rest(reader), limit, frame);
        if (result == GV_FRAME_SHORT)
            break;
        if (result == GV_FRAME_GOOD) {
            reader->searching = false;
            step(reader, frame->whole.size);
            return GV_READ_FRAME;
        }
        if (!reader->searching) {
            reader->searching = true;
            return GV_READ_DAMAGE;
        }
        step(reader, 1);
    }
    return GV_READ_MORE;
}
