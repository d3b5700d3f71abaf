/* The first reading of a trace's records, which finds all that the model holds. */
#pragma once

#include "tools/ftrace/threads.h"

struct gv_ftrace_cpu {
    bool seen;
    uint64_t lost;
};

/* Set `threads.trace`, and leave the rest zeroes. */
struct gv_ftrace_survey {
    uint64_t start, end;
    uint64_t disorder; /* no record is older than an earlier one by more */
    struct gv_ftrace_threads threads;
    GV_VECTOR(Gv__Gap) gaps; /* by their start */
    GV_VECTOR(struct gv_ftrace_cpu) cpus;
    uint32_t marker_types[GV_FTRACE_TRACEPOINT]; /* by the kind of record */
    const char *damage;                          /* the first, or NULL */
    uint64_t damage_offset;

    bool has_markers[GV_FTRACE_TRACEPOINT];
    struct gv_map buffers;
};

/* Reads every record, and completes the description of the trace. */
int gv_ftrace_survey(struct gv_ftrace_survey *survey, const struct gv_ftrace_format *format,
                     void *format_state, struct gv_error *error);
void gv_ftrace_survey_clear(struct gv_ftrace_survey *survey);

/* The times of a capture are above 1, and fit a signed number. */
static inline uint64_t gv_ftrace_time(const struct gv_ftrace_record *record)
{
    return GV_MIN(GV_MAX(record->time, 2), (uint64_t)INT64_MAX);
}
