/*
 * Capture options. They travel as the names and values that were typed, and the daemon parses
 * them again with the same table: one spelling, one set of limits, and a daemon that is too old
 * for an option says so.
 */
#pragma once

#include "common/arena.h"
#include "common/args.h"
#include "protocol/control.pb-c.h"
#include "protocol/events.h"
#include "protocol/probes.h"
#include "protocol/triggers.h"

enum {
    GV_DEFAULT_FREQUENCY = 997, /* prime, so that it locks onto no periodic work */
    GV_MAX_FREQUENCY = 100000,
};

#define GV_MIN_BUFFER (64 * GV_KIB)

struct gv_options {
    uint64_t duration;   /* 0 for no limit */
    uint32_t frequency;  /* 0 for no timer */
    uint32_t resolution; /* or 0 */
    uint64_t ring_size;  /* in bytes, or 0 */
    uint32_t ring_pages; /* or 0; with both 0 the daemon chooses */
    size_t buffer;
    uint64_t live_rate; /* 0 drains at watermarks only */
    bool one_shot;
    uint64_t grace;     /* how long a reader whose link is down keeps its place */
    uint64_t poll_rate; /* 0 polls nothing */
    bool no_markers;
    bool no_bpf;
    bool command_line; /* the command's arguments are recorded too */
    bool arguments;    /* so are those of every process in the scope */
    struct gv_event_options events;
    struct gv_span_options spans;
    uint64_t probe_rate; /* 0 for no limit */
    bool flight;
    struct gv_triggers triggers;
    uint64_t before; /* what a snapshot holds before its cause; 0 for all that there is */
    uint64_t after;

    Gv__StartRequest given; /* in order */
    struct gv_arena arena;  /* holds `given`, and whatever a setter must keep */
};

void gv_options_init(struct gv_options *options);
void gv_options_clear(struct gv_options *options);

/* For a command line. */
struct gv_option_group gv_options_group(struct gv_options *options);

/* Sets one option by its long name. `value` may be NULL for a flag. */
int gv_options_set(struct gv_options *options, const char *name, const char *value,
                   struct gv_error *error);
/* Sets all that a request has. */
int gv_options_take(struct gv_options *options, const Gv__StartRequest *request,
                    struct gv_error *error);

/* Reads the probes and pairs among a capture's options. Those that make no sense are left out. */
void gv_span_options_of(struct gv_span_options *spans, Gv__Option *const *given, size_t count);

/* Whether an option was given, by its long name. */
bool gv_options_has(const struct gv_options *options, const char *name);
/* Sets one unless it was given. */
int gv_options_default(struct gv_options *options, const char *name, const char *value,
                       struct gv_error *error);

/* Refuses what does not go together. */
int gv_options_check(const struct gv_options *options, struct gv_error *error);

Gv__Mode gv_options_mode(const struct gv_options *options);
