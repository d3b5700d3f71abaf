/* Requests about a board's flight recorder. */
#pragma once

#include "tools/client/link.h"

/* Returns the answer, in `arena`. */
const Gv__SnapshotReply *gv_snapshot_ask(struct gv_link *link, const Gv__SnapshotRequest *request,
                                         struct gv_arena *arena, struct gv_error *error);

/* Has the link hold a saved snapshot: by its name, its number or "last"; or with "now" a new one.
 */
const Gv__SnapshotReply *gv_snapshot_open(struct gv_link *link, const char *name,
                                          struct gv_arena *arena, struct gv_error *error);

/* Writes the snapshot that the link holds to `fd`. For one that is saved, a link that drops is
 * replaced, and `*link` may then be NULL after a failure. */
int gv_snapshot_copy(struct gv_link **link, const Gv__SnapshotReply *held, int fd,
                     struct gv_error *error);

/* Both of those. */
int gv_snapshot_get(struct gv_link **link, const char *name, int fd, struct gv_error *error);
