#pragma once

#include "protocol/capture.pb-c.h"

struct gv_firing_text {
    char text[768];
};

/* Such as "audio (812) waited 7.2 ms for a CPU". It is valid UTF-8, with no control character. */
struct gv_firing_text gv_firing_describe(const Gv__Firing *firing);
