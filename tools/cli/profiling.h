/* The frame of every command that reads stacks from a SOURCE. */
#pragma once

#include "tools/analysis/profile.h"
#include "tools/cli/reading.h"

struct gv_profiling {
    struct gv_reading reading;
    struct gv_profile_options options;
    GV_VECTOR(const char *) filters; /* of the event, for a TARGET */
    struct gv_profile profile;
    struct gv_profile_hints hints; /* made by gv_profiling_finish */
};

void gv_profiling_clear(struct gv_profiling *profiling);

/* The setter of --filter; `field` is a gv_profiling. */
int gv_set_profiling_filter(void *field, const char *value, struct gv_error *error);

/* The options that choose stacks, for a command whose state begins with a gv_profiling. */
#define GV_PROFILING_OPTIONS                                                             \
    {"event",       'e',                                                                 \
     "EVENT",       "the stacks of this event, not of the timer",                        \
     gv_set_string, offsetof(struct gv_profiling, options.event)},                       \
        {"filter", 0, "TEST", "on a TARGET, a kernel filter for the tracepoint of -e",   \
         gv_set_profiling_filter},                                                       \
    {                                                                                    \
        "off-cpu", 0, NULL, "the time that threads were blocked, by where", gv_set_flag, \
            offsetof(struct gv_profiling, options.off_cpu)                               \
    }

/* After gv_reading_parse. A TARGET is asked for the event, and with `stacks` for its stacks. */
int gv_profiling_open(struct gv_profiling *profiling, bool stacks, struct gv_error *error);
/* Adds the events that are left, and finishes the profile, the reading and the hints. */
int gv_profiling_finish(struct gv_profiling *profiling, struct gv_error *error);

/* Warns of the hints that are about a noticeable share of the samples. */
void gv_warn_of_hints(const struct gv_profile *profile, const struct gv_profile_hints *hints);
/* Such as "1,994 samples of cpu-clock in 2.000 s on my-board". */
void gv_describe_profile(const struct gv_profile *profile, struct gv_buffer *out);
