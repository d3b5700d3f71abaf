#include "common/cursor.h"

uint64_t gv_cursor_long_varint(struct gv_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    gv_cursor_reject(cursor);
    return 0;
}

const char *gv_cursor_string(struct gv_cursor *cursor)
{
    size_t length = strnlen((const char *)cursor->at, gv_cursor_left(cursor));
    const uint8_t *text = gv_cursor_take(cursor, length + 1);
    return text ? (const char *)text : "";
}

int gv_cursor_check(const struct gv_cursor *cursor, const char *what, struct gv_error *error)
{
    if (cursor->failed)
        return gv_fail(error, "%s is malformed at byte %zu", what, gv_cursor_offset(cursor));
    return 0;
}
