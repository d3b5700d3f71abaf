/* What the files that write a Perfetto trace share. */
#pragma once

#include "tools/export/perfetto.pb-c.h"
#include "tools/export/private.h"
#include "tools/formats/span_values.h"

/* Interned data belongs to one sequence of packets, and a sequence to one sampled event. */
enum {
    GV_PERFETTO_MAIN_SEQUENCE = 1,
    GV_PERFETTO_FIRST_SAMPLE_SEQUENCE = 2,
};

struct gv_perfetto {
    struct gv_export *export;
    struct gv_model *model;
    struct gv_arena scratch; /* lasts for one event */

    GV_VECTOR(struct gv_perfetto_cpu) cpus;

    struct gv_map tracks;
    struct gv_arena track_arena;
    struct gv_span_values values;

    GV_VECTOR(struct gv_map) stacks; /* by event type: those that were seen, by id */
    struct gv_export samples;        /* a temporary file, or -1 until there is a sample */
};

/* Appends a packet. One without a sequence gets the main one. */
void gv_perfetto_put(struct gv_buffer *out, uint64_t time, Pf__TracePacket *packet);
/* A board's bytes, escaped for display, in the scratch arena. */
char *gv_perfetto_text(struct gv_perfetto *trace, const void *text, size_t size);
/* The same for a string, which may be NULL. */
char *gv_perfetto_string(struct gv_perfetto *trace, const char *text);

/* Scheduling and tracepoints. */
void gv_perfetto_sched_slice(void *context, const struct gv_slice *slice);
void gv_perfetto_sched_add(struct gv_perfetto *trace, const struct gv_event *event);
void gv_perfetto_sched_finish(struct gv_perfetto *trace);
void gv_perfetto_sched_clear(struct gv_perfetto *trace);

/* Values, counters, markers and gaps. */
void gv_perfetto_tracks_span(void *context, const struct gv_span *told);
void gv_perfetto_tracks_gap(void *context, const struct gv_gap *gap);
void gv_perfetto_tracks_add(struct gv_perfetto *trace, const struct gv_event *event);
