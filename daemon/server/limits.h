/* What the clients of a listening socket may ask for. */
#pragma once

#include "protocol/options.h"

struct gv_limits {
    uint64_t buffer; /* for a capture's log, and again for all of its rings */
    uint64_t frequency;
    uint64_t stack_copy;
    bool arguments;
    GV_VECTOR(const char *) events; /* globs; empty for all */
    GV_VECTOR(const char *) probes; /* globs; empty for all, unless the others forbid as much */
    uint64_t probe_rate;
};

void gv_limits_init(struct gv_limits *limits);
void gv_limits_clear(struct gv_limits *limits);
struct gv_option_group gv_limits_group(struct gv_limits *limits);

/* Refuses an option that is past a limit, and lowers a default that is. */
int gv_limits_apply(const struct gv_limits *limits, struct gv_options *options,
                    struct gv_error *error);
/* Fails unless clients may have this probe, or see what it matches. */
int gv_limits_check_probe(const struct gv_limits *limits, const struct gv_probe_spec *probe,
                          struct gv_error *error);
