/* Copies a capture that cannot be read twice, from a board or a pipe, into a file as it comes. */
#pragma once

#include "tools/model/source.h"
#include "tools/ui/errand.h"

/* How a feed ended. */
struct gv_feed_result {
    bool ended;
    bool full; /* it stopped the capture, since the file had reached its limit */
    bool failed;
    struct gv_error error;
};

/*
 * `setup` is copied, but for the command, and `fd` is duplicated. Until it is abandoned, the feed
 * is valid and will fill `*result`; once `ended` is set there, it is gone.
 */
struct gv_errand *gv_feed_start(struct gv_errands *errands, const struct gv_source_setup *setup,
                                int fd, uint64_t limit, struct gv_feed_result *result,
                                struct gv_error *error);
