#pragma once

#include "tools/views/view.h"

/*
 * Runs a view of one source, and returns its JSON or the cause of its failure, to be freed.
 * `options` has names and values in turn, and ends in NULL. `selection` is bound. Adds 1 to
 * `*skipped`, unless that is NULL, if the query began and stopped at checkpoints.
 */
char *gv_made_json(const struct gv_view *view, const char *const *options, struct gv_source *source,
                   const struct gv_selection *selection, size_t *skipped);
