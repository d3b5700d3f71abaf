/* How long a thread's cycles or requests, or the spans of one name, usually take. */
#pragma once

#include "tools/why/pace.h"

enum {
    GV_MOST_PEERS = 31
};

/* All zeroes is nothing known. */
struct gv_usual {
    uint64_t median;
    /* From this length on, one stands apart from the rest; or 0 if there are too few to tell. */
    uint64_t unusual;
    /* Those that do are so many and so long that they are the thread's work, and no accident. */
    bool bimodal;

    /* Some of them, spread over all. */
    struct {
        uint64_t from;
        uint64_t to;
    } peers[GV_MOST_PEERS];
    size_t peer_count;
};

/* `jobs` are in order of time. An unusual one is at least `ratio` times as long as the median. */
struct gv_usual gv_usual_of(const struct gv_jobs *jobs, uint64_t ratio);
