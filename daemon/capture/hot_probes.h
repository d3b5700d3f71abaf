/*
 * Removes a probe that is hit more often than --probe-rate allows, and leaves a gap for its events.
 * To disable them would not do: the breakpoint stays in the code until the last one is closed.
 */
#pragma once

#include "daemon/capture/cpus.h"

typedef GV_VECTOR(int) gv_fd_list;

/* Call it after each draining. It adds to `fds` the descriptors that the caller must close. */
void gv_hot_probes_remove(struct gv_cpus *cpus, struct gv_targets *targets,
                          struct gv_journal *journal, gv_fd_list *fds);
/* Closes their gaps, as the capture ends. */
void gv_hot_probes_end(struct gv_targets *targets, struct gv_journal *journal, uint64_t time);
