/* What the views of stacks share. */
#pragma once

#include "tools/analysis/profile.h"
#include "tools/views/view.h"

/* The state of such a view begins with this. */
struct gv_profiling {
    struct gv_run run;
    struct gv_profile_options options;
    GV_VECTOR(const char *) filters; /* of the event, for a TARGET */
    bool without_stacks;             /* a TARGET is asked for the event alone */
    struct gv_profile profile;
    struct gv_profile_hints hints; /* made by gv_profiling_finish */
};

void gv_profiling_clear(struct gv_profiling *profiling);

/* The setter of --filter; `field` is a gv_profiling. */
int gv_set_profiling_filter(void *field, const char *value, struct gv_error *error);

/* Entries for its `options`, and for its `command_options`. */
#define GV_PROFILING_OPTIONS                                                             \
    {"event",       'e',                                                                 \
     "EVENT",       "the stacks of this event, not of the timer",                        \
     gv_set_string, offsetof(struct gv_profiling, options.event)},                       \
    {                                                                                    \
        "off-cpu", 0, NULL, "the time that threads were blocked, by where", gv_set_flag, \
            offsetof(struct gv_profiling, options.off_cpu)                               \
    }
#define GV_PROFILING_COMMAND_OPTIONS                                                  \
    {                                                                                 \
        "filter", 0, "TEST", "on a TARGET, a kernel filter for the tracepoint of -e", \
            gv_set_profiling_filter                                                   \
    }

/* Parts of a view's functions. A TARGET is asked for the event, and with `stacks` for its stacks.
 */
int gv_profiling_prepare(struct gv_profiling *profiling, bool stacks, struct gv_error *error);
int gv_profiling_begin(void *state, struct gv_error *error);
void gv_profiling_finish(struct gv_profiling *profiling);

/* Warns of the hints that are about a noticeable share of the samples. */
void gv_warn_of_hints(struct gv_warnings *warnings, const struct gv_profile *profile,
                      const struct gv_profile_hints *hints);
/* Such as "1,994 samples of cpu-clock in 2.000 s on my-board". */
void gv_describe_profile(const struct gv_profile *profile, struct gv_buffer *out);
