/*
 * Reads a perf.data into a loader, as if it were a capture. Samples go straight to the merge; all
 * else becomes the frames that gaviald would have sent. These always hold:
 *
 * - perf drains its rings in rounds. At the end of one, everything up to the latest time of the
 *   round before is released, so memory follows the size of the rings and not that of the file.
 * - Tasks, mappings and gaps reach the model before the samples of their time are released.
 * - The capture starts at the earliest sample, so the model opens only at the first release.
 */
#pragma once

#include "tools/model/loader.h"

struct gv_perf_reader;

/* Whether a file that begins so is a perf.data, be it one that cannot be read. */
bool gv_perf_data_may_start(struct gv_bytes start);

/* `start` was read from `fd` already. Returns once the model has its opening. */
struct gv_perf_reader *gv_perf_reader_new(int fd, struct gv_bytes start, struct gv_loader *loader,
                                          struct gv_error *error);
void gv_perf_reader_free(struct gv_perf_reader *reader);
GV_DEFINE_AUTO(struct gv_perf_reader, gv_perf_reader_free)

/* Reads on until more may be released. Returns 1, 0 at the end, or -1. It may block. */
int gv_perf_reader_feed(struct gv_perf_reader *reader, struct gv_error *error);
