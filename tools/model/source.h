/* A SOURCE: a capture or a perf.data in a file or on standard input, or a board; as events in time
 * order. */
#pragma once

#include "tools/client/link.h"
#include "tools/model/event.h"
#include "tools/model/loader.h"
#include "tools/perf_data/reader.h"

struct gv_source_setup {
    const char *name; /* as the user wrote it; borrowed */
    /* For a TARGET; with no `options`, the name is a file's. A file refuses options that were
     * given, a join and a command. */
    const struct gv_options *options;
    uint32_t join;
    struct gv_launch launch;
    int wake_fd;          /* see gv_link_new; a stream on standard input is read on to its end */
    const char *snapshot; /* read this snapshot of the TARGET, and no capture; or NULL */
    bool is_target;       /* even if a file has that name */
};

struct gv_source {
    const char *name;
    struct gv_model model;
    struct gv_merge merge;
    struct gv_loader loader;
    struct gv_resolver resolver;
    struct gv_link *link;   /* NULL for a file */
    struct gv_link *origin; /* of a snapshot that was fetched into one */
    struct gv_input file;
    struct gv_perf_reader *perf; /* set if the file is a perf.data, which cannot be sought in */
    bool drained;                /* there are no more frames */
};

/* Whether a SOURCE names a board, and not a file or standard input. */
bool gv_source_is_target(const char *name);

/* Returns once the model has its opening. */
struct gv_source *gv_source_new(const struct gv_source_setup *setup, struct gv_error *error);
void gv_source_free(struct gv_source *source);
GV_DEFINE_AUTO(struct gv_source, gv_source_free)

/* Has another thread decode a capture's file, if it is one of at least `least_size` bytes. */
void gv_source_read_ahead(struct gv_source *source, uint64_t least_size);

/* Returns 1 with the next event, 0 at the end, when the model is whole, or -1. It may block. */
int gv_source_next(struct gv_source *source, struct gv_event *event, struct gv_error *error);

/* The same in two steps, for a caller with other things to do: take the events that are ready
 * (1, 0 or -1), and then wait for one more frame, until `drained` is set. */
int gv_source_ready(struct gv_source *source, struct gv_event *event, struct gv_error *error);
int gv_source_feed(struct gv_source *source, int timeout_ms, struct gv_error *error);
