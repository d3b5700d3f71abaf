/* Finds the functions of a board's file with the symbols that this host has or can get. */
#pragma once

#include "tools/client/link.h"
#include "tools/symbols/module.h"

/*
 * Makes the request that starts a capture: its options, and the functions that its probes name. A
 * probe of a file that the host cannot get is left to the daemon. `places` may be NULL.
 */
int gv_link_make_start(struct gv_link *link, const struct gv_options *options,
                       const struct gv_places *places, struct gv_arena *arena,
                       Gv__StartRequest *start, struct gv_error *error);

/* What a --probe matches on the board, with the host's names for its functions; in `arena`. */
const Gv__Catalog *gv_link_list_probes(struct gv_link *link, const char *probe,
                                       const struct gv_places *places, struct gv_arena *arena,
                                       struct gv_error *error);
