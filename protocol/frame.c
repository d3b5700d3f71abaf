#include "protocol/frame.h"

#include <xxhash.h>

#include "common/cursor.h"

static const uint8_t magic[GV_MAGIC_SIZE] = {0x89, 'G', 'A', 'V', '\r', '\n', 0x1a, '\n'};

struct header {
    uint16_t mark;
    uint8_t type;
    uint8_t flags;
    uint32_t length;
    uint64_t sequence;
    uint32_t payload_checksum;
    uint32_t header_checksum;
};
_Static_assert(sizeof(struct header) == GV_FRAME_HEADER_SIZE, "a header has no padding");

enum {
    MARK = 'g' | 'F' << 8,
    CHECKED_SIZE = offsetof(struct header, header_checksum),
};

static uint32_t checksum(const void *data, size_t size)
{
    return XXH32(data, size, 0);
}

void gv_preamble_write(struct gv_buffer *out)
{
    uint32_t version = GV_FORMAT_VERSION;
    gv_buffer_append(out, magic, sizeof(magic));
    gv_buffer_append(out, &version, sizeof(version));
}

bool gv_preamble_may_start(struct gv_bytes bytes)
{
    return !bytes.size || !memcmp(bytes.data, magic, GV_MIN(bytes.size, sizeof(magic)));
}

uint32_t gv_preamble_version(const uint8_t *preamble)
{
    return gv_load_u32(preamble + sizeof(magic));
}

size_t gv_frame_begin(struct gv_buffer *out)
{
    size_t begin = out->size;
    gv_buffer_append(out, &(struct header){0}, sizeof(struct header));
    return begin;
}

int gv_frame_end(struct gv_buffer *out, size_t begin, uint8_t type, uint8_t flags,
                 uint64_t sequence, struct gv_error *error)
{
    if (out->failed)
        return gv_fail_memory(error);
    size_t length = out->size - begin - sizeof(struct header);
    if (length > GV_MAX_PAYLOAD) {
        out->size = begin;
        return gv_fail(error, "a frame of type %u would have %zu bytes, over the limit of %zu",
                       type, length, GV_MAX_PAYLOAD);
    }
    struct header header = {
        .mark = MARK,
        .type = type,
        .flags = flags,
        .length = (uint32_t)length,
        .sequence = sequence,
        .payload_checksum = checksum(out->data + begin + sizeof(header), length),
    };
    header.header_checksum = checksum(&header, CHECKED_SIZE);
    memcpy(out->data + begin, &header, sizeof(header));
    return 0;
}

static struct gv_frame frame_at(const uint8_t *start, const struct header *header)
{
    return (struct gv_frame){header->type, header->flags, header->sequence,
                             .payload = {start + sizeof(*header), header->length},
                             .whole = {start, sizeof(*header) + header->length}};
}

bool gv_frame_take(struct gv_bytes *frames, struct gv_frame *frame)
{
    struct gv_cursor cursor = gv_cursor_over(frames->data, frames->size);
    struct header header;
    gv_cursor_copy(&cursor, &header, sizeof(header));
    gv_cursor_take(&cursor, header.length);
    if (cursor.failed)
        return false;
    *frame = frame_at(frames->data, &header);
    *frames = (struct gv_bytes){cursor.at, gv_cursor_left(&cursor)};
    return true;
}

static bool is_good(const struct header *header, size_t payload_limit)
{
    return header->mark == MARK && header->header_checksum == checksum(header, CHECKED_SIZE) &&
           header->length <= payload_limit;
}

bool gv_frame_peek(struct gv_bytes bytes, struct gv_frame *frame)
{
    struct gv_cursor cursor = gv_cursor_over(bytes.data, bytes.size);
    struct header header;
    gv_cursor_copy(&cursor, &header, sizeof(header));
    if (cursor.failed || !is_good(&header, GV_MAX_PAYLOAD))
        return false;
    *frame = frame_at(bytes.data, &header);
    frame->payload.data = NULL;
    return true;
}

enum gv_frame_result gv_frame_parse(struct gv_bytes bytes, size_t payload_limit,
                                    struct gv_frame *frame)
{
    struct gv_cursor cursor = gv_cursor_over(bytes.data, bytes.size);
    struct header header;
    gv_cursor_copy(&cursor, &header, sizeof(header));
    if (cursor.failed)
        return GV_FRAME_SHORT;
    if (!is_good(&header, payload_limit))
        return GV_FRAME_DAMAGED;
    struct gv_bytes payload = gv_cursor_bytes(&cursor, header.length);
    if (cursor.failed)
        return GV_FRAME_SHORT;
    if (header.payload_checksum != checksum(payload.data, payload.size))
        return GV_FRAME_DAMAGED;
    *frame = frame_at(bytes.data, &header);
    return GV_FRAME_GOOD;
}
