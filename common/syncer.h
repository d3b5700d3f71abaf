/* Forces a growing file to its disk at intervals, in a thread, so that its writer never waits. */
#pragma once

#include "common/error.h"

struct gv_syncer;

/* `fd` is open as `path`, and both are borrowed. The name is synced at once. */
struct gv_syncer *gv_syncer_new(int fd, const char *path, uint64_t interval,
                                struct gv_error *error);
/* Syncs what is left, and waits for that. */
void gv_syncer_free(struct gv_syncer *syncer);

/* These take NULL, and fail if any sync has. */
int gv_syncer_wrote(struct gv_syncer *syncer, struct gv_error *error);
/* Frees it, and leaves NULL. */
int gv_syncer_finish(struct gv_syncer **syncer, struct gv_error *error);
