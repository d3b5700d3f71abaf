/*
 * Keeps a capture coming over a link that may fail. A thread stands between the daemon and its
 * reader, so heartbeats go on however long the reader is busy. These always hold:
 *
 * - The reader gets each numbered frame once, in order, over any number of links.
 * - Frames without a number are passed on only with the numbered one that follows them, so an
 *   opening or a skip comes whole or not at all.
 * - A stop, a pause or a fetch that may have been lost is asked for again on the next link.
 * - The relay holds a few frames at most: a slow reader holds up the link, as it would without it.
 */
#pragma once

#include "tools/client/link.h"

/* The payload of a GV_FRAME_LINK_NEWS, which the relay puts among the frames that it passes on. */
struct gv_link_news {
    enum {
        GV_LINK_LOST,
        GV_LINK_BACK,
        GV_LINK_OVER
    } what;
    struct gv_error error;
};

/* Takes over the daemon's side of `link`, whose capture has just begun, and gives it its own. */
struct gv_relay *gv_relay_new(struct gv_link *link, const Gv__Lease *lease, struct gv_error *error);
/* Tells the daemon that its reader will not come back. */
void gv_relay_free(struct gv_relay *relay);
