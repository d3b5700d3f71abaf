/*
 * The events of one buffer of a trace.dat, which holds the pages of the kernel's ring as they were.
 * libtraceevent's kbuffer reads such pages too, but trusts each length in them.
 */
#pragma once

#include "common/cursor.h"
#include "tools/ftrace/dat_header.h"

/* Set `buffer`, and leave the rest zeroes. */
struct gv_dat_pages {
    const struct gv_dat_buffer *buffer;
    bool begun, ended;
    uint64_t offset;        /* of the next chunk */
    uint64_t chunks_left;   /* of a compressed buffer */
    struct gv_buffer chunk; /* some whole pages */
    size_t used;
    struct gv_cursor page; /* the events that are left of one */
    uint64_t time;
    /* The latest. A tracepoint has only its place, its time by the trace's clock, and its data. */
    struct gv_ftrace_record record;
};

/* Reads the next record. Returns 1, or 0 at the end, or -1. */
int gv_dat_pages_next(struct gv_dat_pages *pages, struct gv_dat_header *header,
                      struct gv_error *error);
