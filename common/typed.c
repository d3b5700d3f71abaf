#include "common/typed.h"

#include <string.h>

#include "common/text.h"

/* A range of characters whose UTF-8 differs only in the last byte. */
struct lookalike {
    const char *prefix;
    uint8_t first;
    uint8_t last;
    char plain; /* 0 for a character that cannot be seen */
};

/* The joiners U+200C and U+200D are not here, since some scripts are spelt with them. */
static const struct lookalike lookalikes[] = {
    {"\xc2", 0xa0, 0xa0, ' '},     /* U+00A0, no-break space */
    {"\xe2\x80", 0x80, 0x8a, ' '}, /* U+2000 to U+200A, spaces of fixed widths */
    {"\xe2\x80", 0xaf, 0xaf, ' '}, /* U+202F, narrow no-break space */
    {"\xe2\x81", 0x9f, 0x9f, ' '}, /* U+205F, mathematical space */
    {"\xe3\x80", 0x80, 0x80, ' '}, /* U+3000, ideographic space */
    {"\xe2\x80", 0x90, 0x91, '-'}, /* U+2010 and U+2011, hyphens */
    {"\xe2\x88", 0x92, 0x92, '-'}, /* U+2212, minus sign */
    {"\xc2", 0xad, 0xad},          /* U+00AD, soft hyphen */
    {"\xe2\x80", 0x8b, 0x8b},      /* U+200B, zero-width space */
    {"\xe2\x80", 0x8e, 0x8f},      /* U+200E and U+200F, marks of direction */
    {"\xe2\x80", 0xaa, 0xae},      /* U+202A to U+202E, embeddings of direction */
    {"\xe2\x81", 0xa0, 0xa9},      /* U+2060 to U+2069, word joiner and isolates */
    {"\xef\xbb", 0xbf, 0xbf},      /* U+FEFF, byte order mark */
};

static const struct lookalike *find_lookalike(const char *text)
{
    for (size_t i = 0; (uint8_t)*text >= 0x80 && i < GV_LENGTH(lookalikes); i++) {
        const struct lookalike *range = &lookalikes[i];
        size_t length = strlen(range->prefix);
        if (!strncmp(text, range->prefix, length) && (uint8_t)text[length] >= range->first &&
            (uint8_t)text[length] <= range->last)
            return range;
    }
    return NULL;
}

size_t gv_typed_blank(const char *text)
{
    const struct lookalike *range = find_lookalike(text);
    return range && range->plain != '-' ? strlen(range->prefix) + 1 : 0;
}

bool gv_typed_clean(char *text)
{
    while (*text && !find_lookalike(text))
        text++;
    if (!*text)
        return false;
    char *out = text;
    while (*text) {
        const struct lookalike *range = find_lookalike(text);
        const char *plain = range ? &range->plain : text;
        if (*plain)
            *out++ = *plain;
        text += range ? strlen(range->prefix) + 1 : 1;
    }
    *out = '\0';
    return true;
}

char *gv_typed_unquote(char *text)
{
    static const char *const pairs[][2] = {
        {"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}, {"„", "“"}};
    for (size_t i = 0; i < GV_LENGTH(pairs); i++) {
        size_t length = strlen(pairs[i][0]);
        char *close =
            strncmp(text, pairs[i][0], length) ? NULL : strstr(text + length, pairs[i][1]);
        if (close && !strcmp(close, pairs[i][1])) {
            *close = '\0';
            return text + length;
        }
    }
    return text;
}

void gv_typed_clean_value(char *value)
{
    bool changed = gv_typed_clean(value);
    /* A shell removes straight quotes, and leaves curly ones in the word. */
    char *inner = changed ? gv_text_trim(value) : value;
    if ((uint8_t)*inner >= 0x80)
        inner = gv_typed_unquote(inner);
    if (inner != value)
        memmove(value, inner, strlen(inner) + 1);
}
