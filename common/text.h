/* Text that came from a board or a user. */
#pragma once

#include "common/macros.h"

enum gv_text_use {
    /* For people, on a terminal or a page: also escapes controls, bidi and invisible characters. */
    GV_TEXT_TERMINAL,
    /* For messages and JSON, which must keep the text as it is: escapes only what is not UTF-8. */
    GV_TEXT_UTF8,
};

/*
 * Copies `text`, up to a NUL or `length` bytes, writing each unfit byte as \xNN. The result is
 * valid UTF-8, cut to fit; four times the length plus one always suffices. Returns `out`.
 */
char *gv_text_escape(char *out, size_t size, const char *text, size_t length, enum gv_text_use use);

/* Turns each \xNN back into its byte, in place, for a name that a page hands back. */
char *gv_text_unescape(char *text);

/* The terminal columns that valid UTF-8 takes. */
size_t gv_text_width(const char *text);

/* Strips white space from both ends, in place. */
char *gv_text_trim(char *text);

/* Finds the nearest spelling: offer each candidate; `best` stays NULL if none is near. */
struct gv_nearest {
    const char *wanted;
    const char *best;
    size_t distance;
};
void gv_nearest_offer(struct gv_nearest *nearest, const char *candidate);
