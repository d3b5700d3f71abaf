/* Single keys from the terminal, without echo. */
#pragma once

#include <termios.h>

#include "common/macros.h"

/* All zeroes takes no keys. */
struct gv_keys {
    bool taken;
    struct termios before;
};

/* Does nothing unless standard input is a terminal that we have in the foreground. */
void gv_keys_take(struct gv_keys *keys);
void gv_keys_clear(struct gv_keys *keys);
/* The next key that was pressed, or 0. It never waits. */
char gv_keys_next(const struct gv_keys *keys);
