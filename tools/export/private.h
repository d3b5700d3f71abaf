/* What the formats share. */
#pragma once

#include "tools/export/export.h"

/* Output is written in pieces of about this size. */
#define GV_EXPORT_PIECE (256 * GV_KIB)

int gv_export_csv(struct gv_export *export, struct gv_error *error);
int gv_export_folded(struct gv_export *export, struct gv_error *error);
/* This one alone can do without a naming. */
int gv_export_gav(struct gv_export *export, struct gv_error *error);
int gv_export_perf(struct gv_export *export, struct gv_error *error);
int gv_export_perfetto(struct gv_export *export, struct gv_error *error);
int gv_export_pprof(struct gv_export *export, struct gv_error *error);
int gv_export_sqlite(struct gv_export *export, struct gv_error *error);

/* Writes `out` and empties it, if it holds at least `least` bytes. */
int gv_export_flush(struct gv_export *export, size_t least, struct gv_error *error);
/* Appends a temporary file to the output. */
int gv_export_copy(struct gv_export *export, int fd, struct gv_error *error);

/* The selected time, as far as the capture has been read. */
uint64_t gv_export_from(const struct gv_export *export);
uint64_t gv_export_to(const struct gv_export *export);
bool gv_export_is_whole(const struct gv_export *export);

/* What a format wants of the source. Those that return an int stop the export with -1. */
struct gv_export_handlers {
    struct gv_handlers others; /* subscribed as they are */
    /* An event of a task that is not selected has no stack and no registers. */
    int (*event)(void *writer, const struct gv_event *event, struct gv_error *error);
    bool events_first; /* an event comes before what is derived from it */
    /* Each gap of the selection as it ends, cut to that; and an empty one where a capture is cut
     * short. */
    void (*gap)(void *writer, const struct gv_gap *gap);
};

/* Reads the whole source. */
int gv_export_read(struct gv_export *export, const struct gv_export_handlers *handlers,
                   void *writer, struct gv_error *error);

/* The scheduler's events stay whichever tasks are selected, or nobody's run time would hold. */
bool gv_export_keeps(const struct gv_export *export, const struct gv_event *event);

/* Appends its reason and its detail. */
void gv_gap_describe(const struct gv_gap *gap, struct gv_buffer *out);

/* Whether its events are shown with a stack. A tracepoint's own address says nothing. */
static inline bool gv_export_has_stack(const struct gv_event_type *type)
{
    return type->format ? gv_event_type_has_stacks(type) : gv_event_type_has_addresses(type);
}

/* Tasks without a known process stand as their own. */
static inline int32_t gv_export_pid(const struct gv_task *task)
{
    return task->process ? task->process->pid : task->tid;
}
