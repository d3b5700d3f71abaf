/* Copies what cannot be sought in, a board's capture, a pipe or a perf.data, into a file. */
#pragma once

#include "common/outfile.h"
#include "tools/engine/source.h"
#include "tools/http/errand.h"
#include "tools/model/naming.h"

/* How a feed ended. */
struct gv_feed_result {
    bool ended;
    bool full; /* it stopped the capture, since the file had reached its limit */
    bool failed;
    struct gv_error error;
    char moved_to[PATH_MAX]; /* where its file is, if another program took its name; or empty */
};

struct gv_feed_setup {
    const struct gv_source_setup *source; /* copied, but for the command */
    const char *path;                     /* of the file to write, or NULL for none; copied */
    uint64_t limit;                       /* on its size */
    const struct gv_places *places;       /* binaries that are not there are fetched; borrowed */
};

/*
 * Sets `*fd` to a descriptor that reads what the feed writes. The file gets its path only once it
 * holds a capture, so a start that fails leaves the disk as it was. Until it is abandoned, the feed
 * will fill `*result`; once `ended` is set there, the feed is gone.
 */
struct gv_errand *gv_feed_start(struct gv_errands *errands, const struct gv_feed_setup *setup,
                                struct gv_feed_result *result, int *fd, struct gv_error *error);

struct gv_link_state {
    bool lost; /* and being waited for */
    unsigned resumes;
};
struct gv_link_state gv_feed_link(struct gv_errand *errand);

/* Reads a file from its start, whatever its descriptor's position. `name` is borrowed, and `spans`
 * may be NULL. */
struct gv_source *gv_source_of_fd(int fd, const char *name, const struct gv_span_options *spans,
                                  struct gv_error *error);