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

/* Controls, line separators, and the characters that reorder text or show as nothing. */
static bool is_hidden(uint32_t point)
{
    static const uint32_t hidden[][2] = {
        {0x00, 0x1f},       {0x7f, 0x9f},       {0xad, 0xad},       {0x34f, 0x34f},
        {0x61c, 0x61c},     {0x115f, 0x1160},   {0x17b4, 0x17b5},   {0x180b, 0x180f},
        {0x200b, 0x200f},   {0x2028, 0x202e},   {0x2060, 0x206f},   {0x3164, 0x3164},
        {0xfeff, 0xfeff},   {0xffa0, 0xffa0},   {0xfff0, 0xfffb},   {0x13430, 0x1343f},
        {0x1bca0, 0x1bca3}, {0x1d173, 0x1d17a}, {0xe0000, 0xe0fff},
    };
    for (size_t i = 0; i < GV_LENGTH(hidden) && point >= hidden[i][0]; i++)
        if (point <= hidden[i][1])
            return true;
    return false;
}

char *gv_text_escape(char *out, size_t size, const char *text, size_t length, enum gv_text_use use)
{
    size_t used = 0;
    length = length == SIZE_MAX ? strlen(text) : strnlen(text, length);
    for (size_t at = 0; at < length;) {
        uint32_t point;
        size_t step = decode((const uint8_t *)text + at, length - at, &point);
        bool fit = step && !(use == GV_TEXT_TERMINAL && is_hidden(point));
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

char *gv_text_unescape(char *text)
{
    char *out = text;
    for (const char *at = text; *at;) {
        if (at[0] == '\\' && at[1] == 'x' && isxdigit((uint8_t)at[2]) && isxdigit((uint8_t)at[3])) {
            *out++ = (char)strtoul((char[]){at[2], at[3], '\0'}, NULL, 16);
            at += 4;
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
    return text;
}

static size_t point_width(uint32_t point)
{
    static const uint32_t wide[][2] = {{0x1100, 0x115f},  {0x2e80, 0xa4cf}, {0xac00, 0xd7a3},
                                       {0xf900, 0xfaff},  {0xff00, 0xff60}, {0x1f300, 0x1faff},
                                       {0x20000, 0x3fffd}};
    for (size_t i = 0; i < GV_LENGTH(wide) && point >= wide[i][0]; i++)
        if (point <= wide[i][1])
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
