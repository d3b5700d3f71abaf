/* The events that perf names alike on every board: software, hardware and cache events. */
#pragma once

#include "common/macros.h"

struct gv_generic {
    char name[32];
    const char *alias; /* or NULL */
    uint32_t type;
    uint64_t config;
};

/* Gives each in turn, then false; `*position` starts at 0. */
bool gv_generic_next(size_t *position, struct gv_generic *event);
bool gv_generic_find(const char *name, struct gv_generic *event);
/* Whether they are the two names of one event, with the same modifiers, as "cs:u" and
 * "context-switches:u" are. */
bool gv_are_aliases(const char *first, const char *second);

/* Whether it is cpu-clock or task-clock, which count nanoseconds and sample by a timer. */
bool gv_generic_is_clock(uint32_t type, uint64_t config);
