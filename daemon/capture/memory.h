/*
 * Fits captures to the memory. All the captures of a daemon, with their rings and with their
 * buffers full, take at most half of what would be free without them.
 */
#pragma once

#include "daemon/capture/registry.h"

/*
 * Once a capture has its plan, and before its rings are mapped: shrinks its default rings, lowers
 * its --buffer with a note in its attrs, and records its claim. Fails if even the smallest buffer
 * does not fit. `available` is a recent result of gv_memory_available.
 */
int gv_memory_fit(struct gv_capture *capture, uint64_t available, struct gv_error *error);
