#include "tools/formats/csv_text.h"

#include "common/text.h"

/* A spreadsheet runs a cell that begins like a formula, even in quotes, unless a ' comes first. */
void gv_csv_put_text(struct gv_buffer *out, const void *text, size_t size,
                     struct gv_buffer *scratch)
{
    gv_buffer_reserve(scratch, size * 4 + 1);
    const char *safe = gv_text_escape((char *)scratch->data, size * 4 + 1, size ? text : "", size,
                                      GV_TEXT_TERMINAL);
    bool quoted = strpbrk(safe, ",;\"");
    char first = safe[strspn(safe, " ")];
    if (quoted)
        gv_buffer_byte(out, '"');
    if (first && strchr("=+-@", first))
        gv_buffer_byte(out, '\'');
    for (; *safe; safe++) {
        if (*safe == '"')
            gv_buffer_byte(out, '"');
        gv_buffer_byte(out, (uint8_t)*safe);
    }
    if (quoted)
        gv_buffer_byte(out, '"');
}
