/* Fetches, into this host's cache, the binaries that a capture saw mapped. */
#pragma once

#include "tools/client/link.h"
#include "tools/symbols/locate.h"

/* Set `link`, and leave the rest zeroes. */
struct gv_fetcher {
    struct gv_link *link;
    bool interruptible; /* the capture is over, so Ctrl-C means us */
    bool given_up;
    size_t files;
    uint64_t bytes;
};

/*
 * Makes a search fetch what it cannot find, and say so if it cannot. That blocks, and may be while
 * the capture runs: its frames wait in the link.
 */
void gv_fetcher_attach(struct gv_fetcher *fetcher, struct gv_places *places);
