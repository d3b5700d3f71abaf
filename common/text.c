#include "common/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Returns the length of the UTF-8 sequence at `text`, or 0 if it is none. */
static size_t decode(const uint8_t *text, size_t length, uint32_t *point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *point = text[0];
    if (text[0] < 0x80)
        return 1;
    size_t size = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    if (text[0] < 0xc0 || text[0] > 0xf4 || size > length)
        return 0;
    *point &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (text[i] & 0x3f);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < smallest[size] || *point > 0x10ffff || surrogate ? 0 : size;
}

static bool steers_terminal(uint32_t point)
{
    bool bidi = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return point < 0x20 || (point >= 0x7f && point < 0xa0) || bidi;
}

char *gv_text_escape(char *out, size_t size, const char *text, size_t length, enum gv_text_use use)
{
    size_t used = 0;
    length = length == SIZE_MAX ? strlen(text) : strnlen(text, length);
    for (size_t at = 0; at < length;) {
        uint32_t point;
        size_t step = decode((const uint8_t *)text + at, length - at, &point);
        bool fit = step && !(use == GV_TEXT_TERMINAL && steers_terminal(point));
        if (used + (fit ? step : 4) >= size)
            break;
        if (fit) {
            memcpy(out + used, text + at, step);
            used += step;
            at += step;
        } else {
            used += (size_t)snprintf(out + used, 5, "\\x%02x", (uint8_t)text[at++]);
        }
    }
    out[used] = '\0';
    return out;
}

static size_t point_width(uint32_t point)
{
    static const uint32_t wide[][2] = {{0x1100, 0x115f},  {0x2e80, 0xa4cf}, {0xac00, 0xd7a3},
                                       {0xf900, 0xfaff},  {0xff00, 0xff60}, {0x1f300, 0x1faff},
                                       {0x20000, 0x3fffd}};
    for (size_t i = 0; i < GV_LENGTH(wide); i++)
        if (point >= wide[i][0] && point <= wide[i][1])
            return 2;
    return point >= 0x300 && point <= 0x36f ? 0 : 1;
}

size_t gv_text_width(const char *text)
{
    size_t width = 0;
    for (size_t at = 0, length = strlen(text); at < length;) {
        uint32_t point;
        size_t step = decode((const uint8_t *)text + at, length - at, &point);
        width += step ? point_width(point) : 1;
        at += GV_MAX(step, 1);
    }
    return width;
}

char *gv_text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

enum {
    LONGEST_WORD = 96,
};

static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            size_t replace = diagonal + (tolower((uint8_t)a[i]) != tolower((uint8_t)b[j]));
            size_t skip = GV_MIN(row[j], row[j + 1]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = GV_MIN(replace, skip);
        }
    }
    return row[b_length];
}

void gv_nearest_offer(struct gv_nearest *nearest, const char *candidate)
{
    size_t wanted_length = strlen(nearest->wanted), length = strlen(candidate);
    if (wanted_length > LONGEST_WORD || length > LONGEST_WORD)
        return;
    size_t distance = edit_distance(nearest->wanted, wanted_length, candidate, length);
    if (distance <= 1 + wanted_length / 4 && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}
